// Package navierstokes is solver "navier_stokes": incompressible flow on a staggered grid, steady or in time.
package navierstokes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// Stage is solver "navier_stokes".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "solver", Type: "navier_stokes",
		Doc: "Incompressible flow in two or three dimensions, steady or in time, to second order on a staggered grid.",
		Attributes: solution.Attributes(dsl.Attribute{Name: "tolerance", Type: dsl.Number, Default: 1e-5,
			Doc: "Relative to the greatest speed: the error allowed in one step in time, or the last change in a steady flow."})}
}

// options checks the derived quantities, and says what the result is like.
func (f *flow) options() (options solution.Options, err error) {
	// Bytes for each unknown: the matrices and their multigrid levels, and the directions that a Newton step is sought among.
	work := 700.0
	if f.Domain.Time == nil {
		work += 16 * leastDirections
	}
	options.Work = work * float64(len(f.fields))
	options.Spaceless, err = f.spaceless(solution.Outputs(f.Problem)[len(f.fields):])
	return options, err
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil {
		return nil, err
	}
	var options solution.Options
	var chosen []string
	if sources, _, unbound := bind.Sources(request, p); !p.Flawed && unbound == nil {
		var f *flow
		if f, err = recognise(p, sources); err == nil {
			options, err = f.options()
			chosen = []string{fmt.Sprintf("velocity = %v", f.velocity()), fmt.Sprintf("pressure = %v", f.pressure()), fmt.Sprintf("viscosity = %v", f.viscosity)}
		}
	}
	if tolerance := request.Settings.Number("tolerance"); !(tolerance >= 1e-10 && tolerance <= 1e-2) {
		err = errors.Join(err, dsl.Errorf("tolerance", "tolerance must be from 1e-10 to 0.01"))
	}
	plan, planErr := solution.Describe(request, p, options)
	if plan == nil {
		return nil, errors.Join(err, planErr)
	}
	plan.Description.Chosen = append(plan.Description.Chosen, chosen...)
	return plan.Description, errors.Join(err, planErr)
}

// sideBySide is the most cells for which the members of a batch take a thread each, instead of sharing them all in turn.
const sideBySide = 1 << 16

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	p, err := solution.Problem(request.Settings)
	if err != nil {
		return nil, err
	}
	data, err := bind.Load(request.Host, p)
	if err != nil {
		return nil, err
	}
	f, err := recognise(p, data.Sources)
	if err != nil {
		return nil, err
	}
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	out, err := solution.Start(request, p, options)
	if err != nil {
		return nil, err
	}
	for i, centres := range out.Space {
		if a := p.Domain.Space[i]; centres[len(centres)-1]-centres[0] >= a.Length() || !a.Periodic && (centres[0] <= a.Low || centres[len(centres)-1] >= a.High) {
			return nil, dsl.Errorf("grid", "the values of %s are the centres of cells, so they must lie between the ends of the domain and not on them", a.Name)
		}
	}
	pool := compute.NewPool(request.Host.Threads)
	defer pool.Close()
	members := data.Size()
	across, within := compute.NewPool(func() int { return 1 }), pool
	if members > 1 && len(out.Slice(p.Fields[0], 0, 0)) <= sideBySide {
		across, within = within, across // a pool of one thread has no state, so all may use it
	}
	summaries, errs, finished := make([]string, members), make([]error, members), 0
	var mu sync.Mutex
	across.Do(members, func(_, index int) {
		mu.Lock()
		failed := cmp.Or(errs[:index]...) != nil
		mu.Unlock()
		if failed {
			return
		}
		progress := request.Host.Progress
		if members > 1 {
			progress = func(plugins.Progress) {}
		}
		summary, err := solve(ctx, within, &member{f, data, index}, out, request.Settings.Number("tolerance"), progress)
		mu.Lock()
		defer mu.Unlock()
		summaries[index], errs[index], finished = summary, err, finished+1
		request.Host.Progress(plugins.Progress{Done: finished, Total: members})
	})
	if err := cmp.Or(ctx.Err(), cmp.Or(errs...)); err != nil {
		return nil, err
	}
	if members > 1 {
		return out.Result(fmt.Sprintf("%d flows; the first: %s", members, summaries[0]))
	}
	return out.Result(summaries[0])
}

func solve(ctx context.Context, pool *compute.Pool, m *member, out *solution.Solution, tolerance float64, progress func(plugins.Progress)) (summary string, err error) {
	s, err := newSystem(pool, m, out.Space)
	if err != nil {
		return "", err
	}
	r := newRecorder(s, out)
	if !slices.Contains(r.wet, true) {
		return "", dsl.Errorf("grid", "the grid is too coarse to have any cell in the fluid")
	}
	if m.Domain.Time != nil {
		return s.solveInTime(ctx, tolerance, out.Times, func(index int, x []float64) error {
			progress(plugins.Progress{Done: index + 1, Total: len(out.Times)})
			return r.record(index, x)
		})
	}
	x, summary, err := s.solveSteady(ctx, tolerance, func(step int, residual float64) {
		progress(plugins.Progress{Phase: "Newton", Done: step, Total: maxNewtonSteps, Loss: residual})
	})
	if err != nil {
		return "", err
	}
	return summary, r.record(0, x)
}
