package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func warn(c *cobra.Command, warnings ...string) {
	for _, text := range warnings {
		fmt.Fprintln(c.ErrOrStderr(), "warning:", table.Printable(text))
		warned(c).Store(true)
	}
}

func note(c *cobra.Command, format string, args ...any) {
	fmt.Fprintln(c.ErrOrStderr(), "note:", table.Printable(fmt.Sprintf(format, args...)))
}

// warnIfUnfamiliar warns when that share of the items is most of them.
func warnIfUnfamiliar(c *cobra.Command, share float64) {
	var list warning.List
	addIfUnfamiliar(&list, share)
	warn(c, list.Warnings...)
}

func addIfUnfamiliar(list *warning.List, share float64) {
	if share > 0.5 {
		list.Add(warning.Unfamiliar, "%.0f%% of the embeddings are unlike the model's training data, so this shows how it behaves out of distribution", 100*share)
	}
}

// about puts the name of the data before an error that it caused.
func about(paths []string, err error) error {
	if fault.IsBad(err) {
		return fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	return err
}

// load reads DATA whole, after adjust has had its say on the options.
func (f *inputFlags) load(c *cobra.Command, paths []string, adjust func(*data.Options)) (*data.Set, error) {
	opts, err := f.options(c)
	if err != nil {
		return nil, err
	}
	adjust(&opts)
	set, err := data.Load(c.Context(), paths, opts)
	if err != nil || opts.NoEmbeddings || f.trains {
		return set, err
	}
	if err := f.check.addSet(c, set); err != nil {
		return nil, errors.Join(about(paths, err), set.Close())
	}
	return set, nil
}

// loadWithModel reads the arguments MODEL DATA...
func (f *inputFlags) loadWithModel(c *cobra.Command, args []string, adjust func(*data.Options)) (*model.Model, *data.Set, error) {
	m, err := loadModel(c, args[0], "", &f.check)
	if err != nil {
		return nil, nil, err
	}
	if f.onOneScale != "" {
		if err := needOneScale(m, f.onOneScale); err != nil {
			return nil, nil, about(args[:1], err)
		}
	}
	set, err := f.loadFor(c, m, args[1:], adjust)
	return m, set, err
}

// loadFor reads DATA as m's training data was read, with all its attributes.
func (f *inputFlags) loadFor(c *cobra.Command, m *model.Model, paths []string, adjust func(*data.Options)) (*data.Set, error) {
	f.recall(m)
	return f.load(c, paths, func(o *data.Options) {
		if m.Attributes() != nil {
			f.readAttributes(m, o)
		}
		adjust(o)
	})
}

func withoutText(opts *data.Options) { opts.NoText = true }

// needs checks that a command has at least n arguments.
func needs(n int, what, example string) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) < n {
			return fault.Badf("%s needs %s, as in: %s %s", c.Name(), what, c.CommandPath(), example)
		}
		return nil
	}
}

// each returns a column's values.
func each[Row, T any](rows []Row, get func(*Row) T) []T {
	return seq.Of(len(rows), func(i int) T { return get(&rows[i]) })
}
