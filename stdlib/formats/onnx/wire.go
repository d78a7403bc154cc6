package onnx

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The versions written, which runtimes have read since 2022.
const (
	irVersion = 8
	opset     = 17
)

// The element types of onnx.proto.
const (
	float32Type = 1
	int64Type   = 7
	boolType    = 9
	float64Type = 11
)

// message is an encoded protocol buffer. The functions below hold the field numbers of onnx.proto.
type message []byte

func (m message) number(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) nested(field protowire.Number, values ...message) message {
	for _, value := range values {
		m = protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
	}
	return m
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.nested(field, message(value))
	}
	return m
}

func modelProto(graph message, properties [][2]string) message {
	m := message{}.number(1, irVersion).text(2, "thalweg").nested(7, graph).nested(8, message{}.number(2, opset))
	for _, property := range properties {
		m = m.nested(14, message{}.text(1, property[0]).text(2, property[1]))
	}
	return m
}

func graphProto(nodes, initializers, inputs, outputs []message) message {
	return message{}.nested(1, nodes...).text(2, "model").nested(5, initializers...).nested(11, inputs...).nested(12, outputs...)
}

func nodeProto(op string, inputs []string, output string, attributes ...message) message {
	return message{}.text(1, inputs...).text(2, output).text(4, op).nested(5, attributes...)
}

func intAttribute(name string, value int) message {
	const intKind = 2
	return message{}.text(1, name).number(3, value).number(20, intKind)
}

func tensorProto(name string, element int, shape []int, values []float64) message {
	var m message
	for _, length := range shape {
		m = m.number(1, length)
	}
	raw := slices.Grow(message{}, 8*len(values))
	for _, value := range values {
		switch element {
		case float32Type:
			raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(float32(value)))
		case float64Type:
			raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(value))
		case int64Type:
			raw = binary.LittleEndian.AppendUint64(raw, uint64(int64(value)))
		}
	}
	return m.number(2, element).text(8, name).nested(9, raw)
}

// vectorInfo declares an input or output that has one value for each point.
func vectorInfo(name string, element int) message {
	shape := message{}.nested(1, message{}.text(2, "points"))
	return message{}.text(1, name).nested(2, message{}.nested(1, message{}.number(1, element).nested(2, shape)))
}
