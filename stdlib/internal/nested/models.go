package nested

import (
	"context"
	"errors"

	"github.com/thalweg/thalweg/plugins"
)

// Save packs a model's state into another's, and gives the rest of it for the other's configuration.
func Save(ctx context.Context, model plugins.Model, state *plugins.Dataset, prefix string) (*plugins.SavedModel, error) {
	saved, err := model.Save(ctx)
	if err == nil && saved.State != nil {
		Pack(state, saved.State, prefix)
	}
	return saved, err
}

// Load restores what Save kept.
func Load(ctx context.Context, host plugins.Host, saved *plugins.SavedModel, state *plugins.Dataset, prefix string) (plugins.Model, error) {
	if state != nil {
		if own := Unpack(state, prefix); own.Variables != nil {
			saved.State = own
		}
	}
	return Restore(ctx, host, saved)
}

// Restore loads a saved model of any type.
func Restore(ctx context.Context, host plugins.Host, saved *plugins.SavedModel) (plugins.Model, error) {
	if restorer, ok := host.(plugins.Restorer); ok {
		return restorer.Restore(ctx, saved)
	}
	return nil, errors.New("a model that holds others cannot be loaded here")
}
