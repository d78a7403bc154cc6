package solution

import (
	"encoding/json"

	"github.com/thalweg/thalweg/plugins"
)

// Saved is the model of a dataset that a solver has laid out itself, over the batch, t and space. The
// signature's axes must be among the dataset's coordinates, and the last of them varies fastest.
func Saved(signature *plugins.Signature) (*plugins.SavedModel, error) {
	text, err := json.Marshal(config{Signature: signature})
	return &plugins.SavedModel{Type: modelName, Config: text, WithDataset: true, State: plugins.NewDataset(signature.Batch...)}, err
}
