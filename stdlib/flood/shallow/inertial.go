package shallow

import (
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
)

// inertial is the local-inertial scheme of Bates et al. (2010) with the weighting of
// de Almeida et al. (2012). Its discharges lie on the faces.
type inertial struct{ *scheme }

func (e *inertial) fluxes() {
	for axis := range e.Axes() {
		e.flow(e.pass(1, 1+axis), axis)
	}
}

// flow finds the new discharge through each cell's lower face.
func (e *inertial) flow(p *pass, axis int) {
	lower, other := here.along(axis, -1), 1-axis
	// Levels are taken from the lower cell's bed, so that high ground costs no digits.
	step := sym.Sub(p.load(e.bed, here), p.load(e.bed, lower))
	from, to := p.load(e.depth, lower), sym.Add(p.load(e.depth, here), step)
	overSill := sym.Sub(larger(from, to), positive(step))
	depth := moving(overSill)

	old := p.load(e.discharge[axis], here)
	size := sym.Abs(old)
	if e.Axes() == 2 { // friction follows the whole speed, or water would run faster along diagonals
		across := func(at shift) sym.Expr {
			return sym.Add(p.load(e.discharge[other], at), p.load(e.discharge[other], at.along(other, 1)))
		}
		size = e.magnitude([2]sym.Expr{old, sym.Scale(0.25, sym.Add(across(lower), across(here)))})
	}
	neighbours := sym.Add(p.load(e.discharge[axis], lower), p.load(e.discharge[axis], here.along(axis, 1)))
	flux := sym.Add(sym.Scale(e.Theta, old), sym.Scale((1-e.Theta)/2, neighbours))
	flux = sym.Sub(flux, sym.Mul(e.stepOver(p, axis, Gravity), sym.Mul(depth, sym.Sub(to, from))))

	// Friction is implicit, by one step of Newton's method from the old discharge. The usual |old| new oscillates in thin water.
	onFace := func(of parameter) sym.Expr { return mean(p.value(of, lower), p.value(of, here)) }
	if drag, section := e.friction(p, 1, onFace(e.manning), onFace(e.width), depth); drag != sym.Zero {
		drag = sym.Mul(drag, size)
		flux = sym.Div(sym.Add(sym.Mul(flux, section), sym.Mul(drag, old)), sym.Add(section, sym.Scale(2, drag)))
	}
	// These equations do not hold beyond critical flow.
	critical := sym.Where(isWet(overSill), sym.Mul(depth, celerity(depth)), sym.Zero)
	p.store(e.flux[axis], larger(sym.Neg(critical), smaller(critical, flux)))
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
func (e *inertial) inside(w *window, f Face) water {
	cell := e.locate(f.Cell)
	depth, opposite := w.get(e.depth, cell), cell.along(f.Axis, 1-f.Side)
	in := water{depth: depth, bed: w.get(e.bed, cell)}
	in.outward = subcritical(f.sign()*w.get(e.flux[f.Axis], opposite), depth)
	return in
}

// subcritical is the velocity of a discharge, held at critical.
func subcritical(discharge, depth float64) float64 {
	wave := math.Sqrt(Gravity * depth)
	return max(-wave, min(wave, discharge/max(depth, Dry)))
}

func (e *inertial) impose(w *window, f Face, _, on water) {
	w.set(e.flux[f.Axis], e.locate(f.Cell).along(f.Axis, f.Side), f.sign()*on.depth*on.outward)
}
