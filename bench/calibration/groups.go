package main

import (
	"context"
	"math/rand/v2"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
)

// designs are the panels that every claim about groups is tried on.
func designs() []world {
	return []world{
		{design: "dense", groups: 2, size: 3, items: 120},
		{design: "dense", groups: 4, size: 3, items: 120},
		{design: "dense", groups: 2, size: 10, items: 120},
		{design: "dense", groups: 3, size: 30, items: 80},
		{design: "dense", groups: 2, size: 300, items: 40},
		{design: "sparse", groups: 4, size: 3, items: 200},
		{design: "sparse", groups: 2, size: 30, items: 300},
		{design: "sparse", groups: 2, size: 300, items: 800},
		{design: "quota", groups: 3, size: 30, items: 300},
		{design: "batches", groups: 2, size: 60, items: 400},
	}
}

// with returns each design under each change.
func with(changes ...func(*world)) (worlds []world) {
	for _, design := range designs() {
		for _, change := range changes {
			w := design
			change(&w)
			worlds = append(worlds, w)
		}
	}
	return worlds
}

func alike(*world)         {}
func offsets(w *world)     { w.offset = 0.4 }
func sides(w *world)       { w.side = 0.4 }
func binary(w *world)      { w.binary = true }
func noisy(w *world)       { w.noisy = true }
func farSides(w *world)    { w.side = 1 }
func binaryApart(w *world) { w.binary, w.offset, w.side = true, 0.3, 0.3 }

func tryShares(w world) func(*rand.Rand, *tally) {
	truth := w.truth()
	return func(rng *rand.Rand, t *tally) {
		random, fixed, err := agreement.NewPanel(w.draw(rng, rng).set()).GroupShares(context.Background())
		t.covers("between_group_share", must(random, err).Share, truth.random)
		t.covers("fixed_group_share", fixed.Share, truth.fixed)
		t.finds("between_group_share above zero", random.Share.Low > 0, w.null())
	}
}

func tryTraits(w world) func(*rand.Rand, *tally) {
	truth := w.truth()
	return func(rng *rand.Rand, t *tally) {
		c := must(agreement.NewPanel(w.draw(rng, rng).set()).Contrast(context.Background(), nil, 199))
		t.covers("trait: offset_share", c.Offset.Share, truth.offset)
		t.covers("trait: item_share", c.Item.Share, truth.item)
		t.finds("trait: offset_p", c.Offset.P <= 0.05, w.offset == 0)
		t.finds("trait: item_p", c.Item.P <= 0.05, w.side == 0)
		t.finds("trait: p", c.P <= 0.05, w.null())
	}
}

// tryNumbers makes the trait a number, of which each group is a range.
func tryNumbers(w world) func(*rand.Rand, *tally) {
	return func(rng *rand.Rand, t *tally) {
		p := agreement.NewPanel(w.draw(rng, rng).set())
		numbers := make([]float64, len(p.Group))
		for person, g := range p.Group {
			numbers[person] = w.place(int(g)) + rng.Float64() - 0.5
		}
		c := must(p.Contrast(context.Background(), numbers, 199))
		t.finds("numeric trait: p", c.P <= 0.05, w.null())
	}
}

// tryPrompts counts the prompts of inspect -o, and the runs with any discovery.
func tryPrompts(w world) func(*rand.Rand, *tally) {
	return func(rng *rand.Rand, t *tally) {
		p := w.draw(rng, rng)
		set, discovered := p.set(), false
		for _, g := range must(agreement.Gaps(context.Background(), set)) {
			if g.Reason != "" {
				continue
			}
			t.finds("prompt: p", g.P <= 0.05, w.null())
			i := seq.Where(set.Len(), func(i int) bool { return set.ID(i) == g.ID })[0]
			high, _ := w.expect(slices.Index(set.Groups(), g.Highest), p.mean[i], p.v[i])
			low, _ := w.expect(slices.Index(set.Groups(), g.Lowest), p.mean[i], p.v[i])
			t.covers("prompt: gap", g.Gap, high-low)
			discovered = discovered || g.Q <= 0.05
		}
		t.finds("prompt: any q", discovered, w.null())
	}
}
