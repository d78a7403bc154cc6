package netcdf

import (
	"maps"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/hdf5"
)

const (
	// bareDimension starts the NAME of a scale that stands for a dimension without a coordinate.
	bareDimension = "This is a netCDF dimension but not a netCDF variable"
	// clashPrefix marks a variable that has a dimension's name without being its coordinate.
	clashPrefix = "_nc4_non_coord_"
)

// parseHDF5 reads NetCDF-4, whose dimensions are HDF5's dimension scales. Plain HDF5 is the same with fewer of them.
func parseHDF5(source *formats.Source) (*contents, error) {
	file, err := hdf5.Parse(source)
	if err != nil {
		return nil, err
	}
	paths := make([][]string, len(file.Datasets))
	for i, d := range file.Datasets {
		paths[i] = d.Path
	}
	names := formats.ShortNames(paths)
	dims, lengths := dimensionsOf(file.Datasets, names)
	c := &contents{attrs: file.Attrs, skipped: file.Skipped}
	for i, d := range file.Datasets {
		name := strings.Replace(names[i], clashPrefix, "", 1)
		if strings.HasPrefix(d.Attrs["NAME"].Text, bareDimension) {
			continue
		}
		if d.Unreadable != "" {
			c.skipped[name] = d.Unreadable
			continue
		}
		// A variable may not have been written as far as its unlimited dimension has grown.
		shape := slices.Clone(d.Shape)
		for axis, dim := range dims[i] {
			if dim != "" && d.IsUnlimited(axis) {
				shape[axis] = lengths[dim]
			} else if shape[axis] != lengths[dim] {
				dims[i][axis] = ""
			}
		}
		attrs := maps.Clone(d.Attrs)
		for _, internal := range []string{"CLASS", "NAME", "DIMENSION_LABELS"} {
			delete(attrs, internal)
		}
		for _, field := range d.Fields {
			v := &stored{name: name + field.Suffix, dims: dims[i], shape: shape, attrs: attrs}
			if v.isChars = field.IsText() && field.Size == 1 && len(shape) > 0 && !slices.Contains(v.dims, ""); v.isChars {
				field.Kind = formats.Unsigned
			}
			v.element = field.Element
			if fill := defaultFill(v.element); fill != nil && d.Fill(field) == fill[0] {
				v.unwritten = fill
			}
			v.load = func(into *plugins.Variable, window []formats.Span) error { return d.Read(field, into, window) }
			c.variables = append(c.variables, v)
		}
	}
	return c, nil
}

// dimensionsOf names the dimensions of each dataset, and finds their lengths.
func dimensionsOf(datasets []*hdf5.Dataset, names []string) (dims [][]string, lengths map[string]int) {
	isScale := func(d *hdf5.Dataset) bool { return d.Attrs["CLASS"].Text == "DIMENSION_SCALE" && len(d.Shape) > 0 }
	byAddress, byID, lengths := map[int64]string{}, map[float64]string{}, map[string]int{}
	for i, d := range datasets {
		if isScale(d) {
			byAddress[d.Address], lengths[names[i]] = names[i], d.Shape[0]
			if id := d.Attrs["_Netcdf4Dimid"].Numbers; len(id) == 1 {
				byID[id[0]] = names[i]
			}
		}
	}
	for i, d := range datasets {
		own := make([]string, len(d.Shape))
		scales, ids := d.Attrs["DIMENSION_LIST"].References, d.Attrs["_Netcdf4Coordinates"].Numbers
		for axis := range own {
			switch {
			case len(scales) == len(own):
				own[axis] = byAddress[scales[axis]]
			case isScale(d) && len(own) == 1:
				own[axis] = names[i]
			case len(ids) == len(own):
				own[axis] = byID[ids[axis]]
			}
			if own[axis] != "" && d.IsUnlimited(axis) {
				lengths[own[axis]] = max(lengths[own[axis]], d.Shape[axis])
			}
		}
		dims = append(dims, own)
	}
	return dims, lengths
}
