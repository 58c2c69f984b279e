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
func fitFamiliar(in inputs, byItem bool, seed uint64) (basis head.Linear, bounds head.Familiar, err error) {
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
	own, err := newProbes(f, set, stats.Spaced(check, 1536), nil)
	if err != nil {
		return basis, bounds, err
	}
	prompts := own.x.Rows
	if !byItem {
		prompts = leaveOwnPromptOut(own.x, own.standard, set, rows, own.rows)
	}
	// With its dimensions shuffled, an embedding stands for one of another backbone.
	foreign, err := newProbes(feed{f.team, in.watched, in.watched.Inverse()}, set, stats.Spaced(check, 128), rand.New(rand.NewPCG(0, 0)).Perm(set.Dim()))
	if err != nil {
		return basis, bounds, err
	}
	// Every component costs time in scoring, so more are kept only if they catch clearly more.
	const clearly = 0.1
	caught := math.Inf(-1)
	for _, rank := range []int{fewComponents, 3 * fewComponents} {
		wider, err := principalComponents(f, set, stats.Spaced(fit, 768), min(rank, set.Dim()/4))
		if err != nil {
			return basis, bounds, err
		}
		tried := boundsOf(own.signatures(f.team, wider), prompts)
		if share := 1 - float64(seq.Count(foreign.signatures(f.team, wider), tried.Holds))/float64(foreign.x.Rows); share > caught+clearly {
			basis, bounds, caught = wider, tried, share
		}
		if caught >= 1-clearly || wider.Out < rank {
			break
		}
	}
	return basis, bounds, nil
}

// fewComponents is the usual size of a head's basis.
const fewComponents = 16

// probes are some standardised embeddings, with their sums of squares before and after.
type probes struct {
	rows          []int
	x             kernel.View
	raw, standard []float32
}

// newProbes takes each embedding's dimensions in the given order, if there is one.
func newProbes(f feed, set *data.Set, rows, order []int) (probes, error) {
	x, err := gatherRows(set, rows)
	p := probes{rows, x, make([]float32, x.Rows), make([]float32, x.Rows)}
	for i := range x.Rows {
		copy(x.Row(i), seq.Pick(x.Row(i), order))
		p.raw[i], p.standard[i] = kernel.Standardise(x.Row(i), x.Row(i), f.input.Centre, f.inverse)
	}
	return p, err
}

func (p probes) signatures(team *kernel.Team, basis head.Linear) []head.Signature {
	coordinates := kernel.NewView(p.x.Rows, max(1, basis.Out))
	if basis.Out > 0 {
		team.Forward(coordinates, p.x, basis.Pack(), nil, false)
	}
	return seq.Of(p.x.Rows, func(i int) head.Signature { return head.NewSignature(p.raw[i], p.standard[i], coordinates.Row(i)) })
}

// boundsOf returns those that new embeddings will keep to, given some of so many prompts.
func boundsOf(sample []head.Signature, prompts int) head.Familiar {
	var length, distance, residual, share []float64
	for _, s := range sample {
		length, distance = append(length, s.Length), append(distance, s.Distance)
		residual, share = append(residual, s.Residual), append(share, s.Share)
	}
	// A sample shows little of its tails, and a small one less.
	margin := 1.2 + 8/float64(len(sample))
	high := func(x []float64) float64 { return min(margin*stats.Quantile(x, 0.995), math.MaxFloat32) }
	// Another backbone's unit vectors are no longer than ours, and the basis spans less
	// of them by less than that margin. Where the tail is short, a large sample bounds it closely.
	tight := func(x []float64, reach float64) float64 {
		top := slices.Max(x)
		return min(high(x), top+(top-stats.Quantile(x, 0.5))*(0.03+20/float64(len(x))+reach))
	}
	// A prompt's items stray together. A share has no long tail, but the largest residual is
	// carried on along an exponential one, from one prompt in those seen to one in 300.
	far := max(0, math.Log(300)/math.Log(float64(1+prompts))-1)
	return head.Familiar{
		MinLength: min(stats.Quantile(length, 0.002)/(margin*margin), math.MaxFloat32),
		Max:       head.Signature{Length: margin * high(length), Distance: high(distance), Residual: tight(residual, far), Share: tight(share, 2/float64(prompts))},
	}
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
