package table

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// headerAt takes the names from a given line. It gives the rows between them and the data, and where the data starts.
func (t *top) headerAt(line int) (header, below []row, first int, err error) {
	all := slices.Concat(t.rows, t.comments)
	at := slices.IndexFunc(all, func(r row) bool { return r.line == line })
	if at < 0 {
		return nil, nil, 0, dsl.Errorf("header_row", "line %d holds no column names", line)
	}
	names, ok := t.asNames(all[at])
	if !ok {
		return nil, nil, 0, t.misfitHeader(all[at])
	}
	if !names.comment {
		first = 1
	}
	if first < len(t.rows) && (isColumnFormats(t.rows[first]) || t.isUnits(t.rows[first])) {
		below = t.rows[first : first+1]
	}
	return []row{names}, below, first + len(below), nil
}

// headerAbove finds the names above the first row of data: in a row, or else in
// a comment. It gives them last, after any row of group names, and then the rows below them.
func (t *top) headerAbove(first int, named bool) (header, below []row, err error) {
	at := first - 1
	switch {
	case first >= len(t.rows):
		return nil, nil, errNoRows
	case t.isCampbell():
		at = 1
	case at > 0 && (isColumnFormats(t.rows[at]) || t.isUnits(t.rows[at]) && t.isNames(t.rows[at-1])):
		at--
	}
	if at >= 0 {
		if names, ok := t.asNames(t.rows[at]); ok {
			if at > 0 && !names.apart && t.spans(t.rows[at-1]) && filled(t.rows[at-1]) > 1 {
				header = append(header, t.rows[at-1])
			}
			return append(header, names), t.rows[at+1 : first], nil
		}
		if values, _, _ := t.tally(t.rows[at]); !named && !t.rows[first].apart || values > 0 {
			return nil, nil, t.misfitHeader(t.rows[at])
		}
	}
	for _, comment := range slices.Backward(t.comments) {
		if comment.line < t.rows[first].line && bytes.ContainsFunc(comment.text, unicode.IsLetter) {
			if names, ok := t.asNames(comment); ok {
				header = []row{names}
			}
			break
		}
	}
	return header, nil, nil
}

func (t *top) misfitHeader(r row) error {
	return fmt.Errorf("line %d, %s, does not have the %d fields of the rows below it; if those were split wrongly set delimiter or decimal, and if it is a title set header_row = 0",
		r.line, excerpt(r.text), t.width)
}

// asNames splits a line into a name for each column. Names in comments, or set
// apart by spaces, are often written otherwise than the data.
func (t *top) asNames(r row) (row, bool) {
	if !r.comment && (t.spans(r) || len(r.fields) > t.width && t.delimiter != whitespace) {
		return r, true
	}
	text := r.text
	if r.comment {
		text = bytes.TrimLeft(text, "#% ")
	}
	for _, delimiter := range []byte{t.delimiter, '\t', ',', whitespace} {
		line := records{data: text, delimiter: delimiter}
		line.next()
		if r.fields = line.fields; delimiter == whitespace {
			r.fields = joinQualifiers(r.fields)
		}
		if t.spans(r) && !slices.ContainsFunc(r.fields, opensBracket) && (r.comment || t.delimiter == whitespace || t.delimiter == '\t') {
			return r, true
		}
	}
	return r, false
}

func opensBracket(name []byte) bool {
	return bytes.LastIndexAny(name, "([") > bytes.LastIndexAny(name, ")]")
}

// joinQualifiers keeps "Q (m3/s)" and COMSOL's "u (1) @ t=0.1" together.
func joinQualifiers(words [][]byte) [][]byte {
	var names [][]byte
	open := false
	for _, word := range words {
		if last := len(names) - 1; last >= 0 && (open || bytes.IndexAny(word, "([@") == 0) {
			names[last] = append(append(names[last], ' '), word...)
			open = string(word) == "@" || opensBracket(names[last]) || bytes.HasSuffix(word, []byte(","))
		} else {
			names = append(names, slices.Clone(word))
		}
	}
	return names
}

// isColumnFormats recognises the row of widths and types in USGS's RDB files: 5s 15s 20d 14n.
func isColumnFormats(r row) bool {
	return filled(r) > 0 && !slices.ContainsFunc(r.fields, func(field []byte) bool {
		n := len(field) - 1
		return n >= 0 && (!cell.IsDigits(field[:n]) || strings.IndexByte("sdnSDN", field[n]) < 0)
	})
}

