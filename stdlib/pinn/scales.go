package pinn

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// probePoints is how many points of a patch the sizes of its terms are taken from.
const probePoints = 256

// scales are the sizes of things in the user's units, estimated from the problem
// alone. They change with the units exactly as the solution does, so that the
// network sees the same problem in metres and kelvin as in pure numbers.
type scales struct {
	*problem
	// A field or an unknown function is about offset plus or minus amplitude. The amplitude is zero while nothing is known of it.
	offset, amplitude map[string]float64
	// guesses stand in for the unknown parameters and the functions.
	guesses map[sym.Expr]sym.Expr
	// measured has the values of each quantity that the data holds.
	measured map[string][]float64
}

// newScales estimates each field from its conditions and measurements, and then from the balance of the equations.
func newScales(p *problem, rules []rule, typical map[string]sym.Expr, measured map[string][]float64) *scales {
	s := &scales{p, map[string]float64{}, map[string]float64{}, map[sym.Expr]sym.Expr{sym.Var(measuredInput): sym.Zero}, measured}
	for _, u := range p.unknowns {
		s.guesses[sym.Var(u.name)] = u.Value(sym.Zero)
	}
	for _, name := range p.functions {
		s.guesses[sym.Var(name)] = cmp.Or(typical[name], sym.Zero)
	}
	s.scaleFields(rules)
	for _, name := range p.functions {
		if !typical[name].Valid() {
			s.scaleFunction(name, rules, measured[name])
			s.guesses[sym.Var(name)] = sym.Const(s.offset[name])
			s.scaleFields(rules)
		}
	}
	return s
}

// scaleFunction takes an unknown function's size from its measurements, or from the first rule that is linear in it. Otherwise it is about one.
func (s *scales) scaleFunction(name string, rules []rule, measured []float64) {
	s.offset[name], s.amplitude[name] = 0, 1
	at := slices.IndexFunc(rules, func(r rule) bool { return len(sym.Jets([]string{name}, r.residual)) > 0 })
	if measured != nil {
		s.offset[name], s.amplitude[name] = nn.Moments(measured)
		return
	} else if at < 0 || !sym.Linear(rules[at].residual, sym.Jets([]string{name}, rules[at].residual)...) {
		return
	}
	r, with := rules[at], func(value sym.Expr) sym.Expr {
		return sym.Expand(sym.Substitute(rules[at].residual, map[sym.Expr]sym.Expr{sym.Var(name): value}), slices.Concat(s.Fields, s.supplied, s.functions)...)
	}
	factor := sym.Partial(with(sym.Var("%value")), sym.Var("%value"))
	if len(sym.Jets(s.Fields, factor)) == 0 { // a source, or a value on the boundary
		s.offset[name], s.amplitude[name] = nn.Moments(s.sample(r.patch, s.slowest(), sym.Div(sym.Neg(with(sym.Zero)), factor))[0])
	} else if sizes := s.sample(r.patch, s.slowest(), with(sym.Zero), factor); rootMeanSquare(sizes[0])*rootMeanSquare(sizes[1]) > 0 {
		s.amplitude[name] = rootMeanSquare(sizes[0]) / rootMeanSquare(sizes[1])
		s.offset[name] = s.amplitude[name]
	} else {
		s.offset[name] = 1
	}
	if is.NotFinite(s.offset[name] + s.amplitude[name]) {
		s.offset[name], s.amplitude[name] = 0, 1
	}
}

func (s *scales) scaleFields(rules []rule) {
	p := s.problem
	for _, field := range p.Fields {
		s.offset[field], s.amplitude[field] = 0, 0
	}
	for _, field := range p.Fields {
		if values := append(s.prescribed(field, rules), s.measured[field]...); len(values) > 0 {
			low, high := slices.Min(values), slices.Max(values)
			s.offset[field], s.amplitude[field] = (low+high)/2, (high-low)/2
		}
		// What is left of 300 - 300 * sin(pi) is rounding, not a size.
		if s.amplitude[field] < 1e-12*math.Abs(s.offset[field]) {
			s.amplitude[field] = 0
		}
	}
	for range 2 { // the second time, nonlinear terms have their sizes
		for _, field := range p.Fields {
			s.amplitude[field] = max(s.amplitude[field], s.driven(field, rules, false))
		}
	}
	for range p.Fields {
		for _, field := range p.Fields {
			if coupled := s.driven(field, rules, true); s.amplitude[field] < 1e-9*coupled {
				s.amplitude[field] = coupled
			}
		}
	}
	for _, field := range p.Fields {
		s.amplitude[field] = cmp.Or(s.amplitude[field], math.Abs(s.offset[field]), 1)
	}
}

// prescribed samples the values that Dirichlet and initial conditions give a field or, failing those, that Robin conditions draw it towards.
func (s *scales) prescribed(field string, rules []rule) []float64 {
	var dirichlet, robin []float64
	for _, r := range rules {
		jets := sym.Jets(s.Fields, r.residual)
		if r.field != field || !slices.Contains(jets, sym.Var(field)) || !sym.Linear(r.residual, jets...) {
			continue
		}
		zeros := map[sym.Expr]sym.Expr{}
		for _, jet := range jets {
			zeros[jet] = sym.Zero
		}
		values := s.sample(r.patch, nil, sym.Substitute(sym.Solve(r.residual, sym.Var(field)), zeros))[0]
		if len(jets) == 1 {
			dirichlet = append(dirichlet, values...)
		} else {
			robin = append(robin, values...)
		}
	}
	if dirichlet != nil {
		return dirichlet
	}
	return robin
}

