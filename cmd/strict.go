package cmd

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"pluralrm/internal/fault"
)

// warnedKey is that of a flag in a command's context, which says that it has warned.
type warnedKey struct{}

func trackWarnings(c *cobra.Command) {
	c.SetContext(context.WithValue(c.Context(), warnedKey{}, new(atomic.Bool)))
}

func warned(c *cobra.Command) *atomic.Bool {
	if ctx := c.Context(); ctx != nil && ctx.Value(warnedKey{}) != nil {
		return ctx.Value(warnedKey{}).(*atomic.Bool)
	}
	return new(atomic.Bool)
}

// checkStrict returns an error if --strict was given and the command has warned, or
// has the given warnings still to come. A command calls it before it writes a result.
func checkStrict(c *cobra.Command, coming ...string) error {
	if !isStrict(c) {
		return nil
	}
	if warn(c, coming...); warned(c).Load() {
		return fault.Badf("--strict makes a warning an error: fix its cause, or leave out --strict")
	}
	return nil
}
