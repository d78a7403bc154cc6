package shallow

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// equations are what differs between the full and the local-inertial scheme.
type equations interface {
	// fluxes adds the passes that fill the scheme's flux planes, for the tile's cells and those next to them.
	fluxes()
	// momentum gives the new discharges, the velocity, and the measure of motion that rate takes.
	// It is given the new depth, and the share of the water that has not soaked away.
	momentum(p *pass, depth, kept sym.Expr) (discharge, velocity [2]sym.Expr, motion sym.Expr)
	// rate is one over the longest stable step, from a tile's greatest depth and motion.
	rate(depth, motion float64) float64
	// inside is the water on the inner side of a face on an edge, and impose sets that face's fluxes from the water on it.
	inside(w *window, f Face) water
	impose(w *window, f Face, inside, on water)
}

// scheme is the planes and passes of a step. This file has the part that the
// two kinds of equations share: the balance of mass.
type scheme struct {
	*Problem
	*layout
	equations
	passes []*pass
	// factors are those of the scalars that follow the fixed ones.
	factors []float64

	depth     plane
	discharge [2]plane

	bed, inflow                           plane
	rain                                  [2]plane
	manning, width, conductivity, suction parameter

	maxDepth, maxSpeed, infiltrated plane

	// flux is the discharge for each metre of a face, and supply is the share of its outflows that a cell can afford.
	flux                  [2]plane
	supply                plane
	peakDepth, peakMotion plane
}

// parameter is a field, with a plane if it varies.
type parameter struct {
	Field
	plane
}

func (s *scheme) parameter(f Field) parameter {
	if len(f) > 1 {
		return parameter{f, s.add(given)}
	}
	return parameter{Field: f}
}

func (p *pass) value(of parameter, at shift) sym.Expr {
	if len(of.Field) > 1 {
		return p.load(of.plane, at)
	}
	return sym.Const(of.At(0))
}

func newScheme(p *Problem) *scheme {
	s := &scheme{Problem: p, layout: newLayout(p)}
	s.depth, s.bed, s.maxDepth = s.add(before), s.add(given), s.add(records)
	for axis := range p.Axes() {
		s.discharge[axis], s.flux[axis] = s.add(before), s.add(scratch)
	}
	s.planes[after] = s.planes[before]
	s.supply, s.peakDepth, s.peakMotion = s.add(scratch), s.add(scratch), s.add(scratch)
	s.manning, s.width = s.parameter(p.Manning), s.parameter(p.Width)
	s.conductivity, s.suction = s.parameter(p.Conductivity), s.parameter(p.Suction)
	if p.Inflows != nil {
		s.inflow = s.add(given)
	}
	if p.RainMap != nil {
		s.rain = [2]plane{s.add(given), s.add(given)}
	}
	if p.RecordSpeed {
		s.maxSpeed = s.add(records)
	}
	if p.Conductivity != nil {
		s.infiltrated = s.add(records)
	}
	if p.Inertial {
		s.equations = &inertial{s}
	} else {
		s.equations = newFull(s)
	}
	return s
}

func (s *scheme) pass(below, above int) *pass {
	p := &pass{below: below, above: above, loads: map[sym.Expr]place{}}
	s.passes = append(s.passes, p)
	return p
}

// larger and smaller are quicker than sym.Max and sym.Min, since they pass on a NaN only from b.
func larger(a, b sym.Expr) sym.Expr  { return sym.Where(sym.Less(b, a), a, b) }
func smaller(a, b sym.Expr) sym.Expr { return sym.Where(sym.Less(a, b), a, b) }

func positive(a sym.Expr) sym.Expr  { return sym.Max(sym.Zero, a) }
func mean(a, b sym.Expr) sym.Expr   { return sym.Scale(0.5, sym.Add(a, b)) }
func isWet(depth sym.Expr) sym.Expr { return sym.Less(sym.Const(Dry), depth) }
func moving(depth sym.Expr) sym.Expr {
	return sym.Max(sym.Const(Dry), depth)
}
func celerity(depth sym.Expr) sym.Expr { return sym.Sqrt(sym.Scale(Gravity, depth)) }

