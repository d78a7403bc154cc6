package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	parquetfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// byteStreamSplit is the encoding that stores the first bytes of all values, then their second bytes, and so on.
const byteStreamSplit = 9

// plainPages rewrites the pages of that encoding, which Arrow v17 cannot decode, as plain ones. It
// also checks each page's count of values: given a false one, Arrow allocates for it or loops for ever.
// Like Arrow's own readers, it panics on a damaged page.
type plainPages struct {
	parquetfile.PageReader
	column *schema.Column
}

func (p plainPages) Page() parquetfile.Page {
	switch page := p.PageReader.Page().(type) {
	case *parquetfile.DictionaryPage:
		if int(page.NumValues()) > len(page.Data()) {
			panic("a dictionary has more entries than bytes")
		}
	case *parquetfile.DataPageV1:
		start, end := 0, 0
		if p.column.MaxDefinitionLevel() > 0 {
			if page.DefinitionLevelEncoding() != parquet.Encodings.RLE {
				panic("its nulls are in an encoding that is no longer read")
			}
			start, end = 4, 4+int(binary.LittleEndian.Uint32(page.Data()))
		}
		if p.checkCount(page, start, end); page.Encoding() == byteStreamSplit {
			return parquetfile.NewDataPageV1(p.interleave(page.Data(), end), page.NumValues(), parquet.Encodings.Plain,
				page.DefinitionLevelEncoding(), page.RepetitionLevelEncoding(), page.UncompressedSize())
		}
	case *parquetfile.DataPageV2:
		definitions, repetitions := page.DefinitionLevelByteLen(), page.RepetitionLevelByteLen()
		end := int(definitions) + int(repetitions)
		if p.checkCount(page, int(repetitions), end); page.Encoding() == byteStreamSplit {
			return parquetfile.NewDataPageV2(p.interleave(page.Data(), end), page.NumValues(), page.NumNulls(), page.NumRows(),
				parquet.Encodings.Plain, definitions, repetitions, page.UncompressedSize(), false)
		}
	}
	return p.PageReader.Page()
}

// checkCount checks a page's count against its definition levels, which lie from start to end, and against the header of a delta encoding.
func (p plainPages) checkCount(page parquetfile.Page, start, end int) {
	declared, width := uint64(page.NumValues()), uint64(bits.Len(uint(p.column.MaxDefinitionLevel())))
	data := page.Data()[:end:len(page.Data())][start:]
	next := func() uint64 {
		value, size := binary.Uvarint(data)
		if size <= 0 || value > math.MaxUint32 {
			panic("a page holds fewer values than it declares")
		}
		data = data[size:]
		return value
	}
	for count := uint64(0); width > 0 && count < declared; {
		switch run := next(); {
		case run < 2:
			panic("a page has an empty run")
		case run&1 == 0: // one level, repeated
			count, data = count+run/2, data[(width+7)/8:]
		default: // groups of eight levels, of which the last may be cut short
			size := min(run/2*width, uint64(len(data)))
			count, data = count+size*8/width, data[size:]
		}
	}
	switch parquet.Encoding(page.Encoding()) {
	case parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.DeltaLengthByteArray, parquet.Encodings.DeltaByteArray:
		if data = page.Data()[end:]; len(data) > 0 || width == 0 {
			if block, parts, count := next(), next(), next(); block > 1<<20 || parts > block || count > declared || width == 0 && count < declared {
				panic("a page disagrees with its own count of values")
			}
		}
	}
}

// interleave puts each value's bytes together again. The levels before them stay as they are.
func (p plainPages) interleave(data []byte, levels int) *memory.Buffer {
	width := p.column.PhysicalType().ByteSize()
	if p.column.PhysicalType() == parquet.Types.FixedLenByteArray {
		width = p.column.TypeLength()
	}
	plain, streams := slices.Clone(data), data[levels:]
	count := len(streams) / width
	for i := range count {
		for stream := range width {
			plain[levels+i*width+stream] = streams[stream*count+i]
		}
	}
	return memory.NewBufferBytes(plain)
}
