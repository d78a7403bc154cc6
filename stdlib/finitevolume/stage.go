// Package finitevolume solves a pde block on a regular grid of cells. It writes
// the equations as stencils of symbolic expressions, which the engine compiles
// along with their Jacobian, so no equation is built in.
package finitevolume

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/inverse"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// maxUnknowns is the most cells times fields, which keeps every index within 32 bits.
const maxUnknowns = 100_000_000

// Stage is solver "finite_volume", and the inverse.Method of model "finite_volume".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "finite_volume",
		Doc: "Solves a `pde` in up to three dimensions on a regular grid, conservatively and to second order. Its values are `steps`, `iterations` and `linear_iterations`.",
		Attributes: solution.Attributes(
			dsl.Attribute{Name: "scheme", Type: dsl.String, Default: automatic, Choices: []string{automatic, euler, rungeKutta, backwardEuler, implicit},
				Doc: "How to step in time. `auto` changes between the third-order `runge_kutta` and the implicit `sdirk` as each becomes cheaper. The two Eulers need a `step`."},
			dsl.Attribute{Name: "step", Type: dsl.Number, Min: new(0.0), Doc: "A fixed time step, shortened only to land on the output times. By default each step is chosen by its error."},
			dsl.Attribute{Name: "tolerance", Type: dsl.Number, Default: 1e-6, Min: new(1e-12), Max: new(0.1), Doc: "The error allowed in one step, as a share of each field's range."},
			dsl.Attribute{Name: "guess", Type: dsl.MapOf(dsl.Symbolic), Doc: "Where the solve starts for the fields that have no initial condition: an expression, or a variable such as an operator's prediction. By default, the mean of their boundary values."},
		)}
}

func steppingOf(settings *dsl.Settings) stepping {
	return stepping{settings.Text("scheme"), settings.Number("step"), settings.Number("tolerance")}
}

// infoOf tells what a plan knows of the data. A sum is taken to have one term.
func infoOf(p *dsl.Problem, sources []*bind.Source) dataInfo {
	find := func(name string) *bind.Source {
		name, _, _ = strings.Cut(name, "[")
		if i := slices.IndexFunc(sources, func(s *bind.Source) bool { return s.Name == name }); i >= 0 {
			return sources[i]
		}
		return &bind.Source{Along: make([]bool, len(p.Domain.Axes()))}
	}
	return dataInfo{
		has: func(name string) bool { return find(name).Name != "" },
		varies: func(name, coordinate string) bool {
			j := slices.Index(p.Domain.Coordinates(), coordinate)
			return j >= 0 && find(name).Along[j]
		},
		entries: func(name, _ string) int {
			if find(name).Summed {
				return 1
			}
			return 0
		},
	}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	p, err := solution.Problem(settings)
	if err != nil {
		return nil, err
	}
	sources, _, _ := bind.Sources(request, p) // solution.Describe reports its mistakes
	info := infoOf(p, sources)
	plan, err := solution.Describe(request, p, solution.Options{Spaceless: solution.Spaceless(p, info.varies)})
	if plan == nil {
		return nil, err
	}
	plan.Description.Threads, plan.Description.Values = plugins.AllThreads, append(plan.Description.Values, "steps", "iterations", "linear_iterations")
	if err != nil || p.Flawed {
		return plan.Description, err
	}
	if err := cmp.Or(inverse.CheckFitted(request, p, "finite_volume"), Stage{}.CheckClosures(request, p)); err != nil {
		return plan.Description, err
	}
	choices, err := check(settings, p, plan, info)
	plan.Description.Chosen = append(plan.Description.Chosen, choices...)
	return plan.Description, err
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil {
		return nil, err
	}
	var flat []string
	for _, name := range p.Derived.Names() {
		if v := request.Description.Dataset.Variable(name); v != nil && len(p.Domain.Space) > 0 && !slices.Contains(v.Dims, p.Domain.Space[0].Name) {
			flat = append(flat, name)
		}
	}
	s, err := solution.Start(request, p, solution.Options{Spaceless: flat})
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(request.Host.Threads)
	defer pool.Close()
	c := &inverse.Case{Settings: request.Settings, Problem: p, Data: s.Data, Host: request.Host, Space: s.Space, Times: s.Times}
	if err := c.LoadClosures(ctx); err != nil {
		return nil, err
	}
	j, err := newJob(c)
	if err != nil {
		return nil, err
	}
	if err := j.layOut(ctx, pool); err != nil {
		return nil, err
	}
	j.report = func(share float64) { request.Host.Progress(plugins.Progress{Done: int(1000 * share), Total: 1000}) }
	err = j.eachMember(ctx, pool, func(r *run, member int, report func(share float64)) error {
		_, err := j.solveMember(r, member, report, func(state []float64, time int) error { return r.record(s, state, time) })
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := s.Result(j.summary())
	if err == nil {
		result.Values = map[string]any{"steps": float64(j.steps[0] + j.steps[1]), "iterations": float64(j.iterations), "linear_iterations": float64(j.linearIterations)}
	}
	return result, err
}
