package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// shufflesOfPatience is how many shuffles may pass without a gain.
const shufflesOfPatience = 10

// sceua is shuffled complex evolution (Duan et al. 1992). The complexes evolve side by side, each asking for one point a round.
type sceua struct {
	Complexes []*complexOf
	// Medians holds the population's median loss at each shuffle.
	Medians []float64
}

// The moves that a complex tries in turn, until one betters the worst of the points drawn.
const (
	reflecting = iota
	contracting
	resampling
)

type complexOf struct {
	// Members are in order of loss.
	Members []Member
	// Worst is the member that is being replaced, and Centre the mean of the others drawn.
	Worst       int
	Centre      []float64
	Move, Steps int
}

func (c *complexOf) busy() bool { return c.Steps < len(c.Members) }

func (e *sceua) next(s *Search, told []Member) (points [][]float64) {
	if told == nil {
		return s.hypercube(s.Population * (2*s.Size + 1))
	}
	for _, c := range e.Complexes {
		if c.busy() {
			c.take(told[0])
			told = told[1:]
		}
	}
	if !slices.ContainsFunc(e.Complexes, (*complexOf).busy) {
		e.shuffle(s, told)
	}
	for _, c := range e.Complexes {
		if c.busy() {
			points = append(points, c.propose(s))
		}
	}
	return points
}

// shuffle deals all members, and any new ones, to the complexes in order of loss.
func (e *sceua) shuffle(s *Search, all []Member) {
	for _, c := range e.Complexes {
		all = append(all, c.Members...)
	}
	slices.SortStableFunc(all, byLoss)
	e.Complexes = nil
	for i, member := range all {
		if i < s.Population {
			e.Complexes = append(e.Complexes, &complexOf{})
		}
		c := e.Complexes[i%s.Population]
		c.Members = append(c.Members, member)
	}
	median := all[len(all)/2]
	e.Medians = append(e.Medians, median.Loss())
	if earlier := len(e.Medians) - 1 - shufflesOfPatience; earlier >= 0 && (e.Medians[earlier] == median.Loss() || s.near(e.Medians[earlier], median.Loss(), 1)) {
		s.Stopped = "the loss had stopped falling"
	}
	if s.near(all[0].Loss(), median.Loss(), 1) && len(e.Medians) > shufflesOfPatience || floats.Distance(all[0].Point, median.Point, math.Inf(1)) < leastStep {
		s.Stopped = "the population had converged"
	}
}

func (c *complexOf) take(trial Member) {
	if c.Move < resampling && trial.Loss() >= c.Members[c.Worst].Loss() {
		c.Move++
		return
	}
	c.Members[c.Worst], c.Move = trial, reflecting
	slices.SortStableFunc(c.Members, byLoss)
	c.Steps++
}

func (c *complexOf) propose(s *Search) []float64 {
	if c.Move == reflecting {
		c.draw(s)
	}
	point, worst := make([]float64, s.Size), c.Members[c.Worst].Point
	inside := c.Move != resampling
	for j, centre := range c.Centre {
		if point[j] = 2*centre - worst[j]; c.Move == contracting {
			point[j] = (centre + worst[j]) / 2
		}
		inside = inside && point[j] == clip(point[j])
	}
	if inside {
		return point
	}
	for j := range point {
		low, high := 1.0, 0.0
		for _, member := range c.Members {
			low, high = min(low, member.Point[j]), max(high, member.Point[j])
		}
		point[j] = low + (high-low)*s.random.Float64()
	}
	return point
}

// draw picks a simplex, with chances that fall linearly with rank.
func (c *complexOf) draw(s *Search) {
	var drawn []int
	for m := len(c.Members); len(drawn) <= s.Size; {
		a, b := s.random.IntN(m), s.random.IntN(m+1)
		if a >= b {
			a = m - 1 - a
		}
		if !slices.Contains(drawn, a) {
			drawn = append(drawn, a)
		}
	}
	slices.Sort(drawn)
	c.Worst, c.Centre = drawn[s.Size], make([]float64, s.Size)
	for _, i := range drawn[:s.Size] {
		floats.AddScaled(c.Centre, 1/float64(s.Size), c.Members[i].Point)
	}
}
