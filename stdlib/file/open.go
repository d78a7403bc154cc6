package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/asciigrid"
	"github.com/thalweg/thalweg/stdlib/formats/geojson"
	"github.com/thalweg/thalweg/stdlib/formats/geotiff"
	"github.com/thalweg/thalweg/stdlib/formats/mat"
	"github.com/thalweg/thalweg/stdlib/formats/msh"
	"github.com/thalweg/thalweg/stdlib/formats/netcdf"
	"github.com/thalweg/thalweg/stdlib/formats/npy"
	"github.com/thalweg/thalweg/stdlib/formats/table"
)

// open reads a file's header, telling its format by its contents.
func open(m match, settings *dsl.Settings) (formats.File, error) {
	catalog, err := openArrays(m)
	if errors.Is(err, errNoSignature) {
		return table.Open(m.path, settings)
	} else if err != nil {
		return nil, err
	}
	for _, attribute := range table.Attributes() {
		if settings.Has(attribute.Name) && attribute.Name != "missing" {
			catalog.Close()
			return nil, dsl.Errorf(attribute.Name, "%s applies to tables, and %s is not one", attribute.Name, filepath.Base(m.path))
		}
	}
	return catalog, nil
}

var errNoSignature = errors.New("the file is in no format of arrays")

func openArrays(m match) (*formats.Catalog, error) {
	return formats.Open(m.path, func(source *formats.Source) (*formats.Catalog, error) {
		switch {
		case npy.IsArray(source):
			return npy.ParseArray(source, m.arrayName)
		case npy.IsArchive(source):
			return npy.ParseArchive(source)
		case geotiff.Is(source):
			return geotiff.Parse(source)
		case mat.Is(source):
			return mat.Parse(source)
		case netcdf.Is(source):
			return netcdf.Parse(source)
		case geojson.Is(source):
			return geojson.Parse(source)
		case msh.Is(source):
			return msh.Parse(source)
		case asciigrid.Is(source):
			projection, err := readProjection(m.projection())
			if err != nil {
				return nil, err
			}
			return asciigrid.Parse(source, projection)
		}
		// A failed download or a pointer to a file kept elsewhere must not pass for a table.
		promising := strings.Fields(".npy .npz .mat .nc .nc4 .h5 .hdf .hdf5 .tif .tiff .geojson .json .msh .shp .grib .grib2 .grb")
		if extension := strings.ToLower(filepath.Ext(m.path)); slices.Contains(promising, extension) {
			return nil, fmt.Errorf("this is not a %s file of a kind that can be read: it starts with %q", extension, source.Start(24))
		}
		return nil, errNoSignature
	})
}

// projection is the path of the .prj file that goes with an ASCII grid, or empty if there is none.
func (m match) projection() string {
	for _, extension := range []string{".prj", ".PRJ"} {
		path := strings.TrimSuffix(m.path, filepath.Ext(m.path)) + extension
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

func readProjection(path string) (string, error) {
	const longest = 1 << 15
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(formats.NewSource(file, longest).Text())
	return string(text), err
}
