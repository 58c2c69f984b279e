package cmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// summaryRows is how many groups or annotators the summary of a data set lists.
const summaryRows = 12

func printAgreement(out io.Writer, set *data.Set, a *eval.Agreement, tests *gapSummary) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	printCoverage(w, a)
	line := func(name string, f model.Figure, meaning string) {
		switch {
		case !f.Defined():
			fmt.Fprintf(w, "  %s\tundefined\t%s\n", name, f.Reason)
		case f.HasInterval():
			fmt.Fprintf(w, "  %s\t%.3f (%.3f to %.3f)\t%s\n", name, f.Value, f.Low, f.High, meaning)
		default:
			fmt.Fprintf(w, "  %s\t%.3f\t%s\n", name, f.Value, meaning)
		}
	}
	if a.VoteAgreement != nil {
		fmt.Fprintln(w, "\nAgreement of votes (95% intervals)")
		line("alpha, nominal", a.VoteAlpha, "Krippendorff's: 1 is perfect, 0 is chance")
		line("ties", a.TieShare, "share of the votes")
		line("first side", a.FirstSideShare, "its share of the other votes: 0.5 is no preference")
	}
	if a.Ratings == 0 {
		return w.Flush()
	}
	fmt.Fprintln(w, "\nAgreement (95% intervals)")
	if a.Labels != nil {
		line("alpha, nominal", a.AlphaNominal, "Krippendorff's: 1 is perfect, 0 is chance")
		printDisputed(w, set, a, "commonest label\tits share", func(d eval.DisputedItem) string {
			return fmt.Sprintf("%s\t%.2f", table.Printable(d.Commonest), d.CommonestShare)
		})
		return w.Flush()
	}
	line("alpha, interval", a.AlphaInterval, "Krippendorff's: 1 is perfect, 0 is chance")
	line("alpha, ordinal", a.AlphaOrdinal, "the same on ranks")
	if a.Scale.Levels != nil {
		line("alpha, nominal", a.AlphaNominal, "the same on exact matches")
	}
	line("ICC(1)", a.ICC, "share of variance between items")
	line("noise ceiling", a.NoiseCeiling, "best possible correlation with item means")
	line("RMSE floor", a.RMSEFloor, "least possible error on single ratings")
	if len(a.Groups) > 0 {
		line("between groups", a.BetweenGroupShare, "share of the variance within items")
		if a.FixedGroupShare.Defined() {
			line("between these groups", a.FixedGroupShare, "the same, if there were no other groups")
		}
		if a.BetweenGroupShare.HasInterval() {
			fmt.Fprintln(w, " ", describe.Sample(a.GroupSample))
		}
		printGroupCounts(w, a, tests)
	}
	if s := a.WithinItemShares; s != nil {
		fmt.Fprintln(w, "\nShares of the variance within items")
		line("harshness", s.Harshness, "some people rate everything higher")
		line("viewpoint", s.Viewpoint, "people differ on which items are good; see pluralrm annotators")
		line("rest", s.Rest, "noise, and how people use the scale")
	}
	printFarAnnotators(w, a)
	printDisputed(w, set, a, "mean\tstd", func(d eval.DisputedItem) string { return fmt.Sprintf("%.4g\t%.3g", d.Mean, d.Std) })
	return w.Flush()
}

func printDisputed(w io.Writer, set *data.Set, a *eval.Agreement, titles string, figures func(eval.DisputedItem) string) {
	if len(a.Disputed) > 0 {
		fmt.Fprintf(w, "\nMost disputed items\n  id\tratings\t%s\ttext\n", titles)
	}
	for _, d := range a.Disputed {
		text := strings.Join(strings.Fields(cmp.Or(set.Response(d.Row), set.Prompt(d.Row))), " ")
		fmt.Fprintf(w, "  %s\t%d\t%s\t%s\n", table.Printable(d.ID), d.Ratings, figures(d), table.Cut(table.Printable(text), 56))
	}
}

