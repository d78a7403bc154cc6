package navierstokes

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// recorder moves a flow to the centres of the cells, and writes it and what is derived from it into the result.
type recorder struct {
	*system
	out *solution.Solution
	// cells lists the cells in the result's order, in which steps are the distances between neighbours. wet marks those that are not masked.
	cells []node
	steps []int
	wet   []bool
	// known holds the fields, and their derivatives and integrals as they are needed, at the current time.
	known    map[sym.Expr][]float64
	formulas map[sym.Expr]*formula
	surface  []patch
	// cutOf finds a cut by its unknown and the slot beyond it.
	cutOf map[[2]int]cut
}

func newRecorder(s *system, out *solution.Solution) *recorder {
	r := &recorder{system: s, out: out, steps: make([]int, len(s.axes)), formulas: map[sym.Expr]*formula{}, cutOf: map[[2]int]cut{}}
	s.each(len(s.axes), 0, func(cell node) {
		r.cells, r.wet = append(r.cells, cell), append(r.wet, s.isUnknown(cell) && s.fluid(s.position(cell)))
	})
	for _, c := range s.cuts {
		r.cutOf[[2]int{c.unknown, c.neighbour}] = c
	}
	step := 1
	for i, a := range slices.Backward(s.axes) {
		r.steps[i], step = step, step*a.cells
	}
	return r
}

// centred is the value of a field at the centre of a cell, which may be in the rim.
func (r *recorder) centred(field int, cell node) float64 {
	if field == len(r.axes) {
		return r.state[r.slot(cell)]
	}
	a, i := r.axes[field], cell.index[field]
	low, high := r.across(field, cell)
	return low + (high-low)*(a.at(centre, i)-a.at(face, i))*a.at(perWidth, i)
}

// across gives a component at a cell's two faces. Where a wall cuts one off, the fluid's velocity is continued through the wall.
func (r *recorder) across(c int, cell node) (low, high float64) {
	first := r.slot(cell.of(c))
	second := first + r.axes[c].stride
	low, high = r.state[first], r.state[second]
	if len(r.cuts) > 0 {
		if cut, ok := r.cutOf[[2]int{r.unknownAt(cell.of(c)), second}]; ok {
			high = low + (r.state[cut.wall]-low)/cut.share
		} else if cut, ok := r.cutOf[[2]int{r.unknownAt(cell.of(c).moved(c, 1)), first}]; ok {
			low = high + (r.state[cut.wall]-high)/cut.share
		}
	}
	return low, high
}

func (r *recorder) perCell(values []float64, value func(k int, cell node) float64) []float64 {
	r.share(len(r.cells), 1, func(from, to int) {
		for k := from; k < to; k++ {
			if values[k] = math.NaN(); r.wet[k] {
				values[k] = value(k, r.cells[k])
			}
		}
	})
	return values
}

// record writes the unknowns x, at the system's time, as one of the output times.
func (r *recorder) record(index int, x []float64) error {
	r.removeImbalance(x[r.speeds:]) // a closed body of fluid has a mean pressure of zero, unless its level is given
	r.spread(x)
	r.known = map[sym.Expr][]float64{}
	for c, field := range r.fields {
		r.known[field] = r.perCell(r.out.Slice(field.Name(), r.index, index), func(_ int, cell node) float64 { return r.centred(c, cell) })
	}
	if err := r.setLevel(r.known[r.pressure()]); err != nil {
		return err
	}
	for _, side := range r.Domain.Faces() {
		if side.Axis != dsl.Shaped {
			r.recordSide(index, side)
		}
	}
	for _, name := range solution.Outputs(r.Problem)[len(r.fields):] {
		values, err := r.derive(name, r.expand(sym.Var(name)))
		if err != nil {
			return err
		}
		if to := r.out.Slice(name, r.index, index); len(to) == 1 {
			to[0] = values[0]
		} else {
			r.scatter(to, values)
		}
	}
	return nil
}

func (r *recorder) recordSide(index int, side dsl.Face) {
	edge, outward := 1, -1
	if side.High {
		edge, outward = r.axes[side.Axis].cells, 1
	}
	for c, field := range r.velocity() {
		values := r.out.Face(field.Name(), r.index, index, side)[:0]
		for k, cell := range r.cells {
			if cell.index[side.Axis] != edge {
				continue
			}
			value := r.state[r.slot(cell.of(c).moved(side.Axis, max(outward, 0)))]
			if c != side.Axis {
				value = r.centred(c, cell.moved(side.Axis, outward))
			}
			if !r.wet[k] {
				value = math.NaN()
			}
			values = append(values, value)
		}
	}
}

// setLevel shifts the pressure to meet its pin, or else on average what is given of it on closed sides.
func (r *recorder) setLevel(pressure []float64) error {
	pins := r.gauges
	if r.pin != nil {
		pins = []pin{*r.pin}
	}
	shift := 0.0
	for _, pin := range pins {
		var p point
		copy(p[:], pin.at)
		wanted, err := r.at("the pressure", pin.value, p, r.time)
		if err != nil {
			return err
		}
		shift += (wanted - r.near(pressure, p)) / float64(len(pins))
	}
	if !r.levelIsSet {
		for k := range pressure {
			pressure[k] += shift
		}
	}
	return nil
}

// near extends values from the nearest wet cell to a point, along their slopes.
func (r *recorder) near(values []float64, p point) float64 {
	nearest := 0
	for axis, centres := range r.out.Space {
		i, _ := slices.BinarySearch(centres, p[axis])
		if i == len(centres) || i > 0 && p[axis]-centres[i-1] < centres[i]-p[axis] {
			i--
		}
		nearest += i * r.steps[axis]
	}
	if least := math.Inf(1); !r.wet[nearest] {
		for k, cell := range r.cells {
			q := r.position(cell)
			if distance := math.Hypot(math.Hypot(q[0]-p[0], q[1]-p[1]), q[2]-p[2]); r.wet[k] && distance < least {
				nearest, least = k, distance
			}
		}
	}
	value := values[nearest]
	for axis := range r.axes {
		value += r.slope(values, nearest, axis) * (p[axis] - r.position(r.cells[nearest])[axis])
	}
	return value
}
