package pointwise

import (
	"maps"
	"math"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// GapsAttr marks a variable whose gaps are the points outside its domain's shape, and so no failure.
const GapsAttr = "gaps"

// Outside is 1 at the points that a domain's shape leaves out, and nil if there is no shape.
// The dataset holds the coordinates of space, in the domain's units.
func Outside(domain *dsl.Domain, points *plugins.Dataset) (*plugins.Variable, error) {
	if domain == nil || domain.Shape == nil {
		return nil, nil
	}
	return Evaluate("outside", sym.Not(domain.Inside()), points)
}

// Blank gives v a gap wherever outside, which may be nil, is not zero.
func Blank(v, outside *plugins.Variable) *plugins.Variable {
	if outside == nil {
		return v
	}
	blank := *v
	blank.Values, blank.Attrs = make([]float64, len(v.Values)), map[string]string{GapsAttr: "outside the domain"}
	maps.Copy(blank.Attrs, v.Attrs)
	for at, isOutside := range outside.Broadcast(v.Dims, v.Shape).Values {
		if blank.Values[at] = v.Values[at]; isOutside != 0 {
			blank.Values[at] = math.NaN()
		}
	}
	return &blank
}
