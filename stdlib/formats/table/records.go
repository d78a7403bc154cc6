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
	if c := data[at]; (c == '#' || c == '%' || c == '`') && isComment(data[at:]) {
		for at < len(data) && !isLineEnd(data[at]) {
			at++
		}
	} else {
		at = r.split(at)
	}
	if at+1 < len(data) && data[at] == '\r' && data[at+1] == '\n' {
		at++
	}
	r.at = min(at+1, len(data))
	r.lines++
	return true
}

// split reads the fields of a row, and gives the position of its end.
func (r *records) split(at int) int {
	data, delimiter := r.data, r.delimiter
	for {
		for at < len(data) && (data[at] == ' ' || data[at] == '\t' && delimiter != '\t') {
			at++
		}
		if delimiter == whitespace && (at == len(data) || isLineEnd(data[at])) {
			return at
		}
		start, quoted := at, -1
		if at < len(data) && data[at] == '"' {
			quoted = r.closingQuote(at)
			at = quoted
		}
		for ; at < len(data); at++ {
			if c := data[at]; c == delimiter || c <= '\r' && (isLineEnd(c) || c == '\t' && delimiter == whitespace) {
				break
			}
		}
		field := trim(data[start:at])
		if start+len(field) == quoted && !r.unclosed {
			if field = trim(field[1 : len(field)-1]); bytes.IndexByte(field, '"') >= 0 {
				field = bytes.ReplaceAll(field, []byte(`""`), []byte(`"`))
			}
		}
		r.fields = append(r.fields, field)
		if at == len(data) || isLineEnd(data[at]) {
			return at
		}
		at++
	}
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

func trim(field []byte) []byte {
	if n := len(field); n == 0 || field[0]-'!' < 94 && field[n-1]-'!' < 94 {
		return field
	}
	return bytes.TrimFunc(field, func(c rune) bool { return unicode.IsSpace(c) || c == 0 || c == '\x1a' || c == '\ufeff' })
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
