package routing

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// mapOf has two rows of cells. Its first holds the codes, and the other has gaps.
func mapOf(x, y string, spacing float64, codes ...float64) *plugins.Dataset {
	n := len(codes)
	for range n {
		codes = append(codes, math.NaN())
	}
	return plugins.NewDataset(plugins.NewVariable("codes", []string{y, x}, []int{2, n}, codes),
		plugins.NewCoordinate(x, floats.Span(make([]float64, n), 0, spacing*float64(n-1))), plugins.NewCoordinate(y, []float64{60, 60 + spacing}))
}

// pulse routes one step of 1 mm/d in the first of some cells of that row, and gives the flow of the last of them.
func pulse(t *testing.T, grid *plugins.Dataset, columns []int, seconds float64, steps int, settings ...any) ([]float64, error) {
	host := &stagetest.Host{}
	ref := host.AddDataset(grid)
	ref.Variable = "codes"
	declared, err := Lohmann{}.New(t.Context(), stagetest.WithDefaults(Lohmann{}, append(settings, "directions", ref)...), host)
	if err != nil {
		return nil, err
	}
	saved, _ := declared.Save(t.Context())
	m, err := Lohmann{}.Load(t.Context(), saved, host)
	if err != nil {
		return nil, err
	}
	time := plugins.NewCoordinate("time", floats.Span(make([]float64, steps), 0, seconds*float64(steps-1)))
	time.Units = plugins.DateUnits
	depths := plugins.NewVariable(runoff, []string{"cell", "time"}, []int{len(columns), steps}, nil)
	depths.Values[0] = 1
	x, y := grid.Variables[1].Take(grid.Variables[1].Name, columns), grid.Variables[2].Take(grid.Variables[2].Name, make([]int, len(columns)))
	x.Dims, y.Dims, x.Coordinate, y.Coordinate = []string{"cell"}, []string{"cell"}, true, true
	outputs, err := m.Predict(t.Context(), plugins.NewDataset(depths, x, y, time))
	if err != nil {
		return nil, err
	}
	return outputs.Variables[0].Values[(len(columns)-1)*steps:], nil
}

// Channels in a row answer as one of their whole length, whose delay has the mean x/C and the variance 2Dx/C³.
func TestLohmannKeepsVolumeAndDelayOnAnyGrid(t *testing.T) {
	for _, spacing := range []float64{500, 12e3, 400e3} {
		q, err := pulse(t, mapOf("x", "y", spacing, 3, 3, 3, 0), []int{0, 1, 2, 3}, hour, 1500)
		if err != nil {
			t.Fatal(err)
		}
		mean, variance := stat.PopMeanVariance(floats.Span(make([]float64, 1500), 0, 1499*hour), q)
		volume, added := floats.Sum(q)/(spacing*spacing/1000/day), variance-2*800*3*spacing/math.Pow(1.5, 3)
		if math.Abs(volume-1) > 1e-9 || math.Abs(mean/(2*spacing)-1) > 1e-6 || added < 0 || added > 3*hour*hour/4 {
			t.Errorf("cells of %v m: volume %v, delay %v s, and a variance %v s² too large", spacing, volume, mean, added)
		}
	}
}

func TestClassicLohmannIsADaysPulsePassedHourByHour(t *testing.T) {
	const x = 90e3
	flow := make([]float64, 12*24)
	floats.AddConst(1, flow[:24])
	for range 2 {
		response, next := make([]float64, 48), make([]float64, len(flow))
		for k := range response {
			s := float64(k+1) * hour
			response[k] = x / (2 * s * math.Sqrt(math.Pi*2000*s)) * math.Exp(-math.Pow(s-x, 2)/(4*2000*s))
		}
		for k, share := range response {
			floats.AddScaled(next[k:], share/floats.Sum(response), flow[:len(flow)-k])
		}
		flow = next
	}
	area := 6371229.0 * 6371229 * math.Pi / 180 * (math.Sin(60.5*math.Pi/180) - math.Sin(59.5*math.Pi/180))
	want := make([]float64, 13)
	for k, share := range flow {
		want[k/24] += 0.75 * share / 24 * 0.5 * area / 86.4e6
		want[k/24+1] += 0.25 * share / 24 * 0.5 * area / 86.4e6
	}
	got, err := pulse(t, mapOf("lon", "lat", 1, 0, 16, 16), []int{2, 1, 0}, day, 13, "classic", true, "coding", "esri", "hydrograph", []any{3.0, 1.0},
		"parameters", dsl.NewSettings(celerity, 1.0, diffusion, 2000.0, length, x, fraction, 0.5))
	if err != nil || !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestLohmannRefusals(t *testing.T) {
	for want, codes := range map[string][]float64{"in a circle through y = 60, x = ": {3, 7, 0}, "x = 0 is 16": {16, 3, 0}, "no runoff for y = 60, x = 2000": {3, 0, 7}} {
		if _, err := pulse(t, mapOf("x", "y", 1000, codes...), []int{0, 1}, day, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
