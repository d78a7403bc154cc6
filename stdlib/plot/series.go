package plot

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

const (
	// maxLines is the most lines of one variable that a panel takes.
	maxLines = 256
	// Observations up to this many are drawn as dots.
	maxObservedDots = 120
	// history is the variable in which a fitted stage keeps its loss.
	history = "history"
)

var observedSetting = dsl.Attribute{Name: "observed", Type: dsl.Variable, Doc: "Observations, drawn in black at their own points."}

func series() Stage {
	return Stage{"series", "Lines along one dimension. A second dimension gives a line or a panel for each entry, and each kind of unit has its own panel. A variable's interval is drawn as a band.",
		[]dsl.Attribute{
			{Name: "data", Type: dsl.Datasets, Required: true, Doc: "The variables to draw. A dataset stands for all of its own."},
			observedSetting,
			{Name: "along", Type: dsl.String, Doc: "The dimension or column on the horizontal axis. By default it is the one of dates, or else the longest."},
			selectSetting, period.Setting, labelsSetting,
		},
		func(in *inputs) (*figure.Figure, error) { return (&lines{inputs: in}).compose("data", "observed") }}
}

func hydrograph() Stage {
	return Stage{"hydrograph", "Simulated against observed flow, with rain hanging from the top, over the time simulated. A dimension besides time gives a panel for each entry. A prediction's interval is drawn as a band.",
		[]dsl.Attribute{
			{Name: "predicted", Type: dsl.Datasets, Doc: "The simulated flow, or a list of them."},
			observedSetting,
			{Name: "rain", Type: dsl.Variable, Doc: "Drawn as bars, on an axis of its own."},
			selectSetting, period.Setting, labelsSetting,
		},
		func(in *inputs) (*figure.Figure, error) {
			if len(in.Refs("predicted")) == 0 && !in.Has("observed") {
				return nil, dsl.Errorf("", "a hydrograph needs predicted, observed or both")
			}
			return (&lines{inputs: in, flow: true}).compose("predicted", "observed", "rain")
		}}
}

func loss() Stage {
	return Stage{"loss", "The loss of one or more fits against the step, on a logarithmic scale unless it goes below zero.",
		[]dsl.Attribute{{Name: "fits", Type: dsl.Datasets, Required: true, Doc: "A fitted stage, or a list of them."}, selectSetting, labelsSetting},
		func(in *inputs) (*figure.Figure, error) { return (&lines{inputs: in, loss: true}).compose("fits") }}
}

// lines composes the plots that draw values along one coordinate.
type lines struct {
	*inputs
	flow, loss bool
	// along is the first layer's horizontal coordinate, whose units the others take.
	along *plugins.Variable
	// main are the layers that are neither observations nor rain.
	main []layer
	// keyed are those of them that share a panel, and so need the legend.
	keyed []dsl.Ref
}

func (s *lines) compose(settings ...string) (*figure.Figure, error) {
	s.banded = true
	layers, err := s.layers(settings...)
	if err != nil {
		return nil, err
	}
	s.main = layers
	if others := slices.IndexFunc(layers, func(l layer) bool { return l.setting != settings[0] }); others >= 0 {
		s.main = layers[:others]
	}
	if err := cmp.Or(s.name(s.main), s.chooseAxis(layers)); err != nil {
		return nil, err
	}
	groups, err := s.groups(layers)
	if err != nil {
		return nil, err
	}
	used := func(l layer) []string { return s.horizontal(l).Dims }
	extra, err := spare(layers, used, math.MaxInt)
	overlaid := extra != nil && len(layers) == 1 && !s.flow && (!extra.IsText || extra.Size() <= figure.Distinct)
	if overlaid {
		_, err = spare(layers, used, maxLines)
	} else if err == nil {
		_, err = spare(layers, used, maxPanels/len(groups))
	}
	if err != nil || s.planning {
		return nil, err
	}
	composed := &figure.Figure{}
	x := axisOf(s.along)
	for _, group := range groups {
		facets, err := s.facets(group, extra)
		if err != nil {
			return nil, err
		}
		if overlaid {
			composed.Panels = append(composed.Panels, s.family(x, facets, extra))
			break
		}
		// Rivers differ too much in size to share an axis.
		shared := s.vertical(group, len(groups))
		for _, facet := range facets {
			if s.flow {
				shared = s.vertical(group, len(groups))
			}
			composed.Panels = append(composed.Panels, s.panel(x, shared, facet))
		}
	}
	switch panels := len(composed.Panels); {
	case extra != nil && !overlaid && !s.flow && !x.Date && len(groups) == 1:
		composed.Columns, composed.Aspect = columnsFor(panels), 0.8
	case panels > 1 && !s.Has("rain"):
		composed.Aspect = 0.24
	case panels > 1:
		composed.Aspect = 0.34
	default:
		composed.Aspect = 0.5
	}
	return composed, nil
}

