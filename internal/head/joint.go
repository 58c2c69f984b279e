package head

// Joint is the objective of several attributes' pooled heads over the same
// items: their outputs lie side by side, and so do their terms. Each attribute
// weighs alike, however many ratings it has.
type Joint struct {
	parts                  []Pooled
	firstOutput, firstTerm []int // of each part, and then their totals
	layout                 Layout
	factors                []Per // from means over all ratings and items to those over a part's own
}

// Join returns the Joint of objectives whose examples are the same items, or the only one.
func Join(parts []Pooled) Starter {
	if len(parts) == 1 {
		return parts[0]
	}
	j := &Joint{parts: parts, firstOutput: []int{0}, firstTerm: []int{0}, layout: Layout{Rows: 1, Attributes: len(parts)}}
	for k, part := range parts {
		for _, term := range part.Layout().Term {
			j.layout.Term = append(j.layout.Term, j.firstTerm[k]+term)
		}
		j.firstOutput, j.firstTerm = append(j.firstOutput, j.layout.Outputs()), append(j.firstTerm, j.layout.Terms())
	}
	all := totals(j)
	for _, part := range parts {
		own := totals(part)
		j.factors = append(j.factors, Per{all.Rating / own.Rating, all.Example / own.Example})
	}
	return j
}

// totals counts an objective's ratings, and the examples that have any.
func totals(o Objective) (n Per) {
	for i := range o.Len() {
		if weight := o.Weight(i); weight > 0 {
			n.Rating, n.Example = n.Rating+weight, n.Example+1
		}
	}
	return n
}

// Layout implements Objective.
func (j *Joint) Layout() Layout { return j.layout }

// Len implements Objective.
func (j *Joint) Len() int { return j.parts[0].Len() }

// Item implements Objective.
func (*Joint) Item(example, _ int) int { return example }

// Weight implements Objective. It is summed anew because a batch asks for all its
// weights first, and so fetches the parts' targets together rather than one by one.
func (j *Joint) Weight(example int) (sum float64) {
	for _, part := range j.parts {
		sum += part.Weight(example)
	}
	return sum
}

// Start is each part's, with the means' units reserved.
func (j *Joint) Start(outputs Linear) {
	j.Reserve(outputs)
	for k, part := range j.parts {
		part.Start(outputs.Rows(j.firstOutput[k], j.firstOutput[k+1]))
	}
}

// Reserve cuts an output layer's variances off from the first half of the hidden
// units. Two variances for each attribute have enough noise to learn by heart that
// they would fill all the units, at the cost of the means.
func (j *Joint) Reserve(outputs Linear) {
	for _, first := range j.firstOutput[:len(j.parts)] {
		clear(outputs.Row(first + OutLogVar)[:outputs.In/2])
		clear(outputs.Row(first + OutLogDisagreement)[:outputs.In/2])
	}
}

// Loss implements Objective.
func (j *Joint) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	for k, part := range j.parts {
		if lo, hi := j.firstOutput[k], j.firstOutput[k+1]; part.Weight(example) > 0 {
			own := Per{per.Rating * j.factors[k].Rating, per.Example * j.factors[k].Example}
			part.Loss(example, out[lo:hi], grad[lo:hi], terms[j.firstTerm[k]:j.firstTerm[k+1]], own)
		}
	}
}
