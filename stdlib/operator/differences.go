package operator

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// The number of points that an axis may have, where there are equations.
const fewestPoints, mostPoints = 6, 4096

// ruler is an axis of the grid, in the units of the domain.
type ruler struct {
	dsl.Axis
	line
}

// index is where a value of the coordinate lies, counted in points.
func (r ruler) index(value float64) float64 {
	at := (value - r.first) / r.step
	if half := math.Round(2*at) / 2; math.Abs(at-half) < unevenness {
		return half
	}
	return at
}

// place is the coordinate at a place counted in points, kept within the domain, beyond which expressions may have no value.
func (r ruler) place(at float64) float64 {
	if r.Periodic {
		return r.Low + math.Mod(r.first+r.step*at-r.Low+r.Length(), r.Length())
	}
	return min(max(r.first+r.step*at, r.Low), r.High)
}

// stencil gives the weights of some points, from the first on, in a derivative at a place counted in points.
// It is centred and of second order or, near an end, one-sided and at least that.
func (r ruler) stencil(at float64, order int) (first int, weights []float64) {
	width := order + 1
	if onPoint := at == math.Round(at); onPoint == (width%2 == 0) {
		width++
	}
	if first = int(math.Round(at - float64(width-1)/2)); !r.Periodic && (first < 0 || first+width > r.count) {
		width = min(max(order+2, 3), r.count)
		first = min(max(first, 0), r.count-width)
	}
	for j := range width {
		series := make([]float64, width) // of Lagrange's polynomial, about the place
		series[0] = math.Gamma(float64(order+1)) / math.Pow(r.step, float64(order))
		for k := range width {
			for power := width - 1; power >= 0 && k != j; power-- {
				if series[power] *= at - float64(first+k); power > 0 {
					series[power] += series[power-1]
				}
				series[power] /= float64(j - k)
			}
		}
		weights = append(weights, series[order])
	}
	return first, weights
}

// sites is a grid of places, listed for each axis and counted in points.
type sites [][]float64

func run(first float64, count int) (places []float64) {
	for i := range count {
		places = append(places, first+float64(i))
	}
	return places
}

func (s sites) count() int {
	count := 1
	for _, places := range s {
		count *= len(places)
	}
	return count
}

func (s sites) shifted(axis int, by float64) sites {
	s = slices.Clone(s)
	s[axis] = run(s[axis][0]+by, len(s[axis]))
	return s
}

// physics writes a problem into a network, by finite differences on its grid.
type physics struct {
	*network
	problem    *dsl.Problem
	rulers     []ruler
	conditions []condition
}

// newPhysics gives nil for no problem.
func newPhysics(n *network, p *dsl.Problem) (*physics, error) {
	if p == nil {
		return nil, nil
	}
	ph, domain := &physics{network: n, problem: p}, bind.Domain(p)
	for _, a := range n.Axes {
		coordinate := coordinateOf(n.data.bound, a.Name)
		if coordinate == nil {
			return nil, dsl.Errorf("data", "the equations need to know where the points are, and %s has no coordinate", a.Name)
		}
		coordinate, err := coordinate.In(domain.Units[a.Name])
		if err != nil {
			return nil, dsl.Errorf("data", "%v", err)
		}
		r := ruler{Axis: domain.Axes()[slices.Index(domain.Coordinates(), a.Name)]}
		if r.line, err = lineOf(coordinate); err != nil {
			return nil, err
		}
		low, high := min(r.index(r.Low), r.index(r.High)), max(r.index(r.Low), r.index(r.High))
		if r.count < fewestPoints || r.count > mostPoints {
			return nil, dsl.Errorf("data", "equations need from %d to %d points along %s, and the data has %d", fewestPoints, mostPoints, a.Name, r.count)
		} else if low < -1 || low > 0 || high > float64(r.count) || high < float64(r.count-1) || r.Periodic && math.Abs(high-low-float64(r.count)) > 0.5 {
			return nil, dsl.Errorf("data", "%s runs from %s to %s, and must fill the domain's %g to %g to within a cell, without repeating a periodic point", a.Name, coordinate.Label(0), coordinate.Label(r.count-1), r.Low, r.High)
		}
		ph.rulers = append(ph.rulers, r)
	}
	ph.conditions = slices.DeleteFunc(conditionsOf(p), func(c condition) bool { return c.term == "initial" && ph.axisOf(dsl.TimeAxis) < 0 })
	return ph, nil
}

func (ph *physics) axisOf(name string) int {
	return slices.IndexFunc(ph.rulers, func(r ruler) bool { return r.Name == name })
}

