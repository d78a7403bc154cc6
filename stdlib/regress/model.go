package regress

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// state is what a rule has learnt.
type state map[string]*mat.Dense

func prefix(group int) string { return fmt.Sprintf("fit%d_", group) }

func stateOf(saved *plugins.Dataset, group int) state {
	s := state{}
	for _, v := range saved.Variables {
		if name, ok := strings.CutPrefix(v.Name, prefix(group)); ok {
			s[name] = mat.NewDense(v.Shape[0], v.Shape[1], v.Values)
		}
	}
	return s
}

func rowOf(values ...float64) *mat.Dense { return mat.NewDense(1, len(values), values) }

// examples are standardised, with a row for each. Their weights have a mean of one.
type examples struct {
	x, y    *mat.Dense
	weights []float64
	seed    int
	// joint says that the targets are the parts of one quantity.
	joint bool
}

// A predictor gives a row of results for each row of inputs.
type predictor func(x *mat.Dense) *mat.Dense

// A rule is a way to fit. Its exported fields are its settings, which are saved with the model.
type rule interface {
	fit(context.Context, *compute.Pool, examples) (state, error)
	mean(*compute.Pool, state) predictor
}

// An uncertainRule also knows the variance of what it predicts.
type uncertainRule interface {
	variance(*compute.Pool, state) predictor
}

// scaler standardises the columns of a matrix.
type scaler struct {
	Means  []float64 `json:"means"`
	Scales []float64 `json:"scales"`
}

func scalerOf(m *mat.Dense, weights []float64) (s scaler) {
	for j := range m.RawMatrix().Cols {
		mean, deviation := stat.PopMeanStdDev(mat.Col(nil, j, m), weights)
		if !(deviation > 1e-14*math.Abs(mean)) { // a constant, whose rounding errors must not be magnified
			deviation = cmp.Or(math.Abs(mean), 1)
		}
		s.Means, s.Scales = append(s.Means, mean), append(s.Scales, deviation)
	}
	return s
}

func (s scaler) apply(m *mat.Dense) *mat.Dense {
	m.Apply(func(_, j int, value float64) float64 { return (value - s.Means[j]) / s.Scales[j] }, m)
	return m
}

// group is the fit of some outputs.
type group struct {
	Outputs []int  `json:"outputs"`
	X       scaler `json:"x"`
	Y       scaler `json:"y"`
	state   state
}

type config struct {
	Inputs  []plugins.Port `json:"inputs"`
	Outputs []plugins.Port `json:"outputs"`
	Rule    rule           `json:"rule"`
	Groups  []group        `json:"groups"`
}

// Model is a regressor. It implements plugins.Fitter and plugins.Uncertain.
type Model struct {
	config
	name string
	host plugins.Host
}

// Signature implements plugins.Model.
func (m *Model) Signature() *plugins.Signature {
	_, uncertain := m.Rule.(uncertainRule)
	return &plugins.Signature{Inputs: m.Inputs, Outputs: m.Outputs, Ready: m.Groups != nil, Fits: true, Variances: uncertain}
}

// Fit implements plugins.Fitter. Each target has a fit of its own, on the points where it has a value.
func (m *Model) Fit(ctx context.Context, request plugins.FitRequest) error {
	if len(request.TargetPorts) < len(m.Outputs) {
		return fmt.Errorf("the model gives %s, and fitting needs them all as targets", strings.Join(plugins.PortNames(m.Outputs), ", "))
	}
	return m.fit(ctx, request, slices.Collect(slices.Chunk(plugins.Positions(len(request.TargetPorts)), 1)), false)
}

// FitJointly is Fit for targets that are parts of one quantity, so that their errors add. They share
// one scale and one set of hyperparameters, which costs little more than fitting one of them.
func (m *Model) FitJointly(ctx context.Context, request plugins.FitRequest) error {
	return m.fit(ctx, request, [][]int{plugins.Positions(len(request.TargetPorts))}, true)
}

