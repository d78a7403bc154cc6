package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/thalweg/thalweg/plugins"
)

// longTable is a dataset with a row for each point of all its dimensions. The dimensions' columns come first.
type longTable struct {
	columns []*plugins.Variable
	index   []string
	dims    []string
	shape   []int
	rows    int
}

func newLongTable(d *plugins.Dataset) (*longTable, error) {
	if err := d.Validate(); err != nil {
		return nil, err
	}
	if len(d.Variables) == 0 {
		return nil, errors.New("the dataset has no variables")
	}
	// The variable of most dimensions sets their order, so that it reads back as it was.
	byRank := slices.SortedStableFunc(slices.Values(d.Variables), func(a, b *plugins.Variable) int { return len(b.Dims) - len(a.Dims) })
	t := &longTable{index: []string{}}
	t.dims, t.shape = plugins.Dims(byRank...)
	t.rows = plugins.SizeOf(t.shape)
	if t.rows > maxCells/len(d.Variables) {
		return nil, fmt.Errorf("a table over %v would have more than %d cells; select fewer variables, or write an array format", t.dims, maxCells)
	}
	for i, dim := range t.dims {
		key := d.Variable(dim)
		switch {
		case key == nil && dim == rowDim && len(t.dims) == 1:
			continue
		case key == nil:
			key = plugins.NewCoordinate(dim, make([]float64, t.shape[i]))
			for at := range key.Values {
				key.Values[at] = float64(at)
			}
		case !key.IsDimension():
			return nil, fmt.Errorf("%s names both a dimension and a variable that is not its coordinate; rename one", dim)
		}
		t.columns, t.index = append(t.columns, key), append(t.index, dim)
	}
	for _, v := range d.Variables {
		if !v.IsDimension() {
			t.columns = append(t.columns, v)
		}
	}
	return t, nil
}

// cursor gives a function that yields, row by row, the position of a column's cell in its variable.
func (t *longTable) cursor(v *plugins.Variable) func() int {
	strides, counts := make([]int, len(t.dims)), make([]int, len(t.dims))
	stride := 1
	for i, dim := range slices.Backward(v.Dims) {
		strides[slices.Index(t.dims, dim)] = stride
		stride *= v.Shape[i]
	}
	next := 0
	return func() int {
		at := next
		for i := len(counts) - 1; i >= 0; i-- {
			next += strides[i]
			if counts[i]++; counts[i] < t.shape[i] {
				break
			}
			next, counts[i] = next-strides[i]*t.shape[i], 0
		}
		return at
	}
}

// WriteCSV writes a dataset as a long table: a column for each dimension and
// variable, and a row for each point. Gaps are empty, and numbers read back exactly.
func WriteCSV(w io.Writer, d *plugins.Dataset) error {
	t, err := newLongTable(d)
	if err != nil {
		return err
	}
	var line []byte
	writers := make([]func([]byte) []byte, len(t.columns))
	for j, v := range t.columns {
		line = append(appendText(line, v.Name), ',')
		writers[j] = cellWriter(v, t.cursor(v))
	}
	out := bufio.NewWriterSize(w, 1<<16)
	for row := 0; ; row++ {
		if len(line) == 1 { // a lone gap, which must not pass for a blank line
			line = append(line[:0], "NaN,"...)
		}
		line[len(line)-1] = '\n'
		if _, err := out.Write(line); err != nil || row == t.rows {
			return out.Flush()
		}
		line = line[:0]
		for _, write := range writers {
			line = append(write(line), ',')
		}
	}
}

func cellWriter(v *plugins.Variable, next func() int) func([]byte) []byte {
	if v.IsText {
		return func(line []byte) []byte { return appendText(line, v.Text[next()]) }
	}
	dateLayout := ""
	if v.IsDate() {
		dateLayout = layoutFor(v.Values)
	}
	return func(line []byte) []byte {
		switch value := v.Values[next()]; {
		case math.IsNaN(value):
			return line
		case dateLayout != "":
			return time.UnixMicro(microseconds(value)).UTC().AppendFormat(line, dateLayout)
		case value == 0 || math.Abs(value) >= 1e-4 && math.Abs(value) < 1e15:
			return strconv.AppendFloat(line, value, 'f', -1, 64)
		default:
			return strconv.AppendFloat(line, value, 'e', -1, 64)
		}
	}
}

func microseconds(seconds float64) int64 { return int64(math.Round(seconds * 1e6)) }

// layoutFor gives the shortest layout that suits all the dates, since readers infer one for a whole column.
func layoutFor(dates []float64) string {
	finerThan := func(step float64) bool {
		return slices.ContainsFunc(dates, func(date float64) bool { return math.Abs(math.Mod(date, step)) > 0 })
	}
	switch {
	case finerThan(1):
		return time.DateTime + ".000000"
	case finerThan(86400):
		return time.DateTime
	}
	return time.DateOnly
}

// startsFormula reports whether a spreadsheet would run a text, or whether it looks like one that has been disarmed.
func startsFormula(text string) bool {
	text = strings.TrimLeft(text, "' \t\r\n")
	return text != "" && strings.IndexByte("=+-@", text[0]) >= 0
}

// appendText writes a text cell. An apostrophe keeps a spreadsheet from running it as a formula.
func appendText(line []byte, text string) []byte {
	if startsFormula(text) {
		text = "'" + text
	}
	if !strings.ContainsAny(text, ",;|\t\"\r\n#%`") {
		return append(line, text...)
	}
	return append(append(append(line, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
}
