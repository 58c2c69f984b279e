package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// varianceComponents fits banded ridge regression's variance for each Gram matrix.
// Each target is taken to be Gaussian with the covariance
//
//	K = Σ variance[b]·grams[b] + prompt·(same cluster) + noise·I,
//
// and the variances maximise the evidence: the likelihood of each item given
// only those before it. The prompt's term keeps a block from gaining by telling
// prompts apart. A step multiplies a variance by aᵀGa / tr(K⁻¹G), for a = K⁻¹y
// (the Fellner-Schall update), and random signs estimate the trace.
func varianceComponents(ctx context.Context, team *kernel.Team, grams []kernel.View, cluster []int, targets [][]float64) ([]float64, error) {
	const steps, probes = 10, 15
	// The prior counts as so many degrees of freedom, towards blocks that weigh alike.
	const prior = 0.5
	n, blocks := len(cluster), len(grams)
	same, identity := kernel.NewView(n, n), kernel.NewView(n, n)
	for _, items := range stats.Members(cluster) {
		for _, i := range items {
			identity.Row(i)[i] = 1
			for _, j := range items {
				same.Row(i)[j] = 1
			}
		}
	}
	grams = append(slices.Clip(grams), same, identity)
	variances := append(slices.Repeat([]float64{0.5 / float64(blocks)}, blocks), 0.05, 0.4)

	right := slices.Clone(targets)
	for p := range probes {
		right = append(right, seq.Of(n, func(i int) float64 { return float64(stats.Hash(uint64(p), uint64(i))&2) - 1 }))
	}
	solved, k := newRows(len(right), n), kernel.NewView(n, n)
	for range steps {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		team.Run(n, func(i int) {
			clear(k.Row(i))
			for b, g := range grams {
				blas32.Implementation().Saxpy(n, float32(variances[b]), g.Row(i), 1, k.Row(i), 1)
			}
		})
		conjugateGradients(solved, right, func(v [][]float64) [][]float64 { return multiply(team, k, v) })
		typical := floats.Sum(variances[:blocks]) / float64(blocks)
		for b, g := range grams {
			var fit, freedom float64
			for c, product := range multiply(team, g, solved) {
				if c < len(targets) {
					fit += floats.Dot(product, solved[c]) / float64(len(targets))
				} else {
					freedom += floats.Dot(product, right[c]) / probes
				}
			}
			v := variances[b]
			variances[b] *= max(0.3, min(3, (v*fit+prior*min(1, typical/v))/(v*max(0, freedom)+prior*min(1, v/typical))))
		}
		variances[blocks+1] = max(variances[blocks+1], leastNoise)
	}
	return variances[:blocks], nil
}

// leastNoise keeps the covariance of standardised targets well conditioned.
const leastNoise = 0.03

// multiply returns the product of a square matrix with each vector.
func multiply(team *kernel.Team, m kernel.View, vectors [][]float64) [][]float64 {
	l, y := head.NewLinear(len(vectors), m.Cols), kernel.NewView(m.Rows, len(vectors))
	for c, vector := range vectors {
		for i, v := range vector {
			l.Weight[c*l.In+i] = float32(v)
		}
	}
	team.Forward(y, m, l.Pack(), nil, false)
	products := newRows(len(vectors), m.Rows)
	for i := range m.Rows {
		for c, v := range y.Row(i) {
			products[c][i] = float64(v)
		}
	}
	return products
}

// conjugateGradients improves each x[c] until apply(x)[c] is within a hundredth
// of right[c]. Apply must be linear, symmetric and positive definite in each vector.
func conjugateGradients(x, right [][]float64, apply func([][]float64) [][]float64) {
	const mostSteps, tolerance = 200, 1e-2
	residuals, directions := apply(x), newRows(len(x), len(x[0]))
	for c, r := range residuals {
		copy(directions[c], floats.SubTo(r, right[c], r))
	}
	for step, moved := 0, true; moved && step < mostSteps; step++ {
		moved = false
		for c, product := range apply(directions) {
			r, d := residuals[c], directions[c]
			before := floats.Dot(r, r)
			if before <= tolerance*tolerance*floats.Dot(right[c], right[c]) {
				continue
			}
			length := before / floats.Dot(d, product)
			floats.AddScaled(x[c], length, d)
			floats.AddScaled(r, -length, product)
			floats.AddScaledTo(d, r, floats.Dot(r, r)/before, d)
			moved = true
		}
	}
}
