package mat

import (
	"fmt"
	"io"
	"slices"
	"unicode/utf16"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// Types of element.
const (
	typeMatrix     = 14
	typeCompressed = 15
	typeUTF8       = 16
)

// Classes of matrix. The numeric ones run from classDouble to classUint64.
const (
	classCell   = 1
	classStruct = 2
	classChar   = 4
	classSparse = 5
	classDouble = 6
	classUint64 = 15
	classOpaque = 17

	complexFlag = 0x800
)

const (
	// maxText is the most bytes of text in one array, which is read along with the headers.
	maxText    = 1 << 22
	maxNesting = 16
)

const (
	sparseReason = "it is a sparse matrix; save full() of it instead"
	objectReason = "it is a MATLAB object, such as a table, string or datetime; save plain arrays instead"
)

// reader goes forward through the elements of one variable. After a failure it gives zeros.
type reader struct {
	*variable
	from    io.ReaderAt
	at, end int64
	err     error
}

// element is the place of one element's data. That of up to four bytes may lie within its tag.
type element struct {
	kind          int
	start, length int64
}

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) bytes(start, length int64) []byte {
	if length > maxText {
		r.failf("a name or shape claims %d bytes", length)
	}
	if r.err != nil || length == 0 {
		return nil
	}
	data := make([]byte, length)
	if n, err := r.from.ReadAt(data, start); n < len(data) {
		r.err = formats.CutShort(err)
		return nil
	}
	return data
}

func (r *reader) word() int64 {
	data := r.bytes(r.at, 4)
	if r.at += 4; data == nil {
		return 0
	}
	return int64(formats.Order(r.bigEndian).Uint32(data))
}

// tag reads an element's tag, and passes over its data.
func (r *reader) tag() element {
	first := r.word()
	e := element{kind: int(first & 0xffff), start: r.at, length: first >> 16}
	next := r.at + 4
	if e.length == 0 {
		e.length = r.word()
		e.start, next = r.at, r.at+(e.length+7)&^7
	}
	if e.start+e.length > min(r.end, next) {
		r.failf("an element of %d bytes overruns its place", e.length)
	}
	if r.at = next; r.err != nil {
		return element{}
	}
	return e
}

func (r *reader) storage(e element) formats.Element {
	const kinds, sizes = " iuiuiuf f  iu  uuu", " 1122444 8  88  124"
	if e.kind >= len(kinds) || kinds[e.kind] == ' ' {
		r.failf("%d is not a type of number", e.kind)
		e.kind = 1
	}
	return formats.Element{Kind: formats.Kind(kinds[e.kind]), Size: int(sizes[e.kind] - '0'), BigEndian: r.bigEndian}
}

func (r *reader) integers(e element) []int {
	var decoded plugins.Variable
	r.storage(e).Append(&decoded, r.bytes(e.start, e.length))
	integers := make([]int, len(decoded.Values))
	for i, value := range decoded.Values {
		integers[i] = int(value)
	}
	return integers
}

func (r *reader) text() string {
	e := r.tag()
	return string(r.bytes(e.start, e.length))
}

// heading is what every matrix starts with.
type heading struct {
	flags int
	shape []int
	name  string
}

func (h heading) class() int { return h.flags & 0xff }

func (h heading) size() int { return int(formats.Bytes(h.shape, 1)) }

// enter confines the reader to a matrix and reads its heading. The caller must call leave.
func (r *reader) enter(e element) (h heading, leave func()) {
	at, end := r.at, r.end
	r.at, r.end, leave = e.start, e.start+e.length, func() { r.at, r.end = at, end }
	if e.kind != typeMatrix {
		r.failf("an element of the type %d stands where a matrix should", e.kind)
	}
	if e.length == 0 { // an empty field or cell
		return heading{shape: []int{0, 0}}, leave
	}
	if flags := r.integers(r.tag()); len(flags) > 0 {
		h.flags = flags[0]
	}
	if h.class() != classOpaque {
		if h.shape = r.integers(r.tag()); len(h.shape) < 2 || len(h.shape) > formats.MaxDimensions || h.size() < 0 {
			r.failf("a matrix has an impossible shape")
			h.shape = []int{0, 0}
		}
	}
	h.name = formats.Unpadded(r.text())
	return h, leave
}

