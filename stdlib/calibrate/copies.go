package calibrate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/internal/tasks"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// copies evaluates candidates by setting the parameters of a copy of the model for each thread, and predicting.
type copies struct {
	*problem
	host   plugins.Host
	models []plugins.Parametric
	// complaints holds, by group, what the model said of the first candidate that it last failed on.
	complaints []error
	// staged is the whole of a model whose fitted first parts need not run for each candidate.
	staged plugins.Staged
	// fed is what the models read for the group fedFor.
	fed    *plugins.Dataset
	fedFor int
}

func loadModel(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Parametric, error) {
	model, err := host.Model(ctx, settings.Ref("model"))
	if err != nil {
		return nil, err
	}
	parametric, ok := model.(plugins.Parametric)
	if !ok {
		return nil, dsl.Errorf("model", "the parameters of %s cannot be set", settings.Ref("model"))
	}
	return parametric, nil
}

// notSearched drops the parameters that have bounds.
func (s *setup) notSearched(parameters *plugins.Dataset) *plugins.Dataset {
	return plugins.NewDataset(slices.DeleteFunc(slices.Clone(parameters.Variables), func(v *plugins.Variable) bool {
		return slices.ContainsFunc(s.model.Bounds, func(bound plugins.Bound) bool { return bound.Name == v.Name })
	})...)
}

// scalars are the bounded parameters with the given values.
func scalars(bounds []plugins.Bound, values []float64) *plugins.Dataset {
	parameters := plugins.NewDataset()
	for j, bound := range bounds {
		parameters.Set(plugins.NewScalar(bound.Name, values[j]))
	}
	return parameters
}

func (c *copies) addModel(ctx context.Context) error {
	model, err := loadModel(ctx, c.settings, c.host)
	if err != nil {
		return err
	}
	if staged, ok := model.(plugins.Staged); ok {
		c.staged, model = staged, staged.Rest().(plugins.Parametric)
	}
	if searchable, ok := model.(plugins.Searchable); ok {
		searchable.BeginSearch()
	}
	c.models = append(c.models, model)
	return nil
}

func (c *copies) feed(ctx context.Context, group int) (err error) {
	if c.fed != nil && c.fedFor == group {
		return nil
	}
	if c.fed, c.fedFor = c.only(group, c.inputs), group; c.staged != nil {
		c.fed, err = c.staged.Front(ctx, c.fed)
	}
	return err
}

func (c *copies) evaluate(ctx context.Context, group int, candidates [][]float64, residuals bool, threads int) ([]search.Outcome, error) {
	for len(c.models) < min(threads, len(candidates)) {
		if err := c.addModel(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.feed(ctx, group); err != nil {
		return nil, err
	}
	outcomes, complaints := make([]search.Outcome, len(candidates)), make([]error, len(candidates))
	err := tasks.Share(threads, len(candidates), func(thread, i int) error {
		outputs, err := predict.RunWith(ctx, c.models[thread], scalars(c.model.Bounds, candidates[i]), c.fed)
		if err == nil {
			outcomes[i] = c.score(group, outputs, residuals)
		} else if complaints[i] = err; ctx.Err() == nil && isLost(ctx, c.models[thread], err) {
			return err
		}
		return ctx.Err()
	})
	c.complaints[group] = cmp.Or(complaints...)
	return outcomes, err
}

// isLost tells a model that has died, which would fail every later candidate too, from one that only refused a candidate.
func isLost(ctx context.Context, model plugins.Parametric, failure error) bool {
	_, err := model.Parameters(ctx)
	return err != nil || errors.Is(failure, plugins.ErrDisturbed)
}
