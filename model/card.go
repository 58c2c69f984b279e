package model

import "cmp"

// A Card says what a model is, how it was made and how good it is.
type Card struct {
	// Likelihood is "gaussian", "ordinal", "categorical" or "comparisons".
	Likelihood    string `json:"likelihood"`
	Dim           int    `json:"dim"`
	Hidden        int    `json:"hidden"`
	LowerIsBetter bool   `json:"lower_is_better"`
	// About holds what the user said of the model at training, by field.
	About map[string]string `json:"about,omitempty"`
	// Embedding says how the training embeddings were made, where their file did.
	Embedding map[string]string `json:"embedding,omitempty"`
	// Attribute names what was rated, where the data did.
	Attribute string `json:"attribute,omitempty"`
	// Reading is how the training data was read, unless by the standard columns alone.
	Reading    *Reading   `json:"reading,omitempty"`
	Scale      Scale      `json:"scale"`
	Data       Data       `json:"data"`
	Recipe     Recipe     `json:"recipe"`
	Thresholds Thresholds `json:"thresholds"`
	Evidence   Evidence   `json:"evidence"`
	// GroupOffsets holds how far each trained group's mean lies above the pooled
	// one, on average over the training items. Older checkpoints lack it.
	GroupOffsets map[string]float64 `json:"group_offsets,omitempty"`
	// People is nil unless the ratings named their annotators.
	People *People `json:"people,omitempty"`
	// HeldOut is the quality on items that the predicting fold model never saw. It
	// is nil when nothing was held out.
	HeldOut *Quality `json:"held_out"`
	// Verdicts say what HeldOut shows the model to be fit for. Older checkpoints
	// lack them; eval.WithVerdicts makes them from the figures.
	Verdicts Verdicts `json:"verdicts,omitzero"`
	// Warnings say in plain words what the model cannot be trusted for. WarningCodes
	// has a stable code for each, in the same order. Older checkpoints lack the codes.
	Warnings     []string `json:"warnings"`
	WarningCodes []string `json:"warning_codes,omitzero"`
	Curve        []Epoch  `json:"curve"`
	// Prompts are the training prompts that are contested or divide groups or
	// viewpoints, most contested first. Data counts them all; a very long list is cut.
	Prompts []Prompt `json:"prompts"`

	// Labels are a categorical model's, parallel to Scale.Shares.
	Labels []string `json:"labels,omitempty"`
	// Attributes has a card for each, in a model of several. Scale, Thresholds,
	// Evidence and HeldOut are then theirs alone.
	Attributes []Card `json:"attributes,omitempty"`
	// Correlations are those between the attributes of one person's rating of an item.
	Correlations [][]float64 `json:"correlations,omitempty"`
	// Weighing is nil unless training learned how to weigh the attributes.
	Weighing *Weighing `json:"weighing,omitempty"`
}

// Heads returns the card of each attribute: Attributes or, for a model of one, the card itself.
func (c Card) Heads() []Card {
	if c.Attributes == nil {
		return []Card{c}
	}
	return c.Attributes
}

// direction is 1 when a higher rating is better, and otherwise -1.
func (c *Card) direction() float64 {
	if c.LowerIsBetter {
		return -1
	}
	return 1
}

// A Reading holds the options of package data, of the same names, that found
// the training data's columns.
type Reading struct {
	Columns      map[string]string  `json:"columns,omitempty"`
	ScoreColumns []string           `json:"score_columns,omitempty"`
	Counts       []string           `json:"counts,omitempty"`
	GroupBy      []string           `json:"group_by,omitempty"`
	ScoreMap     map[string]float64 `json:"score_map,omitempty"`
	Missing      []string           `json:"missing,omitempty"`
}

// Scale describes the training ratings. Its Mean and Std are the constant that
// a model is measured against.
type Scale struct {
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
	Mean float64 `json:"mean"`
	Std  float64 `json:"std"`
	// Levels and their Shares of the ratings are set for an ordinal model.
	Levels []float64 `json:"levels,omitempty"`
	Shares []float64 `json:"shares,omitempty"`
}

// Data describes what a model was trained on.
type Data struct {
	Items   int `json:"items"`
	Prompts int `json:"prompts"`
	// Ratings counts ratings or votes.
	Ratings    int `json:"ratings"`
	Annotators int `json:"annotators"`
	// Unrated items and Outliers, whose embeddings lie far from all others, are
	// among Items but were not trained on.
	Unrated  int `json:"unrated"`
	Outliers int `json:"outliers"`
	// Groups counts ratings by group, GroupAnnotators the people who gave them
	// where they had ids, and Languages items by language.
	Groups           map[string]int `json:"groups,omitempty"`
	GroupAnnotators  map[string]int `json:"group_annotators,omitempty"`
	Languages        map[string]int `json:"languages,omitempty"`
	ContestedPrompts int            `json:"contested_prompts"`
	DividingPrompts  int            `json:"dividing_prompts"`
	// ViewpointPrompts counts the prompts that divide viewpoints.
	ViewpointPrompts int `json:"viewpoint_prompts,omitempty"`
	// IntegerPromptIDs says that the prompts' ids were given as integers.
	IntegerPromptIDs bool   `json:"integer_prompt_ids"`
	Fingerprint      string `json:"fingerprint"`
}

