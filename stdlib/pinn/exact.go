package pinn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// mismatch is the share of a field's amplitude by which conditions may disagree where they meet, and still be built in.
const mismatch = 1e-7

// clash is the scaled residual at a corner from which conditions that are built in make training erratic.
const clash = 0.5

// ansatz writes a field as lift + envelope * network. The lift meets some
// conditions, and the envelope vanishes where they apply, so they hold whatever the network is.
type ansatz struct {
	lift, envelope sym.Expr
	// exact are the positions of the rules that it meets.
	exact []int
}

// end is the values that a field and its first few derivatives across a face must have on it.
type end struct {
	values []sym.Expr
	rules  []int
}

// ansatzOf builds in all the conditions that it can. If they disagree at a corner or are not smooth, a lift would
// carry that flaw into the interior, where no smooth network could cancel it; then they stay in the loss.
func (s *setup) ansatzOf(field string) ansatz {
	best := ansatz{lift: sym.Const(s.offset[field]), envelope: sym.One}
	if !s.builds {
		return best
	}
	starts, walls := []sym.Expr{best.lift}, s.wallsOf(field)
	if walls != nil && !s.staysTame(field, walls) {
		walls = nil
	}
	for _, w := range walls { // walls that touch can both be met if one formula serves them
		if !slices.Contains(starts, w.value) {
			starts = append(starts, w.value)
		}
	}
	for i, start := range append(starts, best.lift) {
		a := ansatz{lift: start, envelope: sym.One}
		for j := range s.Domain.Space {
			a = s.withEnds(a, field, j)
		}
		if i < len(starts) {
			a = s.withWalls(a, field, walls)
		}
		if s.Domain.Time != nil {
			a = s.withEnds(a, field, len(s.Domain.Space))
		}
		if len(a.exact) > len(best.exact) && s.meets(field, a) && s.isRegular(field, a.lift) {
			best = a
		}
	}
	return best
}

// withEnds builds in the conditions that prescribe a field, and then its normal
// derivatives in turn, on whole faces of the box or at the start: a transfinite Hermite interpolation.
func (s *setup) withEnds(a ansatz, field string, j int) ansatz {
	axis := s.Domain.Axes()[j]
	if axis.Periodic { // a pinned point at its end is no face
		return a
	}
	low, high := s.endOf(field, j, axis.Low), s.endOf(field, j, axis.High)
	m, n, rising := float64(len(low.values)), float64(len(high.values)), share(axis)
	if axis.Name == dsl.TimeAxis && s.tiling.windows() > 1 { // the network has its full say from the first window on
		rising = sym.Tanh(share(s.tiling.box(0)[j]))
	}
	peak := math.Pow(m, m) * math.Pow(n, n) / math.Pow(m+n, m+n)
	return ansatz{lift: interpolate(a.lift, axis, low.values, high.values), exact: slices.Concat(a.exact, low.rules, high.rules),
		envelope: sym.Mul(a.envelope, sym.Scale(1/peak, sym.Mul(sym.Pow(rising, sym.Const(m)), sym.Pow(sym.Sub(sym.One, share(axis)), sym.Const(n)))))}
}

// share runs from 0 to 1 along an axis.
func share(axis dsl.Axis) sym.Expr {
	return sym.Div(sym.Sub(sym.Var(axis.Name), sym.Const(axis.Low)), sym.Const(axis.Length()))
}

func fix(e sym.Expr, axis dsl.Axis, at float64) sym.Expr {
	return sym.Substitute(e, map[sym.Expr]sym.Expr{sym.Var(axis.Name): sym.Const(at)})
}

func derivative(e sym.Expr, axis dsl.Axis, order int) sym.Expr {
	return sym.D(e, slices.Repeat([]string{axis.Name}, order)...)
}

func (s *setup) endOf(field string, j int, at float64) (found end) {
	for {
		var value sym.Expr
		i := slices.IndexFunc(s.rules, func(r rule) (ok bool) {
			if place, fixed := r.fixed[j]; fixed && place == at && len(r.fixed) == 1 && (r.holds == sym.One || r.place == initial) {
				value, ok = s.prescribes(r, derivative(sym.Var(field), s.Domain.Axes()[j], len(found.values)))
			}
			return ok
		})
		if i < 0 {
			return found
		}
		found.values, found.rules = append(found.values, value), append(found.rules, i)
	}
}

