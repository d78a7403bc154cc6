// Package metric scores predictions against observations.
package metric

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Score is a type of metric block.
type Score struct {
	Name, Doc string
	// Of scores values that have no gaps. It is not finite where the score is undefined.
	Of func(predicted, observed []float64) float64
	// AlongTime marks a score that means something only for one series. Of several, its value is their median.
	AlongTime bool
	// timed takes the place of Of in a score that needs the times, which increase.
	timed func(times []float64, dates bool, predicted, observed []float64) float64
	// beside is set in a score of an interval or a distribution.
	beside *distributional
}

// Schema implements plugins.Type.
func (s Score) Schema() *dsl.Schema {
	over := "Score along these dimensions only, giving `values`, `mean` and `median` besides `value` and `count`."
	if s.AlongTime {
		over = "The dimension along which each series runs, by default time. Each series is scored alone, giving `values`, `mean` and `median`, and `value` is their median."
	}
	return &dsl.Schema{Kind: "metric", Type: s.Name, Doc: s.Doc, Attributes: []dsl.Attribute{
		{Name: "predicted", Type: dsl.Variable, Required: true, Doc: "The prediction."},
		{Name: "observed", Type: dsl.Variable, Required: true, Doc: "What it is compared with. Gaps are skipped."},
		{Name: "over", Type: dsl.ListOf(dsl.String), Doc: over},
	}}
}

// Describe implements plugins.Type.
func (s Score) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	description := &plugins.Description{Values: []string{"value", "count"}}
	if request.Settings.Has("over") || s.AlongTime {
		description.Values = append(description.Values, "values", "mean", "median")
	}
	dims, err := CheckPair(request)
	if err == nil && s.beside != nil {
		err = s.beside.check(request)
	}
	if err != nil {
		return description, err
	}
	over, err := s.over(request.Settings, dims, request.Dataset(request.Settings.Ref("predicted"), request.Settings.Ref("observed")))
	if s.AlongTime && err == nil && len(dims) > 1 {
		description.Chosen = []string{"value = the median of the scores along " + over[0]}
	}
	predicted, observed := request.Dataset(request.Settings.Ref("predicted")), request.Settings.Ref("observed")
	description.Origins = map[string][]plugins.Fit{"observed": period.Origins(request, observed, observed.Variable)}
	if note := period.InSample(predicted.Variables[0], description.Origins["observed"], period.Time(predicted.Header())); note != "" {
		description.Chosen = append(description.Chosen, note)
	}
	errs := []error{err}
	for _, dim := range over {
		if !slices.Contains(dims, dim) {
			errs = append(errs, dsl.NoSuch("over", "the comparison", "dimension", dim, dims))
		}
	}
	return description, errors.Join(errs...)
}

// over gives the dimensions to score along, or nil for all at once.
func (s Score) over(settings *dsl.Settings, dims []string, coordinates *plugins.Dataset) ([]string, error) {
	over, time := settings.Texts("over"), period.Time(coordinates)
	switch {
	case !s.AlongTime || len(over) == 1:
		return over, nil
	case len(over) == 0 && time != nil && slices.Contains(dims, time.Dims[0]):
		return time.Dims, nil
	case len(over) == 0 && len(dims) == 1:
		return dims, nil
	}
	return nil, dsl.Errorf("over", "%s scores one series at a time. Name the one dimension of %v along which they run", s.Name, dims)
}

