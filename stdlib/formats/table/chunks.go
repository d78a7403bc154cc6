package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// chunkSize is how much text is parsed at a time, and so the longest that a row may be.
const chunkSize = 1 << 20

// chunk is a stretch of whole rows. A first pass counts its lines, so that the
// second can parse all chunks at once, straight into columns of the final size.
type chunk struct {
	offset int64
	size   int
	// lines counts the lines before it.
	lines int
	// It may fill room rows from first on, and did fill rows of them.
	first, room, rows int
	// misfits and doubts hold, by column, the first cells that fit none of its readings, or several.
	misfits, doubts map[int][]finding
}

// finding is a cell to report.
type finding struct {
	line int
	text []byte
}

func rowTooLong(line int) error {
	return fmt.Errorf("line %d starts a row that is over the limit of %d MiB; is a quote left open?", line, chunkSize>>20)
}

// cut divides the rows up to end into chunks.
func (t *textTable) cut(end int64) ([]*chunk, error) {
	var chunks []*chunk
	buffer := make([]byte, min(chunkSize, end-int64(t.start)))
	for offset, lines, cells := int64(t.start), t.lines, 0; offset < end; {
		block := buffer[:min(chunkSize, end-offset)]
		if _, err := t.content.ReadAt(block, offset); err != nil {
			return nil, fmt.Errorf("line %d: %w", lines+1, err)
		}
		if offset+int64(len(block)) < end {
			if block = wholeRows(block, t.delimiter); len(block) == 0 {
				return nil, rowTooLong(lines + 1)
			}
		}
		count := countLines(block)
		c := &chunk{offset: offset, size: len(block), lines: lines, room: min(count, len(block)/max(t.required, 2))}
		if !isLineEnd(block[len(block)-1]) {
			c.room++
		}
		if cells += c.room * len(t.columns); cells > maxCells {
			return nil, fmt.Errorf("line %d: the table is over the limit of %d cells", lines+1, maxCells)
		}
		chunks = append(chunks, c)
		offset, lines = offset+int64(len(block)), lines+count
	}
	return chunks, nil
}

// probes are short chunks at even steps through the file, from its first row to its last.
func (t *textTable) probes() ([]*chunk, error) {
	const count, size = 32, 16 << 10
	var chunks []*chunk
	for i := range int64(count) {
		offset := int64(t.start) + (t.end-size-int64(t.start))*i/(count-1)
		block, err := readAt(t.content, max(offset, 0), size)
		if err != nil || t.end-int64(t.start) < count*size {
			return nil, errors.Join(err, errNoRows)
		}
		if i > 0 {
			skip := bytes.IndexAny(block, "\r\n") + 1
			offset, block = offset+int64(skip), block[skip:]
		}
		if i < count-1 {
			block = wholeRows(block, t.delimiter)
		}
		for line := range bytes.Lines(block) {
			if bytes.Count(line, []byte{'"'})%2 != 0 {
				return nil, errors.New("rows span lines, so their starts cannot be found")
			}
		}
		chunks = append(chunks, &chunk{offset: offset, size: len(block), room: countLines(block) + 1})
	}
	return chunks, nil
}

// inParallel runs jobs on all cores. It gives the error of the first job that fails, and starts none after that.
func inParallel(jobs int, worker func() func(job int) error) error {
	var next atomic.Int64
	var group sync.WaitGroup
	failures := make([]error, jobs)
	for range min(jobs, runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			run := worker()
			for job := int(next.Add(1) - 1); job < jobs; job = int(next.Add(1) - 1) {
				if failures[job] = run(job); failures[job] != nil {
					next.Store(int64(jobs))
				}
			}
		})
	}
	group.Wait()
	if at := slices.IndexFunc(failures, func(err error) bool { return err != nil }); at >= 0 {
		return failures[at]
	}
	return nil
}

