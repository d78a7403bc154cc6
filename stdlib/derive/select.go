package derive

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// choose applies `select`.
func (d *derivation) choose() error {
	var errs []error
	given := d.settings.Map("select")
	for _, name := range given.Names() {
		if !slices.Contains(d.names(), name) {
			errs = append(errs, dsl.NoSuch("select", "the data", "coordinate", name, d.names()))
		} else if err := d.chooseAlong(name, given.Value(name)); err != nil {
			errs = append(errs, mistake("select", name, "%v", err))
		}
	}
	return errors.Join(errs...)
}

func (d *derivation) chooseAlong(name string, given any) error {
	key := d.data.Variable(name)
	if key == nil {
		key = d.positionsAlong(name)
	}
	if len(key.Dims) != 1 {
		return fmt.Errorf("%s lies over %d dimensions, and select needs a coordinate along one", name, len(key.Dims))
	}
	list, isList := given.([]any)
	span, isSpan := given.(*dsl.Settings)
	single := !isList && !isSpan
	if single {
		list = []any{given}
	}
	var positions []int
	var err error
	if isSpan {
		positions, err = d.within(key, span)
	} else {
		positions, err = d.matching(key, list)
	}
	if err != nil {
		return err
	}
	dim := key.Dims[0]
	switch {
	case !d.planning:
		d.data = d.data.Take(dim, positions)
	case isSpan || !key.IsDimension():
		d.resize(dim, plugins.UnknownLength)
	default:
		d.resize(dim, len(list))
	}
	if single && key.IsDimension() {
		for i, v := range d.data.Variables {
			d.data.Variables[i] = layout.Without(v, dim)
			d.data.Variables[i].Coordinate = v.Coordinate || v.Name == dim
		}
	}
	return nil
}

// positionsAlong stands in for the coordinate of a dimension that has none.
func (d *derivation) positionsAlong(dim string) *plugins.Variable {
	length, _ := d.length(dim)
	key := &plugins.Variable{Name: dim, Dims: []string{dim}, Shape: []int{length}}
	if length > 0 {
		key.Range = []float64{0, float64(length - 1)}
	}
	if !d.planning {
		key.Values = make([]float64, length)
		for i := range key.Values {
			key.Values[i] = float64(i)
		}
	}
	return key
}

// place reads a value of a numeric coordinate as a spec writes it.
func place(coordinate *plugins.Variable, given any) (float64, error) {
	number, isNumber := given.(float64)
	text, isText := given.(string)
	switch {
	case coordinate.IsDate() && isText:
		return units.ParseDate(text)
	case coordinate.IsDate():
		return 0, fmt.Errorf(`%s holds dates, so write a date in quotes, such as "2001-03-01"`, coordinate.Name)
	case !isNumber:
		return 0, fmt.Errorf("%s holds numbers, so write a number", coordinate.Name)
	}
	return number, nil
}

func label(coordinate *plugins.Variable, value float64) string {
	return (&plugins.Variable{Units: coordinate.Units, Values: []float64{value}}).Label(0)
}

// ruler tells which values of a numeric coordinate are the same place.
type ruler struct {
	*plugins.Variable
	// low and high are infinite where a plan does not know them.
	low, high, tolerance float64
}

func newRuler(key *plugins.Variable) ruler {
	r := ruler{key, math.Inf(-1), math.Inf(1), 0}
	known := key.Range
	if key.Values != nil {
		known = slices.DeleteFunc(slices.Clone(key.Values), math.IsNaN)
	}
	if len(known) > 0 {
		r.low, r.high = slices.Min(known), slices.Max(known)
		r.tolerance = 1e-9 * (r.high - r.low)
	}
	if key.IsDate() {
		r.tolerance = 1e-4
	}
	return r
}

// around bounds the values that stand for a place. A coordinate stored in single precision holds 0.1 only as nearly as that allows.
func (r ruler) around(value float64) (low, high float64) {
	low, high = value-r.tolerance, value+r.tolerance
	if rounded := float64(float32(value)); !r.IsDate() && rounded != math.Trunc(rounded) {
		low, high = min(low, rounded), max(high, rounded)
	}
	return low, high
}

func (r ruler) outside(what string) error {
	return fmt.Errorf("the data has no %s %s: it runs from %s to %s", r.Name, what, label(r.Variable, r.low), label(r.Variable, r.high))
}

