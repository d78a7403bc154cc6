package dsl

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/sym"
)

// OnSide is a boundary expression as it reads on one face: the normal and the face names become numbers.
func (p *Problem) OnSide(face Face, e sym.Expr) sym.Expr {
	table := map[sym.Expr]sym.Expr{}
	for _, axis := range p.Domain.Space {
		table[Normal(axis.Name)] = sym.Zero
	}
	for _, other := range p.Domain.Faces() {
		table[OnFace(other.Name)] = sym.Zero
	}
	table[OnFace(face.Name)] = sym.One
	table[Normal(p.Domain.Space[face.Axis].Name)] = sym.Const(pick(face.High, 1.0, -1.0))
	return sym.Substitute(e, table)
}

// Holds is 1 at the points of a face where a boundary block governs a field, and
// 0 elsewhere. It is an expression of the other coordinates, and a constant if
// the block takes the whole face or none of it.
func (p *Problem) Holds(block int, field string, face Face) sym.Expr {
	selects := func(i int) sym.Expr {
		if b := p.Boundaries[i]; b.At != nil || countFor(field, b.Conditions) == 0 {
			return sym.Zero
		}
		on := p.tolerant(p.OnSide(face, p.Inline(p.Boundaries[i].On)), face)
		return sym.Where(on, sym.One, sym.Zero)
	}
	holds := selects(block)
	for i, other := range p.Boundaries {
		if precedes := pick(other.Rest == p.Boundaries[block].Rest, i < block, !other.Rest); precedes {
			holds = sym.And(sym.Not(selects(i)), holds)
		}
	}
	return holds
}

// tolerant evaluates a predicate on a face. An equality holds to within rounding,
// and one that picks only an edge of the face, as x == 0 does on y_min, picks nothing.
func (p *Problem) tolerant(predicate sym.Expr, face Face) sym.Expr {
	axis := p.Domain.Space[face.Axis]
	fix := func(e sym.Expr) sym.Expr {
		return sym.Substitute(e, map[sym.Expr]sym.Expr{sym.Var(axis.Name): sym.Const(face.At)})
	}
	return fix(sym.Rewrite(predicate, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpEqual {
			return e, false
		}
		gap := fix(sym.Sub(e.Arg(0), e.Arg(1)))
		if value, ok := gap.Value(); ok {
			return sym.Const(pick(math.Abs(value) <= 1e-9*axis.Length(), 1.0, 0.0)), true
		}
		return sym.Zero, sym.Smooth(gap)
	}))
}

// Spread gives an endless sequence of points that fill a box evenly, whatever
// their number: Roberts' additive recurrence, started at the shares in shift.
func Spread(axes []Axis, shift []float64) (next func(point []float64)) {
	ratio := 2.0 // converges to the root of x^(d+1) = x + 1
	for range 60 {
		ratio = math.Pow(1+ratio, 1/float64(len(axes)+1))
	}
	shares := slices.Clone(shift)
	return func(point []float64) {
		step := 1.0
		for j, axis := range axes {
			step /= ratio
			_, shares[j] = math.Modf(shares[j] + step)
			point[j] = axis.Low + axis.Length()*shares[j]
		}
	}
}

// survey is what the boundary blocks cover, found by trying points on every face.
type survey struct {
	used []bool
	// fewest has, for each face and field, the point with the fewest conditions.
	fewest []map[string]coverage
}

type coverage struct {
	conditions int
	place      string
}

const surveyPoints = 4096

func (p *Problem) survey() survey {
	s := survey{used: make([]bool, len(p.Boundaries))}
	for _, face := range p.Domain.Faces() {
		fewest := map[string]coverage{}
		for _, field := range p.Fields {
			fewest[field] = p.surveyFace(face, field, s.used)
		}
		s.fewest = append(s.fewest, fewest)
	}
	return s
}

func (p *Problem) surveyFace(face Face, field string, used []bool) coverage {
	holds := make([]sym.Expr, len(p.Boundaries))
	for i := range holds {
		holds[i] = p.Holds(i, field, face)
	}
	axes, points := p.Domain.Axes(), surveyPoints
	if len(sym.Names(holds...)) == 0 {
		points = 1
	}
	tape := sym.NewTape(sym.Vars(p.Domain.Coordinates()...), holds...)
	point, fewest := make([]float64, len(axes)), coverage{conditions: math.MaxInt}
	next := Spread(axes, point)
	for range points {
		next(point)
		point[face.Axis] = face.At
		conditions := 0
		for i, held := range tape.Eval(point...) {
			if held != 0 {
				used[i], conditions = true, countFor(field, p.Boundaries[i].Conditions)
			}
		}
		if conditions < fewest.conditions {
			fewest = coverage{conditions, p.Domain.Place(point)}
		}
	}
	return fewest
}

// Place names a point for a message.
func (d *Domain) Place(point []float64) string {
	parts := make([]string, len(point))
	for i, name := range d.Coordinates() {
		parts[i] = fmt.Sprintf("%s = %.4g", name, point[i])
	}
	return strings.Join(parts, ", ")
}
