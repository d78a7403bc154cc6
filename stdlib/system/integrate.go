package system

import (
	"cmp"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// Limits of the control of the step.
const (
	safety, leastFactor, mostFactor = 0.9, 0.2, 8
	// shortest is the share of the time between two outputs below which a step is not refined, as at a jump.
	// In single precision the clock stops it sooner.
	shortest = 1e-14
	// A state near zero is held to a share of its own peak so far, and a smaller one of the greatest.
	ownFloor, commonFloor, leastSize = 1e-3, 1e-9, 1e-25
)

// integrate writes a loop that carries the states to the data's next time, one attempt
// each turn. It gives the values of expressions at that time, and the net inflow on the way.
func (w *wiring) integrate(inputs map[string]sym.Expr) (value func(sym.Expr) sym.Expr, gained sym.Expr) {
	g := w.g
	loop := g.NewLoop()
	end, length := g.Input(sequence.Time), w.interval(inputs)
	elapsed, tried, proposed := loop.State(w.rows, sym.Zero), loop.State(w.rows, sym.Zero), loop.State(w.rows, sym.Zero)
	y, peaks := make([]sym.Expr, len(w.states)), make([]sym.Expr, len(w.states))
	for i, name := range w.states {
		y[i], peaks[i] = loop.State(w.rows, g.Node(w.carried[name]).Initial), loop.State(w.rows, sym.Zero)
		w.after[name] = y[i]
	}
	if gained = sym.Zero; w.balanced() {
		gained = loop.State(w.rows, sym.Zero)
		y = append(y, gained)
	}
	left := sym.Sub(length, elapsed)
	wanted := sym.Where(sym.Less(sym.Zero, proposed), proposed, left)
	isLast := sym.LessEq(left, sym.Scale(1.05, wanted))
	h := sym.Where(isLast, left, wanted)

	method, odes := methods[w.settings.Text("integrator")], w.odes()
	now := sym.Sub(end, left)
	next, mistakes := method.step(odes, now, h, y)
	excess := w.excess(y, next, mistakes, peaks)
	isFinite := sym.Less(excess, sym.Const(math.Inf(1)))
	isShortest := sym.Or(sym.LessEq(h, sym.Scale(shortest, length)), sym.Equal(sym.Add(elapsed, sym.Scale(0.1, h)), elapsed))
	accepted := sym.Or(sym.LessEq(excess, sym.One), sym.And(isFinite, isShortest))
	if g.Parameters > 0 && !odes.isTame() { // a failed attempt may hold a NaN, which would reach the gradient even so
		next, _ = method.step(odes, now, sym.Where(accepted, h, sym.Zero), y)
	}

	// Flooring keeps the choice of step out of the gradient.
	const grain = 64
	wish := sym.Scale(-grain/method.order, sym.Log(sym.Max(excess, sym.Const(1e-10))))
	factor := sym.Scale(safety, sym.Exp(sym.Scale(1.0/grain, sym.Floor(wish))))
	factor = sym.Where(isFinite, sym.Min(sym.Max(factor, sym.Const(leastFactor)), sym.Const(mostFactor)), sym.Const(leastFactor))
	arrived := sym.And(accepted, isLast)
	// A step that was cut short to meet an output says little about the next.
	again := sym.Where(sym.And(arrived, sym.Less(h, wanted)), sym.Max(wanted, sym.Mul(h, factor)), sym.Mul(h, factor))

	// A lane that has arrived waits unchanged for the others. One that is hopeless turns to NaN, and then waits too.
	moving := sym.Less(sym.Zero, left)
	hopeless := sym.Or(sym.LessEq(sym.Const(w.attempts()), tried), sym.Or(sym.Less(left, sym.Zero), sym.Not(sym.Equal(y[0], y[0]))))
	failed := sym.And(hopeless, sym.Not(sym.Equal(left, sym.Zero)))
	takes := sym.And(moving, accepted)
	for i, state := range y {
		kept := state
		if state == gained {
			kept = sym.Zero
		}
		loop.SetNext(state, sym.Where(failed, sym.Const(math.NaN()), sym.Where(takes, next[i], state)), kept)
	}
	for i, peak := range peaks {
		loop.SetNext(peak, sym.Max(peak, sym.Abs(y[i])), peak)
	}
	reached := sym.Where(sym.Or(failed, arrived), length, sym.Where(takes, sym.Add(elapsed, h), elapsed))
	loop.SetNext(elapsed, reached, sym.Zero)
	loop.SetNext(tried, sym.Add(tried, sym.One), sym.Zero)
	loop.SetNext(proposed, sym.Where(moving, again, proposed), proposed)
	loop.While(sym.Less(reached, length))
	return w.at(w.after), gained
}

// attempts is the most between two rows. An optimiser tries weights that make a network stiff, and each attempt
// takes memory for the gradient, so training gives those up sooner.
func (w *wiring) attempts() float64 {
	if len(w.patterns) > 0 && w.g.Parameters > 0 {
		return math.Ceil(w.settings.Number("attempts") / 50)
	}
	return w.settings.Number("attempts")
}

// interval is the time from the states' values to the data's next time.
func (w *wiring) interval(inputs map[string]sym.Expr) sym.Expr {
	length, first := w.g.Input(sequence.StepLength), sym.Zero
	if w.settings.Has("start") {
		first = sym.Sub(w.g.Input(sequence.Time), sym.Const(w.settings.Number("start")))
	} else if len(w.settings.Texts("inputs")) > 0 && w.observed == nil {
		first = length
	}
	if saved := inputs[sequence.Saved(sequence.Time)]; saved.Valid() {
		first = sym.Where(cmp.Or(inputs[sequence.Begins], sym.Zero), first, sym.Sub(w.g.Input(sequence.Time), saved))
	}
	if first == length {
		return length
	}
	begun := w.g.State(1, sym.Zero)
	w.g.SetNext(begun, sym.One)
	return sym.Where(begun, length, first)
}

// excess is the greatest error of a step, as a multiple of what is allowed. It is NaN or infinite if any state is.
func (w *wiring) excess(before, after, mistakes, peaks []sym.Expr) sym.Expr {
	greatest, worst := sym.Zero, sym.Zero
	for _, peak := range peaks {
		greatest = sym.Max(greatest, peak)
	}
	for i, peak := range peaks {
		size := sym.Sum(sym.Max(sym.Abs(before[i]), sym.Abs(after[i])), sym.Scale(ownFloor, peak), sym.Scale(commonFloor, greatest), sym.Const(leastSize))
		worst = sym.Max(worst, sym.Where(sym.Less(size, sym.Const(math.Inf(1))), sym.Div(sym.Abs(mistakes[i]), size), size))
	}
	return sym.Scale(1/w.settings.Number("tolerance"), worst)
}

// odes are a system's rates, followed by its net inflow if it has a balance.
type odes struct {
	*wiring
	rates []sym.Expr
}

func (w *wiring) odes() odes {
	o := odes{wiring: w}
	for _, name := range w.states {
		o.rates = append(o.rates, w.advance(name))
	}
	if w.balanced() {
		o.rates = append(o.rates, w.netInflow())
	}
	return o
}

// evaluate gives the tensors of prepared expressions at a time and state.
func (o odes) evaluate(exprs []sym.Expr, t sym.Expr, y []sym.Expr) []sym.Expr {
	point := map[string]sym.Expr{}
	if o.declared[timeName] == "" {
		point[timeName] = t
	}
	for i, name := range o.states {
		point[name] = y[i]
	}
	value, values := o.at(point), make([]sym.Expr, len(exprs))
	for i, e := range exprs {
		values[i] = value(e)
	}
	return values
}

// slopes are the derivatives of the rates by a state or by time, prepared for evaluate.
func (o odes) slopes(name string) []sym.Expr {
	slopes := make([]sym.Expr, len(o.rates))
	for i, rate := range o.rates {
		slopes[i] = sym.Var(dsl.Component("%slope by "+name, i))
		o.safe[slopes[i]] = o.slope(rate, name)
	}
	return slopes
}

func (o odes) slope(prepared sym.Expr, name string) sym.Expr {
	return o.partial(o.safe[prepared], name, func(input sym.Expr) sym.Expr { return o.safe[input] })
}

// isTame reports whether no explicit attempt can fail to be finite, as where the rates are sums of networks of the states.
func (o odes) isTame() bool {
	return len(o.sources) > 0 && o.settings.Text("integrator") == explicit && plugins.Subset(o.networkInputs(), slices.Concat(o.states, o.settings.Texts("inputs"))) &&
		!slices.ContainsFunc(o.rates, func(rate sym.Expr) bool { return !sym.Linear(o.safe[rate], sym.Leaves(o.safe[rate])...) })
}
