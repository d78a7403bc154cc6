package surrogate

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// mostDirect is the most values in a sample of an input that the regressor reads as they are.
const mostDirect = 16

// study is the data of one surrogate stage, with a row for each sample.
type study struct {
	*arrangement
	settings *dsl.Settings
	host     plugins.Host
	pool     *compute.Pool
	fields   []*mat.Dense
	truth    *mat.Dense
	limits   limits
	// weights has one for each of the target's cells.
	weights []float64
	// rows are the samples that have a target.
	rows []int
	// wholeSize counts the target's values, those outside the period too.
	wholeSize int
}

func (s *study) load() error {
	if err := s.align(); err != nil {
		return err
	}
	if s.target.Size() == 0 {
		return dsl.Errorf("to", "%s is empty", s.target.Name)
	}
	if at := slices.IndexFunc(s.target.Values, is.Infinite); at >= 0 {
		return dsl.Errorf("to", "%s is infinite at %s", s.target.Name, s.to.Place(s.target.Dims, s.target.Shape, at))
	}
	if s.truth = matrixOf(s.target, s.samples, s.cells(s.target)); s.limits.Wet != nil {
		s.truth = s.limits.apply(mat.DenseCopyOf(s.truth))
	}
	s.rows = slices.DeleteFunc(plugins.Positions(s.samples.Size()), func(row int) bool { return !slices.ContainsFunc(s.truth.RawRowView(row), is.Number) })
	for _, v := range s.inputs {
		if v.Size() == 0 {
			return dsl.Errorf("from", "%s is empty", v.Name)
		}
		field := matrixOf(v, s.samples, s.cells(v))
		s.fields = append(s.fields, field)
		if err := checkInput("from", s.from, field, s.rows, anyValues(field, s.rows), s.samples, s.cells(v)); err != nil {
			return err
		}
	}
	return s.loadWeights()
}

// anyValues has a gap for each cell that is masked in all the rows, unless every cell is.
func anyValues(field *mat.Dense, rows []int) []float64 {
	values := slices.Repeat([]float64{math.NaN()}, field.RawMatrix().Cols)
	for _, row := range rows {
		for j, value := range field.RawRowView(row) {
			if is.Number(value) {
				values[j] = value
			}
		}
	}
	if !slices.ContainsFunc(values, is.Number) {
		return nil
	}
	return values
}

// reduction is the bases of the inputs and of the target, from some of the samples.
type reduction struct {
	rows   []int
	inputs []*basis
	output *basis
}

func (s *study) reduce(ctx context.Context, rows []int, rule modeRule) (r *reduction, err error) {
	r = &reduction{rows: rows}
	if r.output, err = newBasis(s.pool, s.truth, s.weights, rows, rule, s.settings.Int("seed")); err != nil {
		return nil, err
	} else if r.output.size() == 0 {
		return nil, dsl.Errorf("to", "%s is the same in all %d samples that are fitted, so there is nothing to learn", s.target.Name, len(rows))
	}
	if s.settings.Has("input_modes") {
		rule = modeRule{count: s.settings.Int("input_modes")}
	}
	for _, field := range s.fields {
		b := &basis{mean: anyValues(field, rows)}
		if len(b.mean) > mostDirect {
			if b, err = newBasis(s.pool, field, nil, rows, rule, s.settings.Int("seed")); err != nil {
				return nil, err
			}
		}
		r.inputs = append(r.inputs, b)
	}
	return r, ctx.Err()
}

// leading keeps at most so many modes of the target and, unless their number is set, of each input.
func (s *study) leading(r *reduction, modes int) *reduction {
	cut := &reduction{rows: r.rows, inputs: slices.Clone(r.inputs), output: r.output.leading(modes)}
	for i, b := range r.inputs {
		if !s.settings.Has("input_modes") {
			cut.inputs[i] = b.leading(modes)
		}
	}
	return cut
}

// fit regresses the target's coefficients on the inputs'.
func (s *study) fit(ctx context.Context, r *reduction) (m *model, err error) {
	m = &model{inputs: r.inputs, output: r.output, host: s.host, config: config{Limits: s.limits}}
	features, missed := m.features(s.pool, s.fields, r.rows)
	if !slices.ContainsFunc(features, func(column []float64) bool { return floats.Max(column) > floats.Min(column) }) {
		return nil, dsl.Errorf("from", "the inputs are the same in all %d samples that are fitted, so nothing tells those apart", len(r.rows))
	}
	m.noteRanges(features, missed)
	coefficients, _ := r.output.project(s.pool, s.truth, r.rows)
	m.regressor, err = fitRegressor(ctx, s.settings, s.host, features, coefficients)
	return m, err
}