// Run implements plugins.Stage.
func (s Score) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	pair, err := LoadPair(request)
	if err == nil && s.beside != nil {
		pair, err = s.beside.scored(request, pair)
	}
	if err != nil {
		return nil, err
	}
	over, err := s.over(request.Settings, pair.Observed.Dims, pair.Coordinates)
	if err != nil {
		return nil, err
	}
	whole := s
	if s.AlongTime {
		whole = Score{Of: func(_, _ []float64) float64 { return 0 }} // only counts and checks: the series give the value
	}
	value, count, err := whole.within(pair, 0, len(pair.Observed.Values))
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return nil, errors.New("there is nothing to compare: wherever there is a prediction, the observation is a gap")
	case math.IsNaN(value):
		return nil, fmt.Errorf("%s is undefined for these observations, which are all zero or all alike", s.Name)
	}
	result := &plugins.Result{Values: map[string]any{"value": value, "count": float64(count)}}
	if request.Settings.Has("over") || s.AlongTime {
		if err = s.byGroup(pair, over, result); err != nil {
			return nil, err
		}
	}
	if s.AlongTime {
		result.Values["value"] = result.Values["median"]
	}
	result.Summary = fmt.Sprintf("%s %.6g over %d values%s", s.Name, result.Values["value"], count, result.Summary)
	if note := period.InSample(pair.Predicted, request.Description.Origins["observed"], period.Time(pair.Coordinates)); note != "" {
		result.Summary += "; " + note
	}
	return result, nil
}

// within scores a stretch of the pair. The score is NaN if it has none.
func (s Score) within(pair *Pair, first, end int) (value float64, count int, err error) {
	predicted, observed, err := pair.Compared(first, end)
	if len(observed) == 0 {
		return math.NaN(), 0, err
	}
	if s.timed == nil {
		value = s.Of(predicted, observed)
	} else {
		times, dates := pair.times(first, end)
		value = s.timed(times, dates, predicted, observed)
	}
	if math.IsInf(value, 0) {
		value = math.NaN()
	}
	return value, len(observed), nil
}

// byGroup scores each position of the dimensions that are not in over.
func (s Score) byGroup(pair *Pair, over []string, result *plugins.Result) error {
	var groups, inner plugins.Variable
	for i, dim := range pair.Observed.Dims {
		into := &groups
		if slices.Contains(over, dim) {
			into = &inner
		}
		into.Dims, into.Shape = append(into.Dims, dim), append(into.Shape, pair.Observed.Shape[i])
	}
	dims, shape := plugins.Dims(&groups, &inner)
	pair = &Pair{pair.Predicted.Broadcast(dims, shape), pair.Observed.Broadcast(dims, shape), pair.Coordinates}
	if s.timed != nil {
		pair = pair.inOrder(over[0])
	}
	var scores []float64
	values, size := make([]any, groups.Size()), inner.Size()
	for i := range values {
		value, _, err := s.within(pair, i*size, (i+1)*size)
		if err != nil {
			return err
		}
		if !math.IsNaN(value) {
			values[i], scores = value, append(scores, value)
		}
	}
	if scores == nil {
		return dsl.Errorf("over", "%s is undefined along %v everywhere", s.Name, over)
	}
	slices.Sort(scores)
	mean, median := stat.Mean(scores, nil), (scores[(len(scores)-1)/2]+scores[len(scores)/2])/2
	result.Values["values"], result.Values["mean"], result.Values["median"] = labelled(values, &groups, pair.Coordinates), mean, median
	if len(groups.Dims) == 0 {
		return nil
	}
	result.Summary += fmt.Sprintf("; mean %.6g and median %.6g of %d scores", mean, median, len(scores))
	if missing := len(values) - len(scores); missing > 0 {
		result.Summary += fmt.Sprintf(", leaving out %d that are undefined", missing)
	}
	return nil
}

// labelled nests scores by dimension: an object along one whose coordinate is text, and a list along any other.
func labelled(values []any, groups *plugins.Variable, coordinates *plugins.Dataset) any {
	if len(groups.Dims) == 0 {
		return values[0]
	}
	rest := &plugins.Variable{Dims: groups.Dims[1:], Shape: groups.Shape[1:]}
	var list []any
	for chunk := range slices.Chunk(values, rest.Size()) {
		list = append(list, labelled(chunk, rest, coordinates))
	}
	labels := coordinates.Variable(groups.Dims[0])
	if labels == nil || !labels.IsText || !labels.IsDimension() {
		return list
	}
	object := map[string]any{}
	for i, label := range labels.Text {
		object[label] = list[i]
	}
	return object
}
