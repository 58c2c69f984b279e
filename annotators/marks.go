package annotators

import (
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// The marks of a person who stands out.
const (
	// Constant gave one answer to everything, or always voted for one side.
	Constant = "constant"
	// Careless is far noisier than others, or follows neither the consensus nor a viewpoint.
	Careless = "careless"
	// Minority departs from the consensus, but in a way that the model predicts.
	Minority = "minority"
)

// FewestMarked is the fewest judgements that can earn a person a mark.
const FewestMarked = 10

// mark returns a person's mark, or "".
func (f *Fit) mark(person int) string {
	if f.count(person) < FewestMarked {
		return ""
	}
	slope, doubt, constant := f.follows(person)
	if f.Pairs != nil {
		constant = f.oneSided[person]
	}
	switch {
	case constant:
		return Constant
	case f.noisy(f.Persons[person]):
		return Careless
	case f.dissents(person) || slope+2.5*doubt < -0.1:
		return Minority
	case slope < 0.3 && slope+2.5*doubt < 0.7 && slope < 2.5*doubt:
		return Careless
	}
	return ""
}

// noisy reports whether a person surely has three times the typical noise variance.
// Among people who otherwise agree a slip or two would do that, so the noise must
// also come from several judgements, and be a tenth of the ratings' variance.
func (f *Fit) noisy(p Person) bool {
	own, carriers := p.squares/p.freedom, p.squares*p.squares/p.fourths
	// With that many degrees of freedom, the log of a variance has this standard error.
	return own > max(3*f.Noise, 0.1) && carriers > 3 && math.Log(own/(1.5*f.Noise)) > 2.5*math.Sqrt(2/p.freedom)
}

// oneSided marks the people whose votes all went to a, or all to b, or were all ties,
// where the others' votes show that this is neither chance nor how the file lists its pairs.
func oneSided(set *data.Set) []bool {
	own, all := make([]stats.Moments, len(set.Annotators())), map[float64]float64{}
	for _, v := range set.Votes() {
		if all[v.Share]++; v.Annotator != "" {
			a, _ := slices.BinarySearch(set.Annotators(), v.Annotator)
			own[a].Add(v.Share, 1)
		}
	}
	return seq.Map(own, func(votes stats.Moments) bool {
		others := (all[votes.Mean] - votes.N) / (float64(len(set.Votes())) - votes.N)
		return votes.Squares == 0 && others < 0.7 && math.Pow(others, votes.N) < 0.01
	})
}

// follows regresses a person's judgements on the means that the others imply,
// with no prior. It returns the slope, about one for most, its standard error,
// and whether they gave one answer to everything.
func (f *Fit) follows(person int) (slope, doubt float64, constant bool) {
	var x vector
	var theirs, own, sum stats.Moments
	for _, e := range f.byPerson.of(person) {
		f.others(&x, person, e)
		theirs.Add(x[head.Slope], 1)
		own.Add(float64(e.y), 1)
		sum.Add(x[head.Slope]+float64(e.y), 1)
	}
	slope = (sum.Squares - theirs.Squares - own.Squares) / (2 * theirs.Squares)
	// Someone who seldom leaves one answer is no surer a case for that.
	return slope, math.Sqrt(max(f.Noise, (own.Squares-slope*slope*theirs.Squares)/(own.N-2)) / theirs.Squares), agreement.OneAnswer(own, theirs)
}

// dissents reports whether a person is surely in a camp that is not the largest
// or, without camps, surely far out on an axis.
func (f *Fit) dissents(person int) bool {
	if len(f.Camps) > 0 {
		camp, chance := f.camp(person)
		return camp > 0 && chance > 0.9 && f.Camps[camp].Share < 0.8*f.Camps[0].Share
	}
	s := f.position(f.Persons[person])
	for k, x := range s.value {
		if math.Abs(x)-2*math.Sqrt(s.errors[k*(f.Axes+1)]) > 1.5 {
			return true
		}
	}
	return false
}

// standardErrors returns the standard errors of a person's scored vector, and that of the root of their Noise.
func (f *Fit) standardErrors(person int) (vector []float64, noise float64) {
	p := f.Persons[person]
	for k := range p.Vector {
		vector = append(vector, math.Sqrt(p.Covariance[k*(f.width()+1)]))
	}
	slope := append([]float64{0, 1}, append(slices.Clone(f.Lean), make([]float64, f.Axes-len(f.Lean))...)...)
	vector[head.Slope] = math.Sqrt(dot(slope, apply(make([]float64, f.width()), p.Covariance, slope)))
	return vector, math.Sqrt(p.Noise / (2 * (p.freedom + f.NoiseWeight)))
}
