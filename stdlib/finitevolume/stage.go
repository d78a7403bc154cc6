// Package finitevolume solves a pde block on a regular grid of cells. It writes
// the equations as stencils of symbolic expressions, which the engine compiles
// along with their Jacobian, so no equation is built in.
package finitevolume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// maxUnknowns is the most cells times fields, which keeps every index within 32 bits.
const maxUnknowns = 100_000_000

// Stage is solver "finite_volume".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "finite_volume",
		Doc: "Solves a `pde` in up to three dimensions on a regular grid, conservatively and to second order. Its values are `steps` and `iterations`.",
		Attributes: solution.Attributes(
			dsl.Attribute{Name: "scheme", Type: dsl.String, Default: automatic, Choices: []string{automatic, euler, rungeKutta, backwardEuler, implicit},
				Doc: "How to step in time. `auto` changes between the third-order `runge_kutta` and the implicit `sdirk` as each becomes cheaper. The two Eulers need a `step`."},
			dsl.Attribute{Name: "step", Type: dsl.Number, Min: new(0.0), Doc: "A fixed time step, shortened only to land on the output times. By default each step is chosen by its error."},
			dsl.Attribute{Name: "tolerance", Type: dsl.Number, Default: 1e-6, Min: new(1e-12), Max: new(0.1), Doc: "The error allowed in one step, as a share of each field's range."},
			dsl.Attribute{Name: "guess", Type: dsl.MapOf(dsl.Expression), Doc: "Where Newton's method starts for the fields that have no initial condition. By default, the mean of their boundary values."},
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
	plan, err := solution.Describe(request, p, solution.Options{Spaceless: spaceless(p, info.varies)})
	if plan == nil {
		return nil, err
	}
	plan.Description.Threads, plan.Description.Values = plugins.AllThreads, append(plan.Description.Values, "steps", "iterations")
	if err != nil || p.Flawed {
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
	program, err := programFor(ctx, pool, request.Settings, s)
	if err != nil {
		return nil, err
	}
	j := &job{program: program, into: s, stepping: steppingOf(request.Settings), host: request.Host}
	if err := j.solveAll(ctx, pool); err != nil {
		return nil, err
	}
	result, err := s.Result(j.summary())
	if err == nil {
		result.Values = map[string]any{"steps": float64(j.steps[0] + j.steps[1]), "iterations": float64(j.iterations)}
	}
	return result, err
}

func programFor(ctx context.Context, pool *compute.Pool, settings *dsl.Settings, s *solution.Solution) (*program, error) {
	counts := make([]int, len(s.Space))
	for j, centres := range s.Space {
		counts[j] = len(centres)
	}
	m := newMesh(s.Problem.Domain, counts)
	for j, centres := range m.centres() {
		if !slices.EqualFunc(centres, s.Space[j], func(a, b float64) bool { return math.Abs(a-b) <= 1e-3*m.widths[j] }) {
			return nil, dsl.Errorf("grid", "the values of %s are not the centres of %d equal cells that fill the domain. Give a count, and predict at other points afterwards", m.Space[j].Name, counts[j])
		}
	}
	info := infoOf(s.Problem, s.Data.Sources)
	summed := info.entries
	info.entries = func(name, dim string) int { return summed(name, dim) * s.Data.Length(dim) }
	p, err := discretise(s.Problem, m, info, settings.Map("guess"))
	if err == nil {
		err = m.mask(ctx, pool)
	}
	if err == nil {
		p.layOut()
	}
	return p, err
}

// job is the solves of a batch.
type job struct {
	*program
	stepping
	into *solution.Solution
	host plugins.Host

	mu                           sync.Mutex
	steps                        [2]int
	iterations, linearIterations int
}

// solveAll gives the threads a member each if there are enough, and else shares each member's cells among them.
func (j *job) solveAll(ctx context.Context, pool *compute.Pool) error {
	members := j.into.Data.Size()
	if members < 2*j.host.Threads() && j.blocks > 1 || members == 1 {
		r := j.newRun(ctx, pool, j.into.Data)
		for member := range members {
			if err := j.solveMember(r, member, func(share float64) { j.report((float64(member) + share) / float64(members)) }); err != nil {
				return r.explain(err)
			}
		}
		return nil
	}
	var runs [compute.MaxThreads]*run
	var done, failed atomic.Int64
	errs := make([]error, members)
	pool.Do(members, func(thread, member int) {
		if failed.Load() > 0 {
			return
		}
		if runs[thread] == nil {
			runs[thread] = j.newRun(ctx, compute.NewPool(func() int { return 1 }), j.into.Data)
		}
		if errs[member] = runs[thread].explain(cmp.Or(ctx.Err(), j.solveMember(runs[thread], member, func(float64) {}))); errs[member] != nil {
			failed.Add(1)
		}
		j.report(float64(done.Add(1)) / float64(members))
	})
	return cmp.Or(errs...)
}

func (j *job) report(share float64) {
	j.host.Progress(plugins.Progress{Done: int(1000 * share), Total: 1000})
}

func (j *job) solveMember(r *run, member int, report func(share float64)) error {
	state, err := r.begin(member)
	if err != nil {
		return err
	}
	var steps [2]int
	if r.iterations, r.linearIterations = 0, 0; r.Time == nil {
		if err = r.solveSteady(state); err == nil {
			err = r.record(j.into, state, 0)
		}
	} else {
		steps, err = j.solveInTime(r, state, report)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.steps[0], j.steps[1] = j.steps[0]+steps[0], j.steps[1]+steps[1]
	j.iterations, j.linearIterations = j.iterations+r.iterations, j.linearIterations+r.linearIterations
	return err
}

func (j *job) solveInTime(r *run, state []float64, report func(share float64)) (steps [2]int, err error) {
	var m *march
	m, err = r.newMarch(state, j.stepping, func() error {
		report((m.t - r.Time.Low) / r.Time.Length())
		return r.ctx.Err()
	})
	if err != nil {
		return steps, err
	}
	outputs, time := j.into.Times, 0
	for _, stop := range stops(outputs, r.source.Stamps(), r.Time.Length()) {
		if err := m.advance(stop); err != nil {
			return m.steps, err
		}
		if stop == outputs[time] {
			if err := errors.Join(r.moveTo(stop, stop, stop), r.record(j.into, m.state, time)); err != nil {
				return m.steps, err
			}
			time++
		}
	}
	return m.steps, nil
}

func (j *job) summary() string {
	var parts []string
	for i, count := range []int{j.steps[0], j.steps[1], j.iterations, j.linearIterations} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, []string{"explicit steps", "implicit steps", "Newton iterations", "linear iterations"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}
