package train

import (
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// fitDistribution estimates the embeddings' covariance on half of the prompts, and on
// the other half how far a new embedding of the same kind may be expected to stray.
// It does so both ways round, so that every prompt has a part in the bounds.
func fitDistribution(in inputs, byItem bool, seed uint64) (basis head.Linear, bounds head.Bounds, err error) {
	const sampled = 1024 // of each half
	f, set, rows := in.standardised(), in.training.set, in.ordinary
	var halves [2][]int
	for j, i := range rows {
		half := int(2 * set.Place(i, seed+2))
		if byItem {
			half = j % 2
		}
		halves[half] = append(halves[half], i)
	}
	turns := [][2][]int{{halves[1], halves[0]}, halves}
	if least := min(len(halves[0]), len(halves[1])); least < len(rows)/4 || least == 0 {
		turns = [][2][]int{{nil, rows}}
	}
	bases, signatures, prompts := make([]head.Linear, len(turns)), make([][]head.Signature, len(turns)), [2]int{}
	var both errgroup.Group
	for k, turn := range turns {
		both.Go(func() error {
			f := f.apart()
			fitted, err := newProbes(f, set, stats.Spaced(turn[0], sampled))
			if err != nil {
				return err
			}
			own, err := newProbes(f, set, stats.Spaced(turn[1], sampled))
			if err != nil {
				return err
			}
			if prompts[k] = own.x.Rows; !byItem {
				prompts[k] = leaveOwnPromptOut(own.x, own.standard, set, rows, own.rows)
			}
			bases[k] = fitted.mahalanobisBasis(f.team)
			signatures[k] = own.signatures(f.team, bases[k])
			return nil
		})
	}
	if err := both.Wait(); err != nil {
		return basis, bounds, err
	}
	return bases[len(bases)-1], boundsOf(slices.Concat(signatures...), prompts[0]+prompts[1]), nil
}

// mahalanobisBasis returns W for which |x|² - |Wx|² is, up to a factor, the squared
// Mahalanobis distance of a standardised x. The covariance has the probes' leading
// principal components, and their mean variance in every other direction.
func (p probes) mahalanobisBasis(team *kernel.Team) head.Linear {
	const mostComponents, shrinkage = 96, 0.05 // every component costs time in scoring
	basis, rows := p.principalComponents(team, min(mostComponents, p.x.Cols/3)), p.rows
	if basis.Out == 0 {
		return basis
	}
	variances, rest := make([]float64, basis.Out), floats.Sum(widen(p.standard))/float64(len(rows))
	coordinates := p.coordinates(team, basis)
	for i := range rows {
		for k, c := range coordinates.Row(i) {
			variances[k] += float64(c*c) / float64(len(rows))
		}
	}
	rest = max(0, rest-floats.Sum(variances)) / float64(basis.In-basis.Out)
	for k, variance := range variances {
		if k >= leadingComponents {
			length := math.Sqrt(max(0, 1-(rest+shrinkage)/(variance+shrinkage)))
			blas32.Implementation().Sscal(basis.In, float32(length), basis.Row(k), 1)
		}
	}
	return basis
}

// leadingComponents keep their length of 1, as if they varied without limit.
// Signature.Distance bounds them, and an attributes' gate reads them.
const leadingComponents = 16

// probes are some standardised embeddings, with their sums of squares before and after.
type probes struct {
	rows          []int
	x             kernel.View
	raw, standard []float32
}

func newProbes(f feed, set *data.Set, rows []int) (probes, error) {
	p := probes{rows, kernel.NewView(len(rows), set.Dim()), make([]float32, len(rows)), make([]float32, len(rows))}
	for j, i := range rows {
		embedding, err := set.EmbeddingView(p.x.Row(j), i)
		if err != nil {
			return p, err
		}
		p.raw[j], p.standard[j] = kernel.Standardise(p.x.Row(j), embedding, f.input.Centre, f.inverse)
	}
	return p, nil
}

func (p probes) coordinates(team *kernel.Team, basis head.Linear) kernel.View {
	coordinates := kernel.NewView(p.x.Rows, max(1, basis.Out))
	if basis.Out > 0 {
		team.Forward(coordinates, p.x, basis.Pack(), nil, false)
	}
	return coordinates
}

func (p probes) signatures(team *kernel.Team, basis head.Linear) []head.Signature {
	coordinates := p.coordinates(team, basis)
	return seq.Of(p.x.Rows, func(i int) head.Signature { return head.NewSignature(p.raw[i], p.standard[i], coordinates.Row(i)) })
}

// boundsOf returns those that new embeddings will keep to, given some of so many prompts.
func boundsOf(sample []head.Signature, prompts int) head.Bounds {
	var length, distance, residual, share []float64
	for _, s := range sample {
		length, distance = append(length, s.Length), append(distance, s.Distance)
		residual, share = append(residual, s.Residual), append(share, s.Share)
	}
	// A sample shows little of its tails, and a small one less.
	margin := 1.2 + 8/float64(len(sample))
	high := func(x []float64) float64 { return min(margin*stats.Quantile(x, 0.995), math.MaxFloat32) }
	// A prompt's items stray together, so few prompts leave the tail unsure, and the bound goes further out.
	rate := 0.002 * math.Pow(min(1, float64(prompts)/150), 2)
	tight := func(x []float64) float64 { return min(high(x), tailBound(x, rate)) }
	return head.Bounds{
		MinLength: min(slices.Sorted(slices.Values(length))[len(length)/500]/(margin*margin), math.MaxFloat32),
		Max:       head.Signature{Length: margin * high(length), Distance: high(distance), Residual: tight(residual), Share: tight(share)},
	}
}

// tailBound estimates the value that the given share of new draws will exceed. A
// sample's very largest say little, so beyond them it follows an exponential tail.
func tailBound(x []float64, rate float64) float64 {
	const fewestAbove = 8
	seen := min(0.125, max(rate, fewestAbove/float64(len(x))))
	anchor := stats.Quantile(x, 1-seen)
	return anchor + (anchor-stats.Quantile(x, 1-4*seen))*math.Log(seen/rate)/math.Log(4)
}

// leaveOwnPromptOut standardises each row of x anew, as if its prompt had not
// been among all, and counts the prompts. A new prompt has no part in the centre and scale either, so
// where prompts are few it lies much further out than they do.
func leaveOwnPromptOut(x kernel.View, squares []float32, set *data.Set, all, rows []int) int {
	const leastVariance = 0.1 // of a dimension in which one prompt alone stands out
	ofPrompt, sizes := map[string][]int{}, map[string]float64{}
	for j, i := range rows {
		ofPrompt[set.Cluster(i).Key()] = append(ofPrompt[set.Cluster(i).Key()], j)
	}
	for _, i := range all {
		if key := set.Cluster(i).Key(); ofPrompt[key] != nil {
			sizes[key]++
		}
	}
	centre, inverse := make([]float32, x.Cols), make([]float32, x.Cols)
	mean, square := make([]float32, x.Cols), make([]float32, x.Cols)
	for key, own := range ofPrompt {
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
	return len(ofPrompt)
}

// principalComponents returns an orthonormal basis near the leading ones, by a few rounds of subspace iteration.
func (p probes) principalComponents(team *kernel.Team, rank int) head.Linear {
	x := p.x
	basis := head.NewLinear(min(rank, x.Rows/4), x.Cols)
	if basis.Out == 0 {
		return head.Linear{}
	}
	random := rand.New(rand.NewPCG(0, 0))
	for i := range basis.Weight {
		basis.Weight[i] = float32(random.NormFloat64())
	}
	coordinates, packed := kernel.NewView(x.Rows, basis.Out), basis.Pack()
	for range 4 {
		team.Forward(coordinates, x, packed, nil, false)
		team.WeightGradient(packed, coordinates, x)
		packed.Get(basis.Weight)
		orthonormalise(basis)
		packed.Set(basis.Weight)
	}
	return basis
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
