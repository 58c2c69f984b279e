package annotators

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Find fits a table with as many axes as held-out judgements confirm. Means, if
// not nil, is what a head expects of each subject. Guide may be nil.
func Find(ctx context.Context, whole *Table, means []float64, guide Guide) (*Fit, error) {
	t := whole.enough()
	if means == nil {
		means = make([]float64, t.Subjects())
	}
	// Each trial is a fit without one fold. A large table needs to hold out only one.
	trials := make([]*Fit, min(folds, max(1, 300_000/t.Len())))
	for fold := range trials {
		rest, expected := t.without(fold), [][]float64{means}
		trials[fold] = newFit(rest, firstPrior(rest, expected), expected).begin()
		if err := trials[fold].sweep(ctx, rest.rounds(), trials[fold].learn); err != nil {
			return nil, err
		}
	}
	best, plain := trials[0], tryOn(t, trials, nil)
	held, last := plain, plain // the results of best, and of the trials as they stand
	wellKnown, spare := guide != nil && t.Len() >= manyJudgements*t.repeaters(), 0
	if wellKnown && len(trials) > 1 {
		// An axis that fails may hide a true one: it is often only the bend of response styles on a bounded scale.
		spare = 1
	}
	for trials[0].Axes < min(head.MaxAxes, t.repeaters()-2, best.Axes+1+spare) {
		next, g, err := tryAxis(ctx, t, trials, guide, plain, last)
		if err != nil {
			return nil, err
		}
		first := trials[0].Axes == best.Axes+1
		switch {
		case first && g.widelyShared() || wellKnown && g.surelyPresent():
			best, held = trials[0], next
		case first:
			_, high := trust(held, next)
			best.unproven = high * trials[0].Strength(best.Axes)
		}
		last = next
	}
	best.trust, _ = trust(plain, held)
	best.Table = whole
	if err := best.sweep(ctx, whole.rounds(), best.guided(guide)); err != nil {
		return nil, err
	}
	best.orient()
	best.sumUp()
	return best, nil
}

// tryAxis adds an axis to each trial. It returns their held-out results, and the gain over the last ones.
func tryAxis(ctx context.Context, t *Table, trials []*Fit, guide Guide, plain, last []tried) (next []tried, g gain, err error) {
	for fold, f := range trials {
		trials[fold] = f.withAxis(guide)
	}
	// An axis that is not there never settles, so one that has gained nothing early gets no more rounds.
	for _, rounds := range []int{fewestRounds, trials[0].rounds() - fewestRounds} {
		if rounds == 0 || g.share < 0 {
			break
		}
		for _, f := range trials {
			if err := f.sweep(ctx, rounds, f.guided(guide)); err != nil {
				return nil, g, err
			}
		}
		next = tryOn(t, trials, plain)
		g = gainOf(t, last, next)
	}
	return next, g, nil
}

// A tried judgement was held out, and then predicted from the subject's other judges.
type tried struct {
	subject, person int32
	// level is the mean prediction for the subject's judges, and miss is in units of its noise.
	level, miss float32
	// position is the person's on the last axis, less the mean of the judges'.
	position float32
}

// tryOn predicts the judgements that each trial was fitted without. Given the
// results with no axis, a subject with several judges keeps the level that it had
// there, so that an axis gains only by how it tells them apart.
func tryOn(t *Table, trials []*Fit, plain []tried) (all []tried) {
	for fold, trial := range trials {
		f := *trial
		f.Table, f.beliefs, f.judges = t, make([]float64, len(f.beliefs)), nil
		f.inferSubjects()
		var x vector
		own, centre := make([]float64, f.width()), make([]float64, f.width())
		for i := range t.Subjects() {
			judges := t.bySubject.of(i)
			f.centreOf(centre, judges)
			for _, e := range judges {
				if foldOf(i, e.other) != fold {
					continue
				}
				f.others(&x, int(e.other), entry{int32(i), e.y})
				level := x[head.Slope] + dot(centre, x[:])
				if plain != nil && len(judges) > 1 {
					level = float64(plain[len(all)].level)
				}
				floats.SubTo(own, f.Persons[e.other].Vector, centre)
				miss := float64(e.y) - level - dot(own, x[:])
				all = append(all, tried{int32(i), e.other, float32(level), float32(miss / math.Sqrt(t.noiseOf(i))), float32(own[len(own)-1])})
			}
		}
	}
	return all
}

