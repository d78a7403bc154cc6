// Package vic reads the files of VIC's classic driver, as the inputs of model "vic".
package vic

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

// Stage is data "vic".
type Stage struct{}

// Schema implements plugins.Type.
func (Stage) Schema() *dsl.Schema {
	instead := func(name, what, key string) dsl.Attribute {
		return dsl.Attribute{Name: name, Type: dsl.FilePath, Doc: what + ", in place of " + key + "."}
	}
	return &dsl.Schema{Kind: "data", Type: "vic", Doc: "The parameter and forcing files of VIC 5's classic driver, as the inputs of `model \"vic\"` over `cell` and `time`. " +
		"Its values `tiles`, `bands` and `step` are the settings that the model needs.",
		Attributes: []dsl.Attribute{
			{Name: "path", Type: dsl.FilePath, Required: true, Doc: "The global parameter file. The paths in it start at its folder."},
			instead("soil", "The soil file", "SOIL"),
			instead("library", "The vegetation library", "VEGLIB"),
			instead("vegetation", "The vegetation parameter file", "VEGPARAM"),
			instead("snow_bands", "The file of elevation bands", "that of SNOW_BAND"),
			instead("forcing", "The start of the forcing files' paths", "FORCING1"),
			instead("forcing2", "The same for a second set", "FORCING2"),
			period.Setting,
		}}
}

// field is a variable with a value for each cell, or for each entry of some further dimensions.
type field struct {
	units string
	dims  []string
	names []string
}

var fields = []field{
	{"", nil, []string{"b", "ds", "ws", "c"}},
	{"mm/d", nil, []string{"dsmax"}},
	{"m", nil, []string{"elevation", "depth1", "depth2", "depth3", "soil_roughness"}},
	{"", []string{"layer"}, []string{"porosity", "expt", "critical", "wilting", "residual"}},
	{"mm/d", []string{"layer"}, []string{"ksat"}},
	{"mm", []string{"layer"}, []string{"initial_moisture"}},
	{"", []string{"tile"}, []string{"cover", "overstory", "wind_attenuation"}},
	{"s/m", []string{"tile"}, []string{"rarc", "rmin"}},
	{"W/m2", []string{"tile"}, []string{"rgl"}},
	{"m", []string{"tile"}, []string{"reference_height"}},
	{"", []string{"tile", "layer"}, []string{"roots"}},
	{"", []string{"tile", "month"}, []string{"lai", "albedo"}},
	{"m", []string{"tile", "month"}, []string{"roughness", "displacement"}},
	{"", []string{"band"}, []string{"band_area", "band_precipitation"}},
	{"m", []string{"band"}, []string{"band_elevation"}},
}

// run is everything but the values of the forcing.
type run struct {
	*land
	tiles, decimals int
	time            *plugins.Variable
}

// mostSteps bounds a run, so that one wrong year cannot ask for all the memory.
const mostSteps = 20_000_000

func open(settings *dsl.Settings) (*run, error) {
	r, err := readRun(settings)
	if err != nil {
		return nil, dsl.Errorf("path", "%v", err)
	}
	kept, err := period.Select(settings, plugins.NewDataset(r.time))
	if err != nil {
		return nil, err
	}
	if r.time = kept.Variables[0]; len(weathers)*len(r.cells)*r.time.Size() > plugins.MaxElements {
		return nil, dsl.Errorf("path", "the forcing of %d cells over %d steps is over the limit of %d values; choose a part with period", len(r.cells), r.time.Size(), plugins.MaxElements)
	}
	return r, nil
}

func readRun(settings *dsl.Settings) (*run, error) {
	g, err := readGlobal(settings)
	if err != nil {
		return nil, err
	}
	g.prepareForcings()
	start, end := g.span()
	r := &run{tiles: 1, decimals: g.whole(g.section, "GRID_DECIMAL", 2, 0, 12), time: plugins.NewCoordinate("time", nil)}
	if r.land, err = g.readLand(); err != nil {
		return nil, err
	}
	for _, c := range r.cells {
		r.tiles = max(r.tiles, len(c.tiles))
	}
	for _, f := range g.forcings {
		if f.start > start || (start-f.start)%f.step != 0 {
			return nil, fmt.Errorf("the run starts at %s, when %s, which starts at %s, has no record", plugins.FormatDate(float64(start)), f.key, plugins.FormatDate(float64(f.start)))
		}
	}
	step := g.forcings[0].step
	if (end-start)/step > mostSteps {
		return nil, fmt.Errorf("the run has %d steps, over the limit of %d", (end-start)/step, mostSteps)
	}
	for at := start; at < end; at += step {
		r.time.Values = append(r.time.Values, float64(at))
	}
	r.time.Shape[0], r.time.Units = len(r.time.Values), plugins.DateUnits
	return r, nil
}

