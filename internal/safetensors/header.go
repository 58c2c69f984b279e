package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"pluralrm/internal/fault"
)

// MaxHeader is the longest header in bytes, as in the Python library.
const MaxHeader = 100_000_000

// The ways in which a file can be malformed. Readers wrap them as bad input.
var (
	ErrTruncated  = errors.New("the file is truncated")
	ErrHeaderSize = errors.New("the safetensors header is too large")
	ErrHeader     = errors.New("not a safetensors header")
	ErrDuplicate  = errors.New("a name is used twice")
	ErrDType      = errors.New("unsupported tensor type")
	ErrShape      = errors.New("a tensor's shape does not fit its size")
	ErrOffsets    = errors.New("tensors overlap or leave a gap")
	ErrTrailing   = errors.New("bytes follow the last tensor")
)

func bad(kind error, format string, args ...any) error {
	return fault.Badf("%w: %s", kind, fmt.Sprintf(format, args...))
}

// A DType is the type of a tensor's values, as the header spells it.
type DType string

// The floating-point types.
const (
	F16  DType = "F16"
	BF16 DType = "BF16"
	F32  DType = "F32"
	F64  DType = "F64"
)

// Size returns the bytes in one value, or 0 for an unknown type.
func (d DType) Size() int {
	switch d {
	case "BOOL", "U8", "I8", "F8_E5M2", "F8_E4M3", "F8_E8M0":
		return 1
	case F16, BF16, "I16", "U16":
		return 2
	case F32, "I32", "U32":
		return 4
	case F64, "I64", "U64", "C64":
		return 8
	}
	return 0
}

// An Entry says where one tensor is.
type Entry struct {
	Name       string
	DType      DType
	Shape      []int
	Begin, End int64 // from the start of the file
}

// A Header lists a file's tensors, in the order of their bytes.
type Header struct {
	Tensors  []Entry
	Metadata map[string]string
}

// ReadHeader reads the header of a file of the given size, and checks that
// its tensors fill the rest of the file exactly.
func ReadHeader(r io.ReaderAt, size int64) (*Header, error) {
	var start [9]byte
	if size < int64(len(start)) {
		return nil, bad(ErrTruncated, "it has %d bytes", size)
	}
	if _, err := io.ReadFull(io.NewSectionReader(r, 0, size), start[:]); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[8] != '{':
		return nil, bad(ErrHeader, "it does not begin with a JSON object")
	case length > MaxHeader:
		return nil, bad(ErrHeaderSize, "%d bytes, and the limit is %d", length, MaxHeader)
	case int64(length) > size-8:
		return nil, bad(ErrTruncated, "its header needs %d bytes and %d are there", length, size-8)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, 8, size-8), text); err != nil {
		return nil, err
	}
	h, err := parseHeader(text)
	if err != nil {
		return nil, err
	}
	if err := h.place(8+int64(length), size); err != nil {
		return nil, err
	}
	return h, nil
}

// parseHeader leaves offsets as the file has them, counted from the header's end.
func parseHeader(text []byte) (*Header, error) {
	if !utf8.Valid(text) || !json.Valid(text) {
		return nil, bad(ErrHeader, "it is not valid JSON")
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	if _, err := dec.Token(); err != nil {
		return nil, bad(ErrHeader, "%v", err)
	}
	h := &Header{}
	seen := map[string]bool{}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return nil, bad(ErrHeader, "%v", err)
		}
		name, _ := key.(string)
		if seen[name] {
			return nil, bad(ErrDuplicate, "%q", name)
		}
		seen[name] = true
		if name == metadataKey {
			if dec.Decode(&h.Metadata) != nil {
				return nil, bad(ErrHeader, "its metadata is not a map of strings")
			}
			continue
		}
		var e jsonEntry
		if dec.Decode(&e) != nil || len(e.Offsets) != 2 || e.Shape == nil {
			return nil, bad(ErrHeader, "%q needs a dtype, a shape and two offsets", name)
		}
		h.Tensors = append(h.Tensors, Entry{name, e.DType, e.Shape, e.Offsets[0], e.Offsets[1]})
	}
	return h, nil
}

// place checks that the tensors tile the bytes from base to size, and makes
// their offsets absolute.
func (h *Header) place(base, size int64) error {
	slices.SortFunc(h.Tensors, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Begin, b.Begin), cmp.Compare(a.End, b.End), cmp.Compare(a.Name, b.Name))
	})
	var next int64
	for i := range h.Tensors {
		e := &h.Tensors[i]
		need, ok := byteSize(e.DType, e.Shape)
		switch {
		case e.DType.Size() == 0:
			return bad(ErrDType, "%q is %q", e.Name, e.DType)
		case e.Begin != next || e.End < e.Begin:
			return bad(ErrOffsets, "%q spans bytes %d to %d and should start at %d", e.Name, e.Begin, e.End, next)
		case !ok || need != e.End-e.Begin:
			return bad(ErrShape, "%q has shape %v and %d bytes", e.Name, e.Shape, e.End-e.Begin)
		case e.End > size-base:
			return bad(ErrTruncated, "%q lacks %d bytes", e.Name, e.End-(size-base))
		}
		next = e.End
		e.Begin += base
		e.End += base
	}
	if extra := size - base - next; extra > 0 {
		return bad(ErrTrailing, "%d of them", extra)
	}
	return nil
}

// byteSize reports false for a negative dimension or an overflow.
func byteSize(d DType, shape []int) (int64, bool) {
	size := int64(d.Size())
	for _, n := range shape {
		if n < 0 || n > 0 && size > math.MaxInt64/int64(n) {
			return 0, false
		}
		size *= int64(n)
	}
	return size, true
}
