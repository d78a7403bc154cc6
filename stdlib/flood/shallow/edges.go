package shallow

import "math"

// Kind is a kind of edge. A face that is on no Edge is a wall.
type Kind string

// The kinds of edge.
const (
	// Open lets water leave: over a free fall, or at normal depth if the edge has a slope.
	Open Kind = "open"
	// Transmissive continues the water inside, which may leave or enter.
	Transmissive Kind = "transmissive"
	// Level holds the water outside at a level.
	Level Kind = "level"
	// Discharge brings in a flow.
	Discharge Kind = "discharge"
)

// Edge is a stretch of the grid's border, or of its gaps'.
type Edge struct {
	Kind  Kind
	Faces []Face
	// Value is the level, or the discharge through all the faces together.
	Value Series
	Slope float64
}

// Face is the lower (0) or upper (1) Side of a cell along an axis.
type Face struct{ Cell, Axis, Side int }

func (f Face) sign() float64 { return float64(2*f.Side - 1) }

// Border lists the faces that have a cell on one side only.
func (p *Problem) Border() []Face {
	var faces []Face
	for cell := range p.Cells() {
		if p.IsGap(cell) {
			continue
		}
		for axis := range p.Axes() {
			for side := range 2 {
				f := Face{cell, axis, side}
				if p.IsOuter(f) || p.IsGap(p.Beyond(f)) {
					faces = append(faces, f)
				}
			}
		}
	}
	return faces
}

// IsOuter reports whether a face is on a side of the grid.
func (g Grid) IsOuter(f Face) bool {
	if f.Axis == 0 {
		return f.Cell%g.Cols == f.Side*(g.Cols-1)
	}
	return f.Cell < g.Cols && f.Side == 0 || f.Cell >= g.Cells()-g.Cols && f.Side == 1
}

// Beyond is the cell on the other side of a face that is not outer.
func (g Grid) Beyond(f Face) int { return f.Cell + (2*f.Side-1)*[2]int{1, g.Cols}[f.Axis] }

func (p *Problem) faceWidth(f Face) float64 { return p.Area(f.Cell) / p.spacing(f.Axis) }

// water is the state at a face. Its velocity is out of the grid, and along the face.
type water struct{ depth, bed, outward, across float64 }

// port is a face of an edge.
type port struct {
	Face
	edge *Edge
	// value is the level, or the discharge for each metre, during this step.
	value float64
}

// onFace is the water on a port. Where the flow is subcritical, one wave leaves the grid, and it keeps u + 2c as it is inside.
func (p *Problem) onFace(at *port, in water) water {
	if in.depth <= Dry {
		in.depth, in.outward = 0, 0
	}
	wave := math.Sqrt(Gravity * in.depth)
	leaving := in.outward + 2*wave
	with := func(wave, outward float64) water {
		on := water{depth: wave * wave / Gravity, outward: outward}
		if outward > 0 {
			on.across = in.across
		}
		return on
	}
	falling := in
	if in.outward < wave {
		falling = with(max(leaving/3, 0), max(leaving/3, 0))
	}
	switch at.edge.Kind {
	case Open:
		if n := p.Manning.At(at.Cell); at.edge.Slope > 0 && n > 0 && in.depth > 0 {
			radius := in.depth
			if p.Width != nil {
				radius /= 1 + 2*in.depth/p.Width.At(at.Cell)
			}
			if speed := math.Cbrt(radius*radius) * math.Sqrt(at.edge.Slope) / n; speed*in.depth < falling.outward*falling.depth {
				return with(wave, speed)
			}
		}
		return falling
	case Level:
		held := math.Sqrt(Gravity * max(at.value-in.bed, 0))
		on := with(held, max(leaving-2*held, -held))
		// Water that is too low outside to hold back the flow has no say.
		if on.outward >= held || in.outward > wave && on.depth*on.outward >= in.depth*in.outward {
			return falling
		}
		return on
	case Discharge:
		if at.value == 0 {
			return with(max(leaving/2, 0), 0)
		}
		wave = enteringWave(at.value, leaving)
		return with(wave, -at.value*Gravity/(wave*wave))
	}
	return in
}

// enteringWave solves 2c - gq/c² = leaving for c, going no lower than critical flow.
func enteringWave(discharge, leaving float64) float64 {
	critical := math.Cbrt(Gravity * discharge)
	if leaving <= critical {
		return critical
	}
	wave := (leaving + critical) / 2 // above the root, from where Newton's method descends to it
	for {
		next := wave - (wave*wave*(2*wave-leaving)-Gravity*discharge)/(2*wave*(3*wave-leaving))
		if !(next < wave) {
			return wave
		}
		wave = next
	}
}

// share spreads a discharge over an edge's ports as a weir would, so that a river enters by its bed and not over the hills
// beside it. The weir's level is that of the water there, or the least at which the flow can pass.
func (s *Simulation) share(ports []port, discharge float64) {
	var weight, standing float64
	level := math.Inf(1)
	for _, at := range ports {
		bed, depth := s.Bed.At(at.Cell), s.DepthIn(at.Cell)
		weight, standing = weight+depth, standing+depth*(bed+depth)
		level = min(level, bed+Dry+criticalDepth(discharge/s.faceWidth(at.Face)))
	}
	passing := func(level float64) (flow, slope float64) {
		for i := range ports {
			head := max(level-s.Bed.At(ports[i].Cell), 0)
			wave, width := math.Sqrt(Gravity*head), s.faceWidth(ports[i].Face)
			ports[i].value = head * wave
			flow, slope = flow+width*head*wave, slope+1.5*width*wave
		}
		return flow, slope
	}
	flow, slope := passing(level)
	for round := 0; discharge > 0 && flow > 1.001*discharge && round < 50; round++ {
		level -= (flow - discharge) / slope
		flow, slope = passing(level)
	}
	if standing > level*weight {
		flow, _ = passing(standing / weight)
	}
	for i := range ports {
		ports[i].value *= discharge / max(flow, math.SmallestNonzeroFloat64)
	}
}

func criticalDepth(discharge float64) float64 { return math.Cbrt(discharge * discharge / Gravity) }
