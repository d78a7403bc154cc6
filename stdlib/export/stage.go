// Package export is the stage export, which writes a dataset or a fitted network to a file for other tools.
package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/geotiff"
	"github.com/thalweg/thalweg/stdlib/formats/netcdf"
	"github.com/thalweg/thalweg/stdlib/formats/npy"
	"github.com/thalweg/thalweg/stdlib/formats/table"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// Stage is export.
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "export", Doc: "Writes a file for other tools, again if it is deleted, and never over a file from elsewhere.", Attributes: []dsl.Attribute{
		{Name: "path", Type: dsl.FilePath, Required: true, Doc: "The file. Its extension picks the format: " + dsl.Listing(extensions()) + "; for a model, " + modelExtension + "."},
		{Name: "data", Type: dsl.Datasets, Doc: "A dataset or a variable, or a list of them for their union."},
		{Name: "model", Type: dsl.Model, Doc: "A fitted network, to write instead of data."},
		{Name: "precision", Type: dsl.String, Choices: []string{"float64", "float32"}, Doc: "The numbers that an ONNX model takes, gives and computes with; by default, float64."},
	}}
}

// format is a kind of file that holds a dataset.
type format struct {
	write func(io.Writer, *plugins.Dataset) error
	// check, if set, refuses what write would leave out or would find too large.
	check func(header *plugins.Dataset) error
}

func datasetFormats() map[string]format {
	raster := format{geotiff.Write, checkRaster}
	return map[string]format{
		".csv": {table.WriteCSV, checkTable}, ".parquet": {table.WriteParquet, checkTable},
		".nc": {write: netcdf.Write}, ".npz": {write: npy.Write}, ".tif": raster, ".tiff": raster,
		".arrow": {write: func(w io.Writer, d *plugins.Dataset) error { return d.WriteArrow(w) }},
	}
}

func extensions() []string { return slices.Sorted(maps.Keys(datasetFormats())) }

func extension(settings *dsl.Settings) string {
	return strings.ToLower(filepath.Ext(settings.Path("path")))
}

// Destination implements plugins.FileWriter.
func (Stage) Destination(settings *dsl.Settings) string { return settings.Path("path") }

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	settings := request.Settings
	switch {
	case strings.Contains(settings.Path("path"), "://"):
		return nil, dsl.Errorf("path", "an export is written to a local file, not to a URL")
	case settings.Has("data") == settings.Has("model"):
		return nil, dsl.Errorf("", "an export needs either data or model")
	case settings.Has("model"):
		return describeModel(request)
	case extension(settings) == modelExtension:
		return nil, dsl.Errorf("data", "an ONNX file holds a model: write model = ... instead of data")
	case settings.Has("precision"):
		return nil, dsl.Errorf("precision", "precision applies only to a model; data is written as float64")
	}
	f, ok := datasetFormats()[extension(settings)]
	if !ok {
		return nil, dsl.Errorf("path", "no format has the extension %q. Choose from %s", extension(settings), dsl.Listing(extensions()))
	}
	header := request.Dataset(settings.Refs("data")...)
	// The writer itself says which names and layouts it cannot hold.
	err := f.write(io.Discard, miniature(header))
	if err == nil && f.check != nil {
		err = f.check(header)
	}
	if err != nil {
		return nil, dsl.Errorf("data", "%v", err)
	}
	return &plugins.Description{}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	if request.Settings.Has("model") {
		file, err := encodeModel(ctx, request)
		return &plugins.Result{File: file}, err
	}
	data, err := request.Host.Dataset(request.Settings.Refs("data")...)
	if err != nil {
		return nil, dsl.Errorf("data", "%v", err)
	}
	var file bytes.Buffer
	room := 1 << 16
	for _, v := range data.Variables {
		room += 8 * len(v.Values)
	}
	file.Grow(room) // enough for an array format, which is then never copied
	if err := datasetFormats()[extension(request.Settings)].write(&file, data); err != nil {
		return nil, dsl.Errorf("data", "%v", err)
	}
	return &plugins.Result{File: file.Bytes()}, nil
}

// miniature is a dataset with a header's names and layout, and at most two entries along each dimension.
func miniature(header *plugins.Dataset) *plugins.Dataset {
	const mostDoubled = 8 // dimensions, so that very many stay cheap
	lengths := map[string]int{}
	dims, shape := plugins.Dims(header.Variables...)
	for i, dim := range dims {
		if lengths[dim] = 2; shape[i] == 0 || shape[i] == 1 {
			lengths[dim] = shape[i]
		} else if i >= mostDoubled && formats.MapAxis(dim) == "" {
			lengths[dim] = 1
		}
	}
	small := header.Header()
	for _, v := range small.Variables {
		v.Shape = make([]int, len(v.Dims))
		for i, dim := range v.Dims {
			v.Shape[i] = lengths[dim]
		}
		for i := range v.Size() {
			if v.IsText {
				v.Text = append(v.Text, fmt.Sprint(i))
			} else {
				v.Values = append(v.Values, float64(i))
			}
		}
	}
	return small
}

func checkTable(header *plugins.Dataset) error {
	dims, shape := plugins.Dims(header.Variables...)
	if rows := plugins.SizeOf(shape); rows > plugins.MaxElements/len(header.Variables) {
		return fmt.Errorf("a table over %v with the lengths %v would have more than %d cells. Export fewer variables, or to .nc", dims, shape, plugins.MaxElements)
	}
	if !slices.ContainsFunc(header.Variables, func(v *plugins.Variable) bool { return len(v.Dims) == len(dims) }) {
		return fmt.Errorf("no variable lies over all of %s, so a table would pair entries that have nothing to do with each other. Export them apart, or to .nc", dsl.Listing(dims))
	}
	return nil
}

func checkRaster(header *plugins.Dataset) error {
	var plane []string
	for _, v := range header.Variables {
		if axis := formats.MapAxis(v.Name) + v.Attrs["axis"]; v.IsDimension() && strings.ContainsAny(axis, "XY") {
			plane = append(plane, v.Name)
		}
	}
	var errs []error
	bands := 0
	for _, v := range header.Variables {
		if v.IsCoordinate() {
			continue
		}
		if v.IsText || !plugins.Subset(plane, v.Dims) {
			errs = append(errs, fmt.Errorf("a GeoTIFF holds only numbers over %s, so it has no place for %s. List the variables to export", strings.Join(plane, " and "), v.Name))
		}
		bands += max(1, layout.Without(v, plane...).Size())
	}
	if bands > formats.MaxVariables {
		errs = append(errs, fmt.Errorf("the GeoTIFF would have %d bands, above the limit of %d", bands, formats.MaxVariables))
	}
	return errors.Join(errs...)
}
