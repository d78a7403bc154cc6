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
	memory                [bases][]float64
	findFluxes, useFluxes *kernel.Kernel[float64]
	pool                  *compute.Pool
	scratches             [compute.MaxThreads][]float64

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
	Water, Records []float64
}

// Bytes is the memory that a simulation takes. It needs the problem's fields only to be absent, uniform or longer.
func (p *Problem) Bytes() float64 {
	s := newScheme(p)
	return 8 * float64(s.length(before)+s.length(after)+s.length(given)+s.length(records))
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
		s.memory[base] = kernel.Aligned[float64](s.length(base))
	}
	s.memory[scalars] = make([]float64, scalarCount)
	s.layGround()
	s.divide()
	if from != nil {
		s.Progress = from.Progress
		copy(s.memory[before], from.Water)
		copy(s.memory[records], from.Records)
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

func (s *Simulation) in(p plane, cell int) *float64 {
	return &s.memory[p.base][s.index(p, shift{cell / s.Cols, cell % s.Cols})]
}

func (s *Simulation) row(p plane, row int) []float64 {
	return s.memory[p.base][s.index(p, shift{row, 0}):][:s.Cols]
}

func (s *Simulation) fill(p plane, value func(cell int) float64) {
	for row := range s.Rows {
		values := s.row(p, row)
		for col := range values {
			values[col] = value(row*s.Cols + col)
		}
	}
}

func (s *Simulation) layGround() {
	for row := -s.haloRows; row < s.extent(given).rows+s.haloRows; row++ {
		beds := s.memory[given][s.index(s.bed, shift{row, -kernel.Pad}):][:s.rowLength(given)]
		for i := range beds {
			beds[i] = wall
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
	widths := s.memory[given][s.index(s.width.plane, shift{0, -kernel.Pad}):][:s.rowLength(given)]
	for i := range widths {
		widths[i] = s.Width[min(max(i-kernel.Pad, 0), s.Cols-1)]
	}
	for i := 1; i < len(widths)-1; i++ {
		s.crowding = max(s.crowding, widths[i-1]/(widths[i-1]+widths[i])+widths[i+1]/(widths[i+1]+widths[i]))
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