// matrix adds the arrays in a matrix element. The path is nil at the top level, where a matrix has its own name.
func (f *contents) matrix(r *reader, e element, path []string) {
	h, leave := r.enter(e)
	defer leave()
	if path == nil {
		if path = []string{h.name}; h.name == "" {
			return // the private data of MATLAB's objects
		}
	}
	if len(f.arrays)+len(f.catalog.Skipped) > formats.MaxVariables || len(path) > maxNesting {
		r.failf("the file has more than %d arrays, or structs over %d deep", formats.MaxVariables, maxNesting)
	}
	switch class := h.class(); {
	case r.err != nil || h.size() == 0:
	case class >= classDouble && class <= classUint64 && h.flags&complexFlag != 0:
		f.numbers(r, h, suffixed(path, "_real"), 0)
		f.numbers(r, h, suffixed(path, "_imag"), 1)
	case class >= classDouble && class <= classUint64:
		f.numbers(r, h, path, 0)
	case class == classStruct && h.size() == 1:
		width := r.integers(r.tag())
		names := []byte(r.text())
		if len(width) != 1 || width[0] < 1 {
			r.failf("the fields of the struct %s are damaged", path[len(path)-1])
			return
		}
		for name := range slices.Chunk(names, width[0]) {
			f.matrix(r, r.tag(), append(slices.Clip(path), formats.Unpadded(string(name))))
		}
	case class == classStruct:
		f.skip(path, "it is an array of structs; save one struct of arrays instead")
	case class == classChar || class == classCell:
		if shape, texts := r.texts(h, e.length); texts != nil {
			f.addText(path, shape, texts)
		} else {
			f.skip(path, fmt.Sprintf("of cell and character arrays, only plain text of up to %d MiB is read", maxText>>20))
		}
	case class == classSparse:
		f.skip(path, sparseReason)
	default:
		f.skip(path, objectReason)
	}
}

// numbers adds the real (0) or imaginary (1) part of the matrix whose heading has just been read.
func (f *contents) numbers(r *reader, h heading, path []string, part int) {
	at, end, top := r.at, r.end, r.variable
	if int64(h.size()) > end-at {
		r.failf("%s is too short for the shape %v", path[len(path)-1], h.shape)
	}
	f.add(path, &plugins.Variable{Shape: h.shape}, func(into *plugins.Variable, window []formats.Span) error {
		r := top.open()
		r.at, r.end = at, end
		e := r.tag()
		if part == 1 {
			e = r.tag()
		}
		block := formats.Block{Element: r.storage(e), Shape: h.shape, ColumnMajor: true, Offset: e.start, Stored: top.length}
		if e.length != formats.Bytes(h.shape, block.Size) {
			r.failf("%d bytes do not fill the shape %v", e.length, h.shape)
		}
		if r.err == nil {
			r.err = block.Read(r.from, into, window)
		}
		if r.verify(); r.err != nil {
			return fmt.Errorf("in the variable at byte %d: %w", top.offset, r.err)
		}
		return nil
	})
}

// texts reads a character matrix as its rows, or a cell array of strings. It gives nil for anything else.
func (r *reader) texts(h heading, length int64) (shape []int, texts []string) {
	if length > maxText || int64(h.size()) > length {
		return nil, nil
	}
	if h.class() == classChar {
		return []int{h.shape[0], 1}, r.rows(h)
	}
	for range h.size() {
		cell, leave := r.enter(r.tag())
		var rows []string
		if cell.size() == 0 {
			rows = []string{""}
		} else if cell.class() == classChar {
			rows = r.rows(cell)
		}
		if leave(); len(rows) != 1 || r.err != nil {
			return nil, nil
		}
		texts = append(texts, rows[0])
	}
	return h.shape, texts
}

func (r *reader) rows(h heading) []string {
	e := r.tag()
	var codes []rune
	if e.kind == typeUTF8 {
		codes = []rune(string(r.bytes(e.start, e.length)))
	} else {
		for _, code := range r.integers(e) {
			codes = append(codes, rune(code))
		}
	}
	if len(h.shape) != 2 || len(codes) < h.shape[0] || len(codes) != h.size() && h.shape[0] != 1 {
		return nil
	}
	return splitRows(codes, h.shape[0])
}

// splitRows makes strings of the rows of a character matrix, given by columns.
func splitRows(codes []rune, count int) []string {
	rows := make([]string, count)
	for i := range rows {
		var units []uint16
		for at := i; at < len(codes); at += len(rows) {
			if utf16.IsSurrogate(codes[at]) {
				units = append(units, uint16(codes[at]))
			} else {
				units = utf16.AppendRune(units, codes[at])
			}
		}
		rows[i] = formats.Unpadded(string(utf16.Decode(units)))
	}
	return rows
}
