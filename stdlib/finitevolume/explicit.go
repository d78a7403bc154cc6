package finitevolume

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// explicitStepper is forward Euler, or Shu and Osher's third-order scheme, which keeps whatever bounds Euler keeps.
type explicitStepper struct {
	*march
	// result is the step that was tried, and middle its second stage.
	result, middle []float64
	sums           []float64
	extents        []extent
	squares        *kernel.Kernel[float64]
	blockSquares   []float64
}

func (e *explicitStepper) try(start, end float64, estimate bool) (float64, error) {
	if e.result == nil {
		e.result, e.middle = e.newArrays(len(e.fields)), e.newArrays(len(e.fields))
	}
	e.set(stepVar, end-start)
	if err := e.stageFrom(e.euler, e.state, e.result, start, start, end); err != nil || e.scheme == euler {
		return 0, err
	}
	own := e.memory[fromEarlier]
	defer func() { e.memory[fromEarlier] = own }()
	e.memory[fromEarlier] = e.state
	e.set(keepVar, 3.0/4)
	if err := e.stageFrom(e.stage, e.result, e.middle, end, start, end); err != nil {
		return 0, err
	}
	e.set(keepVar, 1.0/3)
	if err := e.stageFrom(e.stage, e.middle, e.result, (start+end)/2, start, end); err != nil || !estimate {
		return 0, err
	}
	return e.estimate()
}

func (e *explicitStepper) stageFrom(o *operator, from, to []float64, t, start, end float64) error {
	if err := e.moveTo(t, start, end); err != nil {
		return err
	}
	if err := e.close(from); err != nil {
		return err
	}
	e.remember(o, from)
	return e.apply(o, from, to)
}

func (e *explicitStepper) accept() { e.state, e.result = e.result, e.state }

// estimate compares the step with Heun's, which its stages also give, as the root mean square over the cells.
func (e *explicitStepper) estimate() (worst float64, err error) {
	n := len(e.fields)
	if e.squares == nil {
		v := sym.Vars("result", "middle", "state", "scale")
		e.blockSquares, e.extents = make([]float64, e.blocks*kernel.Pad), slices.Repeat([]extent{noExtent}, n)
		e.squares, err = kernel.Compile[float64](kernel.Options{FlushSubnormals: true}, kernel.Map{Rows: 1, Cols: e.block,
			Loads:  map[sym.Expr]kernel.Ref{v[0]: {Base: 0}, v[1]: {Base: 1}, v[2]: {Base: 2}, v[3]: {Base: 3, Broadcast: true}},
			Stores: []kernel.Store{{Value: sym.Square(sym.Mul(v[3], sym.Add(sym.Sub(v[0], v[1]), sym.Sub(v[2], v[1])))), To: kernel.Ref{Base: 4}, Sum: true}}})
		if err != nil {
			return 0, err
		}
	}
	for f := range n {
		measure := func(size extent) float64 {
			clear(e.blockSquares)
			inverse := []float64{1 / size.scale()}
			e.pool.Do(e.blocks, func(_, block int) {
				at := e.origin(f) + block*e.block
				e.squares.Run(e.result[at:], e.middle[at:], e.state[at:], inverse, e.blockSquares[block*kernel.Pad:])
			})
			return math.Sqrt(floats.Sum(e.blockSquares) / float64(e.cells))
		}
		// Finding the range costs more than a step, so it is renewed only now and then, or when it may be what rejects one.
		if e.steps[0]%32 == 0 {
			e.extents[f] = e.widen(e.extents[f], e.cellsOf(e.state, f))
		}
		share := measure(e.extents[f])
		if !(share <= e.tolerance) {
			e.extents[f] = e.widen(e.extents[f], e.cellsOf(e.state, f))
			share = measure(e.widen(e.extents[f], e.cellsOf(e.result, f)))
		}
		worst = max(worst, share)
	}
	if is.NotFinite(worst) {
		return 1, e.checkFinite(e.result, "%s is not a number")
	}
	return worst, nil
}

// stableStep bounds the explicit step at the current state, by Gershgorin's theorem.
func (e *explicitStepper) stableStep() (float64, error) {
	n := len(e.fields)
	if e.sums == nil {
		e.sums = e.newArrays(n * n)
	}
	if err := e.stageFrom(e.stiffness, e.state, e.sums, e.t, e.t, e.t+1e-6*e.Time.Length()); err != nil {
		return 0, err
	}
	// A boundary close to a cell's centre makes that cell stiffer.
	for i, c := range e.closures {
		for k := range n * n {
			weight := 0.0
			for _, t := range c.linear[k%n*reach].terms {
				weight += math.Abs(t.weight)
			}
			if c.profiles[k%n].conditions > 0 && e.walls[i].share < 0.5 {
				e.cellsOf(e.sums, k)[e.walls[i].cell] *= max(1, (3+weight)/4)
			}
		}
	}
	bounds := make([]float64, n*n)
	for k := range bounds {
		for _, sum := range e.cellsOf(e.sums, k) {
			if sum > bounds[k] && sum < math.Inf(1) {
				bounds[k] = sum
			}
		}
	}
	return e.stableSpan() / spectralRadius(n, bounds), e.checkFinite(e.state, "%s has blown up")
}

// spectralRadius joins the bounds for each pair of fields in a way that does not depend on their units.
func spectralRadius(n int, bounds []float64) (radius float64) {
	var eigen mat.Eigen
	if !eigen.Factorize(mat.NewDense(n, n, bounds), mat.EigenNone) {
		return floats.Sum(bounds)
	}
	for _, value := range eigen.Values(nil) {
		radius = max(radius, cmplx.Abs(value))
	}
	return radius
}
