package table

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	parquetfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/schema"
)

// byteStreamSplit is the encoding that stores the first bytes of all values, then their second bytes, and so on.
const byteStreamSplit = 9

// plainPages rewrites the pages of that encoding, which Arrow v17 cannot decode, as plain ones.
type plainPages struct {
	parquetfile.PageReader
	column *schema.Column
}

func (p plainPages) Page() parquetfile.Page {
	page := p.PageReader.Page()
	if page == nil || page.Encoding() != byteStreamSplit {
		return page
	}
	switch page := page.(type) {
	case *parquetfile.DataPageV1:
		levels := 0
		if p.column.MaxDefinitionLevel() > 0 {
			levels = 4 + int(binary.LittleEndian.Uint32(page.Data()))
		}
		return parquetfile.NewDataPageV1(p.interleave(page.Data(), levels), page.NumValues(), parquet.Encodings.Plain,
			page.DefinitionLevelEncoding(), page.RepetitionLevelEncoding(), page.UncompressedSize())
	case *parquetfile.DataPageV2:
		definitions, repetitions := page.DefinitionLevelByteLen(), page.RepetitionLevelByteLen()
		return parquetfile.NewDataPageV2(p.interleave(page.Data(), int(definitions+repetitions)), page.NumValues(), page.NumNulls(), page.NumRows(),
			parquet.Encodings.Plain, definitions, repetitions, page.UncompressedSize(), false)
	}
	return page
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
