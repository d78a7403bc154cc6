// Package asciigrid reads ESRI ASCII rasters.
package asciigrid

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// defaultNoData is the format's code for a gap, where the header gives none.
const defaultNoData = -9999

var keywords = [...]string{"ncols", "nrows", "xllcorner", "yllcorner", "xllcenter", "yllcenter", "cellsize", "dx", "dy", "nodata_value"}

// Is reports whether the source starts as a grid does.
func Is(source *formats.Source) bool {
	words := strings.Fields(strings.ToLower(source.Opening()))
	if len(words) < 2 || !slices.Contains(keywords[:], words[0]) {
		return false
	}
	_, isNumber := number([]byte(words[1]))
	return isNumber
}

// number reads a value. Spaces separate the values, so a comma can only be a decimal mark.
func number(word []byte) (float64, bool) {
	value, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		text := strings.Replace(strings.ToLower(string(word)), "-nan", "nan", 1)
		value, err = strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	}
	return value, err == nil
}

// words splits the file at white space, counting lines.
type words struct {
	*bufio.Scanner
	line int
}

func newWords(source *formats.Source) *words {
	w := &words{Scanner: bufio.NewScanner(source.Text()), line: 1}
	isSpace := func(b byte) bool { return b <= ' ' }
	w.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		start := 0
		for ; start < len(data) && isSpace(data[start]); start++ {
			if data[start] == '\n' {
				w.line++
			}
		}
		end := start
		for end < len(data) && !isSpace(data[end]) {
			end++
		}
		if end == start || end == len(data) && !atEnd {
			return start, nil, nil
		}
		return end, data[start:end], nil
	})
	return w
}

func (w *words) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", w.line, cmp.Or(w.Err(), fmt.Errorf(format, args...)))
}

// header reads the keywords, and stops on the first value.
func (w *words) header() (map[string]float64, error) {
	header := map[string]float64{}
	for w.Scan() {
		if _, isNumber := number(w.Bytes()); isNumber {
			return header, nil
		}
		keyword := strings.Replace(string(bytes.ToLower(w.Bytes())), "centre", "center", 1)
		if _, repeated := header[keyword]; repeated || !slices.Contains(keywords[:], keyword) {
			return nil, w.errorf("%.40q is repeated, or is not a keyword of an ESRI ASCII grid", w.Text())
		}
		w.Scan()
		var ok bool
		if header[keyword], ok = number(w.Bytes()); !ok {
			return nil, w.errorf("%s is %.40q, which is not a number", keyword, w.Text())
		}
	}
	return nil, w.errorf("the file ends before the grid's values")
}

// Parse reads the header. The projection is the text of the .prj file beside the grid, if there is one.
func Parse(source *formats.Source, projection string) (*formats.Catalog, error) {
	header, err := newWords(source).header()
	if err != nil {
		return nil, err
	}
	raster, err := place(header)
	if err != nil {
		return nil, err
	}
	if projection = strings.TrimSpace(projection); projection != "" {
		crs, units := readProjection(projection)
		raster.Attrs, raster.Units = map[string]string{"crs": crs}, units
	}
	catalog, err := raster.Catalog()
	if err != nil {
		return nil, err
	}
	if int64(raster.Rows)*int64(raster.Columns) > source.Size/2 {
		return nil, fmt.Errorf("the file is cut short: it ends at byte %d, too soon for %d rows of %d values", source.Size, raster.Rows, raster.Columns)
	}
	noData, given := header["nodata_value"]
	if !given {
		noData = defaultNoData
	}
	return catalog, raster.AddBand(catalog, formats.DefaultName, "", func(rows, columns formats.Span) ([]float64, error) {
		return newWords(source).values(raster, noData, rows, columns)
	})
}

func place(header map[string]float64) (r formats.Raster, err error) {
	either := func(first, second string) (value float64, isFirst bool) {
		if value, isFirst = header[first]; isFirst {
			return value, true
		}
		if _, ok := header[second]; !ok && err == nil {
			err = fmt.Errorf("the header lacks %s", first)
		}
		return header[second], false
	}
	columns, _ := either("ncols", "")
	rows, _ := either("nrows", "")
	dx, _ := either("cellsize", "dx")
	dy, _ := either("cellsize", "dy")
	x, xAtCorner := either("xllcorner", "xllcenter")
	y, yAtCorner := either("yllcorner", "yllcenter")
	if err == nil && (float64(int32(rows)) != rows || float64(int32(columns)) != columns || !(dx > 0 && dy > 0)) {
		err = fmt.Errorf("the header gives %v rows and %v columns of cells %v by %v, which is impossible", rows, columns, dx, dy)
	}
	if xAtCorner {
		x += dx / 2
	}
	if yAtCorner {
		y += dy / 2
	}
	return formats.Raster{Rows: int(rows), Columns: int(columns), X: x, Y: y + (rows-1)*dy, DX: dx, DY: -dy}, err
}

// values reads the cells in a window. Lines may break anywhere, but the count must be exact.
func (w *words) values(raster formats.Raster, noData float64, rows, columns formats.Span) ([]float64, error) {
	if _, err := w.header(); err != nil {
		return nil, err
	}
	values := make([]float64, 0, (rows.End-rows.Start)*(columns.End-columns.Start))
	more := true
	for row := range raster.Rows {
		for column := range raster.Columns {
			if !more {
				return nil, w.errorf("the file is cut short in row %d of %d", row+1, raster.Rows)
			}
			if rows.Start <= row && row < rows.End && columns.Start <= column && column < columns.End {
				value, ok := number(w.Bytes())
				if !ok {
					return nil, w.errorf("%.40q is not a number", w.Text())
				}
				// A huge code, such as the lowest float, is often printed to more digits in the header than in the cells.
				if value == noData || math.Abs(noData) > 1e30 && math.Abs(value/noData-1) < 1e-4 {
					value = math.NaN()
				}
				values = append(values, value)
			}
			more = w.Scan()
		}
	}
	if more || w.Err() != nil {
		return nil, w.errorf("there are more values than the header's %d rows of %d", raster.Rows, raster.Columns)
	}
	return values, nil
}
