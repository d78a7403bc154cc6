package operator

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// probes is at how many points the coefficients of an equation are measured.
const probes = 256

// residual is a term of the loss. The norm of scaled is about the error in a field, over its deviation, that would cause it.
type residual struct {
	scaled sym.Expr
	field  string
	weight float64
}

// residuals are those of the equations, and of the conditions that the model does not meet exactly.
func (ph *physics) residuals(inputs, outputs []sym.Expr, t task) (all []residual) {
	if ph == nil {
		return nil
	}
	p, variables := ph.problem, ph.variablesOf(inputs, outputs)
	wider, extended := ph.ghosted(variables)
	for i, e := range p.Equations {
		if weight := t.weights["interior"]; weight > 0 {
			all = append(all, residual{wider.interior(p.Inline(e.Residual()), p.Fields[i], extended, t.slopes), p.Fields[i], weight})
		}
	}
	for _, c := range ph.conditions {
		if weight := t.weights[c.term]; weight > 0 && (c.across == "" || ph.Problem == nil) {
			s, slowest := ph.sitesOf(c), make([]float64, len(ph.rulers))
			for i, r := range ph.rulers {
				slowest[i] = 1 / r.Length()
			}
			factor := 1 / ph.symbolOf(c.residual)(slowest) / math.Sqrt(float64(s.count()))
			all = append(all, residual{ph.at(sym.Scale(factor, sym.Where(c.holds, c.residual, sym.Zero)), variables, s, -1), c.field, weight})
		}
	}
	return all
}

// symbolOf gives about how large a residual comes of fields that are out by a wave of their own deviation, with some wavenumbers.
func (ph *physics) symbolOf(expanded sym.Expr) func(wavenumbers []float64) float64 {
	leaves, jets, variables := sym.Leaves(expanded), sym.Jets(ph.problem.Fields, expanded), ph.variablesOf(make([]sym.Expr, len(ph.Inputs)), make([]sym.Expr, len(ph.Outputs)))
	partials, sizes, orders := make([]sym.Expr, len(jets)), make([]float64, len(jets)), make([][]float64, len(jets))
	for j, jet := range jets {
		base, along := sym.Jet(jet)
		partials[j] = sym.Scale(variables[base.Name()].Deviation, sym.Partial(expanded, jet))
		for _, r := range ph.rulers {
			orders[j] = append(orders[j], float64(sym.OrderAlong(along, r.Name)))
		}
	}
	tape, random, point := sym.NewTape(leaves, partials...), seeded.New(0, "probes"), make([]float64, len(leaves))
	for range probes {
		at := random.IntN(len(ph.data.inputs[0]))
		for i, leaf := range leaves {
			base, along := sym.Jet(leaf)
			switch v, axis := variables[base.Name()], ph.axisOf(base.Name()); {
			case axis >= 0:
				point[i] = ph.rulers[axis].Low + random.Float64()*ph.rulers[axis].Length()
			case v.input && along == nil:
				point[i] = ph.data.inputs[portAt(ph.Inputs, base.Name())][at]
			case along == nil:
				point[i] = v.Mean + v.Deviation*(2*random.Float64()-1)
			default:
				point[i] = v.Deviation * (2*random.Float64() - 1)
				for _, name := range along {
					point[i] /= ph.rulers[ph.axisOf(name)].Length()
				}
			}
		}
		for j, value := range tape.Eval(point...) {
			if is.Finite(value) {
				sizes[j] += math.Abs(value) / probes
			}
		}
	}
	return func(wavenumbers []float64) (sum float64) {
		for j, term := range sizes {
			for i, order := range orders[j] {
				term *= math.Pow(wavenumbers[i], order)
			}
			sum += term
		}
		return cmp.Or(sum, 1)
	}
}

