package pinn

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

// jacobianRows is how many rows are held at a time.
const jacobianRows = 512

// rows gives, block by block, the gradient of each of a part's residuals at each of the round's points, times the root of its weight in the loss.
func (o *objective) rows(p *part, parameters []float64, visit func(rule int, block *mat.Dense)) (err error) {
	if p.jacobian == nil {
		sum := sym.Zero
		for i, residual := range p.residuals {
			sum = sym.Add(sum, sym.Mul(sym.Var(weightInput(i)), residual))
		}
		options := fit.Options(o.settings)
		options.Narrow = true
		if p.jacobian, err = compute.Compile(p.Graph, fit.SumsAndGradient(p.Graph, []sym.Expr{sum}, p.trained)[1:], options); err != nil {
			return err
		}
	}
	count := p.points.count()
	block, columns := mat.NewDense(min(count, jacobianRows), len(parameters), nil), maps.Clone(p.columns)
	for residual := range p.residuals {
		rule := residual % len(p.rules)
		for other := range p.residuals {
			columns[weightInput(other)] = make([]float64, count)
		}
		seeds := slices.Repeat([]float64{1}, count)
		copy(seeds, p.columns[weightInput(rule)])
		for i, weight := range seeds {
			columns[weightInput(residual)][i] = math.Sqrt(weight * p.weight / float64(count*p.copies()))
		}
		p.jacobian.SetPoints(count, columns)
		for first := 0; first < count; first += jacobianRows {
			p.jacobian.EachPoint(o.pool, parameters, first, min(jacobianRows, count-first), block.RawMatrix().Data)
			visit(rule, dense.Rows(block, 0, count-first))
		}
	}
	return nil
}

// Normal implements fit.LeastSquares.
func (o *objective) Normal(parameters []float64, into *mat.Dense) error {
	for _, p := range o.parts {
		if err := o.rows(p, parameters, func(_ int, block *mat.Dense) { dense.AddLower(o.pool, into, 1, block.T(), block) }); err != nil {
			return err
		}
	}
	return nil
}
