// Package safetensors reads and writes the safetensors format: the header's
// length in eight little-endian bytes, a JSON header that gives each tensor's
// type, shape and place, and then the tensors' bytes with no gap between them.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
)

const metadataKey = "__metadata__"

// A Tensor is a named array in row-major order. One of F32 and F64 is set.
type Tensor struct {
	Name  string
	Shape []int
	F32   []float32
	F64   []float64
}

func (t Tensor) dtype() DType {
	if t.F64 != nil {
		return F64
	}
	return F32
}

type jsonEntry struct {
	DType   DType   `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// Encode writes a file. Its bytes do not depend on the order of tensors: F64
// tensors come first, which keeps every tensor aligned, and then names decide.
func Encode(w io.Writer, tensors []Tensor, metadata map[string]string) error {
	tensors = slices.Clone(tensors)
	slices.SortFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(b.dtype().Size()-a.dtype().Size(), cmp.Compare(a.Name, b.Name))
	})
	header, err := encodeHeader(tensors, metadata)
	if err != nil {
		return err
	}
	const chunk = 1 << 14
	buf := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	if _, err := w.Write(append(buf, header...)); err != nil {
		return err
	}
	for _, t := range tensors {
		for part := range slices.Chunk(t.F64, chunk) {
			if err := binary.Write(w, binary.LittleEndian, part); err != nil {
				return err
			}
		}
		for part := range slices.Chunk(t.F32, chunk) {
			buf = buf[:0]
			for _, v := range part { // several times as fast as binary.Write
				buf = binary.LittleEndian.AppendUint32(buf, math.Float32bits(v))
			}
			if _, err := w.Write(buf); err != nil {
				return err
			}
		}
	}
	return nil
}

func encodeHeader(tensors []Tensor, metadata map[string]string) ([]byte, error) {
	fields := make(map[string]any, len(tensors)+1)
	if len(metadata) > 0 {
		fields[metadataKey] = metadata
	}
	var offset int64
	for _, t := range tensors {
		if _, taken := fields[t.Name]; taken || t.Name == metadataKey {
			return nil, fmt.Errorf("%w: %q", ErrDuplicate, t.Name)
		}
		size, ok := byteSize(t.dtype(), t.Shape)
		values := len(t.F32) + len(t.F64)
		if !ok || size != int64(values)*int64(t.dtype().Size()) || len(t.F32) > 0 && t.F64 != nil {
			return nil, fmt.Errorf("%w: %q has shape %v and %d values", ErrShape, t.Name, t.Shape, values)
		}
		fields[t.Name] = jsonEntry{t.dtype(), append([]int{}, t.Shape...), []int64{offset, offset + size}}
		offset += size
	}
	header, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
	if len(header) > MaxHeader {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrHeaderSize, len(header), MaxHeader)
	}
	return header, nil
}

// Decode reads a whole file of F32 and F64 tensors, in the order of their bytes.
func Decode(b []byte) ([]Tensor, map[string]string, error) {
	header, err := ReadHeader(bytes.NewReader(b), int64(len(b)))
	if err != nil {
		return nil, nil, err
	}
	tensors := make([]Tensor, len(header.Tensors))
	for i, e := range header.Tensors {
		t := Tensor{Name: e.Name, Shape: e.Shape}
		raw := b[e.Begin:e.End]
		switch e.DType {
		case F32:
			t.F32 = make([]float32, len(raw)/4)
			_, _ = binary.Decode(raw, binary.LittleEndian, t.F32) // the header was checked against the size
		case F64:
			t.F64 = make([]float64, len(raw)/8)
			_, _ = binary.Decode(raw, binary.LittleEndian, t.F64)
		default:
			return nil, nil, bad(ErrDType, "%q is %s, not F32 or F64", e.Name, e.DType)
		}
		tensors[i] = t
	}
	return tensors, header.Metadata, nil
}
