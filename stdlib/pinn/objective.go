package pinn

import (
	"bytes"
	"encoding/gob"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// adamBatch is how many interior points a step of the default schedule's Adam sees. Many cheap steps get further than a few exact ones.
const adamBatch = 512

// part is a region with its compiled programs.
type part struct {
	*region
	*written
	weight float64
	// each is the number of points on each patch.
	each int
	// training sums the squared residuals and their gradient, checking gives them point by point, and jacobian is made when it is needed.
	training, checking, jacobian compute.Program
	trainer, checker             *compute.Runner
	// points are those of the round, with the columns of all inputs. drawn counts those that a step sees.
	points  points
	columns map[string][]float64
	drawn   int
	// scoring has the columns of the held-out points.
	scoring map[string][]float64
	// means are the mean squares of the rules in the last evaluation.
	means []float64
}

// copies is the number of nodes that each point stands for.
func (p *part) copies() int { return len(p.residuals) / len(p.rules) }

// objective is the weighted sum, over the regions of some pieces, of the mean squared scaled residuals.
type objective struct {
	*setup
	memory
	parts   []*part
	pool    *compute.Pool
	runner  *compute.Runner
	batched bool
}

func newObjective(s *setup, l *learner, pieces []int, pool *compute.Pool) (*objective, error) {
	o, regions := &objective{setup: s, pool: pool}, s.regionsIn(pieces)
	var programs []compute.Program
	for _, r := range regions {
		p := &part{region: r, written: s.write(r, l), weight: s.weightOf(r), each: s.pointsOn(r, regions), means: make([]float64, len(r.rules))}
		squares := slices.Repeat([]sym.Expr{sym.Zero}, len(r.rules))
		for i, residual := range p.residuals {
			squares[i%len(squares)] = sym.Add(squares[i%len(squares)], sym.Scale(1/float64(p.copies()), sym.Square(residual)))
		}
		terms := slices.Clone(squares)
		for i := range terms {
			if s.isWeighted() {
				terms[i] = sym.Mul(sym.Var(weightInput(i)), terms[i])
			}
		}
		var errs [3]error
		p.scoring, errs[2] = o.columnsAt(r, p.written, o.spread(p, scored, o.random(scoringStream)))
		p.training, errs[0] = compute.Compile(p.Graph, fit.SumsAndGradient(p.Graph, terms, p.trained), fit.Options(s.settings))
		p.checking, errs[1] = compute.Compile(p.Graph, compute.Rows(squares...), fit.Options(s.settings))
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
		p.trainer, p.checker = compute.NewRunner(pool, p.training), compute.NewRunner(pool, p.checking)
		o.parts, programs = append(o.parts, p), append(programs, p.training)
	}
	o.runner = compute.NewRunner(pool, programs...)
	return o, nil
}

// check gives the sum of the part's squared residuals at each of some points.
func (o *objective) check(p *part, parameters []float64, at points) ([]float64, error) {
	columns, err := o.columnsAt(p.region, p.written, at)
	if err != nil {
		return make([]float64, at.count()), err
	}
	return o.squares(p, parameters, columns), nil
}

// squares is check for points whose columns are loaded. It sets the part's means.
func (o *objective) squares(p *part, parameters []float64, columns map[string][]float64) []float64 {
	total := make([]float64, len(columns[o.Domain.Axes()[0].Name]))
	p.checking.SetPoints(len(total), columns)
	p.checker.Run(parameters)
	var column []float64
	for i := range p.rules {
		column = p.checking.Column(i, column[:0])
		p.means[i] = floats.Sum(column) / float64(len(total))
		floats.Add(total, column)
	}
	return total
}

// Draw implements fit.Objective.
func (o *objective) Draw(parameters []float64, round fit.Round) (changed bool, err error) {
	if o.memory = (memory{}); round.Memory != nil {
		if err := gob.NewDecoder(bytes.NewReader(round.Memory)).Decode(&o.memory); err != nil {
			return false, err
		}
	}
	if !o.settings.Bool("resample") {
		round.Index = 0
	}
	rng, last := o.random(round.Index), append(o.Points, make([]points, len(o.parts))...)
	o.batched, o.Points = round.Stochastic && !o.settings.Has("optimizer"), nil
	for i, p := range o.parts {
		if p.points, err = o.pick(p, parameters, round, last[i], rng); err == nil {
			p.columns, err = o.columnsAt(p.region, p.written, p.points)
		}
		if err != nil {
			return false, err
		} else if o.settings.Text("sampling") == byRetaining {
			o.Points = append(o.Points, p.points)
		}
	}
	if o.isWeighted() {
		o.weigh(parameters, rng)
	}
	for _, p := range o.parts {
		p.drawn = p.points.count()
		p.training.SetPoints(p.drawn, p.columns)
	}
	return round.Index > 0 || o.isWeighted(), nil
}

// Memory implements fit.Remembering.
func (o *objective) Memory() ([]byte, error) {
	var saved bytes.Buffer
	err := gob.NewEncoder(&saved).Encode(&o.memory)
	return saved.Bytes(), err
}

// Evaluate implements fit.Objective.
func (o *objective) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	for _, p := range o.parts {
		if tiles := max(adamBatch/p.copies()/p.training.TileSize(), 2); o.batched && p.place == interior {
			p.drawn = p.training.SetWindow(step*tiles, tiles)
		}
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
		o.squares(p, parameters, p.scoring)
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

// residuals are the root mean squares of the rules' scaled residuals, by title. worst is the largest but for the measurements'.
type residuals struct {
	each  map[string]float64
	worst float64
}

// judge takes in the residuals on points that had no part in training or in choosing the parameters. A rule of several pieces counts by its worst.
func (o *objective) judge(parameters []float64, into *residuals) error {
	for _, p := range o.parts {
		if _, err := o.check(p, parameters, o.spread(p, scored, o.random(freshStream))); err != nil {
			return err
		}
		for i, mean := range p.means {
			into.each[p.title(i)] = max(into.each[p.title(i)], math.Sqrt(mean))
		}
		if p.place != observed {
			into.worst = max(into.worst, math.Sqrt(slices.Max(p.means)))
		}
	}
	if is.NotFinite(o.total()) {
		return errors.New("after training, " + o.Blame() + " is not finite at some points")
	}
	return nil
}
