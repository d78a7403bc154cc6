package navierstokes

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute/sparse"
)

const (
	maxNewtonSteps = 300
	// stillness is the share of the speed that the forces could give below which the fluid counts as at rest, as when pressure alone balances them.
	stillness = 1e-3
	// runaway is the multiple of the driving speed past which the forces would be lost in the rounding of the flow.
	runaway = 1e5
)

// leastDirections is how many directions the search for a Newton step may use on the largest grids, where memory limits them.
const leastDirections = 30

func directionsFor(unknowns int) int { return min(120, max(leastDirections, 30_000_000/unknowns)) }

// steady finds a steady flow by Newton's method. Far from it, each step is damped as an implicit
// step in time would be, so that the iteration follows the fluid instead of jumping about.
type steady struct {
	*system
	x, r []float64
	// weights turn residuals into speeds.
	weights []float64
	// rate is the damping: density over the length of the step in time.
	rate, speed        float64
	directions, images [][]float64
}

func (s *system) solveSteady(ctx context.Context, tolerance float64, progress func(step int, residual float64)) (x []float64, summary string, err error) {
	if err := s.setTime(0); err != nil {
		return nil, "", err
	}
	boundary, forced, err := s.driving()
	if err != nil {
		return nil, "", err
	}
	var worst imbalance
	s.measureImbalance(&worst)
	if err := worst.check(); err != nil {
		return nil, "", err
	}
	it := &steady{system: s, x: make([]float64, len(s.slots)), r: make([]float64, len(s.slots)), weights: make([]float64, len(s.slots))}
	if err := s.balance(ctx, it.x, 0); err != nil {
		return nil, "", err
	}
	trial, left := make([]float64, len(s.slots)), make([]float64, len(s.slots))
	it.rate = 2 * math.Abs(s.convection) * max(boundary, forced) / s.span()
	for step := 1; step <= maxNewtonSteps; step++ {
		inside, fastest := peak(it.x[:s.speeds])
		if inside > runaway*max(boundary, forced) {
			return nil, "", fmt.Errorf("no steady flow was found: the speed grows without bound, and has reached %.3g at %s. Does anything hold the fluid back?", inside, s.whereIs(fastest))
		}
		it.speed = max(inside, boundary, stillness*forced)
		if err := it.linearise(); err != nil {
			return nil, "", err
		}
		before := it.norm(it.r)
		progress(step, before/it.speed)
		if before <= 1e-15*it.speed {
			return it.x, it.summary(step - 1), nil
		}
		reduction, err := it.search(ctx, trial)
		if err != nil {
			return nil, "", err
		}
		change, _ := peak(trial[:s.speeds])
		floats.Add(trial, it.x)
		s.residual(left, trial)
		after := it.norm(left)
		if !(after < 1.5*before) && change > 0.01*tolerance*it.speed || math.IsNaN(after) {
			it.rate = max(4*it.rate, 0.01*math.Abs(s.convection)*it.speed/s.span(), s.viscosity/(s.span()*s.span()))
			continue
		}
		copy(it.x, trial)
		// A small change shows that the flow is steady only if damping did not keep it small.
		if change <= tolerance*it.speed && it.rate <= s.viscosity/(s.longest()*s.longest()) && reduction <= 0.3 {
			return it.x, it.summary(step), nil
		}
		if reduction > 0.5 {
			it.rate = max(2*it.rate, 0.01*math.Abs(s.convection)*it.speed/s.span())
		} else {
			it.rate *= min(1, max(0.1, 0.6*after/before))
		}
	}
	s.residual(it.r, it.x)
	floats.Mul(it.r, it.weights)
	_, at := peak(it.r)
	return nil, "", fmt.Errorf("no steady flow was found in %d steps of Newton's method, and the equations are furthest from balance at %s. "+
		"The Reynolds number of the coarsest cell is %.3g: use a finer grid, or solve in time if the flow may be unsteady", maxNewtonSteps, s.whereIs(at), s.cellReynolds(it.x))
}

func (it *steady) summary(steps int) string {
	return fmt.Sprintf("steady after %d Newton steps; cell Reynolds number up to %.3g", steps, it.cellReynolds(it.x))
}

