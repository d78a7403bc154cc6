package table

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/tasks"
)

// chunkSize is how much text is parsed at a time, and so the longest that a row may be.
const chunkSize = 1 << 20

// chunk is a stretch of whole rows. A first pass counts its lines, so that the
// second can parse all chunks at once, straight into columns of the final size.
type chunk struct {
	offset int64
	size   int
	// lines counts the lines before it, and ownLines those in it.
	lines, ownLines int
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

// stretchSize is how much of a large file one worker cuts into chunks.
const stretchSize = 16 * chunkSize

// cut divides the rows up to end into chunks.
func (t *textTable) cut(end int64) ([]*chunk, error) {
	if chunks := t.cutInParallel(end); chunks != nil {
		return chunks, nil
	}
	return t.cutStretch(int64(t.start), end, true, make([]byte, min(chunkSize, end-int64(t.start))), new(atomic.Int64))
}

// cutInParallel guesses that a row starts after the first newline of each stretch, which cutting the stretch
// before then confirms. It gives nothing if a guess is wrong or there is a fault, whose line it cannot know.
func (t *textTable) cutInParallel(end int64) []*chunk {
	bounds := []int64{int64(t.start)}
	for offset := bounds[0] + stretchSize; offset+chunkSize < end; offset += stretchSize {
		if block, _ := readAt(t.content, offset, 1<<15); bytes.IndexByte(block, '\n') >= 0 {
			bounds = append(bounds, offset+int64(bytes.IndexByte(block, '\n'))+1)
		}
	}
	if len(bounds) == 1 {
		return nil
	}
	stretches, cells := make([][]*chunk, len(bounds)), new(atomic.Int64)
	bounds = append(bounds, end)
	if inParallel(len(stretches), func() func(int) error {
		buffer := make([]byte, chunkSize)
		return func(i int) (err error) {
			stretches[i], err = t.cutStretch(bounds[i], bounds[i+1], i == len(stretches)-1, buffer, cells)
			return err
		}
	}) != nil {
		return nil
	}
	chunks := slices.Concat(stretches...)
	for i, c := range chunks[1:] {
		c.lines = chunks[i].lines + chunks[i].ownLines
	}
	return chunks
}

// cutStretch cuts from the start of a row to the end of one, numbering lines as if they were the table's first. It adds to a count of cells.
func (t *textTable) cutStretch(offset, end int64, last bool, buffer []byte, cells *atomic.Int64) ([]*chunk, error) {
	var chunks []*chunk
	for lines := t.lines; offset < end; {
		block := buffer[:min(chunkSize, end-offset)]
		if _, err := t.content.ReadAt(block, offset); err != nil {
			return nil, fmt.Errorf("line %d: %w", lines+1, err)
		}
		if offset+int64(len(block)) < end || !last {
			if block = wholeRows(block, t.delimiter); len(block) == 0 {
				return nil, rowTooLong(lines + 1)
			}
		}
		count := countLines(block)
		c := &chunk{offset: offset, size: len(block), lines: lines, ownLines: count, room: min(count, len(block)/max(t.required, 2))}
		if !isLineEnd(block[len(block)-1]) {
			c.room++
		}
		if cells.Add(int64(c.room*len(t.columns))) > maxCells {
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

// inParallel runs jobs on all cores. Each thread that gets any makes one worker for them.
func inParallel(jobs int, newWorker func() func(job int) error) error {
	workers := make([]func(int) error, runtime.GOMAXPROCS(0))
	return tasks.Share(len(workers), jobs, func(thread, job int) error {
		if workers[thread] == nil {
			workers[thread] = newWorker()
		}
		return workers[thread](job)
	})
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
		if c.coded = nil; c.readings == plainText && c.oneOfKeys {
			variables[j], c.coded = newColumn(c.name, true, 0), &codedKey{codes: make([]int32, room), codeOf: map[string]int32{}}
		} else if isText := c.readings == plainText; variables[j] == nil || variables[j].IsText != isText {
			variables[j] = newColumn(c.name, isText, room)
		}
	}
	return variables, inParallel(len(chunks), func() func(int) error {
		p := newChunkParser(t, variables)
		return func(job int) error { return p.parse(chunks[job]) }
	})
}

// closeUp removes the room that chunks left unused, and gives the number of rows.
func (t *textTable) closeUp(chunks []*chunk, variables []*plugins.Variable) (rows int) {
	for _, c := range chunks {
		rows += c.rows
	}
	for j, v := range variables {
		switch key := t.columns[j].coded; {
		case key != nil:
			key.codes = withoutRoom(key.codes, chunks)
		case v.IsText:
			v.Text = withoutRoom(v.Text, chunks)
		default:
			v.Values = withoutRoom(v.Values, chunks)
		}
		v.Shape[0] = rows
	}
	return rows
}

func withoutRoom[T any](cells []T, chunks []*chunk) []T {
	rows := 0
	for _, c := range chunks {
		if rows != c.first {
			copy(cells[rows:], cells[c.first:c.first+c.rows])
		}
		rows += c.rows
	}
	return cells[:rows:rows]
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
