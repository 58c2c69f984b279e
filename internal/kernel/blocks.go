package kernel

import "github.com/klauspost/cpuid/v2"

const (
	taskRows   = 44 * tileRows // most rows of a task of Forward
	blockRows  = 8 * tileRows
	taskInputs = 128 * tileRows // most inputs of a task of the weight gradient
)

// blockSizes are those that follow a core's caches. No result depends on them.
type blockSizes struct {
	// depth is how many inputs Forward takes at once. A group's weights for
	// them and for the next, with blockRows rows, fill about a third of the second level.
	depth int
	// unit is how many inputs' gradient Update holds at once. With the weights
	// and moments that it meets, it fills the first level.
	unit int
	// resident is the most weights that each thread may read again and again.
	resident int
}

var blocks = blocksFor(cpuid.CPU.Cache.L1D, cpuid.CPU.Cache.L2)

// blocksFor takes sizes in bytes. A CPU that does not tell them gets those of a common server.
func blocksFor(first, second int) blockSizes {
	if first <= 0 || second <= 0 {
		first, second = 32<<10, 1<<20
	}
	const groupBytes = 4 * lanes * tilePanels // of one input
	return blockSizes{
		depth:    min(1024, max(128, second/8/groupBytes)),
		unit:     min(16, max(4, first/4/groupBytes/tileRows)) * tileRows,
		resident: second / 2,
	}
}

// Resident reports whether w is small enough for each thread to read all of it,
// from its own cache and the nearer part of the shared one.
func (w *Weights) Resident() bool { return len(w.data) < blocks.resident }

// grid cuts a matrix of panels by rows into tasks: groups of panels, each cut
// into bands of whole tiles. A group's tasks are consecutive, so a thread
// meets the same outputs in every operation on a layer.
type grid struct {
	panels, groups int
	rows, bands    int
}

func newGrid(panels, rows, mostRows, threads int) grid {
	g := grid{panels: panels, groups: ceilDiv(panels, tilePanels), rows: rows, bands: ceilDiv(rows, mostRows)}
	if g.groups >= threads {
		g.groups = min(roundUp(g.groups, threads), panels)
	} else {
		g.bands = min(max(g.bands, ceilDiv(threads, g.groups)), ceilDiv(rows, tileRows))
	}
	return g
}

func (g grid) tasks() int { return g.groups * g.bands }

// span is the half-open range from lo to hi.
type span struct{ lo, hi int }

func (s span) len() int { return s.hi - s.lo }

// share returns one of parts nearly equal pieces of the range from 0 to n.
func share(n, part, parts int) span { return span{part * n / parts, (part + 1) * n / parts} }

// cell returns a task's panels and rows.
func (g grid) cell(task int) (panels, rows span) {
	tiles := share(ceilDiv(g.rows, tileRows), task%g.bands, g.bands)
	return share(g.panels, task/g.bands, g.groups), span{tiles.lo * tileRows, min(tiles.hi*tileRows, g.rows)}
}

// fetchStep returns the aheadStep at which a routine fetches that many cache
// lines in the course of that many terms, or as many as it can.
func fetchStep(lines, terms int) int {
	const lineBytes, termsPerStep = 4 * lanes, 4
	return min(ceilDiv(lines*lineBytes*termsPerStep, terms), lineBytes)
}

// multiply computes the product all, of any number of rows and panels, by
// covering it with the tier's tiles. all.ahead, if any, is panels laid out like
// all.b.
func (s *scratch) multiply(with *tiles, all *product, rows, panels int) {
	p := &s.product
	*p = *all
	for row := 0; row < rows; {
		height := min(tileRows, rows-row)
		p.tiles = (rows - row) / height
		if left := (rows - row) % height; left == 1 || left == 2 {
			// So low a tile would wait on its own sums: share with the one before.
			if p.tiles--; p.tiles == 0 {
				height, p.tiles = 4, (rows-row)/4
			}
		}
		routines := with.product[height-1]
		p.a = all.a[row*all.aStride:]
		for panel := 0; panel < panels; panel += len(routines) {
			p.b = all.b[panel*all.bStride:]
			p.c = all.c[row*all.cStride+panel*lanes:]
			p.start = all.start[row*all.startStride+panel*lanes:]
			if all.finish == finishMask {
				p.mask = all.mask[row*all.maskStride+panel*lanes:]
			}
			p.ahead = all.ahead[min(panel*all.bStride, len(all.ahead)):]
			routines[min(len(routines), panels-panel)-1](p)
		}
		row += p.tiles * height
	}
}
