// Package netcdf reads NetCDF-3, NetCDF-4 and plain HDF5 by the CF conventions, and writes NetCDF-3.
package netcdf

import (
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/hdf5"
)

// Is reports whether the source is NetCDF or HDF5.
func Is(source *formats.Source) bool { return isClassic(source) || hdf5.Is(source) }

func isClassic(source *formats.Source) bool {
	return slices.Contains([]string{"CDF\x01", "CDF\x02", "CDF\x05"}, string(source.Start(4)))
}

// Open reads the header of the file at a path. The catalogue's Attrs are the global attributes that hold text.
func Open(path string) (*formats.Catalog, error) { return formats.Open(path, Parse) }

// Parse reads the header.
func Parse(source *formats.Source) (*formats.Catalog, error) {
	parse := parseClassic
	if !isClassic(source) {
		parse = parseHDF5
	}
	file, err := parse(source)
	if err != nil {
		return nil, err
	}
	return file.catalog()
}

// contents is a file as it is stored, before any convention is applied.
type contents struct {
	variables []*stored
	attrs     attributes
	skipped   map[string]string
}

type stored struct {
	name    string
	dims    []string
	shape   []int
	element formats.Element
	attrs   attributes
	// isChars says that the last dimension runs along the characters of strings, which load as numbers.
	isChars bool
	// unwritten is the value that marks a gap if the attributes name none.
	unwritten []float64
	load      func(into *plugins.Variable, window []formats.Span) error
}

// attributes have the same form in classic files as in HDF5.
type attributes map[string]hdf5.Attribute

// texts are the attributes that hold text, other than the library's own.
func (a attributes) texts() map[string]string {
	texts := map[string]string{}
	for name, value := range a {
		if value.Text != "" && name != "" && name[0] != '_' {
			texts[name] = value.Text
		}
	}
	return texts
}
