// Package vectors stores embeddings, in memory or on disk, and converts the
// number formats in which they arrive. It assumes a little-endian machine.
package vectors

import (
	"encoding/binary"
	"io"
	"math"
	"slices"
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/x448/float16"
	"github.com/zeebo/xxh3"
)

// Bytes returns the memory of v.
func Bytes(v []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(v))), 4*len(v))
}

// Hash returns a hash of the bits of v.
func Hash(v []float32) uint64 { return xxh3.Hash(Bytes(v)) }

// NonFinite returns the index of the first NaN or infinity in v, or -1.
func NonFinite(v []float32) int {
	// Any such value spoils the sum of squares, which vector instructions find quickly.
	if (gonum.Implementation{}).Sdot(len(v), v, 1, v, 1) <= math.MaxFloat32 {
		return -1
	}
	return slices.IndexFunc(v, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) })
}

// Format is a way to store one number.
type Format uint8

// The formats, all little-endian.
const (
	F32 Format = iota
	F64
	F16
	BF16
	I8
	U8
	I16
	I32
	I64
)

// Size returns the bytes that one number takes.
func (f Format) Size() int {
	return [...]int{F32: 4, F64: 8, F16: 2, BF16: 2, I8: 1, U8: 1, I16: 2, I32: 4, I64: 8}[f]
}

// Integer reports whether the format holds whole numbers only.
func (f Format) Integer() bool { return f >= I8 }

// Int returns the number at the start of src, for an integer format.
func (f Format) Int(src []byte) int64 {
	switch f {
	case I8:
		return int64(int8(src[0]))
	case U8:
		return int64(src[0])
	case I16:
		return int64(int16(binary.LittleEndian.Uint16(src)))
	case I32:
		return int64(int32(binary.LittleEndian.Uint32(src)))
	default:
		return int64(binary.LittleEndian.Uint64(src))
	}
}

// Float returns the number at the start of src, for a floating-point format.
func (f Format) Float(src []byte) float64 {
	if f == F64 {
		return math.Float64frombits(binary.LittleEndian.Uint64(src))
	}
	var one [1]float32
	f.Decode(one[:], src)
	return float64(one[0])
}

// Decode fills dst from the numbers at the start of src.
func (f Format) Decode(dst []float32, src []byte) {
	src = src[:len(dst)*f.Size()]
	switch f {
	case F32:
		copy(Bytes(dst), src)
	case F64:
		for i := range dst {
			dst[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(src[8*i:])))
		}
	case F16:
		table := halves()
		for i := range dst {
			dst[i] = table[binary.LittleEndian.Uint16(src[2*i:])]
		}
	case BF16:
		for i := range dst {
			dst[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(src[2*i:])) << 16)
		}
	default:
		size := f.Size()
		for i := range dst {
			dst[i] = float32(f.Int(src[size*i:]))
		}
	}
}

var scratch = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// ReadAt fills dst from the numbers at an offset of r.
func (f Format) ReadAt(dst []float32, r io.ReaderAt, offset int64) error {
	if f == F32 {
		if n, err := r.ReadAt(Bytes(dst), offset); n < 4*len(dst) {
			return err
		}
		return nil
	}
	buf := scratch.Get().(*[128 << 10]byte)
	defer scratch.Put(buf)
	for len(dst) > 0 {
		count := min(len(dst), len(buf)/f.Size())
		n, err := r.ReadAt(buf[:count*f.Size()], offset)
		if n < count*f.Size() {
			return err
		}
		f.Decode(dst[:count], buf[:])
		dst, offset = dst[count:], offset+int64(n)
	}
	return nil
}

var halves = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for h := range table {
		table[h] = float16.Frombits(uint16(h)).Float32() // Arrow's conversion gets subnormal numbers wrong
	}
	return table
})
