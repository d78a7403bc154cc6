package surrogate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

var weightsSetting = dsl.Attribute{Name: "weights", Type: dsl.Symbolic, Doc: "How much each cell of the target counts in the modes and the errors, such as its area: " +
	"a variable, or an expression of the cells' coordinates. By default, the cosine of a latitude among them."}

// latitude is the coordinate of the target's cells that is one, or nil.
func (a *arrangement) latitude() *plugins.Variable {
	_, grid := a.grids()
	if at := slices.IndexFunc(grid.Variables, func(v *plugins.Variable) bool { return v.Units == "degrees_north" && v.IsDimension() }); at >= 0 {
		return grid.Variables[at]
	}
	return nil
}

// weightsOf gives the weights, or at plan their header, over some of the dimensions of the target's cells.
func (a *arrangement) weightsOf(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error), planning bool) (weights *plugins.Variable, err error) {
	_, grid := a.grids()
	formula := sym.One
	switch given := settings.Value("weights").(type) {
	case nil:
		if latitude := a.latitude(); latitude != nil { // a cell at the pole still has some area
			formula = sym.Max(sym.Cos(sym.Scale(math.Pi/180, sym.Var(latitude.Name))), sym.Const(1e-4))
		}
	case float64:
		formula = sym.Const(given)
	case sym.Expr:
		formula = given
	default:
		ref := settings.Ref("weights")
		if ref.Variable == "" {
			return nil, dsl.Errorf("weights", "weights is a variable, or an expression of the cells' coordinates")
		}
		own, err := load(ref)
		for _, coordinate := range grid.Variables {
			if err == nil && !planning && coordinate.IsDimension() && own.Variable(coordinate.Name) != nil {
				own, err = own.Reindex(coordinate)
			}
		}
		if err != nil {
			return nil, dsl.Errorf("weights", "%v", err)
		}
		grid, formula = own, sym.Var(ref.Variable)
	}
	if weights, err = pointwise.Describe("weights", "weights", formula, grid); err != nil {
		return nil, err
	}
	cells := a.cells(a.target)
	for i, dim := range weights.Dims {
		if axis := slices.Index(cells.Dims, dim); axis < 0 || !planning && cells.Shape[axis] != weights.Shape[i] {
			return nil, dsl.Errorf("weights", "the weights lie over %v with the shape %v, and the target's cells over %v with the shape %v", weights.Dims, weights.Shape, cells.Dims, cells.Shape)
		}
	}
	if planning {
		return weights, nil
	}
	return pointwise.Evaluate("weights", formula, grid)
}

func (s *study) loadWeights() error {
	weights, err := s.weightsOf(s.settings, s.host.Dataset, false)
	if err != nil {
		return err
	}
	cells := s.cells(s.target)
	s.weights = slices.Clone(weights.Broadcast(cells.Dims, cells.Shape).Values)
	for j, value := range anyValues(s.truth, s.rows) {
		if !is.Number(value) {
			s.weights[j] = 0
		} else if !(s.weights[j] > 0) {
			return dsl.Errorf("weights", "the weight at %s is %v. Every cell that has values needs one above zero", s.to.Place(cells.Dims, cells.Shape, j), s.weights[j])
		}
	}
	floats.Scale(1/stat.Mean(s.weights, nil), s.weights)
	for j, weight := range s.weights {
		if weight == 0 { // of a masked cell, which is divided by
			s.weights[j] = 1
		}
	}
	return nil
}
