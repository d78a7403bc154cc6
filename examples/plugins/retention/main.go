// Retention is a Go plugin: van Genuchten's curve of a soil's water content against suction.
package main

import (
	"math"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/sdk"
)

func main() {
	sdk.Serve(sdk.Model{
		Name: "van_genuchten", Doc: "theta = theta_r + (theta_s - theta_r) (1 + (alpha suction)^n)^(1/n - 1), with alpha in 1/m.",
		Inputs:  []plugins.Port{{Name: "suction", Units: "m"}},
		Outputs: []plugins.Port{{Name: "theta"}},
		Bounds: []plugins.Bound{{Name: "theta_r", Low: 0, High: 0.2}, {Name: "theta_s", Low: 0.25, High: 0.7},
			{Name: "alpha", Low: 0.1, High: 15}, {Name: "n", Low: 1.05, High: 4}},
		Predict: predict, Pullback: pullback,
	})
}

func predict(_ *sdk.Call, p sdk.Parameters, x sdk.Columns) (sdk.Columns, error) {
	dry, wet, alpha, n := p["theta_r"][0], p["theta_s"][0], p["alpha"][0], p["n"][0]
	theta := make([]float64, len(x[0]))
	for i, suction := range x[0] {
		theta[i] = dry + (wet-dry)*math.Pow(1+math.Pow(alpha*max(suction, 0), n), 1/n-1)
	}
	return sdk.Columns{theta}, nil
}

func pullback(_ *sdk.Call, p sdk.Parameters, x, dy sdk.Columns) (sdk.Parameters, sdk.Columns, error) {
	dry, wet, alpha, n := p["theta_r"][0], p["theta_s"][0], p["alpha"][0], p["n"][0]
	var toDry, toWet, toAlpha, toN float64
	toSuction := make([]float64, len(x[0]))
	for i, suction := range x[0] {
		power := math.Pow(alpha*max(suction, 0), n)
		saturation := math.Pow(1+power, 1/n-1)
		toDry, toWet = toDry+dy[0][i]*(1-saturation), toWet+dy[0][i]*saturation
		if suction > 0 {
			toLogSaturation := dy[0][i] * (wet - dry) * saturation
			toLogPower := toLogSaturation * (1/n - 1) * power / (1 + power)
			toAlpha, toSuction[i] = toAlpha+toLogPower*n/alpha, toLogPower*n/suction
			toN += toLogPower*math.Log(alpha*suction) - toLogSaturation*math.Log1p(power)/(n*n)
		}
	}
	return sdk.Parameters{"theta_r": {toDry}, "theta_s": {toWet}, "alpha": {toAlpha}, "n": {toN}}, sdk.Columns{toSuction}, nil
}