func (m *Model) fit(ctx context.Context, request plugins.FitRequest, together [][]int, joint bool) error {
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	like := &plugins.Variable{}
	like.Dims, like.Shape = plugins.Dims(slices.Concat(request.Targets.Variables, request.Inputs.Variables)...)
	inputs, weights := columnsOf(request.InputPorts, request.Inputs, like), slices.Repeat([]float64{1}, like.Size())
	if request.Weights != nil {
		weights = request.Weights.Broadcast(like.Dims, like.Shape).Values
	}
	var groups []group
	for i, outputs := range together {
		if len(together) > 1 {
			m.host.Progress(plugins.Progress{Phase: "targets", Done: i, Total: len(together)})
		}
		ports := request.TargetPorts[outputs[0]:][:len(outputs)]
		if request.Targets.Variable(ports[0].Name) == nil {
			return fmt.Errorf("there is no target for %s", ports[0].Name)
		}
		targets, e := columnsOf(ports, request.Targets, like), examples{seed: request.Seed, joint: joint}
		var points []int
		for at, weight := range weights {
			if weight > 0 && !slices.ContainsFunc(targets, func(column []float64) bool { return math.IsNaN(column[at]) }) {
				points, e.weights = append(points, at), append(e.weights, weight)
			}
		}
		if points == nil {
			return fmt.Errorf("%s has no value with a weight above zero to fit", ports[0].Name)
		}
		floats.Scale(float64(len(points))/floats.Sum(e.weights), e.weights)
		e.x, e.y = table(inputs, points), table(targets, points)
		g := group{Outputs: outputs, X: scalerOf(e.x, e.weights), Y: scalerOf(e.y, e.weights)}
		if total := floats.Sum(g.X.Scales) + floats.Sum(g.Y.Scales); is.NotFinite(total) {
			return fmt.Errorf("%s or its inputs hold numbers too large to square", ports[0].Name)
		}
		g.Y.Scales = slices.Repeat([]float64{floats.Max(g.Y.Scales)}, len(outputs))
		g.X.apply(e.x)
		g.Y.apply(e.y)
		var err error
		if g.state, err = m.Rule.fit(ctx, pool, e); err != nil {
			return err
		}
		groups = append(groups, g)
	}
	m.Inputs, m.Outputs, m.Groups = request.InputPorts, request.TargetPorts, groups
	return ctx.Err()
}

func columnsOf(ports []plugins.Port, data *plugins.Dataset, like *plugins.Variable) (columns [][]float64) {
	for _, port := range ports {
		columns = append(columns, data.Variable(port.Name).Broadcast(like.Dims, like.Shape).Values)
	}
	return columns
}

func table(columns [][]float64, points []int) *mat.Dense {
	m := mat.NewDense(len(points), len(columns), nil)
	m.Apply(func(i, j int, _ float64) float64 { return columns[j][points[i]] }, m)
	return m
}

// Predict implements plugins.Model.
func (m *Model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	return m.evaluate(ctx, inputs, m.Rule.mean, func(value, mean, scale float64) float64 { return mean + scale*value })
}

// Variances implements plugins.Uncertain.
func (m *Model) Variances(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	uncertain, ok := m.Rule.(uncertainRule)
	if !ok {
		return nil, fmt.Errorf("model %q gives no variances", m.name)
	}
	return m.evaluate(ctx, inputs, uncertain.variance, func(value, _, scale float64) float64 { return scale * scale * value })
}

// batchRows is how many points are worked on at once.
const batchRows = 1536

func (m *Model) evaluate(ctx context.Context, inputs *plugins.Dataset, prepare func(*compute.Pool, state) predictor, unscale func(value, mean, scale float64) float64) (*plugins.Dataset, error) {
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	like, outputs := &plugins.Variable{}, plugins.NewDataset()
	like.Dims, like.Shape = plugins.Dims(inputs.Variables...)
	for _, port := range m.Outputs {
		outputs.Set(plugins.NewVariable(port.Name, like.Dims, like.Shape, nil))
	}
	columns := columnsOf(m.Inputs, inputs, like)
	for _, g := range m.Groups {
		predict := prepare(pool, g.state)
		for points := range slices.Chunk(plugins.Positions(like.Size()), batchRows) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			results := predict(g.X.apply(table(columns, points)))
			for j, output := range g.Outputs {
				for i, at := range points {
					outputs.Variables[output].Values[at] = unscale(results.At(i, j), g.Y.Means[j], g.Y.Scales[j])
				}
			}
		}
	}
	return outputs, nil
}

// take picks some of the examples.
func (e examples) take(rows []int) examples {
	taken := examples{x: dense.Take(e.x, rows), y: dense.Take(e.y, rows), seed: e.seed}
	for _, row := range rows {
		taken.weights = append(taken.weights, e.weights[row])
	}
	return taken
}

// weighted is a copy of m with each row times the root of its weight.
func weighted(m *mat.Dense, weights []float64) *mat.Dense {
	m = mat.DenseCopyOf(m)
	for i := range m.RawMatrix().Rows {
		floats.Scale(math.Sqrt(weights[i]), m.RawRowView(i))
	}
	return m
}

// optional is a setting's number, or nil if it is not given.
func optional(value any) *float64 {
	if number, ok := value.(float64); ok {
		return &number
	}
	return nil
}
