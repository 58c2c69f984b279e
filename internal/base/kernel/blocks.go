package kernel

// Block sizes. The products keep a group's weights for blockDepth inputs, and
// blockRows rows of those inputs, in the second-level cache.
const (
	taskRows   = 44 * tileRows // most rows of a task of Forward
	blockRows  = 8 * tileRows
	blockDepth = 512
	taskInputs = 128 * tileRows // most inputs of a task of the weight gradient
	unitInputs = 8 * tileRows   // inputs whose gradient is held at once
)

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
