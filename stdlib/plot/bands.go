package plot

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// intervalOf finds the ends of a variable's interval in its dataset, if both are there.
func intervalOf(dataset *plugins.Dataset, v *plugins.Variable) (ends []*plugins.Variable) {
	for _, suffix := range []string{probability.Lower, probability.Upper} {
		end := dataset.Variable(v.Name + suffix)
		if end == nil || end.IsText || !slices.Equal(end.Dims, v.Dims) || end.Units != v.Units {
			return nil
		}
		ends = append(ends, end)
	}
	return ends
}

// qualifies reports whether a variable only says how sure another of its dataset is.
func qualifies(dataset *plugins.Dataset, v *plugins.Variable) bool {
	return slices.ContainsFunc(dataset.Variables, func(other *plugins.Variable) bool {
		return v.Name == other.Name+probability.Quantiles || slices.Contains(intervalOf(dataset, other), v)
	})
}

// band is the interval that a layer carries, in the layer's units and the colour of its line.
func (s *lines) band(l layer, line figure.Line, span *figure.Axis) (band figure.Band, ok bool) {
	var columns [2][]float64
	for i, suffix := range []string{probability.Lower, probability.Upper} {
		end := l.Variable(l.values().Name + suffix)
		if end == nil {
			return band, false
		}
		end, _ = end.In(l.values().Units) // the layer's own values were converted from the same units
		x, y := s.trace(l.with(plugins.NewDataset(append([]*plugins.Variable{end}, l.Variables[1:]...)...)), span)
		edge := s.line("", x, y, line.Pen)
		band.X, columns[i], band.Label = edge.X, edge.Y, "interval"
		if share, err := strconv.ParseFloat(end.Attrs[probability.IntervalAttr], 64); err == nil {
			band.Label = fmt.Sprintf("%.6g%% interval", 100*share)
		}
	}
	if band.Low, band.High, band.Colour = columns[0], columns[1], line.Pen.Colour; len(s.main) > 1 {
		band.Label = strings.TrimSpace(line.Label + " " + band.Label)
	}
	return band, true
}
