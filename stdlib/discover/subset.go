package discover

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/plugins"
)

// dependent is the share of a column, squared, that the chosen ones must leave unexplained for it to join them.
const dependent = 1e-12

// subset is a least-squares fit of the last column by some of the others. Goodnight's sweep
// operator takes a column in or out, and leaves in view what each further change would do.
type subset struct {
	swept  *mat.Dense
	chosen []bool
	// prices are what each column must take off the logarithm of the residual, which counts only down to floor.
	prices []float64
	floor  float64
}

// newSubset takes the sums of products of the columns, and scales them so that units play no part.
func newSubset(gram *mat.Dense, prices []float64, threshold float64) *subset {
	s := &subset{swept: mat.DenseCopyOf(gram), chosen: make([]bool, len(prices)), prices: prices, floor: threshold * threshold}
	scales := make([]float64, len(prices)+1)
	for j := range scales {
		if gram.At(j, j) > 0 {
			scales[j] = 1 / math.Sqrt(gram.At(j, j))
		}
	}
	for j, scale := range scales {
		floats.Mul(s.swept.RawRowView(j), scales)
		floats.Scale(scale, s.swept.RawRowView(j))
	}
	return s
}

func (s *subset) clone() *subset {
	return &subset{mat.DenseCopyOf(s.swept), slices.Clone(s.chosen), s.prices, s.floor}
}

func (s *subset) terms() (terms []int) {
	for j, chosen := range s.chosen {
		if chosen {
			terms = append(terms, j)
		}
	}
	return terms
}

func (s *subset) toggle(j int) {
	pivots := s.swept.RawRowView(j)
	pivot, sign := pivots[j], math.Copysign(1, pivots[j])
	for i := range pivots {
		if row := s.swept.RawRowView(i); i != j {
			factor := row[j] / pivot
			floats.AddScaled(row, -factor, pivots)
			row[j] = sign * factor
		}
	}
	floats.Scale(sign/pivot, pivots)
	pivots[j], s.chosen[j] = -1/pivot, !s.chosen[j]
}

func (s *subset) misfit(residual float64) float64 { return math.Log(max(residual, 0) + s.floor) }

func (s *subset) cost() float64 {
	last := len(s.chosen)
	cost := s.misfit(s.swept.At(last, last))
	for _, j := range s.terms() {
		cost += s.prices[j]
	}
	return cost
}

// change is what the cost would gain by taking out one column and taking in another. Either may be -1, for none.
func (s *subset) change(out, in int) float64 {
	last, at := len(s.chosen), s.swept.At
	residual, price := at(last, last), 0.0
	if out >= 0 {
		residual, price = residual-at(out, last)*at(out, last)/at(out, out), -s.prices[out]
	}
	if in >= 0 {
		own, shared := at(in, in), at(in, last)
		if out >= 0 {
			own, shared = own-at(in, out)*at(in, out)/at(out, out), shared-at(in, out)*at(out, last)/at(out, out)
		}
		if !(own > dependent) {
			return math.Inf(1)
		}
		residual, price = residual-shared*shared/own, price+s.prices[in]
	}
	return s.misfit(residual) - s.misfit(at(last, last)) + price
}

// step makes the best of some changes if that alters the cost by less than a limit, and reports whether it did.
func (s *subset) step(outs, ins []int, limit float64) bool {
	best := [2]int{-1, -1}
	for _, out := range outs {
		for _, in := range ins {
			if out != in && (in < 0 || !s.chosen[in]) {
				if change := s.change(out, in); change < limit {
					best, limit = [2]int{out, in}, change
				}
			}
		}
	}
	for _, j := range best {
		if j >= 0 {
			s.toggle(j)
		}
	}
	return best != [2]int{-1, -1}
}

func (s *subset) all() []int { return plugins.Positions(len(s.chosen)) }

// improve adds, drops and swaps single columns for as long as that lowers the cost.
func (s *subset) improve() *subset {
	ins := append(s.all(), -1)
	for tries := 4 * len(ins); tries > 0 && s.step(append(s.terms(), -1), ins, -1e-9); tries-- {
	}
	return s
}

// with takes in those of some columns that are independent.
func (s *subset) with(terms []int) *subset {
	for _, j := range terms {
		s.step([]int{-1}, []int{j}, math.Inf(1))
	}
	return s
}

// best searches from each size on a path that adds columns one by one, and then drops them again. Terms
// that help only together are found on the way down, and swaps mend the early choices of the way up.
func (s *subset) best() *subset {
	const longest = 16
	none, path, best := []int{-1}, s.clone(), s.clone().improve()
	consider := func() {
		if terms := path.terms(); len(terms) <= longest || path.cost() < best.cost() {
			if other := s.clone().with(terms).improve(); other.cost() < best.cost()-1e-9 {
				best = other
			}
		}
	}
	for path.step(none, path.all(), math.Inf(1)) {
		consider()
	}
	for path.step(path.terms(), none, math.Inf(1)) {
		consider()
	}
	return best
}
