// Package plot draws datasets as PNG or SVG figures.
package plot

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/plot/figure"
)

// Stage is a type of plot block.
type Stage struct {
	name, doc  string
	attributes []dsl.Attribute
	// compose checks the inputs and, unless they are only headers, arranges them in a figure.
	compose func(*inputs) (*figure.Figure, error)
}

// Types are the types of plot.
func Types() []plugins.Type {
	return []plugins.Type{series(), hydrograph(), field(), scatter(), distribution(), loss()}
}

// maxPixels bounds the memory that a page takes.
const maxPixels = 64e6

// Settings that several types share.
var (
	selectSetting = dsl.Attribute{Name: "select", Type: dsl.MapOf(dsl.Any),
		Doc: "The value, or list of values, to draw of each dimension named. A number or date takes the nearest entry; without a coordinate it is a position from 0."}
	labelsSetting = dsl.Attribute{Name: "labels", Type: dsl.ListOf(dsl.String),
		Doc: "Names for the legend, one for each variable drawn other than the observation."}
	limitsSetting = dsl.Attribute{Name: "limits", Type: dsl.ListOf(dsl.Number), Doc: "`[low, high]` of the values shown. By default, all of them."}
)

// Schema implements plugins.Type.
func (s Stage) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "plot", Type: s.name, Doc: s.doc, Attributes: slices.Concat(s.attributes, []dsl.Attribute{
		{Name: "path", Type: dsl.FilePath, Doc: "The .png or .svg file to write. Without one, the figure appears only in the report."},
		{Name: "title", Type: dsl.String, Doc: "A line above the figure."},
		{Name: "label", Type: dsl.String, Doc: "What the values are called on their axis or colour bar. Their units are added."},
		{Name: "log", Type: dsl.Bool, Doc: "Put the values on a logarithmic scale, leaving out any that are not positive. By default only losses and duration curves have one."},
		limitsSetting,
		{Name: "width", Type: dsl.Number, Default: 170.0, Min: new(50.0), Max: new(1200.0), Doc: "The width in millimetres. Type keeps its size of 8 to 11 points."},
		{Name: "height", Type: dsl.Number, Min: new(30.0), Max: new(1200.0), Doc: "The height in millimetres. By default it fits the panels."},
		{Name: "dpi", Type: dsl.Integer, Default: 200.0, Min: new(50.0), Max: new(1200.0), Doc: "Pixels per inch: of a PNG, and of fields and long lines within an SVG."},
	})}
}

// Destination implements plugins.FileWriter.
func (Stage) Destination(settings *dsl.Settings) string { return settings.Path("path") }

func pageOf(settings *dsl.Settings) (figure.Page, error) {
	path := settings.Path("path")
	extension := strings.ToLower(filepath.Ext(path))
	page := figure.Page{Width: settings.Number("width"), Height: settings.Number("height"), DPI: settings.Int("dpi"), SVG: extension != ".png"}
	limits, perMillimetre := dsl.List[float64](settings, "limits"), float64(page.DPI)/25.4
	switch {
	case path != "" && extension != ".png" && extension != ".svg":
		return page, dsl.Errorf("path", "a figure is written as .png or .svg, and %s is neither", filepath.Base(path))
	case page.Width*max(page.Height, page.Width)*perMillimetre*perMillimetre > maxPixels:
		return page, dsl.Errorf("dpi", "the figure could have over %.0f million pixels; lower dpi or its size", maxPixels/1e6)
	case settings.Has("limits") && (len(limits) != 2 || limits[0] >= limits[1]):
		return page, dsl.Errorf("limits", "write limits = [low, high]")
	case limits != nil && limits[0] <= 0 && settings.Bool("log"):
		return page, dsl.Errorf("limits", "the limits of a logarithmic scale must be positive")
	}
	return page, nil
}

// Describe implements plugins.Type.
func (s Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	_, err := pageOf(request.Settings)
	if err == nil {
		_, err = s.compose(&inputs{Settings: request.Settings, planning: true,
			load: request.Headers})
	}
	return &plugins.Description{}, err
}

// Run implements plugins.Stage.
func (s Stage) Run(_ context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	page, err := pageOf(request.Settings)
	if err != nil {
		return nil, err
	}
	in := &inputs{Settings: request.Settings, load: request.Host.Dataset}
	composed, err := s.compose(in)
	if err != nil {
		return nil, err
	}
	if in.shown == 0 {
		return nil, fmt.Errorf("there is nothing to draw: %s", in.summary())
	}
	composed.Title = in.Text("title")
	content, err := composed.Render(page)
	if err != nil {
		return nil, dsl.Errorf("width", "%v; make it wider or taller", err)
	}
	return &plugins.Result{File: content, Summary: in.summary()}, nil
}
