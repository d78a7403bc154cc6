package finitevolume

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// wall is a face of a live cell that has no live cell beyond it.
type wall struct {
	wallKey
	// share is how far the true boundary is from the cell's centre, in cell widths: a half on a side of the box.
	share float64
	// point is where that is, and face which of the domain's faces, with its outward normal there.
	point, normal []float64
	face          int
	// inward lists the cell and the live ones behind it, as far as a profile can use them.
	inward []int
}

type wallKey struct{ cell, axis, side int }

// minShare keeps a boundary that almost touches a cell's centre from making the equations singular.
const minShare = 1e-3

// corner is a ghost beyond two walls at once, extrapolated as a + b - cell.
type corner struct{ a, b, cell int32 }

// border is the cells whose stencils plain index arithmetic cannot serve, because
// they reach past a boundary or around a periodic axis, with where their values are.
// An array holds each wall's two ghosts after its cells, and then the corners.
type border struct {
	*mesh
	// odd lists those cells.
	odd []int
	// firstOf gives each block's first entry in odd, and dead its stretches of masked cells.
	firstOf []int
	dead    [][][2]int
	walls   []wall
	wallAt  map[wallKey]int
	corners []corner
	// offsets are those that the stencils read, and radius their largest along each axis.
	offsets []offset
	radius  offset
}

// newBorder also takes in the pinned cells, whose equations are replaced.
func newBorder(m *mesh, offsets []offset, pinned []int) *border {
	b := &border{mesh: m, wallAt: map[wallKey]int{}, offsets: offsets, firstOf: make([]int, m.blocks+1), dead: make([][][2]int, m.blocks)}
	var flats []int
	for j, axis := range m.Space {
		if !axis.Periodic || m.live != nil {
			b.offsets = append(slices.Clip(b.offsets), offset{}.moved(j, -1), offset{}.moved(j, 1))
		}
	}
	for _, o := range b.offsets {
		for j := range o {
			b.radius[j] = max(b.radius[j], o[j], -o[j])
			flats = append(flats, m.flat(o), m.flat(offset{}.moved(j, o[j]/2)))
		}
	}
	slices.Sort(flats)
	flats = slices.Compact(flats)
	next := 0
	m.eachLive(func(cell int, at offset) {
		if b.bury(next, cell); !m.isRegular(cell, at, b.radius, flats) || slices.Contains(pinned, cell) {
			b.odd = append(b.odd, cell)
			b.firstOf[cell/m.block+1]++
		}
		next = cell + 1
	})
	b.bury(next, m.blocks*m.block)
	for i := range m.blocks {
		b.firstOf[i+1] += b.firstOf[i]
	}
	b.findWalls()
	return b
}

func (b *border) bury(from, to int) {
	for from < to {
		block := from / b.block
		end := min(to, (block+1)*b.block)
		b.dead[block], from = append(b.dead[block], [2]int{from, end}), end
	}
}

func (b *border) findWalls() {
	geometry := newGeometry(b.mesh)
	for _, cell := range b.odd {
		for axis := range b.Space {
			for _, side := range []int{-1, 1} {
				if _, ok := b.neighbour(cell, offset{}.moved(axis, side)); ok {
					continue
				}
				w := wall{wallKey: wallKey{cell, axis, side}, inward: []int{cell}}
				for behind, ok := b.neighbour(cell, offset{}.moved(axis, -side)); ok && len(w.inward) < 4; behind, ok = b.neighbour(behind, offset{}.moved(axis, -side)) {
					w.inward = append(w.inward, behind)
				}
				geometry.locate(&w)
				b.wallAt[w.wallKey], b.walls = len(b.walls), append(b.walls, w)
			}
		}
	}
}

func (b *border) ghost(wall, layer int) int32 { return int32(b.span() + reach*wall + layer) }

// length is that of an array with its ghosts. It is known once every offset has been resolved.
func (b *border) length() int {
	// The odd number of cache lines keeps the arrays of a power-of-two grid from evicting each other.
	return (b.span()+reach*len(b.walls)+len(b.corners))/16*16 + 24
}

