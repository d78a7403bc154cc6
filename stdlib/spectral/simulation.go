package spectral

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/inverse"
)

// groupCells bounds the cells of a group. The lines of a larger grid fill the vector lanes by themselves.
const groupCells = 1 << 14

// simulation is an inverse.Simulation.
type simulation struct {
	*inverse.Case
	*system
	modes *modes
	// cells are the grid's points, and fine those on which the rests are free of aliasing.
	cells, fine *mesh
	// cellOf is the cell of each point of the grid, which may repeat its first points at the far ends.
	cellOf []int
	// record keeps the groups and their steps, for Backward.
	record bool
	groups []*group
	// counts and tails have each group's steps and tail.
	counts []int
	tails  []float64
}

// distinct is how many different points some values along an axis are. They must divide it evenly.
func distinct(axis dsl.Axis, values []float64) (int, error) {
	for n := len(values); n >= max(len(values)-1, 1); n-- {
		spacing, even := axis.Length()/float64(n), true
		for i, value := range values {
			even = even && math.Abs(value-values[0]-float64(i)*spacing) <= 1e-6*axis.Length()
		}
		if even {
			return n, nil
		}
	}
	return 0, &dsl.Error{Setting: "grid", Name: axis.Name, Message: "the values of " + axis.Name + " must be evenly spaced over the whole period. Give a count, and predict at other points"}
}

// fastLength is the first length from the given one on that is quick to transform.
func fastLength(length int, folded bool) int {
	for radices(length, 2, 3, 5) == nil || folded && !foldable(length) {
		length++
	}
	return length
}

func newSimulation(c *inverse.Case, record bool) (s *simulation, err error) {
	s = &simulation{Case: c, record: record, cellOf: []int{0}}
	s.system, err = newSystem(c.Problem, func(name string) bool {
		return c.Data.Has(name) && !slices.ContainsFunc(c.Problem.Domain.Coordinates(), func(axis string) bool { return c.Data.Varies(name, axis) })
	})
	if err != nil {
		return nil, err
	}
	cells, fine := make([]int, len(c.Space)), make([]int, len(c.Space))
	for i, axis := range s.Domain.Space {
		if cells[i], err = distinct(axis, c.Space[i]); err != nil {
			return nil, err
		}
		if fine[i] = cells[i]; c.Settings.Bool("dealias") && s.degree() > 1 {
			fine[i] = fastLength((s.degree()+1)*(cells[i]/2)+1, len(cells) == 1)
		}
		var next []int
		for _, cell := range s.cellOf {
			for j := range c.Space[i] {
				next = append(next, cell*cells[i]+j%cells[i])
			}
		}
		s.cellOf = next
	}
	s.modes = newModes(s.Domain.Space, cells)
	if s.cells, err = newMesh(s.modes, c.Space, cells); err != nil {
		return nil, err
	}
	if s.fine = s.cells; !slices.Equal(cells, fine) {
		s.fine, err = newMesh(s.modes, c.Space, fine)
	}
	return s, err
}

func (s *simulation) groupSize() int { return min(max(groupCells/len(s.cellOf), 1), width) }

// eachGroup shares the groups among the threads, and gives the error of the first that failed.
func (s *simulation) eachGroup(do func(*group) error) error {
	shared := compute.NewPool(s.Host.Threads)
	defer shared.Close()
	lanes, members := s.groupSize(), s.Data.Size()
	count := (members + lanes - 1) / lanes
	if s.groups == nil {
		s.groups, s.counts, s.tails = make([]*group, count), make([]int, count), make([]float64, count)
	}
	errs := make([]error, count)
	var done atomic.Int64
	var failed atomic.Bool
	shared.Do(count, func(thread, i int) {
		g, pool := s.groups[i], shared // a lone group shares out its transforms instead, if they are large
		if count > 1 || plugins.SizeOf(s.fine.sizes)*members < groupCells {
			pool = compute.NewPool(func() int { return 1 })
		}
		if failed.Load() {
			return
		}
		if g == nil {
			g, errs[i] = s.newGroup(i*lanes, min(lanes, members-i*lanes))
		}
		if errs[i] == nil {
			g.restsAt.pool, g.initialAt.pool, g.outputsAt.pool = pool, pool, pool
			errs[i] = do(g)
			s.counts[i], s.tails[i] = g.taken, g.tail
		}
		if finished := done.Add(1); errs[i] != nil {
			failed.Store(true)
		} else if thread == 0 && count > 1 && !s.record {
			s.Host.Progress(plugins.Progress{Done: int(finished), Total: count})
		}
		if s.record {
			s.groups[i] = g
		}
	})
	return cmp.Or(errs...)
}

// Forward implements inverse.Simulation.
func (s *simulation) Forward(ctx context.Context, observe func(member, time int, outputs [][]float64)) error {
	return s.eachGroup(func(g *group) error { return g.forward(ctx, observe) })
}

// Backward implements inverse.Simulation.
func (s *simulation) Backward(ctx context.Context, seed func(member, time int, outputs [][]float64)) ([]float64, error) {
	if err := s.eachGroup(func(g *group) error { return g.backward(ctx, seed) }); err != nil {
		return nil, err
	}
	gradient := make([]float64, len(s.Values))
	for _, g := range s.groups {
		floats.Add(gradient, g.gradient)
	}
	return gradient, nil
}
