package dsl

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r3"

	"github.com/thalweg/thalweg/dsl/sym"
)

// maxPieces is the most pieces that the boundary of a mesh or a cloud may have.
const maxPieces = 20_000

// Outline is the boundary of a mesh or a cloud, in pieces whose vertices are the shape's Points.
type Outline struct {
	Pieces []Piece `json:"pieces"`
	// Faces has all the names of each face.
	Faces [][]string `json:"faces"`
	// Interior are a cloud's other points, and Spacing the usual distance between those on its boundary.
	Interior [][]float64 `json:"interior,omitempty"`
	Spacing  float64     `json:"spacing,omitempty"`
	// Units are those of a cloud's coordinates, where its data has any.
	Units []string `json:"units,omitempty"`

	// written keeps the expressions, which are costly to build, by the variables that they are written in.
	written sync.Map
}

// Piece is an edge or a triangle of a mesh, or a point of a cloud.
type Piece struct {
	Vertices []int `json:"vertices"`
	// Normal points outwards, and has unit length.
	Normal []float64 `json:"normal"`
	Face   int       `json:"face"`
}

// face gives the number of the face with these names, adding it if it is new.
func (o *Outline) face(names ...string) int {
	i := slices.IndexFunc(o.Faces, func(face []string) bool { return slices.Equal(face, names) })
	if i < 0 {
		i, o.Faces = len(o.Faces), append(o.Faces, names)
	}
	return i
}

// outlines lists those of the meshes and clouds that a shape is made of.
func (s *Shape) outlines() (all []*Outline) {
	if s.Outline != nil {
		return []*Outline{s.Outline}
	}
	for _, part := range s.Parts {
		all = append(all, part.outlines()...)
	}
	return all
}

// outlined is an outline as expressions of a position.
type outlined struct {
	// within is 1 where the level is negative. That of a mesh is much the quicker to find.
	level, within sym.Expr
	walls         []wall
}

func (s *Shape) outlined(x []sym.Expr) *outlined {
	var key [3]sym.Expr
	copy(key[:], x)
	if known, ok := s.Outline.written.Load(key); ok {
		return known.(*outlined)
	}
	o, pieces := &outlined{}, make([][]Piece, len(s.Outline.Faces))
	for _, piece := range s.Outline.Pieces {
		pieces[piece.Face] = append(pieces[piece.Face], piece)
	}
	// Each face is searched apart, and the whole is the nearest of them.
	least, height, squares := sym.Const(math.MaxFloat32), sym.Zero, make([]sym.Expr, len(pieces))
	for f, own := range pieces {
		search := newSearch(x, len(own), func(i int) [][]float64 { return s.corners(own[i]) }, func(i int) sym.Expr { return s.squaredGap(x, own[i]) })
		w := wall{names: s.Outline.Faces[f], place: s.over(own), reaches: s.reaching(own)}
		for j := range x {
			w.normal = append(w.normal, search.ofNearest(func(i int) sym.Expr { return sym.Const(own[i].Normal[j]) }))
		}
		if squares[f] = search.least; s.Kind == "cloud" {
			w.level = search.ofNearest(func(i int) sym.Expr { return s.height(x, own[i]) })
			height = sym.Where(sym.Less(search.least, least), w.level, height)
		}
		o.walls, least = append(o.walls, w), sym.Min(least, search.least)
	}
	if s.Kind == "cloud" {
		o.level = s.cloudLevel(x, height, least)
		o.within = sym.Less(o.level, sym.Zero)
	} else {
		o.within = sym.Less(sym.Const(0.5), s.winding(x))
		o.level = sym.Where(o.within, sym.Neg(sym.Sqrt(least)), sym.Sqrt(least))
	}
	for f := range o.walls {
		w := &o.walls[f]
		if w.distance = sym.Sqrt(squares[f]); s.Kind == "cloud" { // a point stands for all the boundary that is nearest to it
			w.distance = sym.Max(sym.Sub(w.distance, sym.Sqrt(least)), sym.Sub(sym.Abs(w.level), sym.Const(s.Outline.Spacing/2)))
		}
	}
	s.Outline.written.Store(key, o)
	return o
}

func (s *Shape) corners(piece Piece) (corners [][]float64) {
	for _, vertex := range piece.Vertices {
		corners = append(corners, s.Points[vertex])
	}
	return corners
}

func beyond(x []sym.Expr, origin, direction []float64) sym.Expr {
	return sym.Sub(along(x, direction), sym.Const(floats.Dot(origin, direction)))
}

func (s *Shape) height(x []sym.Expr, piece Piece) sym.Expr {
	return beyond(x, s.Points[piece.Vertices[0]], piece.Normal)
}

// squaredGap is the square of the distance to a piece. Off a triangle's corners it is somewhat less.
func (s *Shape) squaredGap(x []sym.Expr, piece Piece) sym.Expr {
	corners, aside := s.corners(piece), sym.Zero
	if len(corners) == 1 {
		return squaredLength(offsets(x, corners[0]))
	}
	for i, from := range corners {
		away := floats.SubTo(make([]float64, len(x)), from, corners[(i+1)%len(corners)])
		if len(corners) == 3 {
			across := r3.Cross(vec(piece.Normal), vec(away))
			away = []float64{across.X, across.Y, across.Z}
		}
		floats.Scale(1/floats.Norm(away, 2), away)
		aside = sym.Max(aside, beyond(x, from, away))
	}
	return sym.Add(sym.Square(s.height(x, piece)), sym.Square(aside))
}

