package system

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// slack keeps rounding in the times from adding a step.
const slack = 1e-4

func (d *definition) takesFixedSteps() bool {
	return d.continuous() && slices.Contains([]string{rungeKutta, symplectic}, d.settings.Text("integrator"))
}

// march is integrate for the methods that cut the time between two rows into equal steps.
func (w *wiring) march(inputs map[string]sym.Expr) (value func(sym.Expr) sym.Expr, gained sym.Expr) {
	o, length, count := w.odes(), w.interval(inputs), sym.One
	if w.settings.Has("max_step") {
		count = sym.Max(sym.One, sym.Neg(sym.Floor(sym.Sub(sym.Const(slack), sym.Scale(1/w.settings.Number("max_step"), length)))))
	}
	h, begin, step := sym.Div(length, count), sym.Sub(w.g.Input(sequence.Time), length), classic
	if w.settings.Text("integrator") == symplectic {
		step = o.splitting()
	}
	y := slices.Repeat([]sym.Expr{sym.Zero}, len(o.rates))
	if count == sym.One && step != nil {
		for i, name := range w.states {
			y[i] = w.carried[name]
		}
		y = step(o, begin, h, y)
	} else {
		y = w.repeat(o, step, begin, h, count)
	}
	for i, name := range w.states {
		w.after[name] = y[i]
	}
	return w.at(w.after), append(y, sym.Zero)[len(w.states)]
}

type stepper func(o odes, t, h sym.Expr, y []sym.Expr) []sym.Expr

// repeat writes a loop of some steps. Without a stepper they are implicit, and each takes several turns.
func (w *wiring) repeat(o odes, step stepper, begin, h, count sym.Expr) (y []sym.Expr) {
	loop := w.g.NewLoop()
	for _, name := range w.states {
		y = append(y, loop.State(w.rows, w.g.Node(w.carried[name]).Initial))
	}
	if w.balanced() {
		y = append(y, loop.State(w.rows, sym.Zero))
	}
	done := loop.State(w.rows, sym.Zero)
	t, moving := sym.Add(begin, sym.Mul(done, h)), sym.Less(done, count)
	takes, failed := moving, sym.Less(sym.Const(w.settings.Number("attempts")), count)
	var next []sym.Expr
	if step != nil {
		next = step(o, t, h, y)
	} else {
		turns := loop.State(w.rows, sym.Zero)
		var slopes [2][]sym.Expr
		for range y {
			slopes[0], slopes[1] = append(slopes[0], loop.State(w.rows, sym.Zero)), append(slopes[1], loop.State(w.rows, sym.Zero))
		}
		better, change := gaussLegendre(o, t, h, y, slopes)
		next = plus(y, h, combined(len(y), []float64{0.5, 0.5}, better[:]))
		for stage := range slopes {
			for i, slope := range slopes[stage] {
				loop.SetNext(slope, sym.Where(moving, better[stage][i], slope), slope)
			}
		}
		// What is left unsolved makes the energy drift, so it must be far below the tolerance, or else down to rounding.
		sizes := make([]sym.Expr, len(w.states))
		for i := range sizes {
			sizes[i] = sym.Abs(y[i])
		}
		excess, spent := w.excess(y, next, change, sizes), sym.LessEq(sym.Const(mostTurns), turns)
		settled := sym.LessEq(excess, sym.Where(spent, sym.Const(max(1, singleRounding/w.settings.Number("tolerance"))), sym.Const(unsolvedShare)))
		hopeless := sym.Or(sym.And(spent, sym.Not(settled)), sym.Not(sym.Equal(y[0], y[0])))
		takes, failed = sym.And(moving, settled), sym.Or(failed, sym.And(moving, hopeless))
		loop.SetNext(turns, sym.Where(takes, sym.Zero, sym.Add(turns, sym.One)), sym.Zero)
	}
	for i, state := range y {
		kept := state
		if i == len(w.states) {
			kept = sym.Zero
		}
		loop.SetNext(state, sym.Where(failed, sym.Const(math.NaN()), sym.Where(takes, next[i], state)), kept)
	}
	reached := sym.Where(failed, count, sym.Add(done, takes))
	loop.SetNext(done, reached, sym.Zero)
	loop.While(sym.Less(reached, count))
	return y
}

// Limits of the iteration for an implicit step.
const mostTurns, unsolvedShare, singleRounding = 50, 1e-3, 1e-5

// classic is Runge and Kutta's method of order 4.
func classic(o odes, t, h sym.Expr, y []sym.Expr) []sym.Expr {
	stages := [][]sym.Expr{o.evaluate(o.rates, t, y)}
	for _, share := range []float64{0.5, 0.5, 1} {
		stages = append(stages, o.evaluate(o.rates, sym.Add(t, sym.Scale(share, h)), plus(y, sym.Scale(share, h), stages[len(stages)-1])))
	}
	return plus(y, h, combined(len(y), []float64{1. / 6, 1. / 3, 1. / 3, 1. / 6}, stages))
}

// gaussLegendre improves the two stages of the implicit method of order 4, and says how far that moves each state.
func gaussLegendre(o odes, t, h sym.Expr, y []sym.Expr, slopes [2][]sym.Expr) (better [2][]sym.Expr, change []sym.Expr) {
	offset := math.Sqrt(3) / 6
	for stage, row := range [][]float64{{0.25, 0.25 - offset}, {0.25 + offset, 0.25}} {
		better[stage] = o.evaluate(o.rates, sym.Add(t, sym.Scale(row[0]+row[1], h)), plus(y, h, combined(len(y), row, slopes[:])))
	}
	for i := range y {
		change = append(change, sym.Mul(h, sym.Max(sym.Abs(sym.Sub(better[0][i], slopes[0][i])), sym.Abs(sym.Sub(better[1][i], slopes[1][i])))))
	}
	return better, change
}

// splitting is the explicit method of order 4 of Omelyan, Mryglod and Folk (2002). It is nil unless
// the states and time fall into two groups, each of which moves at rates that depend only on the other.
func (o odes) splitting() stepper {
	if o.balanced() {
		return nil
	}
	clock := len(o.states)
	linked := make([][]int, clock+1)
	for j := range linked {
		if j == clock && o.declared[timeName] != "" {
			break
		}
		for i, rate := range o.rates {
			if o.slope(rate, append(slices.Clip(o.states), timeName)[j]) != sym.Zero {
				linked[i], linked[j] = append(linked[i], j), append(linked[j], i)
			}
		}
	}
	sides := make([]int, clock+1)
	var place func(i, side int) bool
	place = func(i, side int) bool {
		if sides[i] != 0 {
			return sides[i] == side
		}
		sides[i] = side
		return !slices.ContainsFunc(linked[i], func(j int) bool { return !place(j, -side) })
	}
	for i := range sides {
		if sides[i] == 0 && !place(i, 1) {
			return nil
		}
	}
	const xi, lambda, chi = 0.1786178958448091, -0.2123418310626054, -0.06626458266981849
	return func(o odes, t, h sym.Expr, y []sym.Expr) []sym.Expr {
		y = append(slices.Clone(y), t)
		for turn, share := range []float64{xi, 0.5 - lambda, chi, lambda, 1 - 2*(chi+xi), lambda, chi, 0.5 - lambda, xi} {
			for i, rate := range append(o.evaluate(o.rates, y[clock], y), sym.One) {
				if sides[i] == 1-2*(turn%2) {
					y[i] = sym.Add(y[i], sym.Mul(sym.Scale(share, h), rate))
				}
			}
		}
		return y[:clock]
	}
}
