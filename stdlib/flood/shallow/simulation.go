package shallow

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Simulation is a flood under way. Close it when done.
type Simulation struct {
	*scheme
	Progress
	memory                [bases]Buffer
	findFluxes, useFluxes program
	pool                  *compute.Pool
	windows               [compute.MaxThreads]*window

	tiles []tile
	// busy lists the tiles that have work in this step.
	busy  []int
	ports [][]port

	area        float64
	inflowAreas []float64
	rainMaps    [2]rainMap
	raining     bool
	// crowding is how much a channel's changes of width shorten the stable step.
	crowding float64
}

// Progress is what a simulation has reached, apart from its planes.
type Progress struct {
	Time  float64
	Steps int
	// Rained and Poured are the volumes that rain and inflows have brought.
	Rained, Poured Total
	Tiles          []TileProgress
}

// TileProgress is what a step leaves known of a tile.
type TileProgress struct {
	// Depth is the greatest, and Rate one over the longest stable step.
	Depth, Rate float64
	// Entered and Left are the volumes through its edges so far, and Outflow the discharge out of them.
	Entered, Left Total
	Outflow       float64
}

// Snapshot is all that a simulation needs to go on to the same bits.
type Snapshot struct {
	Progress
	Water, Records Buffer
}

// Bytes is the memory that a simulation takes. It needs the problem's fields only to be absent, uniform or longer.
func (p *Problem) Bytes() float64 {
	s := newScheme(p)
	size := 8.0
	if p.Single {
		size = 4
	}
	return size * float64(s.length(before)+s.length(after)+s.length(given)+s.length(records))
}

// New starts a simulation, from a snapshot if there is one. It asks at each step how many threads it may use.
func New(p *Problem, from *Snapshot, threads func() int) (*Simulation, error) {
	s := &Simulation{scheme: newScheme(p), pool: compute.NewPool(threads), crowding: 1}
	s.fluxes()
	first := len(s.passes)
	s.ration()
	s.update()
	var err error
	if s.findFluxes, err = s.compile(s.passes[:first]); err != nil {
		return nil, err
	}
	if s.useFluxes, err = s.compile(s.passes[first:]); err != nil {
		return nil, err
	}
	for base := range scratch {
		s.memory[base] = newBuffer(p.Single, s.length(base))
	}
	s.memory[scalars] = newBuffer(p.Single, scalarCount+len(s.factors))
	s.layGround()
	s.divide()
	if from != nil {
		s.Progress = from.Progress
		s.memory[before].copyFrom(from.Water)
		s.memory[records].copyFrom(from.Records)
		return s, nil
	}
	s.layWater()
	// A step of no length measures the tiles.
	s.Tiles, s.raining = make([]TileProgress, len(s.tiles)), true
	s.force(0)
	return s, s.sweep()
}

// Close ends the simulation's threads.
func (s *Simulation) Close() { s.pool.Close() }

// Snapshot shares the simulation's memory, so it holds until the next step.
func (s *Simulation) Snapshot() *Snapshot {
	return &Snapshot{s.Progress, s.memory[before], s.memory[records]}
}

func (s *Simulation) get(p plane, at shift) float64 { return s.memory[p.base].get(s.index(p, at)) }

func (s *Simulation) set(p plane, at shift, value float64) {
	s.memory[p.base].set(s.index(p, at), value)
}

// run is some values along a row.
func (s *Simulation) run(p plane, first shift, length int) Buffer {
	return s.memory[p.base].part(s.index(p, first), length)
}

func (s *Simulation) fill(p plane, value func(cell int) float64) {
	for row := range s.Rows {
		values := s.run(p, shift{row, 0}, s.Cols)
		for col := range s.Cols {
			values.set(col, value(row*s.Cols+col))
		}
	}
}

func (s *Simulation) layGround() {
	for row := -s.haloRows; row < s.extent(given).rows+s.haloRows; row++ {
		beds := s.run(s.bed, shift{row, -kernel.Pad}, s.rowLength(given))
		for i := range s.rowLength(given) {
			beds.set(i, wall)
		}
	}
	var area Total
	s.fill(s.bed, func(cell int) float64 {
		if s.IsGap(cell) {
			return wall
		}
		area.add(s.Area(cell))
		return s.Bed.At(cell)
	})
	s.area = area.Sum
	for _, p := range []parameter{s.manning, s.conductivity, s.suction} {
		if len(p.Field) > 1 {
			s.fill(p.plane, func(cell int) float64 {
				if s.IsGap(cell) {
					return 0
				}
				return p.At(cell)
			})
		}
	}
	if len(s.Width) > 1 {
		s.layWidths()
	}
	for _, inflow := range s.Inflows {
		var area Total
		for _, cell := range inflow.Cells {
			area.add(s.Area(cell))
		}
		s.inflowAreas = append(s.inflowAreas, area.Sum)
	}
}

// layWidths continues the channel beyond its ends, so that the last faces are as wide as their cells.
func (s *Simulation) layWidths() {
	width := func(col int) float64 { return s.Width[min(max(col, 0), s.Cols-1)] }
	for col := -kernel.Pad; col < s.rowLength(given)-kernel.Pad; col++ {
		s.set(s.width.plane, shift{0, col}, width(col))
		s.crowding = max(s.crowding, width(col-1)/(width(col-1)+width(col))+width(col+1)/(width(col+1)+width(col)))
	}
}

func (s *Simulation) layWater() {
	s.fill(s.depth, func(cell int) float64 {
		if s.IsGap(cell) {
			return 0
		}
		return s.Depth.At(cell)
	})
	for axis, velocity := range s.Velocity[:s.Axes()] {
		if velocity == nil {
			continue
		}
		discharge := func(cell int) float64 {
			if depth := s.DepthIn(cell); depth > Dry {
				return depth * velocity.At(cell)
			}
			return 0
		}
		s.fill(s.discharge[axis], func(cell int) float64 {
			if !s.Inertial {
				return discharge(cell)
			} else if s.IsOuter(Face{cell, axis, 0}) {
				return 0
			}
			return (discharge(cell) + discharge(s.Beyond(Face{cell, axis, 0}))) / 2
		})
	}
}

// Step takes one step, which goes no further than the given time.
func (s *Simulation) Step(until float64) error {
	straight, rate, err := s.forecast()
	if err != nil {
		return err
	}
	for i := range s.Tiles {
		rate = max(rate, s.Tiles[i].Rate)
	}
	// Equal steps reach the next event, so that none is left a sliver.
	until = min(until, straight)
	steps := math.Ceil((until - s.Time) * rate * s.crowding / s.Courant)
	if steps > 1 {
		until = s.Time + (until-s.Time)/steps
	}
	if !(until > s.Time) {
		return s.blowUp(slices.IndexFunc(s.Tiles, func(t TileProgress) bool { return t.Rate == rate }))
	}
	s.force(until - s.Time)
	s.Time, s.Steps = until, s.Steps+1
	return s.sweep()
}
