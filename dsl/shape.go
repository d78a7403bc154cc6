package dsl

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Shape is a region of space: a primitive, or a combination of other shapes.
type Shape struct {
	// Kind is the name of the function that made it.
	Kind string `json:"kind"`
	// Name, if set, names its boundary.
	Name string `json:"name,omitempty"`
	// Points are a box's corners, a centre, the ends of a cylinder's axis, or a polygon's vertices anticlockwise.
	Points [][]float64 `json:"points,omitempty"`
	// Radii has one for each axis of an ellipse, and one for a disc, sphere or cylinder.
	Radii []float64 `json:"radii,omitempty"`
	Parts []*Shape  `json:"parts,omitempty"`
	// Outline is set for a mesh or a cloud, whose Points are those of its boundary.
	Outline *Outline `json:"outline,omitempty"`
}

// Dimensions is the number of coordinates that the shape needs.
func (s *Shape) Dimensions() int {
	if s.Parts != nil {
		return s.Parts[0].Dimensions()
	}
	return len(s.Points[0])
}

func offsets(x []sym.Expr, from []float64) []sym.Expr {
	vector := make([]sym.Expr, len(x))
	for i := range x {
		vector[i] = sym.Sub(x[i], sym.Const(from[i]))
	}
	return vector
}

func along(vector []sym.Expr, direction []float64) sym.Expr {
	total := sym.Zero
	for i, component := range vector {
		total = sym.Add(total, sym.Scale(direction[i], component))
	}
	return total
}

func squaredLength(vector []sym.Expr) sym.Expr {
	total := sym.Zero
	for _, component := range vector {
		total = sym.Add(total, sym.Square(component))
	}
	return total
}

// Level is negative inside the shape and positive outside, and near the boundary about the distance to it.
func (s *Shape) Level(x []sym.Expr) sym.Expr {
	if s.Outline != nil {
		return s.outlined(x).level
	} else if s.Kind == "polygon" {
		distance, _, inside := s.nearestEdge(x)
		return sym.Where(inside, sym.Neg(distance), distance)
	}
	var levels []sym.Expr
	for i, part := range s.Parts {
		if levels = append(levels, part.Level(x)); i > 0 && s.Kind == "difference" {
			levels[i] = sym.Neg(levels[i])
		}
	}
	for _, wall := range s.walls(x) {
		levels = append(levels, wall.level)
	}
	level := levels[0]
	for _, next := range levels[1:] {
		level = pick(s.Kind == "union", sym.Min, sym.Max)(level, next)
	}
	return level
}

// wall is one smooth piece of a primitive's boundary, or a polygon's whole outline.
type wall struct {
	// suffix tells it from the primitive's other walls.
	suffix string
	level  sym.Expr
	// normal is nil if it is the direction in which the level rises.
	normal []sym.Expr
	// place maps shares from 0 to 1, one fewer than the dimensions, onto the wall.
	place func(shares, point []float64)
	// names, distance and reaches are set for a face of an outline, and become the Face's.
	names    []string
	distance sym.Expr
	reaches  func(axis int, at, tolerance float64) bool
}

func (s *Shape) walls(x []sym.Expr) []wall {
	switch s.Kind {
	case "box":
		return s.sides(x)
	case "cylinder":
		return s.cylinderWalls(x)
	case "polygon":
		distance, normal, _ := s.nearestEdge(x)
		return []wall{{level: distance, normal: normal, place: s.alongOutline()}}
	case "mesh", "cloud":
		return s.outlined(x).walls
	case "disc", "sphere", "ellipse":
		return []wall{s.roundWall(x)}
	}
	return nil
}

func (s *Shape) sides(x []sym.Expr) (walls []wall) {
	for j := range x {
		for side, suffix := range []string{"_min", "_max"} {
			walls = append(walls, wall{suffix: x[j].Name() + suffix, level: sym.Scale(float64(2*side-1), sym.Sub(x[j], sym.Const(s.Points[side][j]))),
				place: func(shares, point []float64) {
					for i, share := range slices.Insert(slices.Clone(shares), j, float64(side)) {
						point[i] = s.Points[0][i]*(1-share) + s.Points[1][i]*share
					}
				}})
		}
	}
	return walls
}