func (s *system) cellReynolds(x []float64) (most float64) {
	for i, p := range s.passages {
		most = max(most, math.Abs(s.convection*x[i])/(s.viscosity*p.perGap))
	}
	return most
}

func (it *steady) linearise() error {
	diagonal, err := it.prepareMomentum(it.preconditionerRate(), it.x)
	total := floats.Sum(it.volumes[it.speeds:])
	for i, volume := range it.volumes {
		if it.weights[i] = math.Sqrt(volume / total); i < it.speeds {
			it.weights[i] /= diagonal[i] - it.preconditionerRate() + math.Abs(it.convection)*it.speed*it.passages[i].perGap
		} else {
			it.weights[i] *= math.Pow(volume, 1/float64(len(it.axes)))
		}
	}
	it.residual(it.r, it.x)
	return err
}

// preconditionerRate stays above zero, since walls that all slip leave the momentum matrix singular.
func (it *steady) preconditionerRate() float64 {
	return it.rate + it.viscosity/(it.longest()*it.longest())
}

func (it *steady) norm(r []float64) float64 {
	sum := 0.0
	for i, v := range r {
		sum += v * v * it.weights[i] * it.weights[i]
	}
	return math.Sqrt(sum)
}

// search finds a Newton step by generalised conjugate residuals, and returns how far it brought the linearised residual down.
func (it *steady) search(ctx context.Context, step []float64) (reduction float64, err error) {
	clear(step)
	left, work := slices.Clone(it.r), make([]float64, len(step))
	floats.Mul(left, it.weights)
	first := math.Sqrt(sparse.Dot(left, left))
	reduction = 1
	for k := 0; k < directionsFor(len(step)) && reduction > 0.05; k++ {
		if k == len(it.directions) {
			it.directions, it.images = append(it.directions, make([]float64, len(step))), append(it.images, make([]float64, len(step)))
		}
		direction, image := it.directions[k], it.images[k]
		if err := it.propose(ctx, direction, image, left, work); err != nil {
			return 0, err
		}
		for j, earlier := range it.images[:k] {
			part := sparse.Dot(image, earlier)
			floats.AddScaled(image, -part, earlier)
			floats.AddScaled(direction, -part, it.directions[j])
		}
		length := math.Sqrt(sparse.Dot(image, image))
		if !(length > 0) {
			break
		}
		floats.Scale(1/length, image)
		floats.Scale(1/length, direction)
		part := sparse.Dot(left, image)
		floats.AddScaled(left, -part, image)
		floats.AddScaled(step, -part, direction)
		reduction = math.Sqrt(sparse.Dot(left, left)) / first
	}
	return reduction, nil
}

// propose finds a direction that roughly removes a weighted residual, and its image. Convection spoils
// the pressure that correct gives, so a second projection finds the one that best balances what is left.
func (it *steady) propose(ctx context.Context, direction, image, left, work []float64) error {
	const roughly = 0.1
	if err := it.correct(ctx, direction, floats.DivTo(work, left, it.weights), it.preconditionerRate(), roughly); err != nil {
		return err
	}
	it.derivative(image, direction, work)
	floats.Div(floats.AddTo(work, image, left), it.weights)
	clear(work[it.speeds:])
	if err := it.project(ctx, work, work[it.speeds:], roughly); err != nil {
		return err
	}
	floats.Sub(direction[it.speeds:], it.potential[:len(it.pocket)])
	it.derivative(image, direction, work)
	return nil
}

// derivative sets image to the weighted change in the damped residual along a direction.
func (it *steady) derivative(image, direction, work []float64) {
	size, _ := peak(direction[:it.speeds])
	length := 1.0
	if size > 0 {
		length = 1e-5 * it.speed / size
	}
	it.residual(image, floats.AddScaledTo(work, it.x, length, direction))
	floats.Sub(image, it.r)
	floats.Scale(1/length, image)
	floats.AddScaled(image[:it.speeds], it.rate, direction[:it.speeds])
	floats.Mul(image, it.weights)
}
