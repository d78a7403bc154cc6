package fit

import (
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Kingma and Ba's rates of decay.
const meanDecay, squareDecay = 0.9, 0.999

// adam is the Adam optimiser.
type adam struct {
	// Memory has the running mean of the gradient and of its square, each padded.
	Memory []float64
	// Momentum is the mean's rate of decay.
	Momentum float64

	update *kernel.Kernel[float64]
	// work has padded copies of the parameters and the gradient, then the step's size and its epsilon.
	work []float64
}

func newAdam(size int, momentum float64) *adam {
	return &adam{Memory: kernel.Aligned[float64](2 * kernel.Padded(size)), Momentum: momentum}
}

func (a *adam) compile(length int) (err error) {
	v := sym.Vars("mean", "square", "parameter", "gradient", "size", "epsilon")
	places := []kernel.Ref{{}, {Offset: length}, {Base: 1}, {Base: 1, Offset: length},
		{Base: 1, Offset: 2 * length, Broadcast: true}, {Base: 1, Offset: 2*length + 1, Broadcast: true}}
	step := kernel.Map{Rows: 1, Cols: length, Loads: map[sym.Expr]kernel.Ref{}}
	for i, place := range places {
		step.Loads[v[i]] = place
	}
	mean := sym.Add(sym.Scale(a.Momentum, v[0]), sym.Scale(1-a.Momentum, v[3]))
	square := sym.Add(sym.Scale(squareDecay, v[1]), sym.Scale(1-squareDecay, sym.Square(v[3])))
	for i, value := range []sym.Expr{mean, square, sym.Sub(v[2], sym.Mul(v[4], sym.Div(mean, sym.Add(sym.Sqrt(square), v[5]))))} {
		step.Stores = append(step.Stores, kernel.Store{Value: value, To: places[i]})
	}
	a.work = kernel.Aligned[float64](2*length + 2)
	a.update, err = kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, step)
	return err
}

// step moves the parameters. count is 1 at the first step.
func (a *adam) step(parameters, gradient []float64, count int, rate float64) error {
	length := len(a.Memory) / 2
	if a.update == nil {
		if err := a.compile(length); err != nil {
			return err
		}
	}
	unbias := math.Sqrt(1 - math.Pow(squareDecay, float64(count)))
	copy(a.work, parameters)
	copy(a.work[length:], gradient)
	a.work[2*length], a.work[2*length+1] = rate*unbias/(1-math.Pow(a.Momentum, float64(count))), 1e-8*unbias
	a.update.Run(a.Memory, a.work)
	copy(parameters, a.work)
	return nil
}
