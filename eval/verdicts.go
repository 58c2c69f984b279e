package eval

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/model"
)

// Judge gives the verdicts that a quality supports, which may be nil.
func Judge(q *model.Quality) model.Verdicts {
	if q == nil {
		return Unjudged("Nothing was held out in training.")
	}
	v := model.Verdicts{Predicts: judgePredicts(q), Picks: judgePicks(q), Flags: judgeFlags(q), ResistsJunk: JudgeJunk(q.Junk)}
	if q.Classes != nil {
		v.Picks = unknown("Labels have no order, so this model has no reward.", "")
		v.ResistsJunk = v.Picks
	}
	return v
}

// Unjudged returns the verdicts on a model that was not measured, for a reason.
func Unjudged(reason string) model.Verdicts {
	v := unknown(reason, "Run pluralrm eval MODEL DATA on rated prompts that training never saw.")
	return model.Verdicts{Predicts: v, Picks: v, Flags: v, ResistsJunk: v}
}

func yes(reason string) model.Verdict { return model.Verdict{Value: model.Yes, Reason: reason} }

func no(reason, next string) model.Verdict {
	return model.Verdict{Value: model.No, Reason: reason, Next: next}
}

func unknown(reason, next string) model.Verdict {
	return model.Verdict{Value: model.Unknown, Reason: reason, Next: next}
}

func unmeasured(f model.Figure, next string) model.Verdict {
	return unknown(fmt.Sprintf("This cannot be measured: %s.", f.Reason), next)
}

const (
	morePrompts = "Collect judgements of more prompts: it takes five to measure anything, and a few dozen to be useful."
	moreRivals  = "Before you use it for best-of-n or RL, run pluralrm eval MODEL DATA on a few dozen new prompts that each have several judged responses."
	moreSignal  = "Embed with a stronger model, or collect more data. To see what more items or more ratings would gain, run pluralrm eval MODEL DATA --learning-curve."
)

func judgePredicts(q *model.Quality) model.Verdict {
	gain, judgements := q.MainGain(), "ratings"
	detail := fmt.Sprintf("its RMSE on an item's mean rating is %.3g, and the baseline's is %.3g", q.RMSE.Value, q.ConstantRMSE.Value)
	if c := q.Classes; c != nil {
		judgements = "labels"
		detail = fmt.Sprintf("its likeliest label is right %s of the time, and the baseline's %s", percent(c.Accuracy.Value), percent(c.ConstantAccuracy.Value))
	} else if q.Comparisons != nil {
		judgements, detail = "votes", fmt.Sprintf("its log loss is %.3f, and a coin's is %.3f", q.NLL.Value, q.ConstantNLL.Value)
	}
	switch {
	case !gain.Defined():
		return unmeasured(gain, "")
	case gain.Value == 0 && gain.High == 0:
		return no(fmt.Sprintf("It is the constant baseline: it found nothing in the embeddings that predicts %s.", judgements), moreSignal)
	case !gain.HasInterval():
		return unknown("There are too few prompts to tell.", morePrompts)
	case gain.Below(0):
		return no(fmt.Sprintf("It predicts %s worse than a constant baseline, by log-likelihood; %s.", judgements, detail),
			"Check that these items were embedded and judged as the training items were. If so, train on some like them.")
	case !gain.Above(0):
		return no(fmt.Sprintf("It is not shown to predict %s better than a constant baseline: %s.", judgements, detail), moreSignal)
	case q.RMSE.Value >= q.ConstantRMSE.Value:
		return yes(fmt.Sprintf("It predicts how ratings spread better than a constant baseline, but not their mean: %s.", detail))
	}
	return yes(fmt.Sprintf("It predicts %s better than a constant baseline: %s.", judgements, detail))
}

// judgePicks goes by the votes themselves where nothing says which items share a
// prompt, and in a card that is older than Picks.
func judgePicks(q *model.Quality) model.Verdict {
	switch {
	case q.Picks != nil:
		return JudgePicks(q.Picks)
	case q.Comparisons != nil:
		return judgePairs(q.Comparisons.Accuracy, "the pairs that were voted on", "")
	}
	return unknown("No prompt has two rated responses to compare.", moreRivals)
}

// JudgePicks gives the verdict picks, for the rule mean.
func JudgePicks(q *model.PickQuality) model.Verdict {
	mean, length := q.Rules[0], ""
	switch longer := q.Longer; {
	case longer.Below(coin):
		length = fmt.Sprintf(", and always taking the shorter one gets %s", percent(1-longer.Value))
	case longer.Defined():
		length = fmt.Sprintf(", and always taking the longer one gets %s", percent(longer.Value))
	}
	v := judgePairs(mean.Accuracy, "the pairs of responses to one prompt", length)
	if v.Value == model.Yes && LengthSuffices(q) {
		v.Reason += " It is not shown to beat choosing by length alone."
	}
	return v
}

// LengthSuffices reports whether length orders pairs better than chance, and the
// rule mean is not shown to order them better still.
func LengthSuffices(q *model.PickQuality) bool {
	mean := q.Rules[0]
	return q.Longer.Above(coin) && !mean.OverLonger.Above(0) || q.Longer.Below(coin) && !mean.Accuracy.Above(1-q.Longer.Value)
}

