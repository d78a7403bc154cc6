package file

import (
	"errors"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/npy"
)

// open reads a file's header, telling its format by its contents.
func open(m match, _ *dsl.Settings) (formats.File, error) {
	return formats.Open(m.path, func(source *formats.Source) (*formats.Catalog, error) {
		switch {
		case npy.IsArray(source):
			return npy.ParseArray(source, m.arrayName)
		case npy.IsArchive(source):
			return npy.ParseArchive(source)
		}
		return nil, errors.New("the file is in no known format")
	})
}
