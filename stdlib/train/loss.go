package train

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/pages"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// factors are what each point's squared error in one target is multiplied by, so that their mean is that target's loss.
func (e *examples) factors(target int) []float64 {
	factors, values, total := pages.Zeros(e.count()), e.target(target).Values, 0.0
	for i, at := range e.points {
		if !math.IsNaN(values[at]) {
			factors[i] = e.weight(at)
			total += factors[i]
		}
	}
	for i := range factors {
		if factors[i] > 0 {
			factors[i] *= float64(e.count()) / total / float64(len(e.targetPorts))
		}
	}
	if e.byLane {
		e.weighLanes(target, factors)
	}
	return factors
}

// weighLanes divides each sequence's errors by its own variance instead of the common one, which makes the
// loss one minus the mean Nash-Sutcliffe efficiency. A small floor keeps a nearly constant sequence from ruling it.
func (e *examples) weighLanes(target int, factors []float64) {
	v, time := e.target(target), period.Time(e.targets)
	steps, stride := v.Size(), 1
	if time != nil {
		steps, stride = time.Size(), plugins.SizeOf(v.Shape[slices.Index(v.Dims, time.Dims[0])+1:])
	}
	weights, series := make([]float64, v.Size()/steps), make([]float64, steps)
	for lane := range weights {
		for step := range series {
			series[step] = v.Values[(lane/stride*steps+step)*stride+lane%stride]
		}
		_, deviation := nn.Moments(series)
		weights[lane] = math.Pow(e.deviations[target]/(deviation+0.05*e.deviations[target]), e.degree)
	}
	for i, at := range e.points {
		if factors[i] > 0 {
			factors[i] *= weights[at/stride/steps*stride+at%stride]
		}
	}
}

// partsAlone compares a hybrid with those of its frozen parts that give the targets themselves.
func (e *examples) partsAlone() (text string) {
	for _, port := range e.inputPorts {
		part, isOutput := strings.CutSuffix(port.Name, "."+e.targetPorts[0].Name)
		outputs := plugins.NewDataset()
		for _, target := range e.targetPorts {
			if v := e.inputs.Variable(part + "." + target.Name); isOutput && v != nil {
				if v, err := v.In(target.Units); err == nil {
					outputs.Set(plugins.NewVariable(target.Name, v.Dims, v.Shape, v.Values))
				}
			}
		}
		if loss, err := e.lossOf(outputs, nil); err == nil {
			text += fmt.Sprintf("; %s alone has %.3g", part, loss)
		}
	}
	return text
}

// misfit is a model's loss. If a dataset is given, it gets the loss's sensitivity to each of the predictions.
func (e *examples) misfit(ctx context.Context, model plugins.Model, sensitivity *plugins.Dataset) (float64, error) {
	outputs, err := predict.Run(ctx, model, e.inputs)
	if err != nil {
		return 0, err
	}
	for _, v := range outputs.Variables {
		if sensitivity != nil {
			sensitivity.Set(plugins.NewVariable(v.Name, v.Dims, v.Shape, nil))
		}
	}
	return e.lossOf(outputs, sensitivity)
}

func (e *examples) lossOf(outputs, sensitivity *plugins.Dataset) (loss float64, err error) {
	for k, port := range e.targetPorts {
		target, predicted := e.target(k), outputs.Variable(port.Name)
		if predicted == nil {
			return 0, fmt.Errorf("the model gave no %s", port.Name)
		}
		// A target may have dimensions that no input has, along which one prediction meets many values.
		values, total := predicted.Broadcast(target.Dims, target.Shape).Values, float64(e.count())*e.deviations[k]*e.deviations[k]
		var sources []int
		var changes []float64
		if sensitivity != nil {
			sources, changes = layout.Offsets(predicted, target.Dims, target.Shape), sensitivity.Variable(port.Name).Values
		}
		for i, factor := range e.factors(k) {
			if at := e.points[i]; factor > 0 {
				factor /= total
				miss := values[at] - target.Values[at]
				if loss += factor * miss * miss; changes != nil {
					changes[sources[at]] += 2 * factor * miss
				}
			}
		}
	}
	return loss, nil
}
