package operator

import (
	"errors"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Counts of hidden values: what the samples that run together should stay within, and the most for one sample.
const (
	valuesAtOnce    = 1 << 27
	maxSampleValues = 1 << 30
)

// fno runs an FNO on a chunk of samples. Threads take turns at sharing out the samples and the modes,
// so that each sum is taken in one order, and a mode's weights are read once for the whole chunk.
type fno[T kernel.Float] struct {
	*plan
	config *config
	data   *samples
	pool   *compute.Pool

	forwards, backwards, mixes, unmixes []*kernel.Kernel[T]

	slots                                                       []slot[T]
	spectra, weights, transposes, spectral, transforming, gains []T
	scratches                                                   [compute.MaxThreads][]T
	// source is the vector of weights, and stale says that spectral has yet to be copied from it.
	source []float64
	stale  bool
}

// slot is the memory of one sample of a chunk.
type slot[T kernel.Float] struct{ sample, gradient []T }

func convert[To, From kernel.Float](to []To, from []From) []To {
	to = to[:len(from)]
	for i, value := range from {
		to[i] = To(value)
	}
	return to
}

func accumulate[T kernel.Float](to []float64, from []T) {
	for i, value := range from[:len(to)] {
		to[i] += float64(value)
	}
}

func newFNO[T kernel.Float](c *config, data *samples, batch int, pool *compute.Pool) (*fno[T], error) {
	p := newPlan(c, data)
	if err := checkValues(p.points, p.sampleSize); err != nil {
		return nil, err
	}
	p.slotCount = max(1, min(batch, data.count, valuesAtOnce/(int(p.sampleSize)+p.spectraSize())))
	n := &fno[T]{plan: p, config: c, data: data, pool: pool, spectra: kernel.Aligned[T](p.slotCount*p.spectraSize() + overhang),
		weights: kernel.Aligned[T](p.pointwise), transposes: kernel.Aligned[T](p.pointwise), spectral: kernel.Aligned[T](p.total - p.pointwise),
		transforming: convert(make([]T, len(p.tables)), p.tables), gains: convert(make([]T, p.modes), c.gains(data.lines))}
	positions := c.positions(data)
	for range p.slotCount {
		s := slot[T]{kernel.Aligned[T](int(p.sampleSize)), kernel.Aligned[T](p.pointwise)}
		for i, feature := range positions {
			convert(n.channel(s, p.features, len(c.Inputs)+i), feature)
		}
		fill(n.channel(s, p.features, p.lift.rows-1), 1)
		n.slots = append(n.slots, s)
	}
	var errs []error
	compile := func(count int, steps func(layer int) []kernel.Step) (kernels []*kernel.Kernel[T]) {
		for layer := range count {
			k, err := kernel.Compile[T](kernel.Options{FlushSubnormals: true}, steps(layer)...)
			kernels, errs = append(kernels, k), append(errs, err)
		}
		return kernels
	}
	n.forwards, n.mixes = compile(p.depth+1, p.forwardSteps), compile(p.depth, p.mixSteps)
	if data.targets != nil {
		n.backwards, n.unmixes = compile(p.depth+1, p.backwardSteps), compile(p.depth, p.unmixSteps)
	}
	return n, errors.Join(errs...)
}

func transpose[T kernel.Float](to, weights []T, layers []dense) {
	for _, d := range layers {
		for row := range d.rows {
			for col, value := range weights[d.matrix+row*d.cols:][:d.cols] {
				to[d.matrix+col*d.rows+row] = value
			}
		}
	}
}

func total[T kernel.Float](values []T) (sum float64) {
	for _, value := range values {
		sum += float64(value)
	}
	return sum
}

func checkValues(points int, values arena) error {
	if values > maxSampleValues {
		return dsl.Errorf("data", "a grid of %d points needs %d hidden values, above the limit of %d", points, values, maxSampleValues)
	}
	return nil
}

func fill[T kernel.Float](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

func (n *fno[T]) channel(s slot[T], offset, index int) []T {
	return s.sample[offset+index*n.points:][:n.points]
}

func (n *fno[T]) capacity() int              { return n.slotCount }
func (n *fno[T]) output(slot, index int) []T { return n.channel(n.slots[slot], n.outputs, index) }
func (n *fno[T]) seed(slot, index int) []T   { return n.channel(n.slots[slot], n.seeds, index) }

func (n *fno[T]) setWeights(weights []float64) {
	n.source, n.stale = weights, true
	transpose(n.transposes, convert(n.weights, weights[:n.pointwise]), n.layers)
}

func (n *fno[T]) scratch(thread int) []T {
	if n.scratches[thread] == nil {
		n.scratches[thread] = kernel.Aligned[T](int(n.scratchSize))
	}
	return n.scratches[thread]
}

func (n *fno[T]) onSample(k *kernel.Kernel[T], thread, slot int) {
	k.Run(n.slots[slot].sample, n.spectra[slot*n.spectraSize():], n.scratch(thread), n.weights, n.transposes, n.slots[slot].gradient, n.transforming)
}

func (n *fno[T]) onMode(k *kernel.Kernel[T], thread, layer, mode int, refresh bool) (matrix []T) {
	matrix = n.spectral[(layer*n.modes+mode)*n.perMode:][:n.perMode]
	if refresh {
		convert(matrix, n.mode(n.source, layer, mode))
	}
	k.Run(matrix, n.spectra[mode*2*n.width:], n.scratch(thread), n.gains[mode:])
	return matrix
}

// load starts a slot on a sample.
func (n *fno[T]) load(slot, sample int) {
	for i, scale := range n.config.InputScales {
		feature, factor := n.channel(n.slots[slot], n.features, i), 1/scale.Deviation
		for p, value := range n.data.field(n.data.inputs[i], sample) {
			feature[p] = T((value - scale.Mean) * factor)
		}
	}
	for o := range n.last.rows {
		fill(n.output(slot, o), n.weights[n.last.bias+o])
	}
}

func (n *fno[T]) forward(chunk []int, done func(slot int)) {
	for layer, k := range n.forwards {
		n.pool.Do(len(chunk), func(thread, slot int) {
			if layer == 0 {
				n.load(slot, chunk[slot])
			}
			if n.onSample(k, thread, slot); layer == n.depth {
				done(slot)
			}
		})
		if layer < n.depth {
			n.pool.Do(n.modes, func(thread, mode int) { n.onMode(n.mixes[layer], thread, layer, mode, n.stale) })
		}
	}
	n.stale = false
}

func (n *fno[T]) backward(count int, gradient []float64, first bool) {
	clear(n.spectra[count*n.spectraSize():]) // idle slots must add nothing
	for layer := n.depth; layer >= 0; layer-- {
		if layer < n.depth {
			n.pool.Do(n.modes, func(thread, mode int) {
				if part := n.onMode(n.unmixes[layer], thread, layer, mode, false); first {
					convert(n.mode(gradient, layer, mode), part)
				} else {
					accumulate(n.mode(gradient, layer, mode), part)
				}
			})
		}
		n.pool.Do(count, func(thread, slot int) { n.onSample(n.backwards[layer], thread, slot) })
	}
	if n.stale = true; first {
		clear(gradient[:n.pointwise])
	}
	for slot, s := range n.slots[:count] {
		accumulate(gradient[:n.last.bias], s.gradient)
		for o := range n.last.rows {
			gradient[n.last.bias+o] += total(n.seed(slot, o))
		}
	}
}
