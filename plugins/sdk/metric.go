package sdk

import (
	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Metric is a type of metric block. Thalweg adds the settings that every metric
// has, lines the values up by coordinate and leaves out the gaps.
type Metric struct {
	Name, Doc  string
	Attributes []dsl.Attribute
	// Score is NaN where the metric is undefined.
	Score func(settings *dsl.Settings, predicted, observed []float64) float64
}

// Schema implements plugins.Type.
func (m Metric) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "metric", Type: m.Name, Doc: m.Doc, Attributes: m.Attributes}
}

// Describe implements plugins.Type.
func (Metric) Describe(plugins.DescribeRequest) (*plugins.Description, error) {
	return &plugins.Description{}, nil
}
