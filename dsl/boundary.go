package dsl

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// OnSide is a boundary expression as it reads on one face: the normal becomes the face's, and the face names become truths.
func (p *Problem) OnSide(face Face, e sym.Expr) sym.Expr {
	table := map[sym.Expr]sym.Expr{}
	for j, axis := range p.Domain.Space {
		table[Normal(axis.Name)] = face.Normal[j]
	}
	for _, name := range p.Domain.FaceNames() {
		table[OnFace(name)] = sym.Zero
	}
	for _, name := range face.names() {
		table[OnFace(name)] = sym.One
	}
	if face.Axis != Shaped { // a side of the box also answers to the names of the shape's faces that lie in it
		for _, other := range p.Domain.Faces() {
			if other.Axis == Shaped && other.Name != face.Name && p.Domain.liesIn(other, face) {
				for _, name := range other.names() {
					table[OnFace(name)] = sym.Or(table[OnFace(name)], sym.LessEq(other.Distance, sym.Const(p.Domain.Tolerance())))
				}
			}
		}
	}
	return sym.Substitute(e, table)
}

// liesIn reports whether some stretch of a shape's face is in the plane of a side.
func (d *Domain) liesIn(face, side Face) bool {
	if face.reaches != nil {
		return face.reaches(side.Axis, side.At, d.Tolerance())
	}
	const tries = 200
	point, hits := make([]float64, len(d.Space)), 0
	shares := make([]float64, len(d.Space)-1)
	next := Spread(slices.Repeat([]Axis{{High: 1}}, len(shares)), shares)
	for range tries {
		next(shares)
		if face.place(shares, point); math.Abs(point[side.Axis]-side.At) <= d.Tolerance() {
			hits++
		}
	}
	return hits > 0
}

// Holds is 1 at the points of a face where a boundary block governs a field, and
// 0 elsewhere. It is an expression of the coordinates, and a constant if the
// block takes a whole side of the box or none of it.
func (p *Problem) Holds(block int, field string, face Face) sym.Expr {
	selects := func(i int) sym.Expr {
		if b := p.Boundaries[i]; b.At != nil || countFor(field, b.Conditions) == 0 {
			return sym.Zero
		}
		return sym.Where(p.tolerant(p.OnSide(face, p.Inline(p.Boundaries[i].On)), face), sym.One, sym.Zero)
	}
	holds := selects(block)
	for i, other := range p.Boundaries {
		if precedes := pick(other.Rest == p.Boundaries[block].Rest, i < block, !other.Rest); precedes && holds != sym.Zero {
			holds = sym.And(sym.Not(selects(i)), holds)
		}
	}
	return holds
}

// tolerant evaluates a predicate on a face. An equality holds to within rounding,
// and one that picks only an edge of a side, as x == 0 does on y_min, picks nothing.
func (p *Problem) tolerant(predicate sym.Expr, face Face) sym.Expr {
	onFace := map[sym.Expr]sym.Expr{}
	if face.Axis != Shaped {
		onFace[sym.Var(p.Domain.Space[face.Axis].Name)] = sym.Const(face.At)
	}
	return sym.Substitute(sym.Rewrite(predicate, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpEqual {
			return e, false
		}
		// The gap over its slope is a distance, whatever the units of the two sides.
		gap := sym.Sub(e.Arg(0), e.Arg(1))
		var slope []sym.Expr
		for _, coordinate := range p.Domain.position() {
			slope = append(slope, sym.Partial(gap, coordinate))
		}
		if rest := sym.Substitute(gap, onFace); face.Axis != Shaped && rest.Op() != sym.OpConst && sym.Smooth(rest) {
			return sym.Zero, true
		}
		return sym.LessEq(sym.Abs(gap), sym.Scale(p.Domain.Tolerance()/100, sym.Sqrt(squaredLength(slope)))), true
	}), onFace)
}

// survey is what the boundary blocks cover, found by trying points on every face.
type survey struct {
	used []bool
	// fewest has, for each face and field, the point with the fewest conditions.
	fewest []map[string]coverage
}

// unexposed is the count of conditions on a face that is no part of the boundary.
const unexposed = math.MaxInt32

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
	point, points := make([]float64, len(p.Domain.Axes())), surveyPoints
	if len(sym.Names(holds...)) == 0 && p.Domain.Shape == nil {
		points = 1
	}
	tape, fewest := sym.NewTape(sym.Vars(p.Domain.Coordinates()...), holds...), coverage{conditions: unexposed}
	next := p.Domain.SpreadOn(face, point[1:])
	for range points {
		if !next(point) {
			continue
		}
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
