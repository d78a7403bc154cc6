package derive

import (
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
)

// aggregation is one aggregate block.
type aggregation struct {
	*derivation
	block *dsl.Settings
	over  []string
	// weights are those given, and areas those that a mean takes otherwise.
	weights, areas *plugins.Variable
	// time is set if a sum runs along it.
	time *timeline
}

func (d *derivation) aggregate(block *dsl.Settings) error {
	a := &aggregation{derivation: d, block: block, over: block.Texts("over")}
	for _, dim := range a.over {
		if dims, _ := plugins.Dims(d.data.Variables...); !slices.Contains(dims, dim) {
			return dsl.NoSuch("aggregate", "the data", "dimension", dim, dims)
		}
	}
	if len(a.over) == 0 {
		return dsl.Errorf("aggregate", "over needs at least one dimension")
	}
	statistics, err := d.statistics("aggregate", block, a.over...)
	if err != nil {
		return err
	}
	if err := a.findTime(statistics); err != nil {
		return err
	}
	if err := a.findWeights(); err != nil {
		return err
	}
	return d.replace(a.over, func(v *plugins.Variable) (*plugins.Variable, error) {
		if s, ok := statistics[v.Name]; ok {
			return a.summarise(v, s)
		}
		return nil, nil
	})
}

// findTime prepares for sums along time: absent rows become gaps, and a rate needs even steps.
func (a *aggregation) findTime(statistics map[string]statistic) (err error) {
	stamps := period.Time(a.data)
	if stamps == nil || !stamps.IsDimension() || !slices.Contains(a.over, stamps.Name) {
		return nil
	}
	for _, v := range a.data.Variables {
		_, isRate := rateOf(v.Units)
		if statistics[v.Name].name != "sum" || !layout.Along(v, stamps.Name) || !isRate && (!stamps.IsDate() || stamps.Size() == 1) {
			continue
		}
		if a.time == nil {
			if a.time, err = a.addAbsentSteps("aggregate"); err != nil {
				return err
			}
		}
		if slots, odd := a.time.slots(); isRate && slots == nil {
			return a.time.uneven("aggregate", "the sum of the rate "+v.Name, odd)
		}
	}
	return nil
}

func (a *aggregation) findWeights() (err error) {
	if a.block.Has("weights") {
		if a.weights, err = a.evaluate("aggregate", "weights", a.block.Expr("weights")); err != nil {
			return err
		}
		if at := slices.IndexFunc(a.weights.Values, func(weight float64) bool { return weight < 0 }); at >= 0 {
			return dsl.Errorf("aggregate", "the weights are negative at %s", a.data.Place(a.weights.Dims, a.weights.Shape, at))
		}
		return nil
	}
	for _, dim := range a.over {
		if v := a.data.Variable(dim); v != nil && strings.HasPrefix(v.Units, "degree") && strings.Contains(strings.ToLower(v.Units), "_n") {
			a.chosen = append(a.chosen, "aggregate.weights = cos("+dim+"), for a mean")
			a.areas, err = a.evaluate("aggregate", "weights", sym.Abs(sym.Cos(sym.Scale(math.Pi/180, sym.Var(dim)))))
		}
	}
	return err
}

func (a *aggregation) summarise(v *plugins.Variable, s statistic) (_ *plugins.Variable, err error) {
	if s.name == "sum" && a.time != nil && layout.Along(v, a.time.Name) {
		if v, err = a.time.totals("aggregate", v, false); err != nil {
			return nil, err
		}
	}
	weights, parts := a.weights, []*plugins.Variable{v}
	if a.areas != nil && s.name == "mean" && layout.Along(v, a.areas.Dims...) {
		weights = a.areas
	}
	if weights != nil {
		parts = append(parts, weights)
	}
	whole := v.Header()
	whole.Dims, whole.Shape = plugins.Dims(parts...)
	out := layout.Without(whole, a.over...)
	if s.label(out); s.name == "sum" && weights != nil && weights.Units != "" {
		out.Units = product(v.Units, false, weights.Units)
	}
	if out.Size() > plugins.MaxElements {
		return nil, dsl.Errorf("aggregate", "with its weights, %s would have more than the limit of %d values", v.Name, plugins.MaxElements)
	}
	if a.planning {
		return out, nil
	}
	coverage := a.block.Number("coverage")
	if s.name == "sum" && !a.block.Has("coverage") {
		coverage = 1
	}
	reduced := layout.Without(whole, out.Dims...)
	values := newWalk(v, out, reduced)
	var shares walk
	if weights != nil {
		shares = newWalk(weights, out, reduced)
	}
	out.Values = make([]float64, out.Size())
	var present, presentWeights []float64
	for i := range out.Values {
		present, presentWeights = present[:0], presentWeights[:0]
		places := 0.0
		for j := range values.inner {
			if weights != nil && !(shares.at(i, j) > 0) {
				continue
			}
			places++
			if value := values.at(i, j); !math.IsNaN(value) {
				if present = append(present, value); weights != nil {
					presentWeights = append(presentWeights, shares.at(i, j))
				}
			}
		}
		out.Values[i] = s.of(present, presentWeights, float64(len(present)), coverage*places)
	}
	if gaps := countGaps(out.Values); gaps > 0 {
		a.note("%d of %d values of %s lack the coverage needed", gaps, len(out.Values), v.Name)
	}
	return out, nil
}

// walk reads a variable by a point of the kept dimensions and one of the reduced, without copying it.
type walk struct {
	values       []float64
	outer, inner []int
}

func newWalk(v, kept, reduced *plugins.Variable) walk {
	return walk{v.Values, layout.Offsets(v, kept.Dims, kept.Shape), layout.Offsets(v, reduced.Dims, reduced.Shape)}
}

func (w *walk) at(outer, inner int) float64 { return w.values[w.outer[outer]+w.inner[inner]] }
