package period

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// fittedAttr is the attribute of a prediction that holds those fits of its model that its period meets.
const fittedAttr = "thalweg_fitted"

// reach is the first and last time that the settings select from a header. An end that is not known is as far out as can be.
func reach(settings *dsl.Settings, header *plugins.Dataset) [2]float64 {
	if s, err := read(settings, header); err == nil && settings.Has("period") {
		return [2]float64{s.first, s.through}
	} else if time := Time(header); time != nil && time.Range != nil {
		return [2]float64(time.Range)
	}
	return [2]float64{-math.MaxFloat64, math.MaxFloat64}
}

// FittedTo adds to a model's earlier fits that of a stage with the settings `data`, `period` and `validation`.
func FittedTo(request plugins.DescribeRequest, model *plugins.Signature, targets []plugins.Port) []plugins.Fit {
	fits, refs := slices.Clone(model.FittedTo), request.Settings.Refs("data")
	all := request.Dataset(refs...)
	spans := [][2]float64{reach(request.Settings, all)}
	if ends, ok := request.Settings.Value("validation").([]any); ok {
		whole, held := spans[0], reach(dsl.NewSettings("period", ends), all)
		margin := 1e-14 * max(math.Abs(held[0]), math.Abs(held[1]))
		spans = [][2]float64{{whole[0], min(whole[1], held[0]-margin)}, {max(whole[0], held[1]+margin), whole[1]}}
	}
	for _, ref := range refs {
		for _, target := range targets {
			for _, span := range spans {
				fits = append(fits, during(Origins(request, ref, target.Name), span)...)
			}
		}
	}
	return fits
}

// MarkFitted notes on the header of a prediction which of its model's fits meet the period that the settings select from the data.
func MarkFitted(predicted *plugins.Variable, fits []plugins.Fit, settings *dsl.Settings, data *plugins.Dataset) {
	met := during(fits, reach(settings, data))
	if text, err := json.Marshal(met); met != nil && err == nil {
		predicted.Attrs = map[string]string{fittedAttr: string(text)}
	}
}

// KeepFitted gives a prediction the note that its header has.
func KeepFitted(predicted, header *plugins.Variable) {
	if note := header.Attrs[fittedAttr]; note != "" {
		predicted.Attrs = maps.Collect(maps.All(predicted.Attrs))
		predicted.Attrs[fittedAttr] = note
	}
}

// InSample says, if it is so, that a prediction is compared with observations to which its model was fitted.
// The observations are given by their Origins. The time is that of the comparison, or its header, or nil.
func InSample(predicted *plugins.Variable, observed []plugins.Fit, time *plugins.Variable) string {
	var fits []plugins.Fit
	if json.Unmarshal([]byte(predicted.Attrs[fittedAttr]), &fits) != nil {
		return ""
	}
	for _, fit := range Shared(fits, observed) {
		const note = "in-sample: the model was fitted to these observations"
		if time == nil {
			return note
		}
		ends := &plugins.Variable{Units: time.Units, Values: []float64{fit.First, fit.Last}}
		if time.Values != nil {
			shared := slices.DeleteFunc(slices.Clone(time.Values), func(at float64) bool { return !(at >= fit.First && at <= fit.Last) })
			if len(shared) == 0 {
				continue
			}
			ends.Values = []float64{slices.Min(shared), slices.Max(shared)}
		} else if fit.First == -math.MaxFloat64 || fit.Last == math.MaxFloat64 {
			return note
		} else if time.IsDate() { // a period's end is the last instant of its day
			ends.Values = []float64{math.Floor((fit.First+1)/day) * day, math.Floor(fit.Last/day) * day}
		}
		return fmt.Sprintf("%s from %s to %s", note, ends.Label(0), ends.Label(1))
	}
	return ""
}
