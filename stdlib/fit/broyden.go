package fit

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// block is the side of the square blocks that the matrix is stored in.
const block = 64

// The padded vectors in broyden.Vectors.
const (
	vectorS = iota
	vectorHy
	vectorP
	vectorQ
	vectorGradient
	vectorCount
)

// broyden is the self-scaled Broyden estimate (Al-Baali 1998; for PINNs, Urban et al. 2025).
//
// The matrix is too large for the fast caches, so each step makes one pass over
// its lower half: an update waits, and is made during the next product.
type broyden struct {
	Size int
	// Blocks are those on and below the diagonal, row by row.
	Blocks []float64
	// Vectors ends with the factor of the waiting update, H <- factor H + p s' + q Hy'.
	Vectors []float64

	diagonal, below *kernel.Kernel[float64]
	// sums has, for each row of blocks, what it adds to the product.
	sums    [][]float64
	passRow func(thread, index int)
}

func newBroyden(size int) *broyden {
	b := &broyden{Size: size}
	b.Blocks = kernel.Aligned[float64](b.rows() * (b.rows() + 1) / 2 * block * block)
	b.Vectors = kernel.Aligned[float64](vectorCount*b.padded() + 1)
	b.reset()
	return b
}

func (b *broyden) rows() int { return (b.Size + block - 1) / block }

func (b *broyden) padded() int { return b.rows() * block }

func (b *broyden) vector(which int) []float64 { return b.Vectors[which*b.padded():][:b.Size] }

func (b *broyden) at(row, col int) []float64 { return b.Blocks[(row*(row+1)/2+col)*block*block:] }

func (b *broyden) reset() {
	clear(b.Blocks)
	b.setFactor(1)
	for i := range b.Size {
		b.at(i/block, i/block)[i%block*(block+1)] = 1
	}
}

// setFactor starts a waiting update that only scales the matrix.
func (b *broyden) setFactor(factor float64) {
	clear(b.vector(vectorP))
	clear(b.vector(vectorQ))
	b.Vectors[len(b.Vectors)-1] = factor
}

// The slices that the kernels run on.
const (
	baseBlock = iota
	baseRowVectors
	baseColVectors
	baseColSums
	baseRowSums
	baseFactor
)

func (b *broyden) compile() error {
	step := kernel.Map{Rows: block, Cols: block, Loads: map[sym.Expr]kernel.Ref{}}
	load := func(ref kernel.Ref) sym.Expr {
		e := sym.Var(string(rune('a' + len(step.Loads))))
		step.Loads[e] = ref
		return e
	}
	byRow := func(which int) sym.Expr {
		return load(kernel.Ref{Base: baseRowVectors, Offset: which * b.padded(), RowStride: 1, Broadcast: true})
	}
	byCol := func(which int) sym.Expr { return load(kernel.Ref{Base: baseColVectors, Offset: which * b.padded()}) }
	entries, colSums := kernel.Ref{Base: baseBlock, RowStride: block}, kernel.Ref{Base: baseColSums}
	updated := sym.Sum(sym.Mul(load(kernel.Ref{Base: baseFactor, Broadcast: true}), load(entries)),
		sym.Mul(byRow(vectorP), byCol(vectorS)), sym.Mul(byRow(vectorQ), byCol(vectorHy)))
	step.Stores = []kernel.Store{{Value: updated, To: entries}, {Value: sym.Add(load(colSums), sym.Mul(updated, byRow(vectorGradient))), To: colSums}}
	var errs [2]error
	b.diagonal, errs[0] = kernel.Compile[float64](kernel.Options{}, step)
	// A block below the diagonal also stands for its mirror image.
	step.Stores = append(step.Stores, kernel.Store{Value: sym.Mul(updated, byCol(vectorGradient)), To: kernel.Ref{Base: baseRowSums, RowStride: kernel.Pad}, Sum: true})
	b.below, errs[1] = kernel.Compile[float64](kernel.Options{}, step)

	for row := range b.rows() {
		b.sums = append(b.sums, kernel.Aligned[float64]((row+1)*block+block*kernel.Pad))
	}
	b.passRow = func(_, index int) { b.pass(b.rows() - 1 - index) } // the longest rows first
	return errors.Join(errs[:]...)
}

func (b *broyden) pass(row int) {
	sums, spread := b.sums[row], b.sums[row][(row+1)*block:]
	clear(sums)
	for col := range row + 1 {
		k := b.below
		if col == row {
			k = b.diagonal
		}
		k.Run(b.at(row, col), b.Vectors[row*block:], b.Vectors[col*block:], sums[col*block:], spread, b.Vectors[len(b.Vectors)-1:])
	}
	for i := range block {
		sums[row*block+i] += floats.Sum(spread[i*kernel.Pad:][:kernel.Pad])
	}
}

func (b *broyden) apply(pool *compute.Pool, product, gradient []float64) error {
	if b.passRow == nil {
		if err := b.compile(); err != nil {
			return err
		}
	}
	copy(b.vector(vectorGradient), gradient)
	pool.Do(b.rows(), b.passRow)
	b.setFactor(1)
	clear(product)
	for row, sums := range b.sums {
		length := min((row+1)*block, b.Size)
		floats.Add(product[:length], sums[:length])
	}
	return nil
}

func (b *broyden) learn(pool *compute.Pool, product, gradient []float64, last move) error {
	if err := b.apply(pool, product, gradient); err != nil {
		return err
	}
	// The step was -length times H times the old gradient, so Hy needs no product of its own.
	s, hy := b.vector(vectorS), floats.AddScaledTo(b.vector(vectorHy), product, 1/last.length, last.s)
	copy(s, last.s)
	ys, yhy := floats.Dot(last.y, s), floats.Dot(last.y, hy)
	tau, phi := selfScaling(-last.length*last.slope/ys, yhy/ys, b.Size)
	if !(ys > 0 && yhy > 0 && tau > 0 && is.Finite(tau+phi)) {
		return nil
	}
	// H <- (H - Hy Hy'/yHy + phi yHy v v')/tau + s s'/ys, with v = s/ys - Hy/yHy, gathered by s' and Hy'.
	mixed := -phi / (tau * ys)
	b.setFactor(1 / tau)
	p := floats.AddScaledTo(b.vector(vectorP), floats.ScaleTo(b.vector(vectorP), (1-mixed*yhy)/ys, s), mixed, hy)
	q := floats.AddScaledTo(b.vector(vectorQ), floats.ScaleTo(b.vector(vectorQ), mixed, s), (phi-1)/(tau*yhy), hy)
	floats.Scale(1/tau, product)
	floats.AddScaled(product, floats.Dot(s, gradient), p)
	floats.AddScaled(product, floats.Dot(hy, gradient), q)
	return nil
}

// selfScaling picks the scale tau and the member phi of the Broyden family,
// from b = s'Bs/y's and h = y'Hy/y's, which are both 1 for a perfect estimate.
func selfScaling(b, h float64, size int) (tau, phi float64) {
	a := b*h - 1
	if a < 1e-12 { // s and Hy are parallel, and every member is the same
		return min(1, 1/b), 1
	}
	rho := min(1, h*(1-math.Sqrt(a/(1+a))))
	theta := max((rho-1)/a, min(1/rho, (1-b)/b))
	sigma := 1 + a*theta
	shrink := math.Pow(math.Abs(sigma), 1/(1-float64(max(size, 2))))
	if tau = min(1, 1/b) * min(shrink, 1/theta); theta <= 0 {
		tau = min(min(1, 1/b)*shrink, sigma)
	}
	return tau, (1 - theta) / sigma
}
