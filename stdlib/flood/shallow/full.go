package shallow

import "github.com/thalweg/thalweg/dsl/sym"

// full is a MUSCL-Hancock scheme for the whole equations: limited slopes, half a step within
// each cell, then HLL fluxes between states that are reconstructed hydrostatically (Audusse
// et al. 2004, with Chen and Noelle's 2017 sill for water that falls down a step).
type full struct {
	*scheme
	velocity [2]plane
	// middle is the state half a step on, and slope its change across a cell along each axis.
	middle state[plane]
	slope  [2]state[plane]
	// fastest bounds the speed that a cell's water can reach within the step.
	fastest plane
	// normal is the flux of momentum along each axis, less the hydrostatic pressure, as the
	// cell below (0) and above (1) the face feels it. Transverse is that of momentum across.
	normal     [2][2]plane
	transverse [2]plane
}

type state[T any] struct {
	depth, level T
	velocity     [2]T
}

func newFull(s *scheme) *full {
	e := &full{scheme: s, fastest: s.add(scratch)}
	planes := func() state[plane] {
		return state[plane]{s.add(scratch), s.add(scratch), [2]plane{s.add(scratch), s.add(scratch)}}
	}
	e.middle = planes()
	for axis := range s.Axes() {
		e.velocity[axis], e.slope[axis], e.transverse[axis] = s.add(scratch), planes(), s.add(scratch)
		e.normal[axis] = [2]plane{s.add(scratch), s.add(scratch)}
	}
	return e
}

func (e *full) fluxes() {
	p := e.pass(3, 3)
	depth := p.load(e.depth, here)
	for axis := range e.Axes() {
		p.store(e.velocity[axis], sym.Mul(p.load(e.discharge[axis], here), sym.Div(sym.One, moving(depth))))
	}
	for axis := range e.Axes() {
		e.slopes(e.pass(2, 2), axis)
	}
	e.predict(e.pass(2, 2))
	for axis := range e.Axes() {
		e.riemann(e.pass(1, 1+axis), axis)
	}
}

func minmod(a, b sym.Expr) sym.Expr {
	return sym.Add(positive(smaller(a, b)), sym.Min(sym.Zero, larger(a, b)))
}

func (e *full) slopes(p *pass, axis int) {
	lower, upper := here.along(axis, -1), here.along(axis, 1)
	limited := func(of plane) sym.Expr {
		centre := p.load(of, here)
		slope := minmod(sym.Sub(centre, p.load(of, lower)), sym.Sub(p.load(of, upper), centre))
		slope = sym.Where(e.isGap(p, lower), sym.Zero, sym.Where(e.isGap(p, upper), sym.Zero, slope))
		return sym.Where(isWet(p.load(e.depth, here)), slope, sym.Zero)
	}
	depth := limited(e.depth)
	p.store(e.slope[axis].depth, depth)
	for component := range e.Axes() {
		p.store(e.slope[axis].velocity[component], limited(e.velocity[component]))
	}
	// Beyond an Edge the water is taken to go on at the same depth, on the bed's slope, so that gravity still acts in the last cell.
	bedAt := func(_ *pass, at shift) sym.Expr { return p.load(e.bed, at) }
	rise := func(of func(*pass, shift) sym.Expr, from shift) sym.Expr {
		return sym.Sub(of(p, from.along(axis, 1)), of(p, from))
	}
	past := func(gap, inner shift, bed, otherwise sym.Expr) sym.Expr {
		goesOn := sym.Where(sym.Equal(bedAt(p, gap), sym.Const(outside)), sym.Where(isWet(p.load(e.depth, inner)), bed, sym.Zero), sym.Zero)
		return sym.Where(e.isGap(p, gap), goesOn, otherwise)
	}
	continued := func(height func(*pass, shift) sym.Expr) sym.Expr {
		return minmod(past(lower, upper, rise(bedAt, here), rise(height, lower)), past(upper, lower, rise(bedAt, lower), rise(height, here)))
	}
	// In water that is thin beside the steps in its bed, a level limited on its own can tilt the bed into a dam,
	// against which gravity would speed the water up for ever. There it may tilt no further than bed and depth do.
	follows := sym.Add(continued(bedAt), depth)
	thinnest := smaller(p.load(e.depth, here), smaller(p.load(e.depth, lower), p.load(e.depth, upper)))
	least, most := sym.Min(sym.Zero, sym.Sub(follows, thinnest)), positive(sym.Add(follows, thinnest))
	p.store(e.slope[axis].level, larger(least, smaller(most, continued(e.level))))
}

