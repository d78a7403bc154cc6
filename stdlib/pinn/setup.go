package pinn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// setup is a problem made ready for a network: scaled, with some conditions built in and the rest gathered into regions.
type setup struct {
	settings *dsl.Settings
	problem  *dsl.Problem
	unknowns []unknown
	scales   *scales
	ansatzes []ansatz // by field
	rules    []rule
	regions  []*region
	network  *nn.Network
}

// unknown is a parameter to be estimated.
type unknown struct {
	name string
	dsl.Unknown
}

// problemOf is the stage's problem with its own parameters.
func problemOf(settings *dsl.Settings) (*dsl.Problem, []unknown, error) {
	p, err := dsl.Get[*dsl.Problem](settings, "problem").With(settings.Map("parameters"))
	if err != nil {
		return nil, nil, err
	}
	var errs []error
	var unknowns []unknown
	for _, name := range p.Parameters.Names() {
		switch value := p.Parameters.Value(name).(type) {
		case dsl.Unknown:
			unknowns = append(unknowns, unknown{name, value})
		case dsl.Ref:
			errs = append(errs, dsl.Errorf("problem", "the parameter %s is %s, but a PINN takes only numbers, expressions and unknown(...) as parameters", name, value))
		}
	}
	for _, r := range rulesOf(p) {
		if forms := p.FormsIn(r.residual); len(forms) > 0 {
			errs = append(errs, dsl.Errorf("problem", "sampled points cannot see %s. Spread the source over a narrow Gaussian, or use a solver", forms[0]))
		}
	}
	if unknowns != nil && !settings.Has("data") {
		errs = append(errs, dsl.Errorf("problem", "%s is unknown, and only measurements can tell it: give this stage data", unknowns[0].name))
	}
	return p, unknowns, errors.Join(errs...)
}

// newSetup analyses the problem. With build set, it builds in the conditions that it can.
func newSetup(settings *dsl.Settings, measurements []*region, build bool) (*setup, error) {
	p, unknowns, err := problemOf(settings)
	if err == nil {
		err = checkJumps(p)
	}
	if err != nil {
		return nil, err
	}
	guesses, measured := map[sym.Expr]sym.Expr{sym.Var(measuredInput): sym.Zero}, map[string][]float64{}
	for _, u := range unknowns {
		guesses[sym.Var(u.name)] = u.Value(sym.Zero)
	}
	for _, m := range measurements {
		measured[m.rules[0].field] = m.measured[len(m.measured)-1]
	}
	// A block may select only an edge of a face, which holds no points.
	s := &setup{settings: settings, problem: p, unknowns: unknowns,
		rules: slices.DeleteFunc(rulesOf(p), func(r rule) bool { return r.probe(p.Domain, 1).count() == 0 })}
	s.scales = newScales(p, s.rules, guesses, measured)
	for _, field := range p.Fields {
		if build {
			s.ansatzes = append(s.ansatzes, s.scales.ansatzOf(field, s.rules))
		} else {
			s.ansatzes = append(s.ansatzes, s.scales.ansatzOf(field, nil))
		}
	}
	var soft []rule
	for i, r := range s.rules {
		if !s.isExact(i) {
			soft = append(soft, r)
		}
	}
	s.regions = append(regionsOf(soft), measurements...)
	return s, nil
}

func (s *setup) isExact(rule int) bool {
	return slices.ContainsFunc(s.ansatzes, func(a ansatz) bool { return slices.Contains(a.exact, rule) })
}

func (s *setup) inputNames() []string { return append(s.problem.Domain.Coordinates(), measuredInput) }

// heads give the fields from the network's raw values.
func (s *setup) heads() (heads []sym.Expr) {
	for i, a := range s.ansatzes {
		heads = append(heads, sym.Add(a.lift, sym.Mul(sym.Scale(s.scales.amplitude[s.problem.Fields[i]], a.envelope), nn.Raw(i))))
	}
	return heads
}

// inTermsOfNetwork puts the table's entries in place of fields and unknowns, and works out the derivatives.
func (s *setup) inTermsOfNetwork(e sym.Expr, table map[sym.Expr]sym.Expr) sym.Expr {
	raw := make([]string, s.network.Width)
	for i := range raw {
		raw[i] = nn.Raw(i).Name()
	}
	return sym.Expand(sym.Substitute(e, table), raw...)
}

// counts are the numbers of points in the interior, on the boundary and at the start.
func (s *setup) counts() map[place]int {
	// By the number of axes that vary.
	inside := []int{1, 1000, 4000, 6000, 12000}
	edge := []int{1, 200, 500, 1000}
	dimensions := len(s.problem.Domain.Axes())
	counts := map[place]int{interior: inside[min(dimensions, 4)], initial: 2 * edge[min(dimensions-1, 3)],
		boundary: edge[min(dimensions-1, 3)] * max(s.boundaryPatches(), 1)}
	for place, name := range placeNames {
		if given := s.settings.Map("points"); given.Has(name) {
			counts[place] = given.Int(name)
		}
	}
	return counts
}

var placeNames = map[place]string{interior: "interior", boundary: "boundary", initial: "initial", observed: "data"}

func (s *setup) boundaryPatches() (count int) {
	for _, r := range s.regions {
		if r.place == boundary {
			count += len(r.patches)
		}
	}
	return count
}

// pointsOn is the number of points on each patch of a region.
func (s *setup) pointsOn(r *region) int {
	if r.place == boundary {
		return max(s.counts()[boundary]/s.boundaryPatches(), 1)
	}
	return s.counts()[r.place]
}

func (s *setup) weightOf(r *region) float64 {
	weight := 1.0
	if given := s.settings.Map("weights"); given.Has(placeNames[r.place]) {
		weight = given.Number(placeNames[r.place])
	}
	return weight * float64(max(len(r.patches), 1))
}

// chosen describes the choices for a plan.
func (s *setup) chosen() []string {
	var counts, exact, soft []string
	for _, place := range []place{interior, boundary, initial} {
		if slices.ContainsFunc(s.regions, func(r *region) bool { return r.place == place }) {
			counts = append(counts, fmt.Sprintf("%s = %d", placeNames[place], s.counts()[place]))
		}
	}
	for i, r := range s.rules {
		into, name := &soft, r.field+r.name
		if s.isExact(i) {
			into = &exact
		}
		if r.place != interior && !slices.Contains(*into, name) {
			*into = append(*into, name)
		}
	}
	lines := []string{"points = { " + strings.Join(counts, ", ") + " }"}
	if exact != nil {
		lines = append(lines, "met exactly: "+dsl.Listing(exact))
	}
	if soft != nil {
		lines = append(lines, "met through the loss: "+dsl.Listing(soft))
	}
	return lines
}

// ports are the network's inputs, and its outputs: the fields, then the derived quantities.
func ports(p *dsl.Problem) (inputs, outputs []plugins.Port) {
	for _, name := range p.Domain.Coordinates() {
		inputs = append(inputs, plugins.Port{Name: name, Units: cmp.Or(p.Domain.Units[name], p.Units[name])})
	}
	for _, name := range slices.Concat(p.Fields, p.Derived.Names()) {
		if !p.Derived.Has(name) || !p.UsesNormal(p.Derived.Expr(name)) && len(p.FormsIn(p.Derived.Expr(name))) == 0 {
			outputs = append(outputs, plugins.Port{Name: name, Units: p.Units[name]})
		}
	}
	return inputs, outputs
}
