package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/metric"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

// inputs are a plot's settings and data. A plan has only headers, and passes through the same checks.
type inputs struct {
	*dsl.Settings
	load     func(...dsl.Ref) (*plugins.Dataset, error)
	planning bool
	// banded says that a layer brings its interval along, after its coordinates.
	banded bool
	// The values drawn, and those left out.
	shown, gaps, offScale int
}

// layer is one variable to draw, first in its dataset and followed by its coordinates.
type layer struct {
	*plugins.Dataset
	ref     dsl.Ref
	setting string
	label   string
}

func (l layer) values() *plugins.Variable { return l.Variables[0] }

func (l layer) with(dataset *plugins.Dataset) layer {
	l.Dataset = dataset
	return l
}

func (l layer) length(dim string) int { return l.values().Shape[slices.Index(l.values().Dims, dim)] }

func (l layer) has(dim string) bool { return slices.Contains(l.values().Dims, dim) }

// coordinate finds what locates the layer along one dimension. A dimension without a coordinate counts from 0.
func (l layer) coordinate(name string) *plugins.Variable {
	if v := l.Variable(name); v != nil && v != l.values() && len(v.Dims) == 1 {
		return v
	}
	if !l.has(name) {
		return nil
	}
	positions := &plugins.Variable{Name: name, Dims: []string{name}, Shape: []int{l.length(name)}}
	if l.values().Values != nil {
		positions.Values = count(l.length(name))
	}
	return positions
}

// axes lists the names that coordinate accepts.
func (l layer) axes() []string {
	names := slices.Clone(l.values().Dims)
	for _, v := range l.Variables[1:] {
		if len(v.Dims) == 1 && v.Coordinate && !v.IsDimension() {
			names = append(names, v.Name)
		}
	}
	return names
}

func count(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return values
}