// retained is the share of a discharge that friction leaves after a share of the step. It is
// implicit, so that however thin the water, the flow neither reverses nor oscillates.
func (e *full) retained(p *pass, share float64, depth, discharge sym.Expr) sym.Expr {
	drag, section := e.friction(p, share, p.value(e.manning, here), p.value(e.width, here), moving(depth))
	return sym.Div(sym.One, sym.Add(sym.Const(0.5), sym.Sqrt(sym.Add(sym.Const(0.25), sym.Div(sym.Mul(drag, discharge), section)))))
}

// predict advances each cell by half a step on its own slopes.
func (e *full) predict(p *pass) {
	depth := p.load(e.depth, here)
	var old [2]sym.Expr
	for axis := range e.Axes() {
		old[axis] = p.load(e.velocity[axis], here)
	}
	change, velocity := sym.Mul(e.stepTimes(p, sym.Const(0.5)), e.source(p)), old
	for axis := range e.Axes() {
		ratio, slope := e.stepOver(p, axis, 0.5), e.slope[axis]
		spread := sym.Add(p.load(slope.velocity[axis], here), sym.Mul(old[axis], sym.Sub(e.opening(p, 1), e.opening(p, 0))))
		change = sym.Sub(change, sym.Mul(ratio, sym.Add(sym.Mul(old[axis], p.load(slope.depth, here)), sym.Mul(depth, spread))))
		for component := range e.Axes() {
			force := sym.Mul(old[axis], p.load(slope.velocity[component], here))
			if component == axis {
				force = sym.Add(force, sym.Scale(Gravity, p.load(slope.level, here)))
			}
			velocity[component] = sym.Sub(velocity[component], sym.Mul(ratio, force))
		}
	}
	middle := sym.Where(isWet(depth), positive(sym.Add(depth, change)), sym.Zero)
	p.store(e.middle.depth, middle)
	p.store(e.middle.level, sym.Add(p.load(e.bed, here), sym.Where(isWet(depth), middle, depth)))
	retained := e.retained(p, 0.5, depth, sym.Mul(depth, e.magnitude(velocity)))
	fastest := sym.Scale(2, celerity(depth))
	for axis := range e.Axes() {
		u := sym.Where(isWet(depth), sym.Mul(velocity[axis], retained), sym.Zero)
		p.store(e.middle.velocity[axis], u)
		fastest = sym.Sum(fastest, sym.Abs(u), sym.Abs(sym.Sub(u, old[axis])))
	}
	p.store(e.fastest, fastest)
}

// riemann finds the fluxes through each cell's lower face.
func (e *full) riemann(p *pass, axis int) {
	var sides [2]state[sym.Expr]
	var beds, depths, waves [2]sym.Expr
	for i := range sides {
		cell := here.along(axis, i-1)
		onFace := func(middle, slope plane) sym.Expr {
			return sym.Add(p.load(middle, cell), sym.Scale(0.5-float64(i), p.load(slope, cell)))
		}
		sides[i].depth, sides[i].level = positive(onFace(e.middle.depth, e.slope[axis].depth)), onFace(e.middle.level, e.slope[axis].level)
		for component := range e.Axes() {
			sides[i].velocity[component] = onFace(e.middle.velocity[component], e.slope[axis].velocity[component])
		}
		beds[i] = sym.Sub(sides[i].level, sides[i].depth)
	}
	sill := smaller(larger(beds[0], beds[1]), smaller(sides[0].level, sides[1].level))
	var discharge, pressure, momentum [2]sym.Expr
	for i, side := range sides {
		depths[i] = smaller(sym.Sub(side.level, sill), side.depth)
		waves[i], discharge[i] = celerity(depths[i]), sym.Mul(depths[i], side.velocity[axis])
		pressure[i] = sym.Scale(Gravity/2, sym.Square(depths[i]))
		momentum[i] = sym.Add(sym.Mul(discharge[i], side.velocity[axis]), pressure[i])
	}
	u := [2]sym.Expr{sides[0].velocity[axis], sides[1].velocity[axis]}
	slow := sym.Min(sym.Zero, smaller(sym.Sub(u[0], waves[0]), sym.Sub(u[1], waves[1])))
	fast := positive(larger(sym.Add(u[0], waves[0]), sym.Add(u[1], waves[1])))
	spread := sym.Div(sym.One, sym.Max(sym.Const(1e-100), sym.Sub(fast, slow)))
	hll := func(flux, held [2]sym.Expr) sym.Expr {
		upwind := sym.Sub(sym.Mul(fast, flux[0]), sym.Mul(slow, flux[1]))
		return sym.Mul(spread, sym.Add(upwind, sym.Mul(sym.Mul(slow, fast), sym.Sub(held[1], held[0]))))
	}
	mass := hll(discharge, depths)
	p.store(e.flux[axis], mass)
	for i, side := range sides {
		// A drop speeds water up only to the speed of a free fall down it, or else a film on a roof would race.
		towards := positive(sym.Scale(float64(1-2*i), side.velocity[axis]))
		fall := sym.Mul(side.depth, positive(sym.Sub(sym.Scale(Gravity, sym.Sub(beds[i], sill)), sym.Scale(0.5, sym.Square(towards)))))
		p.store(e.normal[axis][i], sym.Sub(sym.Sub(hll(momentum, discharge), pressure[i]), fall))
	}
	if e.Axes() == 2 {
		p.store(e.transverse[axis], sym.Mul(mass, sym.Where(sym.Less(sym.Zero, mass), sides[0].velocity[1-axis], sides[1].velocity[1-axis])))
	}
}

