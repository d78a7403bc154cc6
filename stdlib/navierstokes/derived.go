package navierstokes

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// spaceless checks the derived quantities, and names those that have one value for the whole of space.
func (f *flow) spaceless(outputs []string) (names []string, err error) {
	for _, name := range outputs {
		e := f.expand(sym.Var(name))
		forms, parts := f.FormsIn(e), []sym.Expr{e}
		for k := 0; k < len(forms); k++ {
			form := f.Forms[forms[k]]
			if form.Kind != "integral" {
				return nil, misfit("%s uses %s", name, forms[k])
			}
			forms, parts = append(forms, f.FormsIn(form.Args[0])...), append(parts, f.expand(form.Args[0]))
		}
		for _, leaf := range sym.Leaves(parts...) {
			base, along := sym.Jet(leaf)
			if slices.Contains(along, dsl.TimeAxis) && (slices.Contains(f.fields, base) || f.Forms[base.Name()].Kind != "") {
				return nil, misfit("%s uses %s, and derived quantities may take derivatives only in space", name, leaf)
			}
		}
		inSpace := func(a dsl.Axis) bool { return f.varies(e, a.Name) }
		if len(forms) > 0 && len(f.unknowns(e)) == 0 && !slices.ContainsFunc(f.Domain.Space, inSpace) {
			names = append(names, name)
		}
	}
	return names, nil
}

// neighbour is the wet cell some steps along an axis, or -1, and how far away it is.
func (r *recorder) neighbour(k, axis, steps int) (int, float64) {
	a, from := r.axes[axis], r.cells[k].index[axis]
	to, turns := from+steps, 0.0
	for ; a.Periodic && to < 1; turns-- {
		to += a.cells
	}
	for ; a.Periodic && to > a.cells; turns++ {
		to -= a.cells
	}
	if k += (to - from) * r.steps[axis]; to < 1 || to > a.cells || !r.wet[k] {
		return -1, 0
	}
	return k, a.at(centre, to) + turns*a.Length() - a.at(centre, from)
}

// parabola gives the slope and half the curvature of the values at a cell, from its neighbours on both sides if it has them.
func (r *recorder) parabola(values []float64, k, axis int) (slope, bend float64) {
	first, a := r.neighbour(k, axis, -1)
	second, b := r.neighbour(k, axis, 1)
	switch {
	case first < 0 && second < 0:
		return 0, 0
	case first < 0:
		first, a = second, b
		second, b = r.neighbour(k, axis, 2)
	case second < 0:
		second, b = r.neighbour(k, axis, -2)
	}
	if slope = (values[first] - values[k]) / a; second >= 0 {
		bend = ((values[second]-values[k])/b - slope) / (b - a)
	}
	return slope - bend*a, bend
}

func (r *recorder) slope(values []float64, k, axis int) float64 {
	slope, _ := r.parabola(values, k, axis)
	return slope
}

// field gives a field or one of its derivatives at every cell.
func (r *recorder) field(leaf sym.Expr) []float64 {
	if r.known[leaf] != nil {
		return r.known[leaf]
	}
	inner, axis := leaf.Arg(0), slices.Index(r.Domain.Coordinates(), leaf.Name())
	base := r.field(inner)
	value := func(k int, _ node) float64 { return r.slope(base, k, axis) }
	switch {
	case inner == r.fields[axis]: // as in the continuity equation, so that a derived divergence is zero
		value = func(_ int, cell node) float64 {
			low, high := r.across(axis, cell)
			return (high - low) * r.perExtent(cell, axis)
		}
	case inner.Op() == sym.OpDeriv && inner.Name() == leaf.Name():
		base = r.field(inner.Arg(0))
		value = func(k int, _ node) float64 {
			_, bend := r.parabola(base, k, axis)
			return 2 * bend
		}
	}
	r.known[leaf] = r.perCell(make([]float64, len(r.cells)), value)
	return r.known[leaf]
}

