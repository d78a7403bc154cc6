package solution

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
)

// edge is a face that lies beyond the last node of an axis.
type edge struct {
	axis int
	high bool
	at   float64
	// given is nil if the solver gave no values on it.
	given *plugins.Variable
}

// extend adds a node on each edge that some place lies near, to the axes and to the values over them.
func extend(values []float64, axes []*axis, edges []edge) []float64 {
	edges = slices.DeleteFunc(edges, func(e edge) bool { return !axes[e.axis].reaches(e.high) })
	if len(edges) == 0 {
		return values
	}
	cells, shape, shift := make([]int, len(axes)), make([]int, len(axes)), make([]int, len(axes))
	for i, a := range axes {
		cells[i], shape[i] = a.size, a.size
	}
	for _, e := range edges {
		a := axes[e.axis]
		if shape[e.axis]++; e.high {
			a.nodes = append(slices.Clip(a.nodes), e.at)
		} else {
			a.nodes, shift[e.axis] = append([]float64{e.at}, a.nodes...), 1
		}
		a.size++
	}
	wide, last := make([]float64, plugins.SizeOf(shape)), len(axes)-1
	for row := range plugins.SizeOf(cells[:last]) {
		at, rest := shift[last], row
		for i := last - 1; i >= 0; i-- {
			at, rest = at+(rest%cells[i]+shift[i])*plugins.SizeOf(shape[i+1:]), rest/cells[i]
		}
		copy(wide[at:], values[row*cells[last]:][:cells[last]])
	}
	// Each edge is filled in full. Where two meet, the later one finds the earlier one's values and overwrites the corner.
	for _, e := range edges {
		e.fill(wide, axes[e.axis].nodes, cells, shape, shift)
	}
	return wide
}

func (e edge) fill(wide, nodes []float64, cells, shape, shift []int) {
	stride, node, inward := plugins.SizeOf(shape[e.axis+1:]), 0, 1
	if e.high {
		node, inward = len(nodes)-1, -1
	}
	step, strides := inward*stride, make([]int, len(shape))
	for i := range strides {
		strides[i] = plugins.SizeOf(shape[i+1:])
	}
	for point := range len(wide) / len(nodes) {
		at := (point/stride*len(nodes)+node)*stride + point%stride
		if e.given != nil {
			// Beyond the given values, at a corner, the step from the cell to the face is that of the nearest one.
			entry, nearest := 0, node*stride
			for i := range shape {
				if i != e.axis {
					cell := min(max(at/strides[i]%shape[i]-shift[i], 0), cells[i]-1)
					entry, nearest = entry*cells[i]+cell, nearest+(cell+shift[i])*strides[i]
				}
			}
			if wide[at] = e.given.Values[entry]; nearest != at {
				wide[at] += wide[at+step] - wide[nearest+step]
			}
			if !math.IsNaN(wide[at]) {
				continue
			}
		}
		wide[at] = wide[at+step]
		if cells[e.axis] < 3 {
			continue
		}
		// The slope is continued only as far as the next one bears it out, so that a front is not carried past its foot.
		x := func(i int) float64 { return nodes[node+i*inward] }
		near, far := (wide[at+step]-wide[at+2*step])/(x(1)-x(2)), (wide[at+2*step]-wide[at+3*step])/(x(2)-x(3))
		if near*far > 0 {
			slope := near + (near-far)/(x(1)-x(3))*(x(0)-x(2))
			if limit := 2 * min(math.Abs(near), math.Abs(far)); slope*near > 0 {
				wide[at] += math.Copysign(min(math.Abs(slope), limit), near) * (x(0) - x(1))
			}
		}
	}
}
