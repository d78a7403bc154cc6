package system

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// wiring writes a system into a graph.
type wiring struct {
	*definition
	g *graph.Graph
	// rows is the number of components.
	rows int
	// given are the tensors of the inputs, unknown parameters and replaced fluxes.
	given map[string]sym.Expr
	// carried are the tensors of the states and of what waits in lags, and after their values at the end of the step.
	carried, after map[string]sym.Expr
	inliner        *rewriter
	// safe has the guarded form of each expression that was prepared.
	safe map[sym.Expr]sym.Expr
	// lagged has each lag's outflow, once it is built.
	lagged   map[string]sym.Expr
	patterns map[string]*pattern
}

// Wire implements plugins.Physical.
func (m *Model) Wire(g *graph.Graph, inputs, parameters, replace map[string]sym.Expr) (outputs []sym.Expr, stores map[string]sym.Expr, err error) {
	w := &wiring{definition: m.definition, g: g, rows: 1, given: map[string]sym.Expr{}, inliner: m.inliner(replace),
		carried: map[string]sym.Expr{}, after: map[string]sym.Expr{}, safe: map[sym.Expr]sym.Expr{}, lagged: map[string]sym.Expr{}, patterns: map[string]*pattern{}}
	if err := w.take(inputs, parameters, replace); err != nil {
		return nil, nil, err
	}
	if err := w.writeNetworks(m.networks, parameters); err != nil {
		return nil, nil, err
	}
	if m.settings.Has("step") {
		g.Step = m.settings.Number("step")
	}
	w.prepare()
	first := w.at(nil)
	for _, name := range m.states {
		initial := restored(inputs, name, first(m.initial[name]))
		if slices.Contains(m.observed, name) {
			initial = cmp.Or(inputs[sequence.Saved(name)], inputs[name])
		}
		w.carried[name] = g.State(w.rows, initial)
	}
	for _, l := range m.lags {
		for _, name := range l.slots() {
			w.carried[name] = g.State(w.rowsOf(l), restored(inputs, name, sym.Zero))
		}
	}
	var value func(sym.Expr) sym.Expr
	var gained sym.Expr
	if m.takesFixedSteps() {
		value, gained = w.march(inputs)
	} else if m.continuous() {
		value, gained = w.integrate(inputs)
	} else {
		value = w.at(w.carried)
		gained = value(m.netInflow())
		for _, name := range m.states {
			w.after[name] = value(m.settings.Map("next").Expr(name))
		}
		for _, l := range m.lags {
			value(sym.Var(l.name))
		}
	}
	stores = map[string]sym.Expr{}
	for _, name := range m.states {
		stores[name] = g.MeanOfRows(w.carried[name])
	}
	for name, after := range w.after {
		g.SetNext(w.carried[name], after)
	}
	names := m.outputs
	if inputs[sequence.Begins].Valid() {
		names = slices.Concat(names, m.carriedNames())
	}
	for _, name := range names {
		switch {
		case w.after[name].Valid():
			outputs = append(outputs, g.MeanOfRows(w.after[name]))
		case w.carried[name].Valid(): // of a lag that was replaced
			outputs = append(outputs, sym.Zero)
		case name == balanceName && m.balanced():
			outputs = append(outputs, g.MeanOfRows(sym.Sub(gained, w.stored())))
		default:
			outputs = append(outputs, g.MeanOfRows(value(sym.Var(name))))
		}
	}
	return outputs, stores, nil
}

// take gathers the tensors that come from outside, and counts their components.
func (w *wiring) take(inputs, parameters, replace map[string]sym.Expr) error {
	for _, name := range w.settings.Texts("inputs") {
		w.given[name] = inputs[name]
	}
	for _, bound := range w.bounds {
		w.given[bound.Name] = parameters[bound.Name]
	}
	maps.Copy(w.given, replace)
	for _, name := range slices.Sorted(maps.Keys(w.given)) {
		if replace[name].Valid() && !slices.Contains(w.fluxes, name) {
			return dsl.NoSuch("", "the system", "flux", name, w.fluxes)
		} else if !w.given[name].Valid() {
			return fmt.Errorf("the system was given no %s", name)
		}
		rows := w.g.Shape(w.given[name]).Rows
		if rows > 1 && w.rows > 1 && rows != w.rows {
			return fmt.Errorf("%s has %d components, where others have %d", name, rows, w.rows)
		}
		w.rows = max(w.rows, rows)
	}
	return nil
}

// restored is a state's first value: the usual one, unless the run goes on from an earlier one.
func restored(inputs map[string]sym.Expr, name string, usual sym.Expr) sym.Expr {
	if saved := inputs[sequence.Saved(name)]; saved.Valid() {
		return sym.Where(cmp.Or(inputs[sequence.Begins], sym.Zero), usual, saved)
	}
	return usual
}

