package pinn

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
)

const (
	// For each point that is trained on, candidates are looked at when drawing, and scored judge the result.
	candidates, scored = 8, 4
	// Each round that overfits multiplies the default numbers of points by growth, up to maxGrowth.
	growth, maxGrowth = 1.3, 4
	// adamBatch is how many interior points a step of the default schedule's Adam sees. Many cheap steps get further than a few exact ones.
	adamBatch = 512
)

// The random streams that a seed gives, besides one for each round.
const (
	scoringStream = 1 << 40
	freshStream   = 1 << 41
)

// measuredInput is the input that holds a region's measured values.
const measuredInput = "%measured"

// part is a region with its compiled programs.
type part struct {
	*region
	weight float64
	// each is the number of points on each patch.
	each int
	// training sums the squared residuals and their gradient; checking gives them point by point.
	training, checking compute.Program
	checker            *compute.Runner
	drawn              int
	scoring            points
	// means are the mean squares of the rules in the last evaluation.
	means []float64
}

// objective is the weighted sum, over the regions, of the mean squared scaled residuals.
type objective struct {
	*setup
	parts   []*part
	runner  *compute.Runner
	batched bool
}

func newObjective(s *setup, weights *fit.Weights, pool *compute.Pool) (*objective, error) {
	o := &objective{setup: s}
	var programs []compute.Program
	for _, r := range s.regions {
		p := &part{region: r, weight: s.weightOf(r), each: s.pointsOn(r), means: make([]float64, len(r.rules))}
		g, squares, trained := s.squaredResiduals(r, weights)
		var errs [2]error
		p.training, errs[0] = compute.Compile(g, fit.SumsAndGradient(g, squares, trained), fit.Options(s.settings))
		p.checking, errs[1] = compute.Compile(g, compute.Rows(squares...), fit.Options(s.settings))
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
		p.checker, p.scoring = compute.NewRunner(pool, p.checking), o.spread(p, scored, o.random(scoringStream))
		o.parts, programs = append(o.parts, p), append(programs, p.training)
	}
	o.runner = compute.NewRunner(pool, programs...)
	return o, nil
}

// squaredResiduals writes a region's rules into a graph of the network.
func (s *setup) squaredResiduals(r *region, weights *fit.Weights) (g *graph.Graph, squares, trained []sym.Expr) {
	g = graph.New()
	for _, name := range s.inputNames() {
		g.Input(name)
	}
	tensors, trained := weights.Declare(g)
	table := map[sym.Expr]sym.Expr{}
	for i, field := range s.problem.Fields {
		table[sym.Var(field)] = s.network.Heads[i]
	}
	for _, u := range s.unknowns {
		trained = append(trained, g.Parameter(graph.Scalar))
		table[sym.Var(u.name)] = u.Value(trained[len(trained)-1])
	}
	for _, rule := range r.rules {
		squares = append(squares, sym.Scale(1/s.scales.size(rule), s.inTermsOfNetwork(rule.residual, table)))
	}
	for i, residual := range g.Resolve(nn.Raws(g, s.network.BuildRaw(g, nil, tensors)), squares...) {
		squares[i] = sym.Square(residual)
	}
	return g, squares, trained
}

func (o *objective) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(o.settings.Int("seed")), uint64(stream)))
}

// spread draws times as many even points as the part trains on.
func (o *objective) spread(p *part, times float64, rng *rand.Rand) points {
	if p.measured != nil {
		return p.measured
	}
	at := make(points, len(o.problem.Domain.Axes()))
	for _, patch := range p.patches {
		patch.draw(o.problem.Domain, int(times*float64(p.each)), rng, at)
	}
	return at
}

func (o *objective) load(program compute.Program, at points) {
	columns := map[string][]float64{}
	for j, column := range at {
		columns[o.inputNames()[j]] = column
	}
	program.SetPoints(at.count(), columns)
}

// check gives the sum of the part's squared residuals at each of some points.
func (o *objective) check(p *part, parameters []float64, at points) []float64 {
	o.load(p.checking, at)
	p.checker.Run(parameters)
	total := make([]float64, at.count())
	var column []float64
	for i := range p.rules {
		column = p.checking.Column(i, column[:0])
		p.means[i] = floats.Sum(column) / float64(at.count())
		floats.Add(total, column)
	}
	return total
}

