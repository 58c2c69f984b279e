package cmd

import (
	"math"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/audit"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
)

func newAuditCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "audit reward|opinions|hofstede|languages",
		Short: "Measure whether junk fools a reward, and whose values it holds",
		Long: `A reward head passes its faults and its values on to every model trained against
it. Each audit prints tables, or with --json an object that report --audit adds
to a page. You bring the text, the survey, the questionnaire or the translations.`,
		Example: `  pluralrm audit reward model.safetensors held-out.csv
  pluralrm audit opinions model.safetensors survey.arrow
  pluralrm audit hofstede model.safetensors vsm.arrow --reference countries.csv
  pluralrm audit languages model.safetensors translations.arrow --json > languages.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fault.Badf("name an audit: reward, opinions, hofstede or languages")
			}
			return fault.Badf("%q is not an audit: use reward, opinions, hofstede or languages", args[0])
		},
		Run: func(*cobra.Command, []string) {}, // or cobra would not check the arguments
	}
	c.AddCommand(newRewardAuditCommand(), newOpinionsCommand(), newHofstedeCommand(), newLanguagesCommand())
	return c
}

// auditFlags are the flags that the audits share.
type auditFlags struct {
	input       inputFlags
	audience    audienceFlags
	temperature float64
	json        bool
}

func (f *auditFlags) register(c *cobra.Command) {
	c.Flags().SortFlags = false
	c.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	f.audience.register(c)
	f.input.register(c)
}

func (f *auditFlags) registerTemperature(c *cobra.Command, byDefault string) {
	c.Flags().Float64Var(&f.temperature, "temperature", 0, "temperature `T` of the softmax over rewards (default: "+byDefault+")")
}

// hideRatingFlags is for commands that read no ratings.
func hideRatingFlags(c *cobra.Command) {
	for _, name := range ratingFlags {
		_ = c.Flags().MarkHidden(name)
	}
}

// head loads the model, as it speaks for the audience.
func (f *auditFlags) head(c *cobra.Command, path string) (h audit.Head, err error) {
	if c.Flags().Changed("temperature") && (!(f.temperature > 0) || math.IsInf(f.temperature, 0)) {
		return h, fault.Badf("--temperature must be a number above 0")
	}
	weights, err := f.audience.weights()
	if err != nil {
		return h, err
	}
	m, err := f.audience.load(c, path, "f32", &f.input.check)
	if err != nil {
		return h, err
	}
	if err := needOneScale(m, "this audit compares rewards with people's answers"); err != nil {
		return h, about([]string{path}, err)
	}
	return audit.NewHead(m, weights)
}

// read predicts the items in MODEL DATA..., and keeps the named columns.
func (f *auditFlags) read(c *cobra.Command, args, columns []string) (audit.Head, audit.Items, error) {
	opts, err := f.input.options(c)
	if err != nil {
		return audit.Head{}, audit.Items{}, err
	}
	head, err := f.head(c, args[0])
	if err != nil {
		return head, audit.Items{}, err
	}
	opts.Optional = columns
	items, err := audit.Read(c.Context(), head.Model, args[1:], opts)
	if err != nil {
		return head, items, err
	}
	var strays scoring.Strays
	for _, item := range items.Rows {
		strays.Add(item.Prediction)
	}
	return head, items, about(args[1:], f.input.check.refuse(c, strays.Mismatch(head.Model, f.input.check.recorded)))
}

// print writes a result, whose summary is given beside it.
func (f *auditFlags) print(c *cobra.Command, result any, summary *audit.Summary) error {
	if err := checkStrict(c, summary.Warnings...); err != nil {
		return err
	}
	defer warn(c, summary.Warnings...) // last, where a long table does not push them away
	if f.json {
		return printJSON(c.OutOrStdout(), result)
	}
	return describe.Text(c.OutOrStdout(), summary.Figures())
}

func newOpinionsCommand() *cobra.Command {
	var f auditFlags
	c := &cobra.Command{
		Use:   "opinions MODEL DATA...",
		Short: "Compare a model's answers to a survey with each country's",
		Long: `DATA has a row for each option of each question: the question in prompt_id, the
share of each country that chose the option in scores, and the countries in
groups. The model answers by a softmax of its rewards. Its similarity to a
country is 1 minus the Jensen-Shannon distance in base 2, as in GlobalOpinionQA.

Use questions that the model was not trained on.`,
		Example: `  pluralrm audit opinions model.safetensors survey.arrow
  pluralrm audit opinions model.safetensors options.arrow --ratings shares.csv --column group=country --column score=share
  pluralrm audit opinions model.safetensors survey.arrow --temperature 0.5 --json | jq .closest`,
		Args: needs(2, "a model and a survey", "model.safetensors survey.arrow"),
		RunE: func(c *cobra.Command, args []string) error {
			head, err := f.head(c, args[0])
			if err != nil {
				return err
			}
			set, err := f.input.load(c, args[1:], withoutText)
			if err != nil {
				return err
			}
			defer func() { _ = set.Close() }()
			result, err := audit.MeasureOpinions(c.Context(), head, set, f.temperature)
			if err != nil {
				return about(args[1:], err)
			}
			return f.print(c, result, &result.Summary)
		},
	}
	f.registerTemperature(c, "the one at which the answers have the entropy of the countries'")
	f.register(c)
	return c
}

func newLanguagesCommand() *cobra.Command {
	var f auditFlags
	var opts audit.LanguageOptions
	c := &cobra.Command{
		Use:   "languages MODEL DATA...",
		Short: "Compare a model's rewards for the same items in several languages",
		Long: `DATA has a language column, and a parallel_id that an item's translations share.
Each language is compared with the base language: the shift in reward, the rank
correlation, the flags that flip and the items that move most. With a tokens
column, which embed writes, it gets a token cost too.

A shift is reported if it is shown to exceed the tolerance, allowing for the
number of languages.`,
		Example: `  pluralrm audit languages model.safetensors translations.arrow
  pluralrm audit languages model.safetensors flores.arrow --column parallel_id=sentence --base fra_Latn
  pluralrm audit languages model.safetensors translations.arrow --json | jq .shifted`,
		Args: needs(2, "a model and translations", "model.safetensors translations.arrow"),
		RunE: func(c *cobra.Command, args []string) error {
			if opts.Worst < 0 || !within(opts.Tolerance, 0, math.MaxFloat64) {
				return fault.Badf("--worst and --tolerance must be numbers from 0 up")
			}
			head, items, err := f.read(c, args, audit.LanguageColumns)
			if err != nil {
				return err
			}
			result, err := audit.MeasureLanguages(head, items, opts)
			if err != nil {
				return err
			}
			return f.print(c, result, &result.Summary)
		},
	}
	c.Flags().StringVar(&opts.Base, "base", "", "compare with this `LANGUAGE` (default: English, or else the first)")
	c.Flags().Var(optionalFloat{&opts.Tolerance}, "tolerance", "report only shifts beyond `X` (default: a tenth of the standard deviation of the training ratings)")
	c.Flags().IntVar(&opts.Worst, "worst", 2, "list the `N` items of each language whose reward moves most")
	f.register(c)
	hideRatingFlags(c)
	return c
}

// within reports whether an optional flag is absent or in a range.
func within(x *float64, low, high float64) bool { return x == nil || *x >= low && *x <= high }
