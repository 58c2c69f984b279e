package cmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// rewardFlags say what the reward is, to rank and to serve alike.
type rewardFlags struct {
	by, unfamiliar, vetoModel, vetoAttribute string
	vetoThreshold                            float64
}

func (f *rewardFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.by, "by", "mean", "`RULE` that makes the reward: mean, quantile=Q, worst-group or bridging")
	flags.StringVar(&f.unfamiliar, "unfamiliar", "last", "`REWARD` of an item that is out of distribution or junk: last (a value below the scale), keep (its own), or a number")
	flags.StringVar(&f.vetoModel, "veto-model", "", "a second `MODEL` that vetoes candidates")
	flags.StringVar(&f.vetoAttribute, "veto-attribute", "", "the attribute `NAME` that vetoes candidates: one of MODEL's, or of --veto-model's")
	registerWeights(c)
	flags.Float64Var(&f.vetoThreshold, "veto-threshold", 0, "veto a candidate whose mean under the veto model is worse than this `RATING`")
	completeWith(c, "by", "mean", "quantile=0.1", "worst-group", "bridging")
	completeWith(c, "unfamiliar", "keep", "last")
}

func (f *rewardFlags) options(c *cobra.Command, precision string, check *embeddingCheck) (opts scoring.Options, err error) {
	vetoes := f.vetoModel != "" || f.vetoAttribute != ""
	if vetoes != c.Flags().Changed("veto-threshold") {
		return opts, fault.Badf("--veto-model and --veto-threshold go together; give both, or --veto-attribute for the first")
	}
	if opts.Rule, err = model.ParseRule(f.by); err != nil {
		return opts, fmt.Errorf("--by %w", err)
	}
	if opts.Unfamiliar, err = scoring.ParseUnfamiliar(f.unfamiliar); err != nil {
		return opts, fmt.Errorf("--unfamiliar %w", err)
	}
	if !vetoes {
		return opts, nil
	}
	path := cmp.Or(f.vetoModel, c.Flags().Arg(0))
	opts.VetoThreshold = f.vetoThreshold
	if opts.Veto, err = loadFurther(c, path, precision, check); err != nil {
		return opts, err
	}
	if f.vetoAttribute != "" {
		opts.Veto, err = opts.Veto.Attribute(f.vetoAttribute)
	}
	if err == nil && opts.Veto.Attributes() == nil { // the rewarder says what several lack
		err = opts.Veto.CheckPooledReward()
	}
	return opts, about([]string{path}, err)
}
