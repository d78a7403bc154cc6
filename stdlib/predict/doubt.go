package predict

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/probability"
)

const mostLevels = 1000

var doubtSettings = []dsl.Attribute{
	{Name: "interval", Type: dsl.Number, Doc: "Also give the central interval of this probability, as `NAME_lower` and `NAME_upper`. " +
		"The model must give a distribution: an `ensemble`, a `conformal` model, a network with a `head`, or a Gaussian process."},
	{Name: "quantiles", Type: dsl.Any, Doc: "Also give `NAME_quantiles` along the dimension `quantile`: at a list of rising levels, or at the middles of a number of equal shares."},
	{Name: "variance", Type: dsl.Bool, Doc: "Also give the variance of each output, as `NAME_variance`."},
}

// doubt is what the settings ask of each output's distribution.
type doubt struct {
	interval  float64
	quantiles []float64
	variance  bool
	// setting is one that asks for something, or empty.
	setting string
}

func doubtOf(settings *dsl.Settings) (d doubt, err error) {
	d = doubt{interval: settings.Number("interval"), variance: settings.Bool("variance")}
	for _, attribute := range doubtSettings {
		if value := settings.Value(attribute.Name); value != nil && (attribute.Type != dsl.Bool || d.variance) {
			d.setting = attribute.Name
		}
	}
	if settings.Has("interval") && !(d.interval > 0 && d.interval < 1) {
		return d, dsl.Errorf("interval", "an interval's probability lies between 0 and 1, such as 0.9")
	}
	if count := settings.Number("quantiles"); count == math.Floor(count) && count <= mostLevels {
		for i := range int(count) {
			d.quantiles = append(d.quantiles, (float64(i)+0.5)/count)
		}
	}
	last := 0.0
	for _, item := range dsl.Get[[]any](settings, "quantiles") {
		level, _ := item.(float64)
		if !(level > last && level < 1) {
			d.quantiles = nil
			break
		}
		d.quantiles, last = append(d.quantiles, level), level
	}
	if settings.Has("quantiles") && (d.quantiles == nil || len(d.quantiles) > mostLevels) {
		return d, dsl.Errorf("quantiles", "quantiles is a count up to %d, or a list of rising levels between 0 and 1, such as [0.1, 0.5, 0.9]", mostLevels)
	}
	return d, nil
}

// ends are the levels of the interval, if there is one.
func (d doubt) ends() []float64 {
	if d.interval == 0 {
		return nil
	}
	return []float64{(1 - d.interval) / 2, (1 + d.interval) / 2}
}

// headers are those of what is asked of one output, by suffix.
func (d doubt) headers(output *plugins.Variable) map[string]*plugins.Variable {
	headers := map[string]*plugins.Variable{}
	add := func(suffix string) *plugins.Variable {
		headers[suffix] = &plugins.Variable{Name: output.Name + suffix, Dims: output.Dims, Shape: output.Shape, Units: output.Units, Attrs: maps.Collect(maps.All(output.Attrs))}
		return headers[suffix]
	}
	if d.interval > 0 {
		add(probability.Lower).Attrs[probability.IntervalAttr] = fmt.Sprint(d.interval)
		add(probability.Upper).Attrs[probability.IntervalAttr] = fmt.Sprint(d.interval)
	}
	if d.quantiles != nil {
		v := add(probability.Quantiles)
		v.Dims, v.Shape = append(slices.Clip(v.Dims), probability.LevelDim), append(slices.Clip(v.Shape), len(d.quantiles))
	}
	if d.variance {
		v := add(probability.Variance)
		if v.Units = "(" + output.Units + ")^2"; output.Units == "" || units.Check(v.Units) != nil {
			v.Units = ""
		}
	}
	return headers
}

