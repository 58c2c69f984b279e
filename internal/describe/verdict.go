package describe

import (
	"fmt"
	"math"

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
	if c := q.Comparisons; c != nil {
		judgeRanking(f, c.SplitAUROC, "a pair that split the voters", "one that did not")
		f.say("Votes do not tell disagreement from the model's own error, so a flag may mean either.")
		return
	}
	flags := q.Flags
	if !flags.Precision.Defined() {
		judgeRanking(f, flags.AUROC, "a much disputed response", "a calmer one")
		if flags.AUROC.Defined() {
			f.Answer, f.Trust = "It flags no response", Unmeasured
		}
		return
	}
	switch {
	case !flags.Precision.HasInterval():
		f.Answer = "Too few prompts to tell"
	case above(flags.Precision, flags.Chance.Value):
		f.Answer, f.Trust = fmt.Sprintf("%s are right", percent(flags.Precision.Value)), Good
	default:
		f.Answer, f.Trust = "No better than chance", Poor
	}
	f.say("Of the responses that it flags, %s are among the quarter that people disagreed on most. By chance %s would be.",
		Percent(flags.Precision), percent(flags.Chance.Value))
	if byMean := flags.MeanOnlyPrecision; byMean.Defined() {
		f.say("Flags made from the predicted mean alone reach %s.", percent(byMean.Value))
	}
}

func judgeRanking(f *Finding, auroc model.Figure, high, low string) {
	switch {
	case !auroc.Defined():
		f.say("This cannot be measured: %s.", auroc.Reason)
		return
	case !auroc.HasInterval():
		f.Answer = "Too few prompts to tell"
	case above(auroc, 0.5):
		f.Answer, f.Trust = "Better than chance", Good
	default:
		f.Answer, f.Trust = "No better than chance", Poor
	}
	f.say("It tells %s from %s %s of the time. A coin does 50%%.", high, low, Percent(auroc))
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
	case share.HasInterval() && share.Low <= 0 && share.High < 0.5:
		f.Answer, f.Trust = "Individuals", Informative
		f.say("The share of disagreement between groups, %s, is no more than chance gives.", Percent(share))
	default:
		f.Answer, f.Trust = fmt.Sprintf("%s is between groups", percent(math.Max(0, share.Value))), Informative
		f.say("%s of the variance in a response's ratings lies between groups. The rest is people who differ within their own.", Percent(share))
	}
	f.say("%s", knowsWhere(g))
}
