package sparse

import (
	"math"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// strength is the share of a row's most negative entry that makes a neighbour strong.
const strength = 0.25

// What becomes of an unknown, if not a number on the next level.
const (
	fine      = -1
	undecided = -2
	// isolated unknowns are settled by relaxation, and need nothing from the next level.
	isolated = -3
)

// coarsener makes each level from the one before. It keeps its working memory between levels.
type coarsener struct {
	pool *compute.Pool
	*level
	// strong marks the entries through which a row depends on a neighbour.
	strong  []bool
	fate    []int32
	scratch [compute.MaxThreads]*scratch
	spare   piece
}

// scratch is the working memory of one thread.
type scratch struct {
	starts, dependants []int32
	queue              priorities
	first, second      accumulator
}

func (c *coarsener) scratchOf(thread int) *scratch {
	if c.scratch[thread] == nil {
		c.scratch[thread] = new(scratch)
	}
	return c.scratch[thread]
}

// coarsen returns the level after l, or nil if it would not help.
func (c *coarsener) coarsen(l *level) *level {
	prolongation, count := c.prolongUnknowns, 0
	if l.fields > 1 {
		prolongation = c.prolongCells
	}
	if l.prolong, count = prolongation(l); l.prolong == nil {
		return nil
	}
	l.restrict = l.prolong.transposed(count)
	return newLevel(c.pool, c.assemble(count, count, c.project), nil, l.fields)
}

// prolongUnknowns chooses and counts the coarse unknowns, and interpolates from them.
func (c *coarsener) prolongUnknowns(l *level) (prolong *Matrix, count int) {
	c.classify(l)
	l.eachSlab(func(thread, from, to int) { c.split(c.scratchOf(thread), from, to) })
	for i, fate := range c.fate {
		if fate >= 0 {
			c.fate[i] = int32(count)
			count++
		}
	}
	if count == 0 || count > l.N*9/10 {
		return nil, 0
	}
	return c.assemble(l.N, count, c.interpolate), count
}

// classify starts work on a level.
func (c *coarsener) classify(l *level) {
	c.level, c.strong, c.fate = l, sized(c.strong, len(l.Cols)), sized(c.fate, l.N)
	each(c.pool, l.N, c.findIsolated)
	each(c.pool, l.N, c.findStrong)
}

func (l *level) sameField(i int, j int32) bool {
	return l.fields == 1 || uint32(i)%uint32(l.fields) == uint32(j)%uint32(l.fields)
}

func (c *coarsener) findIsolated(from, to int) {
	for i := from; i < to; i++ {
		_, values := c.row(i)
		sum := 0.0
		for _, v := range values {
			sum += math.Abs(v)
		}
		if c.fate[i] = undecided; sum <= 1.3*math.Abs(c.Values[c.diagonal[i]]) {
			c.fate[i] = isolated
		}
	}
}

func (c *coarsener) findStrong(from, to int) {
	l, fate := c.level, c.fate
	for i := from; i < to; i++ {
		cols, values := l.row(i)
		strong := c.strong[l.RowStart[i]:][:len(cols)]
		least := 0.0
		for k, j := range cols {
			strong[k] = int(j) != i && fate[j] != isolated && l.sameField(i, j)
			if strong[k] && values[k] < least {
				least = values[k]
			}
		}
		if least == 0 || fate[i] == isolated {
			clear(strong)
			continue
		}
		for k, v := range values {
			if v > strength*least {
				strong[k] = false
			}
		}
	}
}

// split chooses a slab's coarse unknowns as Ruge and Stüben do: always the one that most others would interpolate from.
func (c *coarsener) split(s *scratch, from, to int) {
	n, fate := int32(to-from), c.fate[from:to]
	rowStart, cols, strong := c.RowStart[from:to+1], c.Cols, c.strong
	// within gives the slab's own number for the neighbour that an entry depends on.
	within := func(k int32) (int32, bool) {
		j := cols[k] - int32(from)
		return j, strong[k] && uint32(j) < uint32(n)
	}
	s.starts = sized(s.starts, int(n)+2)
	starts := s.starts
	clear(starts)
	for k := rowStart[0]; k < rowStart[n]; k++ {
		if j, ok := within(k); ok {
			starts[j+2]++
		}
	}
	most := int32(0)
	for j := range n {
		most = max(most, starts[j+2])
		starts[j+2] += starts[j+1]
	}
	s.dependants = sized(s.dependants, int(starts[n+1]))
	for i := range n {
		for k := rowStart[i]; k < rowStart[i+1]; k++ {
			if j, ok := within(k); ok {
				s.dependants[starts[j+1]] = i
				starts[j+1]++
			}
		}
	}
	queue := &s.queue
	queue.reset(n, 2*most)
	for i := range n {
		if fate[i] == undecided {
			queue.add(i, starts[i+1]-starts[i])
		}
	}
	reweigh := func(i, change int32) {
		for k := rowStart[i]; k < rowStart[i+1]; k++ {
			if j, ok := within(k); ok && fate[j] == undecided {
				queue.add(j, queue.remove(j)+change)
			}
		}
	}
	for i := queue.first(); i >= 0; i = queue.first() {
		if queue.remove(i) == 0 {
			// Nothing needs it. It can interpolate through its neighbours, unless they are all in other slabs.
			inside, outside := false, false
			for k := rowStart[i]; k < rowStart[i+1]; k++ {
				_, ok := within(k)
				inside, outside = inside || ok, outside || strong[k]
			}
			if inside || !outside {
				fate[i] = fine
				continue
			}
		}
		fate[i] = 0
		for _, j := range s.dependants[starts[i]:starts[i+1]] {
			if fate[j] == undecided {
				fate[j] = fine
				queue.remove(j)
				reweigh(j, 1)
			}
		}
		reweigh(i, -1)
	}
}

// priorities is a queue with a ring of items for each small whole priority. Equals leave in the order they came, which keeps coarse grids regular.
type priorities struct {
	// links holds the items, and then the head of each ring.
	links      []link
	items, top int32
}

type link struct{ previous, next, priority int32 }

func (q *priorities) reset(items, highest int32) {
	q.links, q.items, q.top = sized(q.links, int(items+highest+1)), items, 0
	for head := items; head <= items+highest; head++ {
		q.links[head] = link{previous: head, next: head}
	}
}

func (q *priorities) add(item, priority int32) {
	head := q.items + priority
	last := q.links[head].previous
	q.links[item] = link{last, head, priority}
	q.links[last].next, q.links[head].previous, q.top = item, item, max(q.top, priority)
}

func (q *priorities) remove(item int32) (priority int32) {
	l := q.links[item]
	q.links[l.previous].next, q.links[l.next].previous = l.next, l.previous
	return l.priority
}

// first is -1 if the queue is empty.
func (q *priorities) first() int32 {
	for ; q.top >= 0; q.top-- {
		if item := q.links[q.items+q.top].next; item < q.items {
			return item
		}
	}
	return -1
}
