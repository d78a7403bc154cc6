package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// rowDim is the dimension of a table that has no index.
const rowDim = "row"

// frame is a table as its file has it: columns over rowDim.
type frame struct {
	columns []*plugins.Variable
	rows    int
	// place names a row for a message.
	place func(row int) string
	// named says that the setting `columns` has been applied.
	named bool
	// clocks are the columns that hold a time of day.
	clocks map[*plugins.Variable]bool
	// coded holds the cells of the keys whose variables have none.
	coded map[*plugins.Variable]*codedKey
	// index is the index that the file records. It is not nil for a table written here, whose numbers are never gap marks.
	index []string
	// tensors, if set, is a dataset that the file holds as it is.
	tensors *plugins.Dataset

	// partial says that these are only the first rows, and inDoubt that later rows may change how they are read.
	partial, inDoubt bool
	// probed holds rows from all over a partial table, and ranges what its file says of whole columns.
	probed *frame
	ranges map[*plugins.Variable][]float64
}

func newColumn(name string, isText bool, rows int) *plugins.Variable {
	if isText {
		return &plugins.Variable{Name: name, Dims: []string{rowDim}, Shape: []int{rows}, IsText: true, Text: make([]string, rows)}
	}
	return plugins.NewVariable(name, []string{rowDim}, []int{rows}, nil)
}

// shorten keeps a column's first rows.
func shorten(v *plugins.Variable, rows int) {
	if v.Shape[0] = rows; v.IsText {
		v.Text = v.Text[:rows:rows]
	} else {
		v.Values = v.Values[:rows:rows]
	}
}

// sharedTexts lets the cells that repeat a text share its memory.
type sharedTexts map[string]string

func (s sharedTexts) of(field []byte, decode func([]byte) string) string {
	text, ok := s[string(field)]
	if !ok {
		if len(s) == 1<<12 {
			clear(s)
		}
		if text = decode(field); text == string(field) {
			s[text] = text
		}
	}
	return text
}

func rowNumber(row int) string { return fmt.Sprint("row ", row+1) }

func formatValue(value float64, isDate bool) string {
	if isDate {
		return plugins.FormatDate(value)
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

func (f *frame) names() []string { return plugins.NewDataset(f.columns...).Names() }

// prepare names the columns and completes the dates.
func (f *frame) prepare(settings *dsl.Settings) error {
	if f.tensors != nil {
		return nil
	}
	if f.rows == 0 || len(f.columns) == 0 {
		return errNoRows
	}
	if !f.named {
		names, err := columnNames(f.names(), settings)
		if err != nil {
			return err
		}
		for j, v := range f.columns {
			v.Name = names[j]
		}
	}
	if f.probed != nil && f.probed.prepare(settings) != nil {
		f.probed = nil
	}
	if f.index != nil {
		return nil
	}
	return f.assembleDates(settings)
}

// chooseIndex gives the setting, or the file's own index, or the first column of dates, preferring one without gaps.
func (f *frame) chooseIndex(settings *dsl.Settings) []string {
	if settings.Has("index") {
		return settings.Texts("index")
	} else if f.index != nil {
		return f.index
	}
	var index []string
	for _, v := range f.columns {
		if v.IsDate() && !slices.ContainsFunc(v.Values, math.IsNaN) {
			return []string{v.Name}
		} else if v.IsDate() && index == nil && slices.ContainsFunc(v.Values, is.Number) {
			index = []string{v.Name}
		}
	}
	return index
}

// dataset lays the columns out over the index. For a partial frame it gives a description.
func (f *frame) dataset(index []string, settings *dsl.Settings) (*plugins.Dataset, error) {
	if f.tensors != nil {
		return f.tensors, nil
	}
	var keys []*plugins.Variable
	for _, name := range index {
		j, err := findColumn(f.names(), "index", name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(keys, f.columns[j]) {
			return nil, dsl.Errorf("index", "index has the column %q twice", name)
		}
		f.columns[j].Name = name
		keys = append(keys, f.columns[j])
	}
	others := slices.DeleteFunc(slices.Clone(f.columns), func(v *plugins.Variable) bool { return slices.Contains(keys, v) })
	if err := f.markGaps(others, settings); err != nil {
		return nil, err
	}
	switch {
	case f.partial:
		return f.describe(keys, others)
	case len(keys) == 0:
		return plugins.NewDataset(others...), nil
	}
	return f.pivot(keys, others)
}

func (f *frame) describe(keys, others []*plugins.Variable) (*plugins.Dataset, error) {
	if len(keys) == 1 && !f.inDoubt { // finds repeated keys early
		if _, err := f.pivot(keys, others); err != nil {
			return nil, err
		}
	}
	header := plugins.NewDataset()
	var dims []string
	for _, key := range keys {
		dims = append(dims, key.Name)
		header.Set(&plugins.Variable{Name: key.Name, Dims: []string{key.Name}, Shape: []int{plugins.UnknownLength},
			Units: key.Units, IsText: key.IsText, Range: f.rangeOf(key, len(keys) == 1)})
	}
	if dims == nil {
		dims = []string{rowDim}
	}
	for _, v := range others {
		described := v.Header()
		described.Dims, described.Shape = dims, slices.Repeat([]int{plugins.UnknownLength}, len(dims))
		header.Variables = append(header.Variables, described)
	}
	return header, nil
}

// rangeOf gives the range of a key in a partial table, if its file records it or its rows are seen to be in order.
func (f *frame) rangeOf(key *plugins.Variable, sole bool) []float64 {
	if f.probed == nil || !sole || !key.IsDate() {
		return f.ranges[key]
	}
	j, err := findColumn(f.probed.names(), "index", key.Name)
	if err != nil || !f.probed.columns[j].IsDate() {
		return nil
	}
	dates := f.probed.columns[j].Values
	if dates[0] > dates[len(dates)-1] {
		slices.Reverse(dates)
	}
	if !isIncreasing(dates) {
		return nil
	}
	return []float64{dates[0], dates[len(dates)-1]}
}

func isIncreasing[T int32 | float64](values []T) bool {
	for i := 1; i < len(values); i++ {
		if !(values[i-1] < values[i]) {
			return false
		}
	}
	return true
}
