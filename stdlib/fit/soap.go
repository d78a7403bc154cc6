package fit

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

const (
	soapMomentum = 0.95
	// covarianceDecay is that of the running products of each gradient with itself.
	covarianceDecay = 0.99
	// A basis is found again every turnEvery steps, or less often for a long side. Sides above maxTurned keep their own axes.
	turnEvery, maxTurned = 10, 1024
)

// soap is Adam in the eigenvectors of each matrix's gradients (Vyas et al. 2024).
type soap struct {
	Adam   *adam
	Frames []frame

	turned, change []float64
}

// frame is one matrix of parameters. Its first side is along the rows.
type frame struct {
	At    int
	Shape graph.Shape
	Sides [2]side
}

// side has the running covariance along one side of a matrix, and its eigenvectors as rows. They are empty if it is not turned.
type side struct{ Covariance, Basis []float64 }

func newSoap(size int, shapes []graph.Shape) *soap {
	s, at := &soap{Adam: newAdam(size, soapMomentum)}, 0
	for _, shape := range shapes {
		f := frame{At: at, Shape: shape}
		for i, length := range f.lengths() {
			if min(shape.Rows, shape.Cols) > 1 && length <= maxTurned {
				f.Sides[i].Covariance = make([]float64, length*length)
			}
		}
		s.Frames, at = append(s.Frames, f), at+shape.Size()
	}
	return s
}

func (f *frame) lengths() [2]int { return [2]int{f.Shape.Rows, f.Shape.Cols} }

func (f *frame) in(vector []float64) *mat.Dense {
	return mat.NewDense(f.Shape.Rows, f.Shape.Cols, vector[f.At:][:f.Shape.Size()])
}

// turn takes the frame's part of a vector into its bases, or back.
func (f *frame) turn(pool *compute.Pool, vector []float64, back bool) {
	m := f.in(vector)
	for i, length := range f.lengths() {
		if f.Sides[i].Basis == nil {
			continue
		}
		var basis mat.Matrix = mat.NewDense(length, length, f.Sides[i].Basis)
		if back != (i == 1) {
			basis = basis.T()
		}
		if i == 0 {
			m.Copy(dense.Mul(pool, basis, m))
		} else {
			m.Copy(dense.Mul(pool, m, basis))
		}
	}
}

// observe takes a gradient into the covariances, and when it is due finds new bases, in which the momentum is the same.
func (f *frame) observe(pool *compute.Pool, gradient, momentum []float64, count int) error {
	due := (count-1)%max(turnEvery, max(f.Shape.Rows, f.Shape.Cols)/4) == 0
	if due {
		f.turn(pool, momentum, true)
	}
	var g mat.Matrix = f.in(gradient)
	for i, length := range f.lengths() {
		if s := &f.Sides[i]; s.Covariance != nil {
			covariance := mat.NewDense(length, length, s.Covariance)
			floats.Scale(covarianceDecay, s.Covariance)
			if dense.AddProduct(pool, covariance, 1-covarianceDecay, g, g.T()); due {
				_, basis, err := dense.Eigen(covariance)
				if err != nil {
					return err
				}
				s.Basis = basis.RawMatrix().Data
			}
		}
		g = g.T()
	}
	if due {
		f.turn(pool, momentum, false)
	}
	return nil
}

func (s *soap) step(pool *compute.Pool, parameters, gradient []float64, count int, rate float64) error {
	s.turned, s.change = append(s.turned[:0], gradient...), append(s.change[:0], gradient...)
	clear(s.change)
	for i := range s.Frames {
		if err := s.Frames[i].observe(pool, gradient, s.Adam.Memory, count); err != nil {
			return err
		}
		s.Frames[i].turn(pool, s.turned, false)
	}
	if err := s.Adam.step(pool, s.change, s.turned, count, rate); err != nil {
		return err
	}
	for i := range s.Frames {
		s.Frames[i].turn(pool, s.change, true)
	}
	floats.Add(parameters, s.change)
	return nil
}
