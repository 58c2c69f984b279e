// Package head holds a reward head's parameters and its arithmetic: the
// likelihoods it is trained by, the forward pass, groups and adapters.
package head

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head/calibrate"
)

// Head is a trained head, for one attribute. Shared reads raw embeddings; the layers
// after it read relu(Shared) and answer in the units of the user's ratings.
type Head struct {
	Input
	Shared Linear
	// Blocks holds the output layers by the names that Outputs gives them.
	Blocks map[string]Linear
	// Basis has the leading principal components of the standardised inputs, the
	// later ones shortened so that Signature.Residual is a Mahalanobis distance.
	Basis Linear
	// Guard, if any, reads the standardised inputs. An output above zero means a kind of junk.
	Guard Linear
	// Restart has the output layers as trained, a block of rows for each
	// fold model, over that fold model's block of the first hidden units. A later run
	// starts from them.
	Restart Linear
	Seen    Seen
	// Gate, if any, has the slope of the factor on this attribute's weight along each row of Basis.
	Gate []float64
	// Extras are the groups that adapters and features added. They are not saved.
	Extras []Extra
	// FoldGuards has each fold model's own guard, while training measures them. They are not saved.
	FoldGuards []Linear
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
	Bounds      Bounds    `json:"familiar"`
	// Labels names the Levels of a categorical head.
	Labels []string `json:"labels,omitempty"`
	// People is nil unless the ratings named their annotators.
	People *People `json:"people,omitempty"`
	// Folds is nil unless training was cross-validated.
	Folds *Folds `json:"folds,omitempty"`
	// Units lists the rows of Shared that the blocks read, in their order. It is nil if they read all.
	Units []int `json:"units,omitempty"`
}

// CurvatureReach is how many standard deviations of the ratings Curvature acts over.
const CurvatureReach = 3

// An Output describes one block of a head's outputs.
type Output struct {
	// Name is that of the block's layer in a checkpoint.
	Name string
	Rows int
	Unit Unit
	// Optional blocks may be absent, and then score as zeros. Stored ones are not scored.
	Optional, Stored bool
}

// A Unit says how an output depends on the scale of the ratings.
type Unit int

// The units.
const (
	Unitless Unit = iota
	Rating
	Difference // of two ratings
	LogVariance
)

// From returns the map from standard units to those of ratings of the given centre and scale.
func (u Unit) From(centre, scale float64) (factor, origin float64) {
	switch u {
	case Rating:
		return scale, centre
	case Difference:
		return scale, 0
	case LogVariance:
		return 1, 2 * math.Log(scale)
	}
	return 1, 0
}

// Likelihood returns the head's likelihood, or nil if Kind names none.
func (c *Constants) Likelihood() Likelihood { return Likelihoods[c.Kind] }

// Outputs lists the head's blocks, the likelihood's own first.
func (c *Constants) Outputs() []Output {
	return append(c.Likelihood().Outputs(c),
		Output{Name: GroupBlock, Rows: len(c.Groups), Unit: Difference},
		Output{Name: FeatureBlock, Rows: len(c.Features), Unit: Difference, Stored: true},
		Output{Name: ViewpointBlock, Rows: c.People.axes(), Unit: Difference})
}

// A Calibration is a head before merging: each row of each block is a function
// of the fold models' raw outputs, in standard units.
type Calibration struct {
	Blocks map[string][]calibrate.Affine
	Constants
}

// With returns a copy that has the given block.
func (c Calibration) With(name string, rows ...calibrate.Affine) Calibration {
	blocks := map[string][]calibrate.Affine{}
	maps.Copy(blocks, c.Blocks)
	blocks[name], c.Blocks = rows, blocks
	return c
}

// OwnLayers returns, by the names that a checkpoint gives them, the layers that attributes do not share.
func (h *Head) OwnLayers() map[string]Linear {
	layers := map[string]Linear{"members": h.Restart}
	maps.Copy(layers, h.Blocks)
	return layers
}

// Constant reports whether h has the named blocks, and they give every item the same outputs.
func (h *Head) Constant(blocks ...string) bool {
	return !slices.ContainsFunc(blocks, func(name string) bool { return h.Blocks[name].Out == 0 || h.Blocks[name].Varies() })
}

// CheckDim refuses embeddings of another length than the head's.
func (h *Head) CheckDim(dim int) error {
	if dim != len(h.Centre) {
		return fault.Badf("the embeddings have %d dimensions, but the model was trained on %d: embed the text as the training data was embedded", dim, len(h.Centre))
	}
	return nil
}

// ErrNotFinite says that a parameter is NaN or infinite.
var ErrNotFinite = errors.New("a parameter is not finite")

// Check verifies that the parts of a model's heads fit each other and are finite.
func Check(heads ...*Head) error {
	for _, h := range heads {
		if err := h.check(); err != nil {
			return err
		}
		if h.FoldModels() != heads[0].FoldModels() {
			return errors.New("the attributes differ in their fold models")
		}
	}
	if h := heads[0]; !h.Shared.Finite() || !h.Basis.Finite() || !h.Guard.Finite() {
		return ErrNotFinite
	}
	return heads[0].Seen.check(heads[0].Shared.In)
}

func (h *Head) check() error {
	dim, hidden := h.Shared.In, h.Width()
	fits := func(l Linear, out, in int) bool { return l.Out == out && (out == 0 || l.In == in) }
	switch {
	case h.Likelihood() == nil:
		return fmt.Errorf("the likelihood %q is unknown", h.Kind)
	case dim < 1 || hidden < 1 || len(h.Centre) != dim || len(h.Scale) != dim || !fits(h.Basis, h.Basis.Out, dim) || !fits(h.Guard, h.Guard.Out, dim):
		return errors.New("the input tensors do not fit the shared layer")
	case h.Likelihood().Traits().Levels != (len(h.Levels) > 0) || len(h.GroupLogVar) != len(h.Groups):
		return errors.New("the levels or the groups do not fit the likelihood")
	case h.Likelihood().Traits().Nominal != (len(h.Labels) > 0) || len(h.Labels) > 0 && len(h.Labels) != len(h.Levels):
		return errors.New("the labels do not fit the likelihood")
	case h.Gate != nil && len(h.Gate) != h.Basis.Out:
		return errors.New("the gate does not fit the basis")
	case !(h.ScoreScale > 0) || !(h.LogVarBounds[0] < h.LogVarBounds[1]):
		return errors.New("the score scale is empty")
	case !Finite(h.Centre) || !Finite(h.Scale):
		return ErrNotFinite
	}
	if err := cmp.Or(h.People.check(), h.checkUnits()); err != nil {
		return err
	}
	for _, o := range h.Outputs() {
		if l := h.Blocks[o.Name]; !fits(l, o.Rows, hidden) && (l.Out > 0 || !o.Optional) {
			return fmt.Errorf("the layer %s does not fit the rest", o.Name)
		}
	}
	for _, l := range h.OwnLayers() {
		if !l.Finite() {
			return ErrNotFinite
		}
	}
	return nil
}

func clamp(x, lo, hi float64) float64 { return min(max(x, lo), hi) }
