package system

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// The comparison with the real model, which needs its files, is in package vic.
func TestVICHasTrueGradientsAndKeepsItsWater(t *testing.T) {
	model := modelOf(t, "vic", `outputs = ["runoff", "balance", "moisture1", "moisture2", "moisture3", "evaporation"]
		parameters = { b = unknown(1e-5, 0.4), ds = unknown(0.001, 0.4), dsmax = unknown(0.1, 30), ws = unknown(0.4, 1), depth2 = unknown(0.02, 1), depth3 = unknown(0.02, 1), melt_factor = unknown(1, 6) }
		inputs = {
			shortwave = 80 * pet, longwave = 300, vapour_pressure = 0.6, wind = 2, c = 2, depth1 = 0.1, soil_roughness = 0.01, wind_height = 10, elevation = 800
			porosity = 0.4, ksat = 300, expt = 11, critical = 0.6, wilting = 0.3, residual = 0.05, initial_moisture = 500, roots = 1 / 3
			cover = 0.7, overstory = 1, rarc = 60, rmin = 150, rgl = 30, reference_height = 30, wind_attenuation = 0.5, lai = 3, albedo = 0.1, roughness = 1, displacement = 7
		}`)
	trial := newTrial(t, model, daily(weather(400)), 1, compute.ScanSpec{}, compute.Options{})
	trial.checkGradient("vic", draw(model.bounds, 1, func() float64 { return 0.3 }), 1e-3)
	for corner := range 1 << len(model.bounds) { // where layers run dry or brim over
		bits := corner << 1
		parameters := draw(model.bounds, 1, func() float64 { bits >>= 1; return float64(bits & 1) })
		if total := trial.loss(parameters) + floats.Sum(trial.scan.Gradient()); math.IsNaN(total - total) {
			t.Fatalf("at %v the gradient is %v", parameters, trial.scan.Gradient())
		}
		near(t, "balance", trial.output(1), make([]float64, 400), 1e-10)
		for j, depth := range []float64{100, 1000 * parameters[2], 1000 * parameters[3]} {
			if water := trial.output(2 + j); slices.Min(water) < 0.05*depth-1e-9 || slices.Max(water) > 0.4*depth+1e-9 {
				t.Fatalf("at %v layer %d holds %v to %v mm", parameters, j+1, slices.Min(water), slices.Max(water))
			}
		}
	}
}
