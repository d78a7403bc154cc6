// Package stdlib lists the built-in types of block.
package stdlib

import (
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/file"
)

// Types are the built-in stages and models.
func Types() []plugins.Type {
	return []plugins.Type{
		file.Stage{},
	}
}

// Backend names the instruction set that the built-in types compute with.
func Backend() string { return "interpreter" }
