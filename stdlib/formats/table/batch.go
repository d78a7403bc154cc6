package table

import (
	"bytes"
	"slices"

	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// batch reads the next lines a column at a time, which is several times as fast as a row at a time.
// That needs each line to be one whole row. If one is not, it leaves them all unread and reports false.
func (p *chunkParser) batch(r *records) bool {
	column, at := &p.batched, r.at
	column.Text, column.Delimiter, column.Lines = r.data, r.delimiter, 0
	for most := min(cell.MaxLines, p.chunk.room-p.chunk.rows); column.Lines < most && at <= p.lastNewline; column.Lines++ {
		next := at + bytes.IndexByte(r.data[at:], '\n') + 1
		end := next - 1
		if end > at && r.data[end-1] == '\r' {
			end--
		}
		if mayStartComment(r.data[at]) {
			return false
		}
		column.Starts[column.Lines], column.Ends[column.Lines], at = int32(at), int32(end), next
	}
	regular := column.Lines > 0
	for j := 0; j < len(p.targets) && regular; j++ {
		regular = p.column(j, column, *r)
	}
	for i := 0; i < column.Lines && regular; i++ {
		rest, end := column.Starts[i], column.Ends[i]
		regular = rest == end+1 || rest <= end && len(bytes.Trim(r.data[rest:end], " "+string(r.delimiter))) == 0
	}
	if !regular {
		for _, findings := range [...]map[int][]finding{p.chunk.misfits, p.chunk.doubts} {
			for j := range findings {
				findings[j] = slices.DeleteFunc(findings[j], func(f finding) bool { return f.line > r.lines })
			}
		}
		return false
	}
	r.at, r.lines, p.chunk.rows = at, r.lines+column.Lines, p.chunk.rows+column.Lines
	return true
}

// column reads one cell of each line of a batch.
func (p *chunkParser) column(j int, column *cell.Column, r records) (regular bool) {
	to, first, lines := &p.targets[j], p.chunk.first+p.chunk.rows, r.lines
	for i := 0; i < column.Lines; i++ {
		if to.mark != 0 && to.settled {
			i = column.Numbers(to.values[first:], i, to.mark)
		} else if to.isoDates {
			i = column.Dates(to.values[first:], i, to.offset)
		}
		if i == column.Lines {
			break
		}
		at, end := int(column.Starts[i]), int(column.Ends[i])
		if at > end {
			return false
		}
		text, next, more, err := p.cell(j, &r, at, first+i, lines+i+1)
		mayBeBlank := j == 0 && len(text) == 0
		if err != nil || text == nil || mayBeBlank || r.lines != lines || r.unclosed || !more && next != end {
			return false
		}
		if column.Starts[i] = int32(next); !more {
			column.Starts[i]++
		}
	}
	return true
}
