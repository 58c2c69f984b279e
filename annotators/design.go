package annotators

import "pluralrm/internal/seq"

// WhyNoOffsets says why a table cannot show people's offsets, or is empty if it can.
func (t *Table) WhyNoOffsets() string {
	switch {
	case t.Len() == 0:
		return "no rating or vote names its annotator"
	case t.repeaters() < 2:
		return "fewer than two annotators judged more than one item, so a person's offset cannot be told from chance"
	}
	return ""
}

// WhyNeedsModel says why a table cannot show offsets without a head's predictions, or is empty if it can.
func (t *Table) WhyNeedsModel() string {
	if reason := t.WhyNoOffsets(); reason != "" || t.partners() > 0 {
		return reason
	}
	return "no item has two named annotators, so a strict person cannot be told from poor items"
}

// partners is how many times the person behind the average judgement met another on a subject.
func (t *Table) partners() (mean float64) {
	for a := range t.byPerson.len() {
		for _, e := range t.byPerson.of(a) {
			mean += float64(t.count(a)) * float64(t.Judges(int(e.other))-1) / float64(t.Len())
		}
	}
	return mean
}

// whyNoAxes says why a table is too thin to show viewpoints by itself, or is empty.
func (t *Table) whyNoAxes() string {
	if t.repeaters() < 3 || t.partners() < 20 {
		return "annotators share too few items for a viewpoint to be told from noise"
	}
	return ""
}

// components counts the sets of people that no chain of shared subjects joins.
func (t *Table) components() int {
	forest := seq.NewForest(t.byPerson.len())
	for i := range t.Subjects() {
		for _, e := range t.bySubject.of(i) {
			forest[forest.Root(int(e.other))] = int32(forest.Root(int(t.bySubject.of(i)[0].other)))
		}
	}
	return len(seq.Where(len(forest), func(a int) bool { return forest.Root(a) == a && t.count(a) > 0 }))
}
