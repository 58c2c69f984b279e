// Package head holds a reward head's parameters and its arithmetic: the
// likelihoods it is trained by, the forward pass, groups and adapters.
package head

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// The likelihoods, as checkpoints and flags name them.
const (
	KindGaussian    = "gaussian"
	KindOrdinal     = "ordinal"
	KindComparisons = "comparisons"
)

// Linear is a layer in PyTorch's nn.Linear layout. One with no outputs is absent.
type Linear struct {
	Out, In      int
	Weight, Bias []float32
}

// NewLinear returns a layer of zeros.
func NewLinear(out, in int) Linear {
	return Linear{Out: out, In: in, Weight: make([]float32, out*in), Bias: make([]float32, out)}
}

// Row returns the weights of one output.
func (l Linear) Row(output int) []float32 { return l.Weight[output*l.In : (output+1)*l.In] }

// Rows returns outputs lo to hi as a layer that shares l's memory.
func (l Linear) Rows(lo, hi int) Linear {
	return Linear{Out: hi - lo, In: l.In, Weight: l.Weight[lo*l.In : hi*l.In], Bias: l.Bias[lo:hi]}
}

// Stack joins layers of one input into a new layer with all their outputs.
func Stack(layers ...Linear) Linear {
	var all Linear
	for _, l := range layers {
		all.Out, all.In = all.Out+l.Out, max(all.In, l.In)
		all.Weight = append(all.Weight, l.Weight...)
		all.Bias = append(all.Bias, l.Bias...)
	}
	return all
}

// Input standardises an embedding as (x - Centre) / Scale. A Scale of zero
// marks a dimension that was constant in training.
type Input struct{ Centre, Scale []float32 }

// Inverse returns 1/Scale, with zero for a constant dimension.
func (in Input) Inverse() []float32 {
	inverse := make([]float32, len(in.Scale))
	for d, s := range in.Scale {
		if s > 0 {
			inverse[d] = 1 / s
		}
	}
	return inverse
}

// Fold turns a layer over standardised embeddings into one over raw embeddings.
func (in Input) Fold(l Linear) Linear {
	raw, inverse := NewLinear(l.Out, l.In), in.Inverse()
	for o := range l.Out {
		bias, row := float64(l.Bias[o]), raw.Row(o)
		for d, w := range l.Row(o) {
			row[d] = w * inverse[d]
			bias -= float64(row[d]) * float64(in.Centre[d])
		}
		raw.Bias[o] = float32(bias)
	}
	return raw
}

// Unfold is the inverse of Fold. A constant dimension's weight moves to the bias.
func (in Input) Unfold(raw Linear) Linear {
	l := NewLinear(raw.Out, raw.In)
	for o := range l.Out {
		bias, row := float64(raw.Bias[o]), l.Row(o)
		for d, w := range raw.Row(o) {
			row[d] = w * in.Scale[d]
			bias += float64(w) * float64(in.Centre[d])
		}
		l.Bias[o] = float32(bias)
	}
	return l
}

// Head is a trained head. Shared reads raw embeddings; the layers after it read
// relu(Shared) and answer in the units of the user's ratings.
type Head struct {
	Input
	Shared       Linear
	Mean, LogVar Linear
	// LogDisagreement is the log of the variance among annotators. Where it is
	// absent, that variance is taken to be exp(LogVar).
	LogDisagreement Linear
	// Logits has an output for each of Levels, in an ordinal head.
	Logits Linear
	// Shifts has an output for each of Groups: its mean less the pooled mean.
	Shifts Linear
	// FeatureShifts has an output for each of Features: the shift of a group
	// that stands one standard deviation up in it.
	FeatureShifts Linear
	// Basis spans the leading principal components of the standardised inputs.
	Basis Linear
	// Members are the output layers as trained, a block of rows for each
	// member, over that member's block of the first hidden units. A later run
	// starts from them.
	Members Linear
	// Seen holds the smallest hashes of the training embeddings, in order.
	Seen []uint32
	Constants
}

