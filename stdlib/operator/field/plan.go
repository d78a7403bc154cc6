package field

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

// Counts of values. A tile of a tensor stays in the fastest caches, and is long enough to pay for the call of a kernel.
const (
	idealTile, largestTile = 1 << 13, 1 << 15
	// mostCopies bounds the tiles of wide work that sums over them, as each has a copy of the sum.
	mostCopies = 16
)

// group is instructions that are run tile by tile, so that what one writes is still in cache for the next.
type group struct {
	instructions []*instruction
	// parts divides the parts of every instruction, and largest is the size of the largest operand that is cut.
	parts, largest int
	tiles          int
	// cleared are the buffers that start from zero here.
	cleared []*buffer
}

// phase is what threads do between two meetings: the groups for each sample or, if it is wide, each tile of one group.
type phase struct {
	wide   bool
	groups []*group
	tasks  int
}

// place says where a buffer lies.
type place struct {
	// local memory is a thread's own, and tiled memory holds only the tile in hand.
	local, tiled bool
	// span is the distance between its copies, and length what all of them take.
	start, span, length int
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// tilesOf cuts parts into the tiles that come nearest the ideal.
func tilesOf(parts, size, most int) int {
	best := 1
	miss := func(tiles int) float64 { return math.Abs(math.Log(float64(size+1) / float64(tiles*idealTile))) }
	for tiles := 2; tiles <= min(parts, most, size*8/idealTile); tiles++ {
		if parts%tiles == 0 && miss(tiles) < miss(best) {
			best = tiles
		}
	}
	return best
}

func tileSize(parts, size int) int { return size / tilesOf(parts, size, parts) }

func (in *instruction) largest() (size int) {
	for _, o := range in.operands {
		size = max(size, o.step*in.parts)
	}
	return size
}

// clashes reports whether a tile of one instruction could need more of a buffer than the same tile of another.
func (in *instruction) clashes(other *instruction) bool {
	for _, a := range in.operands {
		for _, b := range other.operands {
			alike := a.step*in.parts == b.step*other.parts && a.offset == b.offset && (a.step > 0 || a.adds && b.adds)
			if a.buffer == b.buffer && (a.writes || b.writes) && !alike {
				return true
			}
		}
	}
	return false
}

func (g *group) takes(in *instruction) bool {
	joined := tileSize(gcd(g.parts, in.parts), max(g.largest, in.largest()))
	return joined <= max(largestTile, min(tileSize(g.parts, g.largest), tileSize(in.parts, in.largest()))) && !slices.ContainsFunc(g.instructions, in.clashes)
}

func (g *group) add(in *instruction) *group {
	g.instructions, g.parts, g.largest = append(g.instructions, in), gcd(g.parts, in.parts), max(g.largest, in.largest())
	g.tiles = tilesOf(g.parts, g.largest, g.parts)
	return g
}

// phasesOf groups instructions, keeping their order.
func phasesOf(instructions []*instruction, slots int) (phases []*phase) {
	var p *phase
	for _, in := range instructions {
		switch {
		case p != nil && p.wide == in.wide && p.groups[len(p.groups)-1].takes(in):
			p.groups[len(p.groups)-1].add(in)
		case p != nil && !p.wide && !in.wide:
			p.groups = append(p.groups, new(group).add(in))
		default:
			p = &phase{wide: in.wide, groups: []*group{new(group).add(in)}, tasks: slots}
			phases = append(phases, p)
		}
	}
	var all []*phase
	for _, p := range phases {
		all = append(append(all, p), p.separate()...)
	}
	return all
}

// separate gives each task its own copy of any sum that all add to, and gives the phases that add those up in a fixed order.
func (p *phase) separate() (totals []*phase) {
	var summed []*operand
	for _, g := range p.groups {
		for _, in := range g.instructions {
			for i, o := range in.operands {
				if o.writes && !o.each && (!p.wide || o.step == 0) {
					summed = append(summed, &in.operands[i])
				}
			}
		}
	}
	if g := p.groups[0]; p.wide {
		if summed != nil {
			g.tiles = tilesOf(g.parts, g.largest, mostCopies)
		}
		p.tasks = g.tiles
	}
	if p.tasks == 1 {
		return nil
	}
	copies := map[*buffer]*buffer{}
	for _, o := range summed {
		if copies[o.buffer] == nil {
			copies[o.buffer] = &buffer{size: o.size, zeroed: true, tasks: p.tasks}
			parts := (pitch(o.size) - 1) / kernel.Pad
			total := new(group).add(&instruction{parts, []operand{{buffer: o.buffer, step: kernel.Pad, writes: true, adds: true}, {buffer: copies[o.buffer], step: kernel.Pad}}, true, totalling{p.tasks}})
			totals = append(totals, &phase{true, []*group{total}, total.tiles})
		}
		o.buffer = copies[o.buffer]
	}
	return totals
}

// life is the first and last use of a buffer, as positions among the groups.
type life struct {
	first, last int
	// cut says that every use goes through all of it by parts, and together that some use reads several samples' copies.
	cut, together bool
}

// heap hands out stretches of memory that is allocated later, and takes them back.
type heap struct {
	size int
	free map[int][]int
}

func (h *heap) take(length int) int {
	if free := h.free[length]; len(free) > 0 {
		h.free[length] = free[:len(free)-1]
		return free[len(free)-1]
	}
	h.size += length
	return h.size - length
}

// plan is where and when everything happens.
type plan struct {
	phases        []*phase
	constants     []*buffer
	global, local heap
}

// newPlan gives a buffer a thread's own memory if it lives within one task, and reuses memory as soon as no task can need it.
func newPlan(instructions []*instruction, slots int) *plan {
	p := &plan{phases: phasesOf(instructions, slots), global: heap{free: map[int][]int{}}, local: heap{free: map[int][]int{}}}
	var groups []*group
	var phaseOf []*phase
	var buffers []*buffer
	lives := map[*buffer]*life{}
	for _, ph := range p.phases {
		for _, g := range ph.groups {
			for _, in := range g.instructions {
				for _, o := range in.operands {
					if lives[o.buffer] == nil {
						lives[o.buffer], buffers = &life{first: len(groups), cut: true}, append(buffers, o.buffer)
					}
					l := lives[o.buffer]
					l.last, l.cut, l.together = len(groups), l.cut && o.step*in.parts == o.size, l.together || ph.wide && o.each
				}
			}
			groups, phaseOf = append(groups, g), append(phaseOf, ph)
		}
	}
	born, dead := make([][]*buffer, len(groups)), make([][]*buffer, len(groups))
	for _, b := range buffers {
		l := lives[b]
		ph, copies := phaseOf[l.first], max(b.tasks, 1)
		b.tiled = l.first == l.last && l.cut && !l.together && !b.zeroed && b.values == nil && b.each != ph.wide
		b.local, b.span = b.tiled || b.each && !ph.wide && ph == phaseOf[l.last], pitch(b.size)
		if b.tiled {
			b.span = pitch(b.size / groups[l.first].tiles)
		} else if b.each && !b.local {
			copies = slots
		}
		if b.length = copies * b.span; b.values != nil {
			b.start, p.constants = p.global.take(b.span), append(p.constants, b)
			continue
		}
		if b.zeroed {
			groups[l.first].cleared = append(groups[l.first].cleared, b)
		}
		for !b.local && l.last+1 < len(groups) && phaseOf[l.last+1] == phaseOf[l.last] {
			l.last++
		}
		born[l.first], dead[l.last] = append(born[l.first], b), append(dead[l.last], b)
	}
	heaps := map[bool]*heap{false: &p.global, true: &p.local}
	for at := range groups {
		for _, b := range born[at] {
			b.start = heaps[b.local].take(b.length)
		}
		for _, b := range dead[at] {
			heaps[b.local].free[b.length] = append(heaps[b.local].free[b.length], b.start)
		}
	}
	return p
}
