package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/internal/fault"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// errUnmet is wrapped in the error of a command whose --require was not met.
var errUnmet = errors.New("--require is not met")

// requirements is the flag --require: the verdicts that must be yes.
type requirements []string

func (r *requirements) register(c *cobra.Command) {
	names := model.VerdictNames()
	c.Flags().StringSliceVar((*[]string)(r), "require", nil, "exit with 3 unless each of these `VERDICTS` is yes: "+strings.Join(names, ", "))
	completeWith(c, "require", names...)
}

// check refuses a misspelt name before any work is done, and an empty list, which would pass any model.
func (r requirements) check(c *cobra.Command) error {
	names := model.VerdictNames()
	if len(r) == 0 && c.Flags().Changed("require") {
		return fault.Badf("--require names no verdict: give some of %s", strings.Join(names, ", "))
	}
	for k, name := range r {
		if r[k] = strings.ReplaceAll(strings.TrimSpace(name), "-", "_"); !slices.Contains(names, r[k]) {
			return fault.Badf("--require: %q is not a verdict; they are %s%s", name, strings.Join(names, ", "), table.DidYouMean(name, names))
		}
	}
	return nil
}

// met returns an error that gives the reason of each required verdict that is not yes.
func (r requirements) met(verdicts model.Verdicts) error {
	var unmet string
	for _, name := range model.VerdictNames() {
		if v := verdicts.Named(name); slices.Contains(r, name) && v.Value != model.Yes {
			unmet += fmt.Sprintf("\n  %s is %s. %s", name, v.Value, v.Reason)
		}
	}
	if unmet == "" {
		return nil
	}
	return fmt.Errorf("%w:%s", errUnmet, unmet)
}
