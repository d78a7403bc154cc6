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

// ansatzOf builds in the conditions that prescribe a field, and then its normal
// derivatives in turn, on a whole face or at the start: a transfinite Hermite interpolation.
// If they disagree at a corner or are not smooth, a lift would carry that flaw into
// the interior, where no smooth network could cancel it; then all stay in the loss.
func (s *scales) ansatzOf(field string, rules []rule) ansatz {
	soft := ansatz{lift: sym.Const(s.offset[field]), envelope: sym.One}
	a := soft
	for j, axis := range s.Domain.Axes() {
		low, high := s.endOf(field, rules, j, axis.Low), s.endOf(field, rules, j, axis.High)
		a.exact = slices.Concat(a.exact, low.rules, high.rules)
		a.lift = interpolate(a.lift, axis, low.values, high.values)
		m, n := float64(len(low.values)), float64(len(high.values))
		peak := math.Pow(m, m) * math.Pow(n, n) / math.Pow(m+n, m+n)
		a.envelope = sym.Mul(a.envelope, sym.Scale(1/peak, sym.Mul(sym.Pow(share(axis), sym.Const(m)), sym.Pow(sym.Sub(sym.One, share(axis)), sym.Const(n)))))
	}
	if !s.meets(field, a, rules) || !s.isRegular(field, a.lift) {
		return soft
	}
	return a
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

func (s *scales) endOf(field string, rules []rule, j int, at float64) (found end) {
	axis := s.Domain.Axes()[j]
	for {
		jet := derivative(sym.Var(field), axis, len(found.values))
		i := slices.IndexFunc(rules, func(r rule) bool {
			place, fixed := r.fixed[j]
			return fixed && place == at && len(r.fixed) == 1 && (r.holds == sym.One || r.place == initial) && slices.Equal(jetsOf(s.Problem, r.residual), []sym.Expr{jet}) && sym.Linear(r.residual, jet)
		})
		if i < 0 {
			return found
		}
		value := fix(sym.Solve(rules[i].residual, jet), axis, at)
		if !sym.Smooth(value) || sym.Substitute(value, s.guesses) != value {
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

// vanishes reports whether an expression of the coordinates is finite and at most limit at the points.
func vanishes(domain *dsl.Domain, e sym.Expr, at points, limit float64) bool {
	tape, point := sym.NewTape(sym.Vars(domain.Coordinates()...), e), make([]float64, len(at))
	for i := range at.count() {
		if !(math.Abs(tape.Eval(at.at(i, point)...)[0]) <= limit) {
			return false
		}
	}
	return true
}

func (s *scales) meets(field string, a ansatz, rules []rule) bool {
	return !slices.ContainsFunc(a.exact, func(i int) bool {
		residual := sym.Expand(sym.Substitute(rules[i].residual, map[sym.Expr]sym.Expr{sym.Var(field): a.lift}))
		return !vanishes(s.Domain, residual, rules[i].probe(s.Domain, probePoints), mismatch*s.size(rules[i]))
	})
}

// isRegular reports whether a lift has the derivatives that the equations take, right up to the
// edges of the domain, and whether they wrap around periodic axes.
func (s *scales) isRegular(field string, lift sym.Expr) bool {
	orders := s.Orders()[field]
	for j, axis := range s.Domain.Axes() {
		face := patch{fixed: map[int]float64{j: axis.Low}, holds: sym.One}.probe(s.Domain, probePoints/4)
		for order := range orders[axis.Name] + 1 {
			e, limit := sym.Expand(derivative(lift, axis, order)), math.MaxFloat64
			if axis.Periodic {
				limit = mismatch * s.amplitude[field] * math.Pow(2*math.Pi/axis.Length(), float64(order))
			}
			if !vanishes(s.Domain, sym.Sub(e, fix(e, axis, axis.High)), face, limit) {
				return false
			}
		}
	}
	return true
}