// Constants are the parameters of a head that are not tensors.
type Constants struct {
	Kind string `json:"kind"`
	// ScoreCentre and ScoreScale standardised the ratings in training.
	ScoreCentre float64 `json:"score_centre"`
	ScoreScale  float64 `json:"score_scale"`
	// LogVarBounds clamp both log-variances.
	LogVarBounds [2]float64 `json:"log_var_bounds"`
	// Curvature adds Curvature * z^2 to LogDisagreement, for the standardised
	// mean z cut at CurvatureReach: on a bounded scale variance peaks midway.
	Curvature float64   `json:"curvature"`
	Levels    []float64 `json:"levels,omitempty"`
	Groups    []string  `json:"groups,omitempty"`
	// A group's log-variance is the pooled one, plus its GroupLogVar, plus
	// Narrowing times the share of the pooled variance that lies between groups.
	GroupLogVar []float64 `json:"group_log_var,omitempty"`
	Narrowing   float64   `json:"narrowing"`
	Features    []Feature `json:"features,omitempty"`
	Familiar    Familiar  `json:"familiar"`
}

// CurvatureReach is how many standard deviations of the ratings Curvature acts over.
const CurvatureReach = 3

// Layers names the head's layers as a checkpoint does.
func (h *Head) Layers() map[string]*Linear {
	return map[string]*Linear{
		"shared": &h.Shared, "mean_head": &h.Mean, "log_var_head": &h.LogVar,
		"log_disagreement_head": &h.LogDisagreement, "ordinal_head": &h.Logits,
		"group_head": &h.Shifts, "feature_head": &h.FeatureShifts,
		"basis": &h.Basis, "members": &h.Members,
	}
}

// ErrNotFinite says that a parameter is NaN or infinite.
var ErrNotFinite = errors.New("a parameter is not finite")

// Check verifies that the parts fit each other and are finite.
func (h *Head) Check() error {
	dim, hidden := h.Shared.In, h.Shared.Out
	fits := func(l Linear, out, in int) bool { return l.Out == out && (out == 0 || l.In == in) }
	switch {
	case !slices.Contains([]string{KindGaussian, KindOrdinal, KindComparisons}, h.Kind):
		return fmt.Errorf("the likelihood %q is unknown", h.Kind)
	case dim < 1 || hidden < 1 || len(h.Centre) != dim || len(h.Scale) != dim || !fits(h.Basis, h.Basis.Out, dim):
		return errors.New("the input tensors do not fit the shared layer")
	case !fits(h.Mean, 1, hidden) || !fits(h.LogVar, 1, hidden) || !fits(h.LogDisagreement, min(1, h.LogDisagreement.Out), hidden):
		return errors.New("the output layers do not fit the shared layer")
	case !fits(h.Logits, len(h.Levels), hidden) || (h.Kind == KindOrdinal) != (len(h.Levels) > 0):
		return errors.New("the ordinal layer does not fit the levels")
	case !fits(h.Shifts, len(h.Groups), hidden) || len(h.GroupLogVar) != len(h.Groups) || !fits(h.FeatureShifts, len(h.Features), hidden):
		return errors.New("the group layers do not fit the groups")
	case !(h.ScoreScale > 0) || !(h.LogVarBounds[0] < h.LogVarBounds[1]):
		return errors.New("the score scale is empty")
	case !Finite(h.Centre) || !Finite(h.Scale):
		return ErrNotFinite
	}
	for _, l := range h.Layers() {
		if !Finite(l.Weight) || !Finite(l.Bias) {
			return ErrNotFinite
		}
	}
	return nil
}

// Finite reports whether xs holds no NaN and no infinity.
func Finite(xs []float32) bool {
	const exponent = 0x7f800000
	for _, x := range xs {
		if math.Float32bits(x)&exponent == exponent {
			return false
		}
	}
	return true
}

func clamp(x, lo, hi float64) float64 { return min(max(x, lo), hi) }
