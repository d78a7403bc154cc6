// Package examples holds the examples that `thalweg new` copies.
package examples

import (
	"embed"
	"io/fs"
	"path"
	"slices"
)

// Files are picked by kind, so that what an apply writes beside an example never enters the program.
//
//go:embed */*.hcl */*/*.hcl */.gitignore */synthetic* */*.yml
//go:embed plugins/*/*.py plugins/*/*.go plugins/*/*.txt plugins/simulator/reservoir*
var Files embed.FS

// Names lists the examples' folders.
func Names() []string {
	var names []string
	for _, pattern := range []string{"*/*.hcl", "plugins/*/*.hcl"} {
		specs, _ := fs.Glob(Files, pattern)
		for _, spec := range specs {
			if name := path.Dir(spec); name != "bench" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
