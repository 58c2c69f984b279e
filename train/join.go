package train

import (
	"context"

	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// join makes one model of the attributes' heads. Of several, it learns from their
// held-out predictions how they vary together and how to weigh them.
func join(ctx context.Context, p plan, in inputs, s split, heads []*head.Head, cards []model.Card) (*model.Model, error) {
	r := p.recipe
	heads = head.Unite(seq.Map(heads, func(h *head.Head) *head.Head {
		return h.Pruned(min(1, h.Restart.Out) * len(r.Ensembles) * r.FoldModels * r.Hidden)
	}))
	for k, h := range heads {
		cards[k].Hidden = h.Width()
	}
	if len(heads) == 1 {
		return model.New(cards[0], "", heads[0]), nil
	}
	card, doubts := joinCards(p, cards, heads[0].Shared.Out)
	m := model.New(card, "", heads...)
	var err error
	if card.Correlations, err = correlate(ctx, m, s.held); err != nil {
		return nil, err
	}
	if p.opts.Overall != "" || len(p.given.Votes()) > 0 {
		weighing, gate, err := weigh(ctx, p, in, m, s.train)
		switch {
		case err != nil:
			return nil, err
		case !weighing.Correlation.Above(0):
			doubts.Add(warning.WeightsUnconfirmed, "No weights for the attributes are shown to predict the overall rating or the votes, so the model has none. To rank, give your own with --weights.")
		default:
			card.Weighing = weighing
			for k, slopes := range gate {
				heads[k].Gate = slopes
			}
		}
	}
	setWarnings(&card, doubts)
	return model.New(eval.WithVerdicts(card), "", heads...), nil
}

// joinCards returns the card that holds those of several attributes, and all their warnings.
func joinCards(p plan, cards []model.Card, hidden int) (card model.Card, doubts warning.List) {
	first := cards[0]
	card = model.Card{
		Likelihood: p.kind, Dim: first.Dim, Hidden: hidden, About: first.About, Embedding: first.Embedding, Reading: p.opts.Reading,
		Recipe: first.Recipe, Attributes: cards, Curve: []model.Epoch{}, Prompts: []model.Prompt{},
		Data: model.Data{Items: p.set.Len(), Prompts: first.Data.Prompts, Unrated: p.set.Len() - p.epochLength},
	}
	for _, own := range cards {
		card.Data.Ratings, card.Data.Annotators = card.Data.Ratings+own.Data.Ratings, max(card.Data.Annotators, own.Data.Annotators)
		for j, text := range own.Warnings {
			doubts.Add(warning.Code(own.WarningCodes[j]), "%s: %s", own.Attribute, text)
		}
	}
	return card, doubts
}
