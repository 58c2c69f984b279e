package cmd

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/report"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	simulated "pluralrm/data/demo"
	"pluralrm/eval"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// The files that the demo leaves.
const (
	demoItems  = "items.arrow"
	demoModel  = "model.safetensors"
	demoJury   = "jury.csv"
	demoScores = "scores.csv"
	demoReport = "report.html"
	demoNotes  = "ABOUT.txt"
)

var demoFiles = []string{demoItems, demoModel, demoJury, demoScores, demoReport, demoNotes}

const demoTitle = "Written by pluralrm demo."

const demoText = demoTitle + ` The ratings, the annotators, their groups and
the embeddings are all simulated.

items.arrow        a row for each response: id, prompt_id, prompt, response,
                   embedding, and the parallel lists scores, annotators and
                   groups. Lay your own data out like this.
model.safetensors  pluralrm train items.arrow -o model.safetensors
jury.csv           pluralrm annotators model.safetensors items.arrow -o jury.csv
scores.csv         pluralrm score model.safetensors items.arrow -o scores.csv
report.html        pluralrm report model.safetensors items.arrow -o report.html

Training also had --about FIELD=TEXT, for what the card says of the simulation.
`

// demoAbout goes on the model's card, as train --about would put it there.
var demoAbout = map[string]string{
	"purpose":    "A demonstration of pluralrm. It says nothing of real people.",
	"annotators": "Simulated, from four invented groups.",
	"embeddings": "Simulated: they encode how a response is taken, not its words.",
}

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Train a model and write a report, on simulated ratings",
		Long: `Demo trains on simulated ratings, lists the prompts on which people disagree, and
writes a report. On some prompts the annotators agree, on some they differ as
individuals, and on some they differ by group. One cluster of like-minded people
cuts across the groups, and the demo finds it from the ratings alone.

The files stay in DIR (default pluralrm-demo), as a template for your own.`,
		Example: "  pluralrm demo",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			d := demo{c: c, dir: append(args, "pluralrm-demo")[0]}
			return d.run()
		},
	}
}

type demo struct {
	c   *cobra.Command
	dir string
}

func (d demo) path(name string) string { return filepath.Join(d.dir, name) }

// claim makes the folder, and refuses one in which the demo's names are a user's files.
func (d demo) claim() error {
	if err := os.MkdirAll(d.dir, 0o777); err != nil {
		return fault.Badf("cannot make the demo's folder: %w", err)
	}
	notes, _ := os.ReadFile(d.path(demoNotes))
	for _, name := range demoFiles {
		if _, err := os.Lstat(d.path(name)); err == nil && !strings.HasPrefix(string(notes), demoTitle) {
			return fault.Badf("%s is there already and is not the demo's; give another folder", d.path(name))
		}
	}
	return atomicfile.Write(d.path(demoNotes), func(w io.Writer) error {
		_, err := io.WriteString(w, demoText)
		return err
	})
}

func (d demo) run() error {
	if err := d.claim(); err != nil {
		return err
	}
	ctx, stdout := d.c.Context(), d.c.OutOrStdout()
	items, _ := simulated.Items()
	panel, err := data.New(items)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(d.path(demoItems), panel.WriteArrow); err != nil {
		return err
	}
	set, err := data.Load(ctx, []string{d.path(demoItems)}, data.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	fmt.Fprintf(stdout, "These ratings are simulated: annotators from %d invented groups rate responses from 1 to 5.\n\n", len(set.Groups()))

	watcher := newTrainWatcher(d.c, "")
	m, err := train.Fit(ctx, set, train.Options{About: demoAbout, Progress: watcher.show})
	_ = watcher.close() // it has no log to fail
	if err != nil {
		return err
	}
	if err := checkpoints.Save(d.path(demoModel), m); err != nil {
		return err
	}
	predictions, err := eval.Predict(ctx, m, set)
	if err != nil {
		return err
	}
	scores := outputFlags{path: d.path(demoScores)}
	if err := scores.writeTable(d.c, nil, scoring.ColumnsOf(m, set, predictions)...); err != nil {
		return err
	}
	if err := describe.Text(stdout, describe.Summary(m.Card())); err != nil {
		return err
	}
	if err := d.showContested(m, set); err != nil {
		return err
	}
	if err := d.showCamp(m, set, predictions); err != nil {
		return err
	}
	page, err := report.New(ctx, m, set, report.Options{Title: "Disagreement in a simulated panel", MinGroupSize: report.DefaultMinGroupSize})
	if err != nil {
		return err
	}
	if err := atomicfile.Write(d.path(demoReport), page.HTML); err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "\nThe files are in %s. Try:\n  pluralrm contested %s %s\n  pluralrm rank %[2]s %[3]s --by bridging --top 1\n\nOpen the report in a browser: %s\n",
		d.dir, d.path(demoModel), d.path(demoItems), d.path(demoReport))
	return err
}

