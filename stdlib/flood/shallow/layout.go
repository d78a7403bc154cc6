package shallow

import (
	"fmt"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// The slices that the kernels are run on.
const (
	before  = iota // the water at the start of a step
	after          // and at its end
	given          // what the scheme only reads
	records        // what it accumulates in place
	scratch        // one tile's intermediate values
	scalars
	bases
)

// The scalars of a step.
const (
	stepLength = iota
	rainFrom   // the rain, or the weight of its earlier map
	rainTo     // the weight of its later map
	scalarCount
)

const (
	// reach is how many cells away a cell's update looks.
	reach = 3
	// overhang is how many columns a pass adds on each side when it needs any, so that its vectors stay aligned.
	overhang = kernel.Pad / 2
)

// shift is a number of rows and columns.
type shift struct{ rows, cols int }

var here shift

// along is some cells further along an axis.
func (s shift) along(axis, cells int) shift {
	if axis == 0 {
		return shift{s.rows, s.cols + cells}
	}
	return shift{s.rows + cells, s.cols}
}

// layout divides a grid into equal tiles, and places its planes. The planes of a
// base alternate row by row, so that one offset locates a tile in them all.
type layout struct {
	tile, count shift
	// haloRows lie above and below each plane.
	haloRows int
	planes   [bases]int
}

// plane is one value for each cell, or for the face on each cell's lower side.
type plane struct{ base, index int }

// next is a plane of the water at the end of the step.
func (p plane) next() plane { return plane{after, p.index} }

func newLayout(p *Problem) *layout {
	// Tiles keep their intermediate values in the second-level cache.
	cover, most := shift{p.Rows, p.Cols}, shift{32, 64}
	l := &layout{haloRows: reach}
	if p.Inertial {
		most.cols = 240
	}
	if p.Axes() == 1 {
		most.cols, l.haloRows = 1024, 0
	}
	if p.Inertial && len(p.Edges) > 0 {
		// The faces of the upper edges belong to the cells beyond them.
		cover = shift{p.Rows + p.Axes() - 1, p.Cols + 1}
	}
	over := func(a, b int) int { return (a + b - 1) / b }
	l.count = shift{over(cover.rows, most.rows), over(cover.cols, most.cols)}
	l.tile = shift{over(cover.rows, l.count.rows), kernel.Padded(over(cover.cols, l.count.cols))}
	return l
}

func (l *layout) add(base int) plane {
	l.planes[base]++
	return plane{base, l.planes[base] - 1}
}

// extent is the size of a base's planes, without their halo.
func (l *layout) extent(base int) shift {
	if base == scratch {
		return l.tile
	}
	return shift{l.tile.rows * l.count.rows, l.tile.cols * l.count.cols}
}

// rowLength has a halo on each side, and an odd number of blocks, or else the rows of a tile would compete for the same places in the cache.
func (l *layout) rowLength(base int) int {
	return (l.extent(base).cols/kernel.Pad + 2 | 1) * kernel.Pad
}

func (l *layout) rowStride(base int) int {
	if base == scratch {
		return l.rowLength(base) // its planes come one after another, since a pass uses few of them
	}
	return l.planes[base] * l.rowLength(base)
}

func (l *layout) length(base int) int {
	return (l.extent(base).rows + 2*l.haloRows) * l.planes[base] * l.rowLength(base)
}

// origin is where the slice that the kernels take for a tile starts.
func (l *layout) origin(base int, corner shift) int {
	return corner.rows*l.rowStride(base) + corner.cols
}

// index locates a cell in a plane: a cell of the tile in scratch, and otherwise of the grid.
func (l *layout) index(p plane, at shift) int {
	start := p.index * l.rowLength(p.base)
	if p.base == scratch {
		start *= l.tile.rows + 2*l.haloRows
	}
	return start + l.origin(p.base, shift{at.rows + l.haloRows, at.cols + kernel.Pad})
}

// pass is one sweep over a tile. It names its places only once all planes are known.
type pass struct {
	// below and above are the rows added to the tile's. If there are any, columns are added too.
	below, above int
	loads        map[sym.Expr]place
	stores       []store
	estimates    []sym.Expr
}

type place struct {
	plane
	at shift
	// folded makes every row of the pass share the plane's first.
	folded bool
}

type store struct {
	place
	value sym.Expr
}

func (p *pass) read(from place) sym.Expr {
	e := sym.Var(fmt.Sprint(from))
	p.loads[e] = from
	return e
}

func (p *pass) load(from plane, at shift) sym.Expr { return p.read(place{plane: from, at: at}) }

func (p *pass) scalar(index int) sym.Expr { return p.load(plane{scalars, index}, here) }

func (p *pass) store(to plane, value sym.Expr) {
	p.stores = append(p.stores, store{place{plane: to}, value})
}

// peak keeps the greatest value of each column in the plane's first row.
func (p *pass) peak(to plane, value sym.Expr) {
	at := place{plane: to, folded: true}
	p.stores = append(p.stores, store{at, sym.Max(p.read(at), value)})
}

func (l *layout) steps(passes []*pass) (steps []kernel.Step) {
	for _, p := range passes {
		m, corner := kernel.Map{Rows: l.tile.rows, Cols: l.tile.cols, Loads: map[sym.Expr]kernel.Ref{}, Estimates: p.estimates}, here
		if p.below+p.above > 0 {
			m.Cols, corner.cols = m.Cols+2*overhang, -overhang
		}
		if l.haloRows > 0 {
			m.Rows, corner.rows = m.Rows+p.below+p.above, -p.below
		}
		ref := func(at place) kernel.Ref {
			if at.base == scalars {
				return kernel.Ref{Base: scalars, Offset: at.index, Broadcast: true}
			}
			ref := kernel.Ref{Base: at.base, Offset: l.index(at.plane, shift{corner.rows + at.at.rows, corner.cols + at.at.cols})}
			if !at.folded {
				ref.RowStride = l.rowStride(at.base)
			}
			return ref
		}
		for e, at := range p.loads {
			m.Loads[e] = ref(at)
		}
		for _, s := range p.stores {
			m.Stores = append(m.Stores, kernel.Store{Value: s.value, To: ref(s.place)})
		}
		steps = append(steps, m)
	}
	return steps
}
