package head

// Joint is the objective of several attributes' pooled heads over the same
// items: their outputs lie side by side, and so do their terms. Each attribute
// weighs alike, however many ratings it has.
type Joint struct {
	Parts                  []Pooled
	FirstOutput, FirstTerm []int // of each part, and then their totals
	layout                 Layout
	factors                []Per // from means over all ratings and items to those over a part's own
}

// NewJoint joins objectives whose examples are the same items.
func NewJoint(parts []Pooled) *Joint {
	j := &Joint{Parts: parts, FirstOutput: []int{0}, FirstTerm: []int{0}, layout: Layout{Rows: 1}}
	for k, part := range parts {
		for _, term := range part.Layout().Term {
			j.layout.Term = append(j.layout.Term, j.FirstTerm[k]+term)
		}
		j.FirstOutput, j.FirstTerm = append(j.FirstOutput, j.layout.Outputs()), append(j.FirstTerm, j.layout.Terms())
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
func (j *Joint) Len() int { return j.Parts[0].Len() }

// Item implements Objective.
func (*Joint) Item(example, _ int) int { return example }

// Weight implements Objective. It is summed anew because a batch asks for all its
// weights first, and so fetches the parts' targets together rather than one by one.
func (j *Joint) Weight(example int) (sum float64) {
	for _, part := range j.Parts {
		sum += part.Weight(example)
	}
	return sum
}

// Start is each part's.
func (j *Joint) Start(bias []float32) {
	for k, part := range j.Parts {
		part.Start(bias[j.FirstOutput[k]:j.FirstOutput[k+1]])
	}
}

// Reserve cuts an output layer's variances off from the first half of the hidden
// units. Two variances for each attribute have enough noise to learn by heart that
// they would fill all the units, at the cost of the means.
func (j *Joint) Reserve(outputs Linear) {
	for _, first := range j.FirstOutput[:len(j.Parts)] {
		clear(outputs.Row(first + OutLogVar)[:outputs.In/2])
		clear(outputs.Row(first + OutLogDisagreement)[:outputs.In/2])
	}
}

// Loss implements Objective.
func (j *Joint) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	for k, part := range j.Parts {
		if lo, hi := j.FirstOutput[k], j.FirstOutput[k+1]; part.Weight(example) > 0 {
			own := Per{per.Rating * j.factors[k].Rating, per.Example * j.factors[k].Example}
			part.Loss(example, out[lo:hi], grad[lo:hi], terms[j.FirstTerm[k]:j.FirstTerm[k+1]], own)
		}
	}
}
