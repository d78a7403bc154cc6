package file

import (
	"cmp"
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
	// added are the dimensions that the pattern makes.
	added   []string
	lengths map[string]int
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
	for _, labels := range files.labels {
		if err := j.addDimension(labels, dims); err != nil {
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
	return j.joined, nil
}

func (j *joining) fileName(i int) string { return filepath.Base(j.files.matches[i].path) }

// label finds the placeholders that make new dimensions, and drops the files that `within` excludes along them.
func (r *reading) label(files *found, owner string) error {
	first, err := open(files.matches[0], r.settings)
	if err != nil {
		return blame("path", err)
	}
	defer first.Close()
	columns, err := r.named(first.Header())
	if err != nil {
		return err
	}
	for slot, name := range files.names {
		name = r.newName(name)
		if !slices.ContainsFunc(columns, func(c column) bool { return slices.Contains(c.Dims, name) }) {
			labels, err := r.inUnits(labelsOf(name, files.matches, slot))
			if err != nil {
				return err
			}
			files.labels = append(files.labels, labels)
		}
	}
	for i := range files.labels {
		b := r.selection.within[files.labels[i].Name]
		if b == nil {
			continue
		}
		kept, err := b.byCoordinate(files.labels[i])
		if err = cmp.Or(err, b.check(owner)); err != nil {
			return err
		}
		var matches []match
		for _, at := range kept.list(0) {
			matches = append(matches, files.matches[at])
		}
		for k, labels := range files.labels {
			files.labels[k] = labels.Take(labels.Name, kept.list(0))
		}
		files.matches = matches
	}
	return nil
}

// labelsOf is what a placeholder matched: numbers if they all plainly are, and otherwise text.
func labelsOf(name string, matches []match, slot int) *plugins.Variable {
	labels := &plugins.Variable{Name: name, Dims: []string{name}, Shape: []int{len(matches)}}
	for _, m := range matches {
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
	return labels
}

func (j *joining) addDimension(labels *plugins.Variable, ownDims []string) error {
	name := labels.Name
	if slices.Contains(ownDims, name) || slices.ContainsFunc(j.parts, func(part *plugins.Dataset) bool { return part.Variable(name) != nil }) {
		return fmt.Errorf("the files already use the name %s. Give the placeholder in the path another", name)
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

// distinct is a coordinate's values in order, each once. Numbers that differ only by rounding count as one.
func distinct(v *plugins.Variable) *plugins.Variable {
	unique := *v
	unique.Text = slices.Compact(slices.Sorted(slices.Values(v.Text)))
	unique.Values = slices.Sorted(slices.Values(v.Values))
	slack := slackOf(v)
	unique.Values = slices.Clone(slices.CompactFunc(unique.Values, func(a, b float64) bool { return math.Abs(a-b) <= slack }))
	unique.Shape = []int{len(unique.Text) + len(unique.Values)}
	return &unique
}

// mergeDimension finds the length of one of the files' dimensions, and where each file's entries go.
func (j *joining) mergeDimension(dim string) error {
	var coordinates []*plugins.Variable
	var users []int
	lengths := map[int]int{}
	for i, part := range j.parts {
		if dims, shape := plugins.Dims(part.Variables...); slices.Contains(dims, dim) {
			users, lengths[i] = append(users, i), shape[slices.Index(dims, dim)]
			if v := part.Variable(dim); v != nil && v.IsDimension() {
				coordinates = append(coordinates, v)
			}
		}
	}
	if coordinates == nil {
		return j.mergePositions(dim, lengths)
	}
	if len(coordinates) < len(users) {
		return fmt.Errorf("only %d of the %d files with the dimension %s have a coordinate for it", len(coordinates), len(users), dim)
	}
	for k, v := range coordinates {
		var err error
		if coordinates[k], err = v.In(coordinates[0].Units); err != nil {
			return fmt.Errorf("%s: %w", j.fileName(users[k]), err)
		}
		if v.IsText != coordinates[0].IsText {
			return fmt.Errorf("%s is %s in %s, but %s in the files before it", dim, nature(v), j.fileName(users[k]), nature(coordinates[0]))
		}
	}
	merged, positions, err := mergeCoordinates(coordinates)
	if err != nil {
		return err
	}
	j.lengths[dim] = merged.Size()
	j.joined.Set(merged)
	for k := 0; k < len(users) && !isUnmeasured(merged); k++ {
		own := positions[:coordinates[k].Size()]
		positions, j.places[users[k]][dim] = positions[len(own):], own
		if len(slices.Compact(slices.Sorted(slices.Values(own)))) < len(own) || slices.Contains(own, plugins.Gap) {
			return fmt.Errorf("%s repeats or lacks a value of %s, so it cannot be matched with the other files", j.fileName(users[k]), dim)
		}
	}
	return nil
}

// mergeCoordinates gives the union of coordinates, sorted unless they are all the same, and the place in it of each of their entries.
func mergeCoordinates(coordinates []*plugins.Variable) (merged *plugins.Variable, positions []int, err error) {
	first := coordinates[0]
	all := first.Header()
	same, loaded, ranged := true, true, true
	var extremes []float64
	for _, v := range coordinates {
		same = same && slices.Equal(v.Values, first.Values) && slices.Equal(v.Text, first.Text)
		limits := v.Header().Range
		loaded, ranged, extremes = loaded && isLoaded(v), ranged && limits != nil, append(extremes, limits...)
	}
	if all.Range = nil; !loaded {
		if all.Shape = []int{plugins.UnknownLength}; ranged {
			all.Range = []float64{slices.Min(extremes), slices.Max(extremes)}
		}
		return all, nil, nil
	}
	if same {
		return first, slices.Repeat(plugins.Positions(first.Size()), len(coordinates)), nil
	}
	for _, v := range coordinates {
		all.Values, all.Text = append(all.Values, v.Values...), append(all.Text, v.Text...)
	}
	merged = distinct(all)
	positions, err = merged.Locate(all)
	return merged, positions, err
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
		case slices.ContainsFunc(j.files.names, func(name string) bool { return j.newName(name) == dim }):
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
		at := slices.IndexFunc(part.Variables, func(v *plugins.Variable) bool { return v.Name == name })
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
		if filled[to] && (v.IsText && joined.Text[to] != v.Text[from] || !v.IsText && joined.Values[to] != v.Values[from]) {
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
