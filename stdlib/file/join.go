package file

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// joining lays the datasets of many files into one.
type joining struct {
	*reading
	files *found
	parts []*plugins.Dataset
	// added are the dimensions that the pattern makes, and along those of the files' own that it names.
	added, along []string
	lengths      map[string]int
	// places gives, for each file and dimension, where its entries go.
	places []map[string][]int
	joined *plugins.Dataset
}

// join gives each placeholder a dimension, and merges the files' own coordinates, leaving gaps.
// If the files already have a dimension of the placeholder's name, they are joined along it.
func (r *reading) join(files *found, parts []*plugins.Dataset) (*plugins.Dataset, error) {
	j := &joining{reading: r, files: files, parts: parts, lengths: map[string]int{}, joined: plugins.NewDataset()}
	var variables []*plugins.Variable
	for _, part := range parts {
		variables = append(variables, part.Variables...)
		j.places = append(j.places, map[string][]int{})
	}
	dims, _ := plugins.Dims(variables...)
	for slot, name := range files.names {
		if name = r.newName(name); slices.Contains(dims, name) {
			j.along = append(j.along, name)
		} else if err := j.addDimension(name, slot); err != nil {
			return nil, err
		}
	}
	for _, dim := range dims {
		if err := j.mergeDimension(dim); err != nil {
			return nil, err
		}
	}
	r.values = 0
	for _, name := range plugins.NewDataset(variables...).Names() {
		if j.joined.Variable(name) == nil {
			if err := j.mergeVariable(name); err != nil {
				return nil, err
			}
		}
	}
	joined := j.joined
	for _, name := range j.added {
		if b := r.selection.within[name]; b != nil {
			kept, err := b.byCoordinate(joined.Variable(name))
			if err != nil {
				return nil, err
			}
			for i, v := range joined.Variables {
				joined.Variables[i] = kept.take(v, name, 0)
			}
		}
	}
	return joined, nil
}

func (j *joining) fileName(i int) string { return filepath.Base(j.files.matches[i].path) }

// addDimension makes the coordinate of a placeholder: numbers if all its values are plainly numbers, and otherwise text.
func (j *joining) addDimension(name string, slot int) error {
	labels := &plugins.Variable{Name: name, Dims: []string{name}, Shape: []int{len(j.parts)}}
	for i, m := range j.files.matches {
		if j.parts[i].Variable(name) != nil {
			return fmt.Errorf("%s already has a variable %s. Give the placeholder in the path another name", j.fileName(i), name)
		}
		text := m.values[slot]
		number, err := strconv.ParseFloat(text, 64)
		padded := len(text) > 1 && text[0] == '0' && text[1] != '.'
		decimal := strings.Trim(text, "-.0123456789") == "" && len(text) < 16
		labels.IsText = labels.IsText || err != nil || padded || !decimal
		labels.Text, labels.Values = append(labels.Text, text), append(labels.Values, number)
	}
	if labels.IsText {
		labels.Values = nil
	} else {
		labels.Text = nil
	}
	labels, err := j.inUnits(labels)
	if err != nil {
		return err
	}
	coordinate := distinct(labels)
	positions, err := coordinate.Locate(labels)
	for i, position := range positions {
		j.places[i][name] = []int{position}
	}
	j.added, j.lengths[name] = append(j.added, name), coordinate.Size()
	j.joined.Set(coordinate)
	return err
}

// distinct is a coordinate's values in order, each once.
func distinct(v *plugins.Variable) *plugins.Variable {
	unique := *v
	unique.Text = slices.Compact(slices.Sorted(slices.Values(v.Text)))
	unique.Values = slices.Compact(slices.Sorted(slices.Values(v.Values)))
	unique.Shape = []int{len(unique.Text) + len(unique.Values)}
	return &unique
}

// mergeDimension finds the length of one of the files' dimensions, and where each file's entries go.
func (j *joining) mergeDimension(dim string) error {
	var merged *plugins.Variable
	coordinates, lengths := make([]*plugins.Variable, len(j.parts)), map[int]int{}
	for i, part := range j.parts {
		dims, shape := plugins.Dims(part.Variables...)
		if axis := slices.Index(dims, dim); axis >= 0 {
			lengths[i] = shape[axis]
		}
		v := part.Variable(dim)
		if v == nil || !v.IsDimension() {
			continue
		}
		var err error
		if merged == nil {
			merged = v
		} else if v, err = v.In(merged.Units); err == nil {
			merged, err = mergeCoordinates(merged, v)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", j.fileName(i), err)
		}
		coordinates[i] = v
	}
	if merged == nil {
		return j.mergePositions(dim, lengths)
	}
	j.lengths[dim] = merged.Size()
	j.joined.Set(merged)
	for i, coordinate := range coordinates {
		if _, used := lengths[i]; used && coordinate == nil {
			return fmt.Errorf("%s lacks the coordinate %s that the other files have", j.fileName(i), dim)
		}
		if coordinate == nil || j.headersOnly {
			continue
		}
		positions, err := merged.Locate(coordinate)
		if err != nil {
			return fmt.Errorf("%s: %w", j.fileName(i), err)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(positions)))) < len(positions) || slices.Contains(positions, plugins.Gap) {
			return fmt.Errorf("%s repeats or lacks a value of %s, so it cannot be matched with the other files", j.fileName(i), dim)
		}
		j.places[i][dim] = positions
	}
	return nil
}

