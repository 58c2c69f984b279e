package cmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/report"
	"pluralrm/data"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

type reportFlags struct {
	input             inputFlags
	output            outputFlags
	extra             audienceFlags
	opts              report.Options
	audits, scaleEnds []string
	comparisons       string
	listSize          int
}

// largestList, in MiB, keeps a page within the longest string that browsers hold.
const largestList = 400

func newReportCommand() *cobra.Command {
	var f reportFlags
	c := &cobra.Command{
		Use:   "report MODEL DATA... -o FILE.html",
		Short: "Write a page that shows where people disagree",
		Long: `Report writes one self-contained web page. It answers which prompts people
disagree on, how annotators and groups differ, which words go with disagreement,
which ranking rule to use, and whether the model is calibrated and fit to ship.
DATA needs only embeddings; ratings, groups, annotators' ids and text add to it.

A model of several attributes gets every view for each of them, and one view
that compares them. --attribute NAME reports on one alone.

The page works offline and is made to be passed on. It holds no annotator ids
unless asked, no one person's traits, and no group's ratings from fewer than
--min-group-size people.`,
		Example: `  pluralrm report model.safetensors test.arrow -o report.html
  pluralrm report model.safetensors test.arrow --annotators people.csv -o report.html
  pluralrm report model.safetensors test.arrow --no-text --min-group-size 10 -o public.html
  pluralrm report model.safetensors test.arrow --scale-ends 'not hateful,hateful' -o report.html
  pluralrm report model.safetensors test.arrow --audit audit.json -o report.html
  pluralrm report model.safetensors test.arrow -o REPORT.md`,
		Args: modelAndData,
		RunE: f.run,
	}
	flags := c.Flags()
	flags.StringVarP(&f.output.path, "output", "o", "", "write to `FILE` (.html, or .md for Markdown) instead of stdout")
	flags.StringVar(&f.output.format, "format", "", "`FORMAT` of the output: html, or markdown without the charts (default: by extension, else html)")
	flags.StringVar(&f.opts.Title, "title", "", "the page's heading `TEXT` (default: from the files' names)")
	flags.IntVar(&f.opts.MinGroupSize, "min-group-size", report.DefaultMinGroupSize, "show a group's ratings only where at least `N` people gave them")
	flags.BoolVar(&f.opts.NoText, "no-text", false, "leave out the text of prompts and responses, and the terms and topics")
	flags.BoolVar(&f.opts.AnnotatorIDs, "annotator-ids", false, "name the annotators on the map, which is then not coloured by groups or traits")
	flags.IntVar(&f.listSize, "list-size", report.DefaultListBytes>>20, "list as many prompts as fit in `N` MiB, the flagged ones first")
	flags.StringArrayVar(&f.scaleEnds, "scale-ends", nil, "name the lowest and the highest rating: `LOW,HIGH`, or ATTRIBUTE=LOW,HIGH (repeatable)")
	flags.StringArrayVar(&f.audits, "audit", nil, "show an audit: a `FILE` that audit printed with --json (repeatable)")
	flags.StringVar(&f.comparisons, "comparisons", "", "measure on the pairwise votes in a `FILE` of a, b, winner")
	flags.StringArrayVar(&f.extra.adapters, "adapter", nil, "show the group of an adapter `FILE` too (repeatable)")
	flags.StringVar(&f.extra.features, "group-features", "", "show the groups that a `FILE` of features describes too")
	f.input.register(c)
	flags.Lookup("annotators").Usage = "take traits, and the columns of --group-by, from a `FILE` with a row for each annotator"
	completeWith(c, "format", "html", "markdown")
	return c
}

// writer returns the method that writes the format asked for.
func (f *reportFlags) writer(c *cobra.Command) (func(*report.Report, io.Writer) error, error) {
	extension := strings.ToLower(filepath.Ext(f.output.path))
	_, onTerminal := terminalColumns(c.OutOrStdout())
	switch format := strings.ToLower(f.output.format); {
	case format == "markdown", format == "" && (extension == ".md" || extension == ".markdown"):
		return (*report.Report).Markdown, nil
	case format != "" && format != "html":
		return nil, fault.Badf("--format %q does not suit a report: use html or markdown", f.output.format)
	case format == "" && !slices.Contains([]string{"", ".html", ".htm"}, extension):
		return nil, fault.Badf("cannot tell the format of %s: end its name in .html or .md, or give --format", f.output.path)
	case onTerminal && f.output.toStdout():
		return nil, fault.Badf("a report is a web page and stdout is a terminal: give -o report.html")
	}
	return (*report.Report).HTML, nil
}

