package describe

import (
	"cmp"
	"fmt"
	"strings"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// Ratings lays out what a set's judgements show without a model. Compared says
// what a test of the groups on each prompt found, or is empty if there was none.
func Ratings(set *data.Set, a *eval.Agreement, compared string) []Section {
	const alpha = "Krippendorff's alpha: 1 is perfect agreement, 0 is chance"
	sections := []Section{counts(a)}
	if a.VoteAgreement != nil {
		s := Section{Title: "Agreement of votes", Sentences: []string{intervals}}
		s.measure("alpha, nominal", a.VoteAlpha, alpha)
		s.measure("ties", a.TieShare, "share of the votes that are ties")
		s.measure("first side", a.FirstSideShare, "share of the other votes won by the side listed first; 0.5 is no bias")
		sections = append(sections, s)
	}
	if a.Ratings == 0 {
		return sections
	}
	s := Section{Title: "Agreement", Sentences: []string{intervals}}
	if a.Labels != nil {
		s.measure("alpha, nominal", a.AlphaNominal, alpha)
		return append(append(sections, s), divided(set, a)...)
	}
	s.measure("alpha, interval", a.AlphaInterval, alpha)
	s.measure("alpha, ordinal", a.AlphaOrdinal, "the same, using only the order of the ratings")
	if a.Scale.Levels != nil {
		s.measure("alpha, nominal", a.AlphaNominal, "the same, counting only exact matches")
	}
	s.measure("ICC(1)", a.ICC, "share of the ratings' variance that lies between items")
	s.measure("noise ceiling", a.NoiseCeiling, "highest correlation with the mean ratings that a model can reach")
	s.measure("RMSE floor", a.RMSEFloor, "lowest error on single ratings, without knowing who rates")
	sections = append(sections, s)
	if len(a.Groups) > 0 {
		sections = append(sections, ratedGroups(a, compared))
	}
	if shares := a.WithinItemShares; shares != nil {
		s := Section{Title: "Why ratings of the same item differ, as shares of their variance"}
		s.measure("offsets", shares.Harshness, "some annotators rate everything higher than others do")
		s.measure("viewpoint", shares.Viewpoint, "annotators differ in which items they rate higher")
		s.measure("rest", shares.Rest, "noise, and how much of the scale each annotator uses")
		sections = append(sections, s)
	}
	return append(append(sections, farAnnotators(a)), divided(set, a)...)
}

func counts(a *eval.Agreement) Section {
	s := Section{Title: "What was read"}
	count := func(name string, n int, thing string) {
		if n == 0 {
			s.row(name, "none")
		} else {
			s.row(name, Count(n, thing))
		}
	}
	count("items", a.Items, "")
	count("prompts", a.Prompts, "")
	count("embeddings", a.Dim, "dimension")
	count("annotator ids", a.Annotators, "")
	count("groups", len(a.Groups), "")
	if a.Votes > 0 {
		s.row("pairwise votes", Count(a.Votes, "")+" on "+Count(a.Pairs, "pair"))
		s.row("winners", fmt.Sprintf("first side %s, second side %s, ties %s", Count(a.ForA, ""), Count(a.ForB, ""), Count(a.Ties, "")))
	}
	if count("ratings", a.Ratings, ""); a.Ratings == 0 {
		return s
	}
	per := fmt.Sprintf("%d to %d, median %g", a.PerItem.Min, a.PerItem.Max, a.PerItem.Median)
	if a.PerItem.Unrated+a.PerItem.Single > 0 {
		per += fmt.Sprintf("; items with none: %d, with one: %d", a.PerItem.Unrated, a.PerItem.Single)
	}
	s.row("ratings per item", per)
	share := func(name any, n int) string {
		return fmt.Sprintf("%v (%s)", name, tenths(float64(n)/float64(a.Ratings)))
	}
	if a.Labels != nil {
		s.row("labels", strings.Join(seq.Map(a.Labels, func(l eval.LabelCount) string { return share(l.Label, l.Ratings) }), ", "))
		return s
	}
	values := seq.Of(len(a.Scale.Levels), func(j int) string { return share(fmt.Sprintf("%.6g", a.Scale.Levels[j]), a.Scale.Counts[j]) })
	s.row("scale", scale(a.Scale.Min.Value, a.Scale.Max.Value, a.Scale.Mean.Value, a.Scale.Std.Value))
	s.row("values", cmp.Or(strings.Join(values, ", "), fmt.Sprint(a.Scale.Distinct, " distinct")))
	return s
}

func ratedGroups(a *eval.Agreement, compared string) Section {
	s := Section{Title: "Groups", Header: []string{"group", "ratings", "mean rating"}}
	if share := a.FixedGroupShare; share.Defined() {
		s.say("Of the variance among an item's annotators, %s lies between these groups. If they are taken as a sample of many groups, the share is %s.", Percent(share), Percent(a.BetweenGroupShare))
	} else {
		s.say("The share of disagreement that lies between groups cannot be measured: %s.", share.Reason)
	}
	if a.BetweenGroupShare.HasInterval() {
		s.say("%s", Sample(a.GroupSample))
	}
	if len(a.Groups) > 1 {
		s.say("%s", cmp.Or(compared, "To test on each prompt whether the groups differ, add -o FILE."))
	}
	for _, g := range highest(&s, a.Groups, func(g eval.GroupRatings) float64 { return float64(g.Ratings) }) {
		s.row(g.Group, Count(g.Ratings, ""), fmt.Sprintf("%.4g", g.Mean))
	}
	if a.Unlabelled > 0 {
		s.row("(no group)", Count(a.Unlabelled, ""))
	}
	return s
}

func farAnnotators(a *eval.Agreement) Section {
	s := Section{Title: "Annotators far from the rest"}
	switch {
	case a.FarAnnotatorsReason != "":
		s.say("This cannot be measured: %s.", a.FarAnnotatorsReason)
	case len(a.FarAnnotators) == 0:
		s.say("There are none.")
	default:
		s.say("Each is compared with the others' mean rating of the same items. Offset is the mean of that difference, and scatter is its standard deviation.")
		s.Header = []string{"annotator", "items", "offset", "scatter", "correlation", "why"}
	}
	for _, f := range first(&s, a.FarAnnotators) {
		s.row(f.Annotator, Count(f.Items, ""), fmt.Sprintf("%+.3g", f.Offset), fmt.Sprintf("%.3g", f.Scatter), fmt.Sprintf("%.2f", f.Correlation), f.Why)
	}
	return s
}

func divided(set *data.Set, a *eval.Agreement) []Section {
	if len(a.Disputed) == 0 {
		return nil
	}
	s := Section{Title: "Items whose ratings are most divided", Header: []string{"id", "ratings", "mean", "std", "text"}}
	for _, d := range a.Disputed {
		centre, spread := fmt.Sprintf("%.4g", d.Mean), fmt.Sprintf("%.3g", d.Std)
		if a.Labels != nil {
			s.Header[2], s.Header[3], centre, spread = "commonest label", "its share", d.Commonest, percent(d.CommonestShare)
		}
		text := strings.Join(strings.Fields(cmp.Or(set.Response(d.Row), set.Prompt(d.Row))), " ")
		s.row(d.ID, Count(d.Ratings, ""), centre, spread, table.Cut(table.Printable(text), 56))
	}
	return []Section{s}
}
