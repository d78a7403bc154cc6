package plot

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

type host struct{ stagetest.Host }

// add makes a variable over the coordinates given, from a function of their values.
func (h *host) add(units string, f func(at ...float64) float64, coordinates ...*plugins.Variable) dsl.Ref {
	dims, shape := plugins.Dims(coordinates...)
	v := plugins.NewVariable("q", dims, shape, nil)
	v.Units = units
	at := make([]float64, len(coordinates))
	for i := range v.Values {
		for axis, rest := len(shape)-1, i; axis >= 0; axis, rest = axis-1, rest/shape[axis] {
			at[axis] = coordinates[axis].Values[rest%shape[axis]]
		}
		v.Values[i] = f(at...)
	}
	ref := h.AddDataset(plugins.NewDataset(append(coordinates, v)...))
	ref.Variable = "q"
	return ref
}

func steps(name string, n int) *plugins.Variable { return plugins.NewCoordinate(name, count(n)) }

func days(numbers ...float64) *plugins.Variable {
	v := plugins.NewCoordinate("time", slices.Clone(numbers))
	for i := range numbers {
		v.Values[i] *= 86400
	}
	v.Units = plugins.DateUnits
	return v
}

func (h *host) composed(t *testing.T, stage Stage, pairs ...any) *figure.Figure {
	t.Helper()
	composed, err := stage.compose(&inputs{Settings: stagetest.WithDefaults(stage, pairs...), load: h.Dataset})
	if err != nil {
		t.Fatal(err)
	}
	return composed
}

func (h *host) file(t testing.TB, stage Stage, pairs ...any) []byte {
	t.Helper()
	result, err := h.Run(t.Context(), stage, pairs...)
	if err != nil {
		t.Fatal(err)
	}
	return result.File
}

// pixels finds where a PNG has a colour.
func pixels(t *testing.T, content []byte, colour color.NRGBA) (found []image.Point, bounds image.Rectangle) {
	t.Helper()
	picture, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	near := func(a uint32, b uint8) bool { return math.Abs(float64(a>>8)-float64(b)) < 12 }
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if r, g, b, _ := picture.At(x, y).RGBA(); near(r, colour.R) && near(g, colour.G) && near(b, colour.B) {
				found = append(found, image.Pt(x, y))
			}
		}
	}
	return found, picture.Bounds()
}

const asPNG = dsl.Path("figure.png")

func TestFieldIsPlacedByItsCoordinates(t *testing.T) {
	var h host
	f := func(x, y float64) float64 {
		if x == 0 && y == 3 {
			return math.NaN()
		}
		return x + 10*y
	}
	x, y, southwards := steps("x", 4), steps("y", 4), plugins.NewCoordinate("y", []float64{3, 2, 1, 0})
	want := h.file(t, field(), "path", asPNG, "data", h.add("", func(at ...float64) float64 { return f(at[0], at[1]) }, x, y))
	raster := h.file(t, field(), "path", asPNG, "data", h.add("", func(at ...float64) float64 { return f(at[1], at[0]) }, southwards, x))
	if !bytes.Equal(want, raster) {
		t.Error("the order of dimensions or of a coordinate changes the picture")
	}
	gap, bounds := pixels(t, want, figure.Missing)
	topLeft := slices.DeleteFunc(slices.Clone(gap), func(p image.Point) bool { return p.X > bounds.Dx()/3 || p.Y > bounds.Dy()/3 })
	if len(topLeft) < bounds.Dx()*bounds.Dy()/30 || len(topLeft) < len(gap)*9/10 {
		t.Errorf("of %d grey pixels, %d are at the top left, where the gap is", len(gap), len(topLeft))
	}
}

func TestErrorPanelConvertsUnitsAndKeepsThinPeaks(t *testing.T) {
	var h host
	x, y := steps("x", 3000), steps("t", 8)
	observed := h.add("m", func(at ...float64) float64 { return 2 + at[1] }, x, y)
	predicted := h.add("cm", func(at ...float64) float64 {
		if at[1] == 1500 {
			return 250 + 100*at[0]
		}
		return 200 + 100*at[0]
	}, y, x)
	panels := h.composed(t, field(), "data", predicted, "observed", observed).Panels
	if low, high, _ := panels[2].Scale.Range(); math.Abs(high-0.5) > 1e-12 || low != -high {
		t.Errorf("the errors run from %v to %v", low, high)
	}
	red, bounds := pixels(t, h.file(t, field(), "path", asPNG, "data", predicted, "observed", observed), color.NRGBA{0x67, 0, 0x1f, 255})
	if len(red) < bounds.Dx()/2 {
		t.Errorf("an error one cell thick has %d pixels", len(red))
	}
}

