package shallow

import "math"

// DepthIn is the depth in a cell.
func (s *Simulation) DepthIn(cell int) float64 { return s.get(s.depth, s.locate(cell)) }

// VelocityIn is the velocity along an axis at a cell's centre.
func (s *Simulation) VelocityIn(cell, axis int) float64 {
	depth, discharge := s.DepthIn(cell), s.get(s.discharge[axis], s.locate(cell))
	switch {
	case depth <= Dry:
		return 0
	case s.Inertial:
		upper := s.get(s.discharge[axis], s.locate(cell).along(axis, 1))
		return subcritical((discharge+upper)/2, depth)
	}
	return discharge / depth
}

// SpeedIn is the speed at a cell's centre.
func (s *Simulation) SpeedIn(cell int) float64 {
	return math.Hypot(s.VelocityIn(cell, 0), float64(s.Axes()-1)*s.VelocityIn(cell, s.Axes()-1))
}

// MaxDepthIn is the greatest depth that any step has left in a cell.
func (s *Simulation) MaxDepthIn(cell int) float64 { return s.get(s.maxDepth, s.locate(cell)) }

// MaxSpeedIn is the greatest speed likewise. It needs RecordSpeed.
func (s *Simulation) MaxSpeedIn(cell int) float64 { return s.get(s.maxSpeed, s.locate(cell)) }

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
		values := s.run(p, shift{row, 0}, s.Cols)
		if len(s.Width) <= 1 {
			total.add(values.sum() * s.Area(0))
			continue
		}
		for col := range s.Cols {
			total.add(values.get(col) * s.Area(col))
		}
	}
	return total.Sum
}
