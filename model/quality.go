package model

// Quality compares a model's predictions with ratings or votes. Intervals come
// from a bootstrap over prompts. A part that does not apply is nil.
type Quality struct {
	Items int `json:"items"`
	// Ratings counts ratings or votes.
	Ratings int `json:"ratings"`
	// Unfamiliar is the share of the items that were.
	Unfamiliar float64 `json:"unfamiliar"`
	// Overlap estimates the share of the given items that the model was trained on.
	Overlap Figure `json:"overlap"`
	// CrossValidated counts those that were predicted by the fold model that held
	// them out. LeftOut counts those that have none, and are in no figure.
	CrossValidated int `json:"cross_validated,omitempty"`
	LeftOut        int `json:"left_out,omitempty"`

	// NLL is the Gaussian loss per rating, in nats, or the log loss per vote.
	// ConstantNLL is that of the training ratings' mean and deviation, or of a
	// coin. Gain is their difference: above zero, the model is better.
	NLL         Figure `json:"nll"`
	ConstantNLL Figure `json:"constant_nll"`
	Gain        Figure `json:"gain"`
	// RMSE and Spearman compare Mean with each item's mean rating.
	RMSE         Figure `json:"rmse"`
	ConstantRMSE Figure `json:"constant_rmse"`
	Spearman     Figure `json:"spearman"`
	// Coverage is the share of ratings within the central predicted intervals. On a
	// scale of few levels, a rating at an interval's edge counts in part.
	Coverage50 Figure `json:"coverage_50"`
	Coverage80 Figure `json:"coverage_80"`
	Coverage95 Figure `json:"coverage_95"`
	// VarianceRatio is predicted over observed variance among annotators.
	VarianceRatio Figure `json:"variance_ratio"`

	Flags       FlagQuality        `json:"contested"`
	Groups      *GroupQuality      `json:"groups,omitempty"`
	Ordinal     *OrdinalQuality    `json:"ordinal,omitempty"`
	Comparisons *ComparisonQuality `json:"comparisons,omitempty"`
	Annotators  *AnnotatorQuality  `json:"annotators,omitempty"`
	Classes     *ClassQuality      `json:"classes,omitempty"`
	// Picks needs prompts with several judged candidates, and Length their text.
	// The eval command sets both, from eval.Rewards, and training sets Picks.
	Picks  *PickQuality   `json:"picks,omitempty"`
	Length *LengthQuality `json:"length,omitempty"`
	// Junk needs the corrupted copies that embedding adds to a file.
	Junk *JunkQuality `json:"junk,omitempty"`
}

// MainGain is the gain under the model's own likelihood: over the levels for an
// ordinal model, and otherwise Gain.
func (q *Quality) MainGain() Figure {
	if q.Ordinal != nil {
		return q.Ordinal.Gain
	}
	return q.Gain
}

// FlagQuality says how well Disagreement and Contested find the items in the
// top quarter of observed variance.
type FlagQuality struct {
	// Share is the share of the items that were flagged.
	Share float64 `json:"share"`
	AUROC Figure  `json:"auroc"`
	// Precision is the share of the flagged items that are in the top quarter,
	// and Chance that of all items.
	Precision Figure `json:"precision"`
	Chance    Figure `json:"chance"`
	// The same for as many flags made from the predicted mean alone, by the
	// parabola that fits these items best.
	MeanOnlyAUROC     Figure `json:"mean_only_auroc"`
	MeanOnlyPrecision Figure `json:"mean_only_precision"`
}

// GroupQuality compares the groups' heads with their ratings.
type GroupQuality struct {
	// Gain is the NLL per rating under the pooled head less that under the rater's group.
	Gain Figure `json:"gain"`
	// BetweenShare is the share of the variance among annotators that lies between groups.
	BetweenShare Figure `json:"between_share"`
	// Where is the rank correlation of predicted and observed variation between
	// groups: whether the model knows which items divide them.
	Where Figure `json:"where"`
	// WorstServed is the group with the highest NLL, among those with 20 ratings.
	// It is empty unless that NLL is above the rest's beyond chance.
	WorstServed string         `json:"worst_served"`
	Groups      []GroupFigures `json:"groups"`
	// P tests that groups differ no more than their people dealt out at random,
	// and ItemP the same of differences that depend on the item. Above 0.05, the
	// interval of Gain, or of Where, reaches zero.
	P     Figure `json:"p,omitzero"`
	ItemP Figure `json:"item_p,omitzero"`
	// Sample is what the intervals take to be a sample: "prompts and annotators",
	// or "prompts" without ids or with one person to a group.
	Sample string `json:"intervals_over,omitempty"`
}

// GroupFigures measure one group's head on its ratings.
type GroupFigures struct {
	Group     string  `json:"group"`
	Ratings   int     `json:"ratings"`
	NLL       float64 `json:"nll"`
	PooledNLL float64 `json:"pooled_nll"`
	// RMSE is over ratings. Bias is the mean rating less the mean prediction.
	RMSE float64 `json:"rmse"`
	Bias float64 `json:"bias"`
	// Annotators is zero without ids.
	Annotators int `json:"annotators,omitempty"`
}

// OrdinalQuality compares Shares with the ratings at each level.
type OrdinalQuality struct {
	LogLoss         Figure `json:"log_loss"`
	ConstantLogLoss Figure `json:"constant_log_loss"`
	Gain            Figure `json:"gain"`
	// Wasserstein is the mean earth mover's distance to an item's ratings, in their units.
	Wasserstein         Figure `json:"wasserstein"`
	ConstantWasserstein Figure `json:"constant_wasserstein"`
	// CalibrationError is the mean gap between predicted and observed shares, in
	// ten bins of the predicted share.
	CalibrationError Figure `json:"calibration_error"`
}

// ClassQuality compares a categorical model's Shares with the labels given.
// Quality.NLL is their log loss.
type ClassQuality struct {
	// Accuracy is the share of the labels given that were the likeliest one.
	Accuracy         Figure `json:"accuracy"`
	ConstantAccuracy Figure `json:"constant_accuracy"`
	// CalibrationError is as in OrdinalQuality.
	CalibrationError Figure `json:"calibration_error"`
}

// ComparisonQuality compares predicted preferences with votes.
type ComparisonQuality struct {
	Pairs int `json:"pairs"`
	// Accuracy is the share of pairs with a majority whose majority was predicted.
	Accuracy Figure `json:"accuracy"`
	// SplitAUROC is for finding the pairs in which both sides got a vote.
	SplitAUROC Figure `json:"split_auroc"`
}
