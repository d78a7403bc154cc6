package sparse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// ErrNotConverged says that no method reached the tolerance.
var ErrNotConverged = errors.New("the linear solver did not converge")

// method is a rung of the ladder that a solver climbs when it fails.
type method int

const (
	narrowBand method = iota
	relaxation
	multigrid
	direct
	patientMultigrid
	incomplete
	exhausted
)

// patience is how many iterations each method may take.
var patience = [exhausted]int{narrowBand: 30, relaxation: 60, multigrid: 120, direct: 30, patientMultigrid: 600, incomplete: 4000}

const (
	// narrow is the widest half band that is quicker to factorise than to iterate on.
	narrow = 32
	// tolerableDrift is the mean relative change in the rows that a costly set-up is kept through.
	tolerableDrift = 0.05
	// worstRounding is the largest relative residual that is put down to rounding.
	worstRounding = 1e-4
)

// Solver solves systems that share a pattern. One goroutine at a time may use it.
type Solver struct {
	system
	band    *band
	frontal *frontal
	method  method
	inverse preconditioner
	// drift is how much the matrix has changed since inverse was made, and pace is the iterations that a digit took then.
	drift, pace float64
	vectors     workspace
	r, best     []float64
}

// NewSolver prepares to solve with a, whose unknowns are those of each cell in turn,
// fields to a cell. It copies a's values and shares its pattern.
func NewSolver(pool *compute.Pool, a *Matrix, fields int) (*Solver, error) {
	diagonal, err := a.diagonals(pool)
	if err != nil {
		return nil, err
	}
	if fields < 1 || a.N%fields != 0 {
		return nil, fmt.Errorf("%d unknowns do not make cells of %d fields", a.N, fields)
	}
	s := &Solver{band: newBand(a, narrow), r: make([]float64, a.N), best: make([]float64, a.N)}
	s.system = system{
		Matrix: Matrix{N: a.N, RowStart: a.RowStart, Cols: a.Cols, Values: make([]float64, len(a.Values))},
		pool:   pool, fields: fields, diagonal: diagonal, scale: make([]float64, a.N), fixed: make([]bool, a.N),
	}
	return s, s.Update(a)
}

// Update takes new values in the same pattern. A costly set-up is kept for as long as it serves.
func (s *Solver) Update(a *Matrix) error {
	if a.N != s.N || len(a.Values) != len(s.Values) {
		return errors.New("the pattern of the sparse matrix has changed")
	}
	change, err := s.load(a, s.band == nil)
	if err != nil {
		return err
	}
	s.drift += change
	next := s.method
	switch {
	case s.band != nil:
		next = narrowBand
	case s.dominant:
		next = relaxation
	case next < multigrid || next == exhausted:
		next = multigrid
	}
	if next != s.method || s.drift > tolerableDrift || s.drift > 0 && next <= relaxation {
		s.method, s.inverse = next, nil
	}
	if h, ok := s.inverse.(*hierarchy); ok && !h.levels[0].exact {
		h.levels[0].invertDiagonal()
	}
	return nil
}

// prepare makes the method's preconditioner, or nil if the method does not suit the matrix.
func (s *Solver) prepare(ctx context.Context) preconditioner {
	switch s.method {
	case narrowBand:
		s.band.factor(&s.Matrix)
		return s.band
	case direct:
		if s.frontal == nil {
			if s.frontal = newFrontal(&s.Matrix, s.fields); s.frontal == nil {
				return nil
			}
		}
		s.frontal.factor(ctx, &s.system)
		return s.frontal
	case incomplete:
		return newIncomplete(&s.system)
	}
	if s.fields == 1 && slices.ContainsFunc(s.diagonal, func(place int32) bool { return s.Values[place] == 0 }) {
		return nil
	}
	return newHierarchy(ctx, &s.system, s.method != relaxation)
}

