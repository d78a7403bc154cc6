package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// maxFindings is how many cells of a column each chunk adds to its sample.
const maxFindings = 8

// chunkParser is one worker's state.
type chunkParser struct {
	*textTable
	targets []target
	buffer  []byte
	texts   sharedTexts
	// chunk is a copy, as neighbouring chunks share cache lines and are parsed at once.
	chunk chunk
	// lastNewline is its position in the chunk, or -1.
	lastNewline int
	batched     cell.Column
}

// target is a column, and where its cells go.
type target struct {
	*textColumn
	values []float64
	text   []string
	// codes caches those of a coded key, and last is the cell read before.
	codes    map[string]int32
	last     []byte
	lastCode int32
	// mark is set if plain numbers can be read where they stand, without first finding the field's end.
	mark byte
	// settled says that any such number will do, and not just a whole one that is no identifier.
	settled bool
	// isoDates says the same of dates that start with their year.
	isoDates bool
}

func newChunkParser(t *textTable, variables []*plugins.Variable) *chunkParser {
	p := &chunkParser{textTable: t, texts: sharedTexts{}}
	for j, c := range t.columns {
		to := target{textColumn: c, values: variables[j].Values, text: variables[j].Text, settled: !c.readings.several() && !c.mayBeCodes}
		if c.coded != nil {
			to.codes = map[string]int32{}
		}
		if c.decimalMark() != t.delimiter {
			to.mark = c.decimalMark()
		}
		to.isoDates = c.readings.first()&anyOrder != 0 && len(t.gaps.words) == 0 && t.delimiter != '-' && t.delimiter != ':'
		p.targets = append(p.targets, to)
	}
	return p
}

func (p *chunkParser) rowsOf(c *chunk) (records, error) {
	p.buffer = slices.Grow(p.buffer[:0], c.size)[:c.size]
	_, err := p.content.ReadAt(p.buffer, c.offset)
	return records{data: p.buffer, delimiter: p.delimiter, lines: c.lines}, err
}

// isData tells rows of data from blank lines and comments.
func (t *textTable) isData(r *records) bool {
	return !r.isBlank() && (!r.isMarked() || len(r.fields) == len(t.columns) && len(r.fields[0]) > 1)
}

func (p *chunkParser) parse(c *chunk) error {
	r, err := p.rowsOf(c)
	c.rows, c.misfits, c.doubts = 0, map[int][]finding{}, map[int][]finding{}
	p.chunk, p.lastNewline = *c, bytes.LastIndexByte(r.data, '\n')
	for j := range p.targets {
		p.targets[j].last = nil // it lay in the buffer
	}
	for err == nil && r.at < len(r.data) {
		if !p.batch(&r) {
			for n := 0; n < cell.MaxLines && err == nil && r.at < len(r.data); n++ {
				err = p.line(&r)
			}
		}
	}
	c.rows = p.chunk.rows
	return err
}

// line reads the next row, or passes a comment or a blank line.
func (p *chunkParser) line(r *records) error {
	start, lines, full := r.at, r.lines, p.chunk.rows == p.chunk.room
	if first := r.data[start]; mayStartComment(first) || isLineEnd(first) || full {
		if r.next(); !p.isData(r) && !r.unclosed {
			return nil
		} else if full {
			return p.rowError(r)
		}
		r.at, r.lines = start, lines
	}
	if fits, err := p.row(r); fits || err != nil {
		return err
	}
	r.at, r.lines = start, lines
	r.next()
	return p.rowError(r)
}

func (p *chunkParser) rowError(r *records) error {
	switch {
	case r.unclosed:
		return fmt.Errorf("line %d opens a quote that is never closed", r.line)
	case len(r.fields) == len(p.columns):
		return errors.New("the file changed while it was read")
	}
	return fmt.Errorf("line %d has %d fields where the table has %d: %s", r.line, len(r.fields), len(p.columns), excerpt(r.text()))
}

// row reads the next row into the columns, unless it is blank, and reports whether it has the table's fields.
func (p *chunkParser) row(r *records) (fits bool, err error) {
	at, row, line := r.at, p.chunk.first+p.chunk.rows, r.lines+1
	fields, blank, more := 0, true, true
	for j := range p.targets {
		var text []byte
		if more {
			text, at, more, err = p.cell(j, r, at, row, line)
		} else {
			err = p.store(j, nil, row, line)
		}
		if err != nil {
			return false, err
		} else if text != nil {
			fields, blank = j+1, blank && len(text) == 0
		}
	}
	for more {
		var extra []byte
		if extra, at, more = r.field(at); len(extra) > 0 {
			return false, nil
		}
	}
	r.endRow(at)
	fits = (blank || fields >= p.required) && !r.unclosed
	if fits && !blank {
		p.chunk.rows++
	}
	return fits, nil
}

// cell reads the field at a position into its column, and gives what records.field does.
func (p *chunkParser) cell(j int, r *records, at, row, line int) (text []byte, next int, more bool, err error) {
	if to, data := &p.targets[j], r.data; to.mark != 0 {
		at = r.skipSpaces(at)
		value, length, whole := cell.Leading(data[at:], to.mark)
		if end := at + length; length > 0 && end < len(data) && r.endsField(data[end]) && (to.settled || whole && !(to.mayBeCodes && to.isCode(data[at:end]))) {
			if to.values[row] = value; isLineEnd(data[end]) {
				return data[at:end], end, false, nil
			}
			return data[at:end], end + 1, true, nil
		}
	}
	text, next, more = r.field(at)
	return text, next, more, p.store(j, text, row, line)
}

func (p *chunkParser) store(j int, text []byte, row, line int) error {
	switch to := &p.targets[j]; {
	case to.readings != plainText:
		to.values[row] = p.value(j, text, line)
	case to.coded != nil && to.last != nil && bytes.Equal(text, to.last):
		to.coded.codes[row] = to.lastCode
	case !utf8.Valid(text):
		return notUTF8(line, text)
	case to.coded != nil:
		to.last, to.lastCode = text, to.coded.code(text, to.codes)
		to.coded.codes[row] = to.lastCode
	case !to.keepsGaps && (cell.IsTextGap(text) || p.gaps.words[string(text)]):
		to.text[row] = ""
	default:
		to.text[row] = p.texts.of(text, cleanText)
	}
	return nil
}

// value reads a cell in all of its column's readings, and notes it if they fail or disagree.
func (p *chunkParser) value(j int, text []byte, line int) float64 {
	c := p.columns[j]
	if len(text) == 0 || len(p.gaps.words) > 0 && p.gaps.words[string(text)] {
		return math.NaN()
	}
	note := func(findings map[int][]finding) {
		if len(findings[j]) < maxFindings {
			findings[j] = append(findings[j], finding{line, slices.Clone(text)})
		}
	}
	value, fits := c.read(text, c.readings.first())
	if isISO := len(text) > 4 && text[4] == '-' && cell.IsDigits(text[:4]); fits && c.readings.several() && !isISO {
		for way := range (c.readings &^ c.readings.first()).each {
			other, ok := c.read(text, way)
			if fits = fits && ok; ok && other != value {
				note(p.chunk.doubts)
			}
		}
	}
	if fits && !(c.mayBeCodes && c.isCode(text)) {
		return value
	}
	if !cell.IsGap(text) {
		note(p.chunk.misfits)
	}
	return math.NaN()
}
