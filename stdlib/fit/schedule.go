// Package fit is the one training loop that every stage fitted by gradients uses.
package fit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The optimisers.
const (
	Adam        = "adam"
	LBFGS       = "lbfgs"
	Broyden     = "broyden"
	SOAP        = "soap"
	SGD         = "sgd"
	GaussNewton = "gauss_newton"
)

// DenseByDefault is the number of parameters up to which a matrix of all pairs of them is made without being asked for.
const DenseByDefault = 5000

var denseLimits = map[string]int{Broyden: 30000, GaussNewton: 15000}

// Optimizer is the `optimizer` block.
var Optimizer = dsl.Nested{Name: "optimizer", Label: "method", Choices: []string{Adam, LBFGS, Broyden},
	Doc: "One phase of training; several run in order. `broyden` is self-scaled Broyden, which keeps a dense matrix and is by far the most accurate.",
	Attributes: []dsl.Attribute{
		{Name: "steps", Type: dsl.Integer, Min: new(0.0), Doc: "Take this many steps. Without it, go on while it pays, up to a limit that `plan` shows."},
		{Name: "rate", Type: dsl.Number, Min: new(0.0), Doc: "The learning rate of `adam`, `soap` or `sgd`. Without it, the rate starts at 0.005 and falls to a fifth of that, or to a hundredth in the last phase."},
		{Name: "final_rate", Type: dsl.Number, Min: new(0.0), Doc: "The rate at the last step, reached along a cosine. By default a given `rate` stays as it is."},
	}}

// OptimizerWith is Optimizer for a stage that can also use SGD, or SOAP, whose job has Shapes, or GaussNewton, whose objective is LeastSquares.
func OptimizerWith(methods ...string) dsl.Nested {
	block := Optimizer
	block.Choices = slices.Concat(block.Choices, methods)
	for _, method := range methods {
		block.Doc += map[string]string{SOAP: " `soap` is Adam in the principal axes of each layer's gradients, and suits large networks.",
			SGD:         " `sgd` is plain gradient descent, by default at a steady rate of 0.03, which is what `meta` prepares a model for.",
			GaussNewton: " `gauss_newton` is damped, and takes few costly steps."}[method]
	}
	return block
}

// Precision is the `precision` attribute.
var Precision = dsl.Attribute{Name: "precision", Type: dsl.String, Choices: []string{"float64", "float32"},
	Doc: "The arithmetic of training. `float32` is twice as fast, and stops near three digits. It is the default only for networks that run through time."}

// Layers is the `layers` attribute.
var Layers = dsl.Attribute{Name: "layers", Type: dsl.ListOf(dsl.Integer), Min: new(1.0), Doc: "Train only these layers, counted from 1, and leave the rest as they are."}

// Options gives the engine's options for training.
func Options(settings *dsl.Settings) compute.Options {
	return compute.Options{Single: settings.Text("precision") == "float32", Options: kernel.Options{FlushSubnormals: true}}
}

// Phase is a run of one optimiser.
type Phase struct {
	Method string
	Steps  int
	// Patient phases end early when the score stops improving.
	Patient         bool
	Rate, FinalRate float64
}

// Stochastic reports whether the method has a learning rate, and may see another batch at every step.
func (p Phase) Stochastic() bool { return p.Method == Adam || p.Method == SOAP || p.Method == SGD }

// Schedule is the phases of a training run.
type Schedule []Phase

// ScheduleOf reads the `optimizer` blocks, or chooses them for a model with that many parameters.
func ScheduleOf(settings *dsl.Settings, parameters int) (Schedule, error) {
	blocks := settings.Blocks("optimizer")
	if blocks == nil {
		blocks = []*dsl.Settings{dsl.NewSettings("method", Adam, "steps", 3000.0), dsl.NewSettings("method", Broyden)}
		if parameters > DenseByDefault {
			blocks = []*dsl.Settings{dsl.NewSettings("method", Adam, "steps", 10000.0), dsl.NewSettings("method", LBFGS)}
		}
	}
	var schedule Schedule
	var errs []error
	for i, block := range blocks {
		phase := Phase{Method: block.Text("method"), Steps: 15000, Patient: !block.Has("steps"), Rate: 5e-3, FinalRate: 5e-5}
		if i < len(blocks)-1 {
			phase.FinalRate = 1e-3
		}
		if phase.Method == SGD {
			phase.Rate, phase.FinalRate = SGDRate, SGDRate
		}
		if block.Has("steps") {
			phase.Steps = block.Int("steps")
		}
		if block.Has("rate") {
			phase.Rate, phase.FinalRate = block.Number("rate"), block.Number("rate")
		}
		if block.Has("final_rate") {
			phase.FinalRate = block.Number("final_rate")
		}
		if !phase.Stochastic() && (block.Has("rate") || block.Has("final_rate")) {
			errs = append(errs, dsl.Errorf("optimizer", "%s finds its own step lengths, so it takes no rate", phase.Method))
		}
		if limit, dense := denseLimits[phase.Method]; dense && parameters > limit {
			errs = append(errs, dsl.Errorf("optimizer", "%s keeps a matrix of all pairs of parameters, and takes at most %d; this model has %d. Use lbfgs", phase.Method, limit, parameters))
		}
		schedule = append(schedule, phase)
	}
	return schedule, errors.Join(errs...)
}

func (s Schedule) String() string {
	parts := make([]string, len(s))
	for i, phase := range s {
		if parts[i] = fmt.Sprintf("%s for %d steps", phase.Method, phase.Steps); phase.Patient {
			parts[i] += " at most"
		}
	}
	return strings.Join(parts, ", then ")
}
