package cmd

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

func attributeOf(c *cobra.Command) string {
	name, _ := c.Flags().GetString("attribute") // empty where there is no such flag
	return name
}

func registerWeights(c *cobra.Command) {
	c.Flags().StringArray("weights", nil, "make one reward of a model's attributes, with `WEIGHTS` such as helpful=1,toxic=0.5 (default: any that it learned)")
}

// openModel reads a command's MODEL as --attribute and --weights would have it.
func openModel(c *cobra.Command, path string) (*model.Model, error) {
	m, err := checkpoints.Load(path)
	if err != nil {
		return nil, err
	}
	lists, _ := c.Flags().GetStringArray("weights") // empty where there is no such flag
	weights, err := scoring.ParseWeights(lists)
	switch name := attributeOf(c); {
	case err != nil:
		return nil, err
	case name != "" && weights != nil:
		return nil, fault.Badf("--attribute picks one attribute and --weights adds up several; keep one")
	case name != "":
		m, err = m.Attribute(name)
	case weights != nil:
		m, err = m.WithWeights(weights)
	}
	return m, about([]string{path}, err)
}

// needOneScale refuses a model of labels, or of several attributes, for a command that does something in the units of the ratings.
func needOneScale(m *model.Model, does string) error {
	switch {
	case m.Attributes() != nil:
		return fault.Badf("%s on one rating scale, and each attribute has its own: add --attribute NAME, one of %q", does, m.Attributes())
	case m.Labels() != nil:
		return fault.Badf("%s on a rating scale, and this model predicts labels: use score, eval or contested", does)
	}
	return nil
}

// directions is --lower-is-better, for every attribute or for some.
type directions struct {
	all  *bool
	some *[]string
}

func (directions) Type() string { return "bool" }

func (d directions) String() string { return strconv.FormatBool(*d.all) }

func (d directions) Set(text string) error {
	var err error
	if *d.all, err = strconv.ParseBool(text); err != nil {
		*d.some = append(*d.some, strings.Split(text, ",")...)
	}
	return nil
}
