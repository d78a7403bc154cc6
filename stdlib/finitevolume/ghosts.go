package finitevolume

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// close fills in the ghosts of a state, so that it meets the boundary conditions.
func (r *run) close(state []float64) error {
	length := r.length()
	for _, g := range r.groups {
		for i, index := range g.walls {
			c := &r.closures[index]
			if !g.settled {
				if err := r.settle(g, &g.sites[i], c, state); err != nil {
					return err
				}
			}
			for k, ghost := range c.linear {
				state[k/reach*length+int(r.ghost(index, k%reach))] = ghost.constant + dot(ghost.terms, state)
			}
		}
		g.settled = g.linear
	}
	for f := range r.fields {
		field := state[f*length:]
		for i, c := range r.corners {
			field[r.ghost(len(r.walls), i)] = field[c.a] + field[c.b] - field[c.cell]
		}
	}
	return nil
}

// settle solves a wall's conditions by Newton's method, and linearises its ghosts there.
func (r *run) settle(g *group, s *site, c *closure, state []float64) error {
	n := len(c.free)
	r.local.resize(n)
	clear(c.free)
	values := g.evaluate(s, state, c.free)
	for iteration := 0; n > 0; iteration++ {
		if !r.local.factor(values, s.jets) || iteration == 100 {
			return failure{fmt.Sprintf("the condition %s cannot be met", dsl.Listing(g.labels)), s.inputs[:len(r.Space)]}
		}
		step := r.local.solve(r.local.step, values[:n])
		size, scale := largest(step), largest(c.free)+math.Abs(c.ghosts[reach*g.owners[0]].value(state, c.free))
		copy(r.local.start, c.free)
		for length := 1.0; ; length /= 2 {
			floats.AddScaledTo(c.free, r.local.start, -length, step)
			if g.linear {
				break
			}
			// The next step, by the same derivatives, must be shorter: a test that does not depend on units.
			if values = g.evaluate(s, state, c.free); largest(r.local.solve(r.local.next, values[:n])) <= size || length < 1e-30 {
				break
			}
		}
		if g.linear || size <= 1e-13*scale {
			break
		}
	}
	// Each free coefficient changes with the state so as to keep the conditions met.
	for k, ghost := range c.ghosts {
		terms := append(c.linear[k].terms[:0], ghost.terms...)
		for j, jet := range s.jets {
			for i := range n {
				r.local.next[i] = values[n+i*len(s.jets)+j]
			}
			if len(ghost.free) > 0 {
				terms = addTerms(terms, -floats.Dot(ghost.free, r.local.solve(r.local.step, r.local.next)[:len(ghost.free)]), jet.terms)
			}
		}
		c.linear[k] = affine{ghost.value(state, c.free) - dot(terms, state), terms}
	}
	return nil
}

func largest(values []float64) (most float64) {
	for _, value := range values {
		most = max(most, math.Abs(value))
	}
	return most
}

// localSystem is the few equations of one wall.
type localSystem struct {
	n                 int
	matrix            []float64
	pivots            []int
	start, step, next []float64
}

func (l *localSystem) resize(n int) {
	if n != l.n {
		*l = localSystem{n, make([]float64, n*n), make([]int, n), make([]float64, n), make([]float64, n), make([]float64, n)}
	}
}

// factor takes a formula's values, and reports whether the conditions determine the free coefficients.
func (l *localSystem) factor(values []float64, jets []combination) bool {
	clear(l.matrix)
	for i := range l.n {
		for j, jet := range jets {
			for k, weight := range jet.free {
				l.matrix[i*l.n+k] += values[l.n+i*len(jets)+j] * weight
			}
		}
	}
	if size := largest(l.matrix) + largest(values[:l.n]); is.NotFinite(size) {
		return false
	}
	if l.n == 1 {
		// No flux through a dry face holds whatever the gradient is.
		if l.matrix[0] == 0 && values[0] == 0 {
			l.matrix[0] = 1
		}
		return l.matrix[0] != 0
	}
	return lapack64.Getrf(l.general(), l.pivots)
}

func (l *localSystem) general() blas64.General {
	return blas64.General{Rows: l.n, Cols: l.n, Stride: l.n, Data: l.matrix}
}

func (l *localSystem) solve(into, right []float64) []float64 {
	if copy(into, right); l.n == 1 {
		into[0] /= l.matrix[0]
	} else {
		lapack64.Getrs(blas.NoTrans, l.general(), blas64.General{Rows: l.n, Cols: 1, Stride: 1, Data: into}, l.pivots)
	}
	return into
}
