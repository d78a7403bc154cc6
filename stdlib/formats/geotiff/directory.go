package geotiff

import (
	"errors"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// The tags that are read or written.
const (
	tagWidth           = 256
	tagHeight          = 257
	tagBitsPerSample   = 258
	tagCompression     = 259
	tagPhotometric     = 262
	tagStripOffsets    = 273
	tagOrientation     = 274
	tagSamplesPerPixel = 277
	tagRowsPerStrip    = 278
	tagStripByteCounts = 279
	tagPlanar          = 284
	tagPredictor       = 317
	tagTileWidth       = 322
	tagTileHeight      = 323
	tagTileOffsets     = 324
	tagTileByteCounts  = 325
	tagExtraSamples    = 338
	tagSampleFormat    = 339
	tagSubfileType     = 254
	tagPixelScale      = 33550
	tagTiePoints       = 33922
	tagTransformation  = 34264
	tagGeoKeys         = 34735
	tagGeoDoubles      = 34736
	tagGeoText         = 34737
	tagMetadata        = 42112
	tagNoData          = 42113
)

// The types of a tag's values.
const (
	typeText   = 2
	typeShort  = 3
	typeLong   = 4
	typeDouble = 12
	typeLong8  = 16
)

// directory is the tags of one image. Their values are read on demand, and a failure stays in the cursor.
type directory struct {
	formats.Cursor
	entries map[int]entry
	// next is the offset of the following directory, or zero.
	next     int64
	wordSize int
}

type entry struct {
	element       formats.Element
	offset, count int64
}

// Is reports whether the source is a TIFF or BigTIFF file.
func Is(source *formats.Source) bool {
	switch string(source.Start(4)) {
	case "II*\x00", "MM\x00*", "II+\x00", "MM\x00+":
		return true
	}
	return false
}

func firstDirectory(source *formats.Source) (*directory, error) {
	if !Is(source) {
		return nil, errors.New("it is not a TIFF file")
	}
	d := &directory{Cursor: formats.NewCursor(source, 0, false), wordSize: 4}
	d.BigEndian = d.Int(2) == 'M'<<8|'M'
	if d.Int(2) == '+' {
		d.wordSize = 8
		d.Skip(4)
	}
	d.next = d.Int(d.wordSize)
	return d.following()
}

// following reads the next directory.
func (d directory) following() (*directory, error) {
	const kinds, sizes = " uSuu i ii ff   ui", " 1124 1 24 48   88"
	d.At, d.entries = d.next, map[int]entry{}
	countSize := 2
	if d.wordSize == 8 {
		countSize = 8
	}
	for range d.Count(countSize, 12) {
		tag, code, count := int(d.Int(2)), int(d.Int(2)), d.Int(d.wordSize)
		at := d.At
		offset := d.Int(d.wordSize)
		if code >= len(kinds) || kinds[code] == ' ' {
			continue
		}
		element := formats.Element{Kind: formats.Kind(kinds[code]), Size: int(sizes[code] - '0'), BigEndian: d.BigEndian}
		if count >= 0 && count <= int64(d.wordSize/element.Size) {
			offset = at
		}
		d.entries[tag] = entry{element, offset, count}
	}
	d.next = d.Int(d.wordSize)
	return &d, d.Err
}

func (d *directory) raw(tag int) []byte {
	e, ok := d.entries[tag]
	if !ok {
		return nil
	}
	d.At = e.offset
	return d.Bytes(formats.Bytes([]int{int(e.count)}, e.element.Size))
}

func (d *directory) text(tag int) string { return formats.Unpadded(string(d.raw(tag))) }

func (d *directory) numbers(tag int) []float64 {
	element, data := d.entries[tag].element, d.raw(tag)
	if len(data) == 0 || element.IsText() {
		return nil
	}
	values := make([]float64, len(data)/element.Size)
	element.Decode(values, data)
	return values
}

// integer is a tag's first value, held to the range of 32 bits.
func (d *directory) integer(tag, absent int) int {
	if values := d.numbers(tag); len(values) > 0 && values[0] >= 0 {
		return int(min(values[0], 1<<31-1))
	}
	return absent
}
