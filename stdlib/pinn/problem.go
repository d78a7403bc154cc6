package pinn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// The inputs that are not the user's.
const (
	memberInput   = "%member"
	measuredInput = "%measured"
)

// maxMembers is the most problems of a batch, each of which has a head of its own.
const maxMembers = 1000

// problem is a pde, with the stage's parameters sorted by what they are.
type problem struct {
	*dsl.Problem
	// unknowns are estimated, and ranges are further inputs of the network.
	unknowns, ranges []bounded
	// functions name the parameters that are models, and supplied those that come from data.
	functions, supplied []string
	// batch has a coordinate for each dimension of that data that makes several problems.
	batch []*plugins.Variable
	// data is nil in a plan.
	data *bind.Data
	// tapes and probes are kept, since those that search a mesh are slow to make.
	tapes  map[sym.Expr]*sym.Tape
	probes map[probeKey]points
}

// bounded is a parameter that lies between two values.
type bounded struct {
	name string
	dsl.Unknown
}

// at is the value some share of the way from the low bound to the high one.
func (b bounded) at(share float64) float64 {
	if b.Logarithmic() {
		return b.Low * math.Pow(b.High/b.Low, share)
	}
	return b.Low + share*(b.High-b.Low)
}

// problemOf is the stage's problem, with the values of one stage of a curriculum if those are given.
func problemOf(settings, lesson *dsl.Settings) (*problem, error) {
	given, err := dsl.Get[*dsl.Problem](settings, "problem").With(settings.Map("parameters"))
	if err == nil {
		given, err = given.With(lesson)
	}
	if err != nil {
		return nil, err
	}
	p, all, ranges := &problem{Problem: given}, given.Parameters, settings.Map("ranges")
	errs := []error{checkNames(settings, "ranges", given), checkNames(settings, "curriculum", given)}
	p.Parameters = dsl.NewSettings()
	for _, name := range all.Names() {
		if bounds := dsl.List[float64](ranges, name); ranges.Has(name) {
			if len(bounds) != 2 || bounds[0] >= bounds[1] {
				return nil, &dsl.Error{Setting: "ranges", Name: name, Message: name + " needs a range [low, high] with low below high"}
			}
			p.ranges = append(p.ranges, bounded{name, dsl.Unknown{Low: bounds[0], High: bounds[1]}})
			continue
		}
		p.Parameters.Set(name, all.Value(name))
		switch value := all.Value(name).(type) {
		case dsl.Unknown:
			p.unknowns = append(p.unknowns, bounded{name, value})
		case dsl.Ref:
			if value.Variable == "" {
				p.functions = append(p.functions, name)
			} else {
				p.supplied = append(p.supplied, name)
			}
		}
	}
	for _, r := range rulesOf(p.Problem) {
		if forms := p.FormsIn(r.residual); len(forms) > 0 {
			errs = append(errs, dsl.Errorf("problem", "sampled points cannot see %s. Spread the source over a narrow Gaussian, or use a solver", forms[0]))
		}
	}
	if p.unknowns != nil && !settings.Has("data") {
		errs = append(errs, needsData(p.unknowns[0].name))
	}
	return p, errors.Join(errs...)
}

func needsData(name string) error {
	return dsl.Errorf("problem", "%s is unknown, and only measurements can tell it: give this stage data", name)
}

// checkNames refuses the keys of a setting that are not parameters with plain values.
func checkNames(settings *dsl.Settings, setting string, p *dsl.Problem) error {
	var errs []error
	for _, name := range settings.Map(setting).Names() {
		switch p.Parameters.Value(name).(type) {
		case nil:
			errs = append(errs, dsl.NoSuch(setting, p.Address, "parameter", name, p.Parameters.Names()))
		case dsl.Unknown, dsl.Ref:
			errs = append(errs, &dsl.Error{Setting: setting, Name: name, Message: name + " is not a plain number, so this stage cannot vary it"})
		}
		if setting != "ranges" && settings.Map("ranges").Has(name) {
			errs = append(errs, &dsl.Error{Setting: setting, Name: name, Message: name + " is among the ranges already"})
		}
	}
	return errors.Join(errs...)
}

func (p *problem) setBatch(batch *bind.Batch) error {
	if batch.Size() > maxMembers {
		return dsl.Errorf("problem", "the data makes a batch of %d problems, and a PINN takes at most %d. An operator suits more", batch.Size(), maxMembers)
	}
	p.batch = solution.Signature(p.Problem, batch).Batch
	return nil
}

// members is the number of problems. A plan that cannot tell takes it for one.
func (p *problem) members() int { return membersOf(p.batch) }

func membersOf(batch []*plugins.Variable) int {
	count := 1
	for _, c := range batch {
		count *= max(c.Size(), 1)
	}
	return count
}

// inputs name the columns of points: the coordinates, the ranges, and in a batch the member.
func (p *problem) inputs() []string {
	names := p.Domain.Coordinates()
	for _, r := range p.ranges {
		names = append(names, r.name)
	}
	if p.batch != nil {
		names = append(names, memberInput)
	}
	return names
}