// People counts a group's annotators, or its ratings where they had no ids.
func (d Data) People(group string) int { return cmp.Or(d.GroupAnnotators[group], d.Groups[group]) }

// Recipe is how a model was trained.
type Recipe struct {
	Preset string `json:"preset"`
	// Each of Ensembles is trained in turn, as FoldModels networks of Hidden units.
	// The fold models are averaged, and held-out data weighs the ensembles.
	Ensembles      []Ensemble `json:"towers"`
	FoldModels     int        `json:"members"`
	Hidden         int        `json:"hidden"`
	Epochs         int        `json:"epochs"`
	BatchSize      int        `json:"batch_size"`
	LearningRate   float64    `json:"lr"`
	VarFloor       float64    `json:"var_floor"`
	VarFloorWeight float64    `json:"var_floor_weight"`
	// Holdout is "folds", "share", "data" or "none".
	Holdout        string  `json:"holdout"`
	ValShare       float64 `json:"val_share,omitempty"`
	Seed           uint64  `json:"seed"`
	SplitSeed      uint64  `json:"split_seed"`
	Precision      string  `json:"precision"`
	ContestedShare float64 `json:"contested_share"`
	BalanceGroups  bool    `json:"balance_groups"`
	// GroupFeatures names the features that group heads are a function of.
	GroupFeatures []string `json:"group_features,omitempty"`
	// BlockWeights holds, by the names that the embeddings' recipe gives its blocks,
	// each one's share of what the embeddings explain. Training scaled its input by them.
	BlockWeights map[string]float64 `json:"block_weights,omitempty"`
	// Together is the most attributes that share one network. Zero sets no limit.
	Together int `json:"attributes_together,omitempty"`
	// InitFrom is the checksum of the model that training started from.
	InitFrom string `json:"init_from,omitempty"`
}

// An Ensemble is one strength of regularisation.
type Ensemble struct {
	Dropout     float64 `json:"dropout"`
	WeightDecay float64 `json:"weight_decay"`
	// Linear says that the pooled head's fold models were trained without a ReLU.
	Linear bool `json:"linear,omitempty"`
	// Solved says that they were fitted to their optimum under a ridge penalty.
	// Dropout and WeightDecay then apply to the further heads alone.
	Solved bool `json:"solved,omitempty"`
}

// Thresholds turn figures into flags. A figure must be strictly above its threshold.
type Thresholds struct {
	Contested     float64 `json:"contested"`
	DividesGroups float64 `json:"divides_groups"`
	// Prompt applies to a prompt's predicted disagreement, and RatedPrompt to one
	// that its ratings have a part in, which varies more.
	Prompt                  float64 `json:"prompt"`
	RatedPrompt             float64 `json:"rated_prompt"`
	PromptDividesGroups     float64 `json:"prompt_divides_groups"`
	DividesViewpoints       float64 `json:"divides_viewpoints,omitempty"`
	PromptDividesViewpoints float64 `json:"prompt_divides_viewpoints,omitempty"`
	// PriorRatings is how many ratings a prediction is worth when it is blended
	// with an item's own. It is nil where they are not blended.
	PriorRatings *float64 `json:"prior_ratings"`
	// Withheld says that predicted disagreement was no better than chance on held-out
	// data. Contested and Prompt then lie out of reach, so only ratings flag anything.
	Withheld bool `json:"withheld,omitempty"`
}

// Evidence holds the checks, on held-out ratings, of what flags say of groups and viewpoints.
type Evidence struct {
	// Groups and Individuals give the share of variance that lies between groups
	// in the contested items of that cause.
	Groups      Check `json:"groups"`
	Individuals Check `json:"individuals"`
	// DividesGroups gives the variance between groups in the flagged items less
	// that in the rest.
	DividesGroups Check `json:"divides_groups"`
	// DividesViewpoints gives the share of the flagged items' variance, beyond
	// habits, that people's views explain. It is zero without Card.People.
	DividesViewpoints Check `json:"divides_viewpoints,omitzero"`
}

// A Check says whether held-out ratings confirmed a kind of flag.
type Check struct {
	Shown  bool   `json:"shown"`
	Items  int    `json:"items"`
	Figure Figure `json:"figure"`
}

// An Epoch is a point on the learning curve.
type Epoch struct {
	// Stage is "pooled", "groups" or "people".
	Stage string `json:"stage"`
	// Ensemble counts from 1.
	Ensemble int `json:"tower"`
	Epoch    int `json:"epoch"`
	// Loss is the mean training loss, in the units that training works in.
	Loss float64 `json:"loss"`
	// HeldOutLoss is the same loss on held-out items, before calibration.
	HeldOutLoss *float64 `json:"held_out_loss"`
	// Kept says that some output has this epoch's weights. Older checkpoints lack it.
	Kept bool `json:"kept,omitempty"`
}
