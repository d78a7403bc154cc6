package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

// LeastSquares is an Objective whose loss is a sum of squared residuals.
type LeastSquares interface {
	// Normal adds JᵀJ to the lower half of a matrix, where J has the gradient of each residual as a row.
	Normal(parameters []float64, into *mat.Dense) error
}

// Factor is a damped normal matrix, ready to solve with.
type Factor struct {
	// Scales bring the matrix to a unit diagonal, to which Damping is added.
	Scales, Matrix []float64
	Damping        float64
}

// leastDamping is near the rounding of a unit diagonal.
const leastDamping = 1e-14

// NewFactor raises the damping until the matrix is positive definite. It gives nil if the matrix is not finite.
func NewFactor(pool *compute.Pool, normal *mat.Dense, damping float64) *Factor {
	n, _ := normal.Dims()
	f := &Factor{Scales: make([]float64, n), Matrix: make([]float64, n*n)}
	floor := 1e-6*mat.Trace(normal)/float64(n) + 1e-300 // or a weight that does nothing would take huge steps
	for i := range n {
		f.Scales[i] = 1 / math.Sqrt(normal.At(i, i)+floor)
	}
	for f.Damping = max(damping, leastDamping); f.Damping < 1e3; f.Damping *= 10 {
		for i, scale := range f.Scales {
			row := f.Matrix[i*n:][:i+1]
			floats.Scale(scale, floats.MulTo(row, normal.RawRowView(i)[:i+1], f.Scales[:i+1]))
			row[i] += f.Damping
		}
		if dense.Cholesky(pool, mat.NewDense(n, n, f.Matrix)) {
			return f
		}
	}
	return nil
}

// Solve replaces x by the inverse of the matrix times x.
func (f *Factor) Solve(x []float64) {
	floats.Mul(x, f.Scales)
	dense.Solve(mat.NewDense(len(x), len(x), f.Matrix), x)
	floats.Mul(x, f.Scales)
}

const (
	// factorSteps is how many steps one factor serves.
	factorSteps = 10
	// cutShort is the share of the factor's own step below which the damping was too weak.
	cutShort = 0.05
)

// newton is damped Gauss-Newton. Its matrix costs as much as dozens of gradients, so one serves for several steps, which L-BFGS corrects.
type newton struct {
	Factor      *Factor
	Corrections lbfgs
	// Age counts the steps that the factor has served, and Damping is that of the next.
	Age     int
	Damping float64
}

func (n *newton) reset() { n.Factor, n.Damping = nil, min(100*n.Damping, 0.1) }

// refresh makes a new factor if one is due, and reports whether it did.
func (n *newton) refresh(pool *compute.Pool, objective LeastSquares, parameters []float64, loss float64) (bool, error) {
	if n.Factor != nil && n.Age < factorSteps {
		return false, nil
	}
	normal := mat.NewDense(len(parameters), len(parameters), nil)
	if err := objective.Normal(parameters, normal); err != nil {
		return false, err
	}
	if n.Damping == 0 {
		n.Damping = min(loss, 0.1)
	}
	if n.Factor = NewFactor(pool, normal, n.Damping); n.Factor == nil {
		return false, ErrDiverged
	}
	n.Age, n.Damping = 0, n.Factor.Damping
	n.Corrections.reset()
	return true, nil
}

func (n *newton) apply(_ *compute.Pool, product, gradient []float64) error {
	n.Corrections.around(product, gradient, func(x []float64) {
		n.Factor.Solve(x)
		floats.Scale(0.5, x) // the Hessian is twice the normal matrix
	})
	return nil
}

// learn damps more when the factor's own step had to be cut short, and otherwise less.
func (n *newton) learn(pool *compute.Pool, product, gradient []float64, last move) error {
	if n.Age++; n.Age == 1 && last.length < cutShort {
		n.Damping *= 3
	} else if n.Age == 1 {
		n.Damping /= 3
	}
	n.Corrections.remember(last)
	return n.apply(pool, product, gradient)
}
