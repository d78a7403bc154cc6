// Package sample holds the stages that choose part of the data, or design new points: data "sample" and data "split".
package sample

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// Stage is data "sample".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "data", Type: "sample",
		Doc: "Positions drawn from a dataset (`from`), or points designed over ranges of parameters (`ranges`) or a `domain`.",
		Attributes: []dsl.Attribute{
			{Name: "size", Type: dsl.Integer, Required: true, Min: new(1.0), Max: new(float64(plugins.MaxElements)), Doc: "How many to draw."},
			{Name: "from", Type: dsl.Datasets, Doc: "The dataset to draw from. No position is drawn twice, and none that holds only gaps."},
			{Name: "over", Type: dsl.ListOf(dsl.String), Doc: "The dimensions whose positions are drawn; the others are kept whole. By default, all."},
			{Name: "ranges", Type: dsl.MapOf(dsl.ListOf(dsl.Number)), Ordered: true, Doc: "`[low, high]` of each parameter of a design."},
			{Name: "domain", Type: dsl.DomainRef, Doc: "A box whose coordinates are designed too."},
			{Name: "log", Type: dsl.ListOf(dsl.String), Doc: "The parameters that are spread evenly in their logarithm."},
			{Name: "units", Type: dsl.MapOf(dsl.String), Doc: "The units of the parameters."},
			{Name: "method", Type: dsl.String, Choices: []string{"latin_hypercube", "sobol", "random"},
				Doc: "The kind of design; by default, a Latin hypercube. Sobol points are most even when `size` is a power of two."},
			{Name: "scramble", Type: dsl.Bool, Doc: "Set to false for the plain Sobol sequence, which starts at the lowest corner and ignores `seed`."},
			{Name: "dimension", Type: dsl.String, Doc: "The name of the new dimension: `sample`, or `point` if that is taken. Drawing over one dimension keeps its name."},
			dsl.Seed,
		}}
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	if !settings.Has("from") {
		d, err := newDesign(settings)
		if err != nil {
			return nil, err
		}
		return &plugins.Description{Dataset: d.header, Chosen: []string{"method = " + d.method}}, nil
	}
	for _, name := range []string{"ranges", "domain", "log", "units", "method", "scramble"} {
		if settings.Has(name) {
			return nil, dsl.Errorf(name, "%s is for a design, and does not go with from", name)
		}
	}
	p, err := newPositions(request.Dataset(settings.Refs("from")...), settings.Texts("over"), settings.Text("dimension"))
	if err != nil {
		return nil, err
	}
	if p.count != plugins.UnknownLength && settings.Int("size") > p.count {
		return nil, dsl.Errorf("size", "the data has only %d positions over %s", p.count, dsl.Listing(p.dims))
	}
	return &plugins.Description{Dataset: p.header(settings.Int("size"))}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	settings := request.Settings
	random := seeded.New(settings.Int("seed"), "sample")
	if !settings.Has("from") {
		d, err := newDesign(settings)
		if err != nil {
			return nil, err
		}
		return &plugins.Result{Dataset: d.points(random)}, nil
	}
	data, err := request.Host.Dataset(settings.Refs("from")...)
	if err != nil {
		return nil, dsl.Errorf("from", "%v", err)
	}
	p, err := newPositions(data, settings.Texts("over"), settings.Text("dimension"))
	if err != nil {
		return nil, err
	}
	drawn := p.draw(settings.Int("size"), random)
	if len(drawn) < settings.Int("size") {
		return nil, dsl.Errorf("size", "the data has values at only %d positions over %s", len(drawn), dsl.Listing(p.dims))
	}
	return &plugins.Result{Dataset: p.take(drawn)}, nil
}

// positions numbers the points of some dimensions of a dataset, in row-major order.
type positions struct {
	data  *plugins.Dataset
	dims  []string
	shape []int
	count int
	// dimension is the one along which chosen positions are laid.
	dimension string
}

func newPositions(data *plugins.Dataset, over []string, dimension string) (*positions, error) {
	p := &positions{data: data}
	dims, shape := plugins.Dims(data.Variables...)
	for _, dim := range over {
		if !slices.Contains(dims, dim) {
			return nil, dsl.NoSuch("over", "the data", "dimension", dim, dims)
		}
	}
	taken := data.Names()
	for i, dim := range dims {
		if over == nil || slices.Contains(over, dim) {
			p.dims, p.shape = append(p.dims, dim), append(p.shape, shape[i])
		}
		taken = append(taken, dim)
	}
	if p.count = plugins.SizeOf(p.shape); len(p.dims) == 0 || p.count > plugins.MaxElements {
		return nil, dsl.Errorf("over", "over must name some dimensions, with at most %d positions in all; the data has %v", plugins.MaxElements, dims)
	}
	switch {
	case len(p.dims) == 1 && cmp.Or(dimension, p.dims[0]) == p.dims[0]:
		p.dimension = p.dims[0]
		return p, nil
	case dimension == "" && slices.Contains(taken, "sample"):
		dimension = "point"
	}
	if p.dimension = cmp.Or(dimension, "sample"); slices.Contains(taken, p.dimension) {
		return nil, dsl.Errorf("dimension", "the data already has a %s. Name the new dimension with `dimension`", p.dimension)
	}
	return p, nil
}

