package train

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
)

// roundBatches is how many of Adam's batches the other optimisers see at once. They need the same points for many steps.
const roundBatches = 16

const defaultBatch = 1024

// compiled is the loss of a model that is a tensor graph. The points are shuffled once, and a batch is a window of them.
type compiled struct {
	examples          *examples
	training, scoring compute.Program
	trainer, scorer   *compute.Runner
	held, batchTiles  int
	round             fit.Round
}

func newCompiled(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (*compiled, error) {
	g := graph.New()
	tensors, trained := weights.Declare(g)
	terms, err := training.terms(g, model, tensors, g.Input)
	if err != nil {
		return nil, err
	}
	c := &compiled{examples: training, held: validation.count()}
	sums := fit.SumsAndGradient(g, terms, trained)
	var errs [2]error
	c.training, errs[0] = compute.Compile(g, sums, fit.Options(settings))
	c.scoring, errs[1] = compute.Compile(g, sums[:len(terms)], fit.Options(settings))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	c.training.SetPoints(training.count(), training.columns())
	c.scoring.SetPoints(validation.count(), validation.columns())
	c.trainer, c.scorer = compute.NewRunner(pool, c.training), compute.NewRunner(pool, c.scoring)
	c.batchTiles = (cmp.Or(settings.Int("batch"), defaultBatch) + c.training.TileSize() - 1) / c.training.TileSize()
	return c, nil
}

// columns lays the points out for a program. A gap gets a factor of zero, and a harmless value.
func (e *examples) columns() map[string][]float64 {
	columns, like := map[string][]float64{}, e.target(0)
	pick := func(v *plugins.Variable) []float64 {
		all, column := v.Broadcast(like.Dims, like.Shape).Values, make([]float64, e.count())
		for i, at := range e.points {
			if value := all[at]; !math.IsNaN(value) {
				column[i] = value
			}
		}
		return column
	}
	for _, port := range e.inputPorts {
		columns[port.Name] = pick(e.inputs.Variable(port.Name))
	}
	for i := range e.targetPorts {
		columns[targetInput(i)], columns[factorInput(i)] = pick(e.target(i)), e.factors(i)
	}
	if len(e.penalties) > 0 {
		columns[scoredInput] = slices.Repeat([]float64{1}, e.count())
	}
	return columns
}

func (c *compiled) Draw(_ []float64, round fit.Round) (bool, error) {
	c.round = round
	return c.examples.count() > roundBatches*c.batchTiles*c.training.TileSize(), nil
}

func (c *compiled) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	tiles := c.batchTiles
	if !c.round.Stochastic {
		tiles, step = roundBatches*tiles, c.round.Index
	}
	if tiles*c.training.TileSize() >= c.examples.count() {
		step = 0
	}
	scale, targets := 1/float64(c.training.SetWindow(step*tiles, tiles)), c.examples.termCount()
	c.trainer.Run(parameters)
	floats.ScaleTo(gradient, scale, c.training.Totals()[targets:])
	return scale * floats.Sum(c.training.Totals()[:targets]), nil
}

func (c *compiled) Score(parameters []float64) (float64, error) {
	c.scorer.Run(parameters)
	return floats.Sum(c.scoring.Totals()) / float64(c.held), nil
}

func (c *compiled) Blame() string {
	return c.examples.blame(c.training.Totals()[:c.examples.termCount()])
}

// pulledBack is the loss of a model that gives vector-Jacobian products. It sees all
// the data at each step, with its dimensions intact, since it need not work point by point.
type pulledBack struct {
	ctx                  context.Context
	model                plugins.Pullback
	weights              *fit.Weights
	training, validation *examples
	// started says that the model has been run with success.
	started bool
}

func (*pulledBack) Draw([]float64, fit.Round) (bool, error) { return false, nil }

func (p *pulledBack) misfit(parameters []float64, on *examples, sensitivity *plugins.Dataset) (float64, error) {
	if err := p.weights.Set(p.ctx, parameters); err != nil {
		return 0, err
	}
	return on.misfit(p.ctx, p.model, sensitivity)
}

func (p *pulledBack) Evaluate(parameters, gradient []float64, _ int) (float64, error) {
	sensitivity := plugins.NewDataset()
	loss, err := p.misfit(parameters, p.training, sensitivity)
	if p.started && errors.Is(err, fit.ErrDiverged) {
		return math.NaN(), nil // the optimiser steps back
	} else if err != nil {
		return 0, err
	}
	p.started = true
	changes, _, err := p.model.Pullback(p.ctx, p.training.inputs, sensitivity)
	if err == nil {
		_, err = p.weights.Flatten(changes, gradient[:0])
	}
	return loss, err
}

func (p *pulledBack) Score(parameters []float64) (float64, error) {
	return p.misfit(parameters, p.validation, nil)
}

func (p *pulledBack) Blame() string {
	return "the error in " + dsl.Listing(plugins.PortNames(p.training.targetPorts))
}
