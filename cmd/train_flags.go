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
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "write the model to `FILE` (.safetensors)")
	flags.BoolVar(&f.json, "json", false, "print the model's card as one JSON object")
	f.require.register(c)
	flags.StringVar(&f.log, "log", "", "write a JSON line for each epoch to `FILE`")
	flags.StringVar(&f.outOfFold.path, "out-of-fold", "", "write each training item's held-out prediction to `FILE`")
	flags.StringArrayVar(&f.about, "about", nil, "add `FIELD=TEXT` to the card, such as purpose=... or annotators=... (repeatable)")
	f.input.register(c)
	f.input.registerAttributes(c)
	flags.StringVar(&o.Overall, "overall", "", "learn the attributes' weights from the overall rating in this `COLUMN`; votes serve too")

	flags.StringVar(&o.Likelihood, "likelihood", "gaussian", "`NAME` of the likelihood: gaussian, ordinal for a short scale, or categorical for unordered labels")
	flags.IntVar(&o.Bins, "bins", 0, "round ratings to `N` evenly spaced levels, for the ordinal likelihood")
	flags.StringVar(&f.comparisons, "comparisons", "", "train on the pairwise votes in a `FILE` of a, b, winner")
	flags.VarPF(directions{&o.LowerIsBetter, &o.LowerIsBetterFor}, "lower-is-better", "", "rank low ratings first, as for toxicity; for some attributes, --lower-is-better=NAME,NAME").NoOptDefVal = "true"
	flags.BoolVar(&o.NoGroups, "no-groups", false, "train no head for each group")
	flags.BoolVar(&o.NoAnnotators, "no-annotators", false, "train no model of the annotators, though the ratings name them")
	flags.BoolVar(&o.BalanceGroups, "balance-groups", false, "give each group the same weight in the pooled reward")
	flags.StringVar(&f.features, "group-features", "", "make group heads a function of a `FILE` with a row of numbers for each group")

	flags.Var(optionalFloat{&o.ContestedShare}, "contested-share", "flag this `SHARE` of held-out items and prompts (default 0.1)")
	flags.Var(optionalFloat{&o.ContestedThreshold}, "contested-threshold", "flag items whose disagreement is above `X`, in rating units")
	flags.Var(optionalFloat{&o.PromptThreshold}, "prompt-threshold", "flag prompts whose disagreement is above `X`, in rating units")

	flags.StringVar(&f.val, "val", "", "hold out this `DATA` instead of cross-fitting")
	flags.StringVar(&f.valSplit, "val-split", "", "the `NAME` of the split or sheet of --val")
	flags.Var(optionalFloat{&o.ValidationShare}, "val-share", "hold out this `SHARE` of the prompts instead of cross-fitting")
	flags.Uint64Var(&o.Seed, "seed", 0, "seed `N` for the initial weights, the order and the dropout")
	flags.Uint64Var(&o.SplitSeed, "split-seed", 0, "seed `N` for which prompts are held out together")

	flags.BoolVar(&o.Resume, "resume", false, "go on from MODEL.resume, if an interrupted run left it")
	flags.DurationVar(&o.SaveEvery, "save-every", 30*time.Second, "save MODEL.resume at this `INTERVAL`")
	flags.StringVar(&f.initFrom, "init-from", "", "start from the weights of this `MODEL`")

	flags.StringVar(&o.Preset, "preset", "default", "`NAME` of the recipe: default, or reference for the plain PyTorch one")
	flags.IntVar(&o.Hidden, "hidden", 0, "`N` hidden units in each member (default: by the preset and the data)")
	flags.IntVar(&o.Epochs, "epochs", 0, "at most `N` passes over the data (default: likewise)")
	flags.IntVar(&o.BatchSize, "batch-size", 0, "`N` items or pairs in a step (default: likewise)")
	flags.Float64Var(&o.LearningRate, "lr", 0, "AdamW's learning `RATE` (default: likewise)")
	flags.Var(optionalFloat{&o.WeightDecay}, "weight-decay", "AdamW's weight `DECAY` (default: likewise)")
	flags.Var(optionalFloat{&o.VarFloor}, "var-floor", "penalise a variance below `X`, in standardised units (default 0.1)")
	flags.Var(optionalFloat{&o.VarFloorWeight}, "var-floor-weight", "`WEIGHT` of that penalty (default 0.01)")
	flags.StringVar(&o.Precision, "precision", "f32", "`TYPE` of the first layer's arithmetic: f32 or bf16")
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
	switch several := len(f.input.attributes) > 0; {
	case several && attributeOf(c) != "":
		return fault.Badf("--attributes trains several and --attribute one; keep one")
	case several && f.opts.Overall != "":
		f.input.attributes = append(f.input.attributes, f.opts.Overall)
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
