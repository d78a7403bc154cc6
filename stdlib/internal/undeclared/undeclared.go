// Package undeclared is what the types of model share that exist only to load a stage's result.
package undeclared

import (
	"context"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Model is embedded in such a type, which adds Schema and Load.
type Model struct{}

// Schema is that of a type without settings. The sentence says what gives its models.
func Schema(name, sentence string) *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: name, Doc: sentence + " It is never declared."}
}

func refusal() error {
	return dsl.Errorf("", "this type of model is not declared: write the stage that gives it, and use solver.NAME, pinn.NAME, calibrate.NAME or surrogate.NAME wherever a model is wanted")
}

// Describe implements plugins.Type.
func (Model) Describe(plugins.DescribeRequest) (*plugins.Description, error) { return nil, refusal() }

// New implements plugins.ModelType.
func (Model) New(context.Context, *dsl.Settings, plugins.Host) (plugins.Model, error) {
	return nil, refusal()
}
