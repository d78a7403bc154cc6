package search

import (
	"math"
	"slices"
)

// neighbourhood is the deviation of a perturbation.
const neighbourhood = 0.2

// dds is dynamically dimensioned search (Tolson and Shoemaker 2007), trying several
// neighbours of the best point at once. It paces itself to spend its whole budget.
type dds struct {
	Centre Member
}

func (d *dds) next(s *Search, told []Member) [][]float64 {
	if told != nil {
		if best := slices.MinFunc(told, byLoss); best.Loss() <= d.Centre.Loss() {
			d.Centre = best
		}
	}
	if d.Centre.Failed() {
		return s.hypercube(max(s.Population, s.Budget/200))
	}
	chance := 1 - math.Log(float64(s.Evaluations))/math.Log(float64(s.Budget))
	points := make([][]float64, s.Population)
	for i := range points {
		points[i] = slices.Clone(d.Centre.Point)
		moved := false
		for j := range s.Size {
			if s.random.Float64() < chance {
				moved, points[i][j] = true, perturb(s, points[i][j])
			}
		}
		if !moved {
			j := s.random.IntN(s.Size)
			points[i][j] = perturb(s, points[i][j])
		}
	}
	return points
}

// perturb reflects at the bounds.
func perturb(s *Search, x float64) float64 {
	return math.Abs(math.Remainder(x+neighbourhood*s.random.NormFloat64(), 2))
}
