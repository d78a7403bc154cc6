package plot

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

// maxDots is the most points that are drawn one by one. More are gathered into cells.
const maxDots = 4000

func field() Stage {
	return Stage{"field", "A variable in colour over two coordinates, on a grid or at scattered points. A third dimension gives a panel for each entry.",
		[]dsl.Attribute{
			{Name: "data", Type: dsl.Variable, Required: true, Doc: "The variable to draw."},
			{Name: "observed", Type: dsl.Variable, Doc: "Adds panels for the observation and the error, at the points that both have."},
			{Name: "axes", Type: dsl.ListOf(dsl.String), Doc: "The horizontal and the vertical coordinate. By default they are two of space, or else time and one of space."},
			{Name: "colours", Type: dsl.String, Choices: []string{"sequential", "diverging"},
				Doc: "By default the map diverges from zero where the values reach well to both sides of it."},
			selectSetting, period.Setting,
		}, composeField}
}

func composeField(in *inputs) (*figure.Figure, error) {
	layers, err := in.layers("data", "observed")
	if err != nil {
		return nil, err
	}
	most := maxPanels
	if len(layers) == 2 {
		if layers[0], layers[1], err = in.match(layers[0], layers[1]); err != nil {
			return nil, err
		}
		most /= 3
	}
	x, y, err := fieldAxes(in, layers[0])
	if err != nil {
		return nil, err
	}
	extra, err := spare(layers, func(layer) []string { return slices.Concat(x.Dims, y.Dims) }, most)
	if err != nil || in.planning {
		return nil, err
	}
	facets, err := in.facets(layers, extra)
	if err != nil {
		return nil, err
	}
	v := layers[len(layers)-1].values()
	scale := &figure.Scale{Axis: *in.valueAxis(layers[len(layers)-1].name(), v.Units, false), Map: figure.Sequential}
	errorScale := &figure.Scale{Axis: figure.Axis{Label: withUnits("error", v.Units)}}
	plane := newPlane(x, y)
	composed := &figure.Figure{Columns: columnsFor(len(facets))}
	for _, facet := range facets {
		var grids [][]float64
		for _, l := range facet {
			values := plane.arrange(l.values())
			in.tally(&scale.Axis, values)
			grids = append(grids, values)
		}
		where := place(facet...)
		if len(facet) == 1 {
			composed.Panels = append(composed.Panels, plane.panel(where, grids[0], scale, false))
			continue
		}
		difference := make([]float64, len(grids[0]))
		for i := range difference {
			difference[i] = grids[0][i] - grids[1][i]
		}
		composed.Panels = append(composed.Panels, plane.panel(join("predicted", where), grids[0], scale, false),
			plane.panel("observed", grids[1], scale, false), plane.panel("predicted − observed", difference, errorScale, true))
	}
	// A slight undershoot of zero does not make a depth signed.
	low, high, _ := scale.Range()
	if scale.Limits != nil {
		low, high = scale.Limits[0], scale.Limits[1]
	}
	if !scale.Log && (in.Text("colours") == "diverging" || !in.Has("colours") && min(-low, high) > 0.1*max(-low, high)) {
		diverge(scale)
	}
	diverge(errorScale)
	scale.Tight = true
	composed.Aspect, composed.Exact = plane.aspect()
	if wide := composed.Aspect < 0.55; len(layers) == 2 && (!wide || len(facets) > 1) {
		composed.Columns = 3
	} else if wide && len(facets) <= 4 {
		composed.Columns = 1
	}
	if !composed.Exact && composed.Columns > 1 {
		composed.Aspect = 0.85
	} else if !composed.Exact && len(composed.Panels) > 1 {
		composed.Aspect = 0.27
	}
	return composed, nil
}

// diverge centres a scale on zero, unless its limits were given.
func diverge(scale *figure.Scale) {
	low, high, _ := scale.Range()
	scale.Include(-low, -high)
	scale.Map, scale.Tight = figure.Diverging, true
}