// evaluate reads a formula, whose fields pick takes from the cells to its points.
func (r *recorder) evaluate(f *formula, pick func(values []float64) []float64) ([]float64, error) {
	others := map[sym.Expr][]float64{}
	for _, leaf := range r.unknowns(f.expr) {
		others[leaf] = pick(r.field(leaf))
	}
	for _, name := range r.FormsIn(f.expr) {
		leaf := sym.Var(name)
		if r.known[leaf] == nil {
			sum, err := r.integral(name, r.Forms[name])
			if err != nil {
				return nil, err
			}
			r.known[leaf] = []float64{sum}
		}
		others[leaf] = r.known[leaf]
	}
	return f.values(r.time, others)
}

// derive gives an expression's value at each wet cell.
func (r *recorder) derive(what string, e sym.Expr) ([]float64, error) {
	if r.formulas[e] == nil {
		r.formulas[e] = r.formula(what, e)
		for k, cell := range r.cells {
			if r.wet[k] {
				r.formulas[e].add(r.position(cell))
			}
		}
	}
	return r.evaluate(r.formulas[e], func(values []float64) (wet []float64) {
		for k, value := range values {
			if r.wet[k] {
				wet = append(wet, value)
			}
		}
		return wet
	})
}

// scatter spreads the values of the wet cells over all the cells.
func (r *recorder) scatter(to, values []float64) {
	for k, wet := range r.wet {
		if to[k] = math.NaN(); wet {
			to[k], values = values[0], values[1:]
		}
	}
}

func (r *recorder) integral(name string, form dsl.Form) (sum float64, err error) {
	if form.Over == "" {
		values, err := r.derive(name, r.expand(form.Args[0]))
		for k, cell := range r.cells {
			if err == nil && r.wet[k] {
				sum, values = sum+values[0]*r.volume(cell), values[1:]
			}
		}
		return sum, err
	}
	for i, face := range r.Domain.Faces() {
		named := r.OnSide(face, dsl.OnFace(form.Over))
		for axis := range r.axes {
			// A patch stands for its shadow across the axis. Over all the axes the squares of the normal add up to one.
			weight := sym.Mul(named, sym.Abs(face.Normal[axis]))
			patches := slices.DeleteFunc(slices.Clone(r.patches()), func(p patch) bool { return p.face != i || p.axis != axis })
			if weight == sym.Zero || len(patches) == 0 {
				continue
			}
			f := r.formula(name, sym.Mul(weight, r.expand(r.OnSide(face, r.Inline(form.Args[0])))))
			for _, p := range patches {
				f.add(p.at)
			}
			values, err := r.evaluate(f, func(values []float64) (onFace []float64) {
				for _, p := range patches {
					slope, bend := r.parabola(values, p.cell, axis)
					onFace = append(onFace, values[p.cell]+p.distance*(slope+p.distance*bend))
				}
				return onFace
			})
			if err != nil {
				return 0, err
			}
			for k, p := range patches {
				sum += values[k] * r.volume(r.cells[p.cell]) * r.perExtent(r.cells[p.cell], axis)
			}
		}
	}
	return sum, nil
}

// patch is where a line of cells leaves the fluid.
type patch struct {
	cell, axis, face int
	at               point
	distance         float64
}

func (r *recorder) patches() []patch {
	if r.surface != nil {
		return r.surface
	}
	for k, cell := range r.cells {
		for axis := range r.axes {
			for _, side := range sides {
				if next, _ := r.neighbour(k, axis, side); !r.wet[k] || next >= 0 {
					continue
				}
				from, to := r.position(cell), r.position(cell.moved(axis, side))
				p := patch{k, axis, r.side(axis, side > 0), to, to[axis] - from[axis]}
				if !r.fluid(to) {
					var share float64
					share, p.at, p.face = r.crossing(from, to)
					p.distance *= share
				}
				r.surface = append(r.surface, p)
			}
		}
	}
	return r.surface
}
