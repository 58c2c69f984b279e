package kernel

import "fmt"

// Weights is the out x in matrix of a dense layer, or a gradient or a moment
// of one, in the layout that the products read. Any number of teams may run
// [Team.Forward] on it at once.
type Weights struct {
	out, in int
	// data is a sequence of panels, stride apart. A panel holds 16 outputs:
	// one cache line for each input. Inputs are padded to whole tiles.
	data   []float32
	stride int
	// pairs is a copy of data in bf16, laid out alike, after UseBF16.
	pairs      []float32
	pairStride int
}

// NewWeights returns an out x in matrix of zeros.
func NewWeights(out, in int) *Weights {
	if out < 1 || in < 1 {
		panic(fmt.Sprintf("kernel: weights of shape %dx%d", out, in))
	}
	stride := spread(roundUp(in, tileRows) * lanes)
	return &Weights{out: out, in: in, stride: stride, data: aligned(ceilDiv(out, lanes) * stride)}
}

// Shape returns the numbers of outputs and inputs.
func (w *Weights) Shape() (out, in int) { return w.out, w.in }

// Set copies the matrix from PyTorch's nn.Linear layout.
func (w *Weights) Set(rowMajor []float32) {
	w.eachPiece(rowMajor, func(row, packed []float32) {
		for i, value := range row {
			packed[i*lanes] = value
		}
	})
	w.changed()
}

// Get copies the matrix to PyTorch's nn.Linear layout.
func (w *Weights) Get(rowMajor []float32) {
	w.eachPiece(rowMajor, func(row, packed []float32) {
		for i := range row {
			row[i] = packed[i*lanes]
		}
	})
}

// eachPiece pairs pieces of rows with their places in w, in an order that keeps
// the lines of a panel in the first-level cache until all their lanes are done.
func (w *Weights) eachPiece(rowMajor []float32, visit func(row, packed []float32)) {
	const piece = 256
	sameLength(w.out*w.in, rowMajor)
	for first := 0; first < w.out; first += lanes {
		for in := 0; in < w.in; in += piece {
			for o := first; o < min(first+lanes, w.out); o++ {
				visit(rowMajor[o*w.in:][in:min(in+piece, w.in)], w.output(o)[in*lanes:])
			}
		}
	}
}

// Blend moves w towards src: w += rate * (src - w).
func (w *Weights) Blend(src *Weights, rate float32) {
	w.mustMatch(src)
	current.blend(w.data, src.data, rate)
	w.changed()
}

func (w *Weights) panels() int { return ceilDiv(w.out, lanes) }

// from returns the memory that starts at an input's line of a panel.
func (w *Weights) from(panel, input int) []float32 { return w.data[panel*w.stride+input*lanes:] }

// run is some inputs of a panel: a contiguous part of the weights.
type run struct {
	panel int
	span
}

func (w *Weights) part(r run) []float32 { return w.from(r.panel, r.lo)[:r.len()*lanes] }

// output returns the weights of one output, which lie lanes apart.
func (w *Weights) output(o int) []float32 { return w.from(o/lanes, 0)[o%lanes:] }

func (w *Weights) mustMatch(others ...*Weights) {
	for _, other := range others {
		if other.out != w.out || other.in != w.in {
			panic(fmt.Sprintf("kernel: weights are %dx%d, want %dx%d", other.out, other.in, w.out, w.in))
		}
	}
}

func sameLength(n int, vectors ...[]float32) {
	for _, v := range vectors {
		if len(v) != n {
			panic(fmt.Sprintf("kernel: %d values, want %d", len(v), n))
		}
	}
}
