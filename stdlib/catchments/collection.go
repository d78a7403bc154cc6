// Package catchments reads large-sample collections of catchments in their own
// layouts, as daily series over basin and time with attributes over basin.
package catchments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

const (
	basinDim = "basin"
	timeDim  = "time"
	day      = 86400
	// maxDays bounds a record, so that one wrong date cannot ask for millennia.
	maxDays = 1000 * 366
)

// Stage reads one collection.
type Stage struct {
	name, doc string
	own       []dsl.Attribute
	// find lists a collection's files without reading them.
	find func(root string, settings *dsl.Settings) (*collection, error)
}

// collection is the files of a collection, and how to read them.
type collection struct {
	basins map[string]basin
	// describe gives the headers of a basin's series, over time, and the first and last date of its record.
	describe func(basin) (series []*plugins.Variable, first, last float64, err error)
	// read gives a basin's series of some names, each with its dates.
	read func(b basin, names []string) ([]series, error)
	// facts, if set, gives attributes that a basin's own files state.
	facts func(basin) ([]*plugins.Variable, error)
	// unitsOf gives the units of attributes.
	unitsOf map[string]string
}

// basin is the files that tell of one basin.
type basin struct {
	id string
	// files hold its series, and tables the attributes of many basins.
	files, tables []string
}

type series struct {
	*plugins.Variable
	dates []float64
}

// Schema implements plugins.Type.
func (s Stage) Schema() *dsl.Schema {
	texts := dsl.ListOf(dsl.String)
	return &dsl.Schema{Kind: "data", Type: s.name, Doc: s.doc, Attributes: slices.Concat([]dsl.Attribute{
		{Name: "path", Type: dsl.FilePath, Required: true, Doc: "The collection's folder."},
		{Name: "basins", Type: texts, Doc: "The ids of the basins to read. By default, all that have series."},
		{Name: "variables", Type: texts, Doc: "The series to read. By default, all."},
		{Name: "attributes", Type: texts, Doc: "The attributes of the basins to read. By default, all."},
		period.Setting,
		{Name: "rename", Type: dsl.MapOf(dsl.String), Doc: "New names for series and attributes, applied last."},
	}, s.own)}
}

// chosen finds the collection, and the basins asked for in order of id.
func (s Stage) chosen(settings *dsl.Settings) (*collection, []basin, error) {
	c, err := s.find(settings.Path("path"), settings)
	if err != nil {
		return nil, nil, err
	}
	known := slices.Sorted(maps.Keys(c.basins))
	ids := known
	if settings.Has("basins") {
		if ids = slices.Compact(slices.Sorted(slices.Values(settings.Texts("basins")))); len(ids) == 0 {
			return nil, nil, dsl.Errorf("basins", "basins is empty")
		}
	}
	basins := make([]basin, len(ids))
	for i, id := range ids {
		if basins[i] = c.basins[id]; basins[i].id == "" {
			return nil, nil, dsl.NoSuch("basins", filepath.Base(settings.Path("path")), "series for the basin", id, known)
		}
	}
	return c, basins, nil
}

// Files implements plugins.FileReader.
func (s Stage) Files(settings *dsl.Settings) ([]plugins.File, error) {
	_, basins, err := s.chosen(settings)
	var files []plugins.File
	for _, b := range basins {
		for _, path := range b.files {
			files = append(files, plugins.File{Path: path, Label: b.id})
		}
	}
	for _, path := range tablesOf(basins) {
		files = append(files, plugins.File{Path: path})
	}
	return files, err
}

// plan is a result whose series are still to be filled.
type plan struct {
	*collection
	basins       []basin
	time         *plugins.Variable
	series, rest []*plugins.Variable
}

func (s Stage) plan(settings *dsl.Settings) (*plan, error) {
	c, basins, err := s.chosen(settings)
	if err != nil {
		return nil, err
	}
	p := &plan{collection: c, basins: basins}
	offered, ids := plugins.NewDataset(), make([]string, len(basins))
	start, end := math.Inf(1), math.Inf(-1)
	for i, b := range basins {
		headers, first, last, err := c.describe(b)
		if start, end = min(start, first), max(end, last); err == nil && !(first <= last && end-start < maxDays*day) {
			err = fmt.Errorf("its dates run from %s to %s, which cannot be right", plugins.FormatDate(first), plugins.FormatDate(last))
		}
		if err != nil {
			return nil, dsl.Errorf("path", "basin %s: %v", b.id, err)
		}
		for _, v := range headers {
			if offered.Variable(v.Name) == nil {
				offered.Set(v)
			}
		}
		ids[i] = b.id
	}
	if p.time, err = days(start, end, settings); err != nil {
		return nil, err
	}
	attributes, err := c.attributes(basins)
	if err != nil {
		return nil, dsl.Errorf("path", "%v", err)
	}
	var seriesErr error
	p.series, seriesErr = pick(offered, settings, "variables", "series")
	p.rest, err = pick(attributes, settings, "attributes", "attribute")
	if err := errors.Join(seriesErr, err); err != nil {
		return nil, err
	}
	if size := len(p.series) * len(basins) * p.time.Size(); size > plugins.MaxElements {
		return nil, dsl.Errorf("", "%d series of %d basins over %d days are over the limit of %d values; choose a part with basins, variables or period",
			len(p.series), len(basins), p.time.Size(), plugins.MaxElements)
	}
	for i, v := range p.series {
		p.series[i] = &plugins.Variable{Name: v.Name, Units: v.Units, Attrs: v.Attrs, Dims: []string{basinDim, timeDim}, Shape: []int{len(basins), p.time.Size()}}
	}
	p.rest = append(p.rest, &plugins.Variable{Name: basinDim, Dims: []string{basinDim}, Shape: []int{len(ids)}, IsText: true, Text: ids}, p.time)
	return p, nil
}