// fieldAxes chooses the horizontal and vertical coordinates.
func fieldAxes(in *inputs, l layer) (x, y *plugins.Variable, err error) {
	names := in.Texts("axes")
	if !in.Has("axes") {
		if names = defaultAxes(in, l); len(names) < 2 {
			return nil, nil, dsl.Errorf("data", `%s lies over %v, and a field needs two coordinates of numbers. Name them in axes, or use plot "series"`, l.ref, l.values().Dims)
		}
	} else if len(names) != 2 || names[0] == names[1] {
		return nil, nil, dsl.Errorf("axes", `write axes = ["HORIZONTAL", "VERTICAL"]`)
	}
	for _, name := range names {
		if v := l.coordinate(name); v == nil {
			return nil, nil, dsl.NoSuch("axes", l.ref.String(), "dimension or column", name, l.axes())
		} else if v.IsText {
			return nil, nil, dsl.Errorf("axes", "%s holds text, so it cannot be an axis", name)
		} else if !in.planning && v.Dims[0] == name && slices.ContainsFunc(v.Values, is.NotFinite) {
			return nil, nil, fmt.Errorf("the coordinate %s has a gap, so its cells have no place", name)
		}
	}
	return l.coordinate(names[0]), l.coordinate(names[1]), nil
}

func defaultAxes(in *inputs, l layer) []string {
	time := period.Time(plugins.NewDataset(l.Variables[1:]...))
	// The lowest two are drawn, the lower across.
	rank := func(name string) int {
		known := slices.Index([]string{"x", "lon", "longitude", "easting", "y", "lat", "latitude", "northing", "z"}, strings.ToLower(name))
		switch {
		case in.Map("select").Has(name):
			return 400
		case known >= 0:
			return known
		case time != nil && time.Name == name:
			return 200
		case l.Variable(name) == nil: // an array's last dimension runs across, as in an image
			return 300 - slices.Index(l.values().Dims, name)
		}
		return 100
	}
	names := slices.DeleteFunc(l.axes(), func(name string) bool {
		// The row number of a table is no coordinate.
		return l.coordinate(name).IsText || len(l.values().Dims) == 1 && l.Variable(name) == nil
	})
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	if names = names[:min(len(names), 2)]; len(names) == 2 && time != nil && names[1] == time.Name {
		slices.Reverse(names)
	}
	return names
}

// plane is the two coordinates of a field.
type plane struct {
	x, y         *plugins.Variable
	xAxis, yAxis *figure.Axis
	// scattered says that both lie along the same dimension.
	scattered bool
}

func newPlane(x, y *plugins.Variable) *plane {
	p := &plane{x, y, axisOf(x), axisOf(y), x.Dims[0] == y.Dims[0]}
	if p.scattered {
		p.xAxis.Include(x.Values...)
		p.yAxis.Include(y.Values...)
		for _, axis := range []*figure.Axis{p.xAxis, p.yAxis} {
			if low, high := axis.Span(); len(x.Values) <= maxDots { // room for whole dots
				axis.Include(low-(high-low)*0.03, high+(high-low)*0.03)
			}
		}
		return p
	}
	p.xAxis.Include(edges(slices.Sorted(slices.Values(x.Values)))...)
	p.yAxis.Include(edges(slices.Sorted(slices.Values(y.Values)))...)
	return p
}

// aspect is true to scale where both axes are lengths of one kind, unless that leaves a sliver.
func (p *plane) aspect() (aspect float64, exact bool) {
	left, right := p.xAxis.Span()
	bottom, top := p.yAxis.Span()
	aspect = (top - bottom) / (right - left)
	alike := p.x.Units == p.y.Units
	if strings.HasPrefix(p.x.Units, "degree") && strings.HasPrefix(p.y.Units, "degree") {
		alike, aspect = true, aspect/math.Cos((bottom+top)/2*math.Pi/180) // meridians converge
	}
	if alike && period.Time(plugins.NewDataset(p.x, p.y)) == nil && aspect > 0.12 && aspect < 4 {
		return aspect, true
	}
	return 0.5, false
}

