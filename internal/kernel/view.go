// Package kernel holds the arithmetic of a dense layer: its product, its
// gradients and AdamW, threaded, over vector assembly chosen at run time.
//
// It has three levels. The methods of [Team] cut an operation into blocks and
// pack operands. A [tier] holds one instruction set's routines. The routines
// are written by the program in _gen, and each has a portable twin in Go.
//
// Every output is one running sum taken in index order, however the work is
// cut. So within a tier a result depends neither on the number of threads nor,
// for a row of [Team.Forward], on the other rows of its batch.
//
// Operands of the wrong shape are a programming error, and panic.
package kernel

//go:generate go run -C _gen . -out ..

import (
	"fmt"
	"unsafe"
)

// lanes is the number of float32 in a cache line, and of outputs in a panel.
const lanes = 16

// View is a row-major matrix over memory that it may share with other views.
// Row i starts at Data[i*Stride].
type View struct {
	Data               []float32
	Rows, Cols, Stride int
}

// NewView returns a matrix of zeros. Unless it is narrower than a cache line,
// each row starts on one, and Stride may exceed Cols.
func NewView(rows, cols int) View {
	stride := cols
	if cols >= lanes {
		stride = spread(cols)
	}
	return View{Data: aligned(rows * stride), Rows: rows, Cols: cols, Stride: stride}
}

// Row returns row i, without its padding.
func (v View) Row(i int) []float32 {
	start := i * v.Stride
	return v.Data[start : start+v.Cols : start+v.Cols]
}

// Top returns a view of the first rows.
func (v View) Top(rows int) View {
	if rows < 0 || rows > v.Rows {
		panic(fmt.Sprintf("kernel: top %d of %d rows", rows, v.Rows))
	}
	v.Rows = rows
	return v
}

// Band returns a view of rows lo to hi-1.
func (v View) Band(lo, hi int) View {
	v = v.Top(hi)
	v.Data = v.Data[min(lo*v.Stride, len(v.Data)):]
	return v.Top(hi - lo)
}

// Columns returns a view of columns lo to hi-1.
func (v View) Columns(lo, hi int) View {
	if lo < 0 || hi < lo || hi > v.Cols {
		panic(fmt.Sprintf("kernel: columns %d to %d of %d", lo, hi, v.Cols))
	}
	v.Data, v.Cols = v.Data[min(lo, len(v.Data)):], hi-lo
	return v
}

// from returns the memory that starts at an element.
func (v View) from(row, col int) []float32 { return v.Data[row*v.Stride+col:] }

// mustBe panics unless v has the shape and the memory for it. The assembly
// checks no bounds, so every operand passes through here.
func (v View) mustBe(name string, rows, cols int) {
	if v.Rows != rows || v.Cols != cols {
		panic(fmt.Sprintf("kernel: %s is %dx%d, want %dx%d", name, v.Rows, v.Cols, rows, cols))
	}
	if rows < 0 || v.Stride < cols || rows > 0 && len(v.Data) < (rows-1)*v.Stride+cols {
		panic(fmt.Sprintf("kernel: %s, %dx%d with stride %d, does not fit its %d values",
			name, rows, cols, v.Stride, len(v.Data)))
	}
}

// spread rounds a stride up to an odd number of cache lines, so that
// successive rows fall in different cache sets.
func spread(n int) int { return (ceilDiv(n, lanes) | 1) * lanes }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// Zeros returns n zeros that are about to be filled. Where they are many, another
// thread has the system ready their pages meanwhile, and huge ones if it can.
func Zeros(n int) []float32 {
	zeros := aligned(n)
	go populate(zeros)
	return zeros
}

// aligned returns n zeros that start on a cache line.
func aligned(n int) []float32 {
	buf := make([]float32, n+lanes)
	preferHugePages(buf)
	skip := int(-uintptr(unsafe.Pointer(&buf[0])) / 4 % lanes)
	return buf[skip : skip+n : skip+n]
}

// grow returns n aligned values of scratch, reusing buf if it is big enough.
func grow(buf []float32, n int) []float32 {
	if cap(buf) < n {
		return aligned(n)
	}
	return buf[:n]
}
