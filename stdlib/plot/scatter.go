package plot

import (
	"cmp"
	"math"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

func scatter() Stage {
	return Stage{"scatter", "Predictions against observations, with the 1:1 line. Many points are shown by their density.",
		[]dsl.Attribute{
			{Name: "predicted", Type: dsl.Variable, Required: true, Doc: "The prediction, on the vertical axis."},
			{Name: "observed", Type: dsl.Variable, Required: true, Doc: "The observation, matched with it as in a metric."},
			selectSetting, period.Setting,
		}, composeScatter}
}

func composeScatter(in *inputs) (*figure.Figure, error) {
	layers, err := in.layers("predicted", "observed")
	if err != nil {
		return nil, err
	}
	predicted, observed, err := in.match(layers[0], layers[1])
	if err != nil || in.planning {
		return nil, err
	}
	v := observed.values()
	x, y := in.valueAxis(nameOf(v), v.Units, false), in.valueAxis(nameOf(v), v.Units, false)
	x.Label, y.Label = "observed "+x.Label, "predicted "+y.Label
	var across, up []float64
	for i, prediction := range predicted.values().Values {
		// A pair counts as its side that cannot be shown, if it has one.
		if observation := v.Values[i]; !x.Shows(observation) {
			in.tally(x, v.Values[i:i+1])
		} else if in.tally(y, []float64{prediction}); y.Shows(prediction) {
			across, up = append(across, observation), append(up, prediction)
		}
	}
	for _, axis := range []*figure.Axis{x, y} {
		axis.Include(across...)
		axis.Include(up...)
	}
	panel := &figure.Panel{Title: place(predicted, observed), X: x, Y: y}
	if n := float64(len(across)); n <= maxDots {
		colour := figure.Faded(figure.NthPen(0).Colour, min(max(12/math.Sqrt(n), 0.3), 0.9))
		panel.Marks = []figure.Mark{figure.Dots{X: across, Y: up, Colour: colour, Radius: min(max(25/math.Sqrt(n), 1.3), 2.4)}}
	} else {
		panel.Scale = &figure.Scale{Axis: figure.Axis{Label: "points in a cell", Log: true, Tight: true}, Map: figure.Sequential}
		cells, pools := gather(x, y, across, up, up, false, 2)
		for i, pool := range pools {
			cells.Values[i] = cmp.Or(float64(pool.Count), math.NaN())
		}
		panel.Scale.Include(1, 10)
		panel.Scale.Include(cells.Values...)
		cells.Scale = panel.Scale
		panel.Marks = []figure.Mark{cells}
	}
	panel.Marks = append(panel.Marks, figure.Diagonal{})
	return &figure.Figure{Panels: []*figure.Panel{panel}, Aspect: 1, Exact: true}, nil
}
