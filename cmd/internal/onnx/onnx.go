// Package onnx writes a model as an ONNX graph of standard float32 operators,
// whose outputs are the score command's columns.
package onnx

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Options says for whom the graph scores. The zero value is everybody.
type Options struct {
	// Options must be such as scoring.New accepts. A group that the model does not know is refused.
	scoring.Options
	// Version is the producer's, for the file's header.
	Version string
}

// flagMargin is how far above its threshold, relatively, a figure must be to
// raise a flag. A threshold is a quantile of predictions, so items may sit
// exactly on it, and rounding must not flag them.
const flagMargin = 2e-6

var elementTypes = map[string]elementType{"number": typeFloat, "flag": typeBool, "label": typeInt64}

// Encode returns the bytes of an ONNX file.
func Encode(m *model.Model, opts Options) ([]byte, error) {
	weights, err := audienceWeights(m, opts.Audience)
	if err != nil {
		return nil, err
	}
	heads, cards := head.Lean(head.All(m)), m.Card().Heads()
	audience, juries := model.Audience{}, make([]*head.Jury, len(heads))
	if opts.Jury != nil {
		audience, juries = opts.Jury.Audience, head.Juries(opts.Jury.Audience)
	}
	n := &network{head: heads[0]}
	n.read("embedding")
	familiar, scores, parts := n.ordinary, make([]map[string]value, len(heads)), make([]part, len(heads))
	for k, h := range heads {
		if n.head = h; h.Labels != nil {
			scores[k] = n.classes(cards[k])
			continue
		}
		parts[k] = n.part(m.Groups(), weights, juries[k])
		scores[k], familiar = n.scores(cards[k], parts[k].prediction), n.op("And", familiar, parts[k].familiar)
	}
	own := scores[0]
	if len(heads) > 1 {
		own = map[string]value{"unfamiliar": n.op("Not", familiar)}
	}
	fields := scoring.Fields(m)
	for _, f := range fields {
		of := own
		if f.Attribute >= 0 {
			of = scores[f.Attribute]
		}
		if f.Defined {
			n.output(f.Column, elementTypes[f.Type], of[f.Name], f.Member)
		}
	}
	if m.CheckReward() == nil {
		reward := n.reward(m, parts, weights, opts.Rule, familiar)
		if !opts.Unfamiliar.Keep {
			reward = n.op("Where", familiar, reward, n.scalar(*cmp.Or(opts.Unfamiliar.Reward, new(m.Floor(audience, opts.Rule)))))
		}
		n.output("reward", typeFloat, reward, 0)
	}

	metadata, err := metadataOf(m, fields, opts)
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
	return slices.Max(seq.Map(head.All(m), func(h *head.Head) float64 { return math.Abs(h.ScoreCentre) / (1 << 24) / h.ScoreScale }))
}

// audienceWeights returns each of the model's groups' share, or nil for everybody.
func audienceWeights(m *model.Model, audience map[string]float64) ([]float64, error) {
	_, err := m.Audience(audience)
	if err != nil || len(audience) == 0 {
		return nil, err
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
	q.apart = n.sum(n.mul(n.square(n.sub(p.groups.mean, q.mean)), w), 1)
	q.variance = n.add(n.sum(n.mul(p.groups.variance, w), 1), q.apart)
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

// scores returns each of scoring's outputs by name, as [batch, members].
func (n *network) scores(card model.Card, p prediction) map[string]value {
	above := func(variance value, threshold float64) value {
		return n.op("Greater", n.deviation(variance), n.scalar(threshold*(1+flagMargin)))
	}
	// A cause is its index among the labels. One that is not confirmed is 3, unknown.
	cause := func(index int, check model.Check) value {
		if !check.Shown {
			index = 3
		}
		return n.index(index)
	}
	contested := above(p.disagreement, card.Thresholds.Contested)
	by := cause(2, card.Evidence.Individuals)
	scores := map[string]value{
		"mean": n.rating(p.mean), "std": n.deviation(p.variance), "disagreement": n.deviation(p.disagreement),
		"contested": contested, "unfamiliar": n.op("Not", p.familiar), "p__": p.shares,
	}
	divides := func(variance value, threshold float64, check model.Check) value {
		if !check.Shown {
			threshold = math.Inf(1)
		}
		return above(variance, threshold)
	}
	if card.People != nil {
		views := n.viewpoint(p)
		scores["viewpoint"] = n.deviation(views)
		scores["divides_viewpoints"] = divides(views, card.Thresholds.DividesViewpoints, card.Evidence.DividesViewpoints)
	}
	if n.groupCount() > 0 {
		scores["between_groups"] = n.deviation(p.between)
		scores["divides_groups"] = divides(p.between, card.Thresholds.DividesGroups, card.Evidence.DividesGroups)
		scores["mean__"], scores["std__"] = n.rating(p.groups.mean), n.deviation(p.groups.variance)
		by = n.op("Where", n.op("LessOrEqual", p.disagreement, n.times(p.apart, 2)), cause(1, card.Evidence.Groups), by)
	}
	scores["contested_by"] = n.op("Where", contested, by, n.index(0))
	if len(n.head.Levels) >= 3 {
		scores["polarization"] = n.polarization(p.shares)
	}
	return scores
}

// metadataOf tells a server which checkpoint it has, and how to embed for it.
func metadataOf(m *model.Model, fields []scoring.Field, opts Options) (map[string]string, error) {
	card := m.Card()
	metadata := map[string]string{
		"pluralrm.model":           m.Checksum(),
		"pluralrm.lower_is_better": strconv.FormatBool(card.LowerIsBetter),
	}
	for key, setting := range card.Embedding {
		metadata["pluralrm.embedding."+key] = setting
	}
	for _, f := range fields {
		if f.Labels != nil {
			labels, _ := json.Marshal(slices.Concat(f.Labels, m.Labels())) // texts always encode
			metadata["pluralrm.labels."+f.Column] = string(labels)
		}
	}
	if opts.Jury != nil { // a checkpoint names nobody, and nor does this
		metadata["pluralrm.jury"] = fmt.Sprintf(`{"people":%d,"sha256":%q}`, opts.Jury.Len(), opts.Jury.Digest())
	}
	if len(opts.Audience) == 0 {
		return metadata, nil
	}
	audience, err := json.Marshal(opts.Audience)
	metadata["pluralrm.audience"] = string(audience)
	return metadata, err
}