// variables are the data's, and a coordinate of positions for each dimension that would otherwise vanish without trace.
func (p *positions) variables(loaded bool) []*plugins.Variable {
	variables := slices.Clone(p.data.Variables)
	for i, dim := range p.dims {
		if dim != p.dimension && p.data.Variable(dim) == nil {
			index := &plugins.Variable{Name: dim, Dims: []string{dim}, Shape: p.shape[i : i+1]}
			for at := 0; loaded && at < p.shape[i]; at++ {
				index.Values = append(index.Values, float64(at))
			}
			variables = append(variables, index)
		}
	}
	return variables
}

// headerOf puts the new dimension where v has the first of the drawn ones, and gives that place.
func (p *positions) headerOf(v *plugins.Variable, size int) (header *plugins.Variable, axis int) {
	axis = slices.IndexFunc(v.Dims, func(dim string) bool { return slices.Contains(p.dims, dim) })
	if axis < 0 {
		return v, axis
	}
	header = layout.Without(v, p.dims...)
	header.Dims, header.Shape = slices.Insert(header.Dims, axis, p.dimension), slices.Insert(header.Shape, axis, size)
	header.Values, header.Text, header.Range = nil, nil, nil
	header.Coordinate = v.IsCoordinate() && !header.IsDimension()
	return header, axis
}

func (p *positions) header(size int) *plugins.Dataset {
	header := plugins.NewDataset()
	for _, v := range p.variables(false) {
		v, _ = p.headerOf(v, size)
		header.Set(v)
	}
	return header
}

// offset is where a position lies among the values of a variable that has the given strides.
func (p *positions) offset(position int, strides []int) (offset int) {
	for i, length := range slices.Backward(p.shape) {
		offset += position % length * strides[i]
		position /= length
	}
	return offset
}

func (p *positions) take(chosen []int) *plugins.Dataset {
	taken := plugins.NewDataset()
	for _, v := range p.variables(true) {
		out, axis := p.headerOf(v, len(chosen))
		if taken.Set(out); axis < 0 {
			continue
		}
		strides, middle := layout.Strides(v, p.dims), make([]int, len(chosen))
		for i, position := range chosen {
			middle[i] = p.offset(position, strides)
		}
		outer, inner := layout.Offsets(v, out.Dims[:axis], out.Shape[:axis]), layout.Offsets(v, out.Dims[axis+1:], out.Shape[axis+1:])
		if v.IsText {
			out.Text = pick(v.Text, outer, middle, inner)
		} else {
			out.Values = pick(v.Values, outer, middle, inner)
		}
	}
	return taken
}

func pick[T any](values []T, outer, middle, inner []int) []T {
	picked := make([]T, 0, len(outer)*len(middle)*len(inner))
	for _, a := range outer {
		for _, b := range middle {
			for _, c := range inner {
				picked = append(picked, values[a+b+c])
			}
		}
	}
	return picked
}

// occupied gives a test of whether a position holds anything but gaps.
func (p *positions) occupied() func(position int) bool {
	var tests []func(int) bool
	for _, v := range p.data.Variables {
		if v.IsText || v.IsCoordinate() || !plugins.Subset(p.dims, v.Dims) {
			continue
		}
		rest := layout.Without(v, p.dims...)
		strides, offsets := layout.Strides(v, p.dims), layout.Offsets(v, rest.Dims, rest.Shape)
		tests = append(tests, func(position int) bool {
			start := p.offset(position, strides)
			return slices.ContainsFunc(offsets, func(offset int) bool { return !math.IsNaN(v.Values[start+offset]) })
		})
	}
	return func(position int) bool {
		return tests == nil || slices.ContainsFunc(tests, func(holds func(int) bool) bool { return holds(position) })
	}
}

// draw shuffles only as far as it must, so the cost follows the size, and a larger draw contains a smaller one.
func (p *positions) draw(size int, random *rand.Rand) []int {
	var drawn []int
	occupied, moved := p.occupied(), map[int]int{}
	at := func(i int) int {
		if position, ok := moved[i]; ok {
			return position
		}
		return i
	}
	for i := 0; i < p.count && len(drawn) < size; i++ {
		j := i + random.IntN(p.count-i)
		if occupied(at(j)) {
			drawn = append(drawn, at(j))
		}
		moved[j] = at(i)
		delete(moved, i)
	}
	slices.Sort(drawn)
	return drawn
}
