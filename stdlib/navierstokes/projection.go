package navierstokes

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/compute/sparse"
)

// projection takes the divergence out of a velocity by subtracting the gradient of a potential.
type projection struct {
	// passages has one entry for each unknown velocity.
	passages []passage
	// pocket numbers, for each cell, the closed body of fluid that it is in, or is -1 if that has an opening.
	pocket        []int32
	pocketVolumes []float64
	poisson       *sparse.Solver
	// potential has a value for each cell and then a zero, for the outside. So has source.
	potential, source []float64
}

// passage joins two cells.
type passage struct {
	low, high int32
	perGap    float64
}

// rows builds a sparse matrix row by row.
type rows struct{ sparse.Matrix }

func newRows(count, width int) *rows {
	return &rows{sparse.Matrix{RowStart: make([]int32, 1, count+1), Cols: make([]int32, 0, count*width), Values: make([]float64, 0, count*width)}}
}

func (m *rows) add(col int, value float64) {
	start := int(m.RowStart[m.N])
	at, found := slices.BinarySearch(m.Cols[start:], int32(col))
	if found {
		m.Values[start+at] += value
	} else {
		m.Cols, m.Values = slices.Insert(m.Cols, start+at, int32(col)), slices.Insert(m.Values, start+at, value)
	}
}

func (m *rows) endRow() { m.N, m.RowStart = m.N+1, append(m.RowStart, int32(len(m.Cols))) }

func (s *system) prepareProjection() (err error) {
	cells := len(s.slots) - s.speeds
	s.potential, s.source, s.passages = make([]float64, cells+1), make([]float64, cells+1), make([]passage, s.speeds)
	cellAt := func(n node) int32 {
		if unknown := s.unknownAt(n.of(len(s.axes))); unknown >= 0 {
			return int32(unknown - s.speeds)
		}
		return int32(cells)
	}
	for i, slot := range s.slots[:s.speeds] {
		n := s.node(slot)
		s.passages[i] = passage{cellAt(n.moved(n.field, -1)), cellAt(n), s.perExtent(n, n.field)}
	}
	matrix, open := newRows(cells, 2*len(s.axes)+1), make([]bool, cells)
	for cell, slot := range s.slots[s.speeds:] {
		matrix.add(cell, 0)
		faces, count := s.facesOf(s.node(slot))
		for _, face := range faces[:count] {
			i := s.unknownAt(face)
			if i < 0 || s.passages[i].low == s.passages[i].high {
				continue
			}
			p := s.passages[i]
			conductance, other := s.volumes[i]*p.perGap*p.perGap, int(p.low+p.high)-cell
			if matrix.add(cell, conductance); other < cells {
				matrix.add(other, -conductance)
			} else {
				open[cell] = true
			}
		}
		matrix.endRow()
	}
	s.findPockets(&matrix.Matrix, open)
	s.poisson, err = sparse.NewSolver(s.pool, &matrix.Matrix, 1)
	return err
}

func (s *system) findPockets(neighbours *sparse.Matrix, open []bool) {
	const unseen = -2
	s.pocket = slices.Repeat([]int32{unseen}, neighbours.N)
	for first := range s.pocket {
		if s.pocket[first] != unseen {
			continue
		}
		label, volume, body := int32(len(s.pocketVolumes)), 0.0, []int32{int32(first)}
		s.pocket[first] = label
		for k := 0; k < len(body); k++ {
			cell := body[k]
			volume += s.volumes[s.speeds+int(cell)]
			for _, next := range neighbours.Cols[neighbours.RowStart[cell]:neighbours.RowStart[cell+1]] {
				if s.pocket[next] == unseen {
					s.pocket[next], body = label, append(body, next)
				}
			}
		}
		if !slices.ContainsFunc(body, func(cell int32) bool { return open[cell] }) {
			s.pocketVolumes = append(s.pocketVolumes, volume)
			continue
		}
		for _, cell := range body {
			s.pocket[cell] = -1
		}
	}
}

// pocketSums integrates a value over each pocket.
func (s *system) pocketSums(values []float64) []float64 {
	sums := make([]float64, len(s.pocketVolumes))
	for cell, pocket := range s.pocket {
		if pocket >= 0 {
			sums[pocket] += values[cell] * s.volumes[s.speeds+cell]
		}
	}
	return sums
}

// removeImbalance takes out the mean over each pocket. Velocities that balance on a boundary do so at its nodes only to second order.
func (s *system) removeImbalance(values []float64) {
	means := s.pocketSums(values)
	for pocket, volume := range s.pocketVolumes {
		means[pocket] /= volume
	}
	for cell, pocket := range s.pocket {
		if pocket >= 0 {
			values[cell] -= means[pocket]
		}
	}
}

// worstImbalance is the share of the flow through a closed boundary by which inflow and outflow may differ, on account of the grid.
const worstImbalance = 0.03

// imbalance is the greatest flow through the boundary so far, and the greatest net flow into a pocket.
type imbalance struct {
	gross, net float64
	place      string
}

