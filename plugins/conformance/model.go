package conformance

import (
	"context"
	"fmt"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/host"
)

type modelType struct {
	*host.ModelType
	second *host.ModelType
	suite  *Suite
}

func (t *modelType) New(ctx context.Context, settings *dsl.Settings, stage plugins.Host) (plugins.Model, error) {
	return t.watch(stage, func(of *host.ModelType, stage plugins.Host) (plugins.Model, error) {
		return of.New(ctx, settings, stage)
	})
}

func (t *modelType) Load(ctx context.Context, saved *plugins.SavedModel, stage plugins.Host) (plugins.Model, error) {
	return t.watch(stage, func(of *host.ModelType, stage plugins.Host) (plugins.Model, error) { return of.Load(ctx, saved, stage) })
}

func (t *modelType) watch(stage plugins.Host, create func(*host.ModelType, plugins.Host) (plugins.Model, error)) (plugins.Model, error) {
	real, err := create(t.ModelType, stage)
	if err != nil {
		return nil, err
	}
	m := &model{Model: real.(*host.Model), of: t, stage: &repeatHost{stage}}
	m.twin = func() (plugins.Model, error) { return create(t.second, m.stage) }
	return m, nil
}

// model does what the example asks, and tries the same on copies in the second process.
type model struct {
	*host.Model
	of    *modelType
	stage plugins.Host
	// twin makes the model as it first was.
	twin func() (plugins.Model, error)
}

func (m *model) once(name string, check func() error) {
	m.of.suite.once(m.of.Schema().Title(), name, check)
}

func (m *model) Fit(ctx context.Context, data plugins.FitRequest) error {
	return m.learn(ctx, data, (*host.Model).Fit)
}

func (m *model) Prepare(ctx context.Context, data plugins.FitRequest) error {
	return m.learn(ctx, data, (*host.Model).Prepare)
}

func (m *model) learn(ctx context.Context, data plugins.FitRequest, rule func(*host.Model, context.Context, plugins.FitRequest) error) error {
	if err := rule(m.Model, ctx, data); err != nil {
		return err
	}
	outputs, err := m.Predict(ctx, data.Inputs)
	if err != nil {
		return err
	}
	m.once("the same seed gives the same fit", func() error {
		twin, err := m.twin()
		if err == nil {
			err = rule(twin.(*host.Model), ctx, data)
		}
		if err != nil {
			return err
		}
		return predicts(ctx, twin, data.Inputs, outputs)
	})
	return nil
}

func (m *model) Predict(ctx context.Context, inputs *plugins.Dataset) (*plugins.Dataset, error) {
	outputs, err := m.Model.Predict(ctx, inputs)
	if err != nil {
		return nil, err
	}
	m.of.suite.use(m.of.Schema().Title())
	onCopy := func(name string, check func(*host.Model) error) {
		m.once(name, func() error {
			saved, err := m.Save(ctx)
			if err != nil {
				return err
			}
			loaded, err := m.of.second.Load(ctx, saved, m.stage)
			if err != nil {
				return err
			}
			return check(loaded.(*host.Model))
		})
	}
	m.once("it predicts the same twice", func() error { return predicts(ctx, m.Model, inputs, outputs) })
	onCopy("saved and loaded, it predicts the same", func(loaded *host.Model) error { return predicts(ctx, loaded, inputs, outputs) })
	if signature := m.Signature(); len(signature.Bounds) > 0 || signature.Derivatives != plugins.NoDerivatives {
		onCopy("its parameters can be read and set", func(loaded *host.Model) error { return checkParameters(ctx, loaded, inputs, outputs) })
	}
	if m.Signature().Derivatives != plugins.NoDerivatives {
		onCopy("its gradients match finite differences", func(loaded *host.Model) error { return checkGradients(ctx, loaded, inputs, outputs) })
	}
	return outputs, nil
}

func predicts(ctx context.Context, model plugins.Model, inputs, want *plugins.Dataset) error {
	got, err := model.Predict(ctx, inputs)
	if err != nil {
		return err
	}
	return same(want, got)
}

func checkParameters(ctx context.Context, model plugins.Parametric, inputs, outputs *plugins.Dataset) error {
	parameters, err := model.Parameters(ctx)
	if err != nil {
		return err
	}
	for _, bound := range model.Signature().Bounds {
		if v := parameters.Variable(bound.Name); v == nil || len(v.Values) != 1 {
			return fmt.Errorf("%s has bounds, but is not a parameter of one number", bound.Name)
		}
	}
	if err := model.SetParameters(ctx, parameters); err != nil {
		return err
	}
	return predicts(ctx, model, inputs, outputs)
}
