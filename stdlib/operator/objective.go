package operator

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// smallestNorm is the least share of the mean norm that a sample's error is divided by, so that a field of zeros does not swamp the rest.
const smallestNorm = 0.01

// norm is the L2 norm of a field or, with slopes, the H1 norm on a domain whose sides have the length one. It skips gaps.
type norm struct {
	axes   []axis
	data   *samples
	slopes bool
	// ofTargets holds the norm of each output in each sample.
	ofTargets [][]float64
}

func newNorm(axes []axis, data *samples, slopes bool) *norm {
	n, ignored := &norm{axes: axes, data: data, slopes: slopes}, make([]float64, data.points)
	for _, target := range data.targets {
		norms := make([]float64, data.count)
		for sample := range norms {
			norms[sample] = n.of(data.field(target, sample), ignored)
		}
		least := smallestNorm * floats.Sum(norms) / float64(data.count)
		if least == 0 {
			least = math.Sqrt(float64(data.points))
		}
		for sample := range norms {
			norms[sample] = max(norms[sample], least)
		}
		n.ofTargets = append(n.ofTargets, norms)
	}
	return n
}

// of gives the norm, and writes the gradient of half its square.
func (n *norm) of(field, gradient []float64) float64 {
	var square float64
	for i, value := range field {
		if gradient[i] = 0; !math.IsNaN(value) {
			square, gradient[i] = square+value*value, value
		}
	}
	if !n.slopes {
		return math.Sqrt(square)
	}
	stride := len(field)
	for a, l := range n.data.lines {
		block, weight := stride, 1/(l.step*l.step)
		stride /= l.count
		// differences takes the points from first up to last, each with the point that lies ahead of it by a distance.
		differences := func(first, last, ahead int) {
			for i := first; i < last; i++ {
				if rise := field[i+ahead] - field[i]; !math.IsNaN(rise) {
					square += weight * rise * rise
					gradient[i+ahead] += weight * rise
					gradient[i] -= weight * rise
				}
			}
		}
		for start := 0; start < len(field); start += block {
			if differences(start, start+block-stride, stride); n.axes[a].Periodic {
				differences(start, start+stride, block-stride)
			}
		}
	}
	return math.Sqrt(square)
}

// task says what to fit a model to, and how.
type task struct {
	data              *samples
	training, checked []int
	batch, seed       int
	slopes            bool
}

// objective is the mean, over samples and outputs, of the error's norm over the target's.
type objective[T kernel.Float] struct {
	task
	net         network[T]
	scales      []scaler
	loss, score *norm
	stochastic  bool
	// errors and pulls are working memory for each slot.
	errors, pulls [][]float64
	// order is the training samples as shuffled for an epoch.
	order []int
	epoch int
}

func newObjective[T kernel.Float](c *config, t task, pool *compute.Pool) (fit.Objective, error) {
	net, err := newNetwork[T](c, t.data, t.batch, pool)
	if err != nil {
		return nil, err
	}
	o := &objective[T]{task: t, net: net, scales: c.OutputScales, loss: newNorm(c.Axes, t.data, t.slopes), score: newNorm(c.Axes, t.data, false), epoch: -1}
	for range net.capacity() {
		o.errors, o.pulls = append(o.errors, make([]float64, t.data.points)), append(o.pulls, make([]float64, t.data.points))
	}
	return o, nil
}

// Draw implements fit.Objective. Adam sees a batch at each step, and the other optimisers every sample.
func (o *objective[T]) Draw(_ []float64, round fit.Round) (changed bool, err error) {
	changed, o.stochastic = o.stochastic != round.Stochastic, round.Stochastic
	return changed, nil
}

func (o *objective[T]) batchAt(step int) []int {
	if !o.stochastic {
		return o.training
	}
	batch := make([]int, o.batch)
	for i := range batch {
		seen := step*o.batch + i
		if epoch := seen / len(o.training); epoch != o.epoch {
			o.epoch, o.order = epoch, seeded.New(o.seed, "epoch", epoch).Perm(len(o.training))
		}
		batch[i] = o.training[o.order[seen%len(o.training)]]
	}
	return batch
}

// Evaluate implements fit.Objective.
func (o *objective[T]) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	return o.mean(o.loss, o.batchAt(step), parameters, gradient), nil
}

// Score implements fit.Objective. It is the square of the relative L2 error, whatever the loss.
func (o *objective[T]) Score(parameters []float64) (float64, error) {
	mean := o.mean(o.score, o.checked, parameters, nil)
	return mean * mean, nil
}

// Blame implements fit.Objective.
func (o *objective[T]) Blame() string { return "the relative error" }

func (o *objective[T]) mean(measure *norm, batch []int, parameters, gradient []float64) (mean float64) {
	o.net.setWeights(parameters)
	share, parts, first := 1/float64(len(batch)*len(o.data.targets)), make([]float64, o.net.capacity()), true
	for chunk := range slices.Chunk(batch, len(parts)) {
		o.net.forward(chunk, func(slot int) { parts[slot] = o.misfit(measure, slot, chunk[slot], share) })
		if mean += floats.Sum(parts[:len(chunk)]); gradient != nil {
			o.net.backward(len(chunk), gradient, first)
		}
		first = false
	}
	return mean
}

// misfit gives a sample's part of the mean, and seeds the backward pass.
func (o *objective[T]) misfit(measure *norm, slot, sample int, share float64) (part float64) {
	errors, pulls := o.errors[slot], o.pulls[slot]
	for index, scale := range o.scales {
		target := o.data.field(o.data.targets[index], sample)
		for i, value := range o.net.output(slot, index) {
			if value-value != 0 { // which the norm would take for a gap
				return math.NaN()
			}
			errors[i] = scale.Mean + scale.Deviation*float64(value) - target[i]
		}
		size, weight := measure.of(errors, pulls), share/measure.ofTargets[index][sample]
		if part += weight * size; size > 0 {
			floats.Scale(weight*scale.Deviation/size, pulls)
		}
		convert(o.net.seed(slot, index), pulls)
	}
	return part
}
