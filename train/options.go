package train

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// Options configure Fit. The zero value is the default recipe, which sizes
// itself to the data. A field is a pointer where zero is a setting of its own.
type Options struct {
	// Preset is "default" or "reference": one plain head of 1024 units on raw
	// embeddings and ratings, for parity with PyTorch. Other fields override it.
	Preset string
	// Likelihood is "gaussian", "ordinal" or "categorical". A set with votes is trained on those.
	Likelihood string
	// Bins, for the ordinal likelihood, rounds ratings to that many evenly spaced levels.
	Bins int

	// Hidden is the width of each fold model, and Epochs the most passes over the data.
	Hidden, Epochs, BatchSize int
	LearningRate              float64
	WeightDecay               *float64
	// The loss gains VarFloorWeight * relu(VarFloor - variance) for each item.
	VarFloor, VarFloorWeight *float64
	// Precision is "f32" or "bf16". Without bf16 in the CPU it is f32.
	Precision string
	// Seed sets the initial weights, the order of items and the dropout.
	Seed uint64

	// By default every item is held out from one of several fold models. Validation
	// holds out another set instead, and ValidationShare that share of the
	// prompts; a share of zero holds out nothing.
	Validation      *data.Set
	ValidationShare *float64
	// SplitSeed sets which prompts are held out together.
	SplitSeed uint64

	LowerIsBetter bool
	// LowerIsBetterFor says the same of some attributes alone.
	LowerIsBetterFor []string
	// Overall names one of the set's attributes, which gets no head: the others
	// are weighed to predict it.
	Overall string
	// ContestedShare is the share of held-out items, and of prompts, to flag: 0.1.
	ContestedShare *float64
	// The thresholds, in the units of the ratings, replace those that
	// ContestedShare gives.
	ContestedThreshold, PromptThreshold *float64

	// NoGroups leaves out the head for each group.
	NoGroups bool
	// NoAnnotators leaves out the model of the annotators, which a set gets if it names them.
	NoAnnotators bool
	// BalanceGroups gives each group the same weight in the pooled head.
	BalanceGroups bool
	// GroupFeatures makes a group's head a function of its features plus a residual.
	GroupFeatures *model.GroupFeatures

	// InitFrom starts from a model's weights, and keeps its width and its split.
	InitFrom *model.Model
	// About, Attribute and Reading are copied to the model's card.
	About     map[string]string
	Attribute string
	Reading   *model.Reading

	// StateFile is where the run is saved every SaveEvery (30 s) and when its
	// context ends. With Resume, the run goes on from that file if it exists,
	// and gives the model that an unbroken run would. The caller removes it.
	StateFile string
	SaveEvery time.Duration
	Resume    bool

	// Progress is called after every step.
	Progress func(Progress)
	// OutOfFold is called at the end for blocks of the training rows that were
	// held out, in order, with the predictions of the fold model that never saw them.
	OutOfFold func(m *model.Model, rows []int, predictions []model.Prediction) error
}

// Progress says where a run stands.
type Progress struct {
	// Epoch is the epoch under way, with its loss so far.
	model.Epoch
	// Stages counts the stages that have yet to begin.
	Stages int
	// Epochs is the epoch at which the stage ends, as far as is known yet.
	Epochs int
	// Done is the share of the epoch that is done. At 1 the epoch's figures are
	// final. A resumed run first repeats those of its earlier epochs.
	Done float64
	// Rows counts the rows of the epoch so far, and Elapsed the time of their steps.
	Rows    int
	Elapsed time.Duration
}

// The ways to hold items out, as model.Recipe names them.
const (
	holdFolds = "folds"
	holdShare = "share"
	holdData  = "data"
	holdNone  = "none"
)

// Limits far above real use, so that a slip of the finger is an error, not a swap storm.
const (
	maxHidden     = 1 << 16
	maxBatch      = 1 << 16
	maxParameters = 1 << 29
)

func (o *Options) check() error {
	within := func(p *float64, lo, hi float64) bool { return p == nil || (*p >= lo && *p <= hi) }
	const top = math.MaxFloat32
	kind := cmp.Or(o.Likelihood, head.KindGaussian)
	likelihood := head.Likelihoods[kind]
	for _, rule := range []struct {
		ok      bool
		message string
	}{
		{o.Preset == "" || presets[o.Preset].recipe != nil, "--preset must be default or reference"},
		{o.Likelihood == "" || slices.Contains(head.RatingKinds(), o.Likelihood), "--likelihood must be " + strings.Join(head.RatingKinds(), " or ")},
		{o.Precision == "" || o.Precision == "f32" || o.Precision == "bf16", "--precision must be f32 or bf16"},
		{o.Bins == 0 || (o.Bins >= 2 && o.Bins <= head.MaxLevels), "--bins must be from 2 to 32"},
		{o.Bins == 0 || (likelihood != nil && likelihood.Traits().Levels), "--bins needs --likelihood ordinal"},
		{o.Hidden >= 0 && o.Hidden <= maxHidden, "--hidden must be from 1 to 65536"},
		{o.BatchSize >= 0 && o.BatchSize <= maxBatch, "--batch-size must be from 1 to 65536"},
		{o.Epochs >= 0, "--epochs must be 1 or more"},
		{within(&o.LearningRate, 0, top), "--lr must be a number above 0"},
		{within(o.WeightDecay, 0, top), "--weight-decay must be a number from 0 up"},
		{within(o.VarFloor, 0, top), "--var-floor must be a number from 0 up"},
		{within(o.VarFloorWeight, 0, top), "--var-floor-weight must be a number from 0 up"},
		{within(o.ValidationShare, 0, math.Nextafter(1, 0)), "--val-share must be from 0 to below 1, such as 0.1"},
		{o.Validation == nil || o.ValidationShare == nil, "give --val or --val-share, not both"},
		{within(o.ContestedShare, 0, 1), "--contested-share must be from 0 to 1, such as 0.1"},
		{within(o.ContestedThreshold, 0, top), "--contested-threshold must be a number from 0 up"},
		{within(o.PromptThreshold, 0, top), "--prompt-threshold must be a number from 0 up"},
		{!o.NoGroups || o.GroupFeatures == nil, "give --no-groups or --group-features, not both"},
		{o.Preset != presetReference || o.GroupFeatures == nil, "--preset reference has no group heads, so it takes no --group-features"},
		{o.Preset != presetReference || kind == head.KindGaussian, "--preset reference is Gaussian: leave it out to use --likelihood " + kind},
		{!o.Resume || o.StateFile != "", "there is no state file to resume from"},
	} {
		if !rule.ok {
			return fault.Badf("%s", rule.message)
		}
	}
	return nil
}

func or[T any](p *T, otherwise T) T {
	if p != nil {
		return *p
	}
	return otherwise
}