// arrange gives a variable's values in the order that panel takes: on a grid, rows of rising x in order of rising y.
func (p *plane) arrange(v *plugins.Variable) []float64 {
	if p.scattered {
		return v.Values
	}
	columns, rows := rising(p.x.Values), rising(p.y.Values)
	across, up := 1, len(columns)
	if v.Dims[0] == p.x.Dims[0] {
		across, up = len(rows), 1
	}
	values := make([]float64, 0, len(columns)*len(rows))
	for _, row := range rows {
		for _, column := range columns {
			values = append(values, v.Values[row*up+column*across])
		}
	}
	return values
}

func (p *plane) panel(title string, values []float64, scale *figure.Scale, peaks bool) *figure.Panel {
	scale.Include(values...)
	var mark figure.Mark
	switch {
	case !p.scattered:
		mark = figure.Cells{XEdges: edges(pick(p.x.Values, rising(p.x.Values))), YEdges: edges(pick(p.y.Values, rising(p.y.Values))),
			Values: values, Scale: scale, Gap: figure.Missing, Peaks: peaks}
	case len(values) <= maxDots:
		mark = figure.Dots{X: p.x.Values, Y: p.y.Values, Values: values, Scale: scale, Radius: min(max(50/math.Sqrt(float64(len(values))), 1), 3)}
	default:
		cells, pools := gather(p.xAxis, p.yAxis, p.x.Values, p.y.Values, values, peaks, 7) // enough that chance leaves few empty
		for i := range pools {
			cells.Values[i] = pools[i].Value()
		}
		cells.Scale = scale
		mark = cells
	}
	return &figure.Panel{Title: title, X: p.xAxis, Y: p.yAxis, Scale: scale, Plain: true, Marks: []figure.Mark{mark}}
}

// edges are the bounds of the cells around rising points.
func edges(middles []float64) []float64 {
	n := len(middles)
	if n == 1 {
		return []float64{middles[0] - 0.5, middles[0] + 0.5}
	}
	bounds := make([]float64, n+1)
	for i := 1; i < n; i++ {
		bounds[i] = (middles[i-1] + middles[i]) / 2
	}
	bounds[0], bounds[n] = 2*middles[0]-bounds[1], 2*middles[n-1]-bounds[n-1]
	return bounds
}

// division cuts an axis into even steps.
type division struct {
	axis       *figure.Axis
	low, width float64
	steps      int
}

func divide(axis *figure.Axis, steps int) division {
	low, high := axis.Span()
	return division{axis, low, (high - low) / float64(steps), steps}
}

func (d division) edges() []float64 {
	edges := count(d.steps + 1)
	for i := range edges {
		edges[i] = d.axis.Unwarp(d.low + edges[i]*d.width)
	}
	return edges
}

// find gives the step that holds a value. The last step includes its upper end.
func (d division) find(value float64) (step int, ok bool) {
	at := (d.axis.Warp(value)-d.low)/d.width + 1e-9
	return min(int(at), d.steps-1), at >= 0 && at <= float64(d.steps)+2e-9
}

// gather pools scattered values in a grid of cells over two axes, about perCell to
// each if they were spread evenly. The caller sets the cells' values from the pools.
func gather(xAxis, yAxis *figure.Axis, x, y, values []float64, peaks bool, perCell float64) (figure.Cells, []figure.Pool) {
	bins := min(int(math.Sqrt(float64(len(values))/perCell)), 200)
	columns, rows := divide(xAxis, bins), divide(yAxis, bins)
	pools := slices.Repeat([]figure.Pool{{Peaks: peaks}}, bins*bins)
	for i, value := range values {
		column, across := columns.find(x[i])
		if row, up := rows.find(y[i]); across && up {
			pools[row*bins+column].Add(value)
		}
	}
	return figure.Cells{XEdges: columns.edges(), YEdges: rows.edges(), Values: make([]float64, len(pools))}, pools
}
