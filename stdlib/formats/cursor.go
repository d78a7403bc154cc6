package formats

import (
	"bytes"
	"fmt"
	"slices"
)

// Cursor reads the fields of a binary structure one after another. After the
// first failure it gives zeros, so a parser may check Err once for many fields.
// Copies of a cursor share their failure.
type Cursor struct {
	*progress
	Source    *Source
	At        int64
	BigEndian bool
	// End, if not zero, is where the structure ends.
	End int64
}

type progress struct {
	Err     error
	scratch [8]byte
}

// NewCursor starts reading at an offset.
func NewCursor(source *Source, at int64, bigEndian bool) Cursor {
	return Cursor{progress: &progress{}, Source: source, At: at, BigEndian: bigEndian}
}

// Failf records a fault at the cursor, unless there is an earlier one.
func (c *Cursor) Failf(format string, args ...any) {
	if c.Err == nil {
		c.Err = fmt.Errorf("near byte %d: %s", c.At, fmt.Sprintf(format, args...))
	}
}

// Left is the number of bytes that remain.
func (c *Cursor) Left() int64 {
	if c.Err != nil {
		return 0
	}
	if c.End != 0 {
		return c.End - c.At
	}
	return c.Source.Size - c.At
}

// Skip passes over bytes, and reports whether they were there.
func (c *Cursor) Skip(length int64) bool {
	if c.Err == nil {
		c.Err = c.Source.Holds(c.At, length)
	}
	if length > c.Left() {
		c.Failf("the file is damaged: a field of %d bytes overruns its structure", length)
	}
	if c.Err != nil {
		return false
	}
	c.At += length
	return true
}

// Bytes reads a field of any length.
func (c *Cursor) Bytes(length int64) (data []byte) {
	if c.Skip(length) {
		data, c.Err = c.Source.Bytes(c.At-length, length)
	}
	return data
}

// Part is a cursor confined to the next bytes, which this one passes over.
func (c *Cursor) Part(length int64) Cursor {
	c.Skip(length)
	part := *c
	part.At, part.End = c.At-length, c.At
	return part
}

// Int reads an unsigned integer of up to 8 bytes. One with all 64 bits set gives -1.
func (c *Cursor) Int(size int) int64 {
	if size < 0 || size > len(c.scratch) {
		c.Failf("the file is damaged: an integer cannot take %d bytes", size)
	}
	if size == 0 || !c.Skip(int64(size)) {
		return 0
	}
	data := c.scratch[:size]
	if n, err := c.Source.ReadAt(data, c.At-int64(size)); n < size {
		c.Err = CutShort(err)
		return 0
	}
	if !c.BigEndian {
		slices.Reverse(data)
	}
	var value int64
	for _, b := range data {
		value = value<<8 | int64(b)
	}
	return value
}

// Count reads how many things follow, each of at least the given size, and checks that they can.
func (c *Cursor) Count(size int, each int64) int {
	count := c.Int(size)
	if count < 0 || count > c.Left()/each {
		c.Failf("the file is cut short or damaged: it declares %d entries, but only %d bytes are left", uint64(count), c.Left())
		return 0
	}
	return int(count)
}

// Expect reads a signature.
func (c *Cursor) Expect(signature string) {
	if !bytes.Equal(c.Bytes(int64(len(signature))), []byte(signature)) {
		c.Failf("the file is damaged: the mark %q is missing", signature)
	}
}
