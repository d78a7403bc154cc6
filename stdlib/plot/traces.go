package plot

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

// points gives a layer of one dimension in order along the horizontal axis.
func (s *lines) points(l layer) (x, y []float64) {
	along, _ := s.horizontal(l).In(s.along.Units) // chooseAxis has checked the units
	x, y = along.Values, l.values().Values
	if slices.IsSorted(x) && !math.IsNaN(x[0]) {
		return x, y
	}
	order := rising(x)
	return pick(x, order), pick(y, order)
}

// rising gives the positions of the values that are not gaps, from the least to the greatest.
func rising(values []float64) []int {
	order := slices.DeleteFunc(plugins.Positions(len(values)), func(i int) bool { return math.IsNaN(values[i]) })
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[a], values[b]), a-b) })
	return order
}

func pick(values []float64, positions []int) []float64 {
	picked := make([]float64, len(positions))
	for i, at := range positions {
		picked[i] = values[at]
	}
	return picked
}

// markAbsences puts gaps where a record with a regular step skips some of its dates.
func markAbsences(x, y []float64) ([]float64, []float64) {
	if len(x) < 3 {
		return x, y
	}
	steps := make([]float64, len(x)-1)
	for i := range steps {
		steps[i] = x[i+1] - x[i]
	}
	slices.Sort(steps)
	// Months differ by a tenth.
	usual := steps[len(steps)/2]
	if usual == 0 || steps[len(steps)/10] < 0.85*usual || steps[len(steps)*3/4] > 1.15*usual || steps[len(steps)-1] < 1.5*usual {
		return x, y
	}
	xs, ys := []float64{x[0]}, []float64{y[0]}
	for i := 1; i < len(x); i++ {
		if x[i]-x[i-1] >= 1.5*usual {
			reach := min(usual, (x[i]-x[i-1])/2)
			xs, ys = append(xs, x[i-1]+reach, x[i]-reach), append(ys, math.NaN(), math.NaN())
		}
		xs, ys = append(xs, x[i]), append(ys, y[i])
	}
	return xs, ys
}

// trace is a layer's points as they are drawn, within a span of the horizontal axis.
func (s *lines) trace(l layer, span *figure.Axis) (x, y []float64) {
	x, y = s.points(l)
	if low, high, ok := span.Range(); ok {
		from, _ := slices.BinarySearch(x, low)
		to, _ := slices.BinarySearch(x, math.Nextafter(high, math.Inf(1)))
		x, y = x[from:to], y[from:to]
	}
	return x, y
}

func (s *lines) line(label string, x, y []float64, pen figure.Pen) figure.Line {
	if s.along.IsDate() {
		x, y = markAbsences(x, y)
	}
	return figure.Line{Label: label, X: x, Y: y, Pen: pen}
}

// panel draws one facet of a group.
func (s *lines) panel(x, y *figure.Axis, facet []layer) *figure.Panel {
	panel, simulated := &figure.Panel{Title: place(facet...), X: x, Y: y}, &figure.Axis{}
	for _, l := range facet {
		if l.setting == "predicted" {
			at, _ := s.points(l)
			simulated.Include(at...)
		}
	}
	var bands []figure.Mark
	for _, l := range facet {
		at, values := s.trace(l, simulated)
		if l.setting == "rain" {
			if len(at) > 0 {
				panel.Hanging = hanging(l, x, at, values)
			}
			continue
		}
		s.tally(y, values)
		mark := s.mark(l, at, values)
		if line, isLine := mark.(figure.Line); isLine {
			if band, ok := s.band(l, line, simulated); ok {
				bands = append(bands, band)
			}
		}
		panel.Marks = append(panel.Marks, mark)
	}
	if len(panel.Marks) > 1 { // dots go over the lines
		if dots, ok := panel.Marks[0].(figure.Dots); ok {
			panel.Marks = append(panel.Marks[1:], dots)
		}
	}
	panel.Marks = append(bands, panel.Marks...)
	return panel
}

// hanging draws rain. Its gaps are shaded, or they would pass for dry days.
func hanging(l layer, x *figure.Axis, at, depths []float64) *figure.Panel {
	name := l.ref.Variable
	if len(name) > 14 { // the strip is short
		name = "rain"
	}
	at, depths = markAbsences(at, depths)
	y := &figure.Axis{Label: withUnits(name, l.values().Units)}
	y.Include(0)
	y.Include(depths...)
	_, deepest, _ := y.Range()
	gaps := figure.Bars{Edges: edges(at), Heights: make([]float64, len(depths)), Colour: figure.Faded(figure.Missing, 0.6)}
	for i, depth := range depths {
		if math.IsNaN(depth) {
			gaps.Label, gaps.Heights[i] = "gap in "+name, cmp.Or(deepest, 1)
		}
	}
	marks := []figure.Mark{figure.Bars{Edges: gaps.Edges, Heights: depths, Colour: figure.Rain}}
	if gaps.Label != "" {
		marks = slices.Insert(marks, 0, figure.Mark(gaps))
	}
	return &figure.Panel{X: x, Y: y, Marks: marks}
}

func (s *lines) mark(l layer, x, y []float64) figure.Mark {
	if l.setting == "observed" {
		if present := slices.DeleteFunc(slices.Clone(y), math.IsNaN); len(present) <= maxObservedDots && len(s.main) > 0 {
			return figure.Dots{Label: "observed", X: x, Y: y, Colour: figure.Black, Radius: 1.5}
		}
		if len(s.main) == 0 {
			return s.line("", x, y, figure.Pen{Colour: figure.Black})
		}
		return s.line("observed", x, y, figure.Pen{Colour: figure.Black})
	}
	n := slices.Index(s.keyed, l.ref)
	label, pen := l.label, figure.NthPen(max(n, 0))
	switch compared := s.flow || s.Has("observed"); {
	case compared && len(s.main) == 1:
		// Vermilion stands out from black lines and blue rain.
		if pen = figure.NthPen(1); !s.Has("labels") {
			if label = "predicted"; s.flow {
				label = "simulated"
			}
		}
	case n < 0 && s.keyed != nil: // its axis names it
		label, pen.Colour = "", figure.Grey
	case n < 0 && (!s.Has("labels") || len(s.main) > 1):
		label = ""
	}
	return s.line(label, x, y, pen)
}

// family draws one variable as a line for each entry of a coordinate: with a legend if they are few, and else a colour bar.
func (s *lines) family(x *figure.Axis, facets [][]layer, coordinate *plugins.Variable) *figure.Panel {
	panel := &figure.Panel{Title: place(s.main...), X: x, Y: s.vertical(s.main, 1)}
	if !coordinate.IsText && len(facets) > figure.Distinct/2 {
		// The palest end of the map is too faint for a line.
		panel.Scale = &figure.Scale{Axis: *axisOf(coordinate), Map: figure.Sequential[:len(figure.Sequential)-1]}
		panel.Scale.Include(coordinate.Values...)
	}
	for i, facet := range facets {
		at, values := s.points(facet[0])
		s.tally(panel.Y, values)
		line := s.line(entry(coordinate, i), at, values, figure.NthPen(i))
		if panel.Scale != nil {
			line.Label, line.Pen, line.Width = "", figure.Pen{Colour: panel.Scale.Colour(coordinate.Values[i])}, 0.8
		}
		if band, ok := s.band(facet[0], line, &figure.Axis{}); ok {
			band.Label = ""
			panel.Marks = slices.Insert(panel.Marks, 0, figure.Mark(band))
		}
		panel.Marks = append(panel.Marks, line)
	}
	return panel
}