// dataset has the headers of the weathers first, and then all else with its values.
func (r *run) dataset() (*plugins.Dataset, error) {
	dataset, sizes := plugins.NewDataset(), map[string]int{"cell": len(r.cells), "time": r.time.Size(), "layer": layers, "month": months, "tile": r.tiles, "band": r.bands}
	add := func(name, units string, dims ...string) *plugins.Variable {
		v := &plugins.Variable{Name: name, Units: units, Dims: append([]string{"cell"}, dims...)}
		for _, dim := range v.Dims {
			v.Shape = append(v.Shape, sizes[dim])
		}
		dataset.Set(v)
		return v
	}
	for _, w := range weathers {
		add(w.name, w.units, "time")
	}
	for _, f := range fields {
		for _, name := range f.names {
			if slices.Contains(f.dims, "band") && r.bands == 1 {
				continue
			}
			v := add(name, f.units, f.dims...)
			for _, c := range r.cells {
				v.Values = append(v.Values, c.properties[name]...)
				for _, tile := range slices.Concat(c.tiles, slices.Repeat([]properties{r.blank}, r.tiles-len(c.tiles))) {
					v.Values = append(v.Values, tile[name]...)
				}
			}
		}
	}
	ids, lat, lon := add("cell", ""), add("lat", "degrees_north"), add("lon", "degrees_east")
	lat.Coordinate, lon.Coordinate = true, true
	for _, c := range r.cells {
		ids.Values, lat.Values, lon.Values = append(ids.Values, float64(c.id)), append(lat.Values, c.lat), append(lon.Values, c.lon)
	}
	height := &plugins.Variable{Name: "wind_height", Units: "m", Values: []float64{10}}
	dataset.Variables = append(dataset.Variables, height, r.time)
	if l := r.section["WIND_H"]; l != nil {
		if height.Values[0] = l.value(2, "WIND_H", limits{0.1, 1000}); l.err != nil {
			return nil, dsl.Errorf("path", "%v", l.err)
		}
	}
	return dataset, nil
}

// Files implements plugins.FileReader.
func (Stage) Files(settings *dsl.Settings) ([]plugins.File, error) {
	r, err := open(settings)
	if err != nil {
		return nil, err
	}
	files := []plugins.File{{Path: settings.Path("path")}}
	for _, path := range r.files {
		files = append(files, plugins.File{Path: path})
	}
	for _, f := range r.forcings {
		for _, c := range r.cells {
			files = append(files, plugins.File{Path: f.path(c, r.decimals), Label: fmt.Sprint(f.key, " ", c.id)})
		}
	}
	return files, nil
}

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	r, err := open(request.Settings)
	if err != nil {
		return nil, err
	}
	dataset, err := r.dataset()
	if err != nil {
		return nil, err
	}
	chosen := []string{fmt.Sprintf("for the model: tiles = %d, bands = %d, step = 1 / %d", r.tiles, r.bands, day/r.forcings[0].step)}
	if options := r.unmodelled(); len(options) > 0 {
		chosen = append(chosen, "not modelled, though the file asks for it: "+dsl.Listing(options))
	}
	return &plugins.Description{Dataset: dataset.Header(), Values: []string{"tiles", "bands", "step"}, Chosen: chosen, Threads: len(r.cells)}, nil
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	r, err := open(request.Settings)
	if err != nil {
		return nil, err
	}
	dataset, err := r.dataset()
	if err != nil {
		return nil, err
	}
	for _, v := range dataset.Variables[:len(weathers)] {
		v.Values = make([]float64, v.Size())
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(request.Host.Threads())
	errs, steps := make([]error, len(r.cells)), r.time.Size()
	for i := 0; i < len(r.cells) && running.Err() == nil; i++ {
		request.Host.Progress(plugins.Progress{Phase: "cells", Done: i, Total: len(r.cells)})
		group.Go(func() error {
			var series [][]float64
			for _, v := range dataset.Variables[:len(weathers)] {
				series = append(series, v.Values[i*steps:][:steps])
			}
			for _, f := range r.forcings {
				errs[i] = cmp.Or(errs[i], f.read(f.path(r.cells[i], r.decimals), (int(math.Round(r.time.Values[0]))-f.start)/f.step, series))
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return nil, dsl.Errorf("path", "%v", cmp.Or(errs...)) // the first cell's, however the threads ran
	}
	step := float64(r.forcings[0].step) / day
	floats.Scale(1/step, dataset.Variable("precipitation").Values)
	result := &plugins.Result{Dataset: dataset, Values: map[string]any{"tiles": float64(r.tiles), "bands": float64(r.bands), "step": step},
		Summary: fmt.Sprintf("%d cells, %d steps", len(r.cells), steps)}
	if options := r.unmodelled(); len(options) > 0 {
		result.Summary += "; not modelled: " + dsl.Listing(options)
	}
	return result, ctx.Err()
}