// showContested prints the most contested prompts of each cause.
func (d demo) showContested(m *model.Model, set *data.Set) error {
	text := map[string]string{}
	for i := range set.Len() {
		text[set.PromptID(i).String()] = set.Prompt(i)
	}
	var sections []describe.Section
	for _, cause := range []model.Cause{model.CauseGroups, model.CauseIndividuals} {
		section := describe.Section{Title: fmt.Sprintf("The most contested prompts on which %s differ", cause), Header: []string{"disagreement (standard deviation)", "that between groups", "prompt"}}
		prompts := slices.DeleteFunc(slices.Clone(m.Card().Prompts), func(p model.Prompt) bool { return p.ContestedBy != cause })
		for _, p := range prompts[:min(3, len(prompts))] {
			between := fmt.Sprintf("%.2f", p.BetweenGroups)
			if cause == model.CauseGroups {
				between += fmt.Sprintf(" (%s < %s)", p.LowGroup, p.HighGroup)
			}
			section.Rows = append(section.Rows, []string{fmt.Sprintf("%.2f", p.Disagreement), between, text[p.ID]})
		}
		sections = append(sections, section)
	}
	fmt.Fprintln(d.c.OutOrStdout())
	return describe.Text(d.c.OutOrStdout(), sections)
}

// showCamp places the annotators, and shows each camp that no group accounts for.
func (d demo) showCamp(m *model.Model, set *data.Set, predictions []model.Prediction) error {
	all, err := annotators.Estimate(d.c.Context(), m, set)
	if err != nil {
		return err
	}
	if err := (&outputFlags{path: d.path(demoJury)}).writeTable(d.c, nil, annotators.Columns([]*annotators.Estimates{all}, false)...); err != nil {
		return err
	}
	members, groups := make([][]model.Juror, all.Camps+1), make([]map[string]bool, all.Camps+1)
	for _, p := range all.People {
		if members[p.Camp] = append(members[p.Camp], p.Juror); groups[p.Camp] == nil {
			groups[p.Camp] = map[string]bool{}
		}
		group, _, _ := strings.Cut(p.Annotator, "-")
		groups[p.Camp][group] = true
	}
	for camp := 1; camp <= all.Camps; camp++ {
		if len(groups[camp]) < 2 {
			continue
		}
		jury, err := m.Jury(members[camp], nil)
		if err != nil {
			return err
		}
		s := describe.Section{
			Title:  fmt.Sprintf("A hidden camp: of the %d camps in the ratings, camp %d has %d people from %d groups", all.Camps, camp, len(members[camp]), len(groups[camp])),
			Header: []string{"its rating", "everybody's", "response"},
		}
		gaps := each(predictions, func(p *model.Prediction) float64 { return m.For(*p, jury).Mean - p.Mean })
		order := stats.Order(gaps)
		for _, i := range []int{order[0], order[len(order)-1]} {
			s.Rows = append(s.Rows, []string{fmt.Sprintf("%.1f", predictions[i].Mean+gaps[i]), fmt.Sprintf("%.1f", predictions[i].Mean), set.Response(i)})
		}
		fmt.Fprintln(d.c.OutOrStdout())
		if err := describe.Text(d.c.OutOrStdout(), []describe.Section{s}); err != nil {
			return err
		}
	}
	return nil
}
