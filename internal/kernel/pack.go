package kernel

import "unsafe"

// packColumns is how many columns are packed at once: whole tiles, and whole panels.
const packColumns = 96

// narrowLayer is the most outputs for which packing x costs more than it saves.
const narrowLayer = 512

// packJob copies a batch into the order in which the gradient routines read
// it, padded with zeros to whole tiles and panels.
type packJob struct {
	dy, x    View
	bf16     bool
	parts    int
	depth    int // rows of the batch, or pairs of them; at least one
	inPlace  int // columns of x that are read where they are; xTiles has the rest
	xTiles   []float32
	dyPanels []float32
	dyStride int
}

func (t *Team) pack(dy, x View, bf16 bool, threads int) *packJob {
	j := &t.packing
	j.dy, j.x, j.bf16, j.parts, j.depth, j.inPlace = dy, x, bf16, threads, max(x.Rows, 1), 0
	if bf16 {
		j.depth = ceilDiv(j.depth, 2)
	} else if dy.Cols <= narrowLayer && x.Rows > 0 {
		j.inPlace = x.Cols / tileRows * tileRows
	}
	j.dyStride = spread(j.depth * lanes)
	j.xTiles = grow(j.xTiles, roundUp(x.Cols-j.inPlace, tileRows)*j.depth)
	j.dyPanels = grow(j.dyPanels, ceilDiv(dy.Cols, lanes)*j.dyStride)
	if x.Rows == 0 {
		clear(j.xTiles)
		clear(j.dyPanels)
		return j
	}
	t.run(j, threads, threads)
	return j
}

// point sets p to as many tiles of the inputs, from the first on, as lie alike.
func (j *packJob) point(p *outer, inputs span) {
	if inputs.lo < j.inPlace {
		p.tiles, p.a, p.aStride, p.aTile = (min(inputs.hi, j.inPlace)-inputs.lo)/tileRows, j.x.Data[inputs.lo:], j.x.Stride, tileRows
		return
	}
	p.tiles, p.a, p.aStride, p.aTile = inputs.len()/tileRows, j.xTiles[(inputs.lo-j.inPlace)*j.depth:], tileRows, tileRows*j.depth
}

func (j *packJob) do(part int, s *scratch) {
	j.strips(j.xTiles, tileRows*j.depth, j.x.Columns(j.inPlace, j.x.Cols), tileRows, part, s)
	j.strips(j.dyPanels, j.dyStride, j.dy, lanes, part, s)
}

// strips cuts one part of src into strips of width columns, and stores each
// row-major, stride apart.
func (j *packJob) strips(dst []float32, stride int, src View, width, part int, s *scratch) {
	strips := share(ceilDiv(src.Cols, width), part, j.parts)
	end := min(strips.hi*width, src.Cols)
	for first := strips.lo * width; first < end; first += packColumns {
		piece := src.Columns(first, min(first+packColumns, end))
		if j.bf16 {
			piece = s.pairRows(piece)
		}
		for col := 0; col < piece.Cols; col += width {
			strip := dst[(first+col)/width*stride:][:piece.Rows*width]
			switch {
			case col+width > piece.Cols:
				packEdge(strip, piece.Columns(col, piece.Cols), width)
			case width == tileRows:
				packTile(strip, piece.Data[col:], piece.Stride)
			default:
				packPanel(strip, piece.Data[col:], piece.Stride)
			}
		}
	}
}

// packTile and packPanel move words, which stay in registers. Assigning an array
// would call memmove for every row.
func packTile(dst, src []float32, stride int) {
	for at := 0; len(dst) >= tileRows; at, dst = at+stride, dst[tileRows:] {
		to, from := (*[3]uint64)(unsafe.Pointer(&dst[0])), (*[3]uint64)(unsafe.Pointer((*[tileRows]float32)(src[at:at+tileRows])))
		to[0], to[1], to[2] = from[0], from[1], from[2]
	}
}

func packPanel(dst, src []float32, stride int) {
	for at := 0; len(dst) >= lanes; at, dst = at+stride, dst[lanes:] {
		to, from := (*[8]uint64)(unsafe.Pointer(&dst[0])), (*[8]uint64)(unsafe.Pointer((*[lanes]float32)(src[at:at+lanes])))
		to[0], to[1], to[2], to[3] = from[0], from[1], from[2], from[3]
		to[4], to[5], to[6], to[7] = from[4], from[5], from[6], from[7]
	}
}

func packEdge(dst []float32, src View, width int) {
	clear(dst)
	for r := range src.Rows {
		for i, value := range src.Data[r*src.Stride:][:src.Cols] {
			dst[r*width+i] = value
		}
	}
}
