package head

// Joint is the objective of several attributes' pooled heads over the same
// items: their outputs lie side by side, and so do their terms. Each attribute
// weighs alike, however many ratings it has.
type Joint struct {
	Parts                  []Pooled
	FirstOutput, FirstTerm []int // of each part, and then their totals
	layout                 Layout
	weights                []float64
	factors                []Per // from means over all ratings and items to those over a part's own
}

// NewJoint joins objectives whose examples are the same items.
func NewJoint(parts []Pooled) *Joint {
	j := &Joint{Parts: parts, FirstOutput: []int{0}, FirstTerm: []int{0}, layout: Layout{Rows: 1}, weights: make([]float64, parts[0].Len())}
	var all Per
	for k, part := range parts {
		for _, term := range part.Layout().Term {
			j.layout.Term = append(j.layout.Term, j.FirstTerm[k]+term)
		}
		j.FirstOutput, j.FirstTerm = append(j.FirstOutput, j.layout.Outputs()), append(j.FirstTerm, j.layout.Terms())
		var own Per
		for i := range j.weights {
			if weight := part.Weight(i); weight > 0 {
				if j.weights[i] == 0 {
					all.Example++
				}
				j.weights[i], own.Rating, own.Example = j.weights[i]+weight, own.Rating+weight, own.Example+1
			}
		}
		j.factors, all.Rating = append(j.factors, own), all.Rating+own.Rating
	}
	for k, own := range j.factors {
		j.factors[k] = Per{all.Rating / own.Rating, all.Example / own.Example}
	}
	return j
}

// Layout implements Objective.
func (j *Joint) Layout() Layout { return j.layout }

// Len implements Objective.
func (j *Joint) Len() int { return len(j.weights) }

// Item implements Objective.
func (*Joint) Item(example, _ int) int { return example }

// Weight implements Objective.
func (j *Joint) Weight(example int) float64 { return j.weights[example] }

// Start is each part's.
func (j *Joint) Start(bias []float32) {
	for k, part := range j.Parts {
		part.Start(bias[j.FirstOutput[k]:j.FirstOutput[k+1]])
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