// days is the time coordinate: every day from start to end that is in the period.
func days(start, end float64, settings *dsl.Settings) (*plugins.Variable, error) {
	time := plugins.NewCoordinate(timeDim, make([]float64, int((end-start)/day)+1))
	time.Units = plugins.DateUnits
	for i := range time.Values {
		time.Values[i] = start + float64(i)*day
	}
	kept, err := period.Select(settings, plugins.NewDataset(time))
	return kept.Variable(timeDim), err
}

func pick(offered *plugins.Dataset, settings *dsl.Settings, setting, what string) ([]*plugins.Variable, error) {
	if !settings.Has(setting) {
		return offered.Variables, nil
	}
	picked := plugins.NewDataset()
	for _, name := range settings.Texts(setting) {
		if offered.Variable(name) == nil {
			return nil, dsl.NoSuch(setting, "the collection", what, name, offered.Names())
		}
		picked.Set(offered.Variable(name))
	}
	return picked.Variables, nil
}

// dataset gathers the variables under their final names.
func (p *plan) dataset(settings *dsl.Settings) (*plugins.Dataset, error) {
	dataset, rename := plugins.NewDataset(slices.Concat(p.series, p.rest)...), settings.Map("rename")
	for _, name := range rename.Names() {
		if v := dataset.Variable(name); v == nil || v.IsDimension() {
			return nil, dsl.NoSuch("rename", "the collection", "series or attribute", name, dataset.Names()[:len(dataset.Variables)-2])
		}
	}
	taken := map[string]bool{}
	for i, v := range dataset.Variables {
		renamed := *v
		if renamed.Name = cmp.Or(rename.Text(v.Name), v.Name); taken[renamed.Name] {
			return nil, dsl.Errorf("rename", "two variables would be named %s", renamed.Name)
		}
		dataset.Variables[i], taken[renamed.Name] = &renamed, true
	}
	return dataset, nil
}

// Describe implements plugins.Type.
func (s Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	p, err := s.plan(request.Settings)
	if err != nil {
		return nil, err
	}
	dataset, err := p.dataset(request.Settings)
	if err != nil {
		return nil, err
	}
	return &plugins.Description{Dataset: dataset.Header(), Threads: len(p.basins)}, nil
}

// Run implements plugins.Stage.
func (s Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	p, err := s.plan(request.Settings)
	if err != nil {
		return nil, err
	}
	for _, v := range p.series {
		v.Values = slices.Repeat([]float64{math.NaN()}, v.Size())
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(request.Host.Threads())
	var done atomic.Int64
	for i := 0; i < len(p.basins) && running.Err() == nil; i++ {
		request.Host.Progress(plugins.Progress{Phase: "basins", Done: int(done.Load()), Total: len(p.basins)})
		group.Go(func() error {
			defer done.Add(1)
			if err := p.fill(i); err != nil {
				return dsl.Errorf("path", "basin %s: %v", p.basins[i].id, err)
			}
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	dataset, err := p.dataset(request.Settings)
	return &plugins.Result{Dataset: dataset, Summary: fmt.Sprintf("%d basins, %d days", len(p.basins), p.time.Size())}, err
}

// fill puts one basin's values in place by their dates.
func (p *plan) fill(basin int) error {
	wanted := plugins.NewDataset(p.series...)
	all, err := p.read(p.basins[basin], wanted.Names())
	if err != nil {
		return err
	}
	length := p.time.Size()
	for _, s := range all {
		into := wanted.Variable(s.Name)
		if into == nil {
			continue
		}
		converted, err := s.In(into.Units)
		if err != nil {
			return err
		}
		for i, date := range s.dates {
			at := (date - p.time.Values[0]) / day
			if at != math.Trunc(at) {
				return fmt.Errorf("%s has a value at %s, which is not one of the collection's days", s.Name, plugins.FormatDate(date))
			} else if at >= 0 && at < float64(length) {
				into.Values[basin*length+int(at)] = converted.Values[i]
			}
		}
	}
	return nil
}
