package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

type shape struct{ rows, out, in int }

func (s shape) String() string { return fmt.Sprintf("D%d_H%d_B%d", s.in, s.out, s.rows) }

// shapes reach every tile routine, every remainder of their loops, and more
// than one block and task in each direction.
func shapes() []shape {
	all := []shape{
		{0, 3, 5}, {1, 1, 1}, {5, narrowLayer + 1, 20}, {64, 3, 64}, {13, 200, 33}, {1, 130, 1100},
		{75, 17, 2*blocks.depth + 5}, {taskRows + 7, 66, 19}, {9, 81, taskInputs + blocks.unit + 1},
		{33, 48, blocks.unit + 7}, {70, 64, 2*blocks.unit + 20},
	}
	for rows := 1; rows <= 2*tileRows+2; rows++ {
		for panels := 1; panels <= tilePanels; panels++ {
			all = append(all, shape{rows, panels*lanes - rows%2*5, panels*lanes - rows%4})
		}
	}
	return all
}

var testStep = AdamW{Rate: 1e-2, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Decay: 0.1, Step: 1}

func eachShape(t *testing.T, test func(t *testing.T, rng *rand.Rand, team *Team, s shape)) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		team := NewTeam(3)
		for _, s := range shapes() {
			t.Run(s.String(), func(t *testing.T) { test(t, rng, team, s) })
		}
	})
}

func TestForwardMatchesFloat64(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, team *Team, s shape) {
		x, y := fenced(t, rng, s.rows, s.in), fenced(t, rng, s.rows, s.out)
		w, bias := random(rng, s.out*s.in), fencedVector(t, rng, s.out)
		sum := func(r, o int) float64 { return dot(s.in, x.Row(r), 1, w[o*s.in:], 1) }
		team.Forward(y, x, pack(s.out, s.in, w), bias, true)
		wantClose(t, "relu", flatten(y), s.out, sumTolerance(s.in), func(r, o int) float64 {
			return max(sum(r, o)+float64(bias[o]), 0)
		})
		team.Forward(y, x, pack(s.out, s.in, w), nil, false)
		wantClose(t, "plain", flatten(y), s.out, sumTolerance(s.in), sum)
	})
}

func TestWeightGradientMatchesFloat64(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, team *Team, s shape) {
		x, dy := fenced(t, rng, s.rows, s.in), fenced(t, rng, s.rows, s.out)
		dw := pack(s.out, s.in, random(rng, s.out*s.in))
		team.WeightGradient(dw, dy, x)
		wantClose(t, "dw", unpack(dw), s.in, sumTolerance(s.rows), func(o, i int) float64 {
			return dot(s.rows, dy.Columns(o, o+1).Data, dy.Stride, x.Columns(i, i+1).Data, x.Stride)
		})
	})
}

func TestInputGradientMatchesFloat64(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, team *Team, s shape) {
		dx, dy, active := fenced(t, rng, s.rows, s.in), fenced(t, rng, s.rows, s.out), fenced(t, rng, s.rows, s.in)
		for r := range s.rows {
			active.Row(r)[rng.IntN(s.in)] = 0
		}
		w := random(rng, s.out*s.in)
		sum := func(r, i int) float64 { return dot(s.out, dy.Row(r), 1, w[i:], s.in) }
		team.InputGradient(dx, dy, pack(s.out, s.in, w), View{})
		wantClose(t, "plain", flatten(dx), s.in, sumTolerance(s.out), sum)
		team.InputGradient(dx, dy, pack(s.out, s.in, w), active)
		wantClose(t, "masked", flatten(dx), s.in, sumTolerance(s.out), func(r, i int) float64 {
			if active.Row(r)[i] <= 0 {
				return 0
			}
			return sum(r, i)
		})
	})
}

func TestUpdateEqualsGradientThenAdamW(t *testing.T) { testUpdate(t, func(*Weights) {}) }

