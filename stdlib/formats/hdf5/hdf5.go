// Package hdf5 reads the part of HDF5 that holds arrays: groups, datasets and their attributes.
// It follows version 3 of the HDF Group's file format specification, and uses that document's terms.
package hdf5

import (
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/stdlib/formats"
)

const (
	signature = "\x89HDF\r\n\x1a\n"
	// undefined is the address of what does not exist, and the maximum of an unlimited dimension.
	undefined = -1
	// maxObjects is the most links followed, and maxNesting the greatest depth of groups, types and trees.
	maxObjects = 10 * formats.MaxVariables
	maxNesting = 32
)

// File is the datasets of every group, in the order of their creation where that is recorded.
type File struct {
	Datasets []*Dataset
	// Attrs are those of the root group.
	Attrs map[string]Attribute
	// Skipped gives the reason why each link that leads out of the file is not followed.
	Skipped map[string]string
}

// reader holds what every structure of one file needs. All its cursors share one failure.
type reader struct {
	formats.Cursor
	// base is the offset from which addresses count.
	base                   int64
	offsetSize, lengthSize int
	// budget is how many more bytes of structures may be visited. It ends cycles and repeats in a damaged file.
	budget      int64
	collections map[int64]map[int64]string
}

// cursor reads one structure.
type cursor struct {
	formats.Cursor
	r *reader
}

// restart forgets any failure, and renews the budget, ahead of a new request.
func (r *reader) restart() {
	r.Err, r.budget, r.collections = nil, 8*r.Source.Size+1<<20, map[int64]map[int64]string{}
}

// at is a cursor at an address.
func (r *reader) at(address int64) *cursor {
	c := &cursor{r.Cursor, r}
	if c.At = r.base + address; address < 0 {
		c.Failf("the file is damaged: a structure refers to no address")
	}
	return c
}

// open is a cursor just past the signature, and the version, of the structure at an address.
func (r *reader) open(address int64, mark string) *cursor {
	c := r.at(address)
	c.Expect(mark)
	c.Skip(1)
	return c
}

// spend takes from the budget, and reports whether all is still well.
func (c *cursor) spend(bytes int64) bool {
	if c.r.budget -= max(bytes, 16); c.r.budget < 0 {
		c.Failf("the file is damaged: its structures refer to each other without end")
	}
	return c.Err == nil
}

func (c *cursor) part(length int64) *cursor { return &cursor{c.Part(length), c.r} }

// clone is a cursor that moves on its own.
func (c *cursor) clone() *cursor { return new(*c) }

func (c *cursor) byte() int { return int(c.Int(1)) }

// sized reads an integer for which all bits set means undefined.
func (c *cursor) sized(size int) int64 {
	value := c.Int(size)
	if value == 1<<(8*size)-1 || c.Err != nil {
		return undefined
	}
	if value < 0 || value > 1<<60 {
		c.Failf("the file is damaged: %d is too large to be an address or a length", uint64(value))
		return undefined
	}
	return value
}

func (c *cursor) address() int64 { return c.sized(c.r.offsetSize) }

func (c *cursor) length() int64 { return c.sized(c.r.lengthSize) }

// text reads a string up to its terminator, and passes over the padding to a multiple of some bytes.
func (c *cursor) text(alignment int) string {
	var text []byte
	for b := c.byte(); b != 0; b = c.byte() {
		text = append(text, byte(b))
	}
	c.Skip(int64(-(len(text) + 1) & (alignment - 1)))
	c.spend(int64(len(text)))
	return formats.Unpadded(string(text))
}

// superblock finds the signature, which a user block may push to any power of two from 512.
func superblock(source *formats.Source) int64 {
	for at := int64(0); at < source.Size; at = max(512, 2*at) {
		if mark, _ := source.Bytes(at, int64(len(signature))); string(mark) == signature {
			return at
		}
	}
	return undefined
}

// Is reports whether the source is an HDF5 file.
func Is(source *formats.Source) bool { return superblock(source) != undefined }

// Parse reads the structure of the file, without the datasets' values.
func Parse(source *formats.Source) (*File, error) {
	r := &reader{Cursor: formats.NewCursor(source, 0, false), base: superblock(source)}
	if r.base == undefined {
		return nil, errors.New("it has the signature of neither NetCDF nor HDF5")
	}
	r.restart()
	c := r.at(int64(len(signature)))
	version := c.byte()
	if version < 2 {
		c.Skip(4)
	}
	r.offsetSize, r.lengthSize = c.byte(), c.byte()
	if sizes := []int{2, 4, 8}; version > 3 || !slices.Contains(sizes, r.offsetSize) || !slices.Contains(sizes, r.lengthSize) {
		c.Failf("the HDF5 superblock is damaged, or of a later version (%d) than is supported", version)
		return nil, c.Err
	}
	c.Skip([]int64{9, 13, 1, 1}[version])
	base, _, end := c.address(), c.address(), c.address()
	if end += r.base - base; c.Err == nil && end > source.Size {
		return nil, fmt.Errorf("the file is cut short: it ends at byte %d, but should have %d", source.Size, end)
	}
	if version < 2 {
		c.Skip(int64(r.offsetSize + r.lengthSize))
	}
	w := &walk{reader: r, file: &File{Skipped: map[string]string{}}, seen: map[int64]bool{}}
	w.visit(c.address(), nil, nil)
	return w.file, r.Err
}

// walk goes through the groups.
type walk struct {
	*reader
	file *File
	seen map[int64]bool
}

// visit adds the object at an address. One that has several names is added under the first.
func (w *walk) visit(address int64, path []string, groupAttrs map[string]Attribute) {
	if w.seen[address] || w.Err != nil {
		return
	}
	if w.seen[address] = true; len(w.seen) > maxObjects || len(path) > maxNesting {
		w.Err = fmt.Errorf("the file has more than %d objects, or groups over %d deep", maxObjects, maxNesting)
	}
	object := w.object(address)
	attrs := object.attributes()
	switch {
	case path == nil:
		w.file.Attrs = attrs
	case object.first(layoutMessage) != nil:
		d := &Dataset{Path: path, Address: address, Attrs: attrs, GroupAttrs: groupAttrs, r: w.reader}
		if d.describe(object); w.Err != nil {
			w.Err = fmt.Errorf("dataset %s: %w", path[len(path)-1], w.Err)
		}
		w.file.Datasets = append(w.file.Datasets, d)
		return
	}
	for _, l := range object.links() {
		if l.address == undefined {
			w.file.Skipped[l.name] = "it is a soft or external link; read what it points to"
		} else {
			w.visit(l.address, append(slices.Clip(path), l.name), attrs)
		}
	}
}
