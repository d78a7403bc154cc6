package table

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// layoutRows is how many rows, comments aside, are looked at to find the delimiter and the header.
const layoutRows = 400

// layout is where a text table's names and rows are.
type layout struct {
	delimiter byte
	// names and units have an entry for each column, which may be empty.
	names, units []string
	// start is the offset of the first row of data, and lines counts those before it.
	start, lines int
	// used counts the columns up to the last that was seen to hold anything.
	used int
}

// row is a line near the top of a file.
type row struct {
	text        []byte
	fields      [][]byte
	start, line int
	comment     bool
	// apart says that a blank line lies just above.
	apart bool
}

// top is the first rows of a file, split by one delimiter.
type top struct {
	delimiter      byte
	rows, comments []row
	// body is the last of the rows that have the usual width: data, as far as can be told.
	body        []row
	width, used int
	// typed marks the columns that hold numbers or dates, and dated those that hold dates.
	typed, dated []bool
	gaps         gapMarks
}

func splitTop(head []byte, delimiter byte, headerLine int, gaps gapMarks) *top {
	t := &top{delimiter: delimiter, gaps: gaps}
	r := records{data: head, delimiter: delimiter}
	for apart := false; len(t.rows) < layoutRows && r.next(); {
		text := r.text()
		this := row{text: text, start: r.start, line: r.line, apart: apart}
		marked := r.isMarked() && len(r.fields[0]) > 1 && !cell.IsGap(r.fields[0]) && len(t.rows) == 0
		switch apart = false; {
		case r.line < headerLine:
		case marked || isComment(text):
			this.comment = true
			t.comments = append(t.comments[max(0, len(t.comments)-layoutRows):], this)
		case r.isBlank():
			apart = true
		default:
			this.fields = slices.Clone(r.fields)
			t.rows = append(t.rows, this)
		}
	}
	last := t.rows[max(len(t.rows)/2, len(t.rows)-100):]
	widths := map[int]int{}
	for _, r := range last {
		n := len(r.fields)
		if widths[n]++; widths[n] > widths[t.width] || widths[n] == widths[t.width] && n > t.width {
			t.width = n
		}
	}
	t.body = slices.DeleteFunc(slices.Clone(last), func(r row) bool { return len(r.fields) != t.width })
	for _, r := range t.body {
		t.used = max(t.used, usedFields(r.fields))
	}
	return t
}

func isDate(text []byte) bool {
	for _, order := range [...]cell.Order{cell.DayFirst, cell.MonthFirst, cell.YearFirst} {
		if _, ok := cell.Date(text, order, 0); ok {
			return true
		}
	}
	return false
}

func isValue(text []byte) bool {
	_, point := cell.Number(text, '.')
	_, comma := cell.Number(text, ',')
	_, clock := cell.Clock(text)
	return point || comma || clock || isDate(text)
}

// support counts the rows that the delimiter splits alike.
func (t *top) support() int {
	count := 0
	for _, r := range t.rows {
		if len(r.fields) == t.width && t.width > 1 {
			count++
		}
	}
	return count
}

// isHeaded reports whether a row of names, split like the data, lies above it.
func (t *top) isHeaded() bool {
	t.findTypedColumns()
	return slices.ContainsFunc(t.rows, func(r row) bool {
		return len(r.fields) == t.width && r.line <= t.body[0].line && t.isNames(r) && t.typedCount() > 0
	})
}

// allValues reports whether the delimiter leaves no words in the data.
func (t *top) allValues() bool {
	return !slices.ContainsFunc(t.body, func(r row) bool {
		return slices.ContainsFunc(r.fields, func(field []byte) bool { return !isValue(field) && !t.gaps.isGap(field) })
	})
}

// chooseDelimiter takes the delimiter that splits most rows alike. Whitespace
// also occurs within fields, so it must do better: leave values where the other leaves words.
func chooseDelimiter(head []byte, decimal string, split func(byte) *top) *top {
	best := split('\t')
	for _, delimiter := range []byte(";,|") {
		if bytes.IndexByte(head, delimiter) >= 0 {
			if t := split(delimiter); t.support() > best.support() && (decimal != "," || delimiter != ',' || len(t.rows[0].fields) > 1) {
				best = t
			}
		}
	}
	if best.width > 1 && best.allValues() {
		return best
	}
	spaced := split(whitespace)
	if spaced.width < 2 || best.allValues() {
		return best
	}
	spaced.findTypedColumns()
	if spaced.typedCount() > 0 && (best.width == 1 || spaced.support() > best.support() && spaced.isHeaded() && !best.isHeaded()) || spaced.allValues() && spaced.support() >= best.support() {
		return spaced
	}
	return best
}

func (t *top) findTypedColumns() {
	t.typed, t.dated = make([]bool, t.width), make([]bool, t.width)
	for j := range t.width {
		values, dates, words := 0, 0, 0
		for _, r := range t.body {
			switch field := r.fields[j]; {
			case isDate(field):
				dates++
			case isValue(field):
				values++
			case !t.gaps.isGap(field):
				words++
			}
		}
		t.typed[j], t.dated[j] = values+dates > 0 && values+dates >= words, dates > values+words
	}
}

// spans reports whether a row has the table's width, but for empty fields at the end of either.
func (t *top) spans(r row) bool {
	return len(r.fields) >= t.used && usedFields(r.fields) <= t.width
}

