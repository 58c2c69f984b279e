package checkpoints

import (
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// putAttributes adds each attribute's blocks, as NAME.BLOCK, and its constants.
func (c *container) putAttributes(h *head.Head, card model.Card) error {
	var constants []head.Constants
	for k, own := range h.Attributes {
		for name, block := range own.Blocks {
			c.putLayer(card.Attributes[k].Attribute+"."+name, block)
		}
		constants = append(constants, own.Constants)
	}
	if constants == nil {
		return nil
	}
	return c.putJSON("heads", constants)
}

// takeAttributes moves those blocks from h to heads of their own.
func (c *container) takeAttributes(h *head.Head, card model.Card) error {
	n := len(card.Attributes)
	if n == 0 {
		return nil
	}
	var constants []head.Constants
	if err := c.getJSON("heads", &constants); err != nil {
		return err
	}
	if len(constants) != n || len(card.Correlations) != n || slices.ContainsFunc(card.Correlations, func(row []float64) bool { return len(row) != n }) ||
		slices.ContainsFunc(constants, func(own head.Constants) bool { return own.Likelihood() == nil }) {
		return fault.Badf("not a sound model: its heads do not fit its attributes")
	}
	for k, own := range constants {
		blocks := map[string]head.Linear{}
		for _, o := range own.Outputs() {
			blocks[o.Name] = h.Blocks[card.Attributes[k].Attribute+"."+o.Name]
		}
		h.AddAttribute(own, blocks)
	}
	h.Blocks = nil
	return nil
}
