package finitevolume

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/pointwise"
)

const maxAxes = 3

// offset counts cells along each axis, or half cells where a comment says so.
type offset [maxAxes]int

func (o offset) moved(axis, by int) offset {
	o[axis] += by
	return o
}

// mesh is a regular grid of cells, numbered in row-major order.
type mesh struct {
	*dsl.Domain
	counts, strides offset
	widths          [maxAxes]float64
	cells           int
	// live is nil unless a shape masks some cells.
	live []bool
	// An array has margin entries before its cells and after its last block, so that neighbours can always be read.
	margin, block, blocks int
}

// maxBlock is the most cells in a block: the work that one thread takes at a time.
const maxBlock = 8192

// reach is the furthest that a stencil looks along an axis.
const reach = 2

func newMesh(domain *dsl.Domain, counts []int) *mesh {
	m := &mesh{Domain: domain, counts: offset{1, 1, 1}, cells: 1}
	copy(m.counts[:], counts)
	for j := maxAxes - 1; j >= 0; j-- {
		m.strides[j], m.cells = m.cells, m.cells*m.counts[j]
	}
	for j, axis := range domain.Space {
		m.widths[j] = axis.Length() / float64(m.counts[j])
		m.margin += reach * m.strides[j]
	}
	m.blocks = (m.cells + maxBlock - 1) / maxBlock
	m.margin, m.block = kernel.Padded(m.margin), kernel.Padded((m.cells+m.blocks-1)/m.blocks)
	if m.block > 4*kernel.Pad { // a whole number of the kernels' widest steps
		m.block = (m.block + 2*kernel.Pad - 1) / (2 * kernel.Pad) * (2 * kernel.Pad)
	}
	return m
}

// span is the length of an array without its ghosts.
func (m *mesh) span() int { return m.blocks*m.block + 2*m.margin }

func (m *mesh) flat(o offset) (index int) {
	for j := range o {
		index += o[j] * m.strides[j]
	}
	return index
}

func (m *mesh) position(cell int) (o offset) {
	for j := range o {
		o[j] = cell / m.strides[j] % m.counts[j]
	}
	return o
}

func (m *mesh) isLive(cell int) bool { return m.live == nil || m.live[cell] }

// neighbour is the live cell at an offset from another, around periodic axes.
func (m *mesh) neighbour(cell int, by offset) (int, bool) {
	at := m.position(cell)
	for j, axis := range m.Space {
		if at[j] += by[j]; axis.Periodic {
			at[j] = (at[j] + reach*m.counts[j]) % m.counts[j]
		} else if at[j] < 0 || at[j] >= m.counts[j] {
			return 0, false
		}
	}
	return m.flat(at), m.isLive(m.flat(at))
}

func (m *mesh) centreAlong(axis, index int) float64 {
	return m.Space[axis].Low + (float64(index)+0.5)*m.widths[axis]
}

// centre gives a cell's centre, with room for the time.
func (m *mesh) centre(cell int) []float64 {
	point, at := make([]float64, len(m.Axes())), m.position(cell)
	for j := range m.Space {
		point[j] = m.centreAlong(j, at[j])
	}
	return point
}

// centres lists the centres along each axis of space.
func (m *mesh) centres() (axes [][]float64) {
	for j := range m.Space {
		axes = append(axes, make([]float64, m.counts[j]))
		for i := range axes[j] {
			axes[j][i] = m.centreAlong(j, i)
		}
	}
	return axes
}

// fillCoordinate writes one coordinate of every cell.
func (m *mesh) fillCoordinate(axis int, into []float64) {
	for first := 0; first < m.cells; first += m.strides[axis] {
		value := m.centreAlong(axis, first/m.strides[axis]%m.counts[axis])
		for i := range m.strides[axis] {
			into[first+i] = value
		}
	}
}

func (m *mesh) volume() float64 {
	volume := 1.0
	for j := range m.Space {
		volume *= m.widths[j]
	}
	return volume
}

// mask finds the cells whose centres are in the domain's shape.
func (m *mesh) mask(ctx context.Context, pool *compute.Pool) error {
	if m.Shape == nil {
		return nil
	}
	names, columns := m.Coordinates()[:len(m.Space)], make([][]float64, len(m.Space))
	for j := range columns {
		columns[j] = make([]float64, m.cells)
		m.fillCoordinate(j, columns[j])
	}
	levels, err := pointwise.Columns(ctx, pool, m.Shape.Level(sym.Vars(names...)), m.cells, names, columns)
	if err != nil {
		return err
	}
	m.live = make([]bool, m.cells)
	for cell, level := range levels {
		m.live[cell] = level < -m.Tolerance()
	}
	if !slices.Contains(m.live, true) {
		return errors.New("no cell has its centre in the shape: refine the grid")
	}
	return nil
}

// isRegular reports whether plain index arithmetic finds a live cell at every offset within a radius along each axis.
func (m *mesh) isRegular(cell int, at, radius offset, offsets []int) bool {
	for j := range m.Space {
		if at[j] < radius[j] || at[j] >= m.counts[j]-radius[j] {
			return false
		}
	}
	return m.live == nil || !slices.ContainsFunc(offsets, func(by int) bool { return !m.live[cell+by] })
}

// eachLive visits the live cells in order, with their positions.
func (m *mesh) eachLive(visit func(cell int, at offset)) {
	cell := 0
	for i := range m.counts[0] {
		for j := range m.counts[1] {
			for k := range m.counts[2] {
				if m.isLive(cell) {
					visit(cell, offset{i, j, k})
				}
				cell++
			}
		}
	}
}

// nearestLive finds the live cell nearest to a point.
func (m *mesh) nearestLive(point []float64) (cell int) {
	least := math.Inf(1)
	m.eachLive(func(candidate int, at offset) {
		distance := 0.0
		for j := range m.Space {
			distance += math.Abs(m.centreAlong(j, at[j])-point[j]) / m.widths[j]
		}
		if distance < least {
			cell, least = candidate, distance
		}
	})
	return cell
}
