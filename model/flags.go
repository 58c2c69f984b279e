package model

// Flag sets the flags of predictions that the same head made under another card's thresholds.
func (m *Model) Flag(predictions []Prediction) {
	for i := range predictions {
		m.card.flagAll(&predictions[i])
	}
}

func (c *Card) flagAll(p *Prediction) {
	p.DividesGroups = c.Evidence.DividesGroups.Shown && p.BetweenGroups > c.Thresholds.DividesGroups
	p.DividesViewpoints = c.Evidence.DividesViewpoints.Shown && p.Viewpoint > c.Thresholds.DividesViewpoints
	c.flag(p, p.BetweenGroups)
}

// flag sets Contested and ContestedBy, for an audience whose groups' means have
// the standard deviation between.
func (c *Card) flag(p *Prediction, between float64) {
	// A threshold is a quantile of predictions, so items may sit on it, and mixing them must not flag them by rounding.
	p.Contested = p.Disagreement > c.Thresholds.Contested*(1+1e-12)
	p.ContestedBy = ""
	if p.Contested {
		p.ContestedBy = c.cause(p.Disagreement, between)
	}
}

func (c *Card) cause(disagreement, between float64) Cause {
	byGroups := 2*between*between >= disagreement*disagreement
	switch {
	case byGroups && c.Evidence.Groups.Shown:
		return CauseGroups
	case !byGroups && c.Evidence.Individuals.Shown:
		return CauseIndividuals
	}
	return CauseUnknown
}
