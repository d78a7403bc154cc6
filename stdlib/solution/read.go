package solution

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// read interpolates values over some axes at the axes' places, which broadcast by dimension name.
func read(ctx context.Context, pool *compute.Pool, values []float64, axes []*axis) *plugins.Variable {
	places, shape, rank := make([]*plugins.Variable, len(axes)), make([]int, len(axes)), 0
	for i, a := range axes {
		places[i], shape[i], rank = a.places, a.size, rank+len(a.places.Dims)
	}
	out := &plugins.Variable{}
	if out.Dims, out.Shape = plugins.Dims(places...); len(out.Dims) < rank {
		scattered(ctx, pool, out, values, axes)
		return out
	}
	// The places form a grid, so one axis is done at a time, starting with the one that shrinks the values most.
	order := plugins.Positions(len(axes))
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(places[i].Size()*axes[j].size, places[j].Size()*axes[i].size) })
	for _, i := range order {
		values = axes[i].resample(ctx, pool, values, plugins.SizeOf(shape[:i]), plugins.SizeOf(shape[i+1:]))
		shape[i] = places[i].Size()
	}
	out.Values = values
	return out
}

// resample reads the middle axis of an outer x size x inner array at its places.
func (a *axis) resample(ctx context.Context, pool *compute.Pool, values []float64, outer, inner int) []float64 {
	const chunk = 16
	count := a.places.Size()
	if slices.Equal(a.places.Values, a.nodes) && count == a.size {
		return values
	}
	out := make([]float64, outer*count*inner)
	pool.Do((count+chunk-1)/chunk, func(_, task int) {
		stencils := make([]stencil, min(chunk, count-task*chunk))
		for i := range stencils {
			a.locate(&stencils[i], task*chunk+i)
		}
		for o := 0; o < outer && (o%64 > 0 || ctx.Err() == nil); o++ {
			for i := range stencils {
				stencils[i].rows(out[(o*count+task*chunk+i)*inner:][:inner], values[o*a.size*inner:])
			}
		}
	})
	return out
}

// rows combines whole rows of values, each as long as out, which starts as zeros.
func (s *stencil) rows(out, values []float64) {
	width := len(out)
	switch {
	case s.count == 1:
		copy(out, values[s.positions[0]*width:])
	case s.count == 0 && width == 1:
		out[0] = floats.Dot(s.series, values[:len(s.series)])
	case s.count == 0:
		for i, weight := range s.series {
			floats.AddScaled(out, weight, values[i*width:][:width])
		}
	default:
		var f [4]float64
		for j := range out {
			for i, position := range s.positions[:s.count] {
				f[i] = values[position*width+j]
			}
			out[j] = s.blend(&f)
		}
	}
}

func scattered(ctx context.Context, pool *compute.Pool, out *plugins.Variable, values []float64, axes []*axis) {
	const chunk = 256
	out.Values = make([]float64, out.Size())
	strides, steps, stride := make([]int, len(axes)), make([][]int, len(axes)), 1
	for i, a := range slices.Backward(axes) {
		strides[i], steps[i], stride = stride, layout.Strides(a.places, out.Dims), stride*a.size
	}
	pool.Do((len(out.Values)+chunk-1)/chunk, func(_, task int) {
		if ctx.Err() != nil {
			return
		}
		stencils, located := make([]stencil, len(axes)), slices.Repeat([]int{-1}, len(axes))
		for at := task * chunk; at < min((task+1)*chunk, len(out.Values)); at++ {
			for i, a := range axes {
				place, rest := 0, at
				for dim, length := range slices.Backward(out.Shape) {
					place, rest = place+rest%length*steps[i][dim], rest/length
				}
				if place != located[i] {
					a.locate(&stencils[i], place)
					located[i] = place
				}
			}
			out.Values[at] = point(values, stencils, strides)
		}
	})
}

func point(values []float64, stencils []stencil, strides []int) float64 {
	if len(stencils) == 0 {
		return values[0]
	}
	s, stride, sum := &stencils[0], strides[0], 0.0
	stencils, strides = stencils[1:], strides[1:]
	switch {
	case s.count == 1:
		return point(values[s.positions[0]*stride:], stencils, strides)
	case s.count == 0 && len(stencils) == 0:
		return floats.Dot(s.series, values[:len(s.series)])
	case s.count == 0:
		for i, weight := range s.series {
			sum += weight * point(values[i*stride:], stencils, strides)
		}
		return sum
	}
	var f [4]float64
	for i, position := range s.positions[:s.count] {
		f[i] = point(values[position*stride:], stencils, strides)
	}
	return s.blend(&f)
}