// interpolate corrects a lift, by a polynomial along the axis, to have the given values and derivatives at its two ends.
func interpolate(lift sym.Expr, axis dsl.Axis, low, high []sym.Expr) sym.Expr {
	size := len(low) + len(high)
	if size == 0 {
		return lift
	}
	var gaps []sym.Expr
	conditions := mat.NewDense(size, size, nil)
	for side, values := range [][]sym.Expr{low, high} {
		for order, value := range values {
			for power := order; power < size; power++ {
				conditions.Set(len(gaps), power, math.Gamma(float64(power+1))/math.Gamma(float64(power-order+1))*math.Pow(float64(side), float64(power-order)))
			}
			current := fix(sym.Expand(derivative(lift, axis, order)), axis, []float64{axis.Low, axis.High}[side])
			gaps = append(gaps, sym.Scale(math.Pow(axis.Length(), float64(order)), sym.Sub(value, current)))
		}
	}
	var basis mat.Dense
	basis.Inverse(conditions) // Hermite's conditions are never singular
	for i, gap := range gaps {
		blend := sym.Zero
		for power := size - 1; power >= 0; power-- {
			blend = sym.Add(sym.Mul(blend, share(axis)), sym.Const(basis.At(power, i)))
		}
		lift = sym.Add(lift, sym.Mul(blend, gap))
	}
	return lift
}

func (s *setup) meets(field string, a ansatz) bool {
	return !slices.ContainsFunc(a.exact, func(i int) bool {
		residual := sym.Expand(sym.Substitute(s.rules[i].residual, map[sym.Expr]sym.Expr{sym.Var(field): a.lift}))
		return !s.vanishes(residual, s.probe(s.rules[i].patch, probePoints), mismatch*s.size(s.rules[i]))
	})
}

// isRegular reports whether a lift has the derivatives that the equations take, right up to the
// edges of the domain, and whether they wrap around periodic axes.
func (s *setup) isRegular(field string, lift sym.Expr) bool {
	orders := s.Orders()[field]
	for j, axis := range s.Domain.Axes() {
		face := s.probe(patch{fixed: map[int]float64{j: axis.Low}, holds: sym.One}, probePoints/4)
		for order := range orders[axis.Name] + 1 {
			e, limit := sym.Expand(derivative(lift, axis, order)), math.MaxFloat64
			if axis.Periodic {
				limit = mismatch * s.amplitude[field] * math.Pow(2*math.Pi/axis.Length(), float64(order))
			}
			if !s.vanishes(sym.Sub(e, fix(e, axis, axis.High)), face, limit) {
				return false
			}
		}
	}
	return true
}

// clashesAtCorner reports whether the conditions that are built in leave an equation a large residual, where two faces meet, that no network can change.
func (s *setup) clashesAtCorner() bool {
	if !slices.ContainsFunc(s.ansatzes, func(a ansatz) bool { return a.exact != nil }) {
		return false
	}
	axes, table, free := s.Domain.Axes(), map[sym.Expr]sym.Expr{}, slices.Clone(s.supplied)
	for i, head := range s.headsOf(0) {
		table[sym.Var(s.Fields[i])], free = head, append(free, raw(0, i).Name())
	}
	for _, r := range s.rules[:len(s.Equations)] {
		residual := sym.Expand(sym.Substitute(sym.Substitute(r.residual, s.guesses), table), free...)
		size := s.size(r)
		with := func(start float64) sym.Expr { // arbitrary values for all that the network and the data give
			values := map[sym.Expr]sym.Expr{}
			for i, jet := range sym.Jets(free, residual) {
				values[jet] = sym.Const(math.Sin(start + float64(i)))
			}
			return sym.Substitute(residual, values)
		}
		for j := range axes {
			for k := range j {
				for corner := range 4 {
					fixed := map[int]float64{j: []float64{axes[j].Low, axes[j].High}[corner/2], k: []float64{axes[k].Low, axes[k].High}[corner%2]}
					at := s.probe(patch{fixed: fixed, holds: s.Domain.Inside()}, 16)
					if s.vanishes(sym.Sub(with(1), with(2)), at, mismatch*size) && !s.vanishes(with(1), at, clash*size) {
						return true
					}
				}
			}
		}
	}
	return false
}