func (d *definition) netInflow() sym.Expr {
	return sym.Sub(sym.Sum(dsl.List[sym.Expr](d.settings, "inflows")...), sym.Sum(dsl.List[sym.Expr](d.settings, "outflows")...))
}

func (d *definition) storage() sym.Expr {
	if d.settings.Has("storage") {
		return d.settings.Expr("storage")
	}
	return sym.Sum(sym.Vars(d.states...)...)
}

// prepare inlines and guards everything that will be computed, all together so that common parts stay common.
func (w *wiring) prepare() {
	roots := append(sym.Vars(slices.Concat(w.outputs, w.networkInputs())...), w.netInflow(), w.storage())
	var initial []sym.Expr
	for _, name := range w.states {
		roots, initial = append(roots, w.advance(name)), append(initial, w.initial[name])
	}
	for _, l := range w.lags {
		roots = append(roots, sym.Var(l.name), l.of)
		roots = append(roots, l.samples()...)
	}
	for _, group := range [][]sym.Expr{roots, initial} { // first values are found before any state has one
		for i, safe := range w.guard(w.inliner.all(group)) {
			w.safe[group[i]] = safe
		}
	}
}

// advance is a state's next value, or its rate.
func (d *definition) advance(state string) sym.Expr {
	if d.continuous() {
		return d.settings.Map("rates").Expr(state)
	}
	return d.settings.Map("next").Expr(state)
}

// at gives a function from prepared expressions to tensors, for some values of the states.
func (w *wiring) at(states map[string]sym.Expr) func(sym.Expr) sym.Expr {
	var r *rewriter
	called := map[string]sym.Expr{}
	value := func(e sym.Expr) sym.Expr { return r.rewrite(w.safe[e]) }
	r = newRewriter(func(e sym.Expr, args []sym.Expr) sym.Expr {
		name := e.Name()
		switch {
		case e.Op() != sym.OpVar:
			return e.With(args...)
		case states[name].Valid():
			return states[name]
		case w.given[name].Valid():
			return w.given[name]
		case w.lag(name) != nil:
			return w.delay(w.lag(name), value)
		case w.source(name) != "":
			if !called[name].Valid() {
				maps.Copy(called, w.call(w.source(name), value))
			}
			return called[name]
		case name == timeName:
			return w.g.Input(sequence.Time)
		case name == stepName:
			return w.g.Input(sequence.StepLength)
		}
		return w.g.Input(sequence.DayOfYear)
	})
	return value
}

// samples are a lag's curve at each age where it is read.
func (l *lag) samples() (samples []sym.Expr) {
	read := func(age float64) {
		samples = append(samples, sym.Substitute(l.shape, map[sym.Expr]sym.Expr{sym.Var(ageName): sym.Const(age)}))
	}
	for step := range l.steps {
		if l.cumulative {
			read(float64(step + 1))
		} else {
			read(float64(step) + 0.5)
		}
	}
	return samples
}

func (w *wiring) rowsOf(l *lag) int {
	if l.pooled {
		return 1
	}
	return w.rows
}

// delay shares a step's inflow out among the steps to come, and gives what leaves in this one.
func (w *wiring) delay(l *lag, value func(sym.Expr) sym.Expr) sym.Expr {
	if built, ok := w.lagged[l.name]; ok {
		return built
	}
	pool := func(e sym.Expr) sym.Expr {
		if l.pooled {
			return w.g.MeanOfRows(e)
		}
		return e
	}
	shares := l.samples()
	for i := range shares {
		shares[i] = value(shares[i])
	}
	total := sym.Sum(shares...)
	if l.cumulative {
		total = shares[l.steps-1]
		for i := l.steps - 1; i > 0; i-- {
			shares[i] = sym.Sub(shares[i], shares[i-1])
		}
	}
	inflow := pool(value(l.of))
	for ahead, share := range shares {
		due := sym.Mul(inflow, pool(sym.Div(share, total)))
		if ahead+1 < l.steps {
			due = sym.Add(due, w.carried[l.slot(ahead+1)])
		}
		if ahead == 0 {
			w.lagged[l.name] = due
		} else {
			w.after[l.slot(ahead)] = due
		}
	}
	return w.lagged[l.name]
}

// stored is what the states and lags gain in a step.
func (w *wiring) stored() sym.Expr {
	gain := sym.Sub(w.at(w.after)(w.storage()), w.at(w.carried)(w.storage()))
	for _, name := range w.carriedNames()[len(w.states):] {
		if w.after[name].Valid() {
			gain = sym.Add(gain, sym.Sub(w.after[name], w.carried[name]))
		}
	}
	return gain
}
