package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// progress is how a step went.
type progress int

const (
	moved   progress = iota
	blocked          // this step failed, but new points or a fresh start may help
	stuck            // they did not
)

type evaluate func(at, gradient []float64) (float64, error)

// curvature is an estimate H of the inverse Hessian.
type curvature interface {
	// apply sets product to H times the gradient.
	apply(pool *compute.Pool, product, gradient []float64) error
	// learn takes in a step, then does as apply does. On entry, product is H times the gradient before the step.
	learn(pool *compute.Pool, product, gradient []float64, last move) error
	reset()
}

// move is one step s, with the change y that it made to the gradient.
type move struct {
	s, y []float64
	// length is the multiple of the search direction that s is, and slope is s times the gradient before it.
	length, slope float64
}

// descent is a quasi-Newton method: a line search along the direction that the curvature gives.
type descent struct {
	// Known says that Loss, Gradient and Product are those of the current parameters and points.
	Known             bool
	Loss              float64
	Gradient, Product []float64
	// Failures counts the line searches that have failed in a row.
	Failures int
	// Fresh says that the curvature has learnt nothing yet.
	Fresh bool
	// LogLength is the running mean of the logarithm of the best step, which for
	// self-scaling methods is nearer a half than one. Trying it first saves a third of the evaluations.
	LogLength float64
	// One of these is set.
	Dense   *broyden
	Limited *lbfgs
	Newton  *newton

	trial, trialGradient, s, y []float64
}

// overshoot errs on the long side, from which more is learnt of the curvature.
const overshoot = 1.2

func newDescent(method string, size int) *descent {
	d := &descent{Gradient: make([]float64, size), Product: make([]float64, size), Fresh: true}
	switch method {
	case Broyden:
		d.Dense = newBroyden(size)
	case GaussNewton:
		d.Newton = &newton{Corrections: lbfgs{Scale: 1}}
	default:
		d.Limited = &lbfgs{Scale: 1}
	}
	return d
}

func (d *descent) curvature() curvature {
	if d.Dense != nil {
		return d.Dense
	} else if d.Newton != nil {
		return d.Newton
	}
	return d.Limited
}

func (d *descent) step(pool *compute.Pool, parameters []float64, f evaluate, squares LeastSquares) (_ progress, err error) {
	if d.trial == nil {
		n := len(parameters)
		d.trial, d.trialGradient, d.s, d.y = make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	}
	if err := d.orient(pool, parameters, f, squares); err != nil {
		return stuck, err
	}
	start, first := sample{loss: d.Loss, slope: -floats.Dot(d.Product, d.Gradient)}, overshoot*math.Exp(d.LogLength)
	if d.Newton != nil && d.Newton.Age == 0 {
		first = 1
	} else if d.Fresh {
		first = min(1, -2*start.loss/start.slope)
	}
	found, ok := search(start, first, func(length float64) sample {
		loss := math.NaN()
		if err == nil {
			loss, err = f(floats.AddScaledTo(d.trial, parameters, -length, d.Product), d.trialGradient)
		}
		return sample{length, loss, -floats.Dot(d.Product, d.trialGradient)}
	})
	if err != nil || !ok {
		return d.fail(), err
	}
	if !d.Fresh {
		d.LogLength += 0.1 * (math.Log(found.length/(1-found.slope/start.slope)) - d.LogLength)
	}
	floats.ScaleTo(d.s, -found.length, d.Product)
	floats.SubTo(d.y, d.trialGradient, d.Gradient)
	copy(parameters, d.trial)
	copy(d.Gradient, d.trialGradient)
	d.Loss, d.Failures, d.Fresh = found.loss, 0, false
	return moved, d.curvature().learn(pool, d.Product, d.Gradient, move{d.s, d.y, found.length, found.length * start.slope})
}

// orient brings the loss, the gradient and their product up to date.
func (d *descent) orient(pool *compute.Pool, parameters []float64, f evaluate, squares LeastSquares) (err error) {
	if !d.Known {
		if d.Loss, err = f(parameters, d.Gradient); err != nil {
			return err
		}
	}
	refreshed := false
	if d.Newton != nil {
		refreshed, err = d.Newton.refresh(pool, squares, parameters, d.Loss)
	}
	if err == nil && (refreshed || !d.Known) {
		err = d.curvature().apply(pool, d.Product, d.Gradient)
	}
	d.Known = true
	return err
}

// fail tries new points first, as the curvature is costly to learn again.
func (d *descent) fail() progress {
	switch d.Failures++; d.Failures {
	case 1:
	case 2:
		d.curvature().reset()
		d.Known, d.Fresh, d.LogLength = false, true, 0
	default:
		return stuck
	}
	return blocked
}

// sample is the loss and its slope at a distance along the search direction.
type sample struct{ length, loss, slope float64 }

// The strong Wolfe conditions: enough decrease, and enough flattening.
const (
	sufficientDecrease = 1e-4
	flattening         = 0.9
	maxTrials          = 25
)

// search finds a step that meets the Wolfe conditions. The last call of try is at the step found.
func search(start sample, length float64, try func(length float64) sample) (sample, bool) {
	// low is the best step so far. Once high is set, an acceptable step lies between the two.
	low, high := start, sample{length: math.Inf(1)}
	for trial := 0; trial < maxTrials && start.slope < 0; trial++ {
		at, previous := try(length), low
		switch {
		case is.NotFinite(at.slope) || !(at.loss <= start.loss+sufficientDecrease*length*start.slope) || at.loss >= low.loss:
			high = at
		case math.Abs(at.slope) <= -flattening*start.slope:
			return at, true
		case at.slope*(high.length-at.length) >= 0:
			low, high = at, low
		default:
			low = at
		}
		if math.IsInf(high.length, 1) {
			length = within(minimumOfCubic(previous, at), 2*length, 10*length, 10*length)
			continue
		}
		near, far := low.length+0.02*(high.length-low.length), low.length+0.8*(high.length-low.length)
		length = within(minimumOfCubic(low, high), min(near, far), max(near, far), low.length+0.2*(high.length-low.length))
	}
	return start, false
}

func within(x, low, high, otherwise float64) float64 {
	if is.NotFinite(x) {
		return otherwise
	}
	return min(max(x, low), high)
}

// minimumOfCubic is where the cubic that matches two samples is least, or NaN.
func minimumOfCubic(a, b sample) float64 {
	width := b.length - a.length
	z := a.slope + b.slope - 3*(b.loss-a.loss)/width
	w := math.Copysign(math.Sqrt(z*z-a.slope*b.slope), width)
	return b.length - width*(b.slope+w-z)/(b.slope-a.slope+2*w)
}
