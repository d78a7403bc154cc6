package system

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// Names that expressions may use without declaring them. A system's own names hide them.
const (
	timeName = "t"
	stepName = "dt"
	dayName  = "day_of_year"
	ageName  = "age"
)

const (
	balanceName = "balance"
	// maxLagSteps is the longest unit hydrograph.
	maxLagSteps = 2000
)

// definition is a system's checked settings.
type definition struct {
	settings *dsl.Settings
	// declared gives the setting in which each name is declared.
	declared map[string]string
	// formulas define the fixed parameters, terms and fluxes.
	formulas map[string]sym.Expr
	bounds   []plugins.Bound
	states   []string
	initial  map[string]sym.Expr
	lags     []*lag
	// fluxes includes the lags.
	fluxes  []string
	outputs []string
	// observed are the states that start from the data, and sources names the network that gives each of some parameters.
	observed []string
	sources  map[string]string
	// measuring says that networks without weights count as zero.
	measuring bool
	errs      []error
}

// lag is a unit hydrograph.
type lag struct {
	name string
	// shape is its cumulative curve or its weights.
	of, shape          sym.Expr
	cumulative, pooled bool
	steps              int
}

// slot names what is due to leave a lag so many steps from now.
func (l *lag) slot(ahead int) string { return fmt.Sprintf("%s_due_%d", l.name, ahead) }

func (l *lag) slots() (names []string) {
	for ahead := 1; ahead < l.steps; ahead++ {
		names = append(names, l.slot(ahead))
	}
	return names
}

// define checks a system's settings. Beside an error it still gives enough for a signature.
func define(settings *dsl.Settings) (*definition, error) {
	d := &definition{settings: without(settings), sources: map[string]string{}, declared: map[string]string{}, formulas: map[string]sym.Expr{}, initial: map[string]sym.Expr{}}
	d.spreadInputs()
	for _, setting := range []string{"parameters", "states", "terms", "fluxes", "next", "rates"} {
		d.flatten(setting)
	}
	d.readNames()
	d.checkTime()
	d.checkUses()
	if d.errs == nil {
		d.checkCycles()
	}
	if d.errs == nil {
		d.checkFixed()
		d.measureLags()
		d.dropUnused()
	}
	d.chooseOutputs()
	d.checkUnits()
	return d, errors.Join(d.errs...)
}

func (d *definition) fail(setting, name, format string, args ...any) {
	d.errs = append(d.errs, &dsl.Error{Setting: setting, Name: name, Message: fmt.Sprintf(format, args...)})
}

func (d *definition) declare(setting, name string) {
	if first, ok := d.declared[name]; ok {
		d.fail(setting, name, "%s is already declared in %s", name, first)
		return
	}
	d.declared[name] = setting
}

// flatten gives each item of a list its own entry, and makes every value an expression or an unknown.
func (d *definition) flatten(setting string) {
	given, flat := d.settings.Map(setting), dsl.NewSettings()
	mayBeUnknown := setting == "parameters" || setting == "states"
	var add func(name string, value any)
	add = func(name string, value any) {
		_, isUnknown := value.(dsl.Unknown)
		switch value := value.(type) {
		case []any:
			for i, item := range value {
				add(dsl.Component(name, i), item)
			}
			return
		case float64:
			flat.Set(name, sym.Const(value))
			return
		case sym.Expr:
			flat.Set(name, value)
			return
		case dsl.Ref:
			d.fail(setting, name, "%s cannot be %s. Values from a dataset are read through inputs, and only a parameter may be a network", name, value)
		default:
			if isUnknown && mayBeUnknown {
				flat.Set(name, value)
				return
			}
			d.fail(setting, name, "%s must be a number or an expression. Only parameters and states may be unknown(low, high)", name)
		}
		flat.Set(name, sym.One)
	}
	for _, name := range given.Names() {
		add(name, given.Value(name))
	}
	if given != nil {
		d.settings.Set(setting, flat)
	}
}

func (d *definition) continuous() bool { return d.settings.Has("rates") }

func (d *definition) balanced() bool { return d.settings.Has("inflows") || d.settings.Has("outflows") }

