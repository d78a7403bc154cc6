// Package shallow solves the shallow-water equations, full or local-inertial, on a
// regular grid or along a channel. Everything is in SI units.
//
// A step takes each tile of the grid through two compiled kernels: one finds the
// fluxes as though every edge were a wall, and one applies them. Between the two,
// the fluxes of the other kinds of edge are written in.
package shallow

import (
	"math"
	"sort"
)

const (
	// Gravity is in m/s².
	Gravity = 9.81
	// Dry is the depth up to which water does not move.
	Dry = 1e-7
	// wall is the bed of a gap, and of the ground around the grid. Where that lies beyond an Edge, its bed is outside instead.
	wall    = 1e9
	outside = 2 * wall
)

// Grid is a raster whose cells are numbered row by row.
type Grid struct {
	Cols, Rows int
	// DY is zero for a channel, which has one row.
	DX, DY float64
}

// Cells is the number of cells.
func (g Grid) Cells() int { return g.Cols * g.Rows }

// Axes is 1 for a channel and 2 for a map.
func (g Grid) Axes() int {
	if g.DY == 0 {
		return 1
	}
	return 2
}

func (g Grid) locate(cell int) shift { return shift{cell / g.Cols, cell % g.Cols} }

func (g Grid) spacing(axis int) float64 { return [2]float64{g.DX, g.DY}[axis] }

// Field has a value for each cell, or one for them all. If nil it is zero.
type Field []float64

// At is the value in a cell.
func (f Field) At(cell int) float64 {
	switch len(f) {
	case 0:
		return 0
	case 1:
		return f[0]
	}
	return f[cell]
}

// Problem is one flood.
type Problem struct {
	Grid
	// Inertial drops the advection of momentum. Theta is then the weight of a face's own discharge beside its neighbours'.
	Inertial bool
	Theta    float64
	// Single keeps the grid in float32. Only the local-inertial scheme is written to bear it.
	Single bool
	// Courant is the step as a share of the longest stable one.
	Courant float64

	// Bed is NaN in gaps, which hold no water.
	Bed, Manning Field
	// Width is that of a rectangular channel. Without it a channel is a strip, 1 m wide, of a wide one.
	Width Field
	// Conductivity and Suction set Green-Ampt infiltration. Suction includes the soil's moisture deficit.
	Conductivity, Suction Field
	// Depth and Velocity are the initial state.
	Depth    Field
	Velocity [2]Field

	Rain Series
	// RainMap, if set, gives the rain at one of Rain.Times, in place of Rain.Values.
	RainMap func(entry int) (Field, error)
	Inflows []Inflow
	Edges   []Edge

	// RecordSpeed keeps each cell's greatest speed.
	RecordSpeed bool
}

// Inflow spreads a discharge evenly over some cells.
type Inflow struct {
	Cells     []int
	Discharge Series
}

// Area is a cell's.
func (p *Problem) Area(cell int) float64 {
	if p.Width != nil {
		return p.DX * p.Width.At(cell)
	} else if p.Axes() == 1 {
		return p.DX
	}
	return p.DX * p.DY
}

// IsGap reports whether a cell is left out.
func (p *Problem) IsGap(cell int) bool { return math.IsNaN(p.Bed.At(cell)) }

// Series is a quantity that varies in time, and is held beyond its first and last times. Without times it is constant.
type Series struct {
	Times  []float64
	Values Field
	// Preceding holds each value over the interval that ends at its time. Otherwise the series is linear between times.
	Preceding bool
}

// piece is a stretch of time in which a series runs straight from one entry to another.
type piece struct {
	from, to   int
	start, end float64
}

func (s Series) piece(time float64) piece {
	next := sort.Search(len(s.Times), func(i int) bool { return s.Times[i] > time })
	switch {
	case next == len(s.Times):
		return piece{max(next-1, 0), max(next-1, 0), time, math.Inf(1)}
	case next == 0 || s.Preceding:
		return piece{next, next, time, s.Times[next]}
	}
	return piece{next - 1, next, s.Times[next-1], s.Times[next]}
}

// share is the weight of the piece's second entry at a time.
func (p piece) share(time float64) float64 { return (time - p.start) / (p.end - p.start) }

func (p piece) at(values Field, time float64) float64 {
	return values.At(p.from) + p.share(time)*(values.At(p.to)-values.At(p.from))
}

func (p piece) most(values Field) float64 { return max(values.At(p.from), values.At(p.to)) }

// mean is a series' mean over a step that lies within one piece.
func (s Series) mean(time, step float64) float64 { return s.piece(time).at(s.Values, time+step/2) }
