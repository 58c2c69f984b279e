package annotators

import (
	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// People are mostly estimated from the items that the head was trained on, where it
// has fitted some of their noise. Taken as they are, those predictions give everybody
// an offset and a position that they do not have, and push each person too far out.

// FitSeen sets SeenShift, for a fit around a head's held-out predictions. It takes some
// training items and what the whole head expects of them, and finds by least
// squares the shift with which the people, as they stand in f, fit their judgements best.
func (f *Fit) FitSeen(t *Table, expected [][]float64) {
	rows, width := 1+f.Axes, f.width()
	ridge, terms := stats.NewRidge(rows*width), make([]float64, rows*width)
	for _, i := range spacedSubjects(t) {
		x := inputs(expected, i)
		for _, e := range t.bySubject.of(i) {
			j := &f.judges[e.other]
			for k, loading := range j.loadings[:rows] {
				floats.ScaleTo(terms[k*width:][:width], loading, x[:width])
			}
			weight, residual := f.Noise/(t.noiseOf(i)*j.noise), float64(e.y)-j.offset-dot(j.loadings[:rows], x[head.Slope:])
			ridge.Add(terms, residual, weight)
		}
	}
	// A penalty of one judgement's worth settles what the data leaves open.
	f.SeenShift = ridge.Solve(1).Slopes
	f.Seen = f.SeenShift[head.Slope]
}

// spacedSubjects returns a table's subjects, or as many as hold about 200,000 judgements.
func spacedSubjects(t *Table) []int {
	return stats.Spaced(seq.Indices(t.Subjects()), max(1000, 200_000*t.Subjects()/max(1, t.Len())))
}

// inputs returns 1, then what is expected of a subject: what a person's vector multiplies.
func inputs(expected [][]float64, subject int) (x vector) {
	x[head.Offset] = 1
	for k, column := range expected {
		x[head.Slope+k] = column[subject]
	}
	return x
}

// allowForSeen corrects what a head expects of some subjects, of which it was trained on the given share.
func allowForSeen(p *head.People, expected [][]float64, share float64) {
	shift := p.SeenShift
	if shift == nil {
		floats.Scale(1+share*p.Seen, expected[0])
		return
	}
	width := head.FirstAxis + p.Axes
	for i := range expected[0] {
		x := inputs(expected, i)
		for k, column := range expected {
			column[i] += share * dot(shift[k*width:][:width], x[:])
		}
	}
}
