package hdf5

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// The filters that can be undone.
const (
	deflateFilter  = 1
	shuffleFilter  = 2
	fletcherFilter = 3
	lzfFilter      = 32000
	zstdFilter     = 32015
)

type filter struct {
	id int
	// parameter is the first of its parameters: for shuffling, the size of an element.
	parameter int
}

func (d *Dataset) readFilters(c *cursor) {
	version, count := c.byte(), c.byte()
	if version == 1 {
		c.Skip(6)
	}
	for range count {
		f, nameLength := filter{id: int(c.Int(2))}, int64(0)
		if version == 1 || f.id >= 256 {
			nameLength = c.Int(2)
		}
		c.Skip(2)
		parameters := c.Int(2)
		c.Skip(nameLength)
		if values := c.part(4 * parameters); parameters > 0 {
			f.parameter = int(values.Int(4))
		}
		if version == 1 {
			c.Skip(parameters % 2 * 4)
		}
		if !slices.Contains([]int{deflateFilter, shuffleFilter, fletcherFilter, lzfFilter, zstdFilter}, f.id) {
			name := map[int]string{4: " (szip)", 5: " (n-bit)", 6: " (scale-offset)", 307: " (bzip2)", 32001: " (Blosc)", 32004: " (LZ4)"}[f.id]
			d.Unreadable = fmt.Sprintf("it is compressed by the filter %d%s, which is not supported; rewrite the file with deflate", f.id, name)
		}
		d.filters = append(d.filters, f)
	}
}

// pipeline undoes the filters of one chunk after another, reusing its memory.
type pipeline struct {
	data, spare []byte
	zlib        io.ReadCloser
	zstd        *zstd.Decoder
}

func (p *pipeline) close() {
	if p.zstd != nil {
		p.zstd.Close()
	}
}

// restore reads a chunk. The result holds until the next call.
func (p *pipeline) restore(d *Dataset, c chunk) (data []byte, err error) {
	p.data = slices.Grow(p.data[:0], int(c.size))[:c.size]
	if n, err := d.r.Source.ReadAt(p.data, d.r.base+c.address); n < len(p.data) {
		return nil, err
	}
	for axis, span := range d.covered(c.position) {
		if d.rawEdges && span.End > d.Shape[axis] {
			c.skipped = -1
		}
	}
	limit := d.chunkSize() + 8 // room for a checksum, and to see an excess
	for i, f := range slices.Backward(d.filters) {
		if c.skipped>>i&1 != 0 {
			continue
		}
		switch f.id {
		case fletcherFilter:
			p.data, err = verify(p.data)
		case shuffleFilter:
			p.spare, p.data = p.data, unshuffle(p.spare, p.data, max(f.parameter, 1))
		case lzfFilter:
			p.spare, p.data = p.data, expandLZF(p.spare[:0], p.data, int(limit))
		default:
			err = p.decompress(f.id, limit)
		}
		if err != nil {
			return nil, err
		}
	}
	if int64(len(p.data)) != d.chunkSize() {
		return nil, fmt.Errorf("the file is damaged: the chunk does not unpack to its %d bytes", d.chunkSize())
	}
	return p.data, nil
}

func (p *pipeline) decompress(id int, limit int64) (err error) {
	var stream io.Reader
	switch packed := bytes.NewReader(p.data); {
	case id == zstdFilter && p.zstd == nil:
		p.zstd, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
		stream = p.zstd
	case id == zstdFilter:
		stream, err = p.zstd, p.zstd.Reset(packed)
	case p.zlib == nil:
		p.zlib, err = zlib.NewReader(packed)
		stream = p.zlib
	default:
		stream, err = p.zlib, p.zlib.(zlib.Resetter).Reset(packed, nil)
	}
	if err != nil {
		return err
	}
	out := bytes.NewBuffer(p.spare[:0])
	_, err = out.ReadFrom(io.LimitReader(stream, limit))
	p.spare, p.data = p.data, out.Bytes()
	return err
}

// unshuffle regroups bytes that were stored with the first of every element together, then the second, and so on.
func unshuffle(out, data []byte, size int) []byte {
	out = append(out[:0], data...)
	count := len(data) / size
	for plane := 0; plane < size && count > 0; plane++ {
		for i, b := range data[plane*count:][:count] {
			out[i*size+plane] = b
		}
	}
	return out
}

// verify checks and removes a Fletcher-32 checksum, which is taken over big-endian words.
func verify(data []byte) ([]byte, error) {
	const modulus = 65535
	if body := len(data) - 4; body >= 0 {
		var low, high uint64
		for i := 0; i < body; i += 2 {
			if low += uint64(data[i]) << 8; i+1 < body {
				low += uint64(data[i+1])
			}
			if high += low; i&0xffff == 0 {
				low, high = low%modulus, high%modulus
			}
		}
		if sum := uint64(binary.LittleEndian.Uint32(data[body:])); sum&0xffff%modulus == low%modulus && sum>>16%modulus == high%modulus {
			return data[:body], nil
		}
	}
	return nil, errors.New("the file is damaged: the checksum does not match")
}

// expandLZF decodes as much as is sound, stopping once past a limit.
func expandLZF(out, data []byte, limit int) []byte {
	for len(data) > 1 && len(out) < limit {
		control := int(data[0])
		data = data[1:]
		length := control >> 5
		if length == 0 {
			literal := min(control+1, len(data))
			out, data = append(out, data[:literal]...), data[literal:]
			continue
		}
		if length == 7 && len(data) > 1 {
			length, data = length+int(data[0]), data[1:]
		}
		from := len(out) - (control&31)<<8 - int(data[0]) - 1
		if data = data[1:]; from < 0 {
			break
		}
		for i := range length + 2 {
			out = append(out, out[from+i])
		}
	}
	return out
}
