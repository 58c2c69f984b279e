package kernel

import (
	"math/rand/v2"
	"runtime"
	"testing"
)

// The benchmarks use the tier that PLURALRM_CPU allows and, where they are
// threaded, as many threads as -cpu gives.

var timedShapes = []shape{{256, 1024, 4096}, {64, 256, 384}, {64, 160, 768}, {256, 320, 768}, {192, 160, 4096}, {32, 320, 300}, {64, 640, 4096}, {64, 3, 64}, {256, 2, 1024}}

func reportFlops(b *testing.B, perCall int) {
	b.ReportMetric(float64(perCall)*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
}

// BenchmarkPeak multiplies and adds in registers: the ceiling for the rest.
func BenchmarkPeak(b *testing.B) {
	if current.spin == nil {
		b.Skip("only a vector tier has a peak")
	}
	b.Run("f32", func(b *testing.B) { timeSpin(b, &current.tiles, 2) })
	if current.half != nil {
		b.Run("bf16", func(b *testing.B) { timeSpin(b, &current.half.tiles, 4) })
	}
}

func timeSpin(b *testing.B, with *tiles, flopsPerLane int) {
	const rounds = 1 << 16
	team, tasks := NewTeam(runtime.GOMAXPROCS(0)), 64*runtime.GOMAXPROCS(0)
	for b.Loop() {
		team.Run(tasks, func(int) { with.spin(rounds) })
	}
	reportFlops(b, tasks*rounds*with.spinLanes*flopsPerLane)
}

// layer is the operands of a dense layer's operations.
type layer struct {
	*Team
	x, y, dx View
	w, m, v  *Weights
}

// timeLayer times an operation that is worth some products of the layer's size.
func timeLayer(b *testing.B, shapes []shape, products int, operation func(l *layer)) {
	for _, s := range shapes {
		b.Run(s.String(), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 2))
			l := &layer{
				Team: NewTeam(runtime.GOMAXPROCS(0)),
				x:    NewView(s.rows, s.in), y: NewView(s.rows, s.out), dx: NewView(s.rows, s.in),
				w: pack(s.out, s.in, random(rng, s.out*s.in)), m: NewWeights(s.out, s.in), v: NewWeights(s.out, s.in),
			}
			copy(l.x.Data, random(rng, len(l.x.Data)))
			copy(l.y.Data, random(rng, len(l.y.Data)))
			operation(l)
			for b.Loop() {
				operation(l)
			}
			reportFlops(b, products*2*s.rows*s.out*s.in)
		})
	}
}

func (l *layer) forward() { l.Forward(l.y, l.x, l.w, nil, true) }

func (l *layer) update() {
	l.Update(l.w, Running{First: l.m, Second: l.v}, l.y, l.x, AdamW{Rate: 1e-7, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Step: 1000})
}

func BenchmarkForward(b *testing.B) {
	timeLayer(b, append(timedShapes, shape{1, 1024, 4096}, shape{1, 256, 384}), 1, (*layer).forward)
}

func BenchmarkUpdate(b *testing.B) { timeLayer(b, timedShapes, 1, (*layer).update) }

func BenchmarkStep(b *testing.B) {
	timeLayer(b, timedShapes, 2, func(l *layer) {
		l.forward()
		l.update()
	})
}

func BenchmarkBF16(b *testing.B) {
	if current.half == nil {
		b.Skip("this tier has no bf16")
	}
	for name, operation := range map[string]func(*layer){"Forward": (*layer).forward, "Update": (*layer).update} {
		b.Run(name, func(b *testing.B) {
			timeLayer(b, timedShapes[:5], 1, func(l *layer) {
				l.w.UseBF16()
				operation(l)
			})
		})
	}
}

func BenchmarkInputGradient(b *testing.B) {
	timeLayer(b, timedShapes[7:], 1, func(l *layer) { l.InputGradient(l.dx, l.y, l.w, l.x) })
}

func BenchmarkRow(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	x, y, z := random(rng, 4096), random(rng, 4096), random(rng, 4096)
	m, v := make([]float32, 4096), make([]float32, 4096)
	for name, operation := range map[string]func(){
		"Standardise": func() { Standardise(z, x, y, y) },
		"Dropout":     func() { Dropout(z, 0.2, 1) },
		"AdamW":       func() { testStep.Apply(z, m, v, x) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(4 * int64(len(x)))
			for b.Loop() {
				operation()
			}
		})
	}
}
