package spectral

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// modes are the Fourier modes of real fields, in row-major order. Along each axis they run from
// -highest to highest, except along the first, where the negative ones are implied.
type modes struct {
	axes           []dsl.Axis
	highest, shape []int
	count          int
}

func newModes(axes []dsl.Axis, cells []int) *modes {
	m := &modes{axes: axes}
	for _, n := range cells {
		m.highest, m.shape = append(m.highest, n/2), append(m.shape, n/2*2+1)
	}
	m.shape[0] = m.highest[0] + 1
	m.count = plugins.SizeOf(m.shape)
	return m
}

// number is how many waves the i-th mode of an axis has along it.
func (m *modes) number(axis, i int) int { return i + m.highest[axis] + 1 - m.shape[axis] }

func (m *modes) numbers(mode int) (numbers orders) {
	for axis, length := range slices.Backward(m.shape) {
		numbers[axis], mode = m.number(axis, mode%length), mode/length
	}
	return numbers
}

// symbol is what a derivative multiplies a mode by.
func (m *modes) symbol(numbers, derivative orders) complex128 {
	factor := complex(1, 0)
	for axis, along := range m.axes {
		for range derivative[axis] {
			factor *= complex(0, 2*math.Pi*float64(numbers[axis])/along.Length())
		}
	}
	return factor
}

// symmetrise keeps the modes that do not vary along the first axis those of a real field.
// What it removes is invisible to the nonlinear terms, so an unstable linear part would grow it without bound.
func (m *modes) symmetrise(spectra []complex128, lanes int) {
	plane := m.count / m.shape[0]
	for spectrum := range slices.Chunk(spectra, m.count*lanes) {
		for i := range (plane + 1) / 2 {
			for lane := range lanes {
				a, b := &spectrum[i*lanes+lane], &spectrum[(plane-1-i)*lanes+lane]
				mean := (*a + cmplx.Conj(*b)) * 0.5
				*a, *b = mean, cmplx.Conj(mean)
			}
		}
	}
}

// mesh is evenly spaced points at which fields are evaluated. Arrays on it, and
// spectra, lie one after another, and hold the members of a group side by side in lanes.
type mesh struct {
	*modes
	points [][]float64
	sizes  []int
	ffts   []*fft
	// folded, if set, is the faster transform for a few lines in one dimension.
	folded *fft
}

// newMesh lays the given numbers of points from the first of the cells on.
func newMesh(m *modes, cells [][]float64, sizes []int) (_ *mesh, err error) {
	g := &mesh{modes: m, sizes: sizes}
	for i, axis := range m.axes {
		points := slices.Clone(cells[i][:min(sizes[i], len(cells[i]))])
		if len(points) < sizes[i] || sizes[i] > 2*m.highest[i]+1 {
			points = make([]float64, sizes[i])
			for j := range points {
				points[j] = axis.Low + math.Mod(cells[i][0]-axis.Low+axis.Length()*float64(j)/float64(sizes[i]), axis.Length())
			}
		}
		transform, err := newFFT(sizes[i], width)
		if err != nil {
			return nil, err
		}
		g.points, g.ffts = append(g.points, points), append(g.ffts, transform)
	}
	if len(sizes) == 1 && foldable(sizes[0]) {
		g.folded, err = newFolded(sizes[0])
	}
	return g, err
}

// share turns a sum over the points into a mode's amplitude. Two modes that the points cannot tell apart get half each.
func (g *mesh) share(numbers orders) complex128 {
	share := 1.0
	for axis, size := range g.sizes {
		if share /= float64(size); 2*max(numbers[axis], -numbers[axis]) == size {
			share /= 2
		}
	}
	return complex(share, 0)
}

// transformer moves arrays between a mesh and its modes. One goroutine at a time may use it.
type transformer struct {
	*mesh
	lanes   int
	pool    *compute.Pool
	between [2][]complex128
}

// fewLines is the most lines that are faster done one by one.
const fewLines = 5