// add puts the headers among the outputs, and gives them for each port.
func (d doubt) add(ports []plugins.Port, outputs *plugins.Dataset) (added []map[string]*plugins.Variable, err error) {
	for _, port := range ports {
		headers := d.headers(outputs.Variable(port.Name))
		for _, suffix := range slices.Sorted(maps.Keys(headers)) {
			switch v := headers[suffix]; {
			case outputs.Variable(v.Name) != nil:
				return nil, dsl.Errorf(d.setting, "the model has an output %s of its own", v.Name)
			case suffix == probability.Quantiles && slices.Contains(v.Dims[:len(v.Dims)-1], probability.LevelDim):
				return nil, dsl.Errorf("quantiles", "the data has a dimension %s already", probability.LevelDim)
			case v.Size() > plugins.MaxElements:
				return nil, dsl.Errorf("quantiles", "%s would have the shape %v, above the limit of %d values", v.Name, v.Shape, plugins.MaxElements)
			}
			outputs.Set(headers[suffix])
		}
		added = append(added, headers)
	}
	return added, nil
}

func describeDoubt(settings *dsl.Settings, model *plugins.Signature, outputs *plugins.Dataset) error {
	d, err := doubtOf(settings)
	if err != nil || d.setting == "" {
		return err
	}
	if !model.Variances {
		return dsl.Errorf(d.setting, `%s gives no distribution. Wrap it in model "conformal" or model "ensemble", or give a network a head`, settings.Ref("model"))
	}
	if _, err = d.add(model.Outputs, outputs); d.quantiles != nil {
		outputs.Set(plugins.NewCoordinate(probability.LevelDim, d.quantiles).Header())
	}
	return err
}

// runWithDoubt is Run, with whatever the settings ask of the outputs' distributions.
func runWithDoubt(ctx context.Context, request plugins.RunRequest, model plugins.Model, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	if request.Settings.Has("parameters") {
		return runSets(ctx, request, model, inputs)
	}
	d, _ := doubtOf(request.Settings)
	if d.setting == "" {
		return Run(ctx, model, inputs)
	}
	forecast, err := Forecast(ctx, model, inputs)
	if err != nil {
		return nil, err
	}
	outputs, ports := forecast.Outputs, model.Signature().Outputs
	added, err := d.add(ports, outputs)
	if err != nil {
		return nil, err
	}
	tracker, err := newTracker(request, ports, inputs)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(request.Host.Threads)
	defer pool.Close()
	for i, port := range ports {
		output, law := outputs.Variable(port.Name), forecast.Laws[port.Name]
		if err = d.fill(ctx, pool, output, law, added[i]); err == nil && tracker != nil {
			ends, quantiles := []*plugins.Variable{added[i][probability.Lower], added[i][probability.Upper]}, added[i][probability.Quantiles]
			err = cmp.Or(tracker.track(output, law, d.ends(), func(at, end int) *float64 { return &ends[end].Values[at] }),
				tracker.track(output, law, d.quantiles, func(at, level int) *float64 { return &quantiles.Values[at*len(d.quantiles)+level] }))
		}
		if err != nil {
			return nil, err
		}
	}
	if d.quantiles != nil {
		outputs.Set(plugins.NewCoordinate(probability.LevelDim, d.quantiles))
	}
	return outputs, nil
}

// fill gives the headers of one output their values. Where it has a gap, so have they.
func (d doubt) fill(ctx context.Context, pool *compute.Pool, output *plugins.Variable, law probability.Law, into map[string]*plugins.Variable) error {
	ends := d.ends()
	for _, level := range slices.Concat(ends, d.quantiles) {
		if err := probability.Check(law, level); err != nil {
			return dsl.Errorf(map[bool]string{true: "interval", false: "quantiles"}[slices.Contains(ends, level)], "%v", err)
		}
	}
	for _, v := range into {
		v.Values = slices.Repeat([]float64{math.NaN()}, v.Size())
	}
	const block = 1024
	lower, upper, quantiles, variance := into[probability.Lower], into[probability.Upper], into[probability.Quantiles], into[probability.Variance]
	pool.Do((len(output.Values)+block-1)/block, func(_, index int) {
		both := make([]float64, 2)
		for at := index * block; at < min((index+1)*block, len(output.Values)) && ctx.Err() == nil; at++ {
			if math.IsNaN(output.Values[at]) {
				continue
			}
			if lower != nil {
				law.Quantiles(at, ends, both)
				lower.Values[at], upper.Values[at] = both[0], both[1]
			}
			if quantiles != nil {
				law.Quantiles(at, d.quantiles, quantiles.Values[at*len(d.quantiles):])
			}
			if variance != nil {
				_, variance.Values[at] = law.Moments(at)
			}
		}
	})
	return ctx.Err()
}
