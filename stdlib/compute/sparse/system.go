package sparse

import (
	"errors"
	"math"

	"github.com/thalweg/thalweg/stdlib/compute"
)

// system is the caller's matrix as the methods see it: with its rows scaled, and made regular.
type system struct {
	Matrix
	pool     *compute.Pool
	fields   int
	diagonal []int32
	scale    []float64
	// fixed marks the rows that hold only a diagonal. They are solved first, so that their columns play no part.
	fixed []bool
	// pins are what was added to one diagonal of each region whose level the equations leave free.
	pins []pin
	// dominant says that every diagonal clearly outweighs the rest of its row.
	dominant, symmetric bool
	// region names, for each unknown, the first of those of its field that it is joined to.
	region []int32
}

type pin struct {
	row    int
	weight float64
}

// dominance is the share of its diagonal that the rest of a row may reach for relaxation alone to be quickest.
const dominance = 0.9

// load takes new values. It returns the mean relative change of the rows.
func (s *system) load(a *Matrix, balance bool) (changed float64, err error) {
	weak := total(s.pool, a.N, func(from, to int) (weak float64) {
		for i := from; i < to; i++ {
			_, values := a.row(i)
			sum, diagonal := 0.0, a.Values[s.diagonal[i]]
			for _, v := range values {
				sum += math.Abs(v)
			}
			s.fixed[i] = sum == math.Abs(diagonal) && sum > 0 && nonzeros(values) == 1
			s.scale[i] = unitScale(diagonal, values)
			if sum >= (1+dominance)*math.Abs(diagonal) {
				weak++
			}
			weak += sum * 0 // NaN unless the row is finite
		}
		return weak
	})
	if math.IsNaN(weak) {
		return 0, errors.New("the matrix holds a value that is not finite")
	}
	s.dominant, s.symmetric, s.pins = weak == 0, false, s.pins[:0]
	if !s.dominant {
		if balance {
			s.balance(a)
		} else {
			s.join(a, nil)
		}
		s.findPins(a)
	}
	changed = total(s.pool, a.N, func(from, to int) (changed float64) {
		for i := from; i < to; i++ {
			_, values := a.row(i)
			kept := s.Values[a.RowStart[i]:][:len(values)]
			change, size := 0.0, 0.0
			for k, v := range values {
				v *= s.scale[i]
				change, size = change+math.Abs(v-kept[k]), size+math.Abs(v)
				kept[k] = v
			}
			changed += change * reciprocal(size)
		}
		return changed
	})
	for _, p := range s.pins {
		s.Values[s.diagonal[p.row]] += p.weight
	}
	return changed / float64(a.N), nil
}

func nonzeros(values []float64) (count int) {
	for _, v := range values {
		if v != 0 {
			count++
		}
	}
	return count
}

// unitScale makes a row's diagonal positive and its largest entry one.
func unitScale(diagonal float64, values []float64) float64 {
	return math.Copysign(reciprocal(largest(values)), diagonal)
}

// coupled says whether an entry joins two free unknowns of one field.
func (s *system) coupled(i int, j int32, value float64) bool {
	return value != 0 && int(j) != i && !s.fixed[j] && (s.fields == 1 || (i-int(j))%s.fields == 0)
}

// balance scales the rows to be as near to symmetric as it can, since multigrid adds neighbouring rows together.
func (s *system) balance(a *Matrix) {
	given := make([]float64, a.N)
	for i, scale := range s.scale {
		given[i] = math.Copysign(1, scale)
	}
	lopsided := s.asymmetry(a, given)
	if lopsided == 0 {
		s.join(a, nil)
	} else {
		ratios := make([]float64, a.N)
		s.join(a, ratios)
		// Convection too can be scaled away, but only by factors that grow exponentially.
		if s.asymmetry(a, ratios) == 0 && s.spread(a, ratios) <= max(1e6, s.spread(a, given)) {
			given, lopsided = ratios, 0
		} else if s.asymmetry(a, s.scale) < lopsided {
			return
		}
	}
	s.symmetric = lopsided == 0 && s.fields == 1
	s.normalise(given)
	s.scale = given
}

// normalise brings the rows of each region to a mean size of one, whatever their units.
func (s *system) normalise(scale []float64) {
	sums, counts := make([]float64, s.N), make([]int32, s.N)
	for i, region := range s.region {
		sums[region] += scale[i] / s.scale[i]
		counts[region]++
	}
	for i, region := range s.region {
		scale[i] *= float64(counts[region]) / sums[region]
	}
}

