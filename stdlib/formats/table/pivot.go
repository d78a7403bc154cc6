package table

import (
	"cmp"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Several keys make a grid of all their combinations. One that is both large
// and nearly empty comes from scattered points, which belong over rows.
const (
	smallGrid    = 1 << 24
	maxEmptiness = 50
)

// pivot makes a sorted coordinate of each key, and moves the other columns' cells to their places.
func (f *frame) pivot(keys, others []*plugins.Variable) (*plugins.Dataset, error) {
	for _, key := range keys {
		row := max(slices.Index(key.Text, ""), slices.IndexFunc(key.Values, math.IsNaN))
		if coded := f.coded[key]; coded != nil {
			row = coded.firstGap()
		}
		if row >= 0 {
			return nil, fmt.Errorf("%s has nothing in the index column %q; fill it in, or choose other columns with index", f.place(row), key.Name)
		}
	}
	dataset := plugins.NewDataset()
	var dims []string
	var shape []int
	var places []int32 // of each row in the grid; nil if the rows are in place already
	if coded := f.coded[keys[0]]; coded != nil {
		places = coded.codes
	} else if len(keys) > 1 || keys[0].IsText || !isIncreasing(keys[0].Values) {
		places = make([]int32, f.rows)
	}
	size := 1
	for i, key := range keys {
		coordinate := *key
		if coded := f.coded[key]; coded != nil {
			coordinate.Text = coded.locate(places, i == 0)
		} else if key.IsText {
			coordinate.Text = locate(key.Text, places)
		} else if places != nil {
			coordinate.Values = locate(key.Values, places)
		}
		key.Text, key.Values = nil, nil
		length := max(len(coordinate.Text), len(coordinate.Values))
		coordinate.Dims, coordinate.Shape = []string{key.Name}, []int{length}
		dims, shape = append(dims, key.Name), append(shape, length)
		dataset.Variables = append(dataset.Variables, &coordinate)
		if size *= length; size > maxCells/max(len(others), 1) || size*len(others) > smallGrid && size > maxEmptiness*f.rows {
			return nil, dsl.Errorf("index", "%d rows would be spread over a grid of %v along %s; for scattered points, set index = []", f.rows, shape, dsl.Listing(dims))
		}
	}
	if f.coded = nil; size == f.rows && isIncreasing(places) {
		places = nil
	}
	for _, v := range others {
		if places != nil && f.rows > 1<<20 {
			debug.FreeOSMemory() // of the keys and of the columns already moved, which would otherwise double the table's memory
		}
		clash := -1
		if v.IsText && places != nil {
			v.Text, clash = scatter(v.Text, places, size, "")
		} else if places != nil {
			v.Values, clash = scatter(v.Values, places, size, math.NaN())
		}
		if clash >= 0 {
			return nil, f.clashError(keys, v, slices.Index(places, places[clash]), clash, dataset.Place(dims, shape, int(places[clash])))
		}
		v.Dims, v.Shape = dims, shape
		dataset.Variables = append(dataset.Variables, v)
	}
	return dataset, nil
}

// locate gives a key's distinct values in order, and extends each row's place by its position among them.
func locate[T cmp.Ordered](key []T, places []int32) []T {
	// A map is quickest for the few values of a long table's key, and sorting is leanest for many.
	const few = 1 << 16
	var distinct []T // at first in order of appearance, which a long table tends to repeat
	seenAt := map[T]int{}
	for row, at := 0, -1; row < len(key) && len(distinct) <= few; row++ {
		var seen bool
		if value := key[row]; at+1 < len(distinct) && distinct[at+1] == value {
			at++
		} else if row > 0 && key[row-1] == value {
			continue
		} else if at, seen = seenAt[value]; !seen {
			at, seenAt[value], distinct = len(distinct), len(distinct), append(distinct, value)
		}
	}
	if len(distinct) <= few {
		slices.Sort(distinct)
	} else {
		distinct = slices.Clone(key)
		slices.Sort(distinct)
		distinct = slices.Clone(slices.Compact(distinct))
	}
	at := 0
	for row, value := range key {
		if next := at + 1; next < len(distinct) && distinct[next] == value {
			at = next
		} else if distinct[at] != value {
			at, _ = slices.BinarySearch(distinct, value)
		}
		places[row] = places[row]*int32(len(distinct)) + int32(at)
	}
	return distinct
}

// scatter moves cells to their places. Rows may share a place if they do not
// disagree; otherwise it gives the cells unmoved, and the row that clashes.
func scatter[T cmp.Ordered](cells []T, places []int32, size int, gap T) ([]T, int) {
	grid := slices.Repeat([]T{gap}, size)
	for row, place := range places {
		switch value := cells[row]; {
		case cmp.Compare(grid[place], gap) == 0:
			grid[place] = value
		case grid[place] != value && cmp.Compare(value, gap) != 0:
			return cells, row
		}
	}
	return grid, -1
}

func (f *frame) clashError(keys []*plugins.Variable, v *plugins.Variable, first, second int, where string) error {
	suggestion := "the columns that tell rows apart"
	for _, other := range f.columns {
		if other.IsText && other.Dims[0] == rowDim && len(other.Text) == f.rows && other.Text[first] != other.Text[second] {
			names := append([]string{other.Name}, plugins.NewDataset(keys...).Names()...)
			suggestion += `, as in ["` + strings.Join(names, `", "`) + `"]`
			break
		}
	}
	return dsl.Errorf("index", "%s repeats %s from %s, with another value of %q. Set index to %s, or to [] to keep every row",
		f.place(second), where, f.place(first), v.Name, suggestion)
}
