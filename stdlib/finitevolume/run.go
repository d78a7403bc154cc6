package finitevolume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// failure is a solve that went wrong at a place. A shorter step may avoid it.
type failure struct {
	what  string
	point []float64
}

func (f failure) Error() string { return f.what }

// run is the memory of one solve. It serves the members of a batch one after another.
type run struct {
	*program
	ctx    context.Context
	pool   *compute.Pool
	source *bind.Data
	member int
	// now is the time, and midStep the middle of the step that it is in.
	now, midStep float64

	// memory is by source. The fields' entry is set for each operator.
	memory [fromScalar + 1][]float64
	// arrays takes an operator's values, for each field.
	arrays  []float64
	flags   []float64
	scratch [compute.MaxThreads][]float64
	// variables are the names that the scalars are formulas of, with their values.
	variables []string
	values    []float64
	formulas  *sym.Tape

	// What apply shares with its tasks.
	applying    *operator
	sweep, redo *kernel.Kernel[float64]
	out         []float64
	applyBlock  func(thread, block int)

	// holds has a tape for each face, which gives for each field a zero and then whether each block governs it.
	holds     []*sym.Tape
	switching bool
	governing []int
	groups    []*group
	closures  []closure
	local     localSystem
	pins      []pin

	newton
	// trace is nil unless the adjoint is to follow this solve.
	trace *trace
}

func (p *program) newRun(ctx context.Context, pool *compute.Pool, source *bind.Data) *run {
	r := &run{program: p, ctx: ctx, pool: pool, source: source, variables: sym.Names(p.scalars...)}
	r.applyBlock = r.sweepBlock
	r.values, r.formulas = make([]float64, len(r.variables)), sym.NewTape(sym.Vars(r.variables...), p.scalars...)
	r.memory = [...][]float64{nil, p.newArrays(len(p.coefficients)), p.newArrays(max(len(p.fields), len(p.stores))), make([]float64, len(p.scalars))}
	r.arrays, r.flags = p.newArrays(len(p.fields)), make([]float64, p.flagOf(len(p.walls), 0))
	r.flags[flagSet] = 1
	for _, face := range p.Faces() {
		var holds []sym.Expr
		for _, field := range p.Fields {
			holds = append(holds, sym.Zero)
			for block := range p.Boundaries {
				holds = append(holds, p.Holds(block, field, face))
			}
		}
		r.holds = append(r.holds, sym.NewTape(sym.Vars(p.Coordinates()...), holds...))
		r.switching = r.switching || slices.Contains(sym.Names(holds...), dsl.TimeAxis)
	}
	return r
}

// set gives one variable of the scalars a value.
func (r *run) set(variable sym.Expr, value float64) {
	if i := slices.Index(r.variables, variable.Name()); i >= 0 && r.values[i] != value {
		r.values[i] = value
		copy(r.memory[fromScalar], r.formulas.Eval(r.values...))
	}
}

// begin loads one member's data at the first time, and gives its initial state.
func (r *run) begin(member int) ([]float64, error) {
	r.member, r.closures, r.newton.matrix = member, nil, nil
	if r.Time != nil {
		r.now, r.midStep = r.Time.Low, r.Time.Low
	}
	for i, name := range r.variables {
		r.values[i], _ = r.fitting.valueOf(name)
	}
	r.values[0] = r.now
	if err := r.loadData(func(string) bool { return true }); err != nil {
		return nil, err
	}
	state := r.newArrays(len(r.fields))
	for array, c := range r.coefficients {
		if c.axis > 0 {
			r.fillCoordinate(c.axis-1, r.cellsOf(r.memory[fromCoefficient], array))
		} else if c.formula.Valid() {
			if err := r.apply(r.fixed[array], state, r.memory[fromCoefficient][array*r.length():]); err != nil {
				return nil, err
			}
		}
	}
	if err := cmp.Or(r.checkSources(), r.findPins(), r.classify(), r.supplyPins(), r.apply(r.start, state, state)); err != nil {
		return nil, err
	}
	return state, r.checkFinite(state, "the initial value of %s is not a number")
}

// timed adds the time at which to read a parameter to some columns of space. Steps
// land on a series' jumps, so one that jumps is read in the middle of the step.
func (r *run) timed(name string, space [][]float64) [][]float64 {
	name, _, _ = strings.Cut(name, "[")
	switch method := r.Interpolate[name]; {
	case r.Time == nil:
		return space
	case method == "" || method == "linear":
		return append(space, []float64{r.now})
	}
	return append(space, []float64{r.midStep})
}

// loadData reads the chosen parameters at the current time.
func (r *run) loadData(chosen func(name string) bool) error {
	anywhere := make([][]float64, len(r.Space))
	for i, name := range r.variables {
		if slices.Contains(r.data, name) && chosen(name) {
			values, err := r.source.Sample(name, r.member, r.timed(name, anywhere))
			if err != nil {
				return err
			}
			r.values[i] = values[0]
		}
	}
	copy(r.memory[fromScalar], r.formulas.Eval(r.values...))
	for array, c := range r.coefficients {
		if c.data == "" || !chosen(c.data) {
			continue
		}
		values, err := r.source.OnGridWithGaps(c.data, r.member, r.timed(c.data, r.centres()))
		if err != nil {
			return err
		}
		for cell, value := range values {
			if math.IsNaN(value) && r.isLive(cell) { // sampling it again gives the message
				point := r.centre(cell)
				for j := range r.Space {
					anywhere[j] = point[j : j+1]
				}
				_, err := r.source.Sample(c.data, r.member, r.timed(c.data, anywhere))
				return cmp.Or[error](err, failure{c.data + " has a gap", point[:len(r.Space)]})
			}
		}
		copy(r.cellsOf(r.memory[fromCoefficient], array), values)
	}
	return nil
}

