package cmd

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/train"
)

type trainFlags struct {
	input inputFlags
	opts  train.Options

	output, log, val, valSplit, initFrom string
	comparisons, features                string
	outOfFold                            outputFlags
	about                                []string
	require                              requirements
	json                                 bool
}

// optionalFloat is a flag whose absence differs from zero.
type optionalFloat struct{ to **float64 }

func (optionalFloat) Type() string { return "float" }

func (f optionalFloat) String() string {
	if *f.to == nil {
		return ""
	}
	return strconv.FormatFloat(**f.to, 'g', -1, 64)
}

func (f optionalFloat) Set(text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return fault.Badf("it is not a number")
	}
	*f.to = &value
	return nil
}

func (f *trainFlags) register(c *cobra.Command) {
	flags, o := c.Flags(), &f.opts
	end := under(c, "Output")
	flags.StringVarP(&f.output, "output", "o", "", "write the model to `FILE` (.safetensors)")
	flags.BoolVar(&f.json, "json", false, "print the model card (settings, held-out figures and verdicts) as one JSON object")
	f.require.register(c)
	flags.StringVar(&f.log, "log", "", "write a JSON line for each epoch to `FILE`")
	flags.StringVar(&f.outOfFold.path, "out-of-fold", "", "write each training item's held-out prediction to `FILE`")
	flags.StringArrayVar(&f.about, "about", nil, "add `FIELD=TEXT` to the model card, such as purpose=... or annotators=... (repeatable)")
	end()

	end = under(c, "What to predict")
	flags.VarPF(directions{&o.LowerIsBetter, &o.LowerIsBetterFor}, "lower-is-better", "", "reward low ratings, as for toxicity; for only some attributes, --lower-is-better=NAME,NAME").NoOptDefVal = "true"
	flags.StringVar(&f.comparisons, "comparisons", "", "train on pairwise votes, from a `FILE` with the columns a, b and winner")
	flags.StringVar(&o.Likelihood, "likelihood", "gaussian", "`NAME` of the likelihood: gaussian, ordinal for a short scale, or categorical for unordered labels")
	flags.IntVar(&o.Bins, "bins", 0, "round ratings to `N` evenly spaced levels, for the ordinal likelihood")
	f.input.registerAttributes(c)
	flags.StringVar(&o.Overall, "overall", "", "learn how to weigh the attributes from the overall rating in this `COLUMN`")
	end()

	f.input.register(c)

	end = under(c, "Groups and annotators")
	flags.BoolVar(&o.NoGroups, "no-groups", false, "do not learn a prediction for each group")
	flags.BoolVar(&o.NoAnnotators, "no-annotators", false, "do not model individual annotators, even if the ratings name them")
	flags.BoolVar(&o.BalanceGroups, "balance-groups", false, "give each group the same weight in the prediction for everybody")
	flags.StringVar(&f.features, "group-features", "", "learn to predict for unrated groups, from a `FILE` with a row of numbers for each group")
	end()

	end = under(c, "What to flag as contested")
	flags.Var(optionalFloat{&o.ContestedShare}, "contested-share", "flag the `SHARE` of held-out items and prompts with the highest predicted disagreement (default 0.1)")
	flags.Var(optionalFloat{&o.ContestedThreshold}, "contested-threshold", "flag items whose disagreement (a standard deviation, in rating units) is above `X`")
	flags.Var(optionalFloat{&o.PromptThreshold}, "prompt-threshold", "flag prompts whose disagreement is above `X`")
	end()

	end = under(c, "Validation (the default is cross-validation by prompt)")
	flags.StringVar(&f.val, "val", "", "validate on this `DATA` instead")
	flags.StringVar(&f.valSplit, "val-split", "", "the `NAME` of the split or sheet of --val")
	flags.Var(optionalFloat{&o.ValidationShare}, "val-share", "validate on this `SHARE` of the prompts instead")
	flags.Uint64Var(&o.SplitSeed, "split-seed", 0, "seed `N` for which prompts are held out together")
	end()

	end = under(c, "Resuming and updating")
	flags.BoolVar(&o.Resume, "resume", false, "continue from MODEL.resume, if an interrupted run left that file")
	flags.DurationVar(&o.SaveEvery, "save-every", 30*time.Second, "save MODEL.resume at this `INTERVAL`")
	flags.StringVar(&f.initFrom, "init-from", "", "start from the weights of this `MODEL`")
	end()

	end = under(c, "Optimisation (rarely needed; defaults that are not shown depend on the data's size)")
	flags.Uint64Var(&o.Seed, "seed", 0, "seed `N` for the initial weights, the order and the dropout")
	flags.StringVar(&o.Preset, "preset", "default", "`NAME` of the recipe: default, or reference for a plain network that matches PyTorch")
	flags.IntVar(&o.Hidden, "hidden", 0, "`N` hidden units in the network of each cross-validation fold")
	flags.IntVar(&o.Epochs, "epochs", 0, "at most `N` passes over the data")
	flags.IntVar(&o.BatchSize, "batch-size", 0, "`N` items or pairs in a step")
	flags.Float64Var(&o.LearningRate, "lr", 0, "AdamW's learning `RATE`")
	flags.Var(optionalFloat{&o.WeightDecay}, "weight-decay", "AdamW's weight `DECAY`")
	flags.Var(optionalFloat{&o.VarFloor}, "var-floor", "penalise a variance below `X`, in standardised units (default 0.1)")
	flags.Var(optionalFloat{&o.VarFloorWeight}, "var-floor-weight", "`WEIGHT` of that penalty (default 0.01)")
	flags.StringVar(&o.Precision, "precision", "f32", "`TYPE` of the first layer's arithmetic: f32 or bf16")
	end()
	completeWith(c, "preset", "default", "reference")
	completeWith(c, "likelihood", head.RatingKinds()...)
	completeWith(c, "precision", "f32", "bf16")
}

// check refuses what Options would take for a default, and reads --about.
func (f *trainFlags) check(c *cobra.Command) error {
	if f.output == "" || f.output == "-" {
		return fault.Badf("train needs a file for the model: add -o model.safetensors")
	}
	for _, name := range []string{"hidden", "epochs", "batch-size", "lr", "bins", "save-every"} {
		flag := c.Flags().Lookup(name)
		if value := flag.Value.String(); flag.Changed && (value == "0" || value == "0s" || value[0] == '-') {
			return fault.Badf("--%s must be above 0", name)
		}
	}
	switch several := len(f.input.Attributes) > 0; {
	case several && attributeOf(c) != "":
		return fault.Badf("--attributes trains several and --attribute one; keep one")
	case several && f.opts.Overall != "":
		f.input.Attributes = append(f.input.Attributes, f.opts.Overall)
	}
	f.opts.About = map[string]string{}
	for _, pair := range f.about {
		field, text, ok := strings.Cut(pair, "=")
		if field = strings.TrimSpace(field); !ok || field == "" {
			return fault.Badf("--about %q: write FIELD=TEXT, as in --about 'purpose=Rank support replies'", pair)
		}
		f.opts.About[field] = text
	}
	return f.require.check(c)
}
