package predict

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/probability"
)

var adaptBlock = dsl.Nested{Name: "adapt",
	Doc: "Correct intervals and quantiles as observations come in, in each series by itself. Their coverage then tends to what is asked, however the errors persist or drift. The outputs stay as they are.",
	Attributes: []dsl.Attribute{
		{Name: "observed", Type: dsl.Datasets, Required: true, Doc: "Observations of the outputs, by the same names. Gaps are skipped."},
		{Name: "rate", Type: dsl.Number, Default: 0.05, Min: new(1e-9), Max: new(10.0), Doc: "How far one observation can move a quantile, as a share of the distribution's spread."},
		{Name: "delay", Type: dsl.Integer, Default: 1.0, Min: new(1.0), Doc: "How many steps pass before an observation is used. For a forecast, it must be at least the lead."},
	}}

// observedOf picks the outputs that a dataset or its header has observations of.
func observedOf(ports []plugins.Port, given *plugins.Dataset) (*plugins.Dataset, error) {
	seen := slices.DeleteFunc(slices.Clone(ports), func(port plugins.Port) bool { return given.Variable(port.Name) == nil })
	if len(seen) == 0 {
		return nil, dsl.Errorf("adapt", "the observations have none of the outputs %s", dsl.Listing(plugins.PortNames(ports)))
	}
	return Bind("adapt", seen, given)
}

// describeAdapting takes no outputs for a model of whole fields.
func describeAdapting(request plugins.DescribeRequest, model *plugins.Signature, outputs *plugins.Dataset) error {
	settings, time := request.Settings, period.Time(cmp.Or(outputs, plugins.NewDataset()))
	switch blocks := settings.Blocks("adapt"); {
	case blocks == nil:
		return nil
	case len(blocks) > 1:
		return dsl.Errorf("adapt", "give one adapt block")
	case !settings.Has("interval") && !settings.Has("quantiles") || settings.Bool("variance"):
		return dsl.Errorf("adapt", "adapt corrects an interval or quantiles, and not a variance")
	case time == nil || !time.IsDimension():
		return dsl.Errorf("adapt", "adapt needs predictions that are made point by point along a time dimension")
	}
	observed, err := observedOf(model.Outputs, request.Dataset(settings.Blocks("adapt")[0].Refs("observed")...))
	if err != nil {
		return err
	}
	for _, port := range model.Outputs {
		if v, dims := observed.Variable(port.Name), outputs.Variable(port.Name).Dims; v != nil && !(plugins.Subset(v.Dims, dims) && slices.Contains(v.Dims, time.Name)) {
			return dsl.Errorf("adapt", "%s is observed over %v and predicted over %v. Name the dimensions alike", v.Name, v.Dims, dims)
		}
	}
	return nil
}

// tracker moves each quantile up after an observation above it, and down after one below, by amounts that balance at the right
// share (Angelopoulos et al. 2023). The shift stays bounded, so after n observations the share is off by no more than a constant over n.
type tracker struct {
	rate     float64
	delay    int
	time     *plugins.Variable
	observed *plugins.Dataset
}

// newTracker lines the observations up with the inputs. It is nil without an adapt block.
func newTracker(request plugins.RunRequest, ports []plugins.Port, inputs *plugins.Dataset) (*tracker, error) {
	if !request.Settings.Has("adapt") {
		return nil, nil
	}
	block := request.Settings.Blocks("adapt")[0]
	observed, err := request.Host.Dataset(block.Refs("observed")...)
	if err == nil {
		observed, err = observedOf(ports, observed)
	}
	for _, v := range inputs.Variables {
		if err == nil && v.IsDimension() && observed.Variable(v.Name) != nil && observed.Variable(v.Name).IsDimension() {
			observed, err = observed.Reindex(v)
		}
	}
	if err != nil {
		return nil, err
	}
	time := period.Time(inputs)
	if time == nil || !slices.IsSorted(time.Values) {
		return nil, dsl.Errorf("adapt", "adapt needs the data's time to rise")
	}
	return &tracker{block.Number("rate"), block.Int("delay"), time, observed}, nil
}

// spreadLevels bound the spread, by half their distance.
var spreadLevels = []float64{0.1, 0.9}

// track corrects one output's quantiles, which a function finds for a point and a level, and keeps them in order.
func (t *tracker) track(output *plugins.Variable, law probability.Law, levels []float64, find func(at, level int) *float64) error {
	v := t.observed.Variable(output.Name)
	if v == nil || levels == nil {
		return nil
	}
	for i, dim := range v.Dims {
		if length := output.Shape[slices.Index(output.Dims, dim)]; length != v.Shape[i] {
			return dsl.Errorf("adapt", "%s has %d observations along %s and %d predictions, and no coordinate to match them by", v.Name, v.Shape[i], dim, length)
		}
	}
	observed, series, stride := v.Broadcast(output.Dims, output.Shape).Values, layout.Without(output, t.time.Dims[0]), layout.Strides(output, t.time.Dims)[0]
	values, ends, delay, used := make([]float64, len(levels)), make([]float64, 2), min(t.delay, t.time.Size()), false
	for _, first := range layout.Offsets(output, series.Dims, series.Shape) {
		// waiting holds the changes that are not yet known, in a ring.
		shifts, waiting := make([]float64, len(levels)), make([]float64, delay*len(levels))
		for step := range t.time.Size() {
			at, changes := first+step*stride, waiting[step%delay*len(levels):][:len(levels)]
			law.Quantiles(at, spreadLevels, ends)
			for i, level := range levels {
				shifts[i] += changes[i]
				values[i], changes[i] = *find(at, i)+shifts[i]*(ends[1]-ends[0])/2, 0
				if miss := observed[at] - values[i]; miss > 0 {
					changes[i], used = t.rate*level, true
				} else if !math.IsNaN(miss) {
					changes[i], used = t.rate*(level-1), true
				}
			}
			slices.Sort(values)
			for i, value := range values {
				*find(at, i) = value
			}
		}
	}
	if !used {
		return dsl.Errorf("adapt", "%s is observed at none of the points predicted", v.Name)
	}
	return nil
}
