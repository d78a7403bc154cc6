package plugins

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	flatbuffers "github.com/google/flatbuffers/go"
)

// Numbers from Arrow's Message.fbs and Schema.fbs: the positions of fields in their tables, and the tags of unions.
const (
	messageKind, messageHeader, messageBodyLength = 1, 2, 3
	schemaFields                                  = 1
	fieldKind, fieldType                          = 2, 3
	fieldChildren, fieldMetadata                  = 5, 6
	batchNodes, batchBuffers, batchCompression    = 1, 2, 3

	kindSchema, kindBatch                        = 1, 3
	kindFloat, kindText, kindList, kindFixedList = 3, 5, 12, 16
	doublePrecision                              = 2
)

// ReadArrowStream reads an Arrow IPC stream in place. Arrow's own reader copies each array
// twice and allocates whatever a frame declares, so that one bad length ends the program.
func ReadArrowStream(stream []byte) (dataset *Dataset, err error) {
	defer func() {
		if fault := recover(); fault != nil { // an offset that points outside the bytes
			dataset, err = nil, fmt.Errorf("it is not a whole Arrow stream (%v)", fault)
		}
	}()
	schema, _, stream := nextMessage(slices.Clip(stream), kindSchema)
	header, body, _ := nextMessage(stream, kindBatch)
	if header.at(batchCompression) != 0 {
		return nil, errors.New("it is compressed")
	}
	batch := &batch{header: header, body: body}
	dataset = NewDataset()
	for i := range schema.count(schemaFields) {
		v, err := batch.column(schema.item(schemaFields, i))
		if err != nil {
			return nil, err
		}
		dataset.Variables = append(dataset.Variables, v)
	}
	return dataset, dataset.Validate()
}

func nextMessage(stream []byte, kind byte) (header table, body, rest []byte) {
	end := 8 + int(binary.LittleEndian.Uint32(stream[4:]))
	metadata := stream[8:end:end]
	message := table{flatbuffers.Table{Bytes: metadata, Pos: flatbuffers.GetUOffsetT(metadata)}}
	if binary.LittleEndian.Uint32(stream) != 0xFFFFFFFF || message.GetByteSlot(slot(messageKind), 0) != kind {
		panic("a schema and then one record batch were expected")
	}
	length := message.GetInt64Slot(slot(messageBodyLength), 0)
	return message.inner(messageHeader), stream[end:][:length:length], stream[end:][length:]
}

// batch walks a record batch's arrays and buffers, which lie in the order of the schema.
type batch struct {
	header         table
	body           []byte
	nodes, buffers int
}

// array gives the length of the next array, and passes over its validity buffer.
func (b *batch) array() int64 {
	length, nulls := b.header.pair(batchNodes, b.nodes)
	if nulls != 0 {
		panic("an array has nulls; a gap is NaN")
	}
	b.nodes, b.buffers = b.nodes+1, b.buffers+1
	return length
}

func (b *batch) buffer() []byte {
	offset, length := b.header.pair(batchBuffers, b.buffers)
	b.buffers++
	return b.body[offset:][:length:length]
}

func (b *batch) column(field table) (*Variable, error) {
	v := &Variable{}
	for i := range field.count(fieldMetadata) {
		if entry := field.item(fieldMetadata, i); string(entry.text(0)) == HeaderKey {
			if err := json.Unmarshal(entry.text(1), v); err != nil {
				return nil, fmt.Errorf("the header of a column: %w", err)
			}
		}
	}
	kind := field.GetByteSlot(slot(fieldKind), 0)
	if v.Name == "" || kind != kindList && kind != kindFixedList || b.array() != 1 {
		return nil, fmt.Errorf("the column %.80q is not one row of lists with the metadata %s", field.text(0), HeaderKey)
	}
	if kind == kindList {
		b.buffer() // the offsets of its one row
	}
	element, length := field.item(fieldChildren, 0), b.array()
	switch kind, details := element.GetByteSlot(slot(fieldKind), 0), element.inner(fieldType); {
	case kind == kindFloat && details.GetInt16Slot(slot(0), 0) == doublePrecision && !v.IsText:
		v.Values = arrow.Float64Traits.CastFromBytes(b.buffer())[:length:length]
	case kind == kindText && v.IsText:
		offsets, text := arrow.Int32Traits.CastFromBytes(b.buffer()), string(b.buffer())
		for i := range length {
			v.Text = append(v.Text, text[offsets[i]:offsets[i+1]])
		}
	default:
		return nil, fmt.Errorf("%s holds neither float64 nor, with \"text\" in its header, UTF-8", v.Name)
	}
	return v, nil
}

// table is a FlatBuffers table whose fields are known by position.
type table struct{ flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) at(field int) flatbuffers.UOffsetT { return flatbuffers.UOffsetT(t.Offset(slot(field))) }

func (t table) follow(pointer flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(pointer)}}
}

func (t table) inner(field int) table { return t.follow(t.Pos + t.at(field)) }

func (t table) text(field int) []byte { return t.ByteVector(t.Pos + t.at(field)) }

func (t table) count(field int) int {
	if t.at(field) == 0 {
		return 0
	}
	return t.VectorLen(t.at(field))
}

func (t table) element(field, i, size int) flatbuffers.UOffsetT {
	if i >= t.count(field) || i*size > len(t.Bytes) {
		panic("a list in its metadata is too short")
	}
	return t.Vector(t.at(field)) + flatbuffers.UOffsetT(i*size)
}

func (t table) item(field, i int) table { return t.follow(t.element(field, i, 4)) }

func (t table) pair(field, i int) (first, second int64) {
	at := t.element(field, i, 16)
	return t.GetInt64(at), t.GetInt64(at + 8)
}
