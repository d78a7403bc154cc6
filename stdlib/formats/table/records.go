package table

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// whitespace is the delimiter that stands for any run of spaces and tabs.
const whitespace = ' '

// records splits text into rows of trimmed fields. Unlike encoding/csv it
// allocates nothing, takes any line end, and can start at any row of a file.
type records struct {
	data      []byte
	delimiter byte
	at        int
	// lines counts the line ends passed.
	lines int

	// The current row: where it starts, on which line, and its fields. A comment has none.
	start, line int
	fields      [][]byte
	// unclosed says that a quote ran to the end of the data.
	unclosed bool
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func countLines(data []byte) int {
	lines := bytes.Count(data, []byte{'\n'})
	if returns := bytes.Count(data, []byte{'\r'}); returns > 0 {
		lines += returns - bytes.Count(data, []byte("\r\n"))
	}
	return lines
}

func mayStartComment(c byte) bool { return c == '#' || c == '%' || c == '`' }

// isComment reports whether a line is a comment however many fields it has. "#,Date" and "#N/A" are not.
func isComment(line []byte) bool {
	if len(line) == 0 || line[0] != '#' && line[0] != '%' {
		return bytes.HasPrefix(line, []byte("```"))
	}
	return len(line) == 1 || strings.IndexByte(" \r\n#%*=-", line[1]) >= 0
}

// text is the current row as written.
func (r *records) text() []byte { return bytes.TrimRight(r.data[r.start:r.at], "\r\n") }

// isBlank reports whether the current row is a comment or has only empty fields.
func (r *records) isBlank() bool { return usedFields(r.fields) == 0 }

// isMarked reports whether the current row has fields but starts as comments do.
func (r *records) isMarked() bool {
	return len(r.fields) > 0 && (r.data[r.start] == '#' || r.data[r.start] == '%')
}

func (r *records) next() bool {
	data, at := r.data, r.at
	if at >= len(data) {
		return false
	}
	r.start, r.line, r.fields = at, r.lines+1, r.fields[:0]
	if mayStartComment(data[at]) && isComment(data[at:]) {
		for at < len(data) && !isLineEnd(data[at]) {
			at++
		}
	} else {
		for more := true; more; {
			var field []byte
			if field, at, more = r.field(at); field != nil {
				r.fields = append(r.fields, field)
			}
		}
	}
	r.endRow(at)
	return true
}

// endRow passes the line end at a position.
func (r *records) endRow(at int) {
	if at+1 < len(r.data) && r.data[at] == '\r' && r.data[at+1] == '\n' {
		at++
	}
	r.at = min(at+1, len(r.data))
	r.lines++
}

func (r *records) skipSpaces(at int) int {
	for at < len(r.data) && (r.data[at] == ' ' || r.data[at] == '\t' && r.delimiter != '\t') {
		at++
	}
	return at
}

// endsField reports whether a character is the delimiter or a line end.
func (r *records) endsField(c byte) bool {
	return c == r.delimiter || c <= '\r' && (isLineEnd(c) || c == '\t' && r.delimiter == whitespace)
}

// field reads the field at a position. If more follow it gives the position of
// the next, and otherwise that of the row's end. Trailing whitespace gives nil.
func (r *records) field(at int) (field []byte, next int, more bool) {
	data := r.data
	at = r.skipSpaces(at)
	if r.delimiter == whitespace && (at == len(data) || isLineEnd(data[at])) {
		return nil, at, false
	}
	start, quoted := at, -1
	if at < len(data) && data[at] == '"' {
		quoted = r.closingQuote(at)
		at = quoted
	}
	for at < len(data) && !r.endsField(data[at]) {
		at++
	}
	field = trim(data[start:at])
	if quoted >= 0 && len(trim(data[quoted:at])) == 0 && !r.unclosed {
		if field = trim(data[start+1 : quoted-1]); bytes.IndexByte(field, '"') >= 0 {
			field = bytes.ReplaceAll(field, []byte(`""`), []byte(`"`))
		}
	}
	if at == len(data) || isLineEnd(data[at]) {
		return field, at, false
	}
	return field, at + 1, true
}

// closingQuote gives the position after the quote that closes the one at start.
func (r *records) closingQuote(start int) int {
	for at := start + 1; at < len(r.data); at++ {
		switch c := r.data[at]; {
		case c == '"' && at+1 < len(r.data) && r.data[at+1] == '"':
			at++
		case c == '"':
			return at + 1
		case c == '\r' || c == '\n' && r.data[at-1] != '\r':
			r.lines++
		}
	}
	r.unclosed = true
	return len(r.data)
}

// trim removes the spaces and padding around a field. It never gives nil.
func trim(field []byte) []byte {
	if n := len(field); n == 0 || field[0]-'!' < 94 && field[n-1]-'!' < 94 {
		return field
	}
	trimmed := bytes.TrimFunc(field, func(c rune) bool { return unicode.IsSpace(c) || c == 0 || c == '\x1a' || c == '\ufeff' })
	if trimmed == nil {
		return field[:0]
	}
	return trimmed
}

// wholeRows cuts off the unfinished row at the end of a block of text. It gives nothing if no row ends in it.
func wholeRows(block []byte, delimiter byte) []byte {
	end := bytes.LastIndexByte(block, '\n') + 1
	if end == 0 && len(block) > 0 {
		end = bytes.LastIndexByte(block[:len(block)-1], '\r') + 1
	}
	if bytes.Count(block[:end], []byte{'"'})%2 == 0 {
		return block[:end]
	}
	r := records{data: block[:end], delimiter: delimiter}
	for r.next() {
		if r.unclosed {
			return block[:r.start]
		}
	}
	return block[:end]
}

// excerpt quotes a cell for a message.
func excerpt(text []byte) string {
	if len(text) > 60 {
		return fmt.Sprintf("%q...", bytes.ToValidUTF8(text[:60], nil))
	}
	return fmt.Sprintf("%q", text)
}
