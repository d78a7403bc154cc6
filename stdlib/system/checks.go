package system

import (
	"maps"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// checkTime checks that each state is advanced, and in one kind of time.
func (d *definition) checkTime() {
	setting := "next"
	if d.continuous() {
		setting = "rates"
		if d.settings.Has("next") {
			d.fail("rates", "", "give next for discrete time or rates for continuous time, not both")
		}
		if d.lags != nil {
			d.fail("lag", "", "a lag counts steps, so it needs next instead of rates. In continuous time, use a chain of linear stores")
		}
		if d.settings.Text("integrator") == stiff && len(d.states) > maxStiffStates {
			d.fail("integrator", "", "the stiff integrator takes at most %d states, not %d", maxStiffStates, len(d.states))
		}
	} else if d.settings.Has("start") {
		d.fail("start", "", "start has a meaning only with rates. In discrete time the states begin before the first step")
	} else if d.observed != nil {
		d.fail("states", d.observed[0], "only with rates can %s start from its own data. In discrete time it begins before the first step, so start it from an input", d.observed[0])
	}
	for _, name := range []string{"step", "max_step"} {
		if d.settings.Has(name) && d.settings.Number(name) == 0 {
			d.fail(name, "", "%s must be above zero", name)
		}
	}
	if d.settings.Has("max_step") && !d.takesFixedSteps() {
		d.fail("max_step", "", "max_step is for rates with the integrator %q or %q", rungeKutta, symplectic)
	}
	advanced, misnamed := d.settings.Map(setting), false
	for _, name := range advanced.Names() {
		if !slices.Contains(d.states, name) {
			d.errs, misnamed = append(d.errs, dsl.NoSuch(setting, "the system", "state", name, d.states)), true
		}
	}
	for _, name := range d.states {
		if !advanced.Has(name) && !misnamed {
			d.fail("states", name, "the state %s has no entry in %s", name, setting)
		}
	}
}

// checkUses reports the names in expressions that mean nothing.
func (d *definition) checkUses() {
	for _, setting := range []string{"parameters", "states", "terms", "fluxes", "next", "rates", "inflows", "outflows", "storage", "lag"} {
		var exprs []sym.Expr
		dsl.Walk(d.settings.Value(setting), func(value any) {
			if e, ok := value.(sym.Expr); ok {
				exprs = append(exprs, e)
			}
		})
		if slices.ContainsFunc(sym.Order(nil, exprs...), func(e sym.Expr) bool { return e.Op() == sym.OpDeriv && d.declared[e.Name()] != "states" }) {
			d.fail(setting, "", "a system has no d() but along its states. Give each state's derivative in time in rates")
			continue
		}
		if setting == "parameters" {
			exprs = append(exprs, sym.Vars(d.networkInputs()...)...)
		}
		for _, name := range sym.Names(exprs...) {
			given := name == timeName || name == stepName || name == dayName || name == ageName && setting == "lag"
			if d.declared[name] == "" && !given {
				d.errs = append(d.errs, dsl.NoSuch(setting, "the system", "input, parameter, state or flux", name, slices.Sorted(maps.Keys(d.declared))))
			}
		}
	}
	for _, l := range d.lags {
		if d.declared[ageName] != "" {
			d.fail(d.declared[ageName], ageName, "in a system with a lag, age is the time since entering it. Choose another name")
		} else if slices.Contains(sym.Names(l.of), ageName) {
			d.fail("lag", ageName, "age has a meaning only in cumulative and weights")
		}
	}
}
