package train

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
)

// headed is a network whose head has a loss of its own.
type headed interface {
	BuildScored(g *graph.Graph, inputs, parameters, observed map[string]sym.Expr) (outputs []sym.Expr, losses map[string]sym.Expr)
}

// degreeOf is the power of the errors' size with which a model's loss grows. A likelihood only shifts with it.
func degreeOf(model *plugins.Signature) float64 {
	return map[string]float64{"": 2, nn.QuantileHead: 1}[model.Head]
}

// likelihood shows the loop a negative log-likelihood, which may have any sign, as the mean square that it expects: the
// variance of normal errors that would be as likely. Above 1 that grows only linearly, so that one outlier is not taken for divergence.
type likelihood struct {
	fit.Objective
	round fit.Round
}

func asVariance(cost float64) (variance, slope float64) {
	excess := 2*cost - math.Log(2*math.Pi*math.E)
	variance = math.Exp(min(excess, 0))
	return variance + max(excess, 0), 2 * variance
}

func (l *likelihood) Draw(parameters []float64, round fit.Round) (bool, error) {
	l.round = round
	return l.Objective.Draw(parameters, round)
}

func (l *likelihood) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	cost, err := l.Objective.Evaluate(parameters, gradient, step)
	variance, slope := asVariance(cost)
	if !l.round.Stochastic { // Adam never reads the loss, and batches must all count alike
		floats.Scale(slope, gradient)
	}
	return variance, err
}

func (l *likelihood) Score(parameters []float64) (float64, error) {
	cost, err := l.Objective.Score(parameters)
	variance, _ := asVariance(cost)
	return variance, err
}

// checkHeldOut refuses to measure a model's errors on the observations that it was fitted to.
func checkHeldOut(settings *dsl.Settings, model, fitted *plugins.Signature) error {
	if shared := period.Shared(model.FittedTo, fitted.FittedTo[len(model.FittedTo):]); model.HeldOut && !model.Ready && shared != nil {
		return dsl.Errorf("data", "the model within %s was fitted to some of these values of %s, so its errors on them would give intervals that are too narrow. "+
			`Keep a period apart for this stage, or the .test of a data "split"`, settings.Ref("model"), shared[0].Variable)
	}
	return nil
}