// verdict is how a model does on samples that it has not seen.
type verdict struct {
	modes int
	// held and truncation are relative L2 errors, and wet is the critical success index.
	held, truncation, wet float64
	// residual is each cell's mean square of what the modes miss.
	residual []float64
	// pace is the seconds that it takes to predict one value.
	pace float64
}

func (s *study) judge(ctx context.Context, m *model, rows []int) (*verdict, error) {
	start := time.Now()
	features, _ := m.features(s.pool, s.fields, rows)
	predicted, err := m.rebuild(ctx, s.pool, features)
	if err != nil {
		return nil, err
	}
	pace := time.Since(start).Seconds() / float64(len(rows)*len(m.output.mean))
	truth := dense.Take(s.truth, rows)
	coefficients, _ := m.output.project(s.pool, s.truth, rows)
	best := m.Limits.apply(combine(s.pool, m.output.mean, coefficients, m.output.patterns))
	v := &verdict{residual: make([]float64, len(m.output.mean)), pace: pace}
	var total, wetInBoth, wetInEither float64
	for i := range rows {
		guesses, nearest := predicted.RawRowView(i), best.RawRowView(i)
		for j, value := range truth.RawRowView(i) {
			if miss, cut := guesses[j]-value, nearest[j]-value; is.Number(miss) {
				weight := s.weights[j]
				total, v.held, v.residual[j] = total+weight*value*value, v.held+weight*miss*miss, v.residual[j]+cut*cut
				if value > 0 || guesses[j] > 0 {
					wetInEither += weight
				}
				if value > 0 && guesses[j] > 0 {
					wetInBoth += weight
				}
			}
		}
	}
	if total == 0 {
		return nil, dsl.Errorf("validation", "%s is zero in all %d held-out samples, so they cannot judge the fit: hold out more, or choose another period", s.target.Name, len(rows))
	}
	v.held, v.truncation, v.wet = math.Sqrt(v.held/total), math.Sqrt(floats.Dot(v.residual, s.weights)/total), wetInBoth/cmp.Or(wetInEither, 1)
	floats.Scale(1/float64(len(rows)), v.residual)
	if math.IsInf(total, 0) {
		return nil, errors.New("the target holds numbers too large to square")
	}
	return v, nil
}

// validate judges the rule's modes or, if it leaves their number open, doubles that until twice in a row it has not paid.
func (s *study) validate(ctx context.Context, kept, held []int, rule modeRule) (best *verdict, err error) {
	const gain, patience, fewest = 0.98, 2, 8
	r, err := s.reduce(ctx, kept, rule)
	if err != nil {
		return nil, err
	}
	most := r.output.size()
	for _, b := range r.inputs {
		most = max(most, b.size())
	}
	modes := 1
	if rule != (modeRule{}) {
		modes = most
	}
	for failures := 0; ; modes = min(2*modes, most) {
		s.host.Progress(plugins.Progress{Phase: "trying modes", Done: modes, Total: most})
		m, err := s.fit(ctx, s.leading(r, modes))
		if err != nil {
			return nil, err
		}
		v, err := s.judge(ctx, m, held)
		if err != nil {
			return nil, err
		}
		if failures++; best == nil || v.held < gain*best.held {
			best, v.modes, failures = v, modes, 0
		}
		if modes == most || failures >= patience && modes >= fewest {
			return best, nil
		}
	}
}

// saving is the share of the time of the target's stage that is saved by running the inputs' stages and the surrogate in its place.
func (s *study) saving(pace float64) float64 {
	clock, ok := s.host.(plugins.Timekeeper)
	to := s.settings.Ref("to")
	if !ok || clock.Seconds(to) == 0 {
		return 0
	}
	seconds, counted := pace*float64(s.wholeSize), map[string]bool{to.Key: true} // a solver's result also holds its parameters
	for _, ref := range s.settings.Refs("from") {
		if !counted[ref.Key] {
			seconds, counted[ref.Key] = seconds+clock.Seconds(ref), true
		}
	}
	return 1 - seconds/clock.Seconds(to)
}
