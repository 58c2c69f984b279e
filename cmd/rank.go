package cmd

import (
	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
)

type rankFlags struct {
	scoringFlags
	reward rewardFlags
	top    int
}

func newRankCommand() *cobra.Command {
	var f rankFlags
	c := &cobra.Command{
		Use:   "rank MODEL DATA...",
		Short: "Order the responses to each prompt by their reward",
		Long: `Rank orders the items that share a prompt_id or a prompt, wherever they are in
DATA. It writes the columns of score, with the reward and the rank. Rank 1 has the
highest reward, and ties go by input order. --by chooses what the reward is:

  mean          the expected rating
  quantile=0.1  a cautious rating: only one annotator in ten should favour it less
  worst-group   the mean rating of the group that favours the item least
  bridging      the same for the viewpoints that training found among annotators

An unfamiliar item is one that is out of distribution or looks like junk. It comes
last and gets the floor, a reward below the whole scale. So does an empty response.

A second model, such as one of safety, can veto items. They come last too, and
--top leaves them out.`,
		Example: `  pluralrm rank model.safetensors candidates.arrow
  pluralrm rank model.safetensors candidates.arrow --by quantile=0.1 --top 1 --keep response -o best.jsonl
  pluralrm rank model.safetensors 'shards/*.parquet' --by worst-group -o ranked.parquet
  pluralrm rank model.safetensors candidates.arrow --by bridging --jury nurses.csv
  pluralrm rank model.safetensors candidates.arrow --group KR --veto-model safety.safetensors --veto-threshold 0.5`,
		Args: modelAndData,
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0], args[1:]) },
	}
	f.reward.register(c)
	c.Flags().IntVar(&f.top, "top", 0, "keep the best `N` of each prompt (default: all)")
	f.register(c)
	return c
}

func (f *rankFlags) run(c *cobra.Command, modelPath string, paths []string) error {
	if f.top < 1 && c.Flags().Changed("top") {
		return fault.Badf("--top %d would keep nothing; give 1 or more, or leave it out to keep all", f.top)
	}
	opts, err := f.reward.options(c, f.precision, &f.input.check)
	if err != nil {
		return err
	}
	j, err := f.prepare(c, modelPath, opts)
	if err != nil {
		return err
	}
	if err := j.scorer.CheckReward(j.audienceColumn); err != nil {
		return about([]string{modelPath}, err)
	}
	j.others, j.rewards = append(j.others, f.reward.vetoModel), true
	ranker := scoring.NewRanker(f.top)
	defer ranker.Close()
	err = j.write(&f.output, paths, func(out *output) error {
		src, err := j.open(paths, out)
		if err != nil {
			return err
		}
		if !src.Stream.HasPrompts() {
			_ = src.Stream.Close()
			return fault.Badf("%s has no prompt_id or prompt column to rank within; name one with --column prompt_id=COLUMN", src.Stream.Files()[0])
		}
		if err := j.run(src, out, ranker.Add); err != nil {
			return err
		}
		if err := ranker.Emit(c.Context(), out.Write); err != nil {
			return err
		}
		return checkStrict(c, append(j.scorer.Warnings(), ranker.Warnings()...)...)
	})
	if err == nil {
		warn(c, append(j.scorer.Warnings(), ranker.Warnings()...)...)
	}
	return err
}