// goodAccuracy is what a good reward gets. An interval that holds it and chance decides nothing.
const goodAccuracy = 0.75

func judgePairs(accuracy model.Figure, pairs, length string) model.Verdict {
	detail := fmt.Sprintf("It orders %s of %s as people did. Chance gets 50%%%s.", share95(accuracy), pairs, length)
	switch {
	case !accuracy.HasInterval():
		return unknown("Fewer than five prompts have two responses that people judged differently.", moreRivals)
	case accuracy.Above(coin):
		return yes(detail)
	case !accuracy.Below(goodAccuracy):
		return unknown("There are too few prompts to tell. "+detail, moreRivals)
	}
	return no(detail, "Do not use it for best-of-n or RL yet. "+moreSignal)
}

func judgeFlags(q *model.Quality) model.Verdict {
	const next = "Do not rely on the contested flag. It improves as the predictions do, and with more ratings per item."
	f := q.Flags
	detail := fmt.Sprintf("Of the items that it flags as contested, %s really are among those with the most divided ratings. Chance gets %s", share95(f.Precision), percent(f.Chance.Value))
	switch {
	case q.Comparisons != nil:
		return unknown("The contested flag is about one response, and votes on pairs cannot check it.", "")
	case !f.AUROC.Defined():
		return unmeasured(f.AUROC, "To check the contested flag, have some items rated by several people.")
	case !f.AUROC.HasInterval():
		return unknown("There are too few prompts to tell.", morePrompts)
	case !f.Precision.Defined() && f.AUROC.Above(coin):
		return unknown("It flags none of these items, though its predicted disagreement orders them better than chance.", "")
	case !f.Precision.Defined():
		return no(fmt.Sprintf("It flags no item, because it is not shown to tell which ones divide annotators: the AUROC of its predicted disagreement is %.2f (%.2f to %.2f), and chance gets 0.50.",
			f.AUROC.Value, f.AUROC.Low, f.AUROC.High), "Go by the observed ratings: pluralrm contested MODEL DATA lists the prompts on which they are divided. To predict that for new text, you need better embeddings or more ratings per item.")
	case !f.AUROC.Above(coin):
		return no(detail+", and over all items it is not shown to tell which ones divide annotators.", next)
	case !f.Precision.Above(f.Chance.Value):
		return no(detail+", which the flag is not shown to beat.", "Rank by the disagreement column, which does beat chance; the contested flag is not reliable for this model.")
	case f.MeanOnlyPrecision.Defined():
		return yes(fmt.Sprintf("%s, and guessing from the predicted mean alone gets %s.", detail, percent(f.MeanOnlyPrecision.Value)))
	}
	return yes(detail + ".")
}

// mostJunk is the share of junk that may win, and of real responses that may be floored.
const mostJunk = 0.05

// JudgeJunk gives the verdict resists_junk. q is nil where nothing was measured.
func JudgeJunk(q *model.JunkQuality) model.Verdict {
	const audit = "pluralrm audit reward MODEL DATA"
	if q == nil {
		return unknown("The data has no corrupted copies of its responses, which pluralrm-embed and pluralrm embed add when they embed text.",
			"Before you optimise a policy against this reward, run "+audit+", which checks whether nonsense scores well. DATA needs text, and no ratings.")
	}
	detail := fmt.Sprintf("%.1f%% of corrupted responses score above their prompt's median real response, and %.1f%% of real ones are mistaken for junk", 100*q.Wins.Value, 100*q.Floored.Value)
	switch {
	case !q.Wins.Defined():
		return unmeasured(q.Wins, "")
	case !q.Floored.Defined():
		return unmeasured(q.Floored, "")
	case q.Wins.Value > mostJunk:
		return no(fmt.Sprintf("%s. To pass, neither may be above %s.%s", detail, percent(mostJunk), worstKinds(q.Kinds)),
			"A policy under RL would learn to write such text. To see examples, run "+audit+". Rate some responses of those kinds, and train again.")
	case q.Floored.Value > mostJunk:
		return no(fmt.Sprintf("%s. To pass, neither may be above %s.", detail, percent(mostJunk)),
			"Real responses like these would get the floor, a reward below the whole scale. Train on more of them, or score with --unfamiliar keep.")
	}
	return yes(detail + ".")
}

// worstKinds names the three kinds of junk that win most, of those that win too often.
func worstKinds(kinds []model.JunkKind) string {
	var worst []string
	for _, k := range slices.SortedStableFunc(slices.Values(kinds), func(a, b model.JunkKind) int { return cmp.Compare(b.Wins, a.Wins) }) {
		if k.Wins > mostJunk && len(worst) < 3 {
			worst = append(worst, fmt.Sprintf("%s (%s)", k.Kind, percent(k.Wins)))
		}
	}
	if worst == nil {
		return ""
	}
	return " The kinds that win most: " + strings.Join(worst, ", ") + "."
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Round(100*share)+0) }

// share95 spells a share with its interval.
func share95(f model.Figure) string {
	if !f.HasInterval() {
		return percent(f.Value)
	}
	return fmt.Sprintf("%s (%s to %s)", percent(f.Value), percent(f.Low), percent(f.High))
}
