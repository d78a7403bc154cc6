package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// textTable is a table of delimited UTF-8 text.
type textTable struct {
	content *io.SectionReader
	layout
	columns []*textColumn
	// required is how many fields a row must have; any further columns have no name.
	required int
	gaps     gapMarks
	// headEnd is where the rows that were read at opening end, and end where all the rows do.
	headEnd, end int64
}

func isBinary(c rune) bool { return c < '\t' }

func textSource(content *io.SectionReader, settings *dsl.Settings) (source, error) {
	start, err := readAt(content, 0, 1024)
	if err != nil {
		return nil, err
	}
	if settings.Has("encoding") || bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff")) {
		encoding, err := htmlindex.Get(cmp.Or(settings.Text("encoding"), "utf-8"))
		if err != nil {
			return nil, dsl.Errorf("encoding", `%q is not an encoding such as "windows-1252" or "utf-16le"`, settings.Text("encoding"))
		}
		text, err := io.ReadAll(transform.NewReader(content, unicode.BOMOverride(encoding.NewDecoder())))
		if err != nil {
			return nil, err
		}
		content, start = inMemory(text), text[:min(len(text), len(start))]
	}
	if len(bytes.FieldsFunc(start, isBinary)) > 8 && bytes.Count(start, []byte{0}) > bytes.Count(start, []byte{'\n'}) {
		return nil, errors.New("this is not a table in a known format: text, xlsx, Parquet or Arrow")
	}
	skip := int64(len(start) - len(bytes.TrimPrefix(start, []byte("\ufeff"))))
	t, err := openText(io.NewSectionReader(content, skip, content.Size()-skip), 0, settings)
	if err != nil {
		return nil, err
	}
	return t.read, nil
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// openText reads the head of a table, for its layout and a sample of its cells. The delimiter is 0 if it is not known.
func openText(content *io.SectionReader, delimiter byte, settings *dsl.Settings) (*textTable, error) {
	t := &textTable{content: content}
	head, err := readAt(content, 0, smallFile)
	if err != nil {
		return nil, err
	}
	if t.gaps, err = readGapMarks(settings); err != nil {
		return nil, err
	}
	if hint := head[:min(len(head), 6)]; len(hint) == 6 && bytes.HasPrefix(hint, []byte("sep=")) && isLineEnd(hint[5]) {
		delimiter = hint[4]
		copy(hint, "#####")
	}
	if int64(len(head)) < content.Size() {
		if head = wholeRows(head, cmp.Or(delimiter, ',')); len(head) == 0 {
			return nil, rowTooLong(1)
		}
	}
	if t.layout, err = findLayout(head, delimiter, settings, t.gaps); err != nil {
		return nil, err
	}
	if t.end, err = t.endOfData(); err != nil {
		return nil, err
	}
	if t.headEnd = t.end; int64(len(head)) < t.end {
		t.headEnd = int64(t.start + len(wholeRows(head[t.start:], t.delimiter)))
	}
	if err := t.makeColumns(settings); err != nil {
		return nil, err
	}
	r := records{data: head[t.start:t.headEnd], delimiter: t.delimiter}
	for n := 0; r.next(); n++ {
		if (n < 128 || n%32 == 0) && len(r.fields) >= t.required && !r.isBlank() {
			for j, c := range t.columns[:min(len(t.columns), len(r.fields))] {
				c.sample = append(c.sample, r.fields[j])
			}
		}
	}
	inferAll(t.columns, t.gaps)
	return t, nil
}

// endOfData is the end of the file, or the start of its last row if that holds totals.
func (t *textTable) endOfData() (int64, error) {
	from := max(int64(t.start), t.content.Size()-1<<16)
	tail, err := readAt(t.content, from, 1<<16)
	end := t.content.Size()
	for r := (records{data: tail, delimiter: t.delimiter}); r.next(); {
		if at := slices.IndexFunc(r.fields, func(field []byte) bool { return len(field) > 0 }); at >= 0 {
			end = t.content.Size()
			if label := strings.ToLower(strings.TrimRight(string(r.fields[at]), ":")); r.start > 0 && slices.Contains([]string{"total", "totals", "grand total"}, label) {
				end = from + int64(r.start)
			}
		}
	}
	return end, err
}

