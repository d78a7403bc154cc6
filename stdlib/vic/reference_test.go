package vic

import (
	"math"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/system"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reference is a run of the real model: its inputs, and its outputs by column, cell after cell.
func reference(t *testing.T, run, prefix string) (*plugins.Result, map[string][]float64) {
	folder := stagetest.Data(t, "vic/reference_runs/"+run)
	result := must(new(stagetest.Host).Run(t.Context(), Stage{}, "path", dsl.Path(filepath.Join(folder, "global.txt"))))
	outputs := map[string][]float64{}
	for i, lat := range result.Dataset.Variable("lat").Values {
		var names []string
		path := (&forcing{prefix: filepath.Join(folder, "output", prefix)}).path(&cell{lat: lat, lon: result.Dataset.Variable("lon").Values[i]}, 4) + ".txt"
		must(0, eachLine(path, func(l *line) bool {
			for j, name := range names {
				outputs[name] = append(outputs[name], l.value(j+1, name, anything))
			}
			if names == nil {
				names = l.words
			}
			return true
		}))
	}
	return result, outputs
}

func simulate(t *testing.T, data *plugins.Dataset, settings ...any) map[string][]float64 {
	types := system.Types()
	kind := types[slices.IndexFunc(types, func(t plugins.Type) bool { return t.Schema().Type == "vic" })].(plugins.ModelType)
	model := must(kind.New(t.Context(), dsl.NewSettings(settings...), &stagetest.Host{}))
	outputs := map[string][]float64{}
	for _, v := range must(predict.Run(t.Context(), model, must(predict.Inputs(model.Signature().Inputs, data)))).Variables {
		outputs[v.Name] = v.Values
	}
	if worst := floats.Norm(outputs["balance"], math.Inf(1)); worst > 1e-9 {
		t.Errorf("a step loses %v mm", worst)
	}
	return outputs
}

func dailyMeans(values []float64) (means []float64) {
	for steps := range slices.Chunk(values, 4) {
		means = append(means, stat.Mean(steps, nil))
	}
	return means
}

func nse(simulated, observed []float64) float64 { return stat.RSquaredFrom(simulated, observed, nil) }

func TestSnowFreeStepsGivenTheGroundHeat(t *testing.T) {
	inputs, real := reference(t, "snowfree_2year", "step_")
	heat := *inputs.Dataset.Variable("shortwave")
	heat.Name, heat.Values = "ground_heat", floats.AddTo(make([]float64, heat.Size()), real["OUT_GRND_FLUX"], real["OUT_DELTAH"])
	inputs.Dataset.Set(&heat)
	ours := simulate(t, inputs.Dataset, "step", 0.25, "inputs", dsl.NewSettings("ground_heat", sym.Var("ground_heat")))
	compare := func(scale, tolerance float64, names map[string]string) {
		for name, theirs := range names {
			floats.Scale(scale, ours[name])
			worst := floats.Distance(ours[name], real[theirs], math.Inf(1))
			if t.Logf("%s: within %.2g mm", name, worst); !(worst <= tolerance) {
				t.Fail()
			}
		}
	}
	compare(0.25, 4e-6, map[string]string{"surface_runoff": "OUT_RUNOFF", "baseflow": "OUT_BASEFLOW", "evaporation": "OUT_EVAP",
		"canopy_evaporation": "OUT_EVAP_CANOP", "transpiration": "OUT_TRANSP_VEG", "soil_evaporation": "OUT_EVAP_BARE"})
	compare(1, 2e-4, map[string]string{"moisture1": "OUT_SOIL_MOIST_0", "moisture2": "OUT_SOIL_MOIST_1", "moisture3": "OUT_SOIL_MOIST_2", "canopy_water": "OUT_WDEW"})
}

func TestSnowFreeTotalsWithoutGroundHeat(t *testing.T) {
	inputs, real := reference(t, "snowfree_2year", "daily_")
	sixHourly := simulate(t, inputs.Dataset, "step", 0.25)
	days := inputs.Dataset.Take("time", slices.DeleteFunc(plugins.Positions(2920), func(step int) bool { return step%4 != 0 }))
	for _, w := range weathers {
		days.Variable(w.name).Values = dailyMeans(inputs.Dataset.Variable(w.name).Values)
	}
	daily := simulate(t, days)
	for i, want := range []float64{-5, 35, 46} { // bare, grass and forest
		own := func(values []float64) []float64 { return values[i*730:][:730] }
		change := func(ours []float64, theirs string) float64 {
			return 100 * (floats.Sum(own(ours))/floats.Sum(own(real[theirs])) - 1)
		}
		evaporation, surface, base := change(dailyMeans(sixHourly["evaporation"]), "OUT_EVAP"), change(dailyMeans(sixHourly["surface_runoff"]), "OUT_RUNOFF"), change(dailyMeans(sixHourly["baseflow"]), "OUT_BASEFLOW")
		byDay, score := change(daily["evaporation"], "OUT_EVAP"), nse(own(daily["runoff"]), floats.AddTo(make([]float64, 730), own(real["OUT_RUNOFF"]), own(real["OUT_BASEFLOW"])))
		t.Logf("six-hourly: evaporation %+.2f%%, runoff %+.2f%%, baseflow %+.2f%%; daily: evaporation %+.2f%%, NSE %.4f", evaporation, surface, base, byDay, score)
		// Each figure is known to its last digit.
		if !(math.Abs(evaporation-4.5) < 1 && math.Abs(surface) < 0.35 && math.Abs(base) < 1.65 && math.Abs(byDay-want) < 0.5 && math.Abs(score-0.975) < 0.01) {
			t.Fail()
		}
	}
}

func TestSimpleSnowInTilesAndBandsFollowsTheEnergyBalance(t *testing.T) {
	inputs, real := reference(t, "snow_3year", "daily_")
	ours := simulate(t, inputs.Dataset, "tiles", inputs.Values["tiles"], "bands", inputs.Values["bands"], "step", inputs.Values["step"])
	runoff, total := dailyMeans(ours["runoff"]), floats.AddTo(make([]float64, len(real["OUT_RUNOFF"])), real["OUT_RUNOFF"], real["OUT_BASEFLOW"])
	snow, flow, volume := nse(dailyMeans(ours["swe"]), real["OUT_SWE"]), nse(runoff, total), floats.Sum(runoff)/floats.Sum(total)
	if t.Logf("NSE %.3f for snow and %.3f for runoff, of which there is %.3f times as much", snow, flow, volume); !(snow > 0.8 && flow > 0.6 && math.Abs(volume-1) < 0.1) {
		t.Fail()
	}
}