// lines calls do for each block of lines along an axis, with where they start among the points and among the modes.
// The axes before it are in modes, and those after it in points.
func (t *transformer) lines(axis, arrays int, do func(f *fft, b *block, points, modes []int, stride int)) {
	inner := plugins.SizeOf(t.sizes[axis+1:]) * t.lanes
	count, f := arrays*plugins.SizeOf(t.shape[:axis])*inner, t.ffts[axis]
	if t.folded != nil && count <= fewLines {
		f = t.folded
	}
	t.pool.Do((count+f.lanes-1)/f.lanes, func(_, task int) {
		var points, modes [width]int
		used := min(f.lanes, count-task*f.lanes)
		for i := range used {
			line := task*f.lanes + i
			points[i], modes[i] = line/inner*t.sizes[axis]*inner+line%inner, line/inner*t.shape[axis]*inner+line%inner
		}
		b := f.blocks.Get().(*block)
		clear(b.halves[0])
		do(f, b, points[:used], modes[:used], inner)
		f.blocks.Put(b)
	})
}

// partial is room for arrays whose axes up to the given one are in modes. After the last axis, that is the spectra.
func (t *transformer) partial(axis, arrays int, spectra []complex128) []complex128 {
	if axis == len(t.sizes)-1 {
		return spectra
	}
	size := arrays * plugins.SizeOf(t.shape[:axis+1]) * plugins.SizeOf(t.sizes[axis+1:]) * t.lanes
	t.between[axis] = slices.Grow(t.between[axis][:0], size)[:size]
	return t.between[axis]
}

func (t *transformer) row(axis, mode int) int {
	number := t.number(axis, mode)
	if number < 0 {
		return number + t.sizes[axis]
	}
	return number
}

// analyse sums the values against each mode. It is the transpose of synthesise, if the implied modes are counted.
func (t *transformer) analyse(spectra []complex128, values []float64) {
	arrays := len(spectra) / (t.count * t.lanes)
	var from []complex128
	for axis := range t.ffts {
		to := t.partial(axis, arrays, spectra)
		t.lines(axis, arrays, func(f *fft, b *block, points, modes []int, stride int) {
			re, im := b.parts(0)
			for i := range f.length {
				re, im, at := re[i*f.lanes:][:len(points)], im[i*f.lanes:][:len(points)], i*stride
				if axis == 0 {
					for lane, start := range points {
						re[lane] = values[start+at]
					}
					continue
				}
				for lane, start := range points {
					re[lane], im[lane] = real(from[start+at]), imag(from[start+at])
				}
			}
			re, im = f.run(b, len(points))
			for i := range t.shape[axis] {
				row := t.row(axis, i) * f.lanes
				for lane, start := range modes {
					to[start+i*stride] = complex(re[row+lane], im[row+lane])
				}
			}
		})
		from = to
	}
}

// synthesise evaluates Fourier series at the points. Swapping the real and imaginary parts turns the transform round.
func (t *transformer) synthesise(values []float64, spectra []complex128) {
	arrays, from := len(spectra)/(t.count*t.lanes), spectra
	for axis := range slices.Backward(t.ffts) {
		var to []complex128
		if axis > 0 {
			to = t.partial(axis-1, arrays, nil)
		}
		t.lines(axis, arrays, func(f *fft, b *block, points, modes []int, stride int) {
			im, re := b.parts(0)
			for i := range t.shape[axis] {
				row, weight := t.row(axis, i)*f.lanes, 1.0
				if axis == 0 && i > 0 {
					weight = 2
				}
				for lane, start := range modes {
					re[row+lane] += weight * real(from[start+i*stride])
					im[row+lane] += weight * imag(from[start+i*stride])
				}
			}
			im, re = f.run(b, len(points))
			for i := range f.length {
				re, im, at := re[i*f.lanes:][:len(points)], im[i*f.lanes:][:len(points)], i*stride
				if axis == 0 {
					for lane, start := range points {
						values[start+at] = re[lane]
					}
					continue
				}
				for lane, start := range points {
					to[start+at] = complex(re[lane], im[lane])
				}
			}
		})
		from = to
	}
}
