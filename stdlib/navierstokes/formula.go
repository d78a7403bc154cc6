package navierstokes

import (
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
)

// member is one problem of a batch.
type member struct {
	*flow
	data  *bind.Data
	index int
}

// formula is an expression of the coordinates and the data, to be read at a set of points.
type formula struct {
	*member
	// what names it in messages.
	what    string
	expr    sym.Expr
	leaves  []sym.Expr
	tape    *sym.Tape
	columns [][]float64
}

func (m *member) formula(what string, e sym.Expr, points ...point) *formula {
	f := &formula{member: m, what: what, expr: e, leaves: sym.Leaves(e), columns: make([][]float64, len(m.Domain.Axes()))}
	f.tape = sym.NewTape(f.leaves, e)
	for _, p := range points {
		f.add(p)
	}
	return f
}

func (f *formula) add(p point) {
	for axis := range f.Domain.Space {
		f.columns[axis] = append(f.columns[axis], p[axis])
	}
}

// values reads the formula at a time. Any leaves that are not coordinates or data come from others.
func (f *formula) values(t float64, others map[sym.Expr][]float64) ([]float64, error) {
	if f.Domain.Time != nil {
		f.columns[len(f.Domain.Space)] = []float64{t}
	}
	inputs, out := make([][]float64, len(f.leaves)), make([]float64, len(f.columns[0]))
	for i, leaf := range f.leaves {
		base, along := sym.Jet(leaf)
		if axis := slices.Index(f.Domain.Coordinates(), base.Name()); axis >= 0 {
			inputs[i] = f.columns[axis]
		} else if inputs[i] = others[leaf]; inputs[i] == nil && len(out) > 0 {
			var err error
			if inputs[i], err = f.data.Sample(base.Name(), f.index, f.columns, along...); err != nil {
				return nil, err
			}
		}
	}
	row := make([]float64, len(inputs))
	for k := range out {
		for i, column := range inputs {
			row[i] = column[min(k, len(column)-1)]
		}
		if out[k] = f.tape.Eval(row...)[0]; math.IsNaN(out[k]*0) && !slices.ContainsFunc(row, math.IsNaN) {
			var p point
			for axis := range f.Domain.Space {
				p[axis] = f.columns[axis][k]
			}
			return nil, fmt.Errorf("%s is %v at %s", f.what, out[k], f.where(p, t))
		}
	}
	return out, nil
}

// at reads an expression at one point.
func (m *member) at(what string, e sym.Expr, p point, t float64) (float64, error) {
	values, err := m.formula(what, e, p).values(t, nil)
	if err != nil {
		return 0, err
	}
	return values[0], nil
}

func (m *member) start() float64 {
	if m.Domain.Time == nil {
		return 0
	}
	return m.Domain.Time.Low
}

func (m *member) where(p point, t float64) string {
	place := slices.Clone(p[:len(m.Domain.Space)])
	if m.Domain.Time != nil {
		place = append(place, t)
	}
	return bind.Where(bind.Domain(m.Problem), place...) + m.data.Member(m.index)
}

// geometry answers questions about places: whether they hold fluid, and which face they are on.
type geometry struct {
	domain *dsl.Domain
	// level and distances are nil without a shape.
	level, distances *sym.Tape
}

func newGeometry(domain *dsl.Domain) *geometry {
	g := &geometry{domain: domain}
	if domain.Shape != nil {
		x := spaceOf(domain)
		var distances []sym.Expr
		for _, face := range domain.Faces() {
			distances = append(distances, face.Distance)
		}
		g.level, g.distances = domain.LevelTape(), sym.NewTape(x, distances...)
	}
	return g
}

func spaceOf(domain *dsl.Domain) []sym.Expr {
	return sym.Vars(domain.Coordinates()[:len(domain.Space)]...)
}

// within moves a point just inside the box, where it is clear which face or side of a corner it belongs to.
func (g *geometry) within(p point) point {
	margin := 10 * g.domain.Tolerance()
	for i, a := range g.domain.Space {
		if a.Periodic {
			p[i] -= a.Length() * math.Floor((p[i]-a.Low)/a.Length())
		}
		p[i] = min(max(p[i], a.Low+margin), a.High-margin)
	}
	return p
}

func (g *geometry) depth(p point) float64 {
	p = g.within(p)
	return -g.level.Eval(p[:len(g.domain.Space)]...)[0]
}

func (g *geometry) fluid(p point) bool { return g.level == nil || g.depth(p) > g.domain.Tolerance() }

// crossing finds where the line from a point in the fluid to one outside it meets the shape: the share of the way, the point, and the face.
func (g *geometry) crossing(from, to point) (share float64, p point, face int) {
	for step := 0.5; step > 1e-13; step /= 2 {
		for i := range p {
			p[i] = from[i] + (share+step)*(to[i]-from[i])
		}
		if g.depth(p) > 0 {
			share += step
		}
	}
	p = g.within(p)
	least := math.Inf(1)
	for i, distance := range g.distances.Eval(p[:len(g.domain.Space)]...) {
		if g.domain.Faces()[i].Axis == dsl.Shaped && distance < least-g.domain.Tolerance() {
			face, least = i, distance
		}
	}
	return share, p, face
}

// side is the number of the face at one end of an axis.
func (g *geometry) side(axis int, high bool) int {
	return slices.IndexFunc(g.domain.Faces(), func(f dsl.Face) bool { return f.Axis == axis && f.High == high })
}
