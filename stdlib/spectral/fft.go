package spectral

import (
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/dsp/fourier"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// width is how many lines one transform takes at once, each in a vector lane.
const width = kernel.Pad

// fft is the discrete Fourier transform of one length, with the negative exponent and no scaling.
type fft struct {
	// length is that of a line, and lanes is how many lie side by side.
	length, lanes int
	// passes is nil for a length with a large prime factor, whose lines are done one by one.
	passes   *kernel.Kernel[float64]
	twiddles []float64
	// ends says which half of a block holds the result.
	ends   int
	blocks sync.Pool
	// down and across are set in a transform of one line that is folded into rows of width values.
	down, across *fft
}

// block is working memory: two halves that each hold length rows of real parts, then as many of imaginary parts.
type block struct {
	halves [2][]float64
	single *fourier.CmplxFFT
	line   []complex128
}

// radices factors a length into the sizes of its passes, or gives nil.
func radices(length int, allowed ...int) []int {
	factors := []int{}
	for _, radix := range allowed {
		for ; length%radix == 0; length /= radix {
			factors = append(factors, radix)
		}
	}
	if length > 1 {
		return nil
	}
	return factors
}

// root is the cosine and sine of -k/n of a turn, exact at the quarters.
func root(k, n int) (cosine, sine float64) {
	sine, cosine = math.Sincos(-2 * math.Pi * float64(k%n) / float64(n))
	if 4*k%n == 0 {
		return math.Round(cosine), math.Round(sine)
	}
	return cosine, sine
}

func newFFT(length, lanes int) (_ *fft, err error) {
	f := &fft{length: length, lanes: lanes}
	f.blocks.New = func() any {
		return &block{halves: [2][]float64{kernel.Aligned[float64](2 * length * lanes), kernel.Aligned[float64](2 * length * lanes)}}
	}
	var steps []kernel.Step
	done := 1
	for _, radix := range radices(length, 4, 2, 3, 5, 7) {
		steps = append(steps, f.pass(radix, done))
		done, f.ends = done*radix, 1-f.ends
	}
	if steps != nil {
		f.passes, err = kernel.Compile[float64](kernel.Options{}, steps...)
	}
	return f, err
}

// pass is one step of Stockham's algorithm, which needs no reordering. done is the product of the earlier radices.
func (f *fft) pass(radix, done int) kernel.Map {
	const twiddleBase = 2
	rows, cols, imaginary := f.length/done/radix, done*f.lanes, f.length*f.lanes
	step := kernel.Map{Rows: rows, Cols: cols, Loads: map[sym.Expr]kernel.Ref{}}
	load := func(ref kernel.Ref) sym.Expr {
		name := sym.Var(fmt.Sprint(ref))
		step.Loads[name] = ref
		return name
	}
	times := func(re, im, c, s sym.Expr) (sym.Expr, sym.Expr) {
		return sym.Sub(sym.Mul(c, re), sym.Mul(s, im)), sym.Add(sym.Mul(c, im), sym.Mul(s, re))
	}
	for k := range radix {
		re, im := sym.Zero, sym.Zero
		for j := range radix {
			c, s := root(j*k, radix)
			a, b := times(load(kernel.Ref{Base: f.ends, Offset: j * rows * cols, RowStride: cols}),
				load(kernel.Ref{Base: f.ends, Offset: imaginary + j*rows*cols, RowStride: cols}), sym.Const(c), sym.Const(s))
			re, im = sym.Add(re, a), sym.Add(im, b)
		}
		if at := len(f.twiddles); k > 0 && rows > 1 {
			for row := range rows {
				c, s := root(row*k, rows*radix)
				f.twiddles = append(f.twiddles, c, s)
			}
			re, im = times(re, im, load(kernel.Ref{Base: twiddleBase, Offset: at, RowStride: 2, Broadcast: true}),
				load(kernel.Ref{Base: twiddleBase, Offset: at + 1, RowStride: 2, Broadcast: true}))
		}
		step.Stores = append(step.Stores, kernel.Store{Value: re, To: kernel.Ref{Base: 1 - f.ends, Offset: k * cols, RowStride: radix * cols}},
			kernel.Store{Value: im, To: kernel.Ref{Base: 1 - f.ends, Offset: imaginary + k*cols, RowStride: radix * cols}})
	}
	return step
}

// foldable reports whether newFolded takes a length.
func foldable(length int) bool {
	return length%width == 0 && radices(length, 2, 3, 5, 7) != nil && length > width
}

// newFolded transforms a single line, which would leave most lanes idle: down the columns of its rows, then across them.
func newFolded(length int) (f *fft, err error) {
	rows := length / width
	f = &fft{length: length, lanes: 1}
	if f.down, err = newFFT(rows, width); err != nil {
		return nil, err
	}
	f.blocks.New = f.down.blocks.New
	for i := range length {
		c, s := root(i/width*(i%width), length)
		f.twiddles = append(f.twiddles, c, s)
	}
	f.across, err = newFFT(width, kernel.Padded(rows))
	return f, err
}

func (f *fft) runFolded(b *block) (re, im []float64) {
	re, im = f.down.run(b, width)
	turned, rows, lanes := f.across.blocks.Get().(*block), f.down.length, f.across.lanes
	defer f.across.blocks.Put(turned)
	turnedRe, turnedIm := turned.parts(0)
	for i := range re {
		c, s, at := f.twiddles[2*i], f.twiddles[2*i+1], i%width*lanes+i/width
		turnedRe[at], turnedIm[at] = c*re[i]-s*im[i], c*im[i]+s*re[i]
	}
	turnedRe, turnedIm = f.across.run(turned, lanes)
	for k := range width {
		copy(re[k*rows:][:rows], turnedRe[k*lanes:])
		copy(im[k*rows:][:rows], turnedIm[k*lanes:])
	}
	return re, im
}

func (b *block) parts(half int) (re, im []float64) {
	values := b.halves[half]
	return values[:len(values)/2], values[len(values)/2:]
}

// run transforms the first lines of a block's first half.
func (f *fft) run(b *block, lines int) (re, im []float64) {
	if f.down != nil {
		return f.runFolded(b)
	}
	if re, im = b.parts(f.ends); f.passes != nil {
		f.passes.Run(b.halves[0], b.halves[1], f.twiddles)
		return re, im
	}
	if b.single == nil {
		b.single, b.line = fourier.NewCmplxFFT(f.length), make([]complex128, f.length)
	}
	for lane := range lines {
		for i := range b.line {
			b.line[i] = complex(re[i*width+lane], im[i*width+lane])
		}
		for i, value := range b.single.Coefficients(b.line, b.line) {
			re[i*width+lane], im[i*width+lane] = real(value), imag(value)
		}
	}
	return re, im
}
