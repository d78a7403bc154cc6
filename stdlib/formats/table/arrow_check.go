package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	flatbuffers "github.com/google/flatbuffers/go"
)

const arrowMagic = "ARROW1"

// Positions of the fields of Arrow's flatbuffer tables, from Message.fbs, File.fbs and Schema.fbs.
const (
	messageKind, messageHeader, messageBodyLength   = 1, 2, 3
	footerSchema, footerDictionaries, footerBatches = 1, 2, 3
	schemaFields, schemaMetadata                    = 1, 2
	fieldChildren, fieldMetadata                    = 5, 6
	batchVariadicCounts, dictionaryData             = 4, 1

	schemaMessage, dictionaryMessage, batchMessage = 1, 2, 3
)

// checkArrow checks the lengths that Arrow's reader would allocate on trust, since
// running out of memory cannot be recovered from. It tells a file from a stream.
// Like that reader, it panics on an offset that is out of bounds.
func checkArrow(content *io.SectionReader) (isFile bool, err error) {
	start, err := readAt(content, 0, len(arrowMagic))
	if err != nil {
		return false, err
	}
	if string(start) != arrowMagic {
		for offset := int64(0); offset < content.Size() && err == nil; {
			offset, err = checkMessage(content, offset)
		}
		return false, err
	}
	const trailer = 4 + len(arrowMagic)
	end, err := readAt(content, max(content.Size()-int64(trailer), 0), trailer)
	if err != nil || len(end) < trailer || !bytes.HasSuffix(end, []byte(arrowMagic)) {
		return true, errors.Join(errors.New("the footer at its end is missing; is the file cut short?"), err)
	}
	size := int64(binary.LittleEndian.Uint32(end))
	footer, err := readFlatbuffer(content, content.Size()-int64(trailer)-size, size)
	if err != nil {
		return true, err
	}
	footer.child(footerSchema).checkSchema()
	for _, list := range []int{footerDictionaries, footerBatches} {
		const blockSize = 24
		at, count := footer.vector(list, blockSize)
		for ; count > 0; at, count = at+blockSize, count-1 {
			offset, head, body := footer.GetInt64(at), int64(footer.GetInt32(at+8)), footer.GetInt64(at+16)
			if end, err := checkMessage(content, offset); err != nil {
				return true, err
			} else if head < 0 || body < 0 || offset+head+body != end {
				return true, fmt.Errorf("byte %d: the message and the footer disagree on its length", offset)
			}
		}
	}
	return true, nil
}

// checkMessage checks the message at an offset, and gives its end.
func checkMessage(content *io.SectionReader, offset int64) (int64, error) {
	prefix, err := readAt(content, max(offset, 0), 8)
	if err != nil || len(prefix) < 8 || binary.LittleEndian.Uint32(prefix) != 0xffffffff {
		return 0, fmt.Errorf("byte %d: no Arrow message starts here; is the file cut short?", offset)
	}
	size := int64(binary.LittleEndian.Uint32(prefix[4:]))
	if size == 0 {
		return content.Size(), nil
	}
	message, err := readFlatbuffer(content, offset+8, size)
	if err != nil {
		return 0, err
	}
	switch header := message.child(messageHeader); message.GetByteSlot(slot(messageKind), 0) {
	case schemaMessage:
		header.checkSchema()
	case dictionaryMessage:
		header.child(dictionaryData).checkBatch(content.Size())
	case batchMessage:
		header.checkBatch(content.Size())
	}
	body := message.GetInt64Slot(slot(messageBodyLength), 0)
	if body < 0 || body > content.Size()-offset-8-size {
		return 0, fmt.Errorf("byte %d: a message of %d bytes runs past the end; is the file cut short?", offset, body)
	}
	return offset + 8 + size + body, nil
}

// flatTable is a table in a flatbuffer.
type flatTable struct{ flatbuffers.Table }

func readFlatbuffer(content *io.SectionReader, offset, size int64) (flatTable, error) {
	if offset < 0 || size > content.Size()-offset {
		return flatTable{}, fmt.Errorf("byte %d: metadata of %d bytes runs past the end; is the file cut short?", max(offset, 0), size)
	}
	data, err := readAt(content, offset, int(size))
	return flatTable{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}, err
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t flatTable) at(position flatbuffers.UOffsetT) flatTable {
	return flatTable{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t flatTable) child(field int) flatTable {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

// vector gives the start and length of a vector, which must lie within the buffer.
func (t flatTable) vector(field, itemSize int) (flatbuffers.UOffsetT, int) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, 0
	}
	start, count := t.Vector(offset), t.VectorLen(offset)
	if int(start)+count*itemSize > len(t.Bytes) {
		panic(fmt.Sprintf("a list of %d items runs past the end of its metadata", count))
	}
	return start, count
}

func (t flatTable) checkSchema() {
	t.vector(schemaMetadata, 4)
	budget := maxColumns
	t.checkFields(schemaFields, &budget)
}

func (t flatTable) checkFields(list int, budget *int) {
	at, count := t.vector(list, 4)
	if *budget -= count; *budget < 0 {
		panic(fmt.Sprintf("it has more than %d fields", maxColumns))
	}
	for ; count > 0; at, count = at+4, count-1 {
		t.at(at).vector(fieldMetadata, 4)
		t.at(at).checkFields(fieldChildren, budget)
	}
}

func (t flatTable) checkBatch(fileSize int64) {
	for at, count := t.vector(batchVariadicCounts, 8); count > 0; at, count = at+8, count-1 {
		if t.GetUint64(at) > uint64(fileSize) {
			panic("a column has more buffers than the file has bytes")
		}
	}
}