func (s *scheme) isGap(p *pass, at shift) sym.Expr {
	return sym.LessEq(sym.Const(wall), p.load(s.bed, at))
}

func (s *scheme) level(p *pass, at shift) sym.Expr {
	return sym.Add(p.load(s.depth, at), p.load(s.bed, at))
}

// magnitude is a vector's length.
func (s *scheme) magnitude(v [2]sym.Expr) sym.Expr {
	if s.Axes() == 1 {
		return sym.Abs(v[0])
	}
	return sym.Sqrt(sym.Add(sym.Square(v[0]), sym.Square(v[1])))
}

// stepTimes is the step's length times a factor. A constant one is multiplied in once for each step, not for each cell.
func (s *scheme) stepTimes(p *pass, factor sym.Expr) sym.Expr {
	constant, ok := factor.Value()
	if !ok || constant == 0 {
		return sym.Mul(factor, p.scalar(stepLength))
	}
	if !slices.Contains(s.factors, constant) {
		s.factors = append(s.factors, constant)
	}
	return p.scalar(scalarCount + slices.Index(s.factors, constant))
}

// stepOver is a factor times the step's length over the cells' along an axis.
func (s *scheme) stepOver(p *pass, axis int, factor float64) sym.Expr {
	return s.stepTimes(p, sym.Const(factor/s.spacing(axis)))
}

// opening is the width of a cell's lower (0) or upper (1) face over the cell's own.
// A face takes the harmonic mean of its cells' widths.
func (s *scheme) opening(p *pass, side int) sym.Expr {
	if len(s.Width) <= 1 {
		return sym.One
	}
	other := p.value(s.width, here.along(0, 2*side-1))
	return sym.Div(other, mean(other, p.value(s.width, here)))
}

// sevenThirds is x^(7/3) to within 2e-5, far closer than Manning's n is ever known. An exact power would take most of a step.
func (p *pass) sevenThirds(x sym.Expr) sym.Expr {
	inverseRoot := sym.Pow(x, sym.Const(-1.0/3))
	p.estimates = append(p.estimates, inverseRoot)
	twoThirds := sym.Mul(x, inverseRoot)
	// The miss would be 1 for the true root. The cubic is its power -2/3, through Chebyshev's nodes from 0.885 to 1.125.
	miss, correction := sym.Mul(twoThirds, sym.Square(inverseRoot)), sym.Zero
	for _, coefficient := range []float64{-0.490859828, 2.034597278, -3.263335575, 2.719586623} {
		correction = sym.Add(sym.Mul(correction, miss), sym.Const(coefficient))
	}
	return sym.Mul(sym.Mul(x, sym.Square(twoThirds)), correction)
}

// friction is Manning's law over a share of the step, as q loses drag |q| q / section.
func (s *scheme) friction(p *pass, share float64, manning, width, depth sym.Expr) (drag, section sym.Expr) {
	drag = s.stepTimes(p, sym.Scale(share*Gravity, sym.Square(manning)))
	if s.Width == nil {
		return drag, p.sevenThirds(depth)
	}
	// The banks add to the wetted perimeter. The section is the depth times the hydraulic radius to the power 4/3.
	perimeter := sym.Add(sym.One, sym.Div(sym.Scale(2, depth), width))
	return drag, sym.Mul(perimeter, p.sevenThirds(sym.Div(depth, perimeter)))
}

// source is the rate at which rain and inflows raise the water.
func (s *scheme) source(p *pass) sym.Expr {
	rate := sym.Zero
	if s.RainMap != nil {
		rate = sym.Add(sym.Mul(p.scalar(rainFrom), p.load(s.rain[0], here)), sym.Mul(p.scalar(rainTo), p.load(s.rain[1], here)))
	} else if s.Rain.Values != nil {
		rate = p.scalar(rainFrom)
	}
	if s.Inflows != nil {
		rate = sym.Add(rate, p.load(s.inflow, here))
	}
	return rate
}

// afforded is the share of the fluxes through a cell's lower (0) or upper (1) face that the cell upstream can supply.
func (s *scheme) afforded(p *pass, axis, side int) sym.Expr {
	face := here.along(axis, side)
	return sym.Where(sym.Less(sym.Zero, p.load(s.flux[axis], face)), p.load(s.supply, face.along(axis, -1)), p.load(s.supply, face))
}

