package mat

import (
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/hdf5"
)

// parseHDF5 reads version 7.3, in which structs are groups and every array is stored transposed.
func (f *contents) parseHDF5(source *formats.Source) (*formats.Catalog, error) {
	file, err := hdf5.Parse(source)
	if err != nil {
		return nil, err
	}
	numeric := strings.Fields("double single logical int8 int16 int32 int64 uint8 uint16 uint32 uint64")
	for _, d := range file.Datasets {
		class, shape := d.Attrs["MATLAB_class"].Text, formats.Reversed(d.Shape)
		_, isEmpty := d.Attrs["MATLAB_empty"]
		_, inSparse := d.GroupAttrs["MATLAB_sparse"]
		switch size := formats.Bytes(shape, 2); {
		case strings.HasPrefix(d.Path[0], "#") || isEmpty: // the private data of cells and objects
		case inSparse && len(d.Path) > 1:
			f.skip(d.Path[:len(d.Path)-1], sparseReason)
		case class == "cell" || class == "":
			f.skip(d.Path, "cell arrays and arrays of structs are not read from version 7.3 files")
		case d.Unreadable != "":
			f.skip(d.Path, d.Unreadable)
		case class == "char" && len(shape) == 2 && size > 0 && size <= maxText:
			chars := &plugins.Variable{Shape: d.Shape}
			if err := d.Read(d.Fields[0], chars, formats.Whole(d.Shape)); err != nil {
				return nil, err
			}
			codes := make([]rune, len(chars.Values))
			for i, code := range chars.Values {
				codes[i] = rune(code)
			}
			f.addText(d.Path, []int{shape[0], 1}, splitRows(codes, shape[0]))
		case slices.Contains(numeric, class):
			for _, field := range d.Fields {
				header := &plugins.Variable{Shape: shape, IsText: field.IsText()}
				f.add(suffixed(d.Path, field.Suffix), header, func(into *plugins.Variable, window []formats.Span) error {
					err := d.Read(field, into, formats.Reversed(window))
					if err == nil {
						formats.FromColumnMajor(into)
					}
					return err
				})
			}
		default:
			f.skip(d.Path, objectReason)
		}
	}
	return f.finish()
}