func (r *run) supplyPins() error {
	for _, p := range r.pins {
		if err := r.supply(p.formula, p.site); err != nil {
			return err
		}
	}
	return nil
}

// moveTo sets the time, within a step from start to end.
func (r *run) moveTo(t, start, end float64) error {
	r.now, r.midStep = t, (start+end)/2
	r.set(sym.Var(dsl.TimeAxis), t)
	if len(r.data) > 0 {
		if err := r.loadData(func(name string) bool { return r.varies(name, dsl.TimeAxis) }); err != nil {
			return err
		}
	}
	if r.switching {
		if err := r.classify(); err != nil {
			return err
		}
	}
	for _, g := range r.groups {
		if g.changes {
			g.settled = false
			if err := r.supply(g.formula, g.sites); err != nil {
				return err
			}
		}
	}
	return r.supplyPins()
}

// checkSources refuses a point source that stays outside the domain, since it would add nothing without a word.
func (r *run) checkSources() error {
	for _, form := range r.Forms {
		if form.Kind != "delta" || len(form.Args) != len(r.Space) {
			continue
		}
		for _, point := range r.rootsOf(form.Args) {
			inBox := true
			for j, axis := range r.Space {
				inBox = inBox && axis.Covers(point[j]) == nil
			}
			if !inBox || sym.NewTape(sym.Vars(r.Coordinates()[:len(r.Space)]...), r.Inside()).Eval(point...)[0] == 0 {
				return failure{"a point source lies outside the domain", point}
			}
		}
	}
	return nil
}

// rootsOf gives the fixed places of a delta whose arguments each settle one coordinate: several, if it is within a sum.
func (r *run) rootsOf(args []sym.Expr) (points [][]float64) {
	places, count := make([]sym.Expr, len(r.Space)), 1
	for _, arg := range args {
		arg = r.unfold(arg)
		j := slices.IndexFunc(r.Space, func(axis dsl.Axis) bool { return r.mentions(arg, []string{axis.Name}) })
		if j < 0 || places[j].Valid() || !sym.Linear(arg, sym.Var(r.Space[j].Name)) {
			return nil
		}
		places[j] = sym.Solve(arg, sym.Var(r.Space[j].Name))
	}
	names := sym.Names(places...)
	for slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.variables, dsl.Component(name, count)) }) {
		count++
	}
	tape, values := sym.NewTape(sym.Vars(names...), places...), make([]float64, len(names))
	for entry := range count {
		for i, name := range names {
			k := max(slices.Index(r.variables, name), slices.Index(r.variables, dsl.Component(name, entry)))
			if k < 0 || r.inTime(tap{source: fromScalar, array: slices.Index(r.scalars, sym.Var(r.variables[k]))}) {
				return nil
			}
			values[i] = r.values[k]
		}
		points = append(points, slices.Clone(tape.Eval(values...)))
	}
	return points
}

// checkFinite finds the first value of some field arrays that is not finite. The format takes the field's name.
func (r *run) checkFinite(arrays []float64, format string) error {
	for f, field := range r.fields {
		if cell := slices.IndexFunc(r.cellsOf(arrays, f), is.NotFinite); cell >= 0 {
			return failure{fmt.Sprintf(format, field), r.centre(cell)[:len(r.Space)]}
		}
	}
	return nil
}

// extent is the range of some values over the live cells, and over time if it is kept.
type extent struct{ low, high float64 }

var noExtent = extent{math.Inf(1), math.Inf(-1)}

// scale is the size that errors are measured against. It ignores a constant offset, such as kelvin's.
func (e extent) scale() float64 {
	return max(e.high-e.low, 1e-6*max(e.high, -e.low), 1e-290)
}

func (r *run) widen(e extent, values []float64) extent {
	for cell, value := range values {
		if (value < e.low || value > e.high) && r.isLive(cell) {
			e = extent{min(e.low, value), max(e.high, value)}
		}
	}
	return e
}

// explain gives an error its place and time.
func (r *run) explain(err error) error {
	f, ok := errors.AsType[failure](err)
	if !ok {
		return err
	}
	point := f.point
	if r.Time != nil {
		point = append(slices.Clip(point), r.now)
	}
	return diverged{fmt.Errorf("%s at %s%s", f.what, bind.Where(r.mesh.Domain, point...), r.source.Member(r.member))}
}

// diverged marks an error that other values of the parameters may avoid, so that an optimiser steps back from it.
type diverged struct{ error }

func (d diverged) Unwrap() error      { return d.error }
func (diverged) Is(target error) bool { return target == fit.ErrDiverged }
