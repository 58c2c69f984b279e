package describe

import (
	"fmt"
	"math"

	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// A Trust says how far a finding may be leant on.
type Trust string

// The kinds of trust. Informative findings describe the data and judge nothing.
const (
	Good        Trust = "good"
	Poor        Trust = "poor"
	Unmeasured  Trust = "unmeasured"
	Informative Trust = "informative"
)

// A Finding answers one of the questions that a reader has first.
type Finding struct {
	Question, Answer string
	Trust            Trust
	Sentences        []string
}

func (f *Finding) say(format string, args ...any) {
	f.Sentences = append(f.Sentences, fmt.Sprintf(format, args...))
}

// Section lays a finding out like the rest of a card.
func (f Finding) Section() Section {
	return Section{Title: f.Question + " " + f.Answer, Sentences: f.Sentences}
}

// Verdict says in plain words how good a model is. q is nil if nothing was measured.
func Verdict(q *model.Quality) []Finding {
	findings := []Finding{
		{Question: "Does it beat a constant?"},
		{Question: "Can its flags be believed?"},
		{Question: "Do groups disagree, or individuals?"},
	}
	for i, judge := range []func(*Finding, *model.Quality){judgeFit, judgeFlags, judgeGroups} {
		f := &findings[i]
		f.Answer, f.Trust = "Not known", Unmeasured
		if q == nil {
			f.say("Nothing was held out in training, and this data has nothing to measure the model on.")
		} else {
			judge(f, q)
		}
	}
	return findings
}

// above reports whether a figure's whole interval lies above the bar.
func above(f model.Figure, bar float64) bool { return f.HasInterval() && f.Low > bar }

func below(f model.Figure, bar float64) bool { return f.HasInterval() && f.High < bar }

func judgeFit(f *Finding, q *model.Quality) {
	gain := q.Gain
	if q.Ordinal != nil {
		gain = q.Ordinal.Gain
	}
	if !gain.Defined() {
		f.say("This cannot be measured: %s.", gain.Reason)
		return
	}
	saved := 1 - q.RMSE.Value/q.ConstantRMSE.Value
	switch {
	case !gain.HasInterval():
		f.Answer = "Too few prompts to tell"
	case below(gain, 0):
		f.Answer, f.Trust = "No, it is worse", Poor
	case !above(gain, 0):
		f.Answer, f.Trust = "No better", Poor
	case saved >= 0.005:
		f.Answer, f.Trust = fmt.Sprintf("Yes, %s less error", percent(saved)), Good
	case q.Comparisons != nil && q.Comparisons.Accuracy.Defined():
		f.Answer, f.Trust = fmt.Sprintf("Yes, %s of pairs right", percent(q.Comparisons.Accuracy.Value)), Good
	default:
		f.Answer, f.Trust = "Yes", Good
	}
	if c := q.Comparisons; c == nil {
		f.say("It misses a response's mean rating by %s (RMSE). Guessing the same for every response misses by %s.", number(q.RMSE.Value), number(q.ConstantRMSE.Value))
	} else if c.Accuracy.Defined() {
		f.say("It picks the voters' favourite in %s of pairs. A coin picks it in 50%%.", Percent(c.Accuracy))
	}
	f.say("Its gain in log-likelihood is %s nats a %s; above zero is better.", Figure(gain), unit(q))
}

func judgeFlags(f *Finding, q *model.Quality) {
	flags := q.Flags
	if !flags.Precision.Defined() {
		if c := q.Comparisons; c != nil {
			f.say("Votes cannot check the flag on one response.")
			f.ranks(c.SplitAUROC, "a pair that split the voters", "one that did not")
		} else {
			f.ranks(flags.AUROC, "a much disputed response", "a calmer one")
		}
		if flags.Share == 0 {
			f.Answer = "It flags no response"
		}
		return
	}
	switch {
	case !flags.Precision.HasInterval():
		f.Answer = "Too few prompts to tell"
	case above(flags.Precision, flags.Chance.Value):
		f.Answer, f.Trust = fmt.Sprintf("%s right, against %s by chance", percent(flags.Precision.Value), percent(flags.Chance.Value)), Good
	default:
		f.Answer, f.Trust = "No better than chance", Poor
	}
	precision := Percent(flags.Precision)
	if flags.Precision.Low == flags.Precision.High { // a bootstrap of all hits has no width, which is not certainty
		precision = percent(flags.Precision.Value)
	}
	f.say("Of the responses that it flags without seeing their ratings, %s are among the quarter that people disagreed on most.", precision)
	switch byMean := flags.MeanOnlyPrecision; {
	case f.Trust != Good || !byMean.Defined():
		f.say("By chance %s would be.", percent(flags.Chance.Value))
	case above(flags.Precision, byMean.Value):
		f.say("Flags made from the predicted mean alone reach %s.", percent(byMean.Value))
	default:
		f.say("The predicted mean alone does as well, at %s.", percent(byMean.Value))
	}
}

// ranks puts an AUROC into words.
func (f *Finding) ranks(auroc model.Figure, high, low string) {
	if auroc.Defined() {
		f.say("It tells %s from %s %s of the time. A coin does 50%%.", high, low, Percent(auroc))
	} else {
		f.say("This cannot be measured: %s.", auroc.Reason)
	}
}

func judgeGroups(f *Finding, q *model.Quality) {
	g := q.Groups
	if g == nil {
		f.Answer = "No groups to compare"
		f.say("It takes ratings with their annotators' groups to say who disagrees with whom.")
		return
	}
	share := g.BetweenShare
	switch {
	case !share.Defined():
		f.say("The share of disagreement between groups cannot be measured: %s.", share.Reason)
	case !above(share, 0) && !below(share, 0.5):
		if f.Answer = "Too few prompts to tell"; share.HasInterval() && g.Sample == agreement.OverPeople {
			f.Answer = "Too few people or prompts to tell"
		}
		f.say("The share of disagreement between groups came out at %s.", Percent(share))
	case !above(share, 0) && !below(share, 0.2) && g.Sample == agreement.OverPeople:
		f.Answer = "Too few people to tell"
		f.say("The share of disagreement between groups came out at %s, which these people dealt into groups at random could give.", Percent(share))
	case !above(share, 0):
		f.Answer, f.Trust = "Individuals", Informative
		f.say("The share of disagreement between groups, %s, is no more than chance gives.", Percent(share))
	case g.P.Value > 0.05 && below(share, 0.2):
		f.Answer, f.Trust = "Individuals", Informative
		f.say("The share of disagreement between groups is %s, and these people dealt into groups at random could differ as much.", Percent(share))
	default:
		groups := math.Round(100 * share.Value)
		f.Answer, f.Trust = fmt.Sprintf("%.0f%% groups, %.0f%% individuals", groups, 100-groups), Informative
		f.say("%s of the variance in a response's ratings lies between groups. The rest is people who differ within their own.", Percent(share))
	}
	f.say("%s", knowsWhere(g))
	if share.HasInterval() && g.Sample != agreement.OverPeople {
		f.say("%s", Sample(g.Sample))
	}
}