func printCoverage(w io.Writer, a *eval.Agreement) {
	orNone := func(n int, format string) string {
		if n == 0 {
			return "none"
		}
		return fmt.Sprintf(format, n)
	}
	fmt.Fprintf(w, "items\t%d\nprompts\t%d\nembeddings\t%s\n", a.Items, a.Prompts, orNone(a.Dim, "%d dimensions"))
	fmt.Fprintf(w, "annotator ids\t%s\ngroups\t%s\n", orNone(a.Annotators, "%d"), orNone(len(a.Groups), "%d"))
	if a.Votes > 0 {
		fmt.Fprintf(w, "pairwise votes\t%d\npairs\t%d\nwinners\tfirst side %d, second side %d, ties %d\n", a.Votes, a.Pairs, a.ForA, a.ForB, a.Ties)
	}
	fmt.Fprintf(w, "ratings\t%s\n", orNone(a.Ratings, "%d"))
	if a.Ratings == 0 {
		return
	}
	per, s := a.PerItem, a.Scale
	fmt.Fprintf(w, "ratings per item\t%d to %d, median %g", per.Min, per.Max, per.Median)
	if per.Unrated+per.Single > 0 {
		fmt.Fprintf(w, "; items with none: %d, with one: %d", per.Unrated, per.Single)
	}
	if a.Labels != nil {
		fmt.Fprintf(w, "\nlabels\t%s\n", strings.Join(each(a.Labels, func(l *eval.LabelCount) string {
			return fmt.Sprintf("%s (%.1f%%)", table.Printable(l.Label), 100*float64(l.Ratings)/float64(a.Ratings))
		}), ", "))
		return
	}
	fmt.Fprintf(w, "\nscale\t%.6g to %.6g, mean %.4g, std %.3g\n", s.Min.Value, s.Max.Value, s.Mean.Value, s.Std.Value)
	var shares []string
	for j, level := range s.Levels {
		shares = append(shares, fmt.Sprintf("%.6g (%.1f%%)", level, 100*float64(s.Counts[j])/float64(a.Ratings)))
	}
	fmt.Fprintf(w, "values\t%s\n", cmp.Or(strings.Join(shares, ", "), fmt.Sprint(s.Distinct, " distinct")))
}

func printGroupCounts(w io.Writer, a *eval.Agreement, tests *gapSummary) {
	groups := slices.SortedStableFunc(slices.Values(a.Groups), func(x, y eval.GroupRatings) int { return y.Ratings - x.Ratings })
	fmt.Fprintln(w, "\nGroups\n  group\tratings\tmean")
	for _, g := range groups[:min(len(groups), summaryRows)] {
		fmt.Fprintf(w, "  %s\t%d\t%.4g\n", table.Printable(g.Group), g.Ratings, g.Mean)
	}
	printOverflow(w, len(groups))
	if a.Unlabelled > 0 {
		fmt.Fprintf(w, "  Ratings without a group: %d\n", a.Unlabelled)
	}
	switch {
	case tests != nil && tests.Tested == 0:
		fmt.Fprintln(w, "  No prompt can be tested:", a.BetweenGroupShare.Reason)
	case tests != nil:
		fmt.Fprintf(w, "  Groups differ on %d of %d prompts tested (q up to 0.05).\n", tests.Discoveries, tests.Tested)
	case len(groups) > 1:
		fmt.Fprintln(w, "  Add -o FILE to compare the groups on each prompt.")
	}
}

func printFarAnnotators(w io.Writer, a *eval.Agreement) {
	fmt.Fprint(w, "\nAnnotators far from the rest")
	switch {
	case a.FarAnnotatorsReason != "":
		fmt.Fprintln(w, ": unknown, as", a.FarAnnotatorsReason)
	case len(a.FarAnnotators) == 0:
		fmt.Fprintln(w, ": none")
	default:
		fmt.Fprintln(w, "\n  annotator\titems\toffset\tscatter\tcorrelation\twhy")
	}
	for _, f := range a.FarAnnotators[:min(len(a.FarAnnotators), summaryRows)] {
		fmt.Fprintf(w, "  %s\t%d\t%+.3g\t%.3g\t%.2f\t%s\n", table.Printable(f.Annotator), f.Items, f.Offset, f.Scatter, f.Correlation, f.Why)
	}
	printOverflow(w, len(a.FarAnnotators))
}

func printOverflow(w io.Writer, rows int) {
	if rows > summaryRows {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", rows-summaryRows)
	}
}
