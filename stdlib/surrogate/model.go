package surrogate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// limits keep a rebuilt field physical.
type limits struct {
	Wet   *float64 `json:"wet,omitempty"`
	Floor *float64 `json:"floor,omitempty"`
}

func (l limits) apply(field *mat.Dense) *mat.Dense {
	values := field.RawMatrix().Data
	for i, value := range values {
		if l.Wet != nil && value < *l.Wet {
			values[i] = 0
		} else if l.Floor != nil && value < *l.Floor {
			values[i] = *l.Floor
		}
	}
	return field
}

type config struct {
	Described *plugins.Signature  `json:"signature"`
	Regressor *plugins.SavedModel `json:"regressor"`
	Limits    limits              `json:"limits"`
	// Ranges bound each feature, and then what the modes miss of each input, in a sample that is like those of training.
	Ranges [][2]float64 `json:"ranges"`
}

// model is a fitted surrogate.
type model struct {
	config
	inputs    []*basis
	output    *basis
	regressor plugins.Model
	// residual is each cell's variance that the modes miss.
	residual           []float64
	inputGrid, ownGrid *plugins.Dataset
	host               plugins.Host
}

// Signature implements plugins.Model.
func (m *model) Signature() *plugins.Signature { return m.Described }

// features are the columns that the regressor reads: parameters as they are, and the coefficients of fields.
func (m *model) features(pool *compute.Pool, fields []*mat.Dense, rows []int) (features, missed [][]float64) {
	for i, b := range m.inputs {
		if len(b.mean) > mostDirect {
			coefficients, rest := b.project(pool, fields[i], rows)
			features, missed = append(features, columnsOf(coefficients)...), append(missed, rest)
			continue
		}
		for j, column := range columnsOf(dense.Take(fields[i], rows)) {
			if is.Number(b.mean[j]) {
				features = append(features, column)
			}
		}
	}
	return features, missed
}

// noteRanges allows a parameter its range. A field has many coefficients, one of which would often leave its range by
// chance, so each has a margin. What the modes miss may double, or be a hundredth of the first mode's range.
func (m *model) noteRanges(features, missed [][]float64) {
	const margin, growth, slight = 0.1, 2, 0.01
	var ofMissed [][2]float64
	for _, b := range m.inputs {
		own, widening := features[len(m.Ranges):], margin
		if len(b.mean) > mostDirect {
			own = own[:max(1, b.size())]
			ofMissed = append(ofMissed, [2]float64{0, growth*floats.Max(missed[len(ofMissed)]) + slight*(floats.Max(own[0])-floats.Min(own[0]))})
		} else {
			own, widening = own[:floats.Count(is.Number, b.mean)], 1e-9
		}
		for _, column := range own {
			low, high := floats.Min(column), floats.Max(column)
			m.Ranges = append(m.Ranges, [2]float64{low - widening*(high-low), high + widening*(high-low)})
		}
	}
	m.Ranges = append(m.Ranges, ofMissed...)
}

func (m *model) rebuild(ctx context.Context, pool *compute.Pool, features [][]float64) (*mat.Dense, error) {
	coefficients, err := coefficientsFrom(ctx, m.regressor.Predict, features, m.output.size())
	if err != nil {
		return nil, err
	}
	return m.Limits.apply(combine(pool, m.output.mean, coefficients, m.output.patterns)), nil
}

// read gives the features of some data, what the modes miss of it, and the header of its samples.
func (m *model) read(pool *compute.Pool, data *plugins.Dataset) (features, missed [][]float64, samples *plugins.Variable, err error) {
	if samples, err = m.Described.Fields.Samples(data); err != nil {
		return nil, nil, nil, err
	} else if samples.Size() == 0 {
		return nil, nil, nil, dsl.Errorf("data", "the data has no samples")
	}
	for _, coordinate := range m.inputGrid.Variables {
		if own := data.Variable(coordinate.Name); own == nil || !own.IsDimension() {
			continue
		}
		// The positions of the data's own cells show, after the move, whether any is missing.
		places := plugins.NewVariable("%places", coordinate.Dims, coordinate.Shape, nil)
		if data, err = plugins.NewDataset(append(slices.Clip(data.Variables), places)...).Reindex(coordinate); err != nil {
			return nil, nil, nil, dsl.Errorf("data", "%v", err)
		}
		if at := slices.IndexFunc(data.Variable(places.Name).Values, func(x float64) bool { return x != 0 }); at >= 0 {
			return nil, nil, nil, dsl.Errorf("data", "the surrogate was fitted to inputs on another grid: the data has no %s = %s", coordinate.Name, coordinate.Label(at))
		}
		data.Variables = data.Variables[:len(data.Variables)-1]
	}
	rows := plugins.Positions(samples.Size())
	var fields []*mat.Dense
	for i, cells := range m.Described.Fields.Reads.Variables {
		fields = append(fields, matrixOf(data.Variable(cells.Name), samples, cells))
		if err := checkInput("data", data, fields[i], rows, m.inputs[i].mean, samples, cells); err != nil {
			return nil, nil, nil, err
		}
	}
	features, missed = m.features(pool, fields, rows)
	return features, missed, samples, nil
}

func (m *model) outputOf(samples *plugins.Variable, field *mat.Dense) *plugins.Variable {
	port := m.Described.Outputs[0]
	dims, shape := plugins.Dims(samples, m.Described.Fields.Gives.Variable(port.Name))
	v := plugins.NewVariable(port.Name, dims, shape, field.RawMatrix().Data)
	v.Units = port.Units
	return v
}

// Predict implements plugins.Model.
func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	features, missed, samples, err := m.read(pool, inputs)
	if err != nil {
		return nil, err
	}
	field, err := m.rebuild(ctx, pool, features)
	if err != nil {
		return nil, err
	}
	outside := plugins.NewVariable(outsideName, samples.Dims, samples.Shape, nil)
	for j, column := range append(features, missed...) {
		for i, value := range column {
			if value < m.Ranges[j][0] || value > m.Ranges[j][1] {
				outside.Values[i] = 1
			}
		}
	}
	if count := floats.Sum(outside.Values); count > 0 {
		m.host.Log(fmt.Sprintf("the inputs of %.0f of %d samples lie outside the range of training; %s marks them", count, outside.Size(), outsideName))
	}
	return plugins.NewDataset(append([]*plugins.Variable{m.outputOf(samples, field), outside}, m.ownGrid.Variables...)...), nil
}

// Variances implements plugins.Uncertain, taking the errors of the modes as independent.
func (m *model) Variances(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	uncertain, ok := m.regressor.(plugins.Uncertain)
	if !ok {
		return nil, errors.New("the surrogate's regressor gives no variances")
	}
	pool := compute.NewPool(m.host.Threads)
	defer pool.Close()
	features, _, samples, err := m.read(pool, inputs)
	if err != nil {
		return nil, err
	}
	variances, err := coefficientsFrom(ctx, uncertain.Variances, features, m.output.size())
	if err != nil {
		return nil, err
	}
	var squares mat.Dense
	squares.MulElem(m.output.patterns, m.output.patterns)
	offset := slices.Clone(m.residual)
	floats.AddScaled(offset, 0, m.output.mean) // which carries its gaps over
	return plugins.NewDataset(m.outputOf(samples, combine(pool, offset, variances, &squares))), nil
}