// columnsFor keeps small multiples close to a full grid.
func columnsFor(panels int) int {
	if panels <= 3 {
		return panels
	}
	return int(math.Ceil(math.Sqrt(float64(panels))))
}

// horizontal is a layer's own coordinate for the horizontal axis, or nil. `time` and `t` are one axis.
func (s *lines) horizontal(l layer) *plugins.Variable {
	own := l.coordinate(s.along.Name)
	if own == nil && period.Time(plugins.NewDataset(s.along)) != nil {
		return period.Time(plugins.NewDataset(l.Variables[1:]...))
	}
	return own
}

func (s *lines) chooseAxis(layers []layer) error {
	first, best := layers[0], 0
	for _, name := range first.axes() {
		v, merit := first.coordinate(name), 1
		for _, reason := range []bool{name == s.Text("along"), !s.Map("select").Has(name), s.loss && name == "step",
			v.IsDate() || s.flow && period.Time(first.Dataset) == v, first.Variable(name) != nil} {
			if merit *= 2; reason {
				merit++
			}
		}
		if !v.IsText && (merit > best || merit == best && v.Size() > s.along.Size()) {
			s.along, best = v, merit
		}
	}
	if along := s.Text("along"); along != "" && first.coordinate(along) == nil {
		return dsl.NoSuch("along", first.ref.String(), "dimension or column", along, first.axes())
	} else if s.along == nil || along != "" && s.along.Name != along {
		return dsl.Errorf(first.setting, "%s needs a dimension of numbers or dates, with several entries, to be drawn along", first.ref)
	}
	for _, l := range layers {
		own := s.horizontal(l)
		if own == nil || own.IsText || own.IsDate() != s.along.IsDate() {
			return dsl.Errorf(l.setting, "%s lies over %v, so it cannot share the axis %s with %s", l.ref, l.values().Dims, s.along.Name, first.ref)
		}
		if _, err := own.In(s.along.Units); err != nil {
			return dsl.Errorf(l.setting, "%s cannot share an axis with %s: %v", l.ref, first.ref, err)
		}
	}
	return nil
}

// groups sorts the layers into those that can share a vertical axis, converted to its units.
func (s *lines) groups(layers []layer) (groups [][]layer, err error) {
	// The observation goes first: it sets the units, and lies beneath the rest.
	layers = slices.Clone(layers)
	if i := slices.IndexFunc(layers, func(l layer) bool { return l.setting == "observed" }); i > 0 {
		layers = slices.Concat(layers[i:i+1], layers[:i], layers[i+1:])
	}
	for _, l := range layers {
		at := slices.IndexFunc(groups, func(group []layer) bool {
			units := group[0].values().Units
			converted, problem := l.values().In(units)
			if l.setting == "rain" {
				return true
			}
			// Unless they are compared, a variable without units is not taken for one that has them.
			if err = problem; err != nil || (units == "") != (converted.Units == "") && !s.flow && !s.Has("observed") {
				return false
			}
			l = l.with(plugins.NewDataset(append([]*plugins.Variable{converted}, l.Variables[1:]...)...))
			return true
		})
		switch {
		case at >= 0:
			groups[at] = append(groups[at], l)
		case groups != nil && (s.flow || s.Has("observed") && len(s.main) == 1):
			return nil, dsl.Errorf(l.setting, "%s cannot be compared with %s: %v", l.ref, groups[0][0].ref, err)
		default:
			groups = append(groups, []layer{l})
		}
	}
	for _, group := range groups {
		for _, l := range group {
			if len(group) > 1 && l.setting != "observed" && l.setting != "rain" {
				s.keyed = append(s.keyed, l.ref)
			}
		}
	}
	if len(groups) > maxPanels || len(s.keyed) > figure.Distinct {
		return nil, dsl.Errorf(s.main[0].setting, "%d variables are too many to tell apart: a figure takes %d in its legend, and %d panels. List those to draw", len(s.main), figure.Distinct, maxPanels)
	}
	return groups, nil
}

func (s *lines) vertical(group []layer, groups int) *figure.Axis {
	name, first := sharedName(group), group[0].values()
	if s.loss {
		name = "loss"
	} else if s.flow || group[0].setting == "observed" {
		name = nameOf(first)
	}
	positive := !slices.ContainsFunc(group, func(l layer) bool {
		return slices.ContainsFunc(l.values().Values, func(value float64) bool { return value < 0 }) ||
			!slices.ContainsFunc(l.values().Values, func(value float64) bool { return value > 0 })
	})
	axis := s.valueAxis(name, first.Units, s.loss && positive)
	if groups > 1 { // `label` cannot name them all
		if len(group) == 1 && group[0].label != "" && s.Has("labels") {
			name = group[0].label
		}
		axis.Label = withUnits(name, first.Units)
	}
	if s.flow {
		axis.Include(0)
	}
	return axis
}
