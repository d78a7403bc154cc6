package search

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

const (
	// Two runs too often end in the same broad local optimum.
	runsInAgreement = 3
	// Two runs have found the same optimum if their losses are within these tolerances, or their points this close.
	sameLoss  = 10
	samePoint = 1e-3
	// exact is the share of a first guess's loss at which a fit is as good as rounding allows.
	exact = 1e-14
)

// Restarts ends a search that is made of local runs when enough of them agree on the best optimum.
type Restarts struct {
	Optima []Member
	// FirstLoss is that of the best point from which a run first started.
	FirstLoss float64
}

func (r *Restarts) begin(start Member) {
	if r.FirstLoss == 0 && !start.Failed() {
		r.FirstLoss = start.Loss()
	}
}

func (r *Restarts) isExact(loss float64) bool { return math.Abs(loss) <= exact*r.FirstLoss }

// end records a run's optimum, and stops the search if it has had its last run.
func (r *Restarts) end(s *Search, optimum Member, mostRuns int) {
	r.Optima = append(r.Optima, optimum)
	agreeing := 0
	for _, found := range r.Optima {
		if !found.Failed() && (s.near(found.Loss(), s.Best.Loss(), sameLoss) || floats.Distance(found.Point, s.Best.Point, math.Inf(1)) < samePoint) {
			agreeing++
		}
	}
	switch {
	case r.isExact(s.Best.Loss()):
		s.Stopped = "the fit was exact"
	case agreeing >= runsInAgreement:
		s.Stopped = "its runs agreed on the optimum"
	case len(r.Optima) >= mostRuns:
		s.Stopped = "its runs were spent, having found several optima"
	}
}