func (d *definition) readNames() {
	for _, name := range d.settings.Texts("inputs") {
		d.declare("inputs", name)
	}
	for _, name := range d.settings.Map("parameters").Names() {
		d.declare("parameters", name)
		if formula := d.readValue("parameters", name, name); formula.Valid() {
			d.formulas[name] = formula
		}
	}
	d.readNetworks()
	d.states, d.fluxes = d.settings.Map("states").Names(), d.settings.Map("fluxes").Names()
	for _, name := range d.states {
		d.declare("states", name)
		if d.initial[name] = d.readValue("states", name, "initial_"+name); !d.initial[name].Valid() {
			d.declare("states", "initial_"+name)
			d.initial[name] = sym.Var("initial_" + name)
		} else if d.initial[name] == sym.Var(name) {
			d.observed, d.initial[name] = append(d.observed, name), sym.Zero
		}
	}
	for _, setting := range []string{"terms", "fluxes"} {
		for _, name := range d.settings.Map(setting).Names() {
			d.declare(setting, name)
			d.formulas[name] = d.settings.Map(setting).Expr(name)
		}
	}
	for _, block := range d.settings.Blocks("lag") {
		l := &lag{name: block.Text("name"), of: block.Expr("of"), shape: block.Expr("weights"), cumulative: block.Has("cumulative"), pooled: block.Bool("pooled")}
		if l.cumulative {
			l.shape = block.Expr("cumulative")
		}
		if l.cumulative == block.Has("weights") {
			d.fail("lag", l.name, "the lag %s needs either cumulative or weights", l.name)
			l.shape = sym.One
		}
		d.declare("lag", l.name)
		d.lags, d.fluxes = append(d.lags, l), append(d.fluxes, l.name)
	}
}

// readValue gives an entry as an expression. For an unknown it gives none, and adds a parameter to be fitted.
func (d *definition) readValue(setting, name, parameter string) sym.Expr {
	if unknown, ok := d.settings.Map(setting).Value(name).(dsl.Unknown); ok {
		d.bounds = append(d.bounds, plugins.Bound{Name: parameter, Low: unknown.Low, High: unknown.High})
	}
	return d.settings.Map(setting).Expr(name)
}

// uses lists the names that a name's value in a step is directly computed from.
func (d *definition) uses(name string) []string {
	if formula, ok := d.formulas[name]; ok {
		return sym.Names(formula)
	}
	if l := d.lag(name); l != nil {
		return sym.Names(l.of, l.shape)
	}
	return d.network(d.source(name)).Texts("inputs")
}

func (d *definition) lag(name string) *lag {
	if d.declared[name] != "lag" {
		return nil
	}
	return d.lags[slices.IndexFunc(d.lags, func(l *lag) bool { return l.name == name })]
}