func TestColoursDivergeOnlyForSignedValues(t *testing.T) {
	var h host
	for low, want := range map[float64]figure.Map{-5: figure.Diverging, -0.001: figure.Sequential, 1: figure.Sequential} {
		data := h.add("", func(at ...float64) float64 { return low + at[0] }, steps("x", 9), steps("y", 2))
		if got := h.composed(t, field(), "data", data).Panels[0].Scale.Map; !slices.Equal(got, want) {
			t.Errorf("values from %v have the wrong map", low)
		}
	}
}

func TestGapsStayGaps(t *testing.T) {
	var h host
	absent := h.add("", func(...float64) float64 { return 1 }, days(slices.Delete(count(100), 40, 60)...))
	blank := h.add("", func(at ...float64) float64 {
		if day := at[0] / 86400; day >= 40 && day < 60 {
			return math.NaN()
		}
		return 1
	}, days(count(100)...))
	for name, ref := range map[string]dsl.Ref{"absent dates": absent, "blank values": blank} {
		line, bounds := pixels(t, h.file(t, series(), "path", asPNG, "data", []any{ref}), figure.NthPen(0).Colour)
		if len(line) < bounds.Dx()/2 || slices.ContainsFunc(line, func(p image.Point) bool { return math.Abs(float64(p.X)/float64(bounds.Dx())-0.53) < 0.06 }) {
			t.Errorf("%s: the line is missing, or crosses the gap", name)
		}
	}
}

func TestMissingRainIsNotADrySpell(t *testing.T) {
	var h host
	one := func(...float64) float64 { return 1 }
	flow, rain := h.add("", one, days(count(100)...)), h.add("", one, days(slices.Delete(count(100), 40, 60)...))
	shaded, bounds := pixels(t, h.file(t, hydrograph(), "path", asPNG, "observed", flow, "rain", rain), color.NRGBA{0xd8, 0xd8, 0xd8, 255})
	if len(shaded) < bounds.Dx()*bounds.Dy()/50 {
		t.Errorf("only %d pixels are shaded", len(shaded))
	}
}

func TestLossOfOneStep(t *testing.T) {
	var h host
	fit := h.AddDataset(plugins.NewDataset(plugins.NewVariable(history, []string{"step"}, []int{1}, []float64{0.1}), steps("step", 1)))
	if dot, _ := pixels(t, h.file(t, loss(), "path", asPNG, "fits", []any{fit}), figure.NthPen(0).Colour); dot == nil {
		t.Error("the loss is not drawn")
	}
}

func noisy(h *host, n int) dsl.Ref {
	random := rand.New(rand.NewPCG(1, 2))
	return h.add("", func(at ...float64) float64 {
		switch {
		case at[0] == 123_457:
			return 10
		case random.IntN(10) == 0:
			return math.NaN()
		}
		return random.Float64()
	}, steps("t", n))
}

func TestLongSeriesKeepsItsPeakInASmallFile(t *testing.T) {
	var h host
	data := []any{noisy(&h, 1_000_000)}
	first := h.file(t, series(), "data", data)
	if len(first) > 200_000 || !bytes.Equal(first, h.file(t, series(), "data", data)) {
		t.Errorf("the SVG has %d bytes, or differs the second time", len(first))
	}
	if line, bounds := pixels(t, h.file(t, series(), "path", asPNG, "data", data), figure.NthPen(0).Colour); line[0].Y > bounds.Dy()/10 {
		t.Errorf("the line reaches only %v", line[0])
	}
}

