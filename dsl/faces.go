package dsl

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Shaped is the Axis of a face that comes from the domain's shape, not from its box.
const Shaped = -1

// Face is one piece of a domain's boundary.
type Face struct {
	// Axis indexes Domain.Space for a side of the box, where the coordinate is At.
	Axis int
	High bool
	At   float64
	// Name is x_min, x_max and so on for an outermost side. Whole, if set, also names the rest of its primitive.
	Name, Whole string
	// Groups are its further names in a mesh or a cloud.
	Groups []string
	// Normal is the outward unit normal, and Distance how far a point is from the face.
	Normal   []sym.Expr
	Distance sym.Expr

	place func(shares, point []float64)
	// reaches, if set, tells whether some stretch lies in a plane across an axis.
	reaches func(axis int, at, tolerance float64) bool
}

func (f Face) names() []string { return append([]string{f.Name, f.Whole}, f.Groups...) }

func (d *Domain) position() []sym.Expr { return sym.Vars(d.Coordinates()[:len(d.Space)]...) }

// Faces lists the sides of the box in pairs, leaving out those of periodic axes,
// and then the faces of the shape. Where faces meet, a point belongs to the first.
func (d *Domain) Faces() []Face {
	d.listFaces.Do(func() {
		box := &Shape{Kind: "box", Points: make([][]float64, 2)}
		for _, axis := range d.Space {
			box.Points[0], box.Points[1] = append(box.Points[0], axis.Low), append(box.Points[1], axis.High)
		}
		sides := box.faces(d, 1)
		for i, side := range sides {
			if side.Axis, side.High, side.At = i/2, i%2 == 1, box.Points[i%2][i/2]; !d.Space[side.Axis].Periodic {
				d.faces = append(d.faces, side)
			}
		}
		if d.Shape != nil {
			d.faces = append(d.faces, d.Shape.faces(d, 1)...)
		}
	})
	return d.faces
}

// FaceNames lists the names by which boundary blocks may choose faces.
func (d *Domain) FaceNames() (names []string) {
	for _, face := range d.Faces() {
		for _, name := range face.names() {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Tolerance is the distance within which two places in space are the same.
func (d *Domain) Tolerance() float64 {
	least := math.Inf(1)
	for _, axis := range d.Space {
		least = min(least, 1e-7*axis.Length())
	}
	return least
}

// Inside is 1 at the points of the box that are in the shape, its boundary included, and 0 at the others.
func (d *Domain) Inside() sym.Expr {
	if d.Shape == nil {
		return sym.One
	}
	return sym.LessEq(d.Shape.Level(d.position()), sym.Const(d.Tolerance()/2))
}

// LevelTape evaluates the level of the domain's shape at a point of space. Each call gives a tape of the caller's own.
func (d *Domain) LevelTape() *sym.Tape {
	d.tapeLevel.Do(func() { d.level = sym.NewTape(d.position(), d.Shape.Level(d.position())) })
	return d.level.Clone()
}

// withinTape is like LevelTape, but gives only 1 where the level is negative and 0 elsewhere.
func (d *Domain) withinTape() *sym.Tape {
	d.tapeWithin.Do(func() {
		within := sym.Less(d.Shape.Level(d.position()), sym.Zero)
		if d.Shape.Outline != nil {
			within = d.Shape.outlined(d.position()).within
		}
		d.within = sym.NewTape(d.position(), within)
	})
	return d.within.Clone()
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
			if shares[j] += step; shares[j] >= 1 {
				shares[j]--
			}
			point[j] = axis.Low + axis.Length()*shares[j]
		}
	}
}

// SpreadOn is Spread for a face, through time; shift has one share fewer than there are axes.
// next reports whether the point is on the domain's boundary, and not inside it or cut away.
func (d *Domain) SpreadOn(face Face, shift []float64) (next func(point []float64) bool) {
	space := len(d.Space)
	shares := make([]float64, len(d.Axes())-1)
	advance := Spread(append(slices.Repeat([]Axis{{High: 1}}, space-1), d.Axes()[space:]...), shift)
	exposed := d.Exposure(face)
	return func(point []float64) bool {
		advance(shares)
		face.place(shares[:space-1], point)
		copy(point[space:], shares[space-1:])
		return exposed(point[:space])
	}
}

// Exposure tells whether the domain lies just behind a point of a face, and not just beyond it.
func (d *Domain) Exposure(face Face) func(point []float64) bool {
	if d.Shape == nil {
		return func([]float64) bool { return true }
	}
	normal, within := sym.NewTape(d.position(), face.Normal...), d.withinTape()
	moved := make([]float64, len(d.Space))
	step := func(point []float64, distance float64) (inBox, inShape bool) {
		inBox = true
		for j, component := range normal.Eval(point...) {
			moved[j] = point[j] + distance*component
			inBox = inBox && moved[j] > d.Space[j].Low && moved[j] < d.Space[j].High
		}
		return inBox, within.Eval(moved...)[0] != 0
	}
	return func(point []float64) bool {
		if inBox, inShape := step(point, -d.Tolerance()); !inBox || !inShape {
			return false
		}
		if face.Axis == Shaped { // where it lies in a side of the box, the side has the point
			inBox, inShape := step(point, d.Tolerance())
			return inBox && !inShape
		}
		// A round shape that only touches a side leaves it no stretch of boundary.
		for j, axis := range d.Space {
			continues := func(by float64) bool {
				beside := slices.Clone(point)
				beside[j] += by * axis.Length()
				_, inShape := step(beside, -d.Tolerance())
				return inShape
			}
			if j != face.Axis && !continues(2e-3) && !continues(-2e-3) {
				return false
			}
		}
		return true
	}
}

// Place names a point for a message.
func (d *Domain) Place(point []float64) string {
	parts := make([]string, len(point))
	for i, name := range d.Coordinates()[:len(point)] {
		parts[i] = fmt.Sprintf("%s = %.6g", name, point[i])
	}
	return strings.Join(parts, ", ")
}
