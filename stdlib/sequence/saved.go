package sequence

import "github.com/thalweg/thalweg/plugins"

// Saved names the variable, among a model's inputs, that holds a state from
// which the run goes on. Saved(Time) is when the states had those values.
func Saved(state string) string { return "%saved." + state }

// Begins, among a model's inputs, is 1 for the lanes that begin from the model's own first values in spite of saved
// ones, unless it reads those from the data. A model that is built with it gives its States after its outputs.
const Begins = "%begins"

// TimeAt is one value of a time coordinate as the input Time has it.
func TimeAt(time *plugins.Variable, index int) float64 {
	if time.IsDate() {
		return time.Values[index] / secondsPerDay
	}
	return time.Values[index]
}