func (s *system) measureImbalance(worst *imbalance) {
	s.spread(make([]float64, len(s.slots)))
	s.sweep(s.equations)
	speed, _ := peak(s.state[:len(s.axes)*s.block])
	outflows, gross := make([]float64, len(s.pocket)), 1e-9*speed*math.Pow(s.span(), float64(len(s.axes)-1))
	for cell, slot := range s.slots[s.speeds:] {
		outflows[cell] = s.result[slot]
		gross += math.Abs(outflows[cell]) * s.volumes[s.speeds+cell]
	}
	worst.gross = max(worst.gross, gross)
	for pocket, net := range s.pocketSums(outflows) {
		if math.Abs(net) > math.Abs(worst.net) {
			worst.net, worst.place = -net, s.whereIs(s.speeds+slices.Index(s.pocket, int32(pocket)))
		}
	}
}

func (i imbalance) check() error {
	if math.Abs(i.net) > worstImbalance*i.gross {
		return fmt.Errorf("the boundary velocities give a net inflow of %.4g to the closed region that holds %s, which an incompressible fluid cannot take. "+
			"Make them balance, or open a side with conditions such as dn(u) == 0, dn(v) == 0, p == 0", i.net, i.place)
	}
	return nil
}

// project corrects a change of velocity so that it removes the given divergence. It
// leaves the potential that did so, and adds to divergence that of the uncorrected change.
func (s *system) project(ctx context.Context, change, divergence []float64, tolerance float64) error {
	clear(s.source)
	for i, p := range s.passages {
		flow := change[i] * s.volumes[i] * p.perGap
		s.source[p.low] += flow
		s.source[p.high] -= flow
	}
	volumes := s.volumes[s.speeds:]
	for cell, volume := range volumes {
		divergence[cell] += s.source[cell] / volume
	}
	s.removeImbalance(divergence)
	for cell, volume := range volumes {
		s.source[cell] = -divergence[cell] * volume
	}
	clear(s.potential)
	if _, err := s.poisson.Solve(ctx, s.potential[:len(volumes)], s.source[:len(volumes)], tolerance); err != nil {
		return fmt.Errorf("finding the pressure: %w", err)
	}
	s.share(s.speeds, 1, func(from, to int) {
		for i, p := range s.passages[from:to] {
			change[from+i] -= (s.potential[p.high] - s.potential[p.low]) * p.perGap
		}
	})
	return nil
}

// prepareMomentum sets the matrix that correct inverts: viscosity, and rate on the diagonal. Given a flow,
// it adds any drag, and convection: central in
// cells where that is monotone, and upwind in the rest. It returns the diagonal, per unit of volume.
func (s *system) prepareMomentum(rate float64, x []float64) ([]float64, error) {
	diagonal := slices.Repeat([]float64{rate}, s.speeds)
	if x != nil {
		s.spread(x)
		s.sweep(s.drag)
		for i := range diagonal {
			if drag := s.result[s.slots[i]]; drag > 0 && !math.IsInf(drag, 0) {
				diagonal[i] += drag
			}
		}
	}
	for _, c := range s.cuts {
		diagonal[c.unknown] += s.viscosity * c.conductance * (1/c.share - 1)
	}
	matrix := newRows(s.speeds, 2*len(s.axes)+1)
	for i, slot := range s.slots[:s.speeds] {
		n := s.node(slot)
		for axis, a := range s.axes {
			for _, side := range sides {
				weight := s.viscosity * s.perDistance(n, axis, side)
				if x != nil {
					through := n.of(axis).moved(axis, max(side, 0))
					inflow := -float64(side) * s.convection * (s.state[s.slot(through)] + s.state[s.slot(through.moved(n.field, -1))]) / 2
					weight = max(0, inflow, weight+inflow/2)
				}
				weight *= s.perExtent(n, axis)
				diagonal[i] += weight
				if next, share := s.follow(int(slot) + side*a.stride); next >= 0 {
					matrix.add(next, -share*weight*s.volumes[i])
				}
			}
		}
		matrix.add(i, diagonal[i]*s.volumes[i])
		matrix.endRow()
	}
	if s.momentum != nil {
		return diagonal, s.momentum.Update(&matrix.Matrix)
	}
	var err error
	s.momentum, err = sparse.NewSolver(s.pool, &matrix.Matrix, 1)
	return diagonal, err
}

// correct finds a change that roughly removes the residual r, which it spoils: first of the velocity at a fixed pressure, then by projection.
// The pressure takes up what the momentum matrix makes of the potential's gradient, as though the two commuted.
func (s *system) correct(ctx context.Context, change, r []float64, rate, tolerance float64) error {
	for i, volume := range s.volumes[:s.speeds] {
		r[i] *= -volume
	}
	clear(change)
	if _, err := s.momentum.Solve(ctx, change[:s.speeds], r[:s.speeds], tolerance); err != nil {
		return fmt.Errorf("finding the velocity: %w", err)
	}
	if err := s.project(ctx, change, r[s.speeds:], tolerance); err != nil {
		return err
	}
	for cell, divergence := range r[s.speeds:] {
		change[s.speeds+cell] = rate*s.potential[cell] - s.viscosity*divergence
	}
	return nil
}
