package pdeprocess

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// config is the whole model. The factor of its matrix is made again for each use, since it is too large to store.
type config struct {
	Domain  *dsl.Domain     `json:"domain"`
	Inputs  []plugins.Port  `json:"inputs"`
	Outputs []plugins.Port  `json:"outputs"`
	Bounds  []plugins.Bound `json:"bounds,omitempty"`
	Fields  int             `json:"fields"`
	// Rules are the equations and conditions, and Gives has the form of each output.
	Rules []form `json:"rules"`
	Gives []form `json:"gives"`

	Measured []measurements `json:"measured,omitempty"`
	// Means are the fields' prior means, and Scales their rough sizes.
	Means  []float64 `json:"means,omitempty"`
	Scales []float64 `json:"scales,omitempty"`
	// Tuned is what a setting is made from.
	Tuned []float64 `json:"tuned,omitempty"`
}

// measurements are those of one output.
type measurements struct {
	Output  int         `json:"output"`
	Points  [][]float64 `json:"points"`
	Values  []float64   `json:"values"`
	Weights []float64   `json:"weights"`
}

type model struct {
	config
	host plugins.Host
}

func (c *config) Signature() *plugins.Signature {
	return &plugins.Signature{Inputs: c.Inputs, Outputs: c.Outputs, Ready: c.Tuned != nil, Fits: true, Variances: true, Domain: c.Domain, Bounds: c.Bounds}
}

func (m *model) Save(context.Context) (*plugins.SavedModel, error) {
	text, err := json.Marshal(m.config)
	return &plugins.SavedModel{Type: typeName, Config: text}, err
}

// Parameters implements plugins.Parametric, with the estimates of the unknowns.
func (m *model) Parameters(context.Context) (*plugins.Dataset, error) {
	estimates := plugins.NewDataset()
	if m.Tuned != nil {
		for i, value := range m.settingAt(m.Tuned).unknowns {
			estimates.Set(plugins.NewScalar(m.Bounds[i].Name, value))
		}
	}
	return estimates, nil
}

// SetParameters implements plugins.Parametric.
func (*model) SetParameters(context.Context, *plugins.Dataset) error {
	return errors.New("a pde_process finds its own parameters: fit it with train")
}

// rowsOf evaluates a form at some points. It also gives the form's value where the fields have their prior means.
func (c *config) rowsOf(f form, points [][]float64, unknowns []float64) (rows []row, priors []float64) {
	names, roots := append(c.Domain.Coordinates(), plugins.BoundNames(c.Bounds)...), []sym.Expr{f.Rest}
	for _, t := range f.Terms {
		if roots = append(roots, t.Coefficient); slices.Max(t.Orders) == 0 {
			roots[0] = sym.Add(roots[0], sym.Scale(c.Means[t.Field], t.Coefficient))
		}
	}
	tape := sym.NewTape(sym.Vars(names...), roots...)
	for i := range points[0] {
		point := make([]float64, 0, len(names))
		for _, column := range points {
			point = append(point, column[i])
		}
		values := tape.Eval(append(point, unknowns...)...)
		rows, priors = append(rows, row{point, slices.Clone(values[1:]), f.Terms}), append(priors, values[0])
	}
	return rows, priors
}

func (c *config) coordinatesOf(inputs *plugins.Dataset, like *plugins.Variable) (columns [][]float64) {
	for _, port := range c.Inputs {
		columns = append(columns, inputs.Variable(port.Name).Broadcast(like.Dims, like.Shape).Values)
	}
	return columns
}

func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	f, err := m.evaluate(ctx, inputs, false)
	if err != nil {
		return nil, err
	}
	return f.Outputs, nil
}

// Forecast implements probability.Forecaster. The law of a measured output is that of a new measurement of average weight.
func (m *model) Forecast(ctx context.Context, inputs *plugins.Dataset) (*probability.Forecast, error) {
	return m.evaluate(ctx, inputs, true)
}

// batchRows is how many points are predicted at once.
const batchRows = 1024

func (m *model) evaluate(ctx context.Context, inputs *plugins.Dataset, withVariances bool) (*probability.Forecast, error) {
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	s := m.settingAt(m.Tuned)
	p, err := m.condition(pool, s, m.Measured)
	if err != nil {
		return nil, err
	}
	like, f := &plugins.Variable{}, &probability.Forecast{Outputs: plugins.NewDataset(), Laws: map[string]probability.Law{}}
	like.Dims, like.Shape = plugins.Dims(inputs.Variables...)
	columns, coefficients, profiles := m.coordinatesOf(inputs, like), dense.Mul(pool, p.white.T(), p.whitener).RawRowView(0), s.scratch()
	for i, port := range m.Outputs {
		law := probability.Normal{Mean: make([]float64, like.Size()), Variance: make([]float64, like.Size())}
		for first := 0; first < like.Size(); first += batchRows {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			var points [][]float64
			for _, column := range columns {
				points = append(points, column[first:min(first+batchRows, len(column))])
			}
			rows, priors := m.rowsOf(m.Gives[i], points, s.unknowns)
			covariances := s.between(pool, rows, p.rows)
			for j, prior := range priors {
				law.Mean[first+j] = prior + floats.Dot(covariances.RawRowView(j), coefficients)
			}
			if !withVariances {
				continue
			}
			features := dense.Mul(pool, covariances, p.whitener.T())
			for j := range rows {
				left := s.covariance(&rows[j], &rows[j], profiles) - floats.Dot(features.RawRowView(j), features.RawRowView(j))
				law.Variance[first+j] = p.amplitude * (math.Max(left, 0) + p.noises[i])
			}
		}
		f.Outputs.Set(plugins.NewVariable(port.Name, like.Dims, like.Shape, law.Mean))
		f.Laws[port.Name] = law
	}
	return f, nil
}
