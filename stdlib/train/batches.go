package train

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// batches is the loss of a model that works point by point, on points that are picked anew for each use, with fresh noise for any dropout.
type batches struct {
	examples    *examples
	program     compute.Program
	runner      *compute.Runner
	all, picked map[string][]float64
	count       int
	noisy       bool
}

// newBatches takes the examples with their columns, which several may share.
func newBatches(options compute.Options, model plugins.Differentiable, weights *fit.Weights, e *examples, columns map[string][]float64, pool *compute.Pool) (*batches, error) {
	g, b := graph.New(), &batches{examples: e, all: columns, picked: map[string][]float64{}, noisy: model.Signature().Dropout}
	if b.noisy {
		g.Input(sequence.Noise)
	}
	tensors, trained := weights.Declare(g)
	terms, err := e.terms(g, model, tensors, g.Input)
	if err != nil {
		return nil, err
	}
	b.program, err = compute.Compile(g, fit.SumsAndGradient(g, terms, trained), options)
	b.runner = compute.NewRunner(pool, b.program)
	return b, err
}

// pick chooses points by their places in the examples' list.
func (b *batches) pick(rows []int, rng *rand.Rand) {
	for name, column := range b.all {
		picked := b.picked[name][:0]
		for _, row := range rows {
			picked = append(picked, column[row])
		}
		b.picked[name] = picked
	}
	if b.count = len(rows); b.noisy {
		noise := b.picked[sequence.Noise][:0]
		for range rows {
			noise = append(noise, 1-rng.Float64())
		}
		b.picked[sequence.Noise] = noise
	}
	b.program.SetPoints(b.count, b.picked)
}

func (b *batches) loss(parameters, gradient []float64) float64 {
	b.runner.Run(parameters)
	terms, scale := b.examples.termCount(), 1/float64(b.count)
	floats.ScaleTo(gradient, scale, b.program.Totals()[terms:])
	return scale * floats.Sum(b.program.Totals()[:terms])
}

func (b *batches) Blame() string {
	return b.examples.blame(b.program.Totals()[:b.examples.termCount()])
}

// withDropout is a compiled loss whose steps of Adam silence some units.
type withDropout struct {
	*compiled
	noisy *batches
	rows  []int
}

func newWithDropout(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (*withDropout, error) {
	c, err := newCompiled(settings, model, weights, training, validation, pool)
	if err != nil {
		return nil, err
	}
	d := &withDropout{compiled: c, rows: make([]int, min(c.batchTiles*c.training.TileSize(), training.count()))}
	d.noisy, err = newBatches(fit.Options(settings), model, weights, training, training.columns(), pool)
	return d, err
}

func (d *withDropout) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	if !d.round.Stochastic {
		return d.compiled.Evaluate(parameters, gradient, step)
	}
	for i := range d.rows {
		d.rows[i] = (step*len(d.rows) + i) % d.examples.count()
	}
	d.noisy.pick(d.rows, rand.New(rand.NewPCG(uint64(d.examples.seed), uint64(step))))
	return d.noisy.loss(parameters, gradient), nil
}

func (d *withDropout) Blame() string {
	if d.round.Stochastic {
		return d.noisy.Blame()
	}
	return d.compiled.Blame()
}
