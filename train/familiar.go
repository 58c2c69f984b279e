package train

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// fitFamiliar finds the leading principal components on some prompts, and on
// the others how far a new embedding of the same kind may be expected to stray.
func fitFamiliar(in inputs, byItem bool, seed uint64) (head.Linear, head.Familiar, error) {
	f, set, rows := in.standardised(), in.training.set, in.ordinary
	var fit, check []int
	for j, i := range rows {
		first := set.Place(i, seed+2) < 0.5
		if byItem {
			first = j%2 == 0
		}
		if first {
			fit = append(fit, i)
		} else {
			check = append(check, i)
		}
	}
	if len(check) < len(rows)/4 || len(check) == 0 {
		fit, check = nil, rows
	}
	basis, err := principalComponents(f, set, stats.Spaced(fit, 768), min(16, set.Dim()/4))
	if err != nil {
		return basis, head.Familiar{}, err
	}
	check = stats.Spaced(check, 1536)
	x, err := gatherRows(set, check)
	if err != nil {
		return basis, head.Familiar{}, err
	}
	raw, standard := make([]float32, x.Rows), make([]float32, x.Rows)
	for i := range x.Rows {
		raw[i], standard[i] = kernel.Standardise(x.Row(i), x.Row(i), f.input.Centre, f.inverse)
	}
	prompts := len(check)
	if !byItem {
		prompts = leaveOwnPromptOut(x, standard, set, rows, check)
	}
	coordinates := kernel.NewView(x.Rows, max(1, basis.Out))
	if basis.Out > 0 {
		f.team.Forward(coordinates, x, basis.Pack(), nil, false)
	}
	var length, distance, residual, share []float64
	for i := range x.Rows {
		s := head.NewSignature(raw[i], standard[i], coordinates.Row(i))
		length, distance = append(length, s.Length), append(distance, s.Distance)
		residual, share = append(residual, s.Residual), append(share, s.Share)
	}
	// A sample shows little of its tails, and a small one less.
	margin := 1.2 + 8/float64(x.Rows)
	high := func(x []float64) float64 { return min(margin*stats.Quantile(x, 0.995), math.MaxFloat32) }
	// Another backbone's unit vectors are no longer than ours, but the basis spans
	// less of them. A share has no long tail, so a large sample bounds it closely.
	widest := slices.Max(share)
	widest = min(high(share), widest+(widest-stats.Quantile(share, 0.5))*(0.03+20/float64(x.Rows)+2/float64(prompts)))
	return basis, head.Familiar{
		MinLength: min(stats.Quantile(length, 0.002)/(margin*margin), math.MaxFloat32),
		Max:       head.Signature{Length: margin * high(length), Distance: high(distance), Residual: high(residual), Share: widest},
	}, nil
}

// leaveOwnPromptOut standardises each row of x anew, as if its prompt had not
// been among all, and counts the prompts. A new prompt has no part in the centre and scale either, so
// where prompts are few it lies much further out than they do.
func leaveOwnPromptOut(x kernel.View, squares []float32, set *data.Set, all, rows []int) int {
	const leastVariance = 0.1 // of a dimension in which one prompt alone stands out
	members, sizes := map[string][]int{}, map[string]float64{}
	for j, i := range rows {
		members[set.Cluster(i).Key()] = append(members[set.Cluster(i).Key()], j)
	}
	for _, i := range all {
		if key := set.Cluster(i).Key(); members[key] != nil {
			sizes[key]++
		}
	}
	centre, inverse := make([]float32, x.Cols), make([]float32, x.Cols)
	mean, square := make([]float32, x.Cols), make([]float32, x.Cols)
	for key, own := range members {
		share := sizes[key] / float64(len(all))
		if share == 1 {
			continue
		}
		clear(mean)
		clear(square)
		part := 1 / float32(len(own))
		for _, j := range own {
			for d, z := range x.Row(j) {
				mean[d], square[d] = mean[d]+part*z, square[d]+part*z*z
			}
		}
		rest := float32(1 / (1 - share))
		for d := range centre {
			centre[d] = (1 - rest) * mean[d]
			inverse[d] = 1 / float32(math.Sqrt(float64(max(leastVariance, rest+(1-rest)*square[d]-centre[d]*centre[d]))))
		}
		for _, j := range own {
			_, squares[j] = kernel.Standardise(x.Row(j), x.Row(j), centre, inverse)
		}
	}
	return len(members)
}

// principalComponents returns an orthonormal basis near the leading components
// of the standardised rows, by a few rounds of subspace iteration.
func principalComponents(f feed, set *data.Set, rows []int, rank int) (head.Linear, error) {
	dim := set.Dim()
	basis := head.NewLinear(min(rank, len(rows)/4), dim)
	if basis.Out == 0 {
		return head.Linear{}, nil
	}
	x := kernel.NewView(len(rows), dim)
	if err := f.read(x, set, rows); err != nil {
		return basis, err
	}
	random := rand.New(rand.NewPCG(0, 0))
	for i := range basis.Weight {
		basis.Weight[i] = float32(random.NormFloat64())
	}
	coordinates, packed := kernel.NewView(x.Rows, basis.Out), basis.Pack()
	for range 4 {
		f.team.Forward(coordinates, x, packed, nil, false)
		f.team.WeightGradient(packed, coordinates, x)
		packed.Get(basis.Weight)
		orthonormalise(basis)
		packed.Set(basis.Weight)
	}
	return basis, nil
}

// orthonormalise applies Gram-Schmidt to l's rows. One that the rows before it
// span becomes zero.
func orthonormalise(l head.Linear) {
	var done [][]float64
	for o := range l.Out {
		row := widen(l.Row(o))
		before := floats.Norm(row, 2)
		for _, earlier := range done {
			floats.AddScaled(row, -floats.Dot(row, earlier), earlier)
		}
		clear(l.Row(o))
		if length := floats.Norm(row, 2); length > 1e-6*before {
			floats.Scale(1/length, row)
			done = append(done, row)
			for d, v := range row {
				l.Row(o)[d] = float32(v)
			}
		}
	}
}

func widen(x []float32) []float64 {
	return seq.Map(x, func(v float32) float64 { return float64(v) })
}
