// Package onnx writes a model as an ONNX graph of standard float32 operators,
// whose outputs are the score command's columns of numbers and flags.
package onnx

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"pluralrm/internal/base/fault"
	"pluralrm/model"
)

// Options says for whom the graph scores. The zero value is everybody.
type Options struct {
	// Audience weighs groups. One that the model does not know is refused.
	Audience map[string]float64
	// Reward, if set, adds the output of that name.
	Reward *Reward
	// Version is the producer's, for the file's header.
	Version string
}

// Reward says how the graph makes one number of a prediction.
type Reward struct {
	Rule model.Rule
	// Unfamiliar, if set, is what an unfamiliar item gets instead.
	Unfamiliar *float64
}

// flagMargin is how far above its threshold, relatively, a figure must be to
// raise a flag. A threshold is a quantile of predictions, so items may sit
// exactly on it, and rounding must not flag them.
const flagMargin = 2e-6

// Encode returns the bytes of an ONNX file.
func Encode(m *model.Model, opts Options) ([]byte, error) {
	weights, err := audienceWeights(m, opts.Audience)
	if err != nil {
		return nil, err
	}
	parts := model.PartsOf(m)
	n := &network{head: parts.Head, extras: parts.Extras}
	p := n.predict("embedding")
	if weights != nil {
		p = n.mix(p, weights)
	}
	n.scores(m, p)
	if opts.Reward != nil {
		if err := n.reward(m, p, weights, *opts.Reward); err != nil {
			return nil, err
		}
	}
	metadata, err := metadataOf(m, opts)
	if err != nil {
		return nil, err
	}
	file := modelProto(&n.graph, batchedInfo("embedding", typeFloat, m.Dim()), opts.Version, metadata)
	if len(file) >= math.MaxInt32 {
		return nil, fault.Badf("the graph takes %d bytes, and one ONNX file holds 2 GiB: train with a smaller --hidden", len(file))
	}
	return file, nil
}

// Resolution is the most that rounding a typical mean to float32 moves it, in
// standard deviations of the ratings.
func Resolution(m *model.Model) float64 {
	h := model.PartsOf(m).Head
	return math.Abs(h.ScoreCentre) / (1 << 24) / h.ScoreScale
}

// audienceWeights returns each of the model's groups' share, or nil for everybody.
func audienceWeights(m *model.Model, audience map[string]float64) ([]float64, error) {
	a, err := m.Audience(audience)
	if err != nil || len(audience) == 0 {
		return nil, err
	}
	// Where score warns, a file that is served for months would be wrong in silence.
	if unknown := a.Unknown(); len(unknown) > 0 {
		return nil, fault.Badf("the model has no group %q: name one of %q, or add it with --adapter or --group-features", unknown[0], m.Groups())
	}
	total := 0.0
	for _, name := range slices.Sorted(maps.Keys(audience)) {
		total += audience[name]
	}
	var weights []float64
	for _, name := range m.Groups() {
		weights = append(weights, audience[name]/total)
	}
	return weights, nil
}

// mix is model.Model.For.
func (n *network) mix(p prediction, weights []float64) prediction {
	q, w := p, n.vector(weights)
	q.mean = n.sum(n.mul(p.groups.mean, w), 1)
	q.variance = n.sum(n.mul(n.add(p.groups.variance, n.square(n.sub(p.groups.mean, q.mean))), w), 1)
	q.disagreement = n.mul(q.variance, n.op("Div", p.disagreement, p.variance))
	if p.shares != "" {
		q.shares = n.squeeze(n.sum(n.mul(p.groups.shares, n.unsqueeze(w, 1)), 1), 1)
	}
	return q
}

func (n *network) rating(z value) value {
	return n.add(n.times(z, n.head.ScoreScale), n.scalar(n.head.ScoreCentre))
}

func (n *network) deviation(variance value) value {
	return n.times(n.op("Sqrt", variance), n.head.ScoreScale)
}

// scores adds the outputs, in the order of the score command's columns.
func (n *network) scores(m *model.Model, p prediction) {
	card := m.Card()
	above := func(x value, threshold float64) value {
		return n.op("Greater", x, n.scalar(threshold*(1+flagMargin)))
	}
	disagreement := n.deviation(p.disagreement)
	n.output("mean", typeFloat, n.rating(p.mean), 0)
	n.output("std", typeFloat, n.deviation(p.variance), 0)
	n.output("disagreement", typeFloat, disagreement, 0)
	n.output("contested", typeBool, above(disagreement, card.Thresholds.Contested), 0)
	n.output("unfamiliar", typeBool, n.op("Not", p.familiar), 0)

	if groups := m.Groups(); len(groups) > 0 {
		between, threshold := n.deviation(p.between), math.Inf(1)
		if card.Evidence.DividesGroups.Shown {
			threshold = card.Thresholds.DividesGroups
		}
		n.output("between_groups", typeFloat, between, 0)
		n.output("divides_groups", typeBool, above(between, threshold), 0)
		means, stds := n.rating(p.groups.mean), n.deviation(p.groups.variance)
		for g, name := range groups {
			n.output("mean__"+name, typeFloat, means, g)
		}
		for g, name := range groups {
			n.output("std__"+name, typeFloat, stds, g)
		}
	}
	for l, level := range n.head.Levels {
		n.output("p__"+strconv.FormatFloat(level, 'f', -1, 64), typeFloat, p.shares, l)
	}
	if len(n.head.Levels) >= 3 {
		n.output("polarization", typeFloat, n.polarization(p.shares), 0)
	}
}

// reward is model.Model.Reward.
func (n *network) reward(m *model.Model, p prediction, weights []float64, r Reward) error {
	// A rule is linear in the mean and the std, so the model tells its two slopes.
	direction := m.Reward(model.Prediction{Mean: 1}, model.Audience{}, r.Rule)
	deviations := m.Reward(model.Prediction{Std: 1}, model.Audience{}, r.Rule)
	var reward value
	switch {
	case !r.Rule.NeedsGroups():
		reward = n.add(n.times(n.rating(p.mean), direction), n.times(n.deviation(p.variance), deviations))
	case n.groupCount() == 0:
		return fault.Badf("worst-group needs a model that was trained with groups, and this one has none: use mean or quantile=0.1")
	default:
		outside := make([]float64, n.groupCount())
		for g, weight := range weights {
			if weight == 0 {
				outside[g] = math.Inf(1)
			}
		}
		reward = n.reduce("ReduceMin", n.add(n.times(n.rating(p.groups.mean), direction), n.vector(outside)))
	}
	if r.Unfamiliar != nil {
		reward = n.op("Where", p.familiar, reward, n.scalar(*r.Unfamiliar))
	}
	n.output("reward", typeFloat, reward, 0)
	return nil
}

// metadataOf tells a server which checkpoint it has, and how to embed for it.
func metadataOf(m *model.Model, opts Options) (map[string]string, error) {
	card := m.Card()
	metadata := map[string]string{
		"pluralrm.model":           m.Checksum(),
		"pluralrm.lower_is_better": strconv.FormatBool(card.LowerIsBetter),
	}
	for key, setting := range card.Embedding {
		metadata["pluralrm.embedding."+key] = setting
	}
	if len(opts.Audience) == 0 {
		return metadata, nil
	}
	audience, err := json.Marshal(opts.Audience)
	metadata["pluralrm.audience"] = string(audience)
	return metadata, err
}
