package main

import (
	"fmt"
	"strings"
)

const (
	tileRows   = 6
	tilePanels = 4
	unroll     = 4 // terms for each turn of a tile's loop
)

// The general registers of the tile routines.
const (
	rArgs    reg = iota
	rA           // row 0 of a
	rA3          // row 3 of a
	rAStride     // in bytes, as are all strides here
	rB           // panel 0 of b
	rB2          // panel 2 of b
	rBStride
	rDepth // terms left
	rAhead
	rAheadStep
	rTile    // tiles done
	rPointer // for loading and storing sums
	rStride
	rTemp
)

// tile is a block of sums that stays in registers, from vector 0 upwards.
type tile struct {
	generator
	rows, panels int
}

func (t tile) columns() int { return t.panels * t.vectorsPerLine() }

func (t tile) cell(row, column int) vec { return vec(row*t.columns() + column) }

func (t tile) spare(i int) vec { return vec(t.rows*t.columns() + i) }

// fits reports whether a tile leaves registers for the shorter of its two
// operands and for a vector of the other.
func (t tile) fits() bool { return int(t.spare(min(t.rows, t.columns()))) < t.registers() }

// widest returns the most panels worth making tiles for. Three would split the
// usual four unevenly.
func (g generator) widest(rows int) int {
	panels := tilePanels
	for !(tile{g, rows, panels}).fits() {
		panels /= 2
	}
	return panels
}

// tiles writes every tile routine, and returns their table.
func (g generator) tiles() string {
	var table strings.Builder
	table.WriteString("tiles{\nproduct: [tileRows][]func(*product){\n")
	for rows := 1; rows <= tileRows; rows++ {
		fmt.Fprintf(&table, "{%s},\n", g.everyWidth(rows, tile.product))
	}
	fmt.Fprintf(&table, "},\nouter: []func(*outer){%s},\n", g.everyWidth(tileRows, tile.outer))
	fmt.Fprintf(&table, "spin: %s,\nspinLanes: %d,\n}", g.spin(), g.lanes()*g.spinSums())
	return table.String()
}

func (g generator) everyWidth(rows int, routine func(tile) string) string {
	var names []string
	for panels := 1; panels <= g.widest(rows); panels++ {
		names = append(names, routine(tile{g, rows, panels}))
	}
	return strings.Join(names, ", ")
}

// field names a field of the routine's argument.
func (t tile) field(name string) string { return fmt.Sprintf("%s(%s)", name, t.name(rArgs)) }

func (t tile) setStride(dst reg, field string) {
	t.set(dst, t.field(field))
	t.shiftLeft(dst, 2)
}

// line returns where a panel's line starts, given pointers to panels 0 and 2.
func line(panel0, panel2, stride reg, panel, offset int) address {
	if panel == 3 {
		return address{panel2, stride, 1, offset}
	}
	return address{panel0, stride, panel, offset}
}

// term adds the k-th term after the current one to every sum.
func (t tile) term(k int, a func(row, k int) address) {
	loadA := func(dst vec, row int) { t.loadFactor(dst, a(row, k)) }
	loadB := func(dst vec, column int) {
		offset := k*lineBytes + column%t.vectorsPerLine()*t.vectorBytes()
		t.load(dst, line(rB, rB2, rBStride, column/t.vectorsPerLine(), offset))
	}
	// The shorter operand is held; the other streams through what is left.
	held, streamed, loadHeld, loadStreamed := t.columns(), t.rows, loadB, loadA
	multiply := func(h, s int, v vec) { t.multiplyAddFactor(t.cell(s, h), t.spare(h), v) }
	if t.rows < t.columns() {
		held, streamed, loadHeld, loadStreamed = streamed, held, loadA, loadB
		multiply = func(h, s int, v vec) { t.multiplyAddFactor(t.cell(h, s), v, t.spare(h)) }
	}
	for h := range held {
		loadHeld(t.spare(h), h)
	}
	for s := range streamed {
		v := t.spare(held + s%(t.registers()-int(t.spare(held))))
		loadStreamed(v, s)
		for h := range held {
			multiply(h, s, v)
		}
	}
}

// terms adds rDepth terms to the sums. a addresses the left operand, and step
// moves its pointers after term k of a turn of n. In a full turn of the loop,
// after writes other work to follow term k.
func (t tile) terms(a func(row, k int) address, step func(k, n int), after func(k int)) {
	bPointers := []reg{rB}
	if t.panels > 3 {
		t.sum(rB2, rB, rBStride)
		t.sum(rB2, rB2, rBStride)
		bPointers = append(bPointers, rB2)
	}
	for _, n := range []int{unroll, 1} {
		t.countDown(rDepth, n, func() {
			for k := range n {
				t.term(k, a)
				if n == unroll {
					after(k)
				}
				step(k, n)
			}
			for _, r := range bPointers {
				t.advance(r, n*lineBytes)
			}
		})
	}
}

// fetchPanels prefetches one line from each of the tile's panels.
func (t tile) fetchPanels(from, stride reg) {
	if t.panels > 3 {
		t.sum(rTemp, from, stride)
		t.sum(rTemp, rTemp, stride)
	}
	for panel := range t.panels {
		t.prefetch(line(from, rTemp, stride, panel, 0))
	}
}

// start begins a routine whose argument has that type.
func (t tile) start(name, argument string) string {
	name = t.begin(fmt.Sprintf("%s%dx%d", name, t.rows, t.panels*lineFloats), "(p *"+argument+")", 8)
	t.set(rArgs, "p+0(FP)")
	t.setStride(rBStride, argument+"_bStride")
	return name
}

