package onnx

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Opset 17 and its IR version date from 2022, so that older servers load the file.
const irVersion, opset = 8, 17

// An elementType is a TensorProto.DataType.
type elementType int

const (
	typeFloat elementType = 1
	typeInt64 elementType = 7
	typeBool  elementType = 9
)

// A message is an encoded message of onnx.proto. The comments below give the
// fields' names there.
type message []byte

func (m message) number(field protowire.Number, n int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), s)
}

func (m message) parts(field protowire.Number, parts ...message) message {
	for _, part := range parts {
		m = protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), part)
	}
	return m
}

func modelProto(g *graph, input message, version string, metadata map[string]string) message {
	body := message{}.
		parts(1, g.nodes...).     // node
		text(2, "pluralrm").      // name
		parts(5, g.constants...). // initializer
		parts(11, input).         // input
		parts(12, g.outputs...)   // output
	m := message{}.
		number(1, irVersion).                // ir_version
		text(2, "pluralrm").                 // producer_name
		text(3, version).                    // producer_version
		parts(7, body).                      // graph
		parts(8, message{}.number(2, opset)) // opset_import.version
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		m = m.parts(14, message{}.text(1, key).text(2, metadata[key])) // metadata_props
	}
	return m
}

func nodeProto(op string, out value, inputs []value, attributes []attribute) message {
	var m message
	for _, input := range inputs {
		m = m.text(1, string(input)) // input
	}
	m = m.text(2, string(out)).text(3, string(out)).text(4, op) // output, name, op_type
	for _, a := range attributes {
		field, kind := protowire.Number(3), 2 // i, INT
		if a.list {
			field, kind = 8, 7 // ints, INTS
		}
		m = m.parts(5, message{}.text(1, a.name).number(field, a.n).number(20, kind)) // attribute
	}
	return m
}

func tensorProto(name value, elements elementType, shape []int, raw []byte) message {
	var m message
	for _, n := range shape {
		m = m.number(1, n) // dims
	}
	return m.number(2, int(elements)).text(8, string(name)).parts(9, raw) // data_type, name, raw_data
}

// batchedInfo returns the ValueInfoProto of a tensor whose first axis is the batch.
func batchedInfo(name string, elements elementType, rest ...int) message {
	shape := message{}.parts(1, message{}.text(2, "batch")) // dim.dim_param
	for _, n := range rest {
		shape = shape.parts(1, message{}.number(1, n)) // dim.dim_value
	}
	tensor := message{}.number(1, int(elements)).parts(2, shape)        // elem_type, shape
	return message{}.text(1, name).parts(2, message{}.parts(1, tensor)) // name, type.tensor_type
}
