package kernel

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"pluralrm/internal/seq"
)

const (
	tileRows   = 6 // most rows of a tile
	tilePanels = 4 // most panels of a tile
)

// What a product does to its sums before it stores them.
const (
	finishPlain = iota
	finishReLU  // negative sums become zero
	finishMask  // sums become zero where mask is not positive
)

// product is the argument of a tile routine, which computes
//
//	c = finish(start + a·b)
//
// for a column of tiles. Each sum is held in a register and takes its terms in
// order. A routine is made for one height and one width of tile, checks no
// bounds, needs no alignment, and leaves its argument as it found it. Strides
// count float32.
type product struct {
	tiles, depth int // both at least 1

	a       []float32 // row-major
	aStride int
	b       []float32 // panels of depth lines
	bStride int
	c       []float32 // row-major
	cStride int

	start       []float32 // may be c; a stride of 0 repeats one row
	startStride int
	finish      int
	mask        []float32
	maskStride  int

	// ahead is fetched into the cache meanwhile, aheadStep bytes for every four
	// terms. It is never read, so the routine may run past its end.
	ahead     []float32
	aheadStep int
}

// outer is the argument of a gradient routine, which computes c = aᵀ·b for a
// column of full-height tiles, under the same rules as a [product].
type outer struct {
	tiles, depth int

	// A tile has tileRows values of a for each term. Terms lie aStride apart, and tiles aTile.
	a              []float32
	aStride, aTile int

	b       []float32 // panels of depth lines
	bStride int
	c       []float32 // panels of tiles*tileRows lines
	cStride int

	ahead       [3][]float32 // panels
	aheadStride int
	aheadStep   int
}

// tiles holds the routines that multiply. product[r-1][p-1] computes tiles of r
// rows and p panels, and outer[p-1] tiles of p panels. The widths go as far as
// the registers allow.
type tiles struct {
	product [tileRows][]func(*product)
	outer   []func(*outer)
	// spin multiplies and adds in spinLanes lanes a round, in registers alone.
	spin      func(rounds int)
	spinLanes int
}

// tier is the set of routines for one instruction set. The vector routines
// take a whole number of cache lines, which may be none.
type tier struct {
	name string
	tiles
	half *halfTier // nil if the CPU has no bf16

	adam        func(w, m, v, g []float32, c adamStep)
	blend       func(dst, src []float32, rate float32)
	add         func(dst, src []float32)
	standardise func(dst, x, centre, inverse, next []float32) (rawSquares, squares float32)
	dropout     func(x []float32, d dropMask)
}

var (
	available = append([]*tier{&portable}, vectorTiers()...) // slowest first
	current   = capped(available, requested)

	requested, simulateBF16 = strings.CutSuffix(os.Getenv("PLURALRM_CPU"), "+bf16")
)

// capped returns the tier of that name, or the fastest one if the CPU has none
// of that name.
func capped(tiers []*tier, name string) *tier {
	for _, t := range tiers {
		if strings.EqualFold(t.name, name) {
			return t
		}
	}
	return tiers[len(tiers)-1]
}

// Tier names the routines in use: "go", "avx2", "avx512" or "neon". They are
// the fastest that the CPU runs, unless the variable PLURALRM_CPU names slower.
func Tier() string { return current.name }

// Tiers lists the tiers that this CPU runs, slowest first.
func Tiers() []string {
	return seq.Map(available, func(t *tier) string { return t.name })
}

// UseTier switches to one of [Tiers] until restore is called. It is for tests:
// no kernel may be running meanwhile.
func UseTier(name string) (restore func()) {
	i := slices.Index(Tiers(), name)
	if i < 0 {
		panic(fmt.Sprintf("kernel: this CPU has no tier %q", name))
	}
	previous := current
	current = available[i]
	return func() { current = previous }
}
