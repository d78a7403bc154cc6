package shallow

import (
	"fmt"
	"math"
)

const (
	// damp is the depth above which a cell might pass water on, with room for rounding.
	damp = Dry / 2
	// runaway is a speed of water or waves, in m/s, that no flood or ocean reaches.
	runaway = 2000
)

// tile is a block of cells that one thread advances. Each works out the faces on its border for itself, to the same bits.
type tile struct {
	corner shift
	// ports are those of its cells and of the cells around them.
	ports []*port
	// fed says that water may enter it from outside the grid.
	fed bool
	// rested counts the steps for which it has been dry. After two, both copies of its water are alike.
	rested int
}

// window is the memory as one thread sees it, by the grid's rows and columns, while it works on a tile.
type window struct {
	*layout
	corner  shift
	memory  [bases]Buffer
	origins [bases]int
}

func (w *window) place(p plane, cell shift) int {
	return w.origins[p.base] + w.index(p, shift{cell.rows - w.corner.rows, cell.cols - w.corner.cols})
}

func (w *window) get(p plane, cell shift) float64 { return w.memory[p.base].get(w.place(p, cell)) }

func (w *window) set(p plane, cell shift, value float64) {
	w.memory[p.base].set(w.place(p, cell), value)
}

// open points a thread's window at a tile.
func (s *Simulation) open(thread int, corner shift) *window {
	if s.windows[thread] == nil {
		s.windows[thread] = &window{layout: s.layout}
		s.windows[thread].memory[scratch] = newBuffer(s.Single, s.length(scratch))
	}
	w := s.windows[thread]
	w.corner, w.memory[scalars] = corner, s.memory[scalars]
	for base := range scratch {
		w.memory[base], w.origins[base] = s.memory[base], s.origin(base, corner)
	}
	return w
}

func (l *layout) tileOf(cell shift) int {
	row, col := min(max(cell.rows/l.tile.rows, 0), l.count.rows-1), min(max(cell.cols/l.tile.cols, 0), l.count.cols-1)
	return row*l.count.cols + col
}

func (s *Simulation) divide() {
	for row := range s.count.rows {
		for col := range s.count.cols {
			s.tiles = append(s.tiles, tile{corner: shift{row * s.tile.rows, col * s.tile.cols}})
		}
	}
	for _, inflow := range s.Inflows {
		for _, cell := range inflow.Cells {
			s.tiles[s.tileOf(s.locate(cell))].fed = true
		}
	}
	for i := range s.Edges {
		edge := &s.Edges[i]
		ports := make([]port, len(edge.Faces))
		for j, f := range edge.Faces {
			ports[j] = port{Face: f, edge: edge}
			cell := s.locate(f.Cell)
			s.set(s.bed, cell.along(f.Axis, 2*f.Side-1), outside)
			for _, near := range []shift{cell, cell.along(0, -1), cell.along(0, 1), cell.along(1, -1), cell.along(1, 1)} {
				if t := &s.tiles[s.tileOf(near)]; len(t.ports) == 0 || t.ports[len(t.ports)-1] != &ports[j] {
					t.ports, t.fed = append(t.ports, &ports[j]), t.fed || edge.Kind == Level || edge.Kind == Discharge
				}
			}
		}
		s.ports = append(s.ports, ports)
	}
}

// sweep advances the tiles where water is or may arrive.
func (s *Simulation) sweep() error {
	s.busy = s.busy[:0]
	for i := range s.tiles {
		t := &s.tiles[i]
		if t.rested++; s.raining || t.fed || s.Tiles[i].Depth > damp || s.isApproached(i) {
			t.rested = 0
		}
		if t.rested <= 2 {
			s.busy = append(s.busy, i)
		}
	}
	s.pool.Do(len(s.busy), func(thread, i int) {
		if i = s.busy[i]; s.tiles[i].rested > 0 {
			s.rest(i)
		} else {
			s.advance(thread, i)
		}
	})
	s.memory[before], s.memory[after] = s.memory[after], s.memory[before]
	for _, i := range s.busy {
		if !(s.Tiles[i].Rate*s.finest() < runaway) {
			return s.blowUp(i)
		}
	}
	return nil
}

