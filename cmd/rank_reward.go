package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/base/fault"
	"pluralrm/model"
)

// rewardFlags say what the reward is, to rank and to serve alike.
type rewardFlags struct {
	by, unfamiliar, vetoModel string
	vetoThreshold             float64
}

func (f *rewardFlags) register(c *cobra.Command) {
	flags := c.Flags()
	flags.StringVar(&f.by, "by", "mean", "`RULE` that makes the reward: mean, quantile=Q, worst-group or bridging")
	flags.StringVar(&f.unfamiliar, "unfamiliar", "keep", "`REWARD` of an unfamiliar item: keep its own, last (a floor below the scale), or a number")
	flags.StringVar(&f.vetoModel, "veto-model", "", "a second `MODEL` that vetoes candidates")
	flags.Float64Var(&f.vetoThreshold, "veto-threshold", 0, "veto a candidate whose mean under the veto model is worse than this `RATING`")
	completeWith(c, "by", "mean", "quantile=0.1", "worst-group", "bridging")
	completeWith(c, "unfamiliar", "keep", "last")
}

func (f *rewardFlags) options(c *cobra.Command, precision string, check *embeddingCheck) (opts scoring.Options, err error) {
	if (f.vetoModel != "") != c.Flags().Changed("veto-threshold") {
		return opts, fault.Badf("--veto-model and --veto-threshold go together; give both")
	}
	if opts.Rule, err = model.ParseRule(f.by); err != nil {
		return opts, fmt.Errorf("--by %w", err)
	}
	if opts.Unfamiliar, err = scoring.ParseUnfamiliar(f.unfamiliar); err != nil {
		return opts, fmt.Errorf("--unfamiliar %w", err)
	}
	if f.vetoModel != "" {
		opts.VetoThreshold = f.vetoThreshold
		opts.Veto, err = loadModel(c, f.vetoModel, precision, check)
	}
	return opts, err
}
