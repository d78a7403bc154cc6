package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	signature = "\x93NUMPY"
	// maxHeader is the most bytes in an array's header, and maxNesting the most brackets open in it.
	maxHeader  = 1 << 20
	maxNesting = 16
)

// header is what precedes an array's values.
type header struct {
	// dtype is a string, or a list of fields.
	dtype   any
	fortran bool
	shape   []int
	// length is its own size in bytes.
	length int64
}

func readHeader(r io.Reader) (*header, error) {
	var start [12]byte
	if _, err := io.ReadFull(r, start[:10]); err != nil {
		return nil, fmt.Errorf("in the header: %w", formats.CutShort(err))
	}
	prefix := 10
	switch version := start[6]; {
	case string(start[:6]) != signature:
		return nil, errors.New("it does not start as a NumPy array does")
	case version == 2 || version == 3:
		prefix = 12
	case version != 1:
		return nil, fmt.Errorf("version %d of NumPy's format is not supported", version)
	}
	if _, err := io.ReadFull(r, start[10:prefix]); err != nil {
		return nil, fmt.Errorf("in the header: %w", formats.CutShort(err))
	}
	length := int64(binary.LittleEndian.Uint32(start[8:]))
	if length > maxHeader {
		return nil, fmt.Errorf("the header claims %d bytes, over the limit of %d", length, maxHeader)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return nil, fmt.Errorf("in the header: %w", formats.CutShort(err))
	}
	parser := literal{rest: string(text)}
	entries, _ := parser.value(0).([]any)
	h := &header{length: int64(prefix) + length}
	var shape []any
	for i := 0; i+1 < len(entries); i += 2 {
		switch key, _ := entries[i].(string); key {
		case "descr":
			h.dtype = entries[i+1]
		case "fortran_order":
			h.fortran, _ = entries[i+1].(bool)
		case "shape":
			shape, _ = entries[i+1].([]any)
		}
	}
	for _, item := range shape {
		length, ok := item.(int)
		parser.failed = parser.failed || !ok
		h.shape = append(h.shape, length)
	}
	if parser.failed || h.dtype == nil || shape == nil {
		return nil, fmt.Errorf("the header is damaged near byte %d", int(h.length)-len(parser.rest))
	}
	return h, nil
}

// literal parses the Python literals of a header. Tuples, lists and dictionaries all become []any.
type literal struct {
	rest   string
	failed bool
}

func (l *literal) value(depth int) any {
	l.rest = strings.TrimLeft(l.rest, " ")
	if l.rest == "" || depth > maxNesting {
		l.failed = true
		return nil
	}
	first := l.rest[:1]
	if bracket := strings.Index("([{", first); bracket >= 0 {
		items := []any{}
		for l.rest = l.rest[1:]; !l.failed; items = append(items, l.value(depth+1)) {
			var closed bool
			if l.rest, closed = strings.CutPrefix(strings.TrimLeft(l.rest, " ,:"), ")]}"[bracket:][:1]); closed {
				break
			}
		}
		return items
	}
	if first == "'" || first == `"` {
		text, rest, closed := strings.Cut(l.rest[1:], first)
		l.rest, l.failed = rest, !closed
		return text
	}
	word := l.rest[:max(strings.IndexAny(l.rest, " ,)]}"), 0)]
	l.rest = l.rest[len(word):]
	if word == "True" || word == "False" {
		return word == "True"
	}
	number, err := strconv.Atoi(strings.TrimSuffix(word, "L"))
	l.failed = err != nil
	return number
}
