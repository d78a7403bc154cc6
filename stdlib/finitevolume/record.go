package finitevolume

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// record writes a state and what derives from it into the solution, at one of its times.
func (r *run) record(into *solution.Solution, state []float64, time int) error {
	if err := r.close(state); err != nil {
		return err
	}
	for f, field := range r.Fields {
		r.copyLive(into.Slice(field, r.member, time), r.cellsOf(state, f))
		r.recordSides(into, state, f, time)
	}
	for _, o := range r.outputs {
		if o.operator == nil {
			total, err := r.overFace(o.form, state)
			if err != nil {
				return err
			}
			r.set(sym.Var(o.name), total)
			continue
		}
		if err := r.apply(o.operator, state, r.arrays); err != nil {
			return err
		}
		values := r.cellsOf(r.arrays, 0)
		if err := r.checkOutput(o.name, values); err != nil {
			return err
		}
		if o.form.Kind != "" {
			r.set(sym.Var(o.name), floats.SumCompensated(values)*r.volume())
		} else if slice := into.Slice(o.name, r.member, time); len(slice) == len(values) {
			r.copyLive(slice, values)
		} else {
			slice[0] = values[max(slices.Index(r.live, true), 0)]
		}
	}
	return nil
}

func (r *run) checkOutput(name string, values []float64) error {
	if cell := slices.IndexFunc(values, is.NotFinite); cell >= 0 {
		return failure{name + " is not a number", r.centre(cell)[:len(r.Space)]}
	}
	return nil
}

func (r *run) copyLive(into, values []float64) {
	copy(into, values)
	for cell, live := range r.live {
		if !live {
			into[cell] = math.NaN()
		}
	}
}

// recordSides gives the solution a field's values on the sides of the box.
func (r *run) recordSides(into *solution.Solution, state []float64, f, time int) {
	faces := r.Faces()
	sides := make([][]float64, len(faces))
	for i := range r.walls {
		w := &r.walls[i]
		if faces[w.face].Axis == dsl.Shaped {
			continue
		}
		if sides[w.face] == nil {
			sides[w.face] = into.Face(r.fields[f], r.member, time, faces[w.face])
		}
		stride := r.strides[w.axis]
		// The cubic through two cells and two ghosts is the wall's own profile, or passes through it.
		field, inner := state[f*r.length():], w.inward[min(1, len(w.inward)-1)]
		value := (field[r.margin+w.cell] + field[r.ghost(i, 0)]) / 2
		if r.orders[f][w.axis] > 2 {
			value = (18*value - field[r.margin+inner] - field[r.ghost(i, 1)]) / 16
		}
		sides[w.face][w.cell/(stride*r.counts[w.axis])*stride+w.cell%stride] = value
	}
}

// overFace is an integral over the walls of a named face. Each counts for its own area seen along the true normal.
func (r *run) overFace(form dsl.Form, state []float64) (total float64, err error) {
	for _, g := range r.groups {
		first := &r.walls[g.walls[0]]
		face := r.Faces()[first.face]
		named := r.OnSide(face, dsl.OnFace(form.Over))
		if named == sym.Zero {
			continue
		}
		f := r.newFormula(sym.And(named, r.onWall(form.Args[0], face, first.axis)))
		sites := make([]site, len(g.walls))
		for k, index := range g.walls {
			w := &r.walls[index]
			sites[k] = f.newSite(w.cell, w.point, w.normal)
			for _, jet := range f.jets {
				sites[k].jets = append(sites[k].jets, r.jetAt(w, r.closures[index].profiles, jet))
			}
		}
		if err := r.supply(f, sites); err != nil {
			return 0, err
		}
		for k, index := range g.walls {
			w, c := &r.walls[index], &r.closures[index]
			if err := r.settle(g, &g.sites[k], c, state); err != nil {
				return 0, err
			}
			total += f.evaluate(&sites[k], state, c.free)[0] * max(math.Abs(w.normal[w.axis]), grazing) * r.volume() / r.widths[w.axis]
		}
	}
	return total, nil
}