func mergeCoordinates(merged, next *plugins.Variable) (*plugins.Variable, error) {
	if isLoaded(merged) && isLoaded(next) {
		union, err := plugins.Union(plugins.NewDataset(merged), plugins.NewDataset(next))
		if err != nil {
			return nil, err
		}
		return union.Variables[0], nil
	}
	either, other := merged.Header(), next.Header()
	either.Shape = []int{plugins.UnknownLength}
	if either.Range != nil && other.Range != nil {
		either.Range = []float64{min(either.Range[0], other.Range[0]), max(either.Range[1], other.Range[1])}
	} else {
		either.Range = nil
	}
	return either, nil
}

// mergePositions handles a dimension without a coordinate: the files follow each other
// if the pattern names it, and otherwise must agree on its length.
func (j *joining) mergePositions(dim string, lengths map[int]int) error {
	total, first := 0, -1
	for i := range j.parts {
		length, used := lengths[i]
		if !used {
			continue
		}
		if length == plugins.UnknownLength {
			j.lengths[dim] = length
			return nil
		}
		start := 0
		switch {
		case slices.Contains(j.along, dim):
			start = total
		case first >= 0 && length != total:
			return fmt.Errorf("%s has %d entries along %s and %s has %d, with no coordinate to match them by",
				j.fileName(first), total, dim, j.fileName(i), length)
		}
		total, first = start+length, i
		if !j.headersOnly {
			j.places[i][dim] = plugins.Positions(length)
			for k := range length {
				j.places[i][dim][k] += start
			}
		}
	}
	j.lengths[dim] = total
	return nil
}

// mergeVariable gathers one variable from the files that have it.
func (j *joining) mergeVariable(name string) error {
	var joined, first *plugins.Variable
	var filled []bool
	for i, part := range j.parts {
		at := slices.IndexFunc(part.Variables, func(v *plugins.Variable) bool { return v != nil && v.Name == name })
		if at < 0 {
			continue
		}
		v := part.Variables[at]
		part.Variables = slices.Delete(part.Variables, at, at+1) // so that its memory can be reused
		if joined == nil {
			var err error
			if joined, err = j.allocate(v); err != nil {
				return err
			}
			first, filled = v.Header(), make([]bool, len(joined.Values)+len(joined.Text))
		}
		if v.IsText != first.IsText || len(v.Dims) != len(first.Dims) || !plugins.Subset(v.Dims, first.Dims) {
			return fmt.Errorf("%s is %s in %s, but %s in the files before it", name, nature(v), j.fileName(i), nature(first))
		}
		v, err := v.In(first.Units)
		if err == nil && !j.headersOnly {
			err = j.place(joined, filled, v, j.places[i])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", j.fileName(i), err)
		}
	}
	j.joined.Set(joined)
	return nil
}

func nature(v *plugins.Variable) string {
	if v.IsText {
		return fmt.Sprint("text over ", v.Dims)
	}
	return fmt.Sprint("numbers over ", v.Dims)
}

// allocate makes the joined form of a file's variable, all gaps.
func (j *joining) allocate(v *plugins.Variable) (*plugins.Variable, error) {
	joined := v.Header()
	joined.Dims, joined.Shape, joined.Range = slices.Concat(j.added, v.Dims), nil, nil
	for _, dim := range joined.Dims {
		joined.Shape = append(joined.Shape, j.lengths[dim])
	}
	if j.values += max(joined.Size(), 0); j.values > maxValues {
		return nil, fmt.Errorf("joined, the files give %s the shape %v over %v, past the limit of %d values in all. "+
			"If they are stretches of one dimension, give the placeholder in the path its name", v.Name, joined.Shape, joined.Dims, maxValues)
	}
	switch {
	case j.headersOnly:
	case v.IsText:
		joined.Text = make([]string, joined.Size())
	default:
		joined.Values = slices.Repeat([]float64{math.NaN()}, joined.Size())
	}
	return joined, nil
}

// place copies a file's values to their places. Where files overlap, they must agree.
func (j *joining) place(joined *plugins.Variable, filled []bool, v *plugins.Variable, places map[string][]int) error {
	strides, stride, origin := map[string]int{}, 1, 0
	for axis, dim := range slices.Backward(joined.Dims) {
		strides[dim], stride = stride, stride*joined.Shape[axis]
	}
	for _, dim := range j.added {
		origin += places[dim][0] * strides[dim]
	}
	offsets := make([][]int, len(v.Dims))
	for axis, dim := range v.Dims {
		for _, position := range places[dim] {
			offsets[axis] = append(offsets[axis], position*strides[dim])
		}
	}
	from := -1
	for point := range formats.Points(formats.Whole(v.Shape)) {
		to := origin
		for axis, position := range point {
			to += offsets[axis][position]
		}
		if from++; v.IsText && v.Text[from] == "" || !v.IsText && math.IsNaN(v.Values[from]) {
			continue
		}
		if filled[to] && joined.Label(to) != v.Label(from) {
			return fmt.Errorf("%s is %s at %s, where an earlier file has %s", v.Name, v.Label(from),
				j.joined.Place(joined.Dims, joined.Shape, to), joined.Label(to))
		}
		if filled[to] = true; v.IsText {
			joined.Text[to] = v.Text[from]
		} else {
			joined.Values[to] = v.Values[from]
		}
	}
	return nil
}
