package cmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// audienceFlags say whom a model speaks for, and give it groups beyond its own.
type audienceFlags struct {
	group    string
	mix      []string
	adapters []string
	features string
	jury     string
	mixModel string
}

func (f *audienceFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.group, "group", "", "score for the group `NAME` instead of for everybody")
	flags.StringArrayVar(&f.mix, "mix", nil, "score for a mixture of groups, with `WEIGHTS` such as KR=0.7,US=0.3")
	flags.StringVar(&f.jury, "jury", "", "score for the people in a `FILE` written by the command annotators MODEL; a column weight is optional")
	flags.StringArrayVar(&f.adapters, "adapter", nil, "add the group of an adapter `FILE` made by adapt (repeatable)")
	flags.StringVar(&f.features, "group-features", "", "add the groups that a `FILE` of features describes, for a model trained with them")
	registerStrict(c)
}

func (f *audienceFlags) registerMix(c *cobra.Command) {
	c.Flags().StringVar(&f.mixModel, "mix-model", "", "score each row for the mixture of groups that this categorical `MODEL` guesses from it; prefer --group-column")
}

// loadMix reads the model of --mix-model, or returns nil.
func (f *audienceFlags) loadMix(c *cobra.Command, precision string, check *embeddingCheck) (*model.Model, error) {
	switch {
	case f.mixModel == "":
		return nil, nil
	case f.group != "" || len(f.mix) > 0 || f.jury != "":
		return nil, fault.Badf("--mix-model guesses an audience, and --group, --mix or --jury states one; keep one")
	}
	return loadFurther(c, f.mixModel, precision, check)
}

// files returns the files that the flags name, which no output may overwrite.
func (f *audienceFlags) files() []string { return slices.Concat(f.groupFiles(), []string{f.jury}) }

func (f *audienceFlags) groupFiles() []string {
	return slices.DeleteFunc(append([]string{f.features, f.mixModel}, f.adapters...), func(path string) bool { return path == "" })
}

// weights returns the audience, which is empty for everybody.
func (f *audienceFlags) weights() (map[string]float64, error) {
	return scoring.ParseAudience(f.group, f.mix)
}

// loadJury returns nil without --jury.
func (f *audienceFlags) loadJury(c *cobra.Command, m *model.Model) (*annotators.Jury, error) {
	if f.jury == "" {
		if c.Flags().Changed("jury") { // as from a shell variable that is not set
			return nil, fault.Badf("--jury names no file; give one, or leave it out to score for everybody")
		}
		return nil, nil
	}
	read := featureOptions(c)
	read.Stdin = c.InOrStdin()
	return annotators.LoadJury(c.Context(), m, f.jury, read)
}

// registerAudienceColumns adds the flags that give each row an audience of its own.
func registerAudienceColumns(c *cobra.Command, group, annotator *string) {
	c.Flags().Bool(allowUnknownFlag, false, "predict for everybody in a row whose group or person is unknown, even if it looks misspelt or almost no row matches")
	c.Flags().StringVar(group, "group-column", "", "score each row for the group that this `COLUMN` names")
	c.Flags().StringVar(annotator, "annotator-column", "", "score each row for the person of --jury that this `COLUMN` names")
}

// load reads the model that will score, with the groups that the flags add.
func (f *audienceFlags) load(c *cobra.Command, path, precision string, check *embeddingCheck) (*model.Model, error) {
	m, err := loadModel(c, path, precision, check)
	if err != nil {
		return nil, err
	}
	if precision == "bf16" && m.Precision() != "bf16" {
		warn(c, "this CPU has no bf16 instructions, so scores are computed in f32")
	}
	return f.extend(c, m)
}

// extend adds the adapters' groups to m, and then the features'. So ratings
// count for more than a description where a group has both.
func (f *audienceFlags) extend(c *cobra.Command, m *model.Model) (*model.Model, error) {
	for _, path := range f.adapters {
		adapter, err := checkpoints.LoadAdapter(path)
		if err != nil {
			return nil, err
		}
		if m, err = m.WithAdapters(adapter); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if f.features == "" {
		return m, nil
	}
	groups, columns, values, err := featureOptions(c).LoadFeatures(f.features, m.Groups()...)
	if err != nil {
		return nil, err
	}
	if m, err = m.WithGroupFeatures(model.GroupFeatures{Groups: groups, Columns: columns, Values: values}); err != nil {
		return nil, fmt.Errorf("%s: %w", f.features, err)
	}
	return m, nil
}

const allowUnknownFlag = "allow-unknown"

func allowsUnknown(c *cobra.Command) bool {
	allow, _ := c.Flags().GetBool(allowUnknownFlag) // a command without the flag has no such rows
	return allow
}
