package head

// An Objective holds training examples and maps the network's outputs for one
// of them to a loss and its gradient.
//
// The loss is a sum of terms, and each output answers to one term alone:
// towards the others it is a constant. So a wide variance cannot excuse a poor
// mean, and each term can be stopped at its own best epoch.
type Objective interface {
	Layout() Layout
	// Len is the number of examples.
	Len() int
	// Item is the item in the given row of an example.
	Item(example, row int) int
	// Weight is the number of ratings or votes in an example.
	Weight(example int) float64
	// Loss adds the example's share of each term to terms and sets grad. Both
	// out and grad hold the outputs of the example's rows, a row after another.
	Loss(example int, out, grad, terms []float64, per Per)
}

// A Starter is an objective that knows how a fold model's output layer should begin.
type Starter interface {
	Objective
	// Start sets those of its parameters that should not be random.
	Start(outputs Linear)
}

// Layout is the shape of an objective's examples.
type Layout struct {
	// Rows is the number of items in an example: two for a pair.
	Rows int
	// Term gives each output's term, in rising order from zero.
	Term []int
	// Convex counts the leading outputs in which the first term is convex, where
	// a linear ensemble should be solved for them and not trained by steps.
	Convex int
	// Attributes counts those that the outputs are of, where there are several.
	Attributes int
}

// Outputs is the number of outputs for one item.
func (l Layout) Outputs() int { return len(l.Term) }

// Terms is the number of terms in the loss.
func (l Layout) Terms() int { return l.Term[len(l.Term)-1] + 1 }

// Per turns sums over a batch into means: it holds one over the batch's number
// of ratings, and one over its number of examples.
type Per struct{ Rating, Example float64 }
