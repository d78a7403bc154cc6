package hdf5

import "math/bits"

// oldTree visits the entries of a version 1 B-tree, each with the key before it.
// If wanted is not nil, it says from the keys on both sides whether to enter a subtree.
func (r *reader) oldTree(address, keySize int64, above int, wanted func(before, after *cursor) bool, visit func(key *cursor, child int64)) {
	c := r.open(address, "TREE")
	level, count := c.byte(), c.Count(2, keySize)
	if c.Skip(int64(2 * r.offsetSize)); level >= above {
		c.Failf("the file is damaged: a tree's levels are out of order")
	}
	for i := 0; i < count && c.spend(keySize); i++ {
		key, child := c.part(keySize), c.address()
		if level == 0 {
			visit(key, child)
		} else if wanted == nil || wanted(key, c.clone()) {
			r.oldTree(child, keySize, level, wanted, visit)
		}
	}
}

// newTree visits the records of a version 2 B-tree.
func (r *reader) newTree(address int64, visit func(record *cursor)) {
	const overhead = 10 // a node's signature, version, type and checksum
	c := r.open(address, "BTHD")
	c.Skip(1)
	nodeSize, recordSize, depth := c.Int(4), c.Int(2), int(c.Int(2))
	c.Skip(2)
	root, count := c.address(), c.Int(2)
	if recordSize == 0 || nodeSize < overhead+recordSize || depth > maxNesting {
		c.Failf("the file is damaged: a tree has impossible sizes")
	}
	if c.Err != nil || count == 0 {
		return
	}
	// A pointer to a child holds its count of records and its subtree's, each as wide as its greatest possible value.
	most := (nodeSize - overhead) / recordSize
	countSize, totalSizes := sizeOf(most), []int{0}
	for level := range depth {
		pointerSize := int64(r.offsetSize + countSize + totalSizes[level])
		own := (nodeSize - overhead - pointerSize) / (recordSize + pointerSize)
		most = (own+1)*most + own
		totalSizes = append(totalSizes, sizeOf(most))
	}
	var descend func(address, count int64, level int)
	descend = func(address, count int64, level int) {
		mark := "BTIN"
		if level == 0 {
			mark = "BTLF"
		}
		c := r.open(address, mark)
		c.Skip(1)
		for i := int64(0); i < count && c.spend(recordSize); i++ {
			visit(c.part(recordSize))
		}
		for i := int64(0); level > 0 && i <= count && c.spend(0); i++ {
			child, count := c.address(), c.Int(countSize)
			c.Skip(int64(totalSizes[level-1]))
			descend(child, count, level-1)
		}
	}
	descend(root, count, depth)
}

// fractalHeap holds the links or attributes of an object that has many.
type fractalHeap struct {
	r                       *reader
	root, hugeTree          int64
	rootIsDirect            bool
	width, start, maxDirect int64
	// offsetSize and lengthSize are the widths of the fields in an ID.
	idSize, offsetSize, lengthSize int
}

func (r *reader) fractalHeap(address int64) *fractalHeap {
	c := r.open(address, "FRHP")
	h := &fractalHeap{r: r, idSize: int(c.Int(2))}
	if c.Int(2) != 0 {
		c.Failf("groups with compressed links are not supported; rewrite the file with h5repack")
	}
	c.Skip(1)
	maxManaged := c.Int(4)
	c.Skip(int64(r.lengthSize))
	h.hugeTree = c.address()
	c.Skip(int64(9*r.lengthSize + r.offsetSize))
	h.width, h.start, h.maxDirect = c.Int(2), c.length(), c.length()
	h.offsetSize = int(c.Int(2)+7) / 8
	h.lengthSize = min((bits.Len64(uint64(h.maxDirect))+6)/8, sizeOf(maxManaged))
	c.Skip(2)
	h.root, h.rootIsDirect = c.address(), c.Int(2) == 0
	if h.width < 1 || h.start < 1 || h.start > 1<<32 {
		c.Failf("the file is damaged: a heap has impossible sizes")
	}
	return h
}

// object finds what a heap ID stands for.
func (h *fractalHeap) object(id *cursor) *cursor {
	const huge, tiny = 1, 2
	var found *cursor
	switch first := id.byte(); first >> 4 & 3 {
	case tiny:
		found = id.part(int64(first&15 + 1))
	case huge:
		number := id.Int(min(h.idSize-1, 8))
		h.r.newTree(h.hugeTree, func(record *cursor) {
			if address, length := record.address(), record.length(); record.length() == number {
				found = h.r.at(address).part(length)
			}
		})
	default:
		if offset, length := id.Int(h.offsetSize), id.Int(h.lengthSize); id.Err == nil && offset >= 0 && offset < 1<<48 {
			found = h.r.at(h.locate(offset)).part(length)
		}
	}
	if found == nil {
		id.Failf("the file is damaged: an object is missing from a heap")
		return id
	}
	found.spend(found.Left())
	return found
}

// locate turns an offset in the heap into an address. The blocks form a table
// of a fixed width, whose first two rows have the starting size and each later row twice the last's.
func (h *fractalHeap) locate(offset int64) int64 {
	block, isDirect := h.root, h.rootIsDirect
	for !isDirect {
		row, size := int64(bits.Len64(uint64(offset/(h.width*h.start)))), h.start
		if row > 0 {
			size <<= row - 1
			offset -= h.width * size
		}
		c := h.r.open(block, "FHIB")
		c.Skip(int64(h.offsetSize) + (1+row*h.width+offset/size)*int64(h.r.offsetSize))
		block, offset, isDirect = c.address(), offset%size, size <= h.maxDirect || !c.spend(0)
	}
	return block + offset
}
