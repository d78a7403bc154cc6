package flood

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/metric"
)

// extentScore is a metric of where two maps are wet.
type extentScore struct {
	metric.Score
	of func(hits, misses, falseAlarms float64) float64
}

func metrics() []plugins.Type {
	return []plugins.Type{
		extentScore{metric.Score{Name: "csi", Doc: "The critical success index: the places wet in both maps over those wet in either."},
			func(hits, misses, falseAlarms float64) float64 { return hits / (hits + misses + falseAlarms) }},
		extentScore{metric.Score{Name: "pod", Doc: "The probability of detection: the share of the observed flood that is predicted."},
			func(hits, misses, _ float64) float64 { return hits / (hits + misses) }},
		extentScore{metric.Score{Name: "far", Doc: "The false alarm ratio: the share of the predicted flood that is not observed."},
			func(hits, _, falseAlarms float64) float64 { return falseAlarms / (hits + falseAlarms) }},
	}
}

// Schema implements plugins.Type.
func (e extentScore) Schema() *dsl.Schema {
	schema := e.Score.Schema()
	schema.Attributes = append(schema.Attributes, dsl.Attribute{Name: "wet_depth", Type: dsl.Number, Default: wetDepth, Min: new(1e-12),
		Doc: "The depth, in m, from which a place is wet. A map of 0 and 1 is wet where it is 1."})
	return schema
}

// Run implements plugins.Stage.
func (e extentScore) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	var thresholds [2]float64
	observed := ""
	for i, side := range []string{"observed", "predicted"} {
		data, err := request.Host.Dataset(request.Settings.Ref(side))
		if err != nil {
			return nil, err
		}
		// A prediction is converted to the observation's units if both have some.
		v := data.Variables[0]
		threshold := &plugins.Variable{Name: "wet_depth", Units: "m", Values: []float64{request.Settings.Number("wet_depth")}}
		if v.Units == "" || v.Units == "1" {
			if isMask(v.Values) {
				threshold.Values[0] = 0.5
			}
		} else if threshold, err = threshold.In(cmp.Or(observed, v.Units)); err != nil {
			return nil, dsl.Errorf(side, "%s must be depths, or 0 and 1: %v", request.Settings.Ref(side), err)
		}
		thresholds[i], observed = threshold.Values[0], v.Units
	}
	e.Of = func(predicted, observed []float64) float64 {
		var counts [2][2]float64
		wet := func(value, threshold float64) int {
			if value >= threshold {
				return 1
			}
			return 0
		}
		for i, value := range observed {
			counts[wet(value, thresholds[0])][wet(predicted[i], thresholds[1])]++
		}
		return e.of(counts[1][1], counts[1][0], counts[0][1])
	}
	return e.Score.Run(ctx, request)
}

func isMask(values []float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return value != 0 && value != 1 && !math.IsNaN(value) })
}