func (s *Shape) roundWall(x []sym.Expr) wall {
	scaled, radius := offsets(x, s.Points[0]), func(i int) float64 { return s.Radii[i%len(s.Radii)] }
	for i := range scaled {
		scaled[i] = sym.Scale(1/radius(i), scaled[i])
	}
	return wall{level: sym.Scale(slices.Min(s.Radii), sym.Sub(sym.Sqrt(squaredLength(scaled)), sym.One)), place: func(shares, point []float64) {
		sine, cosine := math.Sincos(2 * math.Pi * shares[0])
		direction := []float64{cosine, sine}
		if len(x) == 3 {
			height := 2*shares[1] - 1
			floats.Scale(math.Sqrt(1-height*height), direction)
			direction = append(direction, height)
		}
		for i := range direction {
			point[i] = s.Points[0][i] + radius(i)*direction[i]
		}
	}}
}

func (s *Shape) cylinderWalls(x []sym.Expr) []wall {
	start, radius := s.Points[0], s.Radii[0]
	axis := r3.Sub(vec(s.Points[1]), vec(start))
	unit := r3.Unit(axis)
	across := r3.Unit(r3.Cross(unit, pick(math.Abs(unit.X) < 0.5, r3.Vec{X: 1}, r3.Vec{Y: 1})))
	third := r3.Cross(unit, across)
	component := func(v r3.Vec) sym.Expr { return along(offsets(x, start), []float64{v.X, v.Y, v.Z}) }
	at := func(turn, distance, height float64, point []float64) {
		sine, cosine := math.Sincos(2 * math.Pi * turn)
		p := r3.Add(r3.Add(vec(start), r3.Scale(height, axis)), r3.Add(r3.Scale(distance*cosine, across), r3.Scale(distance*sine, third)))
		point[0], point[1], point[2] = p.X, p.Y, p.Z
	}
	return []wall{
		{suffix: "side", level: sym.Sub(sym.Sqrt(squaredLength([]sym.Expr{component(across), component(third)})), sym.Const(radius)),
			place: func(shares, point []float64) { at(shares[0], radius, shares[1], point) }},
		{suffix: "start", level: sym.Neg(component(unit)),
			place: func(shares, point []float64) { at(shares[0], radius*math.Sqrt(shares[1]), 0, point) }},
		{suffix: "end", level: sym.Sub(component(unit), sym.Const(r3.Norm(axis))),
			place: func(shares, point []float64) { at(shares[0], radius*math.Sqrt(shares[1]), 1, point) }},
	}
}

func vec(p []float64) r3.Vec { return r3.Vec{X: p[0], Y: p[1], Z: p[2]} }

func (s *Shape) edge(i int) (from, to []float64) { return s.Points[i], s.Points[(i+1)%len(s.Points)] }

// nearestEdge gives the distance to a polygon's outline, the outward normal of the
// nearest edge (the first, at a corner), and whether the point is inside, by the even-odd rule.
func (s *Shape) nearestEdge(x []sym.Expr) (distance sym.Expr, normal []sym.Expr, inside sym.Expr) {
	least, normal, inside := sym.Const(math.Inf(1)), []sym.Expr{sym.Zero, sym.Zero}, sym.Zero
	for i := range s.Points {
		from, to := s.edge(i)
		length, offset := floats.Distance(from, to, 2), offsets(x, from)
		tangent := []float64{(to[0] - from[0]) / length, (to[1] - from[1]) / length}
		outward := []float64{tangent[1], -tangent[0]}
		run, height := along(offset, tangent), along(offset, outward)
		square := squaredLength([]sym.Expr{height, sym.Sub(run, sym.Min(sym.Const(length), sym.Max(sym.Zero, run)))})
		for j := range normal {
			normal[j] = sym.Where(sym.Less(square, least), sym.Const(outward[j]), normal[j])
		}
		least = sym.Min(least, square)
		spans := sym.Abs(sym.Sub(sym.Less(x[1], sym.Const(from[1])), sym.Less(x[1], sym.Const(to[1]))))
		crosses := sym.Mul(spans, sym.Less(sym.Scale(math.Copysign(1, tangent[1]), height), sym.Zero))
		inside = sym.Abs(sym.Sub(inside, crosses))
	}
	return sym.Sqrt(least), normal, inside
}

