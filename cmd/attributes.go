package cmd

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/checkpoints"
	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// takeAnyModel lists the commands that take a model of labels, or of several attributes whole.
var takeAnyModel = []string{"reward", "score", "rank", "serve", "export", "eval", "contested", "inspect", "embed"}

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
	var lists []string
	if c.Flags().Changed("weights") && slices.Contains(takeAnyModel, c.Name()) {
		lists, _ = c.Flags().GetStringArray("weights")
	}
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
	case m.Attributes() != nil && !slices.Contains(takeAnyModel, c.Name()):
		err = fault.Badf("%s takes one attribute at a time: add --attribute NAME, one of %q", c.Name(), m.Attributes())
	}
	if err == nil && m.Labels() != nil && !slices.Contains(takeAnyModel, c.Name()) {
		err = fault.Badf("%s needs a model of ratings or votes, and this one predicts labels: use score, eval or contested", c.Name())
	}
	return m, about([]string{path}, err)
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

// eachAttribute reads DATA once, and hands on each of m's attributes with its
// ratings. Where DATA holds votes, each gets those instead.
func (f *inputFlags) eachAttribute(c *cobra.Command, m *model.Model, paths []string, do func(own *model.Model, set *data.Set) error) error {
	set, err := f.load(c, paths, func(o *data.Options) { f.readAttributes(m, o) })
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	for _, name := range m.Attributes() {
		own, err := m.Attribute(name)
		if err != nil {
			return err
		}
		rated := set.Attribute(name)
		if len(set.Votes()) > 0 {
			rated = set
		}
		if err := do(own, rated); err != nil {
			return about(paths, err)
		}
	}
	return nil
}