func testUpdate(t *testing.T, prepare func(*Weights)) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, team *Team, s shape) {
		start := random(rng, s.out*s.in)
		w, m, v := pack(s.out, s.in, start), NewWeights(s.out, s.in), NewWeights(s.out, s.in)
		w2, m2, v2, g := pack(s.out, s.in, start), NewWeights(s.out, s.in), NewWeights(s.out, s.in), NewWeights(s.out, s.in)
		average, average2 := pack(s.out, s.in, start), pack(s.out, s.in, start)
		prepare(w)
		prepare(w2)
		prepare(g)
		for opt := testStep; opt.Step <= 2; opt.Step++ {
			x, dy := fenced(t, rng, s.rows, s.in), fenced(t, rng, s.rows, s.out)
			team.Update(w, Running{m, v, average, 0.25}, dy, x, opt)
			team.WeightGradient(g, dy, x)
			opt.ApplyWeights(w2, m2, v2, g)
			average2.Blend(w2, 0.25)
		}
		wantSameBits(t, "w", w.data, w2.data)
		wantSameBits(t, "w in bf16", w.pairs, w2.pairs)
		wantSameBits(t, "average", average.data, average2.data)
		wantSameBits(t, "m", m.data, m2.data)
		wantSameBits(t, "v", v.data, v2.data)
	})
}

// trainStep runs every threaded operation once, and returns all they wrote.
func trainStep(team *Team, s shape) []float32 {
	rng := rand.New(rand.NewPCG(3, 4))
	x := View{Data: random(rng, s.rows*s.in), Rows: s.rows, Cols: s.in, Stride: s.in}
	w, m, v := pack(s.out, s.in, random(rng, s.out*s.in)), NewWeights(s.out, s.in), NewWeights(s.out, s.in)
	y, dx := NewView(s.rows, s.out), NewView(s.rows, s.in)
	team.Forward(y, x, w, random(rng, s.out), true)
	team.InputGradient(dx, y, w, x)
	team.Update(w, Running{First: m, Second: v}, y, x, testStep)
	return slices.Concat(flatten(y), flatten(dx), unpack(w), unpack(m), unpack(v))
}

func TestBlocksFollowTheCachesAndChangeNoBits(t *testing.T) {
	defer func(own blockSizes) { blocks = own }(blocks)
	eachTier(t, func(t *testing.T, _ *rand.Rand) {
		s := shape{14, 70, 1100}
		want := trainStep(NewTeam(2), s)
		for _, cpu := range []struct {
			name          string
			first, second int // kilobytes
			depth, unit   int
		}{
			{"Haswell", 32, 256, 128, 30}, {"Zen 3", 32, 512, 256, 30}, {"Skylake server", 32, 1024, 512, 30},
			{"Zen 5", 48, 1024, 512, 48}, {"Sapphire Rapids", 48, 2048, 1024, 48}, {"unknown", -1, -1, 512, 30},
		} {
			if blocks = blocksFor(cpu.first<<10, cpu.second<<10); blocks.depth != cpu.depth || blocks.unit != cpu.unit {
				t.Errorf("%s gets the blocks %+v", cpu.name, blocks)
			}
			wantSameBits(t, cpu.name, trainStep(NewTeam(2), s), want)
		}
	})
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	eachTier(t, func(t *testing.T, _ *rand.Rand) {
		for _, s := range []shape{{37, 150, 530}, {200, 3, 700}} {
			want := trainStep(NewTeam(1), s)
			for _, threads := range []int{2, 3, 16} {
				wantSameBits(t, fmt.Sprint(s, " on ", threads), trainStep(NewTeam(threads), s), want)
			}
		}
	})
}

func TestVectorTiersAgreeExactly(t *testing.T) {
	var want []float32
	for _, name := range Tiers()[1:] {
		restore := UseTier(name)
		got := trainStep(NewTeam(1), shape{37, 150, 530})
		restore()
		if want != nil {
			wantSameBits(t, name, got, want)
		}
		want = got
	}
}