func (s *Shape) alongOutline() func(shares, point []float64) {
	ends := make([]float64, len(s.Points))
	for i := range ends {
		from, to := s.edge(i)
		ends[i] = floats.Distance(from, to, 2)
	}
	floats.CumSum(ends, ends)
	return func(shares, point []float64) {
		run := shares[0] * ends[len(ends)-1]
		i, _ := slices.BinarySearch(ends, run)
		from, to := s.edge(i)
		back := (ends[i] - run) / floats.Distance(from, to, 2)
		point[0], point[1] = to[0]+back*(from[0]-to[0]), to[1]+back*(from[1]-to[1])
	}
}

// furthest bounds how far the shape goes along an axis, in a direction of 1 or -1.
func (s *Shape) furthest(axis int, direction float64) float64 {
	var ends []float64
	for _, part := range s.Parts {
		ends = append(ends, part.furthest(axis, direction))
	}
	for _, point := range s.Points {
		ends = append(ends, direction*point[axis])
	}
	switch s.Kind {
	case "difference":
		return ends[0]
	case "cloud":
		return slices.Max(ends) + s.Outline.Spacing
	case "intersection":
		return slices.Min(ends)
	case "cylinder":
		slope := (s.Points[1][axis] - s.Points[0][axis]) / floats.Distance(s.Points[0], s.Points[1], 2)
		return slices.Max(ends) + s.Radii[0]*math.Sqrt(max(0, 1-slope*slope))
	case "disc", "sphere", "ellipse":
		return ends[0] + s.Radii[axis%len(s.Radii)]
	}
	return slices.Max(ends)
}

// isOutermost reports whether nothing of the domain lies beyond one of a box's sides, counted in pairs.
func (d *Domain) isOutermost(box *Shape, side int) bool {
	axis, direction := side/2, float64(2*(side%2)-1)
	end := max(direction*d.Space[axis].Low, direction*d.Space[axis].High)
	if d.Shape != nil {
		end = min(end, d.Shape.furthest(axis, direction))
	}
	return box.furthest(axis, direction) >= end-d.Tolerance()
}

// faces lists the walls of every primitive, with normals that point out of the whole.
func (s *Shape) faces(d *Domain, sign float64) (faces []Face) {
	x := d.position()
	for i, part := range s.Parts {
		faces = append(faces, part.faces(d, pick(i > 0 && s.Kind == "difference", -sign, sign))...)
	}
	for i, w := range s.walls(x) {
		if w.names != nil {
			face := Face{Axis: Shaped, Name: w.names[0], Groups: w.names[1:], Distance: w.distance, place: w.place, reaches: w.reaches}
			for _, component := range w.normal {
				face.Normal = append(face.Normal, sym.Scale(sign, component))
			}
			faces = append(faces, face)
			continue
		}
		face := Face{Axis: Shaped, Name: cmp.Or(s.Name, s.Kind), Distance: sym.Max(sym.Abs(w.level), s.Level(x)), place: w.place}
		if w.suffix != "" {
			face.Whole, face.Name = face.Name, face.Name+"_"+w.suffix
		}
		// A plain x_max must not also select the riser of a step.
		if s.Kind == "box" && s.Name == "" && sign > 0 && d.isOutermost(s, i) {
			face.Whole, face.Name = "", w.suffix
		}
		if w.normal == nil {
			for _, coordinate := range x {
				w.normal = append(w.normal, sym.Partial(w.level, coordinate))
			}
		}
		for _, component := range w.normal {
			face.Normal = append(face.Normal, sym.Scale(sign, sym.Div(component, sym.Sqrt(squaredLength(w.normal)))))
		}
		faces = append(faces, face)
	}
	return faces
}