// Solve improves the guess x until the residual is within tolerance of b's norm, both as
// given and with the rows' units taken out, or is down to the rounding of the matrix times x.
// Where the equations leave a constant free, x keeps the level of the guess. If it fails
// with ErrNotConverged, x is the best that was found.
func (s *Solver) Solve(ctx context.Context, x, b []float64, tolerance float64) (iterations int, err error) {
	if len(x) != s.N || len(b) != s.N {
		return 0, fmt.Errorf("vectors of %d and %d values do not fit a matrix of %d rows", len(x), len(b), s.N)
	}
	clear(s.best)
	for i, fixed := range s.fixed {
		if fixed {
			x[i] = b[i] * s.scale[i] / s.Values[s.diagonal[i]]
			s.best[i] = x[i]
		}
	}
	start, rawSize := s.residual(s.r, s.best, b), math.Sqrt(sharedDot(s.pool, b, b))
	now := start
	if !slices.Equal(x, s.best) {
		now = s.residual(s.r, x, b)
	}
	switch {
	case math.IsNaN(rawSize*0 + now.scaled*0):
		return 0, fmt.Errorf("%w: the right-hand side or the guess is not finite", ErrNotConverged)
	case start.scaled == 0:
		copy(x, s.best)
		return 0, nil
	}
	for margin := 0.9; ; {
		goal := min(tolerance*start.scaled, tolerance*rawSize*now.scaled/now.raw)
		if now.scaled == 0 || now.scaled <= max(goal, min(now.rounding, worstRounding*start.scaled)) {
			return iterations, nil
		}
		if s.method == exhausted {
			s.method = multigrid
			return iterations, fmt.Errorf("%w: the residual stays at %.2g of the right-hand side", ErrNotConverged, now.scaled/start.scaled)
		}
		copy(s.best, x)
		count, converged := s.improve(ctx, x, now.scaled, margin*max(goal, 1e-15*now.scaled))
		iterations += count
		before := now
		if now = s.residual(s.r, x, b); !(now.scaled < before.scaled) {
			copy(x, s.best)
			now = s.residual(s.r, x, b)
		}
		switch {
		case ctx.Err() != nil:
			s.inverse = nil
			return iterations, ctx.Err()
		case converged && now.scaled < before.scaled/2:
			margin = 0.1
		case converged && s.onlyAtPins(now):
			return iterations, fmt.Errorf("%w: the matrix is singular, and the right-hand side does not balance", ErrNotConverged)
		case now.scaled <= goal:
		case s.drift > 0:
			s.inverse = nil
		default:
			s.method, s.inverse = s.method+1, nil
		}
	}
}

// onlyAtPins says whether what is left of the residual lies in the pinned rows, where no method can remove it.
func (s *Solver) onlyAtPins(now misfit) bool {
	sum := 0.0
	for _, p := range s.pins {
		sum += s.r[p.row] * s.r[p.row]
	}
	return math.Sqrt(sum) > 0.9*now.scaled
}

// improve runs the current method on the residual in s.r.
func (s *Solver) improve(ctx context.Context, x []float64, norm, goal float64) (iterations int, converged bool) {
	if s.inverse == nil {
		s.drift, s.pace = 0, 0
		if s.inverse = s.prepare(ctx); s.inverse == nil || ctx.Err() != nil {
			return 0, false
		}
	}
	it := iteration{Matrix: &s.Matrix, pool: s.pool, inverse: s.inverse, vectors: &s.vectors, x: x, r: s.r, first: norm, goal: goal, patience: patience[s.method]}
	if h, ok := s.inverse.(*hierarchy); ok && h.levels[0].exact && s.drift == 0 {
		// While the elimination is exact, the iteration need not visit the eliminated unknowns.
		top, kept := h.levels[0], h.levels[1]
		each(s.pool, kept.N, func(from, to int) {
			top.restrict.multiply(kept.b, s.r, from, to)
			clear(kept.x[from:to])
		})
		it.Matrix, it.inverse, it.x, it.r = kept.Matrix, &hierarchy{h.pool, h.levels[1:], h.bottom}, kept.x, kept.b
		defer each(s.pool, s.N, func(from, to int) {
			for i := from; i < to; i++ {
				x[i] += top.inverses[i] * s.r[i]
			}
			top.prolong.multiply(s.r, kept.x, from, to)
			floats.Add(x[from:to], s.r[from:to])
		})
		if it.first = math.Sqrt(sharedDot(s.pool, it.r, it.r)); it.first <= goal {
			return 0, true
		}
	}
	switch {
	case s.drift == 0 && (s.method == narrowBand || s.method == direct) && s.substitute(x, norm):
		return 1, true
	case s.symmetric && s.method == multigrid:
		converged = it.conjugateGradients(ctx)
	case s.method >= patientMultigrid:
		converged = it.gmres(ctx, min(150, max(30, int(1e8)/s.N)))
	default:
		converged = it.gmres(ctx, 30)
	}
	digits := max(1, math.Log10(norm/goal))
	if s.drift == 0 {
		s.pace = max(s.pace, float64(it.count)/digits)
	} else if converged && float64(it.count) > 1.5*s.pace*digits+6 {
		s.inverse = nil
	}
	return it.count, converged
}

// substitute applies a complete factorisation once, unless it proves too rough to use without GMRES.
func (s *Solver) substitute(x []float64, norm float64) bool {
	z, left := s.vectors.vector(0, s.N), s.vectors.vector(1, s.N)
	s.inverse.apply(z, s.r)
	squares := total(s.pool, s.N, func(from, to int) float64 {
		s.multiply(left, z, from, to)
		floats.Sub(left[from:to], s.r[from:to])
		return Dot(left[from:to], left[from:to])
	})
	if !(math.Sqrt(squares) < 1e-3*norm) {
		return false
	}
	floats.Add(x, z)
	return true
}
