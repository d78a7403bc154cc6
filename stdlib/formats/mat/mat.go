// Package mat reads MATLAB's .mat files.
package mat

import (
	"bytes"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

const headerSize = 128

// Is reports whether the source is a MATLAB file of any version.
func Is(source *formats.Source) bool {
	start := source.Start(headerSize)
	return bytes.HasPrefix(start, []byte("MATLAB 5.0 MAT")) || bytes.HasPrefix(start, []byte("MATLAB 7.3 MAT")) || isVersion4(start) ||
		len(start) == headerSize && slices.Contains([]string{"\x00\x01IM", "\x01\x00MI"}, string(start[124:]))
}

// isVersion4 recognises the header of the first matrix, as that version has no signature.
func isVersion4(start []byte) bool {
	const nameAt = 20
	for machine, bigEndian := range []bool{false, true} {
		if order := formats.Order(bigEndian); len(start) > nameAt {
			kind, isComplex, nameLength := order.Uint32(start), order.Uint32(start[12:]), order.Uint32(start[16:])
			if kind/100 == uint32(10*machine) && isComplex < 2 && nameLength > 1 && int(nameLength)-1 == bytes.IndexByte(start[nameAt:], 0) {
				return true
			}
		}
	}
	return false
}

// Parse reads the headers of the arrays in a file of version 5 to 7.3.
func Parse(source *formats.Source) (*formats.Catalog, error) {
	if isVersion4(source.Start(headerSize)) {
		return nil, errors.New("it is a MATLAB version 4 file, which is not supported; save it again with save(name, '-v7')")
	}
	header, err := source.Bytes(0, headerSize)
	if err != nil {
		return nil, err
	}
	bigEndian := header[126] == 'M'
	f := &contents{catalog: &formats.Catalog{}}
	if formats.Order(bigEndian).Uint16(header[124:]) != 0x100 {
		return f.parseHDF5(source)
	}
	for at := int64(headerSize); at < source.Size; {
		c := formats.NewCursor(source, at, bigEndian)
		kind, length := c.Int(4), c.Int(4)
		if !c.Skip(length) {
			return nil, c.Err
		}
		top := &variable{source: source, offset: at, length: length, compressed: kind == typeCompressed, bigEndian: bigEndian}
		r := top.open()
		f.matrix(r, r.tag(), nil)
		if r.verify(); r.err != nil {
			return nil, fmt.Errorf("in the variable at byte %d: %w", at, r.err)
		}
		at = c.At
	}
	return f.finish()
}

// variable is one of the file's top-level elements.
type variable struct {
	source                *formats.Source
	offset, length        int64
	compressed, bigEndian bool
}

// open starts reading at the tag of the variable's matrix.
func (v *variable) open() *reader {
	r := &reader{variable: v, from: v.source.Section(v.offset, 8+v.length), end: 8 + v.length}
	if v.compressed {
		stream, err := zlib.NewReader(v.source.Section(v.offset+8, v.length))
		const mostDeflation = 1032
		r.from, r.end, r.err = &formats.Forward{Reader: stream}, mostDeflation*v.length, formats.CutShort(err)
	}
	return r
}

// verify reads on to the checksum of a compressed variable, if it is near.
func (r *reader) verify() {
	const near = 1 << 16
	if stream, ok := r.from.(*formats.Forward); ok && r.err == nil {
		_, err := io.Copy(io.Discard, io.LimitReader(stream, near))
		r.err = formats.CutShort(err)
	}
}

// contents gathers the arrays, which are named once all are known.
type contents struct {
	catalog *formats.Catalog
	paths   [][]string
	arrays  []formats.Array
}

func (f *contents) add(path []string, header *plugins.Variable, load func(*plugins.Variable, []formats.Span) error) {
	f.paths, f.arrays = append(f.paths, path), append(f.arrays, formats.Array{Header: header, Load: load})
}

func (f *contents) addText(path []string, shape []int, texts []string) {
	whole := &plugins.Variable{Shape: shape, IsText: true, Text: texts}
	formats.FromColumnMajor(whole)
	f.add(path, whole.Header(), func(into *plugins.Variable, window []formats.Span) error {
		formats.Crop(into, whole, window)
		return nil
	})
}

func (f *contents) skip(path []string, reason string) { f.catalog.Skip(path[len(path)-1], reason) }

func (f *contents) finish() (*formats.Catalog, error) {
	for i, name := range formats.ShortNames(f.paths) {
		f.arrays[i].Header.Name = name
		if err := f.catalog.Add(f.arrays[i].Header, f.arrays[i].Load); err != nil {
			return nil, err
		}
	}
	return f.catalog, nil
}

// suffixed is a path whose last name has an ending added.
func suffixed(path []string, suffix string) []string {
	return append(slices.Clone(path[:len(path)-1]), path[len(path)-1]+suffix)
}
