// Package stdlib lists the built-in types of block.
package stdlib

import "github.com/thalweg/thalweg/plugins"

// Types are the built-in stages and models.
func Types() []plugins.Type {
	return []plugins.Type{}
}