func (d *definition) checkCycles() {
	done := map[string]bool{}
	var visit func(name string, path []string)
	visit = func(name string, path []string) {
		if at := slices.Index(path, name); at >= 0 {
			d.fail(d.declared[name], name, "these use each other: %s -> %s", strings.Join(path[at:], " -> "), name)
		} else if !done[name] {
			for _, used := range d.uses(name) {
				visit(used, append(path, name))
			}
			done[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.declared)) {
		visit(name, nil)
	}
}

// inliner writes formulas in place of their names, except for the names that are kept.
func (d *definition) inliner(kept map[string]sym.Expr) *rewriter {
	var r *rewriter
	r = newRewriter(func(e sym.Expr, args []sym.Expr) sym.Expr {
		if e.Op() == sym.OpDeriv {
			return d.partial(args[0], e.Name(), r.rewrite)
		} else if formula, ok := d.formulas[e.Name()]; ok && !kept[e.Name()].Valid() {
			return r.rewrite(formula)
		}
		return e.With(args...)
	})
	return r
}

// checkFixed checks that first values do not depend on the run.
func (d *definition) checkFixed() {
	inliner := d.inliner(nil)
	for _, state := range d.states {
		for _, name := range sym.Names(inliner.rewrite(d.initial[state])) {
			if d.declared[name] != "inputs" && !d.isUnknown(name) {
				d.fail("states", name, "the first value of %s may use only parameters and inputs, not %s", state, name)
			}
		}
	}
}

func (d *definition) isUnknown(name string) bool {
	return slices.ContainsFunc(d.bounds, func(bound plugins.Bound) bool { return bound.Name == name })
}

func (d *definition) measureLags() {
	for i, block := range d.settings.Blocks("lag") {
		l := d.lags[i]
		most := math.Ceil(newRanges(d.bounds).of(d.inliner(nil).rewrite(block.Expr("steps"))).high)
		if most >= 1 && most <= maxLagSteps {
			l.steps = int(most)
		} else {
			d.fail("lag", l.name, "the lag %s must be from 1 to %d steps long, and here it may be %v. Its steps may use only numbers and parameters", l.name, maxLagSteps, most)
		}
		for _, name := range l.slots() {
			if setting := d.declared[name]; setting != "" {
				d.fail(setting, name, "%s is the name of what waits in the lag %s. Choose another", name, l.name)
			}
		}
	}
}

// dropUnused leaves out the unknowns that nothing depends on, since no data could tell them.
func (d *definition) dropUnused() {
	used := map[string]bool{}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if !used[name] {
				used[name] = true
				visit(d.uses(name))
			}
		}
	}
	visit(slices.Concat(d.fluxes, d.settings.Texts("outputs"), sym.Names(slices.Collect(maps.Values(d.initial))...)))
	for _, setting := range []string{"next", "rates", "inflows", "outflows", "storage"} {
		dsl.Walk(d.settings.Value(setting), func(value any) {
			if e, ok := value.(sym.Expr); ok {
				visit(sym.Names(e))
			}
		})
	}
	d.bounds = slices.DeleteFunc(d.bounds, func(bound plugins.Bound) bool { return !used[bound.Name] })
}

// carried lists all that a step hands to the next.
func (d *definition) carriedNames() []string {
	names := slices.Clone(d.states)
	for _, l := range d.lags {
		names = append(names, l.slots()...)
	}
	return names
}

func (d *definition) chooseOutputs() {
	all := slices.Concat(d.fluxes, d.carriedNames())
	if d.balanced() {
		if setting := d.declared[balanceName]; setting != "" {
			d.fail(setting, balanceName, "with inflows and outflows, balance is an output that the system computes. Choose another name")
		}
		all = append(all, balanceName)
	}
	if d.outputs = all; d.settings.Has("outputs") {
		d.outputs = d.settings.Texts("outputs")
	}
	valid := slices.Concat(all, d.settings.Map("terms").Names(), d.settings.Map("parameters").Names(), slices.Sorted(maps.Keys(d.sources)))
	for i, name := range d.settings.Texts("outputs") {
		if !slices.Contains(valid, name) {
			d.errs = append(d.errs, dsl.NoSuch("outputs", "the system", "state or flux", name, valid))
		} else if slices.Index(d.outputs, name) < i {
			d.fail("outputs", name, "%s is named twice", name)
		}
	}
	if len(d.outputs) == 0 {
		d.fail("", "", "the system gives nothing: it needs states or fluxes")
	}
}

func (d *definition) checkUnits() {
	given := d.settings.Map("units")
	for _, name := range given.Names() {
		if d.declared[name] == "" && d.declared[dsl.Component(name, 0)] == "" && d.declared[dsl.Component(dsl.Component(name, 0), 0)] == "" && (name != balanceName || !d.balanced()) {
			d.errs = append(d.errs, dsl.NoSuch("units", "the system", "input, parameter, state or flux", name, slices.Sorted(maps.Keys(d.declared))))
		} else if err := units.Check(given.Text(name)); err != nil {
			d.fail("units", given.Text(name), "%v", err)
		}
	}
}

func (d *definition) ports(names []string) []plugins.Port {
	ports := plugins.Ports(names...)
	for i, name := range names {
		if owner, _, ok := strings.Cut(name, "_due_"); ok && d.lag(owner) != nil {
			name = owner
		}
		list, _, _ := strings.Cut(name, "[")
		ports[i].Units = cmp.Or(d.settings.Map("units").Text(name), d.settings.Map("units").Text(list))
	}
	return ports
}
