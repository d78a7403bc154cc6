package hdf5

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// The classes of layout.
const (
	compact    = 0
	contiguous = 1
	chunked    = 2
)

// maxChunk is the most bytes in one chunk.
const maxChunk = 1 << 30

// Dataset is an array in a file.
type Dataset struct {
	// Path is the names of its groups, then its own.
	Path []string
	// Address is what references to it hold.
	Address           int64
	Shape             []int
	Attrs, GroupAttrs map[string]Attribute
	// Fields is not empty, unless Unreadable gives a reason.
	Fields     []Field
	Unreadable string

	r           *reader
	maxima      []int
	elementSize int
	fill        []byte
	filters     []filter
	// data is the address of the values, or of the index of their chunks.
	data int64
	// chunkShape is nil if the values are in one piece.
	chunkShape []int
	index      int
	// single is the size and filter mask of the only chunk, and rawEdges says that partial chunks are not filtered.
	single   chunk
	rawEdges bool
}

// IsUnlimited reports whether the dataset may grow along an axis.
func (d *Dataset) IsUnlimited(axis int) bool { return d.maxima[axis] == undefined }

// Fill is a numeric field's value where none was written.
func (d *Dataset) Fill(field Field) float64 {
	value := []float64{0}
	if d.fill != nil {
		field.Decode(value, d.fill)
	}
	return value[0]
}

func (d *Dataset) describe(o object) {
	space, kind := o.first(dataspaceMessage), o.first(datatypeMessage)
	if space == nil || kind == nil {
		d.r.at(d.Address).Failf("the file is damaged: a dataset lacks its shape or its type")
		return
	}
	t := kind.datatype(0)
	d.Shape, d.maxima = space.dataspace()
	d.elementSize, d.Fields = t.size, t.fields
	d.readFill(o)
	if c := o.first(filtersMessage); c != nil {
		d.readFilters(c)
	}
	d.readLayout(o.first(layoutMessage))
	switch {
	case o.first(externalMessage) != nil:
		d.Unreadable = "its values are kept in another file"
	case d.Fields == nil:
		d.Unreadable = "its type is neither numbers nor text, nor records of those"
	}
}

func (d *Dataset) readFill(o object) {
	c := o.first(fillMessage)
	if c == nil {
		c = o.first(oldFillMessage)
	} else if version, flags := c.byte(), c.byte(); version >= 3 && flags&0x20 == 0 || version < 3 && c.Int(2)>>8 == 0 {
		return // no value is defined
	}
	if c != nil && c.Int(4) == int64(d.elementSize) {
		d.fill = c.Bytes(int64(d.elementSize))
	}
}

func (d *Dataset) readLayout(c *cursor) {
	version, class := c.byte(), c.byte()
	rank, lengthSize, compactSize := 0, 4, 2
	switch {
	case version < 3:
		rank, class, compactSize = class, c.byte(), 4
		c.Skip(5)
	case class == chunked && version == 3:
		rank = c.byte()
	case class == chunked:
		flags := c.byte()
		rank, lengthSize = c.byte(), c.byte()
		d.rawEdges = flags&1 != 0
		defer d.readIndex(c, flags&2 != 0)
	}
	if class == contiguous || class == chunked && version < 4 {
		d.data = c.address()
	}
	var lengths []int
	for range rank {
		lengths = append(lengths, int(c.Int(lengthSize)))
	}
	size := formats.Bytes(d.Shape, d.elementSize)
	switch class {
	case compact:
		d.data = c.part(c.Int(compactSize)).part(size).At - d.r.base
	case contiguous:
		if d.data != undefined {
			d.r.at(d.data).Skip(size)
		}
	case chunked: // the last length is the element's size
		if rank < 2 || rank != len(d.Shape)+1 || slices.Min(lengths) < 1 || lengths[rank-1] != d.elementSize {
			c.Failf("the file is damaged: the chunks do not fit the array")
		} else if d.chunkShape = lengths[:rank-1]; d.chunkSize() < 0 || d.chunkSize() > maxChunk {
			d.Unreadable = fmt.Sprintf("its chunks are over the limit of %d GiB", maxChunk>>30)
		}
	default:
		d.Unreadable = "it is a virtual dataset, whose values are kept in others"
	}
}