// sample evaluates expressions at points of a patch, leaving out what is not finite.
// The fields are at their offsets or, given wavenumbers, vary by their amplitudes.
func (s *scales) sample(on patch, waves map[string]float64, exprs ...sym.Expr) [][]float64 {
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		exprs[i] = sym.Expand(sym.Substitute(e, s.guesses), slices.Concat(s.Fields, s.supplied)...)
	}
	jets := sym.Jets(s.Fields, exprs...)
	// A fixed order, since that of the leaves changes with the constants, and so with the units.
	slices.SortFunc(jets, func(a, b sym.Expr) int { return cmp.Compare(a.String(), b.String()) })
	at, coordinates := s.probe(on, probePoints), sym.Vars(s.inputs()...)
	for _, jet := range sym.Jets(s.supplied, exprs...) {
		values, err := s.supply(jet, at)
		if err != nil { // training reports it, if it needs these values
			values = make([]float64, at.count())
		}
		at, coordinates = append(at, values), append(coordinates, jet)
	}
	tape, point := sym.NewTape(append(coordinates, jets...), exprs...), make([]float64, len(coordinates)+len(jets))
	centres, spreads := make([]float64, len(jets)), make([]float64, len(jets))
	for j, jet := range jets {
		if centres[j] = s.offset[jet.Name()]; jet.Op() == sym.OpDeriv {
			centres[j] = 0
		}
		if base, _ := sym.Jet(jet); waves != nil {
			spreads[j] = s.amplitude[base.Name()] * sharpness(jet, waves)
		}
	}
	rng, samples := rand.New(rand.NewPCG(0, 1)), make([][]float64, len(exprs))
	for i := range at.count() {
		for j := range jets {
			point[len(coordinates)+j] = centres[j] + spreads[j]*(2*rng.Float64()-1)
		}
		for j, value := range tape.Eval(at.at(i, point)...) {
			if is.Finite(value) {
				samples[j] = append(samples[j], value)
			}
		}
	}
	return samples
}

// sharpness is the size of a derivative of a wave of unit amplitude.
func sharpness(jet sym.Expr, waves map[string]float64) float64 {
	size := 1.0
	_, along := sym.Jet(jet)
	for _, coordinate := range along {
		size *= waves[coordinate]
	}
	return size
}

func rootMeanSquare(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return floats.Norm(values, 2) / math.Sqrt(float64(len(values)))
}

// slowest are the wavenumbers of half a wave across the domain.
func (s *scales) slowest() map[string]float64 {
	waves := map[string]float64{}
	for _, axis := range s.Domain.Axes() {
		waves[axis.Name] = math.Pi / axis.Length()
	}
	return waves
}

// forcing is the size of a residual while the fields rest at their offsets, and the wavenumbers that it has then.
func (s *scales) forcing(r rule) (size float64, waves map[string]float64) {
	exprs, axes := []sym.Expr{r.residual}, s.Domain.Axes()
	for _, axis := range axes {
		exprs = append(exprs, sym.Partial(r.residual, sym.Var(axis.Name)))
	}
	samples := s.sample(r.patch, nil, exprs...)
	size, waves = rootMeanSquare(samples[0]), s.slowest()
	for j, axis := range axes {
		if _, fixed := r.fixed[j]; size > 0 && !fixed {
			waves[axis.Name] = max(waves[axis.Name], rootMeanSquare(samples[j+1])/size)
		}
	}
	return size, waves
}

// stiffness is how much a residual changes, for each field, when a wave of unit amplitude is added to that field.
func (s *scales) stiffness(r rule, waves map[string]float64) map[string]float64 {
	jets := sym.Jets(s.Fields, r.residual)
	partials := make([]sym.Expr, len(jets))
	for i, jet := range jets {
		partials[i] = sym.Partial(r.residual, jet)
	}
	stiffness := map[string]float64{}
	for i, values := range s.sample(r.patch, waves, partials...) {
		base, _ := sym.Jet(jets[i])
		stiffness[base.Name()] += rootMeanSquare(values) * sharpness(jets[i], waves)
	}
	return stiffness
}

// driven is the amplitude that a field needs to answer the forcing in its conditions and in the
// equation that holds it most tightly. If coupled, the other fields count as forcing too.
func (s *scales) driven(field string, rules []rule, coupled bool) float64 {
	byConditions, byEquations := 0.0, 0.0
	for _, r := range rules {
		if r.place != interior && r.field != field || coupled && len(s.Fields) == 1 {
			continue
		}
		drive, waves := s.forcing(r)
		stiffness := s.stiffness(r, waves)
		for _, other := range s.Fields {
			if coupled && other != field {
				drive += stiffness[other] * s.amplitude[other]
			}
		}
		switch need := drive / stiffness[field]; {
		case need == 0 || is.NotFinite(need):
		case r.place != interior:
			byConditions = max(byConditions, need)
		case byEquations == 0 || need < byEquations:
			byEquations = need
		}
	}
	return max(byConditions, byEquations)
}

// size is what a rule's residual is divided by: the residual of an error as large
// as the fields, in the slowest mode. A scaled residual is thus near the relative error that it causes.
func (s *scales) size(r rule) float64 {
	total, stiffness := 0.0, s.stiffness(r, s.slowest())
	for _, field := range s.Fields {
		total += stiffness[field] * s.amplitude[field]
	}
	if slices.Contains(s.functions, r.field) { // measurements of a function
		total += s.amplitude[r.field]
	} else if r.place == observed && total == 0 { // of what is derived from functions or unknowns alone
		total = rootMeanSquare(s.measured[r.field])
	}
	return cmp.Or(total, 1)
}
