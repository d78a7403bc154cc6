package finitevolume

import "slices"

// term is a weight on one entry of a state.
type term struct {
	index  int32
	weight float64
}

// combination is a linear function of a state, and of the unknowns that a wall's conditions settle.
type combination struct {
	terms []term
	free  []float64
}

func dot(terms []term, state []float64) (sum float64) {
	for _, t := range terms {
		sum += t.weight * state[t.index]
	}
	return sum
}

// scatter is the transpose of dot.
func scatter(terms []term, amount float64, state []float64) {
	for _, t := range terms {
		state[t.index] += t.weight * amount
	}
}

func (c combination) value(state, free []float64) float64 {
	sum := dot(c.terms, state)
	for i, weight := range c.free {
		sum += weight * free[i]
	}
	return sum
}

// addTerms adds a multiple of some terms to others, keeping one for each entry.
func addTerms(to []term, factor float64, terms []term) []term {
	for _, t := range terms {
		if i := slices.IndexFunc(to, func(other term) bool { return other.index == t.index }); i >= 0 {
			to[i].weight += factor * t.weight
		} else {
			to = append(to, term{t.index, factor * t.weight})
		}
	}
	return to
}

// polynomial has its coefficients in rising order.
type polynomial []float64

// timesRoot is p(s) times (s - root)/scale.
func (p polynomial) timesRoot(root, scale float64) polynomial {
	product := make(polynomial, len(p)+1)
	for k, c := range p {
		product[k] -= c * root / scale
		product[k+1] += c / scale
	}
	return product
}

func (p polynomial) derivative(order int, s float64) (sum float64) {
	for k := len(p) - 1; k >= order; k-- {
		c := p[k]
		for i := range order {
			c *= float64(k - i)
		}
		sum = sum*s + c
	}
	return sum
}

// profile is a field along the line through a wall, as a polynomial of the
// distance from the cell's centre, in cell widths outwards. It passes through
// some cells, and has one free coefficient for each condition that it must meet.
type profile struct {
	// cells is how many it passes through, and firstFree the position of its free coefficients among the wall's.
	cells, conditions, firstFree int
}

// newProfile is a line for equations of up to second order, which keeps their matrices symmetric, and a cubic for others.
func newProfile(w *wall, order, conditions, firstFree int) profile {
	coefficients := 2
	if order > 2 {
		coefficients = 4
	}
	return profile{min(coefficients-conditions, len(w.inward)), conditions, firstFree}
}

// derivative is the profile's derivative of some order along the axis, at a distance s. origin is where the field's cells begin in a state.
func (p profile) derivative(w *wall, origin, order int, s, width float64) (c combination) {
	scale := 1.0
	for range order {
		scale *= float64(w.side) / width
	}
	vanishing := polynomial{1}
	for i, cell := range w.inward[:p.cells] {
		lagrange := polynomial{1}
		for other := range p.cells {
			if other != i {
				lagrange = lagrange.timesRoot(float64(-other), float64(other-i))
			}
		}
		c.terms = append(c.terms, term{int32(origin + cell), scale * lagrange.derivative(order, s)})
		vanishing = vanishing.timesRoot(float64(-i), 1)
	}
	c.free = make([]float64, p.firstFree+p.conditions)
	for i := range p.conditions {
		c.free[p.firstFree+i] = scale * vanishing.derivative(order, s)
		vanishing = vanishing.timesRoot(0, 1)
	}
	return c
}

// differenced is the derivative of some terms along an axis, by central differences or, beside a wall, one-sided ones.
func (m *mesh) differenced(terms []term, origin, axis int) (result []term) {
	for _, t := range terms {
		cell := int(t.index) - origin
		weights := map[int]float64{-1: -0.5, 1: 0.5}
		for _, side := range []int{-1, 1} {
			if _, ok := m.neighbour(cell, offset{}.moved(axis, side)); ok {
				continue
			}
			s := float64(side)
			if weights = nil; m.has(cell, axis, -side) {
				weights = map[int]float64{0: s, -side: -s}
			}
			if weights != nil && m.has(cell, axis, -2*side) {
				weights = map[int]float64{0: 1.5 * s, -side: -2 * s, -2 * side: 0.5 * s}
			}
		}
		for by := -2; by <= 2; by++ {
			if other, _ := m.neighbour(cell, offset{}.moved(axis, by)); weights[by] != 0 {
				result = addTerms(result, t.weight/m.widths[axis], []term{{int32(origin + other), weights[by]}})
			}
		}
	}
	return result
}

func (m *mesh) has(cell, axis, by int) bool {
	_, ok := m.neighbour(cell, offset{}.moved(axis, by))
	return ok
}