// parse reads the chunks into a variable for each column, reusing those of an earlier pass.
func (t *textTable) parse(chunks []*chunk, variables []*plugins.Variable) ([]*plugins.Variable, error) {
	room := 0
	for _, c := range chunks {
		c.first, room = room, room+c.room
	}
	if variables == nil {
		variables = make([]*plugins.Variable, len(t.columns))
	}
	for j, c := range t.columns {
		if isText := c.readings == plainText; variables[j] == nil || variables[j].IsText != isText {
			variables[j] = newColumn(c.name, isText, room)
		}
	}
	return variables, inParallel(len(chunks), func() func(int) error {
		p := &chunkParser{textTable: t, variables: variables, texts: sharedTexts{}}
		return func(job int) error { return p.parse(chunks[job]) }
	})
}

type chunkParser struct {
	*textTable
	variables []*plugins.Variable
	buffer    []byte
	texts     sharedTexts
}

// maxFindings is how many cells of a column each chunk adds to its sample.
const maxFindings = 8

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
	if err != nil {
		return err
	}
	c.rows, c.misfits, c.doubts = 0, map[int][]finding{}, map[int][]finding{}
	note := func(findings map[int][]finding, j int) {
		if len(findings[j]) < maxFindings {
			findings[j] = append(findings[j], finding{r.line, slices.Clone(r.fields[j])})
		}
	}
	for r.next() {
		switch {
		case r.unclosed:
			return fmt.Errorf("line %d opens a quote that is never closed", r.line)
		case !p.isData(&r):
			continue
		case len(r.fields) < p.required || usedFields(r.fields) > len(p.columns):
			return fmt.Errorf("line %d has %d fields where the table has %d: %s", r.line, len(r.fields), len(p.columns), excerpt(r.text()))
		case c.rows == c.room:
			return errors.New("the file changed while it was read")
		}
		for len(r.fields) < len(p.columns) {
			r.fields = append(r.fields, nil)
		}
		at := c.first + c.rows
		c.rows++
		for j, column := range p.columns {
			text := r.fields[j]
			if column.readings == plainText {
				var ok bool
				if p.variables[j].Text[at], ok = p.text(text, column); !ok {
					return notUTF8(r.line, text)
				}
				continue
			}
			value, fits := column.read(text, column.readings.first())
			if fits && column.readings.several() && !isSameInAllReadings(text) {
				for way := range (column.readings &^ column.readings.first()).each {
					other, ok := column.read(text, way)
					if fits = fits && ok; ok && other != value {
						note(c.doubts, j)
					}
				}
			}
			if !fits || column.mayBeCodes && column.isCode(text) {
				if value = math.NaN(); !p.gaps.isGap(text) {
					note(c.misfits, j)
				}
			} else if column.readings&anyNumber == 0 && len(p.gaps.words) > 0 && p.gaps.words[string(text)] {
				value = math.NaN()
			}
			p.variables[j].Values[at] = value
		}
	}
	return nil
}

// isSameInAllReadings spots whole numbers and ISO dates, which need no second look.
func isSameInAllReadings(text []byte) bool {
	return cell.IsDigits(text) || len(text) > 4 && text[4] == '-' && cell.IsDigits(text[:4])
}

func (p *chunkParser) text(field []byte, column *textColumn) (string, bool) {
	if !column.keepsGaps && (cell.IsTextGap(field) || p.gaps.words[string(field)]) {
		return "", true
	}
	return p.texts.of(field, cleanText), utf8.Valid(field)
}

// closeUp removes the room that chunks left unused, and gives the number of rows.
func closeUp(chunks []*chunk, variables []*plugins.Variable) (rows int) {
	for _, v := range variables {
		rows = 0
		for _, c := range chunks {
			if v.IsText && rows != c.first {
				copy(v.Text[rows:], v.Text[c.first:c.first+c.rows])
			} else if rows != c.first {
				copy(v.Values[rows:], v.Values[c.first:c.first+c.rows])
			}
			rows += c.rows
		}
		shorten(v, rows)
	}
	return rows
}

// lineOf finds the line of a row again, for a message.
func (t *textTable) lineOf(chunks []*chunk, row int) int {
	for _, c := range chunks {
		if row >= c.rows {
			row -= c.rows
			continue
		}
		for r, err := (&chunkParser{textTable: t}).rowsOf(c); err == nil && r.next(); {
			if t.isData(&r) {
				if row--; row < 0 {
					return r.line
				}
			}
		}
	}
	return 0
}