// sitesOf is where a condition is checked.
func (ph *physics) sitesOf(c condition) (s sites) {
	for _, r := range ph.rulers {
		if value, fixed := c.at[r.Name]; fixed {
			s = append(s, []float64{r.index(value)})
		} else {
			s = append(s, run(0, r.count))
		}
	}
	return s
}

// variable is a scaled column. An input's value is held beyond its outermost points.
type variable struct {
	column sym.Expr
	scaler
	input bool
}

// variablesOf names the inputs and some outputs, by position. An output takes the place of its state.
func (c *config) variablesOf(inputs, outputs []sym.Expr) map[string]variable {
	all := map[string]variable{}
	for i, column := range inputs {
		all[c.Inputs[i].Name] = variable{column, c.InputScales[i], true}
	}
	for o, column := range outputs {
		all[c.Outputs[o].Name] = variable{column, c.OutputScales[o], false}
	}
	return all
}

// jet reads a variable, or a derivative of it, at some sites.
func (ph *physics) jet(v variable, along []string, s sites) sym.Expr {
	taps := once(ph.network, func() *field.Sparse {
		var maps alongAxes
		for i, r := range ph.rulers {
			m, order := axisMap{rows: len(s[i]), points: r.count}, sym.OrderAlong(along, r.Name)
			for row, at := range s[i] {
				if v.input && order == 0 && !r.Periodic {
					at = min(max(at, 0), float64(r.count-1))
				}
				first, weights := r.stencil(at, order)
				for j, weight := range weights {
					m.taps = append(m.taps, field.Tap{To: row, From: wrapped(first+j, r.count), Weight: weight})
				}
			}
			maps = append(maps, m)
		}
		return maps.sparse()
	}, "jet", v.input, along, s, ph.rulers)
	if along != nil {
		v.Mean = 0
	}
	return v.undo(ph.Sum(field.Gather(taps, v.column)))
}

// over has a value for each site, from its place along each axis.
func (s sites) over(value func(index []int) float64) []float64 {
	values, index := make([]float64, s.count()), make([]int, len(s))
	for at := range values {
		rest := at
		for i, places := range slices.Backward(s) {
			index[i], rest = rest%len(places), rest/len(places)
		}
		values[at] = value(index)
	}
	return values
}

// at evaluates an expression at some sites. What stands inside a derivative is taken half a cell to each side, as a
// flux across that axis, so that conservative forms stay so.
func (ph *physics) at(e sym.Expr, variables map[string]variable, s sites, across int) sym.Expr {
	mentions := func(e sym.Expr, input bool) bool {
		return slices.ContainsFunc(sym.Names(e), func(name string) bool {
			v, ok := variables[name]
			return ok && v.input == input && ph.axisOf(name) < 0
		})
	}
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		base, along := sym.Jet(e)
		switch {
		case e.Op() == sym.OpVar && ph.axisOf(e.Name()) >= 0:
			axis := ph.axisOf(e.Name())
			r := ph.rulers[axis]
			return ph.Constant(1, s.over(func(index []int) float64 { return r.place(s[axis][index[axis]]) })), true
		case e.Op() == sym.OpDeriv && !mentions(e, true) && !mentions(e, false):
			return ph.at(sym.Expand(e), variables, s, -1), true
		case base.Op() == sym.OpVar:
			return ph.jet(variables[base.Name()], along, s), true
		case e.Op() == sym.OpDeriv:
			axis := ph.axisOf(e.Name())
			rise := sym.Sub(ph.at(e.Arg(0), variables, s.shifted(axis, 0.5), axis), ph.at(e.Arg(0), variables, s.shifted(axis, -0.5), axis))
			return sym.Scale(1/ph.rulers[axis].step, rise), true
		case e.Op() != sym.OpMul || across < 0 || s[across][0] == math.Round(s[across][0]):
			return e, false
		}
		for side, factor := range e.Args() {
			// A conductivity from data is the harmonic mean of the two cells', as in the solver.
			if other := e.Arg(1 - side); mentions(factor, true) && !mentions(factor, false) && mentions(other, false) &&
				slices.ContainsFunc(sym.Leaves(other), func(leaf sym.Expr) bool { return leaf.Op() == sym.OpDeriv }) {
				low, high := ph.at(factor, variables, s.shifted(across, -0.5), -1), ph.at(factor, variables, s.shifted(across, 0.5), -1)
				product, mean := sym.Mul(low, high), sym.Scale(0.5, sym.Add(low, high))
				return sym.Mul(ph.Keep(sym.Where(sym.Less(sym.Zero, product), sym.Div(product, mean), mean)), ph.at(other, variables, s, across)), true
			}
		}
		return e, false
	})
}