// matching finds the entries that hold the listed values, in the order of the list.
func (d *derivation) matching(key *plugins.Variable, list []any) ([]int, error) {
	if len(list) == 0 {
		return nil, fmt.Errorf("the list of values for %s is empty", key.Name)
	}
	find := d.textFinder
	if !key.IsText {
		find = d.numberFinder
	}
	var positions []int
	finder, taken := find(key), map[int]bool{}
	for _, given := range list {
		found, err := finder(given)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0:
			continue // a plan has no values to look in
		case len(found) > 1 && key.IsDimension():
			return nil, fmt.Errorf("the coordinate %s repeats the value %s", key.Name, key.Label(found[0]))
		case taken[found[0]]:
			return nil, fmt.Errorf("%s = %s is listed twice", key.Name, key.Label(found[0]))
		}
		positions, taken[found[0]] = append(positions, found...), true
	}
	if !key.IsDimension() {
		slices.Sort(positions) // a table's rows keep their order
	}
	return positions, nil
}

func (d *derivation) textFinder(key *plugins.Variable) func(any) ([]int, error) {
	index := map[string][]int{}
	for at, text := range key.Text {
		index[text] = append(index[text], at)
	}
	return func(given any) ([]int, error) {
		text, ok := given.(string)
		if !ok {
			return nil, fmt.Errorf("%s holds text, so write its values in quotes", key.Name)
		}
		if index[text] == nil && !d.planning {
			return nil, fmt.Errorf("the data has no %s %q. %s", key.Name, text, dsl.Suggest(text, slices.Compact(slices.Sorted(slices.Values(key.Text)))))
		}
		return index[text], nil
	}
}

func (d *derivation) numberFinder(key *plugins.Variable) func(any) ([]int, error) {
	r := newRuler(key)
	order := slices.DeleteFunc(ascending(key.Values), func(at int) bool { return math.IsNaN(key.Values[at]) })
	sorted := make([]float64, len(order))
	for i, at := range order {
		sorted[i] = key.Values[at]
	}
	return func(given any) ([]int, error) {
		value, err := place(key, given)
		if err != nil {
			return nil, err
		}
		low, high := r.around(value)
		if high < r.low || low > r.high {
			return nil, r.outside("= " + label(key, value))
		}
		first, _ := slices.BinarySearch(sorted, low)
		end, _ := slices.BinarySearch(sorted, math.Nextafter(high, math.Inf(1)))
		switch {
		case first < end || d.planning:
			return order[first:end], nil
		case len(sorted) == 0:
			return nil, fmt.Errorf("%s has no values", key.Name)
		}
		return nil, fmt.Errorf("the data has no %s = %s; the nearest are %s and %s. To interpolate, use regrid",
			key.Name, label(key, value), label(key, sorted[first-1]), label(key, sorted[first]))
	}
}

// within finds the entries in a range.
func (d *derivation) within(key *plugins.Variable, span *dsl.Settings) ([]int, error) {
	if key.IsText {
		return nil, fmt.Errorf("%s holds text, so list the values to keep", key.Name)
	}
	r := newRuler(key)
	low, high, every := math.Inf(-1), math.Inf(1), 1.0
	for _, name := range span.Names() {
		value, err := place(key, span.Value(name))
		switch name {
		case "from":
			low, _ = r.around(value)
		case "to":
			if _, high = r.around(value); len(span.Text(name)) == len(time.DateOnly) {
				high += day - 1e-3
			}
		case "every":
			if every, err = span.Number(name), nil; every < 1 || every != math.Floor(every) || every > plugins.MaxElements {
				err = errors.New("every must be a whole number of entries, from 1")
			}
		default:
			err = fmt.Errorf("a range is written { from = ..., to = ..., every = ... }, without %s", name)
		}
		if err != nil {
			return nil, err
		}
	}
	if low > high {
		return nil, fmt.Errorf("the range of %s ends before it begins", key.Name)
	}
	var positions []int
	count := 0
	for at, value := range key.Values {
		if low <= value && value <= high {
			if count%int(every) == 0 {
				positions = append(positions, at)
			}
			count++
		}
	}
	if high < r.low || low > r.high || count == 0 && !d.planning {
		return nil, r.outside("in that range")
	}
	return positions, nil
}