func (d *Dataset) chunkSize() int64 { return formats.Bytes(d.chunkShape, d.elementSize) }

// Read loads one field within a window, which must not be empty. What lies beyond the shape is as if never written.
func (d *Dataset) Read(field Field, into *plugins.Variable, window []formats.Span) error {
	d.r.restart()
	inside := overlap(window, formats.Whole(d.Shape))
	wanted, written := count(window), count(inside)
	if err := field.Admits(wanted); err != nil {
		return err
	}
	var chunks []chunk
	switch {
	case d.data == undefined || written == 0:
		written = 0
	case d.chunkShape != nil:
		chunks, written = d.findChunks(inside)
	case written != wanted:
		return errors.New("the file is damaged: the array is not stored in chunks, yet is shorter than its dimensions")
	}
	if d.r.Err != nil {
		return d.r.Err
	}
	if err := d.r.Source.AdmitsUnwritten(wanted - written); err != nil {
		return err
	}
	field.allocate(into, wanted)
	if written < wanted {
		d.prefill(field, into)
	}
	if d.chunkShape == nil && written > 0 {
		d.readPiece(field, into, window)
	}
	pipeline := &pipeline{}
	defer pipeline.close()
	for _, c := range chunks {
		data, err := pipeline.restore(d, c)
		if err != nil {
			return fmt.Errorf("in the chunk at byte %d: %w", d.r.base+c.address, formats.CutShort(err))
		}
		d.copyChunk(field, into, window, overlap(inside, d.covered(c.position)), c.position, data)
	}
	return d.r.Err
}

func count(window []formats.Span) int { return int(formats.Bytes(formats.Lengths(window), 1)) }

func overlap(a, b []formats.Span) []formats.Span {
	both := make([]formats.Span, len(a))
	for i := range both {
		both[i].Start = max(a[i].Start, b[i].Start)
		both[i].End = max(both[i].Start, min(a[i].End, b[i].End))
	}
	return both
}

// prefill gives every value that of the unwritten ones. If a NetCDF file defines none, they are gaps.
func (d *Dataset) prefill(field Field, into *plugins.Variable) {
	if field.IsText() {
		return
	}
	fill := d.Fill(field)
	if d.fill == nil && d.Attrs["DIMENSION_LIST"].References != nil {
		fill = math.NaN()
	}
	for i := range into.Values {
		into.Values[i] = fill
	}
}

func (d *Dataset) readPiece(field Field, into *plugins.Variable, window []formats.Span) {
	step, at := max(1<<16/d.elementSize, 1), 0
	buffer := make([]byte, min(step, count(window))*d.elementSize)
	for start, length := range formats.Runs(d.Shape, window) {
		for done := 0; done < length; done += step {
			data := buffer[:min(step, length-done)*d.elementSize]
			if n, err := d.r.Source.ReadAt(data, d.r.base+d.data+int64(start+done)*int64(d.elementSize)); n < len(data) {
				d.r.Err = formats.CutShort(err)
				return
			}
			d.r.decode(field, into, at+done, data)
		}
		at += length
	}
}

// covered is the window of the chunk at a position in the grid of chunks.
func (d *Dataset) covered(position []int) []formats.Span {
	window := make([]formats.Span, len(position))
	for i, at := range position {
		window[i] = formats.Span{Start: at * d.chunkShape[i], End: (at + 1) * d.chunkShape[i]}
	}
	return window
}

// copyChunk decodes the part of a chunk that is wanted into its place in the window.
func (d *Dataset) copyChunk(field Field, into *plugins.Variable, window, part []formats.Span, position []int, data []byte) {
	last := len(part) - 1
	length := part[last].End - part[last].Start
	part[last].End = part[last].Start + 1
	for point := range formats.Points(part) {
		from, to := 0, 0
		for axis, at := range point {
			from = from*d.chunkShape[axis] + at - position[axis]*d.chunkShape[axis]
			to = to*(window[axis].End-window[axis].Start) + at - window[axis].Start
		}
		d.r.decode(field, into, to, data[from*d.elementSize:][:length*d.elementSize])
	}
}