// winding counts the pieces through which a ray from x leaves the mesh, less those through which it enters.
func (s *Shape) winding(x []sym.Expr) sym.Expr {
	// The ray is skew, so that it does not run along the lines of a regular mesh.
	ray := []float64{1, math.Sqrt2 - 1, math.Pi / 10}[:len(x)]
	shadows, shadow := make([][]float64, len(s.Points)), make([]sym.Expr, len(x)-1)
	for j := range shadow {
		shadow[j] = sym.Sub(x[j+1], sym.Scale(ray[j+1], x[0]))
		for i, p := range s.Points {
			shadows[i] = append(shadows[i], p[j+1]-ray[j+1]*p[0])
		}
	}
	// leftOf is one expression for both pieces that share an edge, so that the ray meets exactly one of them.
	leftOf := func(from, to int) sym.Expr {
		a, b := shadows[min(from, to)], shadows[max(from, to)]
		left := sym.Less(beyond(shadow, a, []float64{b[1] - a[1], a[0] - b[0]}), sym.Zero)
		return pick(from < to, left, sym.Sub(sym.One, left))
	}
	pieces := s.Outline.Pieces
	crossing := func(i int) (meets sym.Expr) {
		v, facing := pieces[i].Vertices, math.Copysign(1, floats.Dot(pieces[i].Normal, ray))
		if len(v) == 2 {
			meets = sym.Sub(sym.Less(shadow[0], sym.Const(shadows[v[1]][0])), sym.Less(shadow[0], sym.Const(shadows[v[0]][0])))
		} else {
			lefts := sym.Sum(leftOf(v[0], v[1]), leftOf(v[1], v[2]), leftOf(v[2], v[0]))
			meets = sym.Sub(sym.Equal(lefts, sym.Const(3)), sym.Equal(lefts, sym.Zero))
		}
		return sym.And(sym.Less(sym.Scale(facing, s.height(x, pieces[i])), sym.Zero), meets)
	}
	return newTree(len(pieces), func(i int) (corners [][]float64) {
		for _, vertex := range pieces[i].Vertices {
			corners = append(corners, shadows[vertex])
		}
		return corners
	}).sum(shadow, crossing)
}

// cloudLevel is the height above the nearest boundary point's tangent. Off a sharp
// corner that tangent misleads, and there the interior points decide.
func (s *Shape) cloudLevel(x []sym.Expr, height, least sym.Expr) sym.Expr {
	inner := s.Outline.Interior
	if len(inner) == 0 {
		return height
	}
	toInterior := newSearch(x, len(inner), func(i int) [][]float64 { return inner[i : i+1] }, func(i int) sym.Expr { return squaredLength(offsets(x, inner[i])) })
	facing := sym.LessEq(least, sym.Add(sym.Scale(1.01, sym.Square(height)), sym.Const(4*s.Outline.Spacing*s.Outline.Spacing)))
	return sym.Where(facing, height, sym.Where(sym.Less(toInterior.least, least), sym.Neg(sym.Sqrt(least)), sym.Sqrt(least)))
}

// over spreads shares evenly over some pieces: by length or area on a mesh, and point by point on a cloud.
func (s *Shape) over(pieces []Piece) func(shares, point []float64) {
	sizes := make([]float64, len(pieces))
	for i, piece := range pieces {
		sizes[i] = cmp.Or(floats.Norm(facetNormal(s.corners(piece)), 2), 1)
	}
	ends := floats.CumSum(make([]float64, len(sizes)), sizes)
	return func(shares, point []float64) {
		run := shares[0] * ends[len(ends)-1]
		i, _ := slices.BinarySearch(ends, run)
		// A little way in from the rim, where the normal would be a neighbour's as much as its own.
		within := func(share float64) float64 { return min(max(share, 1e-4), 1-1e-4) }
		share, corners := within((ends[i]-run)/sizes[i]), s.corners(pieces[i])
		var weights []float64
		if len(corners) == 2 {
			weights = []float64{share}
		} else if len(corners) == 3 {
			weights = []float64{math.Sqrt(share) * within(shares[1]), math.Sqrt(share) * (1 - within(shares[1]))}
		}
		for j, first := range corners[0] {
			point[j] = first
			for k, weight := range weights {
				point[j] += weight * (corners[k+1][j] - first)
			}
		}
	}
}

// facetNormal points out of an edge or a triangle, and is as long as that is large. A point has none.
func facetNormal(corners [][]float64) []float64 {
	switch len(corners) {
	case 2:
		return []float64{corners[1][1] - corners[0][1], corners[0][0] - corners[1][0]}
	case 3:
		normal := r3.Cross(r3.Sub(vec(corners[1]), vec(corners[0])), r3.Sub(vec(corners[2]), vec(corners[0])))
		return []float64{normal.X, normal.Y, normal.Z}
	}
	return nil
}

// reaching tells whether any of the pieces lies in a plane across an axis.
func (s *Shape) reaching(pieces []Piece) func(axis int, at, tolerance float64) bool {
	return func(axis int, at, tolerance float64) bool {
		return slices.ContainsFunc(pieces, func(piece Piece) bool {
			return !slices.ContainsFunc(piece.Vertices, func(v int) bool { return math.Abs(s.Points[v][axis]-at) > tolerance+s.Outline.Spacing/2 })
		})
	}
}
