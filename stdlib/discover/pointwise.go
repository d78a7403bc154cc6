package discover

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// sampled is the distinct inner parts of the columns, at every point of every record, one record after another.
type sampled struct {
	inners []sym.Expr
	values [][]float64
	// covariance is the mean covariance of their errors at a point, which comes from the noise in the targets.
	covariance *mat.Dense
}

func (p *problem) sample(ctx context.Context, pool *compute.Pool, records []*record, noise []float64) (*sampled, error) {
	s := &sampled{}
	for _, column := range p.columns() {
		if !slices.Contains(s.inners, column.inner) {
			s.inners = append(s.inners, column.inner)
		}
	}
	leaves := sym.Leaves(s.inners...)
	given := make([][]float64, len(leaves))
	for k, leaf := range leaves {
		for _, r := range records {
			given[k] = append(given[k], p.valuesOf(leaf, r)...)
		}
	}
	if len(s.inners)*len(given[0]) > maxValues {
		return nil, dsl.Errorf("data", "%d points times %d products are over the limit of %d values: use a part of the data, or a lower degree", len(given[0]), len(s.inners), maxValues)
	}
	g, inputs, table, later := graph.New(), map[string][]float64{}, map[sym.Expr]sym.Expr{}, map[sym.Expr]sym.Expr{}
	for k, leaf := range leaves {
		name := dsl.Component("leaf", k)
		table[leaf], later[leaf], inputs[name] = g.Input(name), g.Input(name), given[k]
		if p.settings.Map("interpolate").Text(leaf.Name()) == preceding {
			later[leaf], inputs[name+"'"] = g.Input(name+"'"), nextValues(given[k], records)
		}
	}
	var exprs []sym.Expr
	for _, inner := range s.inners {
		// Noise adds half its variance times the curvature to the mean of a function, as it adds its variance to that of a square.
		unbiased := inner
		for i, target := range sym.Vars(p.targets...) {
			if !slices.ContainsFunc(sym.Order(nil, inner), func(e sym.Expr) bool { return slices.Contains(singular, e.Op()) }) {
				unbiased = sym.Sub(unbiased, sym.Scale(noise[i]*noise[i]/2, sym.Partial(sym.Partial(inner, target), target)))
			}
		}
		exprs = append(exprs, sym.Scale(0.5, sym.Add(sym.Substitute(unbiased, table), sym.Substitute(unbiased, later))))
	}
	var err error
	if s.values, err = compute.Columns(ctx, pool, g, len(given[0]), inputs, exprs...); err != nil {
		return nil, err
	}
	s.measureErrors(leaves, given, p.targets, noise)
	return s, nil
}

// maxValues bounds the memory that the sampled products take.
const maxValues = 1 << 29

// singular are the operations whose curvature has no bound.
var singular = []sym.Op{sym.OpDiv, sym.OpSqrt, sym.OpLog, sym.OpPow}

// nextValues gives each point the value at the next time. An input that is held jumps there, and the mean of both sides keeps the integral right.
func nextValues(values []float64, records []*record) []float64 {
	next, start := slices.Clone(values), 0
	for _, r := range records {
		if size := len(r.values[0]); size > 0 {
			copy(next[start:], values[start+size/len(r.axes[0].at):start+size])
			start += size
		}
	}
	return next
}

// valuesOf gives a variable, a coordinate, or a derivative by central differences, which has gaps near the edges.
func (p *problem) valuesOf(leaf sym.Expr, r *record) []float64 {
	base, along := sym.Jet(leaf)
	shape := r.shape()
	if j := slices.Index(p.axes(), base.Name()); j >= 0 {
		return plugins.NewCoordinate(base.Name(), r.axes[j].at).Broadcast(p.axes(), shape).Values
	}
	values := r.values[slices.Index(p.variables(), base.Name())]
	for j, name := range p.axes() {
		order := sym.OrderAlong(along, name)
		if order == 0 {
			continue
		}
		all := slices.Repeat([]window{{weights: slices.Repeat([][]float64{{math.NaN()}}, order+1)}}, shape[j])
		for _, w := range r.axes[j].windows(style{orders: order}, leastReach, 1) {
			all[w.first+leastReach] = w
		}
		values, _ = convolve(values, shape, j, all, order)
	}
	return values
}

func (s *sampled) measureErrors(leaves []sym.Expr, given [][]float64, targets []string, noise []float64) {
	const samples = 1000
	var slopes []sym.Expr
	for i, target := range sym.Vars(targets...) {
		for _, inner := range s.inners {
			slopes = append(slopes, sym.Scale(noise[i], sym.Partial(inner, target)))
		}
	}
	tape, point, share := sym.NewTape(leaves, slopes...), make([]float64, len(leaves)), make([]float64, 1)
	next := dsl.Spread([]dsl.Axis{{High: float64(len(given[0]))}}, share)
	var rows []float64
	for range min(samples, len(given[0])) {
		next(share)
		for k := range point {
			point[k] = given[k][int(share[0])]
		}
		if values := tape.Eval(point...); floats.Sum(values)*0 == 0 {
			rows = append(rows, values...)
		}
	}
	if s.covariance = mat.NewDense(len(s.inners), len(s.inners), nil); rows != nil {
		errors := mat.NewDense(len(rows)/len(s.inners), len(s.inners), rows)
		s.covariance.Mul(errors.T(), errors)
		s.covariance.Scale(float64(len(slopes))/float64(len(rows)), s.covariance)
	}
}