func TestRowDoesNotDependOnItsBatch(t *testing.T) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		s := shape{29, 70, blocks.depth + 37}
		x, want := fenced(t, rng, s.rows, s.in), NewView(s.rows, s.out)
		w, bias := pack(s.out, s.in, random(rng, s.out*s.in)), random(rng, s.out)
		NewTeam(1).Forward(want, x, w, bias, true)
		var batches sync.WaitGroup // they share w, as scoring does
		got := make([]View, 9)
		for i := range got {
			got[i] = NewView(s.rows, s.out)
			batches.Go(func() {
				team := NewTeam(1)
				for r := 0; r < s.rows; r += i + 1 {
					n := min(i+1, s.rows-r)
					team.Forward(View{got[i].from(r, 0), n, s.out, got[i].Stride}, View{x.from(r, 0), n, s.in, x.Stride}, w, bias, true)
				}
			})
		}
		batches.Wait()
		for i, y := range got {
			wantSameBits(t, fmt.Sprint("batches of ", i+1), flatten(y), flatten(want))
		}
	})
}

func TestReLUKeepsNaN(t *testing.T) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		x, y := NewView(2, 5), NewView(2, lanes)
		x.Row(1)[2] = float32(math.NaN())
		NewTeam(1).Forward(y, x, pack(lanes, 5, random(rng, lanes*5)), nil, true)
		if y.Row(0)[3] != 0 || !math.IsNaN(float64(y.Row(1)[3])) {
			t.Errorf("got %v and %v, want 0 and NaN", y.Row(0)[3], y.Row(1)[3])
		}
	})
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	eachTier(t, func(t *testing.T, _ *rand.Rand) {
		team, s := NewTeam(2), shape{32, 70, 250}
		x, y, dx := NewView(s.rows, s.in), NewView(s.rows, s.out), NewView(s.rows, s.in)
		w, m, v := NewWeights(s.out, s.in), NewWeights(s.out, s.in), NewWeights(s.out, s.in)
		bias, task := make([]float32, s.out), func(int) {}
		// The mean is rounded down, which forgives a member its first task.
		if n := testing.AllocsPerRun(10, func() {
			team.Forward(y, x, w, bias, true)
			team.InputGradient(dx, y, w, x)
			team.WeightGradient(m, y, x)
			team.Update(w, Running{First: m, Second: v}, y, x, testStep)
			team.Run(4, task)
			ColumnSums(bias, y)
			Dropout(bias, 0.5, 1)
			Standardise(bias, bias, bias, bias)
			testStep.Apply(bias, bias, bias, bias)
			m.Blend(w, 0.5)
		}); n != 0 {
			t.Errorf("%v allocations a step", n)
		}
	})
}

func TestWrongShapesPanic(t *testing.T) {
	team, w, x, y := NewTeam(1), NewWeights(3, 5), NewView(2, 5), NewView(2, 3)
	short := View{Data: x.Data[:9], Rows: 2, Cols: 5, Stride: 5}
	for name, call := range map[string]func(){
		"short data":  func() { team.Forward(y, short, w, nil, false) },
		"output rows": func() { team.Forward(y.Top(1), x, w, nil, false) },
		"bias":        func() { team.Forward(y, x, w, make([]float32, 2), false) },
		"gradient":    func() { team.WeightGradient(w, x, y) },
		"moments":     func() { team.Update(w, Running{First: w, Second: NewWeights(3, 6)}, y, x, testStep) },
		"step zero":   func() { AdamW{}.Apply(nil, nil, nil, nil) },
		"mask":        func() { team.InputGradient(x, y, w, y) },
		"set":         func() { w.Set(make([]float32, 14)) },
		"top":         func() { x.Top(3) },
		"columns":     func() { x.Columns(2, 6) },
		"rate":        func() { Dropout(x.Data, 1, 0) },
		"tier":        func() { UseTier("mmx") },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if message, _ := recover().(string); message == "" {
					t.Error("no panic with a message")
				}
			}()
			call()
		})
	}
}