func TestDistributions(t *testing.T) {
	var h host
	data := []any{h.add("", func(at ...float64) float64 { return []float64{4, 0, math.NaN(), 1, 3}[int(at[0])] }, steps("t", 5))}
	mark := func(pairs ...any) figure.Mark {
		return h.composed(t, distribution(), append(pairs, "data", data)...).Panels[0].Marks[0]
	}
	if bars := mark("bins", 4.0).(figure.Bars); !slices.Equal(bars.Heights, []float64{25, 25, 0, 50}) || !slices.Equal(bars.Edges, count(5)) {
		t.Errorf("histogram: %+v", bars)
	}
	if line := mark("kind", "duration").(figure.Line); !slices.Equal(line.X, []float64{20, 40, 60, 80}) || !slices.Equal(line.Y, []float64{4, 3, 1, 0}) {
		t.Errorf("duration: %+v", line)
	}
	if line := mark("kind", "cumulative").(figure.Line); line.X[3] != 1 || line.Y[3] != 50 {
		t.Errorf("cumulative: %+v", line)
	}
}

func TestPanelsMatchByCoordinate(t *testing.T) {
	var h host
	site := func(at ...float64) float64 { return at[0] }
	predicted := h.add("mm/d", site, plugins.NewCoordinate("site", []float64{7, 3}), days(1, 2, 3))
	observed := h.add("mm/d", site, plugins.NewCoordinate("site", []float64{3, 5, 7}), days(0, 1, 2, 3, 4))
	panels := h.composed(t, hydrograph(), "predicted", []any{predicted}, "observed", observed).Panels
	for i, want := range []float64{7, 3} {
		line, dots := panels[i].Marks[0].(figure.Line), panels[i].Marks[1].(figure.Dots)
		if len(panels) != 2 || !slices.Equal(line.Y, dots.Y) || dots.Y[0] != want {
			t.Errorf("%s has %v against %v", panels[i].Title, line.Y, dots.Y)
		}
	}
}

// Whatever the values, a plot gives a figure with finite coordinates, or says that it has nothing to draw.
func TestAwkwardValues(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, values := range [][]float64{{0, 0, 0}, {5, 5, 5}, {nan, nan, nan}, {nan, 2, nan}, {inf, -inf, 1}, {-1e308, 0, 1e308}, {-1e299, 1e-299, 1e299},
		{1e-320, 0, 2e-320}, {1, 1 + 1e-15, 1}, {1e15, 1e15 + 2000, 1e15}, {-3, -2, -1}} {
		var h host
		ref := h.add("", func(at ...float64) float64 { return values[int(at[0])] }, steps("x", 3), days(0, 1))
		list := []any{ref}
		for i, pairs := range [][]any{
			{series(), "data", list}, {hydrograph(), "predicted", list, "observed", ref, "rain", ref}, {field(), "data", ref, "observed", ref},
			{scatter(), "predicted", ref, "observed", ref}, {distribution(), "data", list}, {distribution(), "data", list, "kind", "cumulative"},
			{distribution(), "data", list, "kind", "duration"}, {loss(), "fits", list},
		} {
			for _, log := range []bool{false, true} {
				result, err := h.Run(t.Context(), pairs[0].(Stage), slices.Concat(pairs[1:], []any{"log", log, "dpi", 50.0})...)
				if err != nil && !strings.Contains(err.Error(), "nothing to draw") {
					t.Errorf("%v, case %d, log %v: %v", values, i, log, err)
				} else if err == nil && slices.ContainsFunc([]string{"NaN,", ",NaN", "Inf,", ",+Inf", ",-Inf", `"NaN`}, func(bad string) bool { return bytes.Contains(result.File, []byte(bad)) }) {
					t.Errorf("%v, case %d, log %v: a coordinate is not finite", values, i, log)
				}
			}
		}
	}
}

func BenchmarkMillionPointSeries(b *testing.B) {
	var h host
	data := []any{noisy(&h, 1_000_000)}
	for b.Loop() {
		b.ReportMetric(float64(len(h.file(b, series(), "path", asPNG, "data", data))), "file-bytes")
	}
}

func BenchmarkLargeField(b *testing.B) {
	var h host
	data := h.add("", func(at ...float64) float64 { return math.Sin(at[0]/200) * math.Cos(at[1]/300) }, steps("y", 2000), steps("x", 2000))
	for b.Loop() {
		b.ReportMetric(float64(len(h.file(b, field(), "path", asPNG, "data", data))), "file-bytes")
	}
}
