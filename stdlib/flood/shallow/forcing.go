package shallow

import "math"

// rainMap is what is known of the map in one of the two planes of rain.
type rainMap struct {
	loaded bool
	entry  int
	// total is in m³/s.
	total, most float64
}

// loadRain puts an entry's map in a plane.
func (s *Simulation) loadRain(slot, entry int) error {
	if held := s.rainMaps[slot]; held.loaded && held.entry == entry {
		return nil
	}
	rain, err := s.RainMap(entry)
	if err != nil {
		return err
	}
	s.rainMaps[slot] = rainMap{loaded: true, entry: entry}
	s.fill(s.rain[slot], func(cell int) float64 {
		if s.IsGap(cell) {
			return 0
		}
		s.rainMaps[slot].most = max(s.rainMaps[slot].most, rain.At(cell))
		return rain.At(cell)
	})
	s.rainMaps[slot].total = s.integral(s.rain[slot])
	return nil
}

// forecast gives the time up to which all forcing runs straight, and one over the longest
// step that the water which it brings allows. A dry grid has no other limit on its step.
func (s *Simulation) forecast() (until, rate float64, err error) {
	rain := s.Rain.piece(s.Time)
	until, rising := rain.end, rain.most(s.Rain.Values)
	if s.RainMap != nil {
		for slot, entry := range []int{rain.from, rain.to} {
			if err := s.loadRain(slot, entry); err != nil {
				return 0, 0, err
			}
			rising = max(rising, s.rainMaps[slot].most)
		}
	}
	s.raining = rising > 0
	for i, inflow := range s.Inflows {
		piece := inflow.Discharge.piece(s.Time)
		until, rising = min(until, piece.end), rising+piece.most(inflow.Discharge.Values)/s.inflowAreas[i]
	}
	// In a step t the water rises by rising * t, and t * stillRate(rising * t) must not pass 1.
	rate = math.Pow(s.stillRate(rising), 2.0/3)
	for i, edge := range s.Edges {
		piece, depth := edge.Value.piece(s.Time), 0.0
		until = min(until, piece.end)
		if edge.Kind == Discharge {
			s.share(s.ports[i], piece.most(edge.Value.Values))
		}
		for _, at := range s.ports[i] {
			if edge.Kind == Level {
				depth = max(depth, piece.most(edge.Value.Values)-s.Bed.At(at.Cell))
			} else if edge.Kind == Discharge {
				depth = max(depth, at.value)
			}
		}
		if edge.Kind == Discharge {
			depth = criticalDepth(depth)
		}
		// Critical inflow runs as fast as its waves do.
		rate = max(rate, s.stillRate(depth)+math.Sqrt(Gravity*depth)/s.finest())
	}
	return until, rate, nil
}

func (g Grid) finest() float64 { return min(g.DX, g.spacing(g.Axes()-1)) }

// force sets the forcing to its mean over a step, and counts the water that rain and inflows bring.
func (s *Simulation) force(step float64) {
	numbers := &s.memory[scalars]
	numbers.set(stepLength, step)
	for i, factor := range s.factors {
		numbers.set(scalarCount+i, factor*step)
	}
	if s.RainMap != nil {
		later := s.Rain.piece(s.Time).share(s.Time + step/2)
		numbers.set(rainFrom, 1-later)
		numbers.set(rainTo, later)
		s.Rained.add(step * ((1-later)*s.rainMaps[0].total + later*s.rainMaps[1].total))
	} else {
		rain := s.Rain.mean(s.Time, step)
		numbers.set(rainFrom, rain)
		s.Rained.add(step * rain * s.area)
	}
	for _, inflow := range s.Inflows {
		for _, cell := range inflow.Cells {
			s.set(s.inflow, s.locate(cell), 0)
		}
	}
	for i, inflow := range s.Inflows {
		discharge := inflow.Discharge.mean(s.Time, step)
		s.Poured.add(step * discharge)
		for _, cell := range inflow.Cells {
			at := s.locate(cell)
			s.set(s.inflow, at, s.get(s.inflow, at)+discharge/s.inflowAreas[i])
		}
	}
	for i, edge := range s.Edges {
		value := edge.Value.mean(s.Time, step)
		if edge.Kind == Discharge {
			s.share(s.ports[i], value)
			continue
		}
		for j := range s.ports[i] {
			s.ports[i][j].value = value
		}
	}
}

// Total is a sum that keeps what rounding drops (Kahan).
type Total struct{ Sum, Dropped float64 }

func (t *Total) add(value float64) {
	value -= t.Dropped
	sum := t.Sum + value
	t.Sum, t.Dropped = sum, sum-t.Sum-value
}
