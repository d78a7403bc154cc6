package metric

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func column(t *testing.T, file, name string) (values []float64) {
	f, err := os.Open(stagetest.Data(t, "model_reference/"+file))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		value, err := strconv.ParseFloat(row[slices.Index(rows[0], name)], 64)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

// gauged lays series out time first, at a step in seconds.
func gauged(step float64, basins ...[]float64) *plugins.Dataset {
	time, u := plugins.NewCoordinate("time", nil), plugins.NewVariable("u", []string{"time", "basin"}, []int{len(basins[0]), len(basins)}, nil)
	time.Units, time.Shape = plugins.DateUnits, u.Shape[:1]
	for i := range basins[0] {
		time.Values = append(time.Values, step*float64(i))
		for b, series := range basins {
			u.Values[i*len(basins)+b] = series[i]
		}
	}
	return plugins.NewDataset(time, u)
}

func expect(t *testing.T, predicted, observed *plugins.Dataset, want map[string]float64) {
	t.Helper()
	for name, want := range want {
		if got, err := score(t, name, predicted, observed); err != nil || math.Abs(got["value"].(float64)-want) > 1e-9 {
			t.Errorf("%s gave %v (%v), want %v", name, got, err, want)
		}
	}
}

func TestAgainstHydroErr(t *testing.T) {
	expect(t, gauged(1, []float64{5, 7, 9, 2, 4.5, 6.7}), gauged(1, []float64{4.7, 6, 10, 2.5, 4, 6.8}),
		map[string]float64{"nse": 0.923333988598388, "kge": 0.9181073779138655, "kge_2012": 0.9132923608280753})
	expect(t, gauged(1, []float64{2, 2, 2}), gauged(1, []float64{1, 2, 3}), map[string]float64{"nse": 0, "kge": 1 - math.Sqrt2, "kge_2012": 1 - math.Sqrt2})
}

func TestAgainstHydroeval(t *testing.T) {
	const file = "metrics/hydroeval_series.csv"
	expect(t, gauged(1, column(t, file, "sim")), gauged(1, column(t, file, "obs")), map[string]float64{
		"nse": -0.4147181744134911, "kge": 0.15369876412650862, "kge_2012": 0.15206235432502702,
		"pbias": 0.9944878592297871, // hydroeval has the opposite sign
	})
}

// The values other than nse are from NumPy and SciPy's find_peaks.
func TestOnARealHydrograph(t *testing.T) {
	const file = "rrmpg/gr4j_example_data.csv"
	p, o := column(t, file, "qsim_excel"), column(t, file, "qobs")
	want := map[string]float64{"fhv": 19.142158481872045, "fms": -20.513900577928776, "flv": -32.278507613156386, "peak_timing": 0.8}
	expect(t, gauged(86400, p), gauged(86400, o), map[string]float64{"nse": 0.726728128974, "log_nse": 0.7997557842141645})
	expect(t, gauged(86400, p), gauged(86400, o), want)

	// A basin of another size must not mix with it.
	large := slices.Clone(o)
	for i := range large {
		large[i] *= 100
	}
	for name := range want {
		want[name] /= 2
	}
	expect(t, gauged(86400, p, large), gauged(86400, o, large), want)
}

func TestPeakTimingMindsTheStepAndGaps(t *testing.T) {
	spikes := func(at ...int) []float64 {
		series := make([]float64, 400)
		for _, i := range at {
			series[i] = 1
		}
		return series
	}
	expect(t, gauged(3600, spikes(60, 248)), gauged(3600, spikes(50, 250)), map[string]float64{"peak_timing": 6})
	observed := spikes(50, 250)
	observed[51] = math.NaN()
	expect(t, gauged(86400, spikes(53, 248)), gauged(86400, observed), map[string]float64{"peak_timing": 2})
}