// along walks from a cell, and gives the cell that it reaches or the wall that stops it, with the steps that were left.
func (b *border) along(cell, axis, steps int) (reached, wall, left int) {
	side := max(-1, min(1, steps))
	for ; steps != 0; steps -= side {
		next, ok := b.neighbour(cell, offset{}.moved(axis, side))
		if !ok {
			return cell, b.wallAt[wallKey{cell, axis, side}], steps * side
		}
		cell = next
	}
	return cell, 0, 0
}

// resolve finds where a field's value at an offset from a cell is kept.
func (b *border) resolve(cell int, by offset) int32 {
	var axes []int
	for j := range by {
		if by[j] != 0 {
			axes = append(axes, j)
		}
	}
	if len(axes) == 0 {
		return int32(b.margin + cell)
	}
	for _, j := range axes {
		from, ok := b.neighbour(cell, by.moved(j, -by[j]))
		if !ok {
			continue
		}
		reached, wall, left := b.along(from, j, by[j])
		if left == 0 {
			return int32(b.margin + reached)
		}
		if direct, ok := b.neighbour(cell, by); ok && len(axes) > 1 {
			return int32(b.margin + direct)
		}
		return b.ghost(wall, left-1)
	}
	last := axes[len(axes)-1]
	extra := corner{b.resolve(cell, by.moved(last, -by[last])), b.resolve(cell, offset{}.moved(last, by[last])), int32(b.margin + cell)}
	b.corners = append(b.corners, extra)
	return b.ghost(len(b.walls), len(b.corners)-1)
}

// nearest finds a coefficient's value at an offset from a cell. Beyond a wall it is that of the last cell.
func (b *border) nearest(cell int, by offset) int32 {
	for j := range b.Space {
		cell, _, _ = b.along(cell, j, by[j])
	}
	return int32(b.margin + cell)
}

// geometry finds where the true boundary lies between a live cell and the next.
type geometry struct {
	*mesh
	faces []dsl.Face
	level *sym.Tape
	// probes give each face's distance and then its normal.
	probes  []*sym.Tape
	exposed []func(point []float64) bool
}

func newGeometry(m *mesh) *geometry {
	g := &geometry{mesh: m, faces: m.Faces()}
	position := sym.Vars(m.Coordinates()[:len(m.Space)]...)
	if m.Shape != nil {
		g.level = m.LevelTape()
	}
	for _, face := range g.faces {
		g.exposed = append(g.exposed, m.Exposure(face))
		g.probes = append(g.probes, sym.NewTape(position, append([]sym.Expr{face.Distance}, face.Normal...)...))
	}
	return g
}

func (g *geometry) locate(w *wall) {
	axis, index := g.Space[w.axis], g.position(w.cell)[w.axis]
	w.point = g.centre(w.cell)
	space, start := w.point[:len(g.Space)], w.point[w.axis]
	levelAt := func(share float64) float64 {
		space[w.axis] = axis.Low + math.Mod(start+share*float64(w.side)*g.widths[w.axis]-axis.Low+axis.Length(), axis.Length())
		if !axis.Periodic {
			space[w.axis] = start + share*float64(w.side)*g.widths[w.axis]
		}
		return g.level.Eval(space...)[0]
	}
	inside, outside := 0.0, 1.0
	if !axis.Periodic && (index+w.side < 0 || index+w.side == g.counts[w.axis]) {
		w.face = slices.IndexFunc(g.faces, func(f dsl.Face) bool { return f.Axis == w.axis && f.High == (w.side > 0) })
		w.share, outside, space[w.axis] = 0.5, 0.5, g.faces[w.face].At
		if g.exposed[w.face](space) {
			w.normal = slices.Clone(g.probes[w.face].Eval(space...)[1:])
			return
		}
	}
	for range 44 {
		if middle := (inside + outside) / 2; levelAt(middle) < 0 {
			inside = middle
		} else {
			outside = middle
		}
	}
	levelAt(outside)
	w.share = max(outside, minShare)
	// Of the faces that meet at a corner, take the one that the wall looks at most squarely.
	best := math.Inf(1)
	for i, face := range g.faces {
		values := g.probes[i].Eval(space...)
		if score := values[0] - g.Tolerance()*float64(w.side)*values[1+w.axis]; face.Axis == dsl.Shaped && score < best {
			best, w.face, w.normal = score, i, slices.Clone(values[1:])
		}
	}
}
