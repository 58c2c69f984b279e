package describe

import (
	"cmp"
	"fmt"
	"math"

	"pluralrm/annotators/agreement"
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

// Questions has each verdict's, by its name.
var Questions = map[string]string{
	"predicts":     "Does it beat a constant baseline?",
	"picks":        "Does it pick the better response?",
	"flags":        "Does it know where people disagree?",
	"resists_junk": "Does it rank junk low?",
}

// Verdicts lays out the verdicts with their reasons, and the next step.
func Verdicts(verdicts model.Verdicts) []Section {
	s := Section{Title: "Verdicts"}
	for _, name := range model.VerdictNames() {
		v := verdicts.Named(name)
		s.say("%s: %s. %s", name, v.Value, v.Reason)
	}
	return []Section{s, {Title: "Next step", Sentences: []string{nextStep(verdicts)}}}
}

// nextStep is that of the first verdict that is No or, without one, Unknown.
func nextStep(verdicts model.Verdicts) string {
	for _, answer := range []model.Answer{model.No, model.Unknown} {
		for _, name := range []string{"predicts", "picks", "resists_junk", "flags"} { // what harms a policy comes first
			if v := verdicts.Named(name); v.Value == answer && v.Next != "" {
				return v.Next
			}
		}
	}
	if verdicts.ResistsJunk.Value == model.Yes {
		return "No check failed, but the only junk tried was of the kinds that the model was trained to detect. " +
			"Before you optimise a policy against this reward, run pluralrm audit reward MODEL DATA, which tries other kinds and searches for nonsense that scores well."
	}
	return "No check failed. To see what more items or more ratings would gain, run pluralrm eval MODEL DATA --learning-curve."
}

// Verdict gives a page its findings: the verdicts on q, each under a headline, and
// who disagrees. Picks and junk stand only where known. q is nil if the model was not
// measured. Ratings, unless nil too, then has what the ratings alone say of groups.
func Verdict(verdicts model.Verdicts, q, ratings *model.Quality) []Finding {
	finding := func(name string) Finding {
		v := verdicts.Named(name)
		f := Finding{Question: Questions[name], Answer: "Not known", Trust: Unmeasured, Sentences: []string{v.Reason}}
		switch v.Value {
		case model.Yes:
			f.Answer, f.Trust = "Yes"+headline(name, q), Good
		case model.No:
			f.Answer, f.Trust = "No", Poor
		}
		return f
	}
	findings := []Finding{finding("predicts"), finding("flags"), whoDisagrees(cmp.Or(q, ratings))}
	for _, name := range []string{"picks", "resists_junk"} {
		if f := finding(name); f.Trust != Unmeasured {
			findings = append(findings, f)
		}
	}
	return findings
}

// headline is the figure that follows a Yes.
func headline(name string, q *model.Quality) string {
	if q == nil {
		return ""
	}
	switch saved := 1 - q.RMSE.Value/q.ConstantRMSE.Value; {
	case name == "predicts" && saved >= 0.005:
		return fmt.Sprintf(", %s less error", percent(saved))
	case name == "picks" && q.Picks != nil:
		return fmt.Sprintf(", %s of pairs right", percent(q.Picks.Rules[0].Accuracy.Value))
	case name == "picks":
		return fmt.Sprintf(", %s of pairs right", percent(q.Comparisons.Accuracy.Value))
	case name == "flags":
		return fmt.Sprintf(", %s right, against %s by chance", percent(q.Flags.Precision.Value), percent(q.Flags.Chance.Value))
	}
	return ""
}

var above, below = model.Figure.Above, model.Figure.Below

func whoDisagrees(q *model.Quality) Finding {
	f := Finding{Question: "Do groups disagree, or individuals?", Answer: "Not known", Trust: Unmeasured}
	if q == nil {
		f.say("Nothing was held out in training, and this data has nothing to measure the model on.")
	} else {
		judgeGroups(&f, q.Groups)
	}
	return f
}

func judgeGroups(f *Finding, g *model.GroupQuality) {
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
		f.say("The share of disagreement between groups came out at %s, which random groups of these same people could give.", Percent(share))
	case !above(share, 0):
		f.Answer, f.Trust = "Individuals", Informative
		f.say("The share of disagreement between groups, %s, is no more than chance gives.", Percent(share))
	case g.P.Value > 0.05 && below(share, 0.2):
		f.Answer, f.Trust = "Individuals", Informative
		f.say("The share of disagreement between groups is %s, and random groups of these same people could differ as much.", Percent(share))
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
