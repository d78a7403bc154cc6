package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/formats/cftime"
)

// maxValues is the most values that one stage reads, in all its variables.
const maxValues = plugins.MaxElements

// reading is one pass over a stage's files.
type reading struct {
	settings *dsl.Settings
	// headersOnly leaves out the values of all but coordinates.
	headersOnly bool
	progress    func(plugins.Progress)

	// fileNames and fileDims gather the variables and dimensions of all files, before renaming.
	fileNames, fileDims map[string]bool
	skipped             map[string]string
	selection           *selection
	values              int
}

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// all reads the files and joins them.
func (r *reading) all(ctx context.Context) (*plugins.Dataset, error) {
	files, err := locate(ctx, r.settings, !r.headersOnly)
	if err != nil {
		return nil, err
	}
	r.fileNames, r.fileDims, r.skipped = map[string]bool{}, map[string]bool{}, map[string]string{}
	if r.selection, err = newSelection(r.settings); err != nil {
		return nil, err
	}
	owner := filepath.Base(files.matches[0].path)
	if files.names != nil {
		owner = filepath.Base(r.settings.Path("path"))
		if err := r.label(files, owner); err != nil {
			return nil, err
		}
	}
	parts := make([]*plugins.Dataset, len(files.matches))
	for i, m := range files.matches {
		if parts[i], err = r.one(ctx, m); err != nil {
			return nil, err
		}
		if r.progress != nil && len(parts) > 1 {
			r.progress(plugins.Progress{Phase: "files", Done: i + 1, Total: len(parts)})
		}
	}
	for _, name := range files.names {
		r.fileNames[name], r.fileDims[name] = true, true
	}
	if err := r.checkNames(owner); err != nil {
		return nil, err
	}
	dataset := parts[0]
	if files.names != nil {
		if dataset, err = r.join(files, parts); err != nil {
			return nil, blame("path", err)
		}
	}
	if len(dataset.Variables) == 0 {
		message := owner + " holds no variable that can be read"
		for _, name := range sortedKeys(r.skipped) {
			message += fmt.Sprintf("; %s: %s", name, r.skipped[name])
		}
		return nil, dsl.Errorf("path", "%s", message)
	}
	return dataset, r.selection.check(owner)
}

// blame points an error at a setting, unless it names one already.
func blame(setting string, err error) error {
	if _, named := errors.AsType[*dsl.Error](err); named || err == nil {
		return err
	}
	return dsl.Errorf(setting, "%v", err)
}

// one reads the chosen part of one file.
func (r *reading) one(ctx context.Context, m match) (*plugins.Dataset, error) {
	file, err := open(m, r.settings)
	if err != nil {
		return nil, blame("path", err)
	}
	defer file.Close()
	catalog, hasArrays := file.(*formats.Catalog)
	if hasArrays {
		maps.Copy(r.skipped, catalog.Skipped)
	}
	if unknown := slices.IndexFunc(file.Header().Variables, isUnmeasured); unknown >= 0 && !r.headersOnly {
		// A large table knows its lengths once any of it has been read.
		if _, err := file.Read(file.Header().Variables[unknown].Name, nil); err != nil {
			return nil, blame("path", err)
		}
	}
	columns, err := r.named(file.Header())
	if err != nil {
		return nil, err
	}
	columns = r.chosen(columns)
	lengths, err := lengthsOf(columns)
	if err != nil {
		setting := "path"
		if r.settings.Has("dims") {
			setting = "dims"
		}
		return nil, dsl.Errorf(setting, "in %s, %v", filepath.Base(m.path), err)
	}
	coordinates := plugins.NewDataset()
	for _, c := range columns {
		if c.IsDimension() {
			// A table may have to be read through to give a coordinate, which a plan must not wait for.
			v, err := r.load(file, c, nil, isUnmeasured(c.Variable))
			if err != nil {
				return nil, err
			}
			coordinates.Set(v)
			lengths[v.Name] = v.Shape[0]
		}
	}
	kept, err := r.selection.apply(coordinates, lengths)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		if err := r.count(c, kept); err != nil {
			return nil, dsl.Errorf("path", "%s: %v", m.path, err)
		}
	}
	dataset := plugins.NewDataset()
	for _, c := range columns {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		v := coordinates.Variable(c.Name)
		if v != nil {
			v = kept[c.Name].take(v, c.Name, 0)
		} else if v, err = r.load(file, c, kept, r.headersOnly && !(c.Coordinate && hasArrays && c.Size() <= maxPlanned)); err != nil {
			return nil, err
		}
		dataset.Variables = append(dataset.Variables, v)
	}
	return dataset, nil
}