// asymmetry adds up how far each scaled entry is from its mirror image, and is zero if only by rounding.
func (s *system) asymmetry(a *Matrix, scale []float64) float64 {
	return total(s.pool, a.N, func(from, to int) (sum float64) {
		for i := from; i < to; i++ {
			cols, values := a.row(i)
			for k, j := range cols {
				if !s.coupled(i, j, values[k]) {
					continue
				}
				v, mirror := values[k]*scale[i], a.at(int(j), i)*scale[j]
				if gap, size := math.Abs(v-mirror), math.Abs(v)+math.Abs(mirror); !(gap < 1e-10*size) {
					sum += gap / size
				}
			}
		}
		return sum
	})
}

// spread is the ratio of the largest scaled diagonal to the smallest.
func (s *system) spread(a *Matrix, scale []float64) float64 {
	least, most := math.Inf(1), 0.0
	for i, place := range s.diagonal {
		if size := a.Values[place] * scale[i]; !s.fixed[i] {
			least, most = min(least, size), max(most, size)
		}
	}
	if least <= 0 {
		return math.Inf(1)
	}
	return most / least
}

// join finds the regions by union and find. If asked, it also finds the row scales that make a spanning tree symmetric.
func (s *system) join(a *Matrix, ratios []float64) {
	s.region = sized(s.region, a.N)
	parent := s.region
	for i := range parent {
		parent[i] = int32(i)
	}
	for i := range ratios {
		ratios[i] = 1
	}
	// find returns i's root, and i's scale relative to the root's. It halves the path as it goes.
	find := func(i int32) (int32, float64) {
		ratio := 1.0
		for ; parent[i] != i; i = parent[i] {
			if ratios != nil {
				ratios[i] *= ratios[parent[i]]
				ratio *= ratios[i]
			}
			parent[i] = parent[parent[i]]
		}
		return i, ratio
	}
	for i := range a.N {
		cols, values := a.row(i)
		for k, j := range cols {
			if parent[j] == parent[i] || !s.coupled(i, j, values[k]) {
				continue
			}
			root, own := find(int32(i))
			other, theirs := find(j)
			if root == other {
				continue
			}
			parent[max(root, other)] = min(root, other)
			if ratios != nil {
				ratio := math.Abs(own * values[k] / (theirs * a.at(int(j), i)))
				if other < root {
					ratio = 1 / ratio
				}
				ratios[max(root, other)] = ratio
			}
		}
	}
	for i, up := range parent {
		if parent[i] = parent[up]; ratios != nil {
			ratios[i] *= ratios[up]
		}
	}
	for i := range ratios {
		ratios[i] = math.Copysign(ratios[i], s.scale[i])
	}
}

// findPins pins each region to which a constant can be added without changing any row, as under pure Neumann conditions.
func (s *system) findPins(a *Matrix) {
	anchored := make([]bool, a.N)
	for i := range a.N {
		cols, values := a.row(i)
		tested := int32(-1)
		for _, j := range cols {
			region := s.region[j]
			if region == tested || anchored[region] {
				continue
			}
			sum, size := 0.0, 0.0
			for k, other := range cols {
				if s.region[other] == region {
					sum, size = sum+values[k], size+math.Abs(values[k])
				}
			}
			tested, anchored[region] = region, math.Abs(sum) > 2e-15*size
		}
	}
	for i, region := range s.region {
		if int(region) == i && !anchored[i] {
			_, values := a.row(i)
			s.pins = append(s.pins, pin{i, 1 / reciprocal(largest(values)*math.Abs(s.scale[i]))})
		}
	}
}

// misfit describes a residual by three norms.
type misfit struct {
	// scaled weighs rows as the methods do, and raw as the caller does. rounding is the least that scaled can be expected to reach.
	scaled, raw, rounding float64
}

// residual sets r to the scaled residual of the caller's system.
func (s *system) residual(r, x, b []float64) misfit {
	rounding := total(s.pool, s.N, func(from, to int) (rounding float64) {
		for i := from; i < to; i++ {
			cols, values := s.row(i)
			sum, size := b[i]*s.scale[i], 0.0
			for k, j := range cols {
				term := values[k] * x[j]
				sum, size = sum-term, size+math.Abs(term)
			}
			if s.fixed[i] {
				sum, size = 0, 0
			}
			r[i], rounding = sum, rounding+size*size
		}
		return rounding
	})
	for _, p := range s.pins {
		r[p.row] += p.weight * x[p.row]
	}
	raw := total(s.pool, s.N, func(from, to int) (raw float64) {
		for i := from; i < to; i++ {
			v := r[i] / s.scale[i]
			raw += v * v
		}
		return raw
	})
	return misfit{math.Sqrt(sharedDot(s.pool, r, r)), math.Sqrt(raw), 0x1p-52 * math.Sqrt(rounding)}
}
