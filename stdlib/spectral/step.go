package spectral

import (
	"math"
	"slices"
)

// step is one step of ETDRK4, within the stretch between stamps that has the given middle.
type step struct {
	instant
	h float64
}

func (s step) after(share float64) instant { return instant{s.t + share*s.h, s.middle} }

type cachedTables struct {
	h      float64
	tables []*operator
}

// keptTables is how many lengths of step have their operators kept.
const keptTables = 6

// tablesFor gives the operators of a step. Lengths that differ only by rounding share them.
func (g *group) tablesFor(h float64) []*operator {
	entry := cachedTables{h: h}
	if at := slices.IndexFunc(g.cache, func(c cachedTables) bool { return math.Abs(c.h-h) <= 1e-12*h }); at >= 0 {
		entry = g.cache[at]
		g.cache = slices.Delete(g.cache, at, at+1)
	} else {
		entry.tables = g.linear.tables(h)
	}
	g.cache = slices.Insert(g.cache[:min(len(g.cache), keptTables-1)], 0, entry)
	return entry.tables
}

// rate sets out to the part of the state's rate of change that is not linear.
func (g *group) rate(out, state []complex128, at instant) error {
	clear(out)
	if len(g.rests) == 0 {
		return nil
	}
	values, err := g.restsAt.evaluate(g.linear.toRests, state, at)
	if err == nil {
		g.restsAt.analyse(g.analysed, values)
		g.linear.forcing.add(out, g.analysed)
	}
	return err
}

// stages are the intermediate states of the last step, and the rates at its start and at each of them.
type stages struct {
	a, b, c, na, nb, nc, mixed, middle []complex128
	start                              []complex128
}

// advance takes a step from one state to another. Its rate at the start must be in g.start.
func (g *group) advance(to, from []complex128, s step) error {
	tables := g.tablesFor(s.h)
	if clear(to); len(g.rests) > 0 {
		clear(g.a)
		tables[half].add(g.a, from)
		copy(g.b, g.a)
		tables[halfWeight].add(g.a, g.start)
		if err := g.rate(g.na, g.a, s.after(0.5)); err != nil {
			return err
		}
		tables[halfWeight].add(g.b, g.na)
		if err := g.rate(g.nb, g.b, s.after(0.5)); err != nil {
			return err
		}
		for i, rate := range g.nb {
			g.c[i], g.mixed[i], g.middle[i] = 0, rate+rate-g.start[i], rate+g.na[i]
		}
		tables[half].add(g.c, g.a)
		tables[halfWeight].add(g.c, g.mixed)
		if err := g.rate(g.nc, g.c, s.after(1)); err != nil {
			return err
		}
		tables[firstWeight].add(to, g.start)
		tables[middleWeight].add(to, g.middle)
		tables[lastWeight].add(to, g.nc)
	}
	tables[whole].add(to, from)
	g.modes.symmetrise(to, g.lanes)
	return nil
}

// take is advance for a state whose rate is not known yet.
func (g *group) take(to, from []complex128, s step) error {
	if err := g.rate(g.start, from, s.instant); err != nil {
		return err
	}
	return g.advance(to, from, s)
}

func (g *group) newState() []complex128 { return make([]complex128, len(g.state)*g.size) }
