package formats

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
)

// MapAxis is "X" or "Y" for the usual names of a map's axes, and otherwise empty.
func MapAxis(name string) string {
	switch strings.ToLower(name) {
	case "x", "lon", "longitude", "easting":
		return "X"
	case "y", "lat", "latitude", "northing":
		return "Y"
	}
	return ""
}

// MaxSide is the most rows or columns in a raster.
const MaxSide = 1 << 24

// Raster places a grid of cells on the map. Its variables lie over y and x,
// whose coordinates are the cells' centres and rise, whichever way the file runs.
type Raster struct {
	Rows, Columns int
	// X and Y are the centre of the first cell stored; DX and DY are the steps to the next column and row.
	X, Y, DX, DY float64
	// Units are those of the coordinates.
	Units string
	// Attrs holds the coordinate reference system, under "crs".
	Attrs map[string]string
}

// Degrees as a Raster's Units stands for longitude and latitude.
const Degrees = "degrees"

// CRSUnits is the attribute of a coordinate that keeps the units of its reference system, whatever it is converted to.
const CRSUnits = "crs_units"

// Catalog starts a catalogue with the raster's coordinates.
func (r Raster) Catalog() (*Catalog, error) {
	if min(r.Rows, r.Columns) < 1 || max(r.Rows, r.Columns) > MaxSide {
		return nil, fmt.Errorf("the grid has %d rows and %d columns, but each must be from 1 to the limit of %d", r.Rows, r.Columns, MaxSide)
	}
	if sum := r.X + r.Y + r.DX + r.DY; math.IsNaN(sum-sum) || r.DX == 0 || r.DY == 0 {
		return nil, fmt.Errorf("the grid's origin (%v, %v) or cell size (%v, %v) is impossible", r.X, r.Y, r.DX, r.DY)
	}
	catalog := &Catalog{}
	add := func(name string, count int, first, step float64, degrees string) error {
		header := &plugins.Variable{Name: name, Dims: []string{name}, Shape: []int{count}, Units: r.Units, Attrs: r.Attrs}
		if r.Units == Degrees {
			header.Units = degrees
		}
		if r.Attrs != nil && r.Units != "" {
			header.Attrs = maps.Clone(r.Attrs)
			header.Attrs[CRSUnits] = header.Units
		}
		return catalog.Add(header, func(into *plugins.Variable, window []Span) error {
			span := stored(window[0], count, step)
			for i := span.Start; i < span.End; i++ {
				into.Values = append(into.Values, first+float64(i)*step)
			}
			slices.Sort(into.Values)
			return nil
		})
	}
	return catalog, cmp.Or(add("y", r.Rows, r.Y, r.DY, "degrees_north"), add("x", r.Columns, r.X, r.DX, "degrees_east"))
}

// stored is where a span of a rising coordinate lies in the file.
func stored(span Span, count int, step float64) Span {
	if step < 0 {
		return Span{count - span.End, count - span.Start}
	}
	return span
}

// AddBand offers a variable, whose load function works in the file's own order of rows and columns.
func (r Raster) AddBand(catalog *Catalog, name, units string, load func(rows, columns Span) ([]float64, error)) error {
	header := &plugins.Variable{Name: name, Dims: []string{"y", "x"}, Shape: []int{r.Rows, r.Columns}, Units: units, Attrs: r.Attrs}
	return catalog.Add(header, func(into *plugins.Variable, window []Span) (err error) {
		if into.Values, err = load(stored(window[0], r.Rows, r.DY), stored(window[1], r.Columns, r.DX)); err != nil {
			return err
		}
		if r.DY < 0 {
			slices.Reverse(into.Values) // this also reverses each row
		}
		if (r.DY < 0) != (r.DX < 0) {
			for row := range slices.Chunk(into.Values, into.Shape[1]) {
				slices.Reverse(row)
			}
		}
		return nil
	})
}
