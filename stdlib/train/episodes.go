package train

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
)

const defaultEpisodes, scoredEpisodes = 32, 512

// episodes is the loss of a neural process on some examples. An episode is a few points of one task in a
// random order, which lie along a lane of a scan. Each but the first is scored with those before it as the context.
type episodes struct {
	examples     *examples
	scan         compute.Scan
	columns      map[string][]float64
	tasks        [][]int
	lanes, count int
	rows         []int
	buffer, sums []float64
}

func newEpisodes(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, e *examples, lanes int, trains bool) (p *episodes, err error) {
	p = &episodes{examples: e, columns: e.columns(), lanes: lanes, sums: make([]float64, e.termCount())}
	if p.tasks, err = e.byTask(func(at int) bool {
		return !slices.ContainsFunc(e.targetPorts, func(port plugins.Port) bool { return math.IsNaN(e.targets.Variable(port.Name).Values[at]) })
	}); err != nil {
		return nil, err
	}
	g, spec := graph.New(), compute.ScanSpec{Lanes: lanes}
	tensors, trained := weights.Declare(g)
	if trains {
		spec.Trained = trained
	}
	if spec.Sums, err = e.terms(g, model, tensors, g.Input); err != nil {
		return nil, err
	}
	if p.scan, err = compute.CompileScan(g, spec, fit.Options(settings)); err != nil {
		return nil, err
	}
	p.buffer = make([]float64, model.Signature().Context+1)
	return p, p.scan.SetSteps(len(p.buffer), 0)
}

func (p *episodes) load(stream uint64) {
	rng, factors := rand.New(rand.NewPCG(uint64(p.examples.seed), stream)), p.examples.factorInputs()
	p.count = 0
	for lane := range p.lanes {
		p.rows = drawSome(p.rows, p.tasks[rng.IntN(len(p.tasks))], len(p.buffer), rng)
		p.count += len(p.rows) - 1
		for name, column := range p.columns {
			for step := range p.buffer {
				p.buffer[step] = column[p.rows[min(step, len(p.rows)-1)]]
			}
			if slices.Contains(factors, name) {
				p.buffer[0] = 0
				clear(p.buffer[len(p.rows):])
			}
			p.scan.Set(name, lane, p.buffer)
		}
	}
}

func (p *episodes) loss(pool *compute.Pool, parameters []float64) float64 {
	p.scan.Run(pool, parameters)
	clear(p.sums)
	for lane := range p.lanes {
		for i := range p.sums {
			p.sums[i] += p.scan.Sum(i, lane) / float64(p.count)
		}
	}
	return floats.Sum(p.sums)
}

// process trains on fresh episodes, and scores on fixed ones.
type process struct {
	training, held *episodes
	pool           *compute.Pool
}

func newProcess(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (p *process, err error) {
	p, settings = &process{pool: pool}, inSingle(settings, len(weights.Vector()))
	if p.training, err = newEpisodes(settings, model, weights, training, min(cmp.Or(settings.Int("batch"), defaultEpisodes), 1<<14), true); err != nil {
		return nil, err
	}
	if p.held, err = newEpisodes(settings, model, weights, validation, scoredEpisodes, false); err != nil {
		return nil, err
	}
	p.held.load(0)
	return p, nil
}

func (*process) Draw([]float64, fit.Round) (bool, error) { return true, nil }

func (p *process) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	p.training.load(uint64(step + 1))
	loss := p.training.loss(p.pool, parameters)
	floats.ScaleTo(gradient, 1/float64(p.training.count), p.training.scan.Gradient())
	clip(gradient)
	return loss, nil
}

func (p *process) Score(parameters []float64) (float64, error) {
	return p.held.loss(p.pool, parameters), nil
}

func (p *process) Blame() string { return p.training.examples.blame(p.training.sums) }
