package onnx

import (
	"slices"

	"pluralrm/internal/head"
)

// matrix returns a layer without a bias, whose weights are rows of the given width.
func matrix(weights []float64, width int) head.Linear {
	l := head.NewLinear(len(weights)/width, width)
	for i, w := range weights {
		l.Weight[i] = float32(w)
	}
	return l
}

// viewpoint returns the variance among people that their views explain.
func (n *network) viewpoint(p prediction) value {
	if p.axes == "" {
		return n.times(p.variance, 0)
	}
	return n.op("Min", n.sum(n.square(n.mul(n.reached(p.pooledMean), p.axes)), 1), p.pooledDisagreement)
}

// reached is head.People.Reached.
func (n *network) reached(mean value) value {
	reach, z := n.head.People.Reach, n.clip(mean, -head.CurvatureReach, head.CurvatureReach)
	return n.clip(n.add(n.scalar(1+reach[0]), n.mul(z, n.add(n.scalar(reach[1]), n.times(z, reach[2])))), 0, 2)
}

// forJury is head.Head.ForJury.
func (n *network) forJury(p prediction, j *head.Jury) prediction {
	people, q, reached := n.head.People, p, n.reached(p.mean)
	parts := []value{reached, n.mul(reached, p.mean)}
	if p.axes != "" {
		parts = append(parts, n.mul(reached, p.axes))
	}
	features := n.concat(parts...)
	variance := func(covariance []float64) value {
		return n.op("Relu", n.sum(n.mul(features, n.linear(features, matrix(covariance, len(j.Mean)))), 1))
	}
	shift := n.sum(n.mul(features, n.vector(j.Mean)), 1)
	if p.shares != "" {
		q.forecast = n.tilt(p.logits, p.forecast, shift)
		q.shares = n.squeeze(q.shares, 1)
		q.disagreement = n.mul(q.variance, n.op("Div", p.disagreement, p.variance))
		return q
	}
	rest := n.op("Max", n.sub(p.disagreement, variance(people.Placed)), n.times(p.disagreement, head.LeastRest))
	q.mean, q.disagreement = n.add(p.mean, shift), n.add(n.times(rest, j.Noise), variance(j.Covariance))
	q.variance = n.add(n.sub(p.variance, p.disagreement), q.disagreement)
	return q
}

// leastPleased returns the mean of the side that likes the item least, among a jury's or else among all.
func (n *network) leastPleased(p part, direction float64) value {
	if p.axes == "" {
		return p.pooledMean
	}
	sides := n.head.People.Sides()
	if p.jury != nil {
		sides = p.jury.Sides
	}
	means := n.add(p.pooledMean, n.linear(n.mul(n.reached(p.pooledMean), p.axes), matrix(slices.Concat(sides...), n.head.People.Axes)))
	return n.times(n.reduce("ReduceMin", n.times(means, direction)), direction)
}
