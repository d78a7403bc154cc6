package dsl

import (
	"math"
	"slices"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

func drawn(t *testing.T, size int64, ranges map[string]any, name string) (values []float64) {
	s := (&evaluator{}).newModule(&source{}, "").scope()
	design := s.randomDesign([]cty.Value{cty.NumberIntVal(size), fromResult(ranges)}, hcl.Range{})
	if s.sink.HasErrors() {
		t.Fatal(s.sink)
	}
	for i := range size {
		number, _ := asNumber(design.GetAttr(formatNumber(float64(i))).GetAttr(name))
		values = append(values, number)
	}
	return values
}

func TestRandomDesignsFollowTheirDistributions(t *testing.T) {
	const size = 4000
	for name, c := range map[string]struct {
		values any
		below  func(x float64) float64
	}{
		"narrow":  {map[string]any{"uniform": []any{1000.0, 1000.001}}, func(x float64) float64 { return (x - 1000) / 0.001 }},
		"signed":  {map[string]any{"uniform": []any{-1.0, 3.0}}, func(x float64) float64 { return (x + 1) / 4 }},
		"log":     {map[string]any{"log": []any{1e-6, 1e-2}}, func(x float64) float64 { return (math.Log10(x) + 6) / 4 }},
		"integer": {map[string]any{"integer": []any{-1.0, 2.0}}, func(x float64) float64 { return (x + 2) / 4 }},
		"choice":  {[]any{1.0, 2.0, 3.0}, func(x float64) float64 { return x / 3 }},
	} {
		values := slices.Sorted(slices.Values(drawn(t, size, map[string]any{name: c.values}, name)))
		for i, x := range values {
			// The bound is Kolmogorov's at 0.1%.
			if (i == size-1 || values[i+1] > x) && math.Abs(c.below(x)-float64(i+1)/size) > 1.95/math.Sqrt(size) {
				t.Fatalf("%s: %d of %d are at most %v", name, i+1, size, x)
			}
		}
	}
}

func TestALargerDesignHoldsTheSmaller(t *testing.T) {
	unit := map[string]any{"uniform": []any{0.0, 1.0}}
	small, large := drawn(t, 5, map[string]any{"b": unit}, "b"), drawn(t, 9, map[string]any{"a": unit, "b": unit}, "b")
	if !slices.Equal(small, large[:5]) || slices.Equal(large, drawn(t, 9, map[string]any{"a": unit, "b": unit}, "a")) {
		t.Errorf("got %v and %v", small, large)
	}
}
