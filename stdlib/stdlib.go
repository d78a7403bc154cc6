// Package stdlib lists the built-in types of block.
package stdlib

import (
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/catchments"
	"github.com/thalweg/thalweg/stdlib/file"
	"github.com/thalweg/thalweg/stdlib/grid"
	"github.com/thalweg/thalweg/stdlib/metric"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// Types are the built-in stages and models.
func Types() []plugins.Type {
	return append([]plugins.Type{
		catchments.CamelsUS(),
		catchments.Caravan(),
		file.Stage{},
		grid.Stage{},
		predict.Stage{},
	}, metric.Types()...)
}

// Backend names the instruction set that the built-in types compute with.
func Backend() string { return "interpreter" }
