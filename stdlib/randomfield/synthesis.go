package randomfield

import (
	"context"
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/internal/tasks"
)

// basis turns `in` coefficients along one axis into `out` values: they are spread around a circle, whose Fourier series is summed.
type basis struct {
	in, circle, out int
	// distinct is the number of amplitudes. Modes beyond it mirror those below.
	distinct int
	spread   func(circle, modes []complex128)
}

func fourierBasis(circle, out int) basis {
	return basis{in: circle, circle: circle, out: out, distinct: circle/2 + 1, spread: func(circle, modes []complex128) { copy(circle, modes) }}
}

// evenBasis transforms an even sequence, given and returned by its first half.
func evenBasis(circle int) basis {
	return basis{in: circle/2 + 1, circle: circle, out: circle/2 + 1, spread: func(circle, half []complex128) {
		for i := range circle {
			circle[i] = half[min(i, len(circle)-i)]
		}
	}}
}

// amplitude is the place of a mode's amplitude.
func (b *basis) amplitude(mode int) int {
	if mode >= b.distinct {
		return b.in - mode
	}
	return mode
}

// spectrum is a field as a sum of independent modes.
type spectrum struct {
	bases []basis
	// amplitudes are the standard deviations of the distinct modes, in row-major order.
	amplitudes []float64
}

// draw fills values with realisations. Complex noise gives two at a time. Each line of
// noise has a stream of its own, so the threads may share out the work in any way.
func (s *spectrum) draw(ctx context.Context, values []float64, seed int, mean float64, host plugins.Host) error {
	points := 1
	for _, b := range s.bases {
		points *= b.out
	}
	count, threads := len(values)/points, host.Threads()
	pairs := (count + 1) / 2
	teams := min(threads, pairs)
	if points > 1<<20 {
		teams = 1 // one large field keeps all threads busy, in less memory
	}
	syntheses := make([]*synthesis, teams)
	return tasks.Share(teams, pairs, func(team, pair int) error {
		if syntheses[team] == nil {
			syntheses[team] = newSynthesis(s.bases, threads/teams)
		}
		both := syntheses[team].run(ctx, func(line int, into []complex128) { s.noise(seed, pair, line, into) })
		first, second := values[2*pair*points:], values[(2*pair+1)*points:]
		for i, value := range both {
			if first[i] = mean + real(value); len(second) > 0 {
				second[i] = mean + imag(value)
			}
		}
		if team == 0 && pair*100/pairs != (pair+teams)*100/pairs {
			host.Progress(plugins.Progress{Done: 2 * pair, Total: count})
		}
		return ctx.Err()
	})
}

// noise draws the coefficients of one line along the last axis.
func (s *spectrum) noise(seed, pair, line int, into []complex128) {
	random, last := seeded.New(seed, "field", pair, line), &s.bases[len(s.bases)-1]
	start, stride := 0, last.distinct
	for axis := len(s.bases) - 2; axis >= 0; axis-- {
		b := &s.bases[axis]
		start += b.amplitude(line%b.in) * stride
		line, stride = line/b.in, stride*b.distinct
	}
	for mode := range into {
		amplitude := s.amplitudes[start+last.amplitude(mode)]
		into[mode] = complex(amplitude*random.NormFloat64(), amplitude*random.NormFloat64())
	}
}

// synthesis applies a basis along each axis, from the last to the first. Each pass keeps only the values
// that are wanted, so the whole of a padded grid is never held.
type synthesis struct {
	bases []basis
	// passes holds the result of each axis's pass, and workers its scratch for each thread.
	passes  [][]complex128
	workers [][]*worker
}

// batch is how many neighbouring lines are moved together, so that each cache line is used whole.
const batch = 8

type worker struct {
	lines  []complex128
	circle []complex128
	sum    func([]complex128)
}

func newSynthesis(bases []basis, threads int) *synthesis {
	s := &synthesis{bases: bases}
	for axis := range bases {
		before, after := s.around(axis)
		s.passes, s.workers = append(s.passes, make([]complex128, before*bases[axis].out*after)), append(s.workers, make([]*worker, threads))
	}
	return s
}

// around counts the points of the axes still to be done, and of those done already.
func (s *synthesis) around(axis int) (before, after int) {
	before, after = 1, 1
	for i, b := range s.bases {
		if i < axis {
			before *= b.in
		} else if i > axis {
			after *= b.out
		}
	}
	return before, after
}

// run takes its coefficients from source, a line of the last axis at a time. The result lasts until the next run.
func (s *synthesis) run(ctx context.Context, source func(line int, into []complex128)) []complex128 {
	for axis := len(s.bases) - 1; axis >= 0; axis-- {
		b := s.bases[axis]
		before, after := s.around(axis)
		batches, room := (after+batch-1)/batch, max(b.in, b.out)
		tasks.Share(len(s.workers[axis]), before*batches, func(thread, item int) error {
			if s.workers[axis][thread] == nil {
				s.workers[axis][thread] = &worker{make([]complex128, min(batch, after)*room), make([]complex128, b.circle), fourierSum(b.circle)}
			}
			w, row, column := s.workers[axis][thread], item/batches, item%batches*batch
			width := min(batch, after-column)
			if axis == len(s.bases)-1 {
				source(row, w.lines[:b.in])
			} else {
				for i := range b.in {
					for j, value := range s.passes[axis+1][(row*b.in+i)*after+column:][:width] {
						w.lines[j*room+i] = value
					}
				}
			}
			for j := range width {
				b.spread(w.circle, w.lines[j*room:][:b.in])
				w.sum(w.circle)
				copy(w.lines[j*room:], w.circle[:b.out])
			}
			for i := range b.out {
				into := s.passes[axis][(row*b.out+i)*after+column:][:width]
				for j := range into {
					into[j] = w.lines[j*room+i]
				}
			}
			return ctx.Err()
		})
	}
	return s.passes[0]
}

// fourierSum gives a function that replaces n coefficients by the sum of their Fourier series.
func fourierSum(n int) func([]complex128) {
	rough := n
	for factor := 2; factor < 32; factor++ {
		for rough%factor == 0 {
			rough /= factor
		}
	}
	if rough == 1 {
		fft := fourier.NewCmplxFFT(n)
		return func(values []complex128) { fft.Sequence(values, values) }
	}
	// A large prime factor would cost its square, so the sum is written as a convolution (Bluestein).
	size := smoothAbove(2*n - 1)
	fft, chirp, filter, work := fourier.NewCmplxFFT(size), make([]complex128, n), make([]complex128, size), make([]complex128, size)
	for i := range chirp {
		chirp[i] = cmplx.Rect(1, math.Pi*float64(i*i%(2*n))/float64(n))
		filter[i] = cmplx.Conj(chirp[i]) / complex(float64(size), 0)
		filter[(size-i)%size] = filter[i]
	}
	fft.Coefficients(filter, filter)
	return func(values []complex128) {
		clear(work)
		for i, value := range values {
			work[i] = value * chirp[i]
		}
		for i, value := range fft.Coefficients(work, work) {
			work[i] = value * filter[i]
		}
		for i, value := range fft.Sequence(work, work)[:n] {
			values[i] = value * chirp[i]
		}
	}
}
