package bind

import (
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// Sample reads one member's parameter, or its derivative along some coordinates, at scattered points. at has a column
// for each of the domain's axes. A column of one value serves every point, and one that the parameter does not vary along may be empty.
func (d *Data) Sample(name string, member int, at [][]float64, along ...string) ([]float64, error) {
	t, values, err := d.open(name, member, along)
	if err != nil {
		return nil, err
	}
	count := 1
	for _, column := range at {
		count = max(count, len(column))
	}
	out, point, stencils := make([]float64, count), make([]float64, len(at)), make([]interpolate.Stencil, len(at))
	for i := range out {
		for axis, column := range at {
			if len(column) == 0 {
				continue
			}
			place := column[min(i, len(column)-1)]
			if t.axes[axis] != nil && (i == 0 || place != point[axis]) {
				if stencils[axis], err = t.axes[axis].Stencil(place); err != nil {
					return nil, t.blame(err)
				}
			}
			point[axis] = place
		}
		if out[i] = blend(values, stencils, t.strides); is.NotFinite(out[i]) {
			return nil, d.gap(t, member, point)
		}
	}
	return out, nil
}

func (d *Data) gap(t *table, member int, point []float64) error {
	place := ""
	if slices.Contains(t.Along, true) {
		place = " at or beside " + Where(d.domain, point...)
	}
	return t.blame(fmt.Errorf(`it has a gap%s%s, where the equations need a value. Fill it, with fill in data "derive"`, place, d.Member(member)))
}

func blend(values []float64, stencils []interpolate.Stencil, strides []int) float64 {
	for i, s := range stencils {
		if s.Weight != 0 {
			below := blend(values[s.Below*strides[i]:], stencils[i+1:], strides[i+1:])
			return below + s.Weight*(blend(values[s.Above*strides[i]:], stencils[i+1:], strides[i+1:])-below)
		}
		values = values[s.Below*strides[i]:]
	}
	return values[0]
}

// OnGrid is Sample on the tensor grid of some values along each of the domain's axes, in row-major order.
// An empty axis counts as one point. Where the grid meets the data's own, the values are exactly the data's.
func (d *Data) OnGrid(name string, member int, axes [][]float64, along ...string) ([]float64, error) {
	out, t, err := d.onGrid(name, member, axes, along, false)
	if at := slices.IndexFunc(out, is.NotFinite); at >= 0 {
		point := make([]float64, len(axes))
		for i, places := range slices.Backward(axes) {
			if len(places) > 0 {
				point[i], at = places[at%len(places)], at/len(places)
			}
		}
		return nil, d.gap(t, member, point)
	}
	return out, err
}

// OnGridWithGaps is OnGrid for a grid of which only a part is needed. It gives NaN at gaps and beyond the data's cells.
func (d *Data) OnGridWithGaps(name string, member int, axes [][]float64, along ...string) ([]float64, error) {
	out, _, err := d.onGrid(name, member, axes, along, true)
	return out, err
}

// sweep is one axis of a grid that is being read.
type sweep struct {
	stencils []interpolate.Stencil
	stride   int
	scratch  []float64
}

func (d *Data) onGrid(name string, member int, axes [][]float64, along []string, lenient bool) ([]float64, *table, error) {
	t, values, err := d.open(name, member, along)
	if err != nil {
		return nil, nil, err
	}
	sweeps, size := []sweep{{stencils: make([]interpolate.Stencil, 1)}}, 1
	for i, places := range axes {
		s := sweep{stencils: make([]interpolate.Stencil, max(len(places), 1)), stride: t.strides[i]}
		if t.axes[i] != nil {
			for j, place := range places {
				if s.stencils[j], err = t.axes[i].Stencil(place); err != nil {
					if !lenient {
						return nil, nil, t.blame(err)
					}
					s.stencils[j].Weight = math.NaN()
				}
			}
		}
		// Axes of one point go first, which changes no order and leaves the longest loop innermost.
		if size *= len(s.stencils); len(s.stencils) == 1 {
			sweeps = slices.Insert(sweeps, 0, s)
		} else {
			sweeps = append(sweeps, s)
		}
	}
	out := make([]float64, size)
	fill(out, values, sweeps)
	return out, t, nil
}

func fill(out, values []float64, sweeps []sweep) {
	w := &sweeps[0]
	if len(sweeps) == 1 {
		for i, s := range w.stencils {
			if out[i] = values[s.Below*w.stride]; s.Weight != 0 {
				out[i] += s.Weight * (values[s.Above*w.stride] - out[i])
			}
		}
		return
	}
	block := len(out) / len(w.stencils)
	for i, s := range w.stencils {
		part := out[i*block:][:block]
		if i > 0 && s == w.stencils[i-1] {
			copy(part, out[(i-1)*block:])
			continue
		}
		if fill(part, values[s.Below*w.stride:], sweeps[1:]); s.Weight == 0 {
			continue
		}
		if w.scratch == nil {
			w.scratch = make([]float64, block)
		}
		fill(w.scratch, values[s.Above*w.stride:], sweeps[1:])
		for j, above := range w.scratch {
			part[j] += s.Weight * (above - part[j])
		}
	}
}