func (t *textTable) makeColumns(settings *dsl.Settings) error {
	names, err := columnNames(t.names, settings)
	if err != nil {
		return err
	}
	epoch, err := readEpoch(settings)
	if err != nil {
		return err
	}
	numbers := cmp.Or(map[string]reading{".": decimalPoint, ",": decimalComma}[settings.Text("decimal")], anyNumber)
	if t.names[0] == "YYYY-MM-DD" && !settings.Has("decimal") { // GRDC, whose semicolons come with points
		numbers = decimalPoint
	}
	dates := cmp.Or(map[string]reading{"dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}[settings.Text("date_order")], anyOrder)
	numericDates := compactDate
	if settings.Has("date_epoch") {
		numericDates = serialDate
	}
	for j, name := range names {
		c := &textColumn{name: name, units: t.units[j], allowed: numbers | dates | plainText, codeLength: exactDigits + 1, epoch: epoch}
		c.pointsGroup = t.delimiter == ';' || numbers == decimalComma
		if c.unnamed = t.names[j] == "" && j >= len(settings.Texts("columns")); !c.unnamed {
			t.required = j + 1
		}
		c.offset = zoneInName(t.names[j])
		if settings.Has("utc_offset") {
			c.offset = settings.Number("utc_offset") * 3600
		}
		switch {
		case namesIdentifier(name):
			c.codeLength = namedCodeLength
		case namesDate(name) || strings.EqualFold(name, "time") && numericDates == serialDate:
			c.allowed |= numericDates
		case datePart(name) >= 0:
			c.codeLength = neverCodes
		}
		if j > 0 && namesClock(name) {
			c.allowed |= timeOfDay
		}
		t.columns = append(t.columns, c)
	}
	if strings.Join(t.names, "") == "" {
		if given := len(settings.Texts("columns")); given > 0 && given < t.used {
			return dsl.Errorf("columns", "columns has %d names, but the table has %d columns", given, t.used)
		}
		t.required = max(t.required, t.used)
	}
	for _, name := range settings.Texts("index") {
		if j, err := findColumn(names, "index", name); err == nil { // it may be made later, from year, month and day
			t.columns[j].keepsGaps, t.columns[j].oneOfKeys = true, len(settings.Texts("index")) > 1
		}
	}
	for _, name := range settings.Map("types").Names() {
		j, err := findColumn(names, "types", name)
		if err != nil {
			return err
		}
		t.columns[j].allowed = map[string]reading{"number": numbers, "date": dates | numericDates, "text": plainText}[settings.Map("types").Text(name)]
		t.columns[j].keepsGaps = true
	}
	return nil
}

// zoneInName finds the zone in a name such as "Date Time, GMT-04:00".
func zoneInName(name string) float64 {
	if at := max(strings.Index(name, "GMT"), strings.Index(name, "UTC")); at >= 0 {
		if offset, ok := cell.Zone([]byte(strings.TrimRight(name[at:], ")] "))); ok {
			return offset
		}
	}
	return 0
}

// read is the table's source.
func (t *textTable) read(whole bool) (*frame, error) {
	if whole || t.headEnd == t.end {
		return t.readTo(t.end, true)
	}
	// Stretches from all over the file settle most doubts, and show whether the rows are in order.
	// Their line numbers are unknown, so their faults are left for the whole reading to report.
	var probed *frame
	if chunks, err := t.probes(); err == nil {
		probed, _ = t.settle(chunks, true)
	}
	head, err := t.readTo(t.headEnd, false)
	if err == nil {
		head.probed = probed
	}
	return head, err
}

func (t *textTable) readTo(end int64, whole bool) (*frame, error) {
	chunks, err := t.cut(end)
	if err != nil {
		return nil, err
	}
	table, err := t.settle(chunks, whole)
	if err == nil {
		table.partial = !whole
	}
	return table, err
}

// maxPasses bounds how often a table is parsed again because late cells changed what a column holds.
const maxPasses = 8

// settle parses the chunks until every cell fits its column. If final, nothing may stay in doubt.
func (t *textTable) settle(chunks []*chunk, final bool) (*frame, error) {
	var variables []*plugins.Variable
	for pass := 1; ; pass++ {
		var err error
		if variables, err = t.parse(chunks, variables); err != nil {
			return nil, err
		}
		column, misfit := t.earliest(chunks, func(c *chunk) map[int][]finding { return c.misfits })
		if column == nil {
			break
		}
		for _, c := range chunks {
			for j, findings := range c.misfits {
				for _, found := range findings {
					t.columns[j].learn(found.text)
				}
			}
		}
		if !inferAll(t.columns, t.gaps) || pass == maxPasses {
			return nil, column.misfitError(misfit, t.lines+1)
		}
	}
	column, doubt := t.earliest(chunks, func(c *chunk) map[int][]finding { return c.doubts })
	if column != nil && final {
		return nil, column.doubtError(doubt)
	}
	table := &frame{rows: t.closeUp(chunks, variables), inDoubt: column != nil, clocks: map[*plugins.Variable]bool{}, coded: map[*plugins.Variable]*codedKey{}, named: true}
	table.place = func(row int) string { return fmt.Sprint("line ", t.lineOf(chunks, row)) }
	for j, c := range t.columns {
		v := variables[j]
		switch {
		case c.coded != nil:
			table.coded[v], c.coded = c.coded, nil
		case c.unnamed && c.readings == 0:
			continue
		case c.readings&anyDate != 0:
			v.Units = plugins.DateUnits
		case c.readings == timeOfDay, c.readings == 0 && c.allowed&timeOfDay != 0:
			v.Units, table.clocks[v] = "s", true
			for i := 0; c.offset != 0 && i < len(v.Values); i++ {
				v.Values[i] -= c.offset
			}
		case !v.IsText:
			v.Units = c.units
		}
		table.columns = append(table.columns, v)
	}
	return table, nil
}

// earliest gives the first of some findings, and its column.
func (t *textTable) earliest(chunks []*chunk, of func(*chunk) map[int][]finding) (column *textColumn, first finding) {
	for _, c := range chunks {
		for j := 0; j < len(t.columns) && len(of(c)) > 0; j++ {
			if found := of(c)[j]; len(found) > 0 && (column == nil || found[0].line < first.line) {
				column, first = t.columns[j], found[0]
			}
		}
	}
	return column, first
}
