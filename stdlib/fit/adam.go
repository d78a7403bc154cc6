package fit

import (
	"cmp"
	"errors"
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Kingma and Ba's rates of decay.
const meanDecay, squareDecay = 0.9, 0.999

// adamChunk is how many parameters a thread updates at a time.
const adamChunk = 1 << 14

// adam is the Adam optimiser.
type adam struct {
	// Memory has the running mean of the gradient and of its square, each padded.
	Memory []float64
	// Momentum is the mean's rate of decay.
	Momentum float64

	// whole updates a chunk where it lies, and rest the parameters that are left over.
	whole, rest *kernel.Kernel[float64]
	// work has padded copies of those and their gradient.
	work []float64
	// sizes are the step's size and its epsilon.
	sizes [2]float64
}

func newAdam(size int, momentum float64) *adam {
	return &adam{Memory: kernel.Aligned[float64](2 * kernel.Padded(size)), Momentum: momentum}
}

func (a *adam) compile(length int) (*kernel.Kernel[float64], error) {
	v := sym.Vars("mean", "square", "parameter", "gradient", "size", "epsilon")
	places := []kernel.Ref{{}, {Offset: len(a.Memory) / 2}, {Base: 1}, {Base: 2}, {Base: 3, Broadcast: true}, {Base: 3, Offset: 1, Broadcast: true}}
	step := kernel.Map{Rows: 1, Cols: length, Loads: map[sym.Expr]kernel.Ref{}}
	for i, place := range places {
		step.Loads[v[i]] = place
	}
	mean := sym.Add(sym.Scale(a.Momentum, v[0]), sym.Scale(1-a.Momentum, v[3]))
	square := sym.Add(sym.Scale(squareDecay, v[1]), sym.Scale(1-squareDecay, sym.Square(v[3])))
	for i, value := range []sym.Expr{mean, square, sym.Sub(v[2], sym.Mul(v[4], sym.Div(mean, sym.Add(sym.Sqrt(square), v[5]))))} {
		step.Stores = append(step.Stores, kernel.Store{Value: value, To: places[i]})
	}
	return kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, step)
}

// step moves the parameters. count is 1 at the first step. The pool may be nil.
func (a *adam) step(pool *compute.Pool, parameters, gradient []float64, count int, rate float64) error {
	chunks := (len(parameters) - 1) / adamChunk
	last, length := chunks*adamChunk, len(a.Memory)/2-chunks*adamChunk
	if a.work == nil {
		var errs [2]error
		a.whole, errs[0] = a.compile(adamChunk)
		if a.rest, errs[1] = a.compile(length); errs != [2]error{} {
			return errors.Join(errs[:]...)
		}
		a.work = kernel.Aligned[float64](2 * length)
	}
	unbias := math.Sqrt(1 - math.Pow(squareDecay, float64(count)))
	a.sizes = [2]float64{rate * unbias / (1 - math.Pow(a.Momentum, float64(count))), 1e-8 * unbias}
	if chunks > 0 {
		cmp.Or(pool, compute.NewPool(func() int { return 1 })).Do(chunks, func(_, i int) {
			a.whole.Run(a.Memory[i*adamChunk:], parameters[i*adamChunk:], gradient[i*adamChunk:], a.sizes[:])
		})
	}
	copy(a.work, parameters[last:])
	copy(a.work[length:], gradient[last:])
	a.rest.Run(a.Memory[last:], a.work, a.work[length:], a.sizes[:])
	copy(parameters[last:], a.work)
	return nil
}