func (p *problem) rangeAxes() (axes []dsl.Axis) {
	for _, r := range p.ranges {
		axes = append(axes, dsl.Axis{Name: r.name, Low: r.Low, High: r.High})
	}
	return axes
}

// tapeOf evaluates an expression of the inputs.
func (p *problem) tapeOf(e sym.Expr) *sym.Tape {
	if p.tapes == nil {
		p.tapes = map[sym.Expr]*sym.Tape{}
	}
	if p.tapes[e] == nil { // with room for the member, as the batch may be set later
		p.tapes[e] = sym.NewTape(sym.Vars(append(p.inputs()[:len(p.Domain.Axes())+len(p.ranges)], memberInput)...), e)
	}
	return p.tapes[e]
}

// draw appends about count points of a patch, with values for all the inputs.
// The members of a batch take turns, and each has a run of the sequence, which is even by itself.
func (p *problem) draw(on patch, count int, rng *rand.Rand, into points) {
	axes, members := len(p.Domain.Axes()), p.members()
	if p.ranges == nil && (len(on.fixed) == axes || on.face != nil && axes == 1) {
		count = 1
	}
	drawn, point := make(points, axes), make([]float64, len(into))
	on.draw(p.Domain, p.tapeOf(on.holds), (count+members-1)/members*members, rng, drawn)
	run := (drawn.count() + members - 1) / members
	for i := range run * members {
		drawn.at((i%members*run+i/members)%drawn.count(), point)
		for j, r := range p.ranges {
			point[axes+j] = r.at(rng.Float64())
		}
		if p.batch != nil {
			point[len(point)-1] = float64(i % members)
		}
		into.append(point)
	}
}

// probe gives a fixed set of points of a patch, for looking at the problem before training. They must not be changed.
func (p *problem) probe(on patch, count int) points {
	key := probeKey{on.face, on.holds, fmt.Sprint(on.fixed, on.span, count, len(p.inputs()))}
	if p.probes == nil {
		p.probes = map[probeKey]points{}
	}
	if p.probes[key] == nil {
		p.probes[key] = make(points, len(p.inputs()))
		if count == 1 || p.probe(on, 1).count() > 0 { // each point of an empty patch would be sought for long
			p.draw(on, count, rand.New(rand.NewPCG(0, 0)), p.probes[key])
		}
	}
	return p.probes[key]
}

type probeKey struct {
	face  *dsl.Face
	holds sym.Expr
	rest  string
}

// evaluate gives an expression of the inputs at some points.
func (p *problem) evaluate(e sym.Expr, at points) []float64 {
	tape, point, values, inputs := p.tapeOf(e), make([]float64, len(at)), make([]float64, at.count()), len(p.inputs())
	for i := range values {
		values[i] = tape.Eval(at.at(i, point)[:inputs]...)[0]
	}
	return values
}

// vanishes reports whether an expression of the inputs is finite and at most limit at the points.
func (p *problem) vanishes(e sym.Expr, at points, limit float64) bool {
	return !slices.ContainsFunc(p.evaluate(e, at), func(value float64) bool { return !(math.Abs(value) <= limit) })
}

// supply reads a parameter from data, or a derivative of it, at some points. In a plan, all such values are 1.
func (p *problem) supply(jet sym.Expr, at points) ([]float64, error) {
	values, axes := slices.Repeat([]float64{1}, at.count()), len(p.Domain.Axes())
	if p.data == nil {
		return values, nil
	}
	base, along := sym.Jet(jet)
	rows := make([][]int, p.members())
	for i := range values {
		member := 0
		if p.batch != nil {
			member = int(at[len(p.inputs())-1][i])
		}
		rows[member] = append(rows[member], i)
	}
	for member, own := range rows {
		if own == nil {
			continue
		}
		read, err := p.data.Sample(base.Name(), member, at[:axes].take(own), along...)
		if err != nil {
			return nil, err
		}
		for i, row := range own {
			values[row] = read[i]
		}
	}
	return values, nil
}

// ports are the model's inputs, and its outputs: the fields, the parameters that are models, and what can be derived from those alone.
func (p *problem) ports() (inputs, outputs []plugins.Port) {
	for _, name := range p.inputs()[:len(p.Domain.Axes())+len(p.ranges)] {
		inputs = append(inputs, plugins.Port{Name: name, Units: cmp.Or(p.Domain.Units[name], p.Units[name])})
	}
	return inputs, slices.DeleteFunc(p.measurable(), func(port plugins.Port) bool { return len(sym.Jets(p.supplied, p.Expand(sym.Var(port.Name)))) > 0 })
}

// measurable are the quantities that have a value at every point.
func (p *problem) measurable() (ports []plugins.Port) {
	for _, name := range slices.Concat(p.Fields, p.functions, p.Derived.Names()) {
		if !p.Derived.Has(name) || !p.UsesNormal(p.Derived.Expr(name)) && len(p.FormsIn(p.Derived.Expr(name))) == 0 {
			ports = append(ports, plugins.Port{Name: name, Units: p.Units[name]})
		}
	}
	return ports
}
