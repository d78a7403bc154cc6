package flood

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

func centres(name string, count int, size float64) *plugins.Variable {
	return plugins.NewCoordinate(name, floats.Span(make([]float64, count), size/2, size*(float64(count)-0.5)))
}

// ground is a terrain of square cells, with its corner at the origin.
func (r rig) ground(cols, rows int, size float64, bed func(x, y float64) float64) dsl.Ref {
	x, y := centres("x", cols, size), centres("y", rows, size)
	var values []float64
	for _, y := range y.Values {
		for _, x := range x.Values {
			values = append(values, bed(x, y))
		}
	}
	return r.over("m", values, y, x)
}

func flat(_, _ float64) float64 { return 0 }

func hills(x, y float64) float64 { return 0.02*x + 0.3*math.Sin(x/7)*math.Cos(y/5) }

func list(values ...float64) []any { return dsl.Items(values) }

func last(result *plugins.Result, name string) float64 {
	values := result.Parts["balance"].Variable(name).Values
	return values[len(values)-1]
}

func (r rig) near(what string, got, want, tolerance float64) {
	r.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		r.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (r rig) same(got, want *plugins.Result) {
	r.Helper()
	for _, pair := range [][2]*plugins.Dataset{{got.Dataset, want.Dataset}, {got.Parts["balance"], want.Parts["balance"]}} {
		for _, v := range pair[1].Variables {
			if !floats.Same(pair[0].Variable(v.Name).Values, v.Values) {
				r.Errorf("%s differs", v.Name)
			}
		}
	}
}

func TestSeriesAreConvertedAndIntegratedExactly(t *testing.T) {
	r := newRig(t)
	const noon = 1593604800.0 // on 2020-07-01
	dates := plugins.NewCoordinate("time", []float64{noon - 600, noon + 600, noon + 1200, noon + 1800})
	dates.Units = plugins.DateUnits
	minutes := plugins.NewCoordinate("t", []float64{0, 5, 20})
	minutes.Units = "min"
	result := r.solve("terrain", r.ground(10, 10, 10, flat), "duration", 1200.0, "manning", 0.03, "start", "2020-07-01 12:00",
		"rain", r.over("in/h", []float64{math.NaN(), 1, 2, math.NaN()}, dates), "interpolate", dsl.NewSettings("rain", "preceding"),
		"inflow", blocks([]any{"area", list(55, 55), "discharge", r.over("l/s", []float64{0, 100, 0}, minutes)},
			[]any{"area", list(55, 55), "discharge", []any{list(0, 0.01), list(2400, 0.03)}}))
	r.near("the rain", last(result, "rain"), 0.0254*3/6*1e4, 1e-9)
	r.near("the inflow", last(result, "inflow"), 0.1*600+0.015*1200, 1e-9)
	r.near("the last date", slices.Max(result.Dataset.Variable("time").Values), noon+1200, 0)
}

func TestRainMapsAreReadOntoTheTerrain(t *testing.T) {
	r := newRig(t)
	// Two coarse cells lie across the map, with the northern first. The ground's one gap gets no rain.
	radar := r.over("mm/h", []float64{0, 0, 72, 36}, plugins.NewCoordinate("t", []float64{0, 100}), plugins.NewCoordinate("northing", []float64{30, 10}))
	terrain := r.ground(4, 4, 10, func(x, y float64) float64 { return map[bool]float64{true: math.NaN()}[x+y < 15] })
	result := r.solve("terrain", terrain, "duration", 100.0, "manning", 0.03, "rain", radar, "interpolate", dsl.NewSettings("rain", "nearest"))
	r.near("the rain", last(result, "rain"), 800*1e-3+700*0.5e-3, 1e-12)
	if depth := final(result, "depth"); !math.IsNaN(depth[0]) || depth[15] <= depth[3] {
		t.Errorf("the depths are %v", depth)
	}
}

func TestPolygonsWithHolesChangeTheGround(t *testing.T) {
	r := newRig(t)
	vertex := func(name string, values ...float64) *plugins.Variable {
		return plugins.NewVariable(name, []string{"vertex"}, []int{len(values)}, values)
	}
	courtyard := r.AddDataset(plugins.NewDataset(vertex("x", 1, 6, 6, 1, 1, 3, 4, 4, 3, 3), vertex("y", 1, 1, 6, 6, 1, 3, 3, 4, 4, 3),
		vertex("ring_index", 0, 0, 0, 0, 0, 1, 1, 1, 1, 1), vertex("hole", 0, 0, 0, 0, 0, 1, 1, 1, 1, 1)))
	result := r.solve("terrain", r.ground(20, 10, 1, flat), "duration", 1.0, "manning", 0.03, "initial_level", 1.0,
		"zone", blocks([]any{"area", courtyard, "raise", 3.0}, []any{"area", []any{list(10, -5), list(25, 10.1), list(10, 10.1)}, "raise", 0.5},
			[]any{"area", list(8.5, 0.5), "solid", true}))
	bed, counts := result.Dataset.Variable("bed").Values, map[float64]int{}
	for _, z := range bed {
		counts[z]++
	}
	if counts[3] != 24 || bed[3*20+3] != 0 || counts[0.5] != 85 || !math.IsNaN(bed[8]) {
		t.Errorf("the bed is %v", bed)
	}
	r.near("the water", last(result, "stored"), 199-24-85*0.5, 1e-12)
}

func TestOpenEdgesSpareHolesAndSolidZones(t *testing.T) {
	r := newRig(t)
	terrain := r.ground(12, 12, 1, func(x, y float64) float64 { return map[bool]float64{true: math.NaN()}[x > 10 || x == 5.5 && y == 5.5] })
	drained := func(on ...any) float64 {
		return last(r.solve("terrain", terrain, "duration", 0.01, "manning", 0.0, "initial_depth", 1.0, "times", 2.0,
			"zone", blocks([]any{"area", list(2.5, 2.5), "solid", true}), "boundary", blocks(append([]any{"kind", "open"}, on...))), "discharge")
	}
	perFace := 8.0 / 27 * math.Sqrt(9.81) // Ritter's flow at a broken dam
	r.near("all but the holes", drained()/perFace, 44, 1e-9)
	r.near("the outline", drained("on", "outline")/perFace, 12, 1e-9)
	r.near("the holes and a side", drained("on", []any{"holes", "y_max"})/perFace, 14, 1e-9)
	r.near("a stretch", drained("on", sym.Less(sym.Var("x"), sym.Const(0.1)), "area", sym.Less(sym.Var("y"), sym.Const(3)))/perFace, 3, 1e-9)
}

func TestDegreesBecomeMetres(t *testing.T) {
	r, x, y := newRig(t), centres("lon", 4, 1e-3), plugins.NewCoordinate("lat", []float64{60.0005, 59.9995})
	x.Units, y.Units = "degrees_east", "degrees_north"
	result := r.solve("terrain", r.over("ft", []float64{10, 10, 10, 10, 0, 0, 0, 0}, y, x), "duration", 1.0, "manning", 0.03, "initial_level", 1.0)
	r.near("the water", last(result, "stored"), 4*111.195*111.195/2, 0.1)
	r.near("the northern bed", result.Dataset.Variable("bed").Values[7], 3.048, 1e-12)
}

func (r rig) storm(equations string, rain any, more ...any) []any {
	return append([]any{"terrain", r.ground(70, 40, 2, hills), "duration", 60.0, "manning", 0.04, "equations", equations, "rain", rain,
		"infiltration", 20.0, "fields", []any{"depth", "speed"}, "gauges", dsl.NewSettings("a", list(9, 9)), "every", 7.0,
		"boundary", blocks([]any{"kind", "open"})}, more...)
}

func TestABatchIsItsFloodsMatchedByName(t *testing.T) {
	r := newRig(t)
	storms := func(names ...string) *plugins.Variable {
		return &plugins.Variable{Name: "storm", Dims: []string{"storm"}, Shape: []int{len(names)}, IsText: true, Text: names}
	}
	r.Cores = 2
	all := r.solve(r.storm("full", r.over("mm/h", []float64{100, 200, 300}, storms("a", "b", "c")), "manning", r.over("", []float64{0.02, 0.03, 0.01}, storms("b", "c", "a")))...)
	r.Cores = 1
	one := r.solve(r.storm("full", 200.0, "manning", 0.02)...)
	if !floats.Same(all.Dataset.Variable("depth").Take("storm", []int{0}).Values, one.Dataset.Variable("depth").Values) ||
		!floats.Same(all.Parts["gauges"].Variable("level").Take("storm", []int{0}).Values, one.Parts["gauges"].Variable("level").Values) {
		t.Error("a member differs from the same flood alone")
	}
}

func TestAStoppedRunResumesToTheSameBits(t *testing.T) {
	for _, equations := range []string{"full", "local_inertial"} {
		r := newRig(t)
		rain := r.over("mm/h", []float64{100, 300}, centres("storm", 2, 1))
		want := r.solve(r.storm(equations, rain)...)
		for _, stop := range []int{300, 1500} {
			ctx, cancel := context.WithCancel(context.Background())
			r.OnProgress = func(p plugins.Progress) {
				if p.Done > stop {
					cancel()
				}
			}
			if _, err := r.Host.Run(ctx, Stage{}, r.storm(equations, rain)...); !errors.Is(err, context.Canceled) || r.Saved == nil {
				t.Fatalf("stopping gave %v", err)
			}
			cancel()
		}
		r.Cores, r.OnProgress = 2, func(p plugins.Progress) {
			if p.Done <= 1500 {
				t.Errorf("the run went back to %d", p.Done)
			}
		}
		r.same(r.solve(r.storm(equations, rain)...), want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	r := newRig(t)
	seconds, gappy := plugins.NewCoordinate("t", []float64{0, 50, 100}), []float64{1, math.NaN(), 1}
	dates := plugins.NewCoordinate("time", []float64{0, 100})
	dates.Units = plugins.DateUnits
	inflow := func(area, discharge any) []any { return blocks([]any{"area", area, "discharge", discharge}) }
	for want, settings := range map[string][]any{
		"rain has a gap at t = 50 s":                  {"rain", r.over("mm/h", gappy, seconds)},
		"which has no units":                          {"rain", r.over("", gappy, seconds)},
		"must convert to mm/h":                        {"rain", r.over("mm", gappy, seconds)},
		`start = "1970-01-01"`:                        {"rain", r.over("mm/h", []float64{1, 1}, dates)},
		"runs from t = 0 s to t = 60 s":               {"rain", []any{list(0, 1), list(60, 1)}},
		"times that do not rise":                      {"rain", []any{list(0, 1), list(200, 1), list(100, 1)}},
		"rows of a table":                             {"rain", r.add(&plugins.Variable{Name: "p", Dims: []string{"row"}, Shape: []int{3}, Units: "mm/h", Values: gappy})},
		"manning is -1":                               {"manning", -1.0},
		"at x = 0.5, y = 0.5, but must be at least 0": {"manning", sym.Sub(sym.Var("x"), sym.One)},
		"manning cannot vary along t":                 {"manning", r.over("", gappy, seconds)},
		"for storm = 1.5: manning has a gap":          {"manning", r.over("", gappy, centres("storm", 3, 1))},
		"lies beyond the data":                        {"manning", r.over("", []float64{1, 1}, centres("x", 2, 1))},
		"not evenly spaced":                           {"terrain", r.over("", gappy, plugins.NewCoordinate("x", []float64{0, 1, 3}))},
		"has a gap at x = 50, which would dam it":     {"terrain", r.over("", gappy, plugins.NewCoordinate("x", seconds.Values))},
		"may be degrees":                              {"terrain", r.ground(5, 5, 1e-3, func(x, _ float64) float64 { return 1e4 * x })},
		"all gaps":                                    {"terrain", r.ground(2, 2, 1, func(_, _ float64) float64 { return math.NaN() })},
		"holds the centre of no cell":                 {"inflow", inflow(list(50, 50), 1.0)},
		"at least three vertices":                     {"inflow", inflow([]any{list(0, 0), list(3, 3)}, 1.0)},
		"lies outside the terrain":                    {"gauges", dsl.NewSettings("far", list(50, 1))},
		`no face "north"`:                             {"boundary", blocks([]any{"kind", "open", "on", "north"})},
		"matches no face":                             {"boundary", blocks([]any{"kind", "closed"}, []any{"kind", "open", "on", "x_min"})},
		`boundary "level" needs level`:                {"boundary", blocks([]any{"kind", "level"})},
		"width belongs to a channel":                  {"width", 3.0},
		"times must be":                               {"times", list(50, 200)},
		"blew up at t = 0 s, at x = 3.5, y = 0.5":     {"initial_depth", 1.0, "initial_u", sym.Where(sym.Equal(sym.Var("x"), sym.Const(3.5)), sym.Const(1e6), sym.Zero)},
	} {
		_, err := r.try(append([]any{"terrain", r.ground(5, 5, 1, flat), "duration", 100.0, "manning", 0.03}, settings...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAGridThatCannotFitIsRefusedAtPlan(t *testing.T) {
	r := newRig(t)
	_, err := r.try("terrain", r.over("m", nil, centres("y", 400_000, 1), centres("x", 400_000, 1)), "duration", 1.0, "manning", 0.03)
	if err == nil || !strings.Contains(err.Error(), "400000 x 400000 cells needs about") || !strings.Contains(err.Error(), "TB of memory") {
		t.Errorf("got %v", err)
	}
}

func TestExtentScores(t *testing.T) {
	r, x := newRig(t), centres("x", 8, 1)
	// There are three hits, two misses and one false alarm.
	predicted := r.over("m", []float64{2, 0.5, 0.03, 0.02, 0, 0.1, 0, 1}, x)
	for _, observed := range []dsl.Ref{r.over("", []float64{1, 1, 1, 1, 1, 0, 0, math.NaN()}, x), r.over("cm", []float64{90, 4, 3.5, 5, 9, 2, 0, math.NaN()}, x)} {
		for i, want := range []float64{3.0 / 6, 3.0 / 5, 1.0 / 4} {
			result, err := r.Host.Run(context.Background(), metrics()[i].(plugins.Stage), "predicted", predicted, "observed", observed)
			if err != nil {
				t.Fatal(err)
			}
			r.near(result.Summary, result.Values["value"].(float64), want, 0)
		}
	}
}