// eachTile repeats body for as many tiles as the field says.
func (t tile) eachTile(count string, body func()) {
	t.set(rTile, "$0")
	t.place("tile")
	body()
	t.advance(rTile, 1)
	t.set(rTemp, t.field(count))
	t.subtract(rTemp, rTile)
	t.jumpIf(rTemp, "GE", 1, "tile")
	t.ret()
}

// firstRow points dst at the current tile's part of a row-major operand.
func (t tile) firstRow(dst, stride reg, operand string) {
	t.setStride(stride, operand+"Stride")
	t.set(rTemp, fmt.Sprint("$", t.rows))
	t.scale(rTemp, rTile)
	t.scale(rTemp, stride)
	t.set(dst, t.field(operand))
	t.sum(dst, dst, rTemp)
}

// eachCell visits every sum, with its place in a row-major operand.
func (t tile) eachCell(operand string, visit func(sum vec, place address)) {
	t.firstRow(rPointer, rStride, operand)
	for row := range t.rows {
		if row > 0 {
			t.sum(rPointer, rPointer, rStride)
		}
		for column := range t.columns() {
			visit(t.cell(row, column), at(rPointer, column*t.vectorBytes()))
		}
	}
}

// product writes the routine that type product describes.
func (t tile) product() string {
	name := t.start("Product", "product")
	t.set(rAhead, t.field("product_ahead"))
	t.set(rAheadStep, t.field("product_aheadStep"))
	t.eachTile("product_tiles", func() {
		t.eachCell("product_start", t.load)
		t.firstRow(rA, rAStride, "product_a")
		aPointers := []reg{rA}
		if t.rows > 3 {
			t.skipRows(rA3, rA)
			aPointers = append(aPointers, rA3)
		}
		t.set(rB, t.field("product_b"))
		t.set(rDepth, t.field("product_depth"))
		a := func(row, k int) address { return address{aPointers[row/3], rAStride, row % 3, 4 * k} }
		// A wide tile is the only one to read its rows of a, so they are not yet
		// in the cache. It has the time to fetch those of the next tile.
		fetchRows := t.rows == tileRows && t.panels > 2
		if fetchRows {
			t.skipRows(rPointer, rA3)
			t.skipRows(rStride, rPointer)
			aPointers = append(aPointers, rPointer, rStride)
		}
		step := func(k, n int) {
			for _, r := range aPointers {
				if k == n-1 {
					t.advance(r, 4*n)
				}
			}
		}
		t.terms(a, step, func(k int) {
			if k == 1 {
				t.fetchPanels(rAhead, rBStride)
				t.sum(rAhead, rAhead, rAheadStep)
			} else if k > 1 && fetchRows {
				for row := range 3 {
					t.prefetch(a(3*k+row, 0))
				}
			}
		})
		t.finish()
		t.eachCell("product_c", func(sum vec, place address) { t.store(place, sum) })
	})
	return name
}

// skipRows points dst three rows of a below src.
func (t tile) skipRows(dst, src reg) {
	t.sum(dst, src, rAStride)
	t.sum(dst, dst, rAStride)
	t.sum(dst, dst, rAStride)
}

func (t tile) finish() {
	const plain, relu = 0, 1 // as finishPlain and finishReLU
	zero, mask := t.spare(0), t.spare(1)
	t.set(rTemp, t.field("product_finish"))
	t.jumpIf(rTemp, "EQ", plain, "store")
	t.zero(zero)
	t.jumpIf(rTemp, "NE", relu, "mask")
	for sum := range t.spare(0) {
		t.apply(maximum, sum, sum, zero)
	}
	t.jump("store")
	t.place("mask")
	t.eachCell("product_mask", func(sum vec, place address) {
		t.load(mask, place)
		t.keepAbove(sum, mask, zero, mask)
	})
	t.place("store")
}

// outer writes the routine that type outer describes.
func (t tile) outer() string {
	ahead := []reg{rAhead, rA3, rAStride}
	name := t.start("Outer", "outer")
	for i, r := range ahead {
		t.set(r, t.field(fmt.Sprintf("(outer_ahead+%d)", 24*i)))
	}
	t.set(rAheadStep, t.field("outer_aheadStep"))
	t.eachTile("outer_tiles", func() {
		for sum := range t.spare(0) {
			t.zero(sum)
		}
		t.set(rB, t.field("outer_b"))
		t.set(rDepth, t.field("outer_depth"))
		t.setStride(rStride, "outer_aheadStride")
		t.setStride(rTemp, "outer_aTile")
		t.scale(rTemp, rTile)
		t.set(rA, t.field("outer_a"))
		t.sum(rA, rA, rTemp)
		t.setStride(rPointer, "outer_aStride")
		a := func(row, _ int) address { return at(rA, 4*row) }
		t.terms(a, func(int, int) { t.sum(rA, rA, rPointer) }, func(k int) {
			if k < len(ahead) {
				t.fetchPanels(ahead[k], rStride)
				t.sum(ahead[k], ahead[k], rAheadStep)
			}
		})
		t.setStride(rStride, "outer_cStride")
		t.set(rPointer, fmt.Sprint("$", t.rows*lineBytes))
		t.scale(rPointer, rTile)
		t.set(rTemp, t.field("outer_c"))
		t.sum(rTemp, rTemp, rPointer)
		for column := range t.columns() {
			part := column % t.vectorsPerLine()
			if column > 0 && part == 0 {
				t.sum(rTemp, rTemp, rStride)
			}
			for row := range t.rows {
				t.store(at(rTemp, row*lineBytes+part*t.vectorBytes()), t.cell(row, column))
			}
		}
	})
	return name
}