// isUnits reports whether a row reads as the units of the columns of numbers.
func (t *top) isUnits(r row) bool {
	if values, _, _ := t.tally(r); values > 0 || !t.spans(r) {
		return false
	}
	if !slices.ContainsFunc(r.fields, func(field []byte) bool { return len(field) > 0 && string(field) != "-" }) {
		return true
	}
	known, others := 0, 0
	for j, field := range r.fields[:min(len(r.fields), t.width)] {
		switch {
		case !t.typed[j] || t.dated[j] || t.gaps.isGap(field):
		case units.Check(unbracketed(string(field))) == nil || unbracketed(string(field)) != string(field):
			known++
		default:
			others++
		}
	}
	return known > 0 && known >= others
}

func unbracketed(text string) string {
	if n := len(text); n > 2 && (text[0] == '(' && text[n-1] == ')' || text[0] == '[' && text[n-1] == ']') {
		return strings.TrimSpace(text[1 : n-1])
	}
	return text
}

// readHeader gives each column's name and unit.
func (t *top) readHeader(header, below []row) (names, unitsOf []string, err error) {
	width := t.width
	if len(header) > 0 && !t.spans(header[len(header)-1]) {
		width = min(len(header[len(header)-1].fields), maxColumns)
	}
	names, unitsOf = make([]string, width), make([]string, width)
	for _, r := range header {
		for j, field := range r.fields[:min(len(r.fields), width)] {
			name := cleanText(field)
			if !utf8.Valid(field) {
				return nil, nil, notUTF8(r.line, field)
			}
			if r.comment {
				name = strings.TrimLeft(name, "# ")
			}
			if name != "" {
				names[j] = strings.Join(strings.Fields(name), " ")
			}
		}
	}
	for j, name := range names {
		unitsOf[j] = unitInName(name)
		if len(below) > 0 && !isColumnFormats(below[0]) && j < len(below[0].fields) {
			if unit := unbracketed(string(below[0].fields[j])); unit != "-" && units.Check(unit) == nil {
				unitsOf[j] = unit
			}
		}
	}
	for _, comment := range t.comments { // GRDC states the unit of its one column of values
		if _, unit, ok := strings.Cut(string(comment.text), "Unit of measure:"); ok && units.Check(unit) == nil && slices.Contains(names, "Value") {
			unitsOf[slices.Index(names, "Value")] = strings.TrimSpace(unit)
		}
	}
	return names, unitsOf, nil
}

// unitInName finds the unit in "Q (m3/s)", "level [ft]" or a HOBO logger's "Temp, °C (LGR S/N: 1)".
func unitInName(name string) string {
	unit := ""
	if label, _, isLogger := strings.Cut(name, " (LGR S/N"); isLogger {
		_, unit, _ = strings.Cut(label, ", ")
	} else if name, _, _ = strings.Cut(name, " @ "); strings.HasSuffix(name, "]") {
		unit = unbracketed(name[max(strings.LastIndexByte(name, '['), 0):])
	} else if at := strings.IndexByte(name, '('); at > 0 {
		unit = unbracketed(name[at:])
	}
	// Not units: the year of "flow (2020)", the argument of "h(t)", the statistic of "T (min)".
	notUnits := []string{"t", "y", "a", "A", "N", "S", "l", "g", "-", "min"}
	if unit == "" || unit[0]-'0' <= 9 && !strings.HasPrefix(unit, "1/") || slices.Contains(notUnits, unit) || units.Check(unit) != nil {
		return ""
	}
	return unit
}

// cleanText gives a cell as a string, in the one spelling that matches what people type.
func cleanText(field []byte) string {
	if len(field) > 1 && field[0] == '\'' && startsFormula(string(field[1:])) {
		field = field[1:]
	}
	return strings.ReplaceAll(norm.NFC.String(string(field)), "\u00a0", " ")
}

func notUTF8(line int, field []byte) error {
	return fmt.Errorf(`line %d: %s is not UTF-8; set encoding, which is "windows-1252" for most files from Windows`, line, excerpt(field))
}