// carried is what passes a cell's lower or upper face, of one of the fluxes.
func (s *scheme) carried(p *pass, flux plane, axis, side int) sym.Expr {
	return sym.Mul(p.load(flux, here.along(axis, side)), s.afforded(p, axis, side))
}

// lost is what a cell loses along an axis in a step, from the fluxes as its lower and upper faces see them.
func (s *scheme) lost(p *pass, axis int, lower, upper plane) sym.Expr {
	out, in := sym.Mul(s.opening(p, 1), s.carried(p, upper, axis, 1)), sym.Mul(s.opening(p, 0), s.carried(p, lower, axis, 0))
	return sym.Mul(s.stepOver(p, axis, 1), sym.Sub(out, in))
}

// ration scales a cell's outflows down to what it holds. Cutting off a negative depth instead would make water.
func (s *scheme) ration() {
	p, wanted := s.pass(1, 1), sym.Zero
	for axis := range s.Axes() {
		up, down := positive(p.load(s.flux[axis], here.along(axis, 1))), sym.Min(sym.Zero, p.load(s.flux[axis], here))
		wanted = sym.Add(wanted, sym.Mul(s.stepOver(p, axis, 1), sym.Sub(sym.Mul(s.opening(p, 1), up), sym.Mul(s.opening(p, 0), down))))
	}
	depth := p.load(s.depth, here)
	share := sym.Where(sym.LessEq(wanted, depth), sym.One, sym.Div(depth, wanted))
	if s.Edges != nil {
		share = sym.Where(s.isGap(p, here), sym.One, share)
	}
	p.store(s.supply, share)
}

// update applies the fluxes and sources.
func (s *scheme) update() {
	p := s.pass(0, 0)
	depth := p.load(s.depth, here)
	for axis := range s.Axes() {
		depth = sym.Sub(depth, s.lost(p, axis, s.flux[axis], s.flux[axis]))
	}
	source := s.source(p)
	depth = sym.Add(positive(depth), sym.Mul(p.scalar(stepLength), source))
	if s.Edges != nil || source != sym.Zero {
		depth = sym.Where(s.isGap(p, here), sym.Zero, depth)
	}
	kept := sym.One
	if s.Conductivity != nil {
		soaked := smaller(depth, s.capacity(p))
		p.store(s.infiltrated, sym.Add(p.load(s.infiltrated, here), soaked))
		kept, depth = sym.Sub(sym.One, sym.Div(soaked, moving(depth))), sym.Sub(depth, soaked)
	}
	p.store(s.depth.next(), depth)
	p.store(s.maxDepth, larger(p.load(s.maxDepth, here), depth))
	p.peak(s.peakDepth, depth)
	discharge, velocity, motion := s.momentum(p, depth, kept)
	for axis := range s.Axes() {
		p.store(s.discharge[axis].next(), discharge[axis])
	}
	p.peak(s.peakMotion, motion)
	if s.RecordSpeed {
		p.store(s.maxSpeed, larger(p.load(s.maxSpeed, here), s.magnitude(velocity)))
	}
}

// capacity is the depth that ponded soil takes in a step, by Green and Ampt's
// law dF/dt = K (1 + S/F) with F taken at the middle of the step.
func (s *scheme) capacity(p *pass) sym.Expr {
	steady := sym.Mul(p.value(s.conductivity, here), p.scalar(stepLength))
	if s.Suction == nil {
		return steady
	}
	soaked := p.load(s.infiltrated, here)
	half := sym.Sub(sym.Scale(0.5, steady), soaked)
	pull := sym.Scale(2, sym.Mul(steady, sym.Add(p.value(s.suction, here), soaked)))
	return positive(sym.Add(half, sym.Sqrt(sym.Add(sym.Square(half), pull))))
}

// stillRate is one over the longest stable step in still water of some depth.
func (s *scheme) stillRate(depth float64) float64 {
	if s.Inertial {
		return s.rate(depth, 0)
	}
	sum := 0.0
	for axis := range s.Axes() {
		sum += math.Sqrt(Gravity*depth) / s.spacing(axis)
	}
	return sum
}