// layers loads the variables in some settings, cut down to the selection and the period.
func (in *inputs) layers(settings ...string) (all []layer, err error) {
	for _, setting := range settings {
		refs := in.Refs(setting)
		if ref, ok := in.Value(setting).(dsl.Ref); ok {
			refs = []dsl.Ref{ref}
		}
		for _, ref := range refs {
			found, err := in.expand(setting, ref)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	if all == nil {
		return nil, dsl.Errorf("", "there is nothing to draw: give %s", settings[0])
	}
	if err := in.choose(all); err != nil {
		return nil, err
	}
	timed := slices.ContainsFunc(all, func(l layer) bool { return period.Time(l.Dataset) != nil })
	for i, l := range all {
		switch {
		case timed && period.Time(l.Dataset) == nil:
		case in.planning:
			l.Dataset, err = period.Describe(in.Settings, l.Dataset)
		default:
			l.Dataset, err = period.Select(in.Settings, l.Dataset)
		}
		if err != nil {
			return nil, err
		} else if l.values().Size() == 0 {
			return nil, dsl.Errorf(l.setting, "%s holds no values", l.ref)
		}
		if all[i] = l.squeezed(); l.setting == "fits" && len(all[i].values().Dims) == 0 {
			all[i] = l // a model fitted by its own rule has one step, which is drawn as a dot
		}
	}
	return all, nil
}

// expand gives a layer for the variable referred to, or for each variable of a dataset.
func (in *inputs) expand(setting string, ref dsl.Ref) (found []layer, err error) {
	loaded, err := in.load(dsl.Ref{Address: ref.Address, Key: ref.Key})
	if err != nil {
		return nil, err
	}
	// A table's column locates the others if it is asked for as an axis, or is named like one.
	whole, asked := plugins.NewDataset(), append(in.Texts("axes"), in.Text("along"))
	for _, v := range loaded.Variables {
		if len(v.Dims) == 1 && v.Name != ref.Variable && (slices.Contains(asked, v.Name) ||
			slices.Contains([]string{"x", "y", "z", "t", "time"}, v.Name) && loaded.Variable(v.Dims[0]) == nil) {
			promoted := *v
			promoted.Coordinate, v = true, &promoted
		}
		whole.Set(v)
	}
	if setting == "fits" && ref.Variable == "" {
		if ref.Variable = history; whole.Variable(history) == nil {
			return nil, dsl.Errorf(setting, "%s has no %s: it is not a stage that was fitted step by step", ref.Address, history)
		}
	}
	for _, v := range whole.Variables {
		if v.Name == ref.Variable && (v.IsText || v.IsDate()) {
			return nil, dsl.Errorf(setting, "%s does not hold numbers", ref)
		}
		if v.Name == ref.Variable || ref.Variable == "" && !v.IsCoordinate() && !v.IsText && !v.IsDate() && len(v.Dims) > 0 && !(in.banded && qualifies(whole, v)) {
			own := whole.Only(v.Name)
			if in.banded && setting != "rain" {
				own.Variables = append(own.Variables, intervalOf(whole, v)...)
			}
			found = append(found, layer{Dataset: own, ref: dsl.Ref{Address: ref.Address, Key: ref.Key, Variable: v.Name}, setting: setting})
		}
	}
	if found == nil {
		return nil, dsl.Errorf(setting, "%s has no variable of numbers to draw", ref)
	}
	return found, nil
}

// squeezed drops the dimensions of one entry. Their coordinates stay, as single values.
func (l layer) squeezed() layer {
	squeezed := plugins.NewDataset()
	for _, v := range l.Variables {
		small := *v
		small.Dims, small.Shape, small.Coordinate = nil, nil, v.IsCoordinate()
		for i, length := range v.Shape {
			if length != 1 {
				small.Dims, small.Shape = append(small.Dims, v.Dims[i]), append(small.Shape, length)
			}
		}
		squeezed.Set(&small)
	}
	return l.with(squeezed)
}

// pairHost lends two layers to the metrics' rule for matching.
type pairHost struct {
	plugins.Host
	sides map[string]*plugins.Description
}

func (h pairHost) Dataset(refs ...dsl.Ref) (*plugins.Dataset, error) {
	return h.sides[refs[0].Key].Dataset, nil
}

// match puts a prediction and an observation on the points that both have, as a metric does.
func (in *inputs) match(predicted, observed layer) (layer, layer, error) {
	settings, host := dsl.NewSettings(), pairHost{sides: map[string]*plugins.Description{}}
	for side, l := range map[string]layer{"predicted": predicted, "observed": observed} {
		settings.Set(side, dsl.Ref{Address: l.ref.Address, Key: side, Variable: l.ref.Variable})
		host.sides[side] = &plugins.Description{Dataset: l.Dataset}
	}
	dims, err := metric.CheckPair(plugins.DescribeRequest{Settings: settings, Inputs: host.sides})
	if err != nil {
		return predicted, observed, err
	}
	header := &plugins.Variable{Name: predicted.values().Name, Dims: dims}
	pair := &metric.Pair{Predicted: header, Observed: header, Coordinates: plugins.NewDataset(slices.Concat(predicted.Variables[1:], observed.Variables[1:])...)}
	for _, dim := range dims {
		length := math.MaxInt
		for _, l := range []layer{predicted, observed} {
			if l.has(dim) {
				length = min(length, l.length(dim))
			}
		}
		header.Shape = append(header.Shape, length)
	}
	if !in.planning {
		if pair, err = metric.LoadPair(plugins.RunRequest{Settings: settings, Host: host}); err != nil {
			return predicted, observed, err
		}
	}
	located := func(l layer, v *plugins.Variable) layer {
		return l.with(plugins.NewDataset(append([]*plugins.Variable{v}, pair.Coordinates.Variables...)...)).squeezed()
	}
	return located(predicted, pair.Predicted), located(observed, pair.Observed), nil
}

// valueAxis is the axis or colour bar of the values themselves.
func (in *inputs) valueAxis(name, units string, logByDefault bool) *figure.Axis {
	axis := &figure.Axis{Label: withUnits(cmp.Or(in.Text("label"), name), units), Limits: dsl.List[float64](in.Settings, "limits")}
	axis.Log = in.Bool("log") || !in.Has("log") && logByDefault && (axis.Limits == nil || axis.Limits[0] > 0)
	return axis
}

// tally counts what an axis shows of some values, and what it cannot.
func (in *inputs) tally(axis *figure.Axis, values []float64) {
	for _, value := range values {
		switch {
		case axis.Shows(value):
			in.shown++
		case math.IsNaN(value):
			in.gaps++
		default:
			in.offScale++
		}
	}
}

func (in *inputs) summary() string {
	text := fmt.Sprintf("%d values", in.shown)
	if in.gaps > 0 {
		text += fmt.Sprintf(", %d gaps", in.gaps)
	}
	if in.offScale > 0 {
		text += fmt.Sprintf(", %d left out as infinite or, on a logarithmic scale, not positive", in.offScale)
	}
	return text
}