// Draw implements fit.Objective. After the first round, a point is drawn with a
// probability in proportion to its residual over the mean residual, plus one.
func (o *objective) Draw(parameters []float64, round fit.Round) (bool, error) {
	if !o.settings.Bool("resample") {
		round.Index = 0
	}
	rng := o.random(round.Index)
	o.batched = round.Stochastic && !o.settings.Has("optimizer")
	for _, p := range o.parts {
		times := 1.0
		if round.Index > 0 && !o.settings.Map("points").Has(placeNames[p.place]) {
			times = min(math.Pow(growth, float64(round.Overfitted)), maxGrowth)
		}
		at := o.spread(p, times, rng)
		if wanted := at.count(); round.Index > 0 && p.measured == nil && wanted > len(p.patches) {
			at = o.spread(p, times*candidates, rng)
			at = thin(at, o.check(p, parameters, at), wanted, rng)
		}
		o.load(p.training, at)
		p.drawn = at.count()
	}
	return round.Index > 0, nil
}

// thin keeps about the wanted number of points, by systematic sampling. A point is never taken twice:
// the share of one that deserves more goes to the others.
func thin(at points, squares []float64, wanted int, rng *rand.Rand) points {
	odds := make([]float64, len(squares))
	for i, square := range squares {
		if odds[i] = math.Sqrt(square); !(odds[i] < 1e100) {
			odds[i] = 1e100
		}
	}
	floats.AddConst(floats.Sum(odds)/float64(len(odds))+math.SmallestNonzeroFloat64, odds)
	for range 8 {
		limit := floats.Sum(odds) / float64(wanted)
		for i := range odds {
			odds[i] = min(odds[i], limit)
		}
	}
	kept, point, spacing := make(points, len(at)), make([]float64, len(at)), floats.Sum(odds)/float64(wanted)
	due := rng.Float64() * spacing
	for i := range odds {
		if due -= odds[i]; due < 0 {
			kept.append(at.at(i, point))
			due += spacing
		}
	}
	return kept
}

// Evaluate implements fit.Objective.
func (o *objective) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	if inner := o.parts[0]; o.batched {
		tiles := adamBatch / inner.training.TileSize()
		inner.drawn = inner.training.SetWindow(step*tiles, tiles)
	}
	o.runner.Run(parameters)
	clear(gradient)
	for _, p := range o.parts {
		totals := p.training.Totals()
		floats.ScaleTo(p.means, 1/float64(p.drawn), totals[:len(p.rules)])
		floats.AddScaled(gradient, p.weight/float64(p.drawn), totals[len(p.rules):])
	}
	return o.total(), nil
}

func (o *objective) total() (loss float64) {
	for _, p := range o.parts {
		loss += p.weight * floats.Sum(p.means)
	}
	return loss
}

// Score implements fit.Objective.
func (o *objective) Score(parameters []float64) (float64, error) {
	for _, p := range o.parts {
		o.check(p, parameters, p.scoring)
	}
	return o.total(), nil
}

// Blame implements fit.Objective.
func (o *objective) Blame() (name string) {
	worst := -1.0
	for _, p := range o.parts {
		for i, mean := range p.means {
			if math.IsNaN(mean) {
				return p.rules[i].String()
			} else if p.weight*mean > worst {
				worst, name = p.weight*mean, p.rules[i].String()
			}
		}
	}
	return name
}

// residuals gives the root mean square of each rule's scaled residual, on points
// that had no part in training or in choosing the parameters, and the largest of the equations' and conditions'.
func (o *objective) residuals(parameters []float64) (each map[string]any, worst float64) {
	each = map[string]any{}
	for _, p := range o.parts {
		o.check(p, parameters, o.spread(p, scored, o.random(freshStream)))
		for i, mean := range p.means {
			each[p.title(i)] = math.Sqrt(mean)
		}
		if p.place != observed {
			worst = max(worst, math.Sqrt(slices.Max(p.means)))
		}
	}
	return each, worst
}
