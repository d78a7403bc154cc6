package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	marquardtRuns  = 12
	mostIterations = 100
	// difference is the step of the Jacobian: long enough to rise above the noise of an adaptive solver.
	difference = 1e-4
	// dampings is how many steps are tried at once, each damped ten times as much as the last.
	dampings     = 4
	firstDamping = 1e-3
	mostDamping  = 1e6
)

// marquardt is the Levenberg-Marquardt method within bounds, from the best of scattered points in turn.
type marquardt struct {
	Restarts Restarts
	Starts   [][]float64
	// At is where the run stands. Normal is JᵀJ there and Gradient is Jᵀr, or both are nil while the Jacobian is asked for.
	At               Member
	Normal, Gradient []float64
	Damping          float64
	Iterations       int
}

// Stencil gives the points from whose outcomes Curvature works: the point itself, and two beside it along each axis.
func Stencil(point []float64) [][]float64 {
	points := [][]float64{point}
	for j := range point {
		for _, side := range []float64{-difference, difference} {
			beside := slices.Clone(point)
			beside[j] = clip(beside[j] + side)
			points = append(points, beside)
		}
	}
	return points
}

// Curvature gives JᵀJ and Jᵀr for the residuals r and their Jacobian J, from a stencil whose first point has not failed.
func Curvature(stencil []Member) (normal, gradient []float64) {
	at := stencil[0]
	columns := matrix(len(at.Point), len(at.Residuals))
	for j, column := range columns {
		sides := slices.Clone(stencil[1+2*j:][:2])
		for i := range sides {
			if sides[i].Failed() {
				sides[i] = at
			}
		}
		if width := sides[1].Point[j] - sides[0].Point[j]; width > 0 {
			floats.Scale(1/width, floats.SubTo(column, sides[1].Residuals, sides[0].Residuals))
		}
	}
	for _, column := range columns {
		gradient = append(gradient, floats.Dot(column, at.Residuals))
		for _, other := range columns {
			normal = append(normal, floats.Dot(column, other))
		}
	}
	return normal, gradient
}

func (m *marquardt) next(s *Search, told []Member) [][]float64 {
	switch {
	case told == nil:
		return s.hypercube(max(screened*s.Population, marquardtRuns))
	case m.Starts == nil:
		slices.SortStableFunc(told, byLoss)
		m.Restarts.begin(told[0])
		for _, start := range told[:marquardtRuns] {
			m.Starts = append(m.Starts, start.Point)
		}
		return m.start()
	case m.Normal == nil:
		if m.At = told[0].brief(); m.At.Failed() {
			return m.restart(s)
		}
		m.Normal, m.Gradient = Curvature(told)
		return m.steps()
	}
	trial := slices.MinFunc(told, byLoss)
	if trial.Loss() >= m.At.Loss() {
		if m.Damping *= math.Pow(10, dampings); m.Damping > mostDamping {
			return m.restart(s)
		}
		return m.steps()
	}
	m.Damping *= math.Pow(10, float64(slices.IndexFunc(told, func(other Member) bool { return other.Loss() == trial.Loss() })-dampings/2))
	settled := s.near(trial.Loss(), m.At.Loss(), 0.01) || m.Restarts.isExact(trial.Loss())
	m.At, m.Normal, m.Damping = trial, nil, max(m.Damping, 1e-12)
	if m.Iterations++; settled || m.Iterations >= mostIterations {
		return m.restart(s)
	}
	return Stencil(trial.Point)
}

func (m *marquardt) start() [][]float64 {
	m.Normal, m.Damping, m.Iterations = nil, firstDamping, 0
	return Stencil(m.Starts[len(m.Restarts.Optima)])
}

func (m *marquardt) restart(s *Search) [][]float64 {
	if m.Restarts.end(s, m.At, marquardtRuns); s.Stopped != "" {
		return nil
	}
	return m.start()
}

func (m *marquardt) steps() (points [][]float64) {
	for i := range dampings {
		points = append(points, m.step(m.Damping*math.Pow(10, float64(i))))
	}
	return points
}

// step solves the damped normal equations, holding the parameters that press against a bound or have no effect.
func (m *marquardt) step(damping float64) []float64 {
	n := len(m.Gradient)
	system, right := mat.NewSymDense(n, slices.Clone(m.Normal)), mat.NewVecDense(n, slices.Clone(m.Gradient))
	least := 1e-6 * system.Trace() / float64(n)
	for j, x := range m.At.Point {
		diagonal := system.At(j, j)
		if diagonal == 0 || x == 0 && m.Gradient[j] > 0 || x == 1 && m.Gradient[j] < 0 {
			for i := range n {
				system.SetSym(i, j, 0)
			}
			right.SetVec(j, 0)
			diagonal = 1
		}
		system.SetSym(j, j, diagonal+damping*max(diagonal, least))
	}
	point := slices.Clone(m.At.Point)
	var factor mat.Cholesky
	var move mat.VecDense
	if factor.Factorize(system) && factor.SolveVecTo(&move, right) == nil {
		for j := range point {
			point[j] = clip(point[j] - move.AtVec(j))
		}
	}
	return point
}
