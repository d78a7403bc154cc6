package catchments

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table"
)

// tableSettings suit the collections' tables, whose conventions are known and need no guessing.
func tableSettings(pairs ...any) *dsl.Settings {
	return dsl.NewSettings(append(pairs, "decimal", ".", "missing", []any{-999.0, -9999.0}, "detect_missing", false)...)
}

// glob lists the paths below a folder that match any of the patterns. The folder's own name is not a pattern.
func glob(root string, patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(root), pattern)
		for _, match := range matches {
			if filepath.Base(match)[0] != '.' { // macOS leaves "._" companions in archives
				paths = append(paths, filepath.Join(root, match))
			}
		}
	}
	return paths
}

func tablesOf(basins []basin) []string {
	paths := map[string]bool{}
	var tables []string
	for _, b := range basins {
		for _, path := range b.tables {
			if !paths[path] {
				paths[path], tables = true, append(tables, path)
			}
		}
	}
	return tables
}

// attributes joins the basins' attributes by id. A basin that a table lacks has gaps.
func (c *collection) attributes(basins []basin) (*plugins.Dataset, error) {
	j := attributeJoin{plugins.NewDataset(), len(basins)}
	for i := 0; i < len(basins) && c.facts != nil; i++ {
		facts, err := c.facts(basins[i])
		for _, fact := range facts {
			j.column(fact).Values[i] = fact.Values[0]
		}
		if err != nil {
			return nil, err
		}
	}
	const key = "gauge_id"
	for _, path := range tablesOf(basins) {
		rows, err := table.Load(path, tableSettings("index", []any{key}, "types", dsl.NewSettings(key, "text")))
		if err != nil {
			return nil, err
		}
		rowOf := map[string]int{} // without leading zeros, which a spreadsheet drops when it saves a table
		for row, id := range rows.Variable(key).Text {
			rowOf[strings.TrimLeft(id, "0")] = row
		}
		for _, v := range rows.Variables[1:] {
			into := j.column(v)
			for i, b := range basins {
				if row, ok := rowOf[strings.TrimLeft(b.id, "0")]; ok && !copyCell(into, i, v, row) {
					return nil, fmt.Errorf("%s: %s of the basin %s is %s, which disagrees with another table", path, v.Name, b.id, v.Label(row))
				}
			}
		}
	}
	for _, v := range j.Variables {
		if unit, ok := c.unitsOf[v.Name]; ok && !v.IsText {
			v.Units = unit
		}
	}
	return j.Dataset, nil
}

type attributeJoin struct {
	*plugins.Dataset
	basins int
}

// column finds the attribute of a variable's name, or adds it with only gaps.
func (j attributeJoin) column(like *plugins.Variable) *plugins.Variable {
	v := j.Variable(like.Name)
	if v == nil {
		v = plugins.NewVariable(like.Name, []string{basinDim}, []int{j.basins}, slices.Repeat([]float64{math.NaN()}, j.basins))
		v.Units = like.Units
		j.Set(v)
	}
	// A column of text that is empty in one table looks like numbers there.
	if like.IsText && !v.IsText && !slices.ContainsFunc(v.Values, func(value float64) bool { return !math.IsNaN(value) }) {
		v.IsText, v.Values, v.Text = true, nil, make([]string, j.basins)
	}
	return v
}

// copyCell copies a cell, unless another table has said otherwise.
func copyCell(into *plugins.Variable, at int, from *plugins.Variable, row int) bool {
	isGap := func(v *plugins.Variable, i int) bool {
		return v.IsText && v.Text[i] == "" || !v.IsText && math.IsNaN(v.Values[i])
	}
	switch {
	case isGap(from, row):
	case !isGap(into, at) || into.IsText != from.IsText:
		return into.Label(at) == from.Label(row)
	case into.IsText:
		into.Text[at] = from.Text[row]
	default:
		into.Values[at] = from.Values[row]
	}
	return true
}