// centreOf sets centre to the mean of some judges' vectors.
func (f *Fit) centreOf(centre []float64, judges []entry) {
	clear(centre)
	for _, e := range judges {
		for k, v := range f.Persons[e.other].Vector {
			centre[k] += v
		}
	}
	floats.Scale(1/float64(len(judges)), centre)
}

// beyondMean returns the misses less what the last axis of after explains of them
// as a function of the level. Response styles show less at the ends of a bounded scale, and
// what the model's straight lines leave of them would pass for an axis.
func beyondMean(all, after []tried) []float64 {
	const terms = 5
	ridges, x := seq.Of(folds, func(int) stats.Ridge { return stats.NewRidge(terms) }), make([]float64, terms)
	fill := func(e tried) (fold int) {
		x[0] = float64(e.position)
		for k := 1; k < terms; k++ {
			x[k] = x[k-1] * max(-head.CurvatureReach, min(head.CurvatureReach, float64(e.level)))
		}
		return foldOf(int(e.subject), e.person) // each has an axis of its own
	}
	for at, e := range after {
		ridges[fill(e)].Add(x, float64(all[at].miss), 1)
	}
	fits := seq.Map(ridges, func(r stats.Ridge) stats.RidgeFit { return r.Solve(1e-3) })
	misses := make([]float64, len(all))
	for at, e := range after {
		fold := fill(e)
		misses[at] = float64(all[at].miss) - dot(x, fits[fold].Slopes)
	}
	return misses
}

// A gain is the share by which an axis cuts the held-out squared errors, with its
// standard errors if the subjects, or the people, are taken as the sample.
type gain struct{ share, bySubjects, byPeople float64 }

// widelyShared reports whether the axis matters, and would be found among other such people too.
func (g gain) widelyShared() bool { return g.share > max(0.008, 2*g.bySubjects, 2*g.byPeople) }

// manyJudgements a person are needed before a weak axis predicts more than the error of their position on it costs.
const manyJudgements = 100

// surelyPresent reports whether these very people differ along the axis. It may be weak,
// or the taste of one person, which no test over people could confirm.
func (g gain) surelyPresent() bool { return g.share > max(0.002, 2.5*g.bySubjects) }

// leastError is the least squared error a judgement, in standard units, that a gain is a share of.
const leastError = 0.02

// gainOf tries half of the change in predictions, which a weak but true axis does not overshoot.
func gainOf(t *Table, before, after []tried) gain {
	bySubject, byPerson := make([]stats.Moments, t.Subjects()), make([]stats.Moments, t.byPerson.len())
	var saved, total float64
	changed := beyondMean(after, after)
	for at, miss := range beyondMean(before, after) {
		g := miss*miss - (miss+changed[at])*(miss+changed[at])/4
		bySubject[after[at].subject].Add(g, 1)
		byPerson[after[at].person].Add(g, 1)
		saved, total = saved+g, total+miss*miss
	}
	// Where people all but agree, the errors that are left are the fit's own, and a share of them means nothing.
	total = max(total, leastError*float64(len(before)))
	standardError := func(clusters []stats.Moments) float64 {
		clusters = slices.DeleteFunc(clusters, func(c stats.Moments) bool { return c.N == 0 })
		return stats.StandardError(seq.Map(clusters, func(c stats.Moments) float64 { return c.N * (c.Mean - saved/float64(len(before))) / total }))
	}
	return gain{saved / total, standardError(bySubject), standardError(byPerson)}
}

// trust returns the part of a change in predictions, from 0 to 1, that lowers the
// errors most, and the top of its 95% interval.
func trust(before, after []tried) (part, high float64) {
	var along, size, scatter float64
	for at, e := range before {
		change := float64(e.miss - after[at].miss)
		along, size, scatter = along+float64(e.miss)*change, size+change*change, scatter+squared(e.miss)*change*change
	}
	if size == 0 {
		return 0, 0
	}
	return max(0, min(1, along/size)), min(1, (max(0, along)+2*math.Sqrt(2*scatter))/size)
}