// usedFields counts the fields up to the last that is not empty.
func usedFields(fields [][]byte) int {
	n := len(fields)
	for n > 0 && len(fields[n-1]) == 0 {
		n--
	}
	return n
}

// tally counts the values and words that a row has in the typed columns.
func (t *top) tally(r row) (values, words int, dated bool) {
	for j, field := range r.fields[:min(len(r.fields), t.width)] {
		switch {
		case !t.typed[j] || t.gaps.isGap(field):
		case t.dated[j] && isDate(field):
			values, dated = values+1, true
		case !t.dated[j] && isValue(field):
			values++
		default:
			words++
		}
	}
	return values, words, dated
}

// isNames reports whether a row could name every typed column.
func (t *top) isNames(r row) bool {
	values, words, _ := t.tally(r)
	return t.spans(r) && values == 0 && words == t.typedCount()
}

func (t *top) typedCount() int {
	count := 0
	for _, typed := range t.typed {
		if typed {
			count++
		}
	}
	return count
}

// firstData finds the first row of data. In doubt a row is data, since a word among numbers is reported later and a skipped row is not.
func (t *top) firstData(named bool) int {
	if t.typedCount() == 0 {
		at := slices.IndexFunc(t.rows, func(r row) bool { return t.spans(r) && 2*filled(r) > filled(t.body[0]) })
		if named {
			return max(at, 0)
		}
		return at + 1
	}
	if t.isCampbell() {
		return 4
	}
	// Notes such as "Station,123" can look like data. The table proper has names, and notes have none above them.
	from := 0
	if at := slices.IndexFunc(t.rows, t.isNames); at > 0 && at < 50 && (t.rows[at].apart || t.typedCount() > 1 && !named) {
		from = at
	}
	first := from + slices.IndexFunc(t.rows[from:], func(r row) bool {
		values, words, _ := t.tally(r)
		return t.spans(r) && values > 0 && words == 0
	})
	if first < from {
		first = slices.IndexFunc(t.rows, func(r row) bool { return r.line == t.body[0].line })
	}
	for ; first > 0; first-- {
		above := t.rows[first-1]
		values, words, dated := t.tally(above)
		belowNames := first > 1 && !above.apart && t.isNames(t.rows[first-2])
		switch {
		case dated && (t.spans(above) || belowNames):
		case values > 0 && isValue(above.fields[0]) && (t.spans(above) || belowNames):
		case values > 0 && (belowNames || named && t.spans(above) && !slices.Contains(t.dated, true)):
		case words == 0 && t.spans(above) && t.width > 1 && !t.isUnits(above):
		case belowNames && t.spans(above) && !t.isUnits(above) && !isColumnFormats(above) && t.width > 1 && (words <= 1 || t.couldHeadAlone(t.rows[first-2])):
		default:
			return first
		}
	}
	return first
}

// isCampbell recognises the header of Campbell's loggers: station, names, units and statistic.
func (t *top) isCampbell() bool { return len(t.rows) > 4 && string(t.rows[0].fields[0]) == "TOA5" }

// couldHeadAlone tells a header from a row of group names, which has blanks or repeats.
// With a column of dates there is no need: a row of data has a date there.
func (t *top) couldHeadAlone(r row) bool {
	names := map[string]bool{}
	for _, field := range r.fields[:t.used] {
		names[string(field)] = true
	}
	return len(names) == t.used && !names[""] && !slices.Contains(t.dated, true)
}

func filled(r row) int {
	count := 0
	for _, field := range r.fields {
		if len(field) > 0 {
			count++
		}
	}
	return count
}

// findLayout finds the delimiter, the header and the first row of data in the head of a file.
func findLayout(head []byte, delimiter byte, settings *dsl.Settings, gaps gapMarks) (layout, error) {
	headerLine := settings.Int("header_row")
	split := func(delimiter byte) *top { return splitTop(head, delimiter, headerLine, gaps) }
	if settings.Has("delimiter") && delimiter == 0 {
		delimiter = settings.Text("delimiter")[0]
	}
	var t *top
	if delimiter != 0 {
		t = split(delimiter)
	} else {
		t = chooseDelimiter(head, settings.Text("decimal"), split)
	}
	switch {
	case len(t.rows) == 0:
		return layout{}, errNoRows
	case t.width > maxColumns:
		return layout{}, fmt.Errorf("line %d has %d fields, over the limit of %d", t.body[0].line, t.width, maxColumns)
	}
	t.findTypedColumns()
	var header, below []row
	var first int
	var err error
	if headerLine > 0 {
		header, below, first, err = t.headerAt(headerLine)
	} else {
		first = t.firstData(settings.Has("columns") || settings.Has("header_row"))
		if !settings.Has("header_row") {
			header, below, err = t.headerAbove(first, settings.Has("columns"))
		} else if first > 0 && t.spans(t.rows[first-1]) {
			first--
		}
	}
	if err != nil {
		return layout{}, err
	}
	if first >= len(t.rows) {
		return layout{}, errNoRows
	}
	found := layout{delimiter: t.delimiter, used: t.used, start: t.rows[first].start, lines: t.rows[first].line - 1}
	found.names, found.units, err = t.readHeader(header, below)
	return found, err
}

var errNoRows = errors.New("the table has no rows of data")
