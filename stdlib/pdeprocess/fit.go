package pdeprocess

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/nn"
)

const (
	// jitter is the share of each row's variance that is added to it, so that the matrix can be factored.
	jitter = 1e-9
	// tuningPoints is how many measurements of each output the setting is tuned on.
	tuningPoints = 300
	// A length starts as usualLength of its axis, and noise as usualNoise of the variance. A wide normal prior
	// on the logarithms keeps what the data does not settle from running away.
	usualLength, usualNoise, priorSpread = 0.3, 1e-3, 5.0
	longestLength                        = 20
)

// setting is a kernel, with the noise of each measured output as a share of its variance, and the values of the unknowns.
type setting struct {
	kernel
	noises, unknowns []float64
}

// settingAt reads the logarithms of the lengths, of the later fields' amplitudes and of the noises, and then the unknowns' free values.
func (c *config) settingAt(free []float64) *setting {
	next := func() (value float64) {
		value, free = free[0], free[1:]
		return value
	}
	s := &setting{kernel: kernel{axes: c.Domain.Axes(), amplitudes: []float64{1}}}
	for _, axis := range s.axes {
		longest := float64(longestLength)
		if axis.Periodic { // beyond this the kernel is a constant
			longest = 1
		}
		s.lengths, s.highest = append(s.lengths, axis.Length()*min(usualLength*math.Exp(next()), longest)), append(s.highest, 0)
	}
	for _, scale := range c.Scales[1:] {
		s.amplitudes = append(s.amplitudes, math.Pow(scale/c.Scales[0]*math.Exp(next()), 2))
	}
	for range c.Measured {
		s.noises = append(s.noises, usualNoise*math.Exp(2*next()))
	}
	for _, bound := range c.Bounds {
		value, _ := dsl.Unknown{Low: bound.Low, High: bound.High}.Value(sym.Const(next())).Value()
		s.unknowns = append(s.unknowns, value)
	}
	for _, f := range slices.Concat(c.Rules, c.Gives) {
		for _, t := range f.Terms {
			for axis, order := range t.Orders {
				s.highest[axis] = max(s.highest[axis], order)
			}
		}
	}
	return s
}

// posterior is the process given its rows. Variances are in units of the amplitude.
type posterior struct {
	rows            []row
	whitener, white *mat.Dense
	// noises are by output.
	noises          []float64
	amplitude, cost float64
}

// condition factors the rows' matrix, and gives the negative log-likelihood at the best amplitude as its cost. Rules that the prior mean already meets
// come first and are left out of that: they are part of the prior, and as evidence their many zeros would drive the amplitude to nothing.
func (c *config) condition(pool *compute.Pool, s *setting, measured []measurements) (*posterior, error) {
	p, given := &posterior{noises: make([]float64, len(c.Outputs))}, 0
	var values []float64
	for _, rule := range c.Rules {
		rows, priors := c.rowsOf(rule, rule.Points, s.unknowns)
		at := len(values)
		if floats.Norm(priors, 1) == 0 {
			at, given = given, given+len(rows)
		}
		floats.Scale(-1, priors)
		p.rows, values = slices.Insert(p.rows, at, rows...), slices.Insert(values, at, priors...)
	}
	noises, profiles := make([]float64, len(values)), s.scratch()
	for i, m := range measured {
		rows, priors := c.rowsOf(c.Gives[m.Output], m.Points, s.unknowns)
		for j := range rows {
			p.noises[m.Output] += s.noises[i] * s.covariance(&rows[j], &rows[j], profiles) / float64(len(rows))
		}
		for j, prior := range priors {
			values, noises = append(values, m.Values[j]-prior), append(noises, p.noises[m.Output]/m.Weights[j])
		}
		p.rows = append(p.rows, rows...)
	}
	// Equations and measurements have different units, so the matrix is factored with ones on its diagonal.
	p.whitener = s.between(pool, p.rows, nil)
	scales := make([]float64, len(values))
	for i := range scales {
		if variance := p.whitener.At(i, i)*(1+jitter) + noises[i]; variance > 0 {
			scales[i] = 1 / math.Sqrt(variance)
		} else if variance != 0 || is.NotFinite(values[i]) {
			return nil, errNotFinite
		}
	}
	for i, scale := range scales {
		entries := p.whitener.RawRowView(i)
		floats.Scale(scale, floats.MulTo(entries, entries, scales))
		entries[i] = 1
	}
	if !dense.Whiten(pool, p.whitener) {
		return nil, errors.New("the covariance of the equations and the measurements is singular: give the model fewer points")
	}
	p.white = mat.NewDense(len(values), 1, nil)
	counted, misfit := 0.0, 1e-200
	for i := range scales {
		entries := p.whitener.RawRowView(i)
		floats.Mul(entries, scales)
		if p.white.Set(i, 0, floats.Dot(entries, values)); i >= given && scales[i] > 0 {
			counted, misfit, p.cost = counted+1, misfit+p.white.At(i, 0)*p.white.At(i, 0), p.cost-math.Log(entries[i])
		}
	}
	p.amplitude = misfit / counted
	if p.cost += counted / 2 * math.Log(p.amplitude); p.cost-p.cost != 0 {
		return nil, errNotFinite
	}
	return p, nil
}

