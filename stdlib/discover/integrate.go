package discover

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

const (
	// blocks is how many stretches the data is cut into, for the ensemble to resample.
	blocks = 24
	// usualRows is about the most windows of one size. More would overlap or repeat each other for little gain.
	usualRows = 8000
)

// scale is the columns integrated over all the windows of one size, reduced to the sums of their products.
type scale struct {
	// grams has those sums for each block.
	grams []*mat.Dense
	// gram is their total, and noise what the noise in the data is expected to add to that.
	gram, noise *mat.Dense
	// independent is about how many of the windows have independent errors.
	independent float64
}

// ladder lists the sizes of window, as reaches along time and space. Each is twice as wide as the one before.
func (p *problem) ladder(records []*record) (sizes [][]int) {
	longest := make([]int, len(p.axes()))
	for _, r := range records {
		for j, length := range r.shape() {
			longest[j] = max(longest[j], length)
		}
	}
	if p.settings.Text("form") == strong {
		return [][]int{slices.Repeat([]int{leastReach}, len(longest))}
	}
	const widest = 1024
	for inTime := leastReach; inTime == leastReach || 3*inTime < longest[0] && inTime <= widest; inTime *= 2 {
		for inSpace := leastReach; inSpace == leastReach || len(p.space) > 0 && 3*inSpace < slices.Max(longest[1:]); inSpace *= 2 {
			reaches := []int{inTime}
			for _, length := range longest[1:] {
				reaches = append(reaches, min(inSpace, max(leastReach, length/3)))
			}
			sizes = append(sizes, reaches)
		}
	}
	return sizes
}

// integrate applies every size of window to every column.
func (p *problem) integrate(ctx context.Context, pool *compute.Pool, records []*record, noise []float64) (scales []*scale, err error) {
	samples, err := p.sample(ctx, pool, records, noise)
	if err != nil {
		return nil, err
	}
	in := &integration{sampled: samples, columns: p.columns(), records: records, styles: make([]style, len(p.axes()))}
	for _, column := range in.columns {
		in.innerOf = append(in.innerOf, slices.Index(samples.inners, column.inner))
		for j := range in.styles {
			if in.styles[j].orders = max(in.styles[j].orders, column.orders[j]); p.settings.Text("form") == weak {
				in.styles[j].power = max(in.styles[j].orders, 2) + 3
			}
		}
	}
	for _, reaches := range p.ladder(records) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if s := in.at(pool, reaches); s != nil {
			scales = append(scales, s)
		}
	}
	if scales == nil {
		return nil, dsl.Errorf("data", "no stretch of %d points along each of %s is free of gaps, and of places where a term has no value", 2*leastReach+1, dsl.Listing(p.dims()))
	}
	for j, column := range in.columns {
		if math.IsInf(scales[0].gram.At(j, j), 0) {
			return nil, dsl.Errorf("data", "%s is too large to square: give the data other units", column.name)
		}
	}
	return scales, nil
}

type integration struct {
	*sampled
	columns []term
	innerOf []int
	records []*record
	styles  []style
}

// strides space windows so that neighbours overlap, or further apart where there would be too many.
func (in *integration) strides(reaches []int) (strides []int, overlap float64) {
	rows := float64(len(in.values[0]))
	for _, reach := range reaches {
		strides = append(strides, reach/2)
		rows /= float64(reach / 2)
	}
	// The noise of two windows is unrelated once they are about a reach apart.
	wider, overlap := max(1, math.Pow(rows/usualRows, 1/float64(len(reaches)))), 1.0
	for j, reach := range reaches {
		strides[j] = int(math.Round(float64(strides[j]) * wider))
		overlap *= max(1, float64(reach)/float64(strides[j]))
	}
	return strides, overlap
}

// at gives nil if no window of that size fits.
func (in *integration) at(pool *compute.Pool, reaches []int) *scale {
	width := len(in.columns)
	s := &scale{gram: mat.NewDense(width, width, nil), noise: mat.NewDense(width, width, nil)}
	strides, overlap := in.strides(reaches)
	var rows []float64
	start := 0
	for _, r := range in.records {
		windows := make([][]window, len(r.axes))
		for j, a := range r.axes {
			windows[j] = a.windows(in.styles[j], reaches[j], strides[j])
		}
		before := len(rows)
		rows = in.appendRows(rows, r, start, windows)
		in.addNoise(s.noise, windows, float64((len(rows)-before)/width))
		start += len(r.values[0])
	}
	count := len(rows) / width
	if count == 0 {
		return nil
	}
	for b := range blocks {
		first, end, gram := b*count/blocks, (b+1)*count/blocks, mat.NewDense(width, width, nil)
		if end > first {
			part := mat.NewDense(end-first, width, rows[first*width:end*width])
			dense.AddProduct(pool, gram, 1, part.T(), part)
		}
		s.gram.Add(s.gram, gram)
		s.grams = append(s.grams, gram)
	}
	s.independent = float64(count) / overlap
	return s
}

// appendRows adds a row of the columns' integrals for each window of a record that meets no gap.
func (in *integration) appendRows(rows []float64, r *record, start int, windows [][]window) []float64 {
	type stage struct {
		inner, axes int
		orders      [4]int
	}
	type array struct {
		values []float64
		shape  []int
	}
	// Columns that differ only along later axes share the earlier passes.
	done, integrals := map[stage]array{}, make([][]float64, len(in.columns))
	for c, column := range in.columns {
		key, a := stage{inner: in.innerOf[c]}, array{in.values[in.innerOf[c]][start:][:len(r.values[0])], r.shape()}
		for j := range windows {
			key.axes, key.orders[j] = j+1, column.orders[j]
			next, ok := done[key]
			if !ok {
				next.values, next.shape = convolve(a.values, a.shape, j, windows[j], column.orders[j])
			}
			a, done[key] = next, next
		}
		integrals[c] = a.values
	}
	rows = slices.Grow(rows, len(integrals)*len(integrals[0]))
	for i := range integrals[0] {
		for _, integral := range integrals {
			rows = append(rows, integral[i])
		}
		if last := len(rows) - len(integrals); floats.Sum(rows[last:])*0 != 0 {
			rows = rows[:last]
		}
	}
	return rows
}

// addNoise adds what independent errors at the points give the sums of products over some windows.
func (in *integration) addNoise(noise *mat.Dense, windows [][]window, count float64) {
	overlaps := make([][maxOrder + 1][maxOrder + 1]float64, len(windows))
	for j, along := range windows {
		for _, w := range along {
			for k, first := range w.weights {
				for l, second := range w.weights {
					overlaps[j][k][l] += floats.Dot(first, second) / float64(len(along))
				}
			}
		}
	}
	for a, first := range in.columns {
		row := noise.RawRowView(a)
		for b, second := range in.columns {
			product := count * in.covariance.At(in.innerOf[a], in.innerOf[b])
			for j := range overlaps {
				product *= overlaps[j][first.orders[j]][second.orders[j]]
			}
			row[b] += product
		}
	}
}