func (f *reportFlags) run(c *cobra.Command, args []string) error {
	if f.opts.MinGroupSize < 1 {
		return fault.Badf("--min-group-size must be 1 or more; 1 shows every group's ratings")
	}
	if f.listSize < 1 || f.listSize > largestList {
		return fault.Badf("--list-size must be from 1 to %d; a browser cannot read a longer list", largestList)
	}
	if !f.output.toStdout() {
		if err := guardOutput(f.output.path, slices.Concat(args, f.input.files(), f.extra.files(), f.audits, []string{f.comparisons})...); err != nil {
			return err
		}
	}
	write, err := f.writer(c)
	if err != nil {
		return err
	}
	for _, path := range f.audits {
		audits, err := report.ReadAudits(path)
		if err != nil {
			return err
		}
		f.opts.Audits = append(f.opts.Audits, audits...)
	}
	f.opts.Title, f.opts.ListBytes = cmp.Or(f.opts.Title, reportTitle(args)), f.listSize<<20
	m, set, err := f.input.loadRated(c, args, "the report draws ratings", append(f.extra.groupFiles(), f.comparisons), func(o *data.Options) {
		o.Comparisons, o.Traits = f.comparisons, f.input.Annotators != ""
	})
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if m, err = f.extra.extend(c, m); err != nil {
		return err
	}
	if f.opts.ScaleEnds, err = parseScaleEnds(f.scaleEnds, m); err != nil {
		return err
	}
	r, err := watched(c, func(ctx context.Context) (*report.Report, error) { return report.New(ctx, m, set, f.opts) })
	if err != nil {
		return about(args[1:], err)
	}
	if err := checkStrict(c, r.Warnings...); err != nil {
		return err
	}
	warn(c, r.Warnings...)
	for _, text := range r.Omissions {
		note(c, "%s", text)
	}
	if f.output.toStdout() {
		return write(r, c.OutOrStdout())
	}
	if err := atomicfile.Write(f.output.path, func(w io.Writer) error { return write(r, w) }); err != nil {
		return err
	}
	fmt.Fprintf(c.ErrOrStderr(), "%s\nSaved %s\n", r.Headline, f.output.path)
	return nil
}

// loadRated is loadWithModel for a command that goes through a model's rated attributes, and
// does something on the scale of each. The files named, such as votes, belong to no one attribute.
func (f *inputFlags) loadRated(c *cobra.Command, args []string, does string, files []string, adjust func(*data.Options)) (*model.Model, *data.Set, error) {
	m, err := loadModel(c, args[0], "", &f.check)
	if err != nil {
		return nil, nil, err
	}
	if err := needOneScale(m.Heads()[0], does); err != nil {
		return nil, nil, about(args[:1], err)
	}
	if given := cmp.Or(files...); given != "" && m.Attributes() != nil {
		return nil, nil, fault.Badf("%s goes with one attribute: add --attribute NAME, one of %q", given, m.Attributes())
	}
	set, err := f.loadFor(c, m, args[1:], adjust)
	return m, set, err
}

func parseScaleEnds(given []string, m *model.Model) (map[string][2]string, error) {
	all := map[string][2]string{}
	for _, text := range given {
		attribute, ends, named := strings.Cut(text, "=")
		if !named {
			attribute, ends = "", text
		} else if _, err := m.Attribute(attribute); err != nil {
			return nil, fmt.Errorf("--scale-ends %s: %w", text, err)
		}
		names := seq.Map(strings.Split(ends, ","), strings.TrimSpace)
		if len(names) != 2 || slices.Contains(names, "") {
			return nil, fault.Badf("--scale-ends %s: write two names with a comma between them, as in --scale-ends 'not hateful,hateful'", text)
		}
		all[attribute] = [2]string(names)
	}
	return all, nil
}

// reportTitle names the files without their folders, which are nobody else's business.
func reportTitle(args []string) string {
	name := filepath.Base(args[1])
	switch {
	case len(args) > 2:
		name = fmt.Sprintf("%d files", len(args)-1)
	case name == "-":
		name = "piped data"
	}
	return fmt.Sprintf("Disagreement in %s, as %s sees it", name, filepath.Base(args[0]))
}
