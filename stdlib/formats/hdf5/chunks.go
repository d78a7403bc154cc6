package hdf5

import (
	"math/bits"
	"slices"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// The kinds of index of chunks.
const (
	oldTreeIndex = iota
	singleIndex
	implicitIndex
	fixedArrayIndex
	extensibleArrayIndex
	newTreeIndex
)

// chunk is where one chunk is stored.
type chunk struct {
	address, size int64
	// skipped has a bit set for each filter that was not applied.
	skipped int64
	// position counts chunks along each axis.
	position []int
}

// readIndex reads the end of a layout message of version 4 or later.
func (d *Dataset) readIndex(c *cursor, singleIsFiltered bool) {
	d.index, d.single.size = c.byte(), d.chunkSize()
	if d.index < singleIndex || d.index > newTreeIndex {
		c.Failf("the kind of chunk index %d is unknown", d.index)
	}
	if d.index == singleIndex && singleIsFiltered {
		d.single.size, d.single.skipped = c.length(), c.Int(4)
	}
	c.Skip(map[int]int64{fixedArrayIndex: 1, extensibleArrayIndex: 5, newTreeIndex: 6}[d.index])
	d.data = c.address()
	d.single.address = d.data
}

// findChunks lists the stored chunks that a window touches, and counts the window's values in them.
func (d *Dataset) findChunks(window []formats.Span) (chunks []chunk, written int) {
	grid := make([]formats.Span, len(window))
	for i, span := range window {
		grid[i] = formats.Span{Start: span.Start / d.chunkShape[i], End: (span.End-1)/d.chunkShape[i] + 1}
	}
	// add takes a chunk if it is wanted, and gives the number of the window's values in it.
	add := func(c chunk) int {
		for i, at := range c.position {
			if at < grid[i].Start || at >= grid[i].End {
				return 0
			}
		}
		values := count(overlap(window, d.covered(c.position)))
		if c.address != undefined {
			d.check(c)
			c.position = slices.Clone(c.position)
			chunks, written = append(chunks, c), written+values
		}
		return values
	}
	if d.index == oldTreeIndex || d.index == newTreeIndex {
		d.walkTree(window[0], add)
		return chunks, written
	}
	find, seen := d.finder(), 0
	for position := range formats.Points(grid) {
		if d.r.Err != nil || d.r.Source.AdmitsUnwritten(seen-written) != nil {
			break
		}
		c := find(d.number(position))
		c.position = position
		seen += add(c)
	}
	return chunks, written
}

// check makes sure that the file holds enough for a chunk, before any memory is taken for its values.
func (d *Dataset) check(c chunk) {
	mostCompression := formats.MostCompression(slices.ContainsFunc(d.filters, func(f filter) bool { return f.id == zstdFilter }))
	at := d.r.at(c.address)
	if c.size < d.chunkSize()/mostCompression || d.filters == nil && c.size != d.chunkSize() {
		at.Failf("the file is damaged: %d bytes cannot hold a chunk of the shape %v", c.size, d.chunkShape)
	}
	at.Skip(c.size)
	at.spend(c.size)
}

// walkTree visits the chunks in a B-tree, passing over subtrees outside a span of the first axis where it can.
func (d *Dataset) walkTree(first formats.Span, add func(chunk) int) {
	position := make([]int, len(d.Shape))
	if d.index == newTreeIndex {
		d.r.newTree(d.data, func(record *cursor) {
			c := d.entry(record.part(record.Left() - int64(8*len(position))))
			for i := range position {
				position[i] = int(record.Int(8))
			}
			c.position = position
			add(c)
		})
		return
	}
	start := func(key *cursor) int {
		key.Skip(8)
		return int(key.Int(8))
	}
	wanted := func(before, after *cursor) bool {
		return start(before) < first.End && start(after)+d.chunkShape[0] > first.Start
	}
	d.r.oldTree(d.data, int64(16+8*len(position)), maxNesting, wanted, func(key *cursor, address int64) {
		c := chunk{address: address, size: key.Int(4), skipped: key.Int(4), position: position}
		for i := range position {
			position[i] = int(key.Int(8)) / d.chunkShape[i]
		}
		add(c)
	})
}

// entry reads a chunk's address and, if it is filtered, its size and mask, which fill the cursor.
func (d *Dataset) entry(c *cursor) chunk {
	found := chunk{address: c.address(), size: d.chunkSize()}
	if c.Left() > 0 {
		found.size, found.skipped = c.Int(int(c.Left())-4), c.Int(4)
	}
	return found
}

// number is a chunk's place in an array: row-major over the greatest shape, with any unlimited axis first.
func (d *Dataset) number(position []int) int64 {
	number := 0
	if axis := slices.Index(d.maxima, undefined); axis >= 0 {
		number = position[axis]
	}
	for axis, at := range position {
		if !d.IsUnlimited(axis) {
			number = number*((d.maxima[axis]-1)/d.chunkShape[axis]+1) + at
		}
	}
	if number < 0 || number > 1<<48 {
		d.r.at(d.Address).Failf("the file is damaged: the array has too many chunks")
		return 0
	}
	return int64(number)
}

var absent = chunk{address: undefined}

// finder gives the function that looks up a chunk by its number.
func (d *Dataset) finder() func(int64) chunk {
	switch d.index {
	case singleIndex:
		return func(number int64) chunk {
			if number > 0 {
				return absent
			}
			return d.single
		}
	case implicitIndex:
		return func(number int64) chunk { return chunk{address: d.data + number*d.chunkSize(), size: d.chunkSize()} }
	case fixedArrayIndex:
		return d.fixedArray()
	}
	return d.extensibleArray()
}

// block is a cursor past the start that all blocks of both kinds of array have.
func (r *reader) block(address int64, mark string) *cursor {
	c := r.open(address, mark)
	c.Skip(int64(1 + r.offsetSize))
	return c
}

// isSet reads a bit of the bitmap at the cursor.
func (c *cursor) isSet(bit int64) bool {
	c = c.clone()
	c.Skip(bit / 8)
	return c.byte()<<(bit%8)&0x80 != 0
}

// nth reads an entry of the list at the cursor. If pageLength is not zero, the list
// is in pages of that many entries, with a checksum before the first and after each.
func (d *Dataset) nth(c *cursor, number, entrySize, pageLength int64) chunk {
	if pageLength != 0 {
		c.Skip(4 * (1 + number/pageLength))
	}
	c.Skip(number * entrySize)
	return d.entry(c.part(entrySize))
}

func (d *Dataset) fixedArray() func(int64) chunk {
	header := d.r.open(d.data, "FAHD")
	header.Skip(1)
	entrySize, pageLength, length, block := header.Int(1), int64(1)<<min(header.byte(), 48), header.length(), header.address()
	return func(number int64) chunk {
		if block == undefined || number >= length {
			return absent
		}
		c := d.r.block(block, "FADB")
		if length <= pageLength {
			return d.nth(c, number, entrySize, 0)
		}
		if !c.part(((length-1)/pageLength + 8) / 8).isSet(number / pageLength) {
			return absent
		}
		return d.nth(c, number, entrySize, pageLength)
	}
}

// extensibleArray keeps its first entries in an index block, and the rest in groups of
// data blocks: in turn, each group has blocks twice as long, or twice as many, as the last.
// The index block lists the blocks of the first groups, and a secondary block for each later one.
func (d *Dataset) extensibleArray() func(int64) chunk {
	header := d.r.open(d.data, "EAHD")
	header.Skip(1)
	entrySize, offsetSize, inIndex, shortest, fewest := header.Int(1), (header.Int(1)+7)/8, header.Int(1), header.Int(1), header.Int(1)
	pageLength := int64(1) << min(header.byte(), 48)
	header.Skip(int64(4 * d.r.lengthSize))
	length, _, index := header.length(), header.length(), header.address()
	if shortest == 0 || fewest == 0 {
		header.Failf("the file is damaged: an index has impossible sizes")
	}
	listedGroups, addressSize := 2*(bits.Len64(uint64(fewest))-1), int64(d.r.offsetSize)
	return func(number int64) chunk {
		if index == undefined || number >= length {
			return absent
		}
		c := d.r.block(index, "EAIB")
		if number < inIndex {
			return d.nth(c, number, entrySize, 0)
		}
		c.Skip(inIndex * entrySize)
		number -= inIndex
		group := bits.Len64(uint64(number/shortest+1)) - 1
		number -= (1<<group - 1) * shortest
		blockLength, paging := shortest<<((group+1)/2), int64(0)
		block, within := number/blockLength, number%blockLength
		if group < listedGroups {
			for earlier := range group {
				c.Skip(addressSize << (earlier / 2))
			}
		} else {
			c.Skip((2*(fewest-1) + int64(group-listedGroups)) * addressSize)
			secondary := c.address()
			if secondary == undefined {
				return absent
			}
			c = d.r.block(secondary, "EASB")
			c.Skip(offsetSize)
			if pages := blockLength / pageLength; pages > 1 {
				if paging = pageLength; !c.part((pages + 7) / 8 << (group / 2)).isSet(block*pages + within/pageLength) {
					return absent
				}
			}
		}
		c.Skip(block * addressSize)
		address := c.address()
		if address == undefined {
			return absent
		}
		c = d.r.block(address, "EADB")
		c.Skip(offsetSize)
		return d.nth(c, within, entrySize, paging)
	}
}
