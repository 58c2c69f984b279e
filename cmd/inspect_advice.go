package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"pluralrm/data"
	"pluralrm/internal/table"
)

// suggest lists what looks like ratings in data where none were found, and
// prints the command as it was given with flags that read some.
func (f *inputFlags) suggest(c *cobra.Command, paths []string) {
	opts, err := f.options(c)
	if err != nil {
		return
	}
	lines, flags := data.Suggest(c.Context(), paths, opts)
	if lines == nil {
		return
	}
	note(c, "no ratings were found")
	for _, line := range lines {
		note(c, "%s", line)
	}
	if flags == nil {
		return
	}
	words := append([]string{}, paths...)
	c.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	words = append(words, flags...)
	for i, word := range words {
		words[i] = table.ShellWord(word)
	}
	fmt.Fprintf(c.ErrOrStderr(), "try: %s %s\n", c.CommandPath(), table.Printable(strings.Join(words, " ")))
}
