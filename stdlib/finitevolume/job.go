package finitevolume

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/inverse"
)

// job is the solves of a batch.
type job struct {
	*program
	stepping
	posed *inverse.Case
	// variables name the case's Values in the program.
	variables []string
	report    func(share float64)

	mu                           sync.Mutex
	steps                        [2]int
	iterations, linearIterations int
}

// newJob discretises a case. Its program has still to be laid out.
func newJob(c *inverse.Case) (*job, error) {
	problem, variables, err := c.WrittenOut()
	if err != nil {
		return nil, err
	}
	counts := make([]int, len(c.Space))
	for j, centres := range c.Space {
		counts[j] = len(centres)
	}
	info := infoOf(problem, c.Data.Sources)
	summed := info.entries
	info.entries = func(name, dim string) int { return summed(name, dim) * c.Data.Length(dim) }
	p, err := outline(c.Settings, problem, counts, info)
	if err != nil {
		return nil, err
	}
	for j, centres := range p.centres() {
		if !slices.EqualFunc(centres, c.Space[j], func(a, b float64) bool { return math.Abs(a-b) <= 1e-3*p.widths[j] }) {
			return nil, dsl.Errorf("grid", "the values of %s are not the centres of %d equal cells that fill the domain. Give a count, and predict at other points afterwards", p.Space[j].Name, counts[j])
		}
	}
	return &job{program: p, stepping: steppingOf(c.Settings), posed: c, variables: variables, report: func(float64) {}}, p.checkSize()
}

// eachMember gives the threads a member each if there are enough, and else shares each member's cells among them.
func (j *job) eachMember(ctx context.Context, pool *compute.Pool, work func(r *run, member int, report func(share float64)) error) error {
	members := j.posed.Data.Size()
	if members < 2*j.posed.Host.Threads() && j.blocks > 1 || members == 1 {
		r := j.newRun(ctx, pool, j.posed.Data)
		for member := range members {
			if err := work(r, member, func(share float64) { j.report((float64(member) + share) / float64(members)) }); err != nil {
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
			runs[thread] = j.newRun(ctx, compute.NewPool(func() int { return 1 }), j.posed.Data)
		}
		if errs[member] = runs[thread].explain(cmp.Or(ctx.Err(), work(runs[thread], member, func(float64) {}))); errs[member] != nil {
			failed.Add(1)
		}
		j.report(float64(done.Add(1)) / float64(members))
	})
	return cmp.Or(errs...)
}

// solveMember shows the state at each of the case's times. In a model it gives the steps that it took.
func (j *job) solveMember(r *run, member int, report func(share float64), show func(state []float64, time int) error) ([]stride, error) {
	state, err := r.begin(member)
	if err != nil {
		return nil, err
	}
	m := &march{}
	if r.iterations, r.linearIterations = 0, 0; r.Time == nil {
		if err = r.solveSteady(state); err == nil {
			err = show(state, 0)
		}
	} else if m, err = r.newMarch(state, j.stepping, report); err == nil {
		err = m.through(j.posed.Times, show)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.steps[0], j.steps[1] = j.steps[0]+m.steps[0], j.steps[1]+m.steps[1]
	j.iterations, j.linearIterations = j.iterations+r.iterations, j.linearIterations+r.linearIterations
	return m.route, err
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
