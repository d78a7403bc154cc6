// Package probability holds the distributions that models predict, and the one way to ask a model for them.
package probability

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// Suffixes of the variables in which a prediction says how sure it is of an output.
const (
	Lower     = "_lower"
	Upper     = "_upper"
	Quantiles = "_quantiles"
	Variance  = "_variance"
)

const (
	// LevelDim is the dimension along which quantiles lie.
	LevelDim = "quantile"
	// IntervalAttr is the attribute of an interval's ends that holds its probability.
	IntervalAttr = "interval"
)

// Law is a distribution at each point of a variable. It is safe for concurrent use.
type Law interface {
	// Quantiles writes the values at some rising levels.
	Quantiles(at int, levels, into []float64)
	// Below gives the probability up to a value, and the density there or else zero.
	Below(at int, value float64) (probability, density float64)
	Moments(at int) (mean, variance float64)
}

// Limited is a law that is known only so far into its tails.
type Limited interface {
	// Check refuses a level that is too near 0 or 1.
	Check(level float64) error
}

// Forecast is a model's outputs, with a law for each whose points lie as the output's do.
type Forecast struct {
	Outputs *plugins.Dataset
	Laws    map[string]Law
}

// Forecaster is a model that gives distributions. Its signature has Variances.
type Forecaster interface {
	plugins.Model
	Forecast(ctx context.Context, inputs *plugins.Dataset) (*Forecast, error)
}

// Of runs any model. One that gives only variances has normal laws, and one that gives neither has no laws.
func Of(ctx context.Context, model plugins.Model, inputs *plugins.Dataset) (*Forecast, error) {
	signature := model.Signature()
	if forecaster, ok := model.(Forecaster); ok && signature.Variances {
		return forecaster.Forecast(ctx, inputs)
	}
	outputs, err := model.Predict(ctx, inputs)
	if err != nil || !signature.Variances {
		return &Forecast{Outputs: outputs}, err
	}
	uncertain, ok := model.(plugins.Uncertain)
	if !ok {
		return nil, errors.New("the model promises variances, and gives none")
	}
	variances, err := uncertain.Variances(ctx, inputs)
	if err != nil {
		return nil, err
	}
	f := &Forecast{outputs, map[string]Law{}}
	for _, port := range signature.Outputs {
		v := outputs.Variable(port.Name)
		f.Laws[port.Name] = Normal{v.Values, variances.Variable(port.Name).Broadcast(v.Dims, v.Shape).Values}
	}
	return f, nil
}

// Variances implements plugins.Uncertain for a Forecaster.
func Variances(ctx context.Context, model Forecaster, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	f, err := model.Forecast(ctx, inputs)
	if err != nil {
		return nil, err
	}
	variances := plugins.NewDataset()
	for _, port := range model.Signature().Outputs {
		output := f.Outputs.Variable(port.Name)
		v := plugins.NewVariable(port.Name, output.Dims, output.Shape, nil)
		for at := range v.Values {
			_, v.Values[at] = f.Laws[port.Name].Moments(at)
		}
		variances.Set(v)
	}
	return variances, nil
}

// Over is an output's law, if it has one, with its points laid out as those of a variable that has all its dimensions.
func (f *Forecast) Over(name string, like *plugins.Variable) Law {
	own, law := f.Outputs.Variable(name), f.Laws[name]
	if law == nil || slices.Equal(own.Dims, like.Dims) {
		return law
	}
	return moved{law, layout.Offsets(own, like.Dims, like.Shape)}
}

// Check refuses a level that a law cannot give.
func Check(law Law, level float64) error {
	if limited, ok := law.(Limited); ok {
		return limited.Check(level)
	}
	return nil
}

type moved struct {
	law    Law
	points []int
}

func (m moved) Quantiles(at int, levels, into []float64) { m.law.Quantiles(m.points[at], levels, into) }

func (m moved) Below(at int, value float64) (float64, float64) {
	return m.law.Below(m.points[at], value)
}

func (m moved) Moments(at int) (float64, float64) { return m.law.Moments(m.points[at]) }

func (m moved) Check(level float64) error { return Check(m.law, level) }
