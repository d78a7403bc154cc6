package shallow

import (
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
)

// inertial is the local-inertial scheme of Bates et al. (2010) with the weighting of
// de Almeida et al. (2012). Its discharges lie on the faces.
type inertial struct {
	*scheme
	// pushed is a face's new discharge before friction, and flowDepth the depth over its sill.
	pushed, flowDepth [2]plane
}

func newInertial(s *scheme) *inertial {
	e := &inertial{scheme: s}
	for axis := range s.Axes() {
		e.pushed[axis], e.flowDepth[axis] = s.add(scratch), s.add(scratch)
	}
	return e
}

func (e *inertial) fluxes() {
	p := e.pass(2, 2)
	for axis := range e.Axes() {
		lower := here.along(axis, -1)
		from, to := e.level(p, lower), e.level(p, here)
		depth := sym.Sub(larger(from, to), larger(p.load(e.bed, lower), p.load(e.bed, here)))
		neighbours := sym.Add(p.load(e.discharge[axis], lower), p.load(e.discharge[axis], here.along(axis, 1)))
		old := sym.Add(sym.Scale(e.Theta, p.load(e.discharge[axis], here)), sym.Scale((1-e.Theta)/2, neighbours))
		pushed := sym.Sub(old, sym.Mul(sym.Scale(Gravity, e.stepOver(p, axis)), sym.Mul(depth, sym.Sub(to, from))))
		p.store(e.pushed[axis], sym.Where(isWet(depth), pushed, sym.Zero))
		p.store(e.flowDepth[axis], moving(depth))
	}
	for axis := range e.Axes() {
		e.resist(e.pass(1, 1+axis), axis)
	}
}

// resist applies friction, and holds the flow at critical, beyond which these equations do not hold.
func (e *inertial) resist(p *pass, axis int) {
	lower, other := here.along(axis, -1), 1-axis
	pushed, depth := [2]sym.Expr{p.load(e.pushed[axis], here)}, p.load(e.flowDepth[axis], here)
	if e.Axes() == 2 { // friction follows the whole speed, or water would run faster along diagonals
		across := func(at shift) sym.Expr {
			return sym.Add(p.load(e.pushed[other], at), p.load(e.pushed[other], at.along(other, 1)))
		}
		pushed[1] = sym.Scale(0.25, sym.Add(across(lower), across(here)))
	}
	onFace := func(of parameter) sym.Expr { return mean(p.value(of, lower), p.value(of, here)) }
	flux := sym.Mul(pushed[0], e.retained(p.scalar(stepLength), onFace(e.manning), onFace(e.width), depth, e.magnitude(pushed)))
	critical := sym.Mul(sym.Scale(math.Sqrt(Gravity), sym.Square(depth)), sym.Pow(inverseSixthRoot(depth), sym.Const(3)))
	p.store(e.flux[axis], larger(smaller(flux, critical), sym.Neg(critical)))
}

func (e *inertial) momentum(p *pass, depth, _ sym.Expr) (discharge, velocity [2]sym.Expr, motion sym.Expr) {
	motion = sym.Zero
	for axis := range e.Axes() {
		discharge[axis] = e.carried(p, e.flux[axis], axis, 0)
		motion = sym.Add(motion, sym.Abs(discharge[axis]))
		speed := sym.Div(mean(discharge[axis], e.carried(p, e.flux[axis], axis, 1)), moving(depth))
		velocity[axis] = larger(smaller(speed, celerity(depth)), sym.Neg(celerity(depth)))
	}
	return discharge, velocity, motion
}

// rate takes the greatest discharge as its motion. Weighting narrows the limit on
// gravity waves by the root of theta, and the current adds to their speed.
func (e *inertial) rate(depth, discharge float64) float64 {
	wave, density := math.Sqrt(Gravity*depth), 1/e.DX
	if e.Axes() == 2 {
		density = math.Hypot(1/e.DX, 1/e.DY)
	}
	return density * (wave/math.Sqrt(e.Theta) + min(wave, discharge/max(depth, Dry)))
}

// inside takes its velocity from the cell's opposite face.
func (e *inertial) inside(w window, f Face) water {
	cell := f.cell(e.Grid)
	depth, opposite := *w.at(e.depth, cell), cell.along(f.Axis, 1-f.Side)
	in := water{depth: depth, bed: *w.at(e.bed, cell)}
	in.outward = subcritical(f.sign()**w.at(e.flux[f.Axis], opposite), depth)
	return in
}

// subcritical is the velocity of a discharge, held at critical.
func subcritical(discharge, depth float64) float64 {
	wave := math.Sqrt(Gravity * depth)
	return max(-wave, min(wave, discharge/max(depth, Dry)))
}

func (e *inertial) impose(w window, f Face, _, on water) {
	*w.at(e.flux[f.Axis], f.cell(e.Grid).along(f.Axis, f.Side)) = f.sign() * on.depth * on.outward
}
