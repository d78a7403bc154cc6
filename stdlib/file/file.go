// Package file is the stage data "file", which reads users' files into a dataset.
package file

import (
	"context"
	"fmt"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table"
)

// Stage is data "file".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	return &dsl.Schema{
		Kind: "data", Type: "file",
		Doc: "Reads a table, arrays, a raster, polygons or a mesh from a file, or from many files of one layout.",
		Attributes: append([]dsl.Attribute{
			{Name: "path", Type: dsl.FilePath, Required: true,
				Doc: "The file, or an http(s) URL. `{name}` in a file's path matches many files and makes the dimension `name`."},
			{Name: "sha256", Type: dsl.String, Doc: "The file's SHA-256 digest in hexadecimal. Required for a URL."},
			{Name: "dims", Type: dsl.MapOf(dsl.ListOf(dsl.String)),
				Doc: "The axes of arrays whose file does not name them, by the file's names. An array named after an axis is its coordinate."},
			{Name: "rename", Type: dsl.MapOf(dsl.String),
				Doc: "New names for variables and dimensions, by the file's names. The settings below use the new names."},
			{Name: "units", Type: dsl.MapOf(dsl.String),
				Doc: "The units of variables. Values are converted if the file states other units, and otherwise taken to be in these."},
			{Name: "file_units", Type: dsl.MapOf(dsl.String),
				Doc: "The units that variables are stored in, where the file states none or wrong ones. `units` converts from these."},
			{Name: "variables", Type: dsl.ListOf(dsl.String), Doc: "The variables to read, with their coordinates. By default, all."},
			{Name: "period", Type: dsl.ListOf(dsl.String), Doc: "The first and last date to read, inclusive. The record must cover them."},
			{Name: "within", Type: dsl.MapOf(dsl.Any),
				Doc: "The part to read along each dimension: `[low, high]` of its coordinate (or of positions from 0, if it has none), " +
					"inclusive, or the entries to keep of a text coordinate."},
		}, table.Attributes()...),
	}
}

// Files implements plugins.FileReader.
func (Stage) Files(settings *dsl.Settings) ([]plugins.File, error) {
	if isURL(settings.Path("path")) {
		_, err := digestOf(settings) // the digest is a setting, so the key already covers the contents
		return nil, err
	}
	found, err := find(settings.Path("path"))
	if err != nil {
		return nil, err
	}
	var files []plugins.File
	for _, m := range found.matches {
		files = append(files, m.files(found.names)...)
	}
	return files, nil
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	dataset, err := (&reading{settings: request.Settings, headersOnly: true}).all(context.Background())
	if err != nil {
		return nil, err
	}
	return &plugins.Description{Dataset: dataset.Header()}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	r := &reading{settings: request.Settings, progress: request.Host.Progress}
	dataset, err := r.all(ctx)
	if err != nil {
		return nil, err
	}
	if !request.Settings.Has("variables") {
		for _, name := range sortedKeys(r.skipped) {
			request.Host.Log(fmt.Sprintf("%s was left out: %s", name, r.skipped[name]))
		}
	}
	dims, shape := plugins.Dims(dataset.Variables...)
	sizes := make([]string, len(dims))
	for i, dim := range dims {
		sizes[i] = fmt.Sprint(shape[i], " ", dim)
	}
	return &plugins.Result{Dataset: dataset, Summary: dsl.Listing(sizes)}, nil
}