// isApproached reports whether there is water in a cell next to the tile.
func (s *Simulation) isApproached(i int) bool {
	size := [2]int{s.tile.cols, s.tile.rows}
	for axis := range s.Axes() {
		for _, beyond := range [2]int{-1, size[axis]} {
			first := s.tiles[i].corner.along(axis, beyond)
			if s.Tiles[s.tileOf(first)].Depth <= damp {
				continue
			}
			for j := range size[1-axis] {
				if s.get(s.depth, first.along(1-axis, j)) > damp {
					return true
				}
			}
		}
	}
	return false
}

// rest does to a dry tile what a step would: its last traces of water stay where they are.
func (s *Simulation) rest(i int) {
	s.Tiles[i].Outflow = 0
	for row := range s.tile.rows {
		first := s.tiles[i].corner.along(1, row)
		s.run(s.depth.next(), first, s.tile.cols).copyFrom(s.run(s.depth, first, s.tile.cols))
		for axis := range s.Axes() {
			s.run(s.discharge[axis].next(), first, s.tile.cols).clear()
		}
	}
}

func (s *Simulation) advance(thread, i int) {
	t, reached := &s.tiles[i], &s.Tiles[i]
	w := s.open(thread, t.corner)
	peaks := func(p plane) Buffer { return w.memory[scratch].part(s.index(p, here), s.tile.cols) }
	peaks(s.peakDepth).clear()
	peaks(s.peakMotion).clear()

	s.findFluxes(&w.memory, &w.origins)
	for _, at := range t.ports {
		inside := s.inside(w, at.Face)
		s.impose(w, at.Face, inside, s.onFace(at, inside))
	}
	s.useFluxes(&w.memory, &w.origins)

	reached.Depth = peaks(s.peakDepth).greatest()
	reached.Rate, reached.Outflow = s.rate(reached.Depth, peaks(s.peakMotion).greatest()), 0
	step := w.memory[scalars].get(stepLength)
	for _, at := range t.ports {
		cell := s.locate(at.Cell)
		if s.tileOf(cell) != i {
			continue
		}
		discharge := at.sign() * w.get(s.flux[at.Axis], cell.along(at.Axis, at.Side)) * s.faceWidth(at.Face)
		if discharge > 0 {
			discharge *= w.get(s.supply, cell)
			reached.Outflow += discharge
			reached.Left.add(discharge * step)
		} else {
			reached.Entered.add(-discharge * step)
		}
	}
}

// BlowUp is the error of a simulation whose water has run away.
type BlowUp struct {
	Time float64
	// Cell is the worst one, or -1 if the forcing itself allows no step.
	Cell         int
	Depth, Speed float64
}

func (b *BlowUp) Error() string {
	return fmt.Sprintf("the solution blew up at t = %.6g s in cell %d", b.Time, b.Cell)
}

// blowUp finds the worst cell of a tile.
func (s *Simulation) blowUp(i int) error {
	found, worst := &BlowUp{Time: s.Time, Cell: -1}, -1.0
	if i < 0 {
		return found
	}
	corner := s.tiles[i].corner
	for row := corner.rows; row < min(corner.rows+s.tile.rows, s.Rows); row++ {
		for col := corner.cols; col < min(corner.cols+s.tile.cols, s.Cols); col++ {
			cell := row*s.Cols + col
			depth, speed := s.DepthIn(cell), s.SpeedIn(cell)
			if wave := speed + math.Sqrt(Gravity*depth); !(wave <= worst) && !math.IsNaN(worst) {
				found.Cell, found.Depth, found.Speed, worst = cell, depth, speed, wave
			}
		}
	}
	return found
}