var errNotFinite = errors.New("the equations or conditions are not finite at some points. Look for a division by zero, or a logarithm or root of a negative number")

// Fit implements plugins.Fitter.
func (m *model) Fit(ctx context.Context, request plugins.FitRequest) error {
	m.Measured, m.Means, m.Scales = nil, make([]float64, m.Fields), slices.Repeat([]float64{1}, m.Fields)
	rows := countRows(m.Rules)
	for _, port := range request.TargetPorts {
		own, target := measurements{Output: slices.Index(plugins.PortNames(m.Outputs), port.Name), Points: make([][]float64, len(m.Inputs))}, request.Targets.Variable(port.Name)
		if own.Output < 0 || target == nil {
			return dsl.Errorf("targets", "the process has no measurements of %s", port.Name)
		}
		columns := m.coordinatesOf(request.Inputs, target)
		// In a random order, so that the first few stand for all.
		for _, at := range seeded.New(request.Seed, "tuning").Perm(len(target.Values)) {
			weight := 1.0
			if request.Weights != nil {
				weight = request.Weights.Values[at]
			}
			if weight > 0 && !math.IsNaN(target.Values[at]) {
				own.Values, own.Weights = append(own.Values, target.Values[at]), append(own.Weights, weight)
				for axis, column := range columns {
					own.Points[axis] = append(own.Points[axis], column[at])
				}
			}
		}
		if own.Values == nil {
			return dsl.Errorf("targets", "%s has no value with a weight above zero to fit", port.Name)
		}
		floats.Scale(float64(len(own.Weights))/floats.Sum(own.Weights), own.Weights)
		if own.Output < m.Fields {
			m.Means[own.Output], m.Scales[own.Output] = nn.Moments(own.Values)
		}
		m.Measured, rows = append(m.Measured, own), rows+len(own.Values)
	}
	if rows > mostRows {
		return dsl.Errorf("data", `the equations, conditions and measurements make %d points, above the limit of %d. Draw fewer with data "sample"`, rows, mostRows)
	}
	return m.tune(ctx)
}

// tune starts a simplex search from the best of a few settings, since the likelihood has a false optimum where all is noise.
func (m *model) tune(ctx context.Context) (failure error) {
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	var few []measurements
	for _, own := range m.Measured {
		count := min(len(own.Values), tuningPoints)
		own.Points = slices.Clone(own.Points)
		for axis, column := range own.Points {
			own.Points[axis] = column[:count]
		}
		few = append(few, own)
	}
	axes, unknownsAt := len(m.Inputs), len(m.Inputs)+m.Fields-1+len(m.Measured)
	best, least, trials := make([]float64, unknownsAt+len(m.Bounds)), math.Inf(1), 0
	mostTrials := 60 * len(best)
	try := func(free []float64) float64 {
		trials++
		m.host.Progress(plugins.Progress{Phase: "tuning", Done: min(trials, mostTrials), Total: mostTrials})
		p, err := m.condition(pool, m.settingAt(free), few)
		if err != nil {
			failure = err
			return math.MaxFloat64
		}
		cost := p.cost + floats.Dot(free, free)/(2*priorSpread*priorSpread)
		if cost < least {
			best, least = slices.Clone(free), cost
		}
		return cost
	}
	scan := func(first, end int, values ...float64) {
		for _, value := range values {
			if free := slices.Clone(best); ctx.Err() == nil {
				copy(free[first:end], slices.Repeat([]float64{value}, end-first))
				try(free)
			}
		}
	}
	scan(0, axes, 0, -2, -1, 1)
	for i := axes; i < len(best); i++ {
		if i < unknownsAt {
			scan(i, i+1, -6, -3, 3)
		} else {
			scan(i, i+1, -1.2, -0.5, 0.5, 1.2)
		}
	}
	if math.IsInf(least, 1) {
		return errors.Join(ctx.Err(), failure)
	}
	// A search that stops for any reason leaves its best point.
	_, _ = optimize.Minimize(optimize.Problem{Func: try, Status: func() (optimize.Status, error) { return optimize.NotTerminated, ctx.Err() }}, slices.Clone(best),
		&optimize.Settings{FuncEvaluations: mostTrials, Converger: &optimize.FunctionConverge{Absolute: 0.02, Iterations: 6 * len(best)}}, &optimize.NelderMead{SimplexSize: 0.5})
	m.Tuned = best
	return ctx.Err()
}