func (e *full) momentum(p *pass, depth, kept sym.Expr) (discharge, velocity [2]sym.Expr, motion sym.Expr) {
	fastest := p.load(e.fastest, here)
	for axis := range e.Axes() {
		// The pressure on the faces and the bed's push within the cell add up to this, which is zero in still water.
		gravity := sym.Mul(e.stepOver(p, axis, Gravity), sym.Mul(p.load(e.middle.depth, here), p.load(e.slope[axis].level, here)))
		loss := sym.Add(gravity, e.lost(p, axis, e.normal[axis][1], e.normal[axis][0]))
		if e.Axes() == 2 {
			loss = sym.Add(loss, e.lost(p, 1-axis, e.transverse[1-axis], e.transverse[1-axis]))
		}
		discharge[axis] = sym.Mul(kept, sym.Sub(p.load(e.discharge[axis], here), loss))
		fastest = larger(fastest, larger(p.load(e.fastest, here.along(axis, -1)), p.load(e.fastest, here.along(axis, 1))))
	}
	size := e.magnitude(discharge)
	share := e.retained(p, 1, depth, size)
	// A cell that has all but emptied must not keep the momentum of the water that left.
	most := sym.Mul(depth, fastest)
	share = sym.Where(isWet(depth), sym.Where(sym.LessEq(sym.Mul(share, size), most), share, sym.Div(most, size)), sym.Zero)
	motion = sym.Zero
	for axis := range e.Axes() {
		discharge[axis] = sym.Mul(discharge[axis], share)
		velocity[axis] = sym.Mul(discharge[axis], sym.Div(sym.One, moving(depth)))
		motion = sym.Add(motion, sym.Scale(1/e.spacing(axis), sym.Add(sym.Abs(velocity[axis]), celerity(depth))))
	}
	return discharge, velocity, motion
}

func (*full) rate(_, motion float64) float64 { return motion }

// inside needs only the level's slope, since the others are zero beside an edge.
func (e *full) inside(w *window, f Face) water {
	cell := e.locate(f.Cell)
	in := water{depth: w.get(e.middle.depth, cell), outward: f.sign() * w.get(e.middle.velocity[f.Axis], cell)}
	in.bed = w.get(e.middle.level, cell) + f.sign()/2*w.get(e.slope[f.Axis].level, cell) - in.depth
	if e.Axes() == 2 {
		in.across = w.get(e.middle.velocity[1-f.Axis], cell)
	}
	return in
}

func (e *full) impose(w *window, f Face, inside, on water) {
	face, discharge := e.locate(f.Cell).along(f.Axis, f.Side), on.depth*on.outward
	w.set(e.flux[f.Axis], face, f.sign()*discharge)
	w.set(e.normal[f.Axis][1-f.Side], face, discharge*on.outward+Gravity/2*(on.depth-inside.depth)*(on.depth+inside.depth))
	w.set(e.transverse[f.Axis], face, f.sign()*discharge*on.across)
}
