package plot

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

func distribution() Stage {
	return Stage{"distribution", "How values are spread, taken over all their dimensions.",
		[]dsl.Attribute{
			{Name: "data", Type: dsl.Datasets, Doc: "The variables to draw, each as one curve. A dataset stands for all of its own."},
			{Name: "values", Type: dsl.MapOf(dsl.Any), Doc: "Curves of plain numbers instead, by name, such as `{ lstm = metric.nse.values }`."},
			{Name: "kind", Type: dsl.String, Default: "histogram", Choices: []string{"histogram", "cumulative", "duration"},
				Doc: "A duration curve shows each value against the share of the time that it is exceeded, at Weibull's positions i/(n+1)."},
			{Name: "bins", Type: dsl.Integer, Min: new(1.0), Max: new(1000.0), Doc: "A histogram's number of bins. By default they have a round width, and are more for more values."},
			{Name: "per", Type: dsl.String, Doc: "A dimension whose entries each get a curve."},
			selectSetting, period.Setting, labelsSetting,
		}, composeDistribution}
}

// sample is the values of one curve.
type sample struct {
	label  string
	values []float64
}

func composeDistribution(in *inputs) (*figure.Figure, error) {
	if in.Has("data") == in.Has("values") {
		return nil, dsl.Errorf("", "give either data or values")
	}
	gatherSamples := plainSamples
	if in.Has("data") {
		gatherSamples = variableSamples
	}
	samples, axis, err := gatherSamples(in)
	if err != nil || in.planning {
		return nil, err
	}
	for i, s := range samples {
		in.tally(axis, s.values)
		// Values that a logarithmic axis cannot show still take their place in the ranking: a dry day is a day.
		samples[i].values = slices.DeleteFunc(slices.Clone(s.values), math.IsNaN)
	}
	panel := &figure.Panel{X: axis}
	switch in.Text("kind") {
	case "histogram":
		histogram(panel, samples, in.Int("bins"))
	case "cumulative":
		cumulative(panel, samples)
	default:
		duration(panel, samples)
	}
	return &figure.Figure{Panels: []*figure.Panel{panel}, Aspect: 0.55}, nil
}

func tooManyCurves(setting string, curves int) error {
	if curves <= figure.Distinct {
		return nil
	}
	return dsl.Errorf(setting, "%d curves are too many to tell apart; the most is %d", curves, figure.Distinct)
}

// sampleAxis is logarithmic for duration curves, as is usual, unless there are values below zero.
func sampleAxis(in *inputs, name, units string, samples []sample) *figure.Axis {
	var all figure.Axis
	for _, s := range samples {
		all.Include(s.values...)
	}
	low, high, _ := all.Range()
	return in.valueAxis(name, units, in.Text("kind") == "duration" && low >= 0 && high > 0)
}

func plainSamples(in *inputs) (samples []sample, _ *figure.Axis, err error) {
	for _, setting := range []string{"per", "select", "period", "labels"} {
		if in.Has(setting) {
			return nil, nil, dsl.Errorf(setting, "%s applies to data, not to values", setting)
		}
	}
	for _, name := range in.Map("values").Names() {
		s := sample{label: name}
		dsl.Walk(in.Map("values").Value(name), func(value any) {
			if number, ok := value.(float64); ok {
				s.values = append(s.values, number)
			} else if value != nil {
				err = dsl.Errorf("values", "%s must hold only numbers; a dataset's variables go in data", name)
			}
		})
		samples = append(samples, s)
	}
	if err == nil {
		err = tooManyCurves("values", len(samples))
	}
	return samples, sampleAxis(in, "value", "", samples), err
}

func variableSamples(in *inputs) (samples []sample, _ *figure.Axis, err error) {
	layers, err := in.layers("data")
	if err != nil {
		return nil, nil, err
	}
	if err := in.name(layers); err != nil {
		return nil, nil, err
	}
	first, per, curves := layers[0], in.Text("per"), 0
	for _, l := range layers {
		if _, err := l.values().In(first.values().Units); err != nil {
			return nil, nil, dsl.Errorf("data", "%s cannot share an axis with %s: %v", l.ref, first.ref, err)
		}
		if per != "" && !l.has(per) {
			return nil, nil, dsl.NoSuch("per", l.ref.String(), "dimension of several entries", per, l.values().Dims)
		}
		if curves++; per != "" {
			curves += max(l.length(per), 1) - 1
		}
	}
	if err := tooManyCurves("data", curves); err != nil || in.planning {
		return nil, nil, err
	}
	for _, l := range layers {
		if len(layers) == 1 && !in.Has("labels") {
			l.label = ""
		}
		facets, err := in.facets([]layer{l}, l.coordinate(per))
		if err != nil {
			return nil, nil, err
		}
		for _, facet := range facets {
			converted, _ := facet[0].values().In(first.values().Units) // checked above
			samples = append(samples, sample{join(l.label, place(facet...)), converted.Values})
		}
	}
	return samples, sampleAxis(in, sharedName(layers), first.values().Units, samples), nil
}

// histogram gives shares, not counts, so that samples of different sizes compare.
func histogram(panel *figure.Panel, samples []sample, steps int) {
	most := 0
	for _, s := range samples {
		panel.X.Include(s.values...)
		most = max(most, len(s.values))
	}
	cuts := divide(panel.X, steps)
	if steps == 0 {
		// Rice's rule
		cuts = divide(panel.X, min(int(2*math.Cbrt(float64(most)))+1, 100))
		if low, high := panel.X.Span(); panel.X.Limits == nil {
			cuts.width, _ = figure.RoundStep(cuts.width * 0.7)
			cuts.low = math.Floor(low/cuts.width) * cuts.width
			cuts.steps = int((high-cuts.low)/cuts.width+1e-9) + 1
		}
	}
	panel.Y = &figure.Axis{Label: "share of values (%)"}
	for i, s := range samples {
		shares := make([]float64, cuts.steps)
		for _, value := range s.values {
			if step, ok := cuts.find(value); ok {
				shares[step] += 100 / float64(len(s.values))
			}
		}
		panel.Marks = append(panel.Marks, figure.Bars{Label: s.label, Edges: cuts.edges(), Heights: shares, Colour: figure.NthPen(i).Colour, Outlined: true})
	}
}

// cumulative draws the empirical distribution function, which steps up at each value.
func cumulative(panel *figure.Panel, samples []sample) {
	panel.Y = &figure.Axis{Label: "share at or below (%)", Limits: []float64{0, 100}}
	for i, s := range samples {
		slices.Sort(s.values)
		line, n := figure.Line{Label: s.label, Pen: figure.NthPen(i)}, float64(len(s.values))
		for rank, value := range s.values {
			if limits := panel.X.Limits; limits != nil {
				value = min(max(value, limits[0]), limits[1])
			}
			line.X, line.Y = append(line.X, value, value), append(line.Y, 100*float64(rank)/n, 100*float64(rank+1)/n)
		}
		panel.Marks = append(panel.Marks, line)
	}
}

func duration(panel *figure.Panel, samples []sample) {
	panel.X, panel.Y = &figure.Axis{Label: "share of time exceeded (%)", Limits: []float64{0, 100}}, panel.X
	for i, s := range samples {
		slices.Sort(s.values)
		slices.Reverse(s.values)
		shares := make([]float64, len(s.values))
		for rank := range shares {
			shares[rank] = 100 * float64(rank+1) / float64(len(shares)+1)
		}
		panel.Marks = append(panel.Marks, figure.Line{Label: s.label, X: shares, Y: s.values, Pen: figure.NthPen(i)})
	}
}
