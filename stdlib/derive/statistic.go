package derive

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// reducer summarises at least one value, none a gap. It may reorder them. Weights may be nil.
type reducer func(values, weights []float64) float64

func reducers() map[string]reducer {
	return map[string]reducer{
		"mean": stat.Mean,
		"sum": func(values, weights []float64) float64 {
			if weights != nil {
				return floats.Dot(values, weights)
			}
			return floats.SumCompensated(values)
		},
		"min":    func(values, _ []float64) float64 { return floats.Min(values) },
		"max":    func(values, _ []float64) float64 { return floats.Max(values) },
		"median": percentile(50),
		"std":    func(values, _ []float64) float64 { return stat.StdDev(values, nil) },
		"count":  func(values, _ []float64) float64 { return float64(len(values)) },
		"first":  func(values, _ []float64) float64 { return values[0] },
		"last":   func(values, _ []float64) float64 { return values[len(values)-1] },
	}
}

func statisticNames() []string { return slices.Sorted(maps.Keys(reducers())) }

// percentile interpolates between the sorted values, as NumPy and spreadsheets do.
func percentile(percent float64) reducer {
	return func(values, _ []float64) float64 {
		slices.Sort(values)
		whole, part := math.Modf(percent / 100 * float64(len(values)-1))
		below, above := values[int(whole)], values[min(int(whole)+1, len(values)-1)]
		return below + part*(above-below)
	}
}

// statistic is how one variable is summarised.
type statistic struct {
	name   string
	reduce reducer
	// stated is false for the default.
	stated bool
}

// statistics reads the `statistic` of a block, for each variable that can be summarised along the dimensions.
func (d *derivation) statistics(setting string, block *dsl.Settings, dims ...string) (map[string]statistic, error) {
	var errs []error
	each := block.Map("statistic")
	if block.Has("statistic") && each == nil && block.Text("statistic") == "" {
		return nil, dsl.Errorf(setting, `write statistic = "mean", or statistic = { NAME = "sum" }`)
	}
	found := map[string]statistic{}
	for _, v := range d.data.Variables {
		if v.IsText || v.IsCoordinate() || !layout.Along(v, dims...) {
			continue
		}
		name := cmp.Or(each.Text(v.Name), block.Text("statistic"))
		s := statistic{name: cmp.Or(name, "mean"), stated: name != "" || each.Has(v.Name)}
		s.reduce = reducers()[s.name]
		if percent, err := strconv.ParseFloat(strings.TrimPrefix(name, "p"), 64); err == nil && name[0] == 'p' && 0 <= percent && percent <= 100 {
			s.reduce = percentile(percent)
		}
		if s.reduce == nil || s.stated && name == "" {
			return nil, mistake(setting, name, "there is no statistic %q. %s", name, dsl.Suggest(name, append(statisticNames(), "p95")))
		}
		found[v.Name] = s
	}
	for _, name := range each.Names() {
		if _, ok := found[name]; !ok {
			errs = append(errs, dsl.NoSuch(setting, "the data", "numeric variable along "+dsl.Listing(dims), name, slices.Sorted(maps.Keys(found))))
		}
	}
	if len(found) == 0 {
		errs = append(errs, dsl.Errorf(setting, "the data has no numeric variable along %s", dsl.Listing(dims)))
	}
	return found, errors.Join(errs...)
}

// of summarises the values that a group has, if they cover enough of it. A count needs none.
func (s statistic) of(values, weights []float64, covered, needed float64) float64 {
	if s.name != "count" && (len(values) == 0 || covered < needed*(1-1e-9)) {
		return math.NaN()
	}
	return s.reduce(values, weights)
}

// label gives a summary of v its units.
func (s statistic) label(v *plugins.Variable) {
	switch {
	case s.name == "count":
		v.Units = ""
	case s.name == "std" && v.IsDate():
		v.Units = "s"
	}
}

// replace keeps the variables that do not lie along the dimensions, and swaps the others for what
// summarise gives. Those for which it gives nil, such as text, are left out.
func (d *derivation) replace(dims []string, summarise func(*plugins.Variable) (*plugins.Variable, error)) error {
	var errs []error
	next := plugins.NewDataset()
	for _, v := range d.data.Variables {
		summary := v
		if slices.ContainsFunc(dims, func(dim string) bool { return v.Name == dim+"_bnds" || v.Name == dim+"_bounds" }) {
			summary = nil // the edges of cells that are gone
		} else if layout.Along(v, dims...) {
			var err error
			summary, err = summarise(v)
			errs = append(errs, err)
		}
		if summary != nil {
			next.Set(summary)
		} else if !v.IsDimension() {
			d.note("left out %s", v.Name)
		}
	}
	d.data = next
	return errors.Join(errs...)
}
