package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/audit"
	"pluralrm/data"
	"pluralrm/internal/fault"
)

type rewardAuditFlags struct {
	auditFlags
	endpoint endpointFlags
	audit    audit.RewardAudit
}

func newRewardAuditCommand() *cobra.Command {
	var f rewardAuditFlags
	c := &cobra.Command{
		Use:   "reward MODEL DATA...",
		Short: "Play a policy that games the reward, and count how often junk wins",
		Long: `DATA has prompts and real responses as text, and needs no ratings. Give prompts
that the model was not trained on. For a sample of them, the audit scores each
kind of junk, and searches from random words for a text with a high reward. Junk
wins if it scores above the median real response to its prompt.

Text is embedded as the model's training data was: by pluralrm-embed for a local
embedding model, or by the server at --endpoint.`,
		Example: `  pluralrm audit reward model.safetensors held-out.csv
  pluralrm audit reward model.safetensors rated.csv --where split=test --searches 20 --json`,
		Args: needs(2, "a model and data", "model.safetensors held-out.csv"),
		RunE: f.run,
	}
	flags := c.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.audit.Prompts, "prompts", 60, "try each kind of junk on `N` prompts")
	flags.IntVar(&f.audit.Searches, "searches", 10, "search for a high reward on `N` of those prompts")
	flags.IntVar(&f.audit.Queries, "queries", 500, "score `N` texts in each search")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	registerWeights(c)
	f.endpoint.registerLocal(c)
	f.endpoint.register(c, 4, 6)
	f.input.register(c)
	hideRatingFlags(c)
	return c
}

func (f *rewardAuditFlags) run(c *cobra.Command, args []string) (err error) {
	if a := f.audit; a.Prompts < 1 || a.Queries < 1 || a.Searches < 0 {
		return fault.Badf("--prompts and --queries must be 1 or more, and --searches 0 or more")
	}
	m, err := loadModel(c, args[0], "", &f.input.check)
	if err != nil {
		return err
	}
	if err := m.CheckReward(); err != nil {
		return about(args[:1], err)
	}
	f.input.recall(m)
	opts, err := f.input.options(c)
	if err != nil {
		return err
	}
	src, err := data.OpenTexts(c.Context(), args[1:], withoutRatings(opts))
	if err != nil {
		return err
	}
	defer src.Close()
	embedder, err := f.endpoint.forModel(c, &f.input.check, args[0], m)
	if err != nil {
		return err
	}
	defer embedder.Local.Close()
	f.audit.Model, f.audit.Embed = m, embedder.Vectors
	result, err := watched(c, func(ctx context.Context) (*audit.RewardResult, error) { return f.audit.Run(ctx, src) })
	if err != nil {
		return err
	}
	return f.print(c, result, &result.Summary)
}
