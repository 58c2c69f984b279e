package describe

import (
	"fmt"
	"reflect"

	"pluralrm/annotators/agreement"
	"pluralrm/eval"
	"pluralrm/model"
)

var ruleMeanings = map[string]string{
	"mean":         "the predicted mean rating",
	"quantile=0.1": "a cautious prediction: only one annotator in ten is expected to favour the response less",
	"worst-group":  "the group that favours the response least",
	"bridging":     "the viewpoint among the annotators that favours the response least",
}

// whichRule recommends one and defines each. A card measures only mean, and has no such section.
func whichRule(q *model.PickQuality) []Section {
	if len(q.Rules) < 2 {
		return nil
	}
	s := Section{Title: "Which ranking rule should I use?", Header: []string{"rule", "goes by", "beside mean"}}
	for _, r := range q.Rules {
		s.row(r.Rule, ruleMeanings[r.Rule], against(q, r))
	}
	if verdict := eval.JudgePicks(q); verdict.Value != model.Yes {
		s.Sentences = []string{"None yet: the model is not shown to order the responses to a prompt better than chance.", verdict.Reason, verdict.Next}
		return []Section{s}
	}
	// Of the rules from which the worst served surely gain, the best gains them most over what the majority loses.
	net := func(r *model.RulePicks) float64 { return r.WorstServedGain.Value - r.MajorityCost.Value }
	var best *model.RulePicks
	for k, r := range q.Rules[1:] {
		if agreement.AmongSeveral(r.WorstServedGain, len(q.Rules)-1).Above(0) && (best == nil || net(&r) > net(best)) {
			best = &q.Rules[1+k]
		}
	}
	chosen := &q.Rules[0]
	switch {
	case best == nil:
		s.say("Use mean, the default: no other rule is shown to serve anyone better.")
	case net(best) > 0:
		chosen = best
		s.say("Use %s, which goes by %s.", best.Rule, ruleMeanings[best.Rule])
		s.say("Beside mean, the default, %s.", trade(*best))
	default:
		s.say("Use mean, the default, unless the people whom it serves worst matter more to you than the majority.")
		s.say("If they do, use %s: %s.", best.Rule, trade(*best))
	}
	top := chosen.BestOf[len(chosen.BestOf)-1]
	gain := Spell(top.Gain, Significant) + " points"
	if q.Votes {
		gain = Percent(top.Gain) + " of the votes"
	}
	worth := fmt.Sprintf("Among up to %d responses, the pick by %s gains %s over a random one", top.N, chosen.Rule, gain)
	if !top.Gain.Above(0) {
		worth += ". That may be chance, although it orders pairs better than chance"
	}
	s.say("%s.", worth)
	return []Section{s}
}

// against sums up how a rule differs from mean.
func against(q *model.PickQuality, r model.RulePicks) string {
	switch {
	case r.Rule == q.Rules[0].Rule:
		return ""
	case reflect.DeepEqual(r.BestOf, q.Rules[0].BestOf):
		return "makes the same picks"
	case r.Sides == "":
		return "votes do not show whom it serves"
	case agreement.AmongSeveral(r.WorstServedGain, len(q.Rules)-1).Above(0):
		return "serves the worst-served " + sideWords[r.Sides].side + " better"
	}
	return "is not shown to serve anyone better"
}

// trade says whom a rule serves, and at what cost.
func trade(r model.RulePicks) string {
	words := sideWords[r.Sides]
	return fmt.Sprintf("the %s that favours a pick least gains %s points of rating, and the %s loses %s", words.side, Spell(r.WorstServedGain, Significant), words.majority, Spell(r.MajorityCost, Significant))
}
