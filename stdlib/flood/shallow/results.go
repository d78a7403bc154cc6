package shallow

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// DepthIn is the depth in a cell.
func (s *Simulation) DepthIn(cell int) float64 { return *s.in(s.depth, cell) }

// VelocityIn is the velocity along an axis at a cell's centre.
func (s *Simulation) VelocityIn(cell, axis int) float64 {
	depth, discharge := s.DepthIn(cell), *s.in(s.discharge[axis], cell)
	switch {
	case depth <= Dry:
		return 0
	case s.Inertial:
		upper := s.memory[before][s.index(s.discharge[axis], Face{Cell: cell}.cell(s.Grid).along(axis, 1))]
		return subcritical((discharge+upper)/2, depth)
	}
	return discharge / depth
}

// SpeedIn is the speed at a cell's centre.
func (s *Simulation) SpeedIn(cell int) float64 {
	return math.Hypot(s.VelocityIn(cell, 0), float64(s.Axes()-1)*s.VelocityIn(cell, s.Axes()-1))
}

// MaxDepthIn is the greatest depth that any step has left in a cell.
func (s *Simulation) MaxDepthIn(cell int) float64 { return *s.in(s.maxDepth, cell) }

// MaxSpeedIn is the greatest speed likewise. It needs RecordSpeed.
func (s *Simulation) MaxSpeedIn(cell int) float64 { return *s.in(s.maxSpeed, cell) }

// Balance is the volumes of water so far.
type Balance struct {
	// Inflow came through inflow areas and edges.
	Stored, Rain, Inflow, Outflow, Infiltration float64
	// Discharge is the rate of outflow in the last step.
	Discharge float64
}

// Balance measures the water on the grid, and adds up what has come and gone.
func (s *Simulation) Balance() Balance {
	b := Balance{Stored: s.integral(s.depth), Rain: s.Rained.Sum, Inflow: s.Poured.Sum}
	if s.Conductivity != nil {
		b.Infiltration = s.integral(s.infiltrated)
	}
	for _, t := range s.Tiles {
		b.Inflow, b.Outflow, b.Discharge = b.Inflow+t.Entered.Sum, b.Outflow+t.Left.Sum, b.Discharge+t.Outflow
	}
	return b
}

// integral is the volume of a plane of depths.
func (s *Simulation) integral(p plane) float64 {
	var total Total
	for row := range s.Rows {
		values := s.row(p, row)
		if len(s.Width) <= 1 {
			total.add(floats.Sum(values) * s.Area(0))
			continue
		}
		for col, value := range values {
			total.add(value * s.Area(col))
		}
	}
	return total.Sum
}
