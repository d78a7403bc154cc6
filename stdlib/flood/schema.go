// Package flood is solver "shallow_water", and the metrics that compare flood extents.
package flood

import (
	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// Types lists the solver and the metrics.
func Types() []plugins.Type { return append([]plugins.Type{Stage{}}, metrics()...) }

// Stage is solver "shallow_water".
type Stage struct{}

const (
	closed = "closed"
	// wetDepth is the usual depth from which a cell counts as flooded.
	wetDepth = 0.03

	mapForms    = " A number, an expression of the coordinates and `bed`, or a variable."
	seriesForms = " A number, a list of `[seconds, value]`, or a variable over time."
	areaForms   = " A shape, a dataset of polygons' vertices or a list of them, a list of `[x, y]`, or a condition on the coordinates and `bed`."
)

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	zero := new(0.0)
	return &dsl.Schema{Kind: "solver", Type: "shallow_water",
		Doc: "A flood over terrain, or along a channel. An input with a further dimension makes a batch of floods. It also gives `gauges`, `balance`, `steps` and `mass_error`.",
		Attributes: []dsl.Attribute{
			{Name: "terrain", Type: dsl.Variable, Required: true, Doc: "The ground's elevation on an even grid over `x` and `y`, or along one dimension for a channel. Gaps hold no water."},
			{Name: "duration", Type: dsl.Number, Required: true, Min: zero, Doc: "How long the flood runs, in seconds."},
			{Name: "start", Type: dsl.String, Doc: "The date at which it starts. Dated series need it, and results are then over dates in `time`, not seconds in `t`."},
			{Name: "equations", Type: dsl.String, Default: "full", Choices: []string{"full", "local_inertial"}, Doc: "The full equations, or the quicker ones without advection, which suit slow, subcritical floods."},
			{Name: "manning", Type: dsl.Symbolic, Required: true, Doc: "Manning's n, in s/m^(1/3); 0 for no friction." + mapForms},
			{Name: "width", Type: dsl.Symbolic, Doc: "The width of a rectangular channel, in m. Without it, a channel is a strip 1 m wide with no friction from banks." + mapForms},
			{Name: "rain", Type: dsl.Symbolic, Doc: "Rain, in mm/h. A number, an expression of the coordinates and `bed`, a list of `[seconds, value]`, or a variable over time, space or both."},
			{Name: "infiltration", Type: dsl.Symbolic, Doc: "The rate at which saturated soil takes water, in mm/h." + mapForms},
			{Name: "suction", Type: dsl.Symbolic, Doc: "For Green-Ampt infiltration, the suction at the wetting front times the soil's moisture deficit, in m." + mapForms},
			{Name: "initial_depth", Type: dsl.Symbolic, Doc: "The depth at the start, in m; by default the ground is dry." + mapForms},
			{Name: "initial_level", Type: dsl.Symbolic, Doc: "The water level at the start, in m, in place of `initial_depth`." + mapForms},
			{Name: "initial_u", Type: dsl.Symbolic, Doc: "The velocity along x at the start, in m/s." + mapForms},
			{Name: "initial_v", Type: dsl.Symbolic, Doc: "The velocity along y at the start, in m/s." + mapForms},
			{Name: "interpolate", Type: dsl.MapOf(dsl.String), Choices: interpolate.Methods(), Doc: "How a setting's data is read between its points, if not linearly: `{ rain = \"preceding\", manning = \"nearest\" }`."},
			{Name: "times", Type: dsl.Any, Default: 11.0, Doc: "When the fields are saved: a count that includes both ends, or a list of seconds."},
			{Name: "fields", Type: dsl.ListOf(dsl.String), Default: []any{"depth"}, Doc: "What is saved at those times, of `depth`, `level`, `speed`, `u`, and `v` on a map or `discharge` in a channel. `speed` also gives `max_speed`."},
			{Name: "gauges", Type: dsl.Any, Doc: "Where series are recorded: a table with the terrain's coordinates as columns, or `{ name = [x, y] }`."},
			{Name: "every", Type: dsl.Number, Min: zero, Doc: "The seconds between entries of `gauges` and `balance`. By default there are 200 intervals if there are gauges, and otherwise they follow `times`."},
			{Name: "wet_depth", Type: dsl.Number, Default: wetDepth, Min: zero, Doc: "The depth, in m, from which a cell is in `extent`."},
			{Name: "courant", Type: dsl.Number, Default: 0.9, Min: new(0.01), Max: new(1.0), Doc: "The time step as a share of the longest stable one."},
			{Name: "precision", Type: dsl.String, Default: "float64", Choices: []string{"float64", "float32"}, Doc: "For the local-inertial equations, `float32` takes half the time and memory, and closes mass less well."},
			{Name: "theta", Type: dsl.Number, Default: 0.9, Min: new(0.5), Max: new(1.0), Doc: "In the local-inertial equations, the weight of a face's own discharge beside its neighbours'. Less damps more."},
		},
		Blocks: []dsl.Nested{
			{Name: "zone", Doc: "Changes the ground within an area. Later zones act on top of earlier ones.", Attributes: []dsl.Attribute{
				{Name: "area", Type: dsl.Symbolic, Required: true, Doc: "The cells whose centres lie in it." + areaForms},
				{Name: "manning", Type: dsl.Symbolic, Doc: "Manning's n there."},
				{Name: "infiltration", Type: dsl.Symbolic, Doc: "The infiltration there, in mm/h."},
				{Name: "raise", Type: dsl.Symbolic, Doc: "How far the ground is raised, in m, as for buildings or a levee. It may be negative."},
				{Name: "solid", Type: dsl.Bool, Doc: "Takes the cells out of the grid, with walls around them. Rain on them is left out."},
			}},
			{Name: "inflow", Doc: "Water that wells up evenly over an area, with no momentum.", Attributes: []dsl.Attribute{
				{Name: "area", Type: dsl.Symbolic, Required: true, Doc: "Where it enters." + areaForms + " A single point stands for its cell."},
				{Name: "discharge", Type: dsl.Any, Required: true, Doc: "The hydrograph, in m3/s." + seriesForms},
			}},
			{Name: "boundary", Label: "kind", Doc: "What happens at the edges. The first block that matches a face holds, and a face that none matches is closed.",
				Choices: []string{closed, string(shallow.Open), string(shallow.Transmissive), string(shallow.Level), string(shallow.Discharge)},
				Attributes: []dsl.Attribute{
					{Name: "on", Type: dsl.Symbolic, Doc: "One or a list of `x_min`, `x_max`, `y_min`, `y_max`, `outline` (gaps that reach a side) and `holes` (other gaps), or a condition on the faces' midpoints. By default, all but `holes`."},
					{Name: "area", Type: dsl.Symbolic, Doc: "Keeps only the faces of the cells in this area." + areaForms},
					{Name: "level", Type: dsl.Any, Doc: "For `\"level\"`, the water level outside, in m." + seriesForms},
					{Name: "discharge", Type: dsl.Any, Doc: "For `\"discharge\"`, the flow in through all the faces together, in m3/s." + seriesForms},
					{Name: "slope", Type: dsl.Number, Min: zero, Doc: "For `\"open\"`, the slope on which water leaves at normal depth. Without it, water leaves over a free fall."},
				}},
		}}
}