// waves are as many functions as there are sites along an axis, about orthonormal there, which vanish at the ends where a field is given.
func (ph *physics) waves(axis int, places []float64, name string) (table, wavenumbers []float64) {
	r, count := ph.rulers[axis], float64(len(places))
	given := func(end float64) bool {
		if r.Name == dsl.TimeAxis { // a residual moves the field at all later times, so it matters least at the last
			return end == r.High
		}
		return slices.ContainsFunc(ph.conditions, func(c condition) bool {
			return c.field == name && c.across == r.Name && c.at[r.Name] == end && slices.Contains(sym.Leaves(c.residual), sym.Var(name))
		})
	}
	// A wave is level half a cell beyond the outermost site, or else zero a whole cell beyond it.
	var before, after float64
	start, end, phase := r.Low, r.High, math.Pi/2
	if r.step < 0 {
		start, end = end, start
	}
	if given(start) {
		before, phase = 0.5, 0
	}
	if given(end) {
		after = 0.5
	}
	for k := range places {
		turn := math.Pi * (float64(k) + before + after) / (count + before + after)
		if r.Periodic {
			turn, phase = 2*math.Pi*(float64(k)-math.Floor(count/2))/count, math.Pi/4
		}
		for i := range places {
			table = append(table, math.Sqrt(2/count)*math.Sin(phase+turn*(float64(i)+0.5+before)))
		}
		wavenumbers = append(wavenumbers, max(math.Abs(2*math.Sin(turn/2)/r.step), 0.5/r.Length()))
	}
	return table, wavenumbers
}

// interior is an equation's residual as waves, each divided by the equation's symbol. That undoes the derivatives, whose
// short waves would otherwise drown the long ones that make up the error, and more so the finer the grid.
func (ph *physics) interior(e sym.Expr, name string, variables map[string]variable, slopes bool) sym.Expr {
	expanded, s := ph.problem.Expand(e), make(sites, len(ph.rulers))
	for i, r := range ph.rulers {
		order := 0
		for _, jet := range sym.Jets(ph.problem.Fields, expanded) {
			if _, along := sym.Jet(jet); !r.Periodic {
				order = max(order, sym.OrderAlong(along, r.Name))
			}
		}
		s[i] = run(float64(order)/2, r.count-order)
	}
	// The last axis goes into the lanes, so it is padded.
	last, tables, wavenumbers := len(s)-1, make([][]float64, len(s)), make([][]float64, len(s))
	for i := range s {
		tables[i], wavenumbers[i] = ph.waves(i, s[i], name)
	}
	count, padded := len(s[last]), slices.Clone(s)
	cols := kernel.Padded(count)
	padded[last] = make([]float64, cols)
	turned, from := make([]float64, cols*cols), slices.Repeat([]int{-1}, padded.count())
	for at, value := range tables[last] {
		turned[at%count*cols+at/count] = value
	}
	for at := range s.count() {
		from[at/count*cols+at%count] = at
	}
	rows := ph.Reshape(ph.Sum(field.Gather(field.Picks(from, s.count()), ph.at(e, variables, s, -1))), cols)
	spectrum, blocks := ph.Sum(field.Times(rows, ph.Constant(cols, turned))), 1
	for i, table := range tables[:last] {
		spectrum, blocks = ph.Sum(field.Along(ph.Constant(len(s[i]), table), spectrum, blocks)), blocks*len(s[i])
	}
	symbol, wave := ph.symbolOf(expanded), make([]float64, len(s))
	return sym.Mul(spectrum, ph.Constant(cols, padded.over(func(index []int) float64 {
		rise := 0.0
		for i, r := range ph.rulers {
			if wave[i] = wavenumbers[i][min(index[i], len(s[i])-1)]; slopes {
				rise += math.Pow(wave[i]*r.Length()/math.Pi, 2) / float64(len(s))
			}
		}
		return math.Sqrt(max(rise, 1)/float64(s.count())) / symbol(wave)
	})))
}

// guessScales gives each output that has no targets the size of the error that a field of zeros makes.
// The equations' coefficients may depend on that size, so it does so a few times.
func (m *model) guessScales(ctx context.Context, t task, pool *compute.Pool) error {
	t.slopes, t.training = false, t.training[:min(len(t.training), t.batch)]
	for range 3 {
		r, err := newRunner[float64](m, t, 0, pool)
		if err != nil {
			return err
		}
		norms := make([][]float64, t.data.count)
		if err = r.rollOut(ctx, make([]float64, len(m.weights)), t.training, func(frame int, _, residuals [][]float64) {
			for _, values := range residuals {
				norms[frame/t.data.times] = append(norms[frame/t.data.times], size(1, values, nil))
			}
		}); err != nil {
			return err
		}
		for o, port := range m.Outputs {
			var largest float64
			for i, residual := range r.residuals {
				var mean float64
				for _, sample := range t.training {
					mean += norms[sample][i] / float64(len(t.training))
				}
				if residual.field == port.Name && is.Finite(mean) {
					largest = max(largest, mean)
				}
			}
			if t.data.targets[o] == nil && largest > 0 {
				m.OutputScales[o].Deviation *= largest
			}
		}
	}
	return nil
}