// maxPlanned is the most values that a plan reads of a coordinate that is not a dimension's own.
const maxPlanned = 1 << 20

// count adds a column to the values read, before anything is allocated for it.
func (r *reading) count(c column, kept map[string]*entries) error {
	part := plugins.Variable{Shape: slices.Clone(c.Shape)}
	for i, dim := range c.Dims {
		if k := kept[dim]; k != nil {
			part.Shape[i] = k.length()
		}
	}
	if r.values += max(part.Size(), 0); r.values > maxValues {
		return fmt.Errorf("with %s, of the shape %v, the data is over the limit of %d values. Read a part with `variables`, `within` or `period`",
			c.Name, part.Shape, maxValues)
	}
	return nil
}

// load reads the kept entries of a column, or only describes them, in the units asked for.
func (r *reading) load(file formats.File, c column, kept map[string]*entries, headerOnly bool) (*plugins.Variable, error) {
	v := *c.Variable
	var window []formats.Span
	for i, dim := range c.Dims {
		if k := kept[dim]; k != nil {
			if window == nil {
				window = formats.Whole(c.stored.Shape)
			}
			window[c.axes[i]] = k.span
		}
	}
	if !headerOnly {
		read, err := file.Read(c.stored.Name, window)
		if err != nil {
			return nil, blame("path", err)
		}
		v = *read
		v.Name, v.Dims, v.Shape = c.Name, c.Dims, nil
		for _, axis := range c.axes {
			v.Shape = append(v.Shape, read.Shape[axis])
		}
		if _, hasArrays := file.(*formats.Catalog); hasArrays && !v.IsCoordinate() { // tables apply `missing` themselves
			markMissing(v.Values, r.settings)
		}
	}
	part := &v
	for i, dim := range c.Dims {
		start := 0
		if window != nil {
			start = window[c.axes[i]].Start
		}
		part = kept[dim].take(part, dim, start)
	}
	return r.inUnits(part)
}

// markMissing turns the numbers that `missing` lists into gaps, also as single precision holds them.
func markMissing(values []float64, settings *dsl.Settings) {
	for _, item := range dsl.Get[[]any](settings, "missing") {
		code, err := strconv.ParseFloat(fmt.Sprint(item), 64)
		for i := 0; err == nil && i < len(values); i++ {
			if values[i] == code || values[i] == float64(float32(code)) {
				values[i] = math.NaN()
			}
		}
	}
}

// inUnits applies `file_units` and `units` to a variable of our own.
func (r *reading) inUnits(v *plugins.Variable) (*plugins.Variable, error) {
	wanted, stated := r.settings.Map("units").Text(v.Name), r.settings.Map("file_units").Text(v.Name)
	if wanted == "" && stated == "" {
		return v, nil
	}
	setting := "units"
	if wanted == "" {
		setting = "file_units"
	}
	fail := func(format string, args ...any) (*plugins.Variable, error) {
		return nil, &dsl.Error{Setting: setting, Name: v.Name, Message: fmt.Sprintf(format, args...)}
	}
	if v.IsText {
		return fail("%s holds text, so it has no units", v.Name)
	}
	if axis := cftime.Parse(cmp.Or(stated, wanted), ""); axis != nil && (stated != "" || v.Units == "") {
		if v.IsDate() {
			return fail("%s holds dates already", v.Name)
		}
		v.Units, v.Values, v.Range = plugins.DateUnits, slices.Clone(v.Values), slices.Clone(v.Range)
		axis.Decode(v.Values)
		axis.Decode(v.Range)
		return v, nil
	}
	v.Units = cmp.Or(stated, v.Units, wanted)
	converted, err := v.In(wanted)
	if err != nil {
		return fail("%v. If the file states the wrong units, give the right ones in `file_units`", err)
	}
	return converted, nil
}

func isUnmeasured(v *plugins.Variable) bool { return v.Size() == plugins.UnknownLength }

// isLoaded reports whether a variable has its values, and is not just a header.
func isLoaded(v *plugins.Variable) bool { return len(v.Values)+len(v.Text) == v.Size() }
