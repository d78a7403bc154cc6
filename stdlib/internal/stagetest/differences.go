package stagetest

import "github.com/thalweg/thalweg/plugins"

// Differences visits each parameter with the central difference of a loss that reads them.
func Differences(parameters *plugins.Dataset, loss func() float64, visit func(name string, i int, slope float64)) {
	const h = 1e-5
	for _, v := range parameters.Variables {
		for i, value := range v.Values {
			v.Values[i] = value + h
			up := loss()
			v.Values[i] = value - h
			slope := (up - loss()) / (2 * h)
			v.Values[i] = value
			visit(v.Name, i, slope)
		}
	}
}
