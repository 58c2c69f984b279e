package cmd

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// headingKey is the annotation of a flag that holds its heading in --help.
const headingKey = "heading"

// under starts a heading in a command's help. The flags that are added until the
// returned function is called go under it, unless they have a heading of their own.
func under(c *cobra.Command, heading string) (end func()) {
	c.Flags().SortFlags = false
	earlier := map[string]bool{}
	c.Flags().VisitAll(func(f *pflag.Flag) { earlier[f.Name] = true })
	return func() {
		c.Flags().VisitAll(func(f *pflag.Flag) {
			if !earlier[f.Name] && f.Annotations[headingKey] == nil {
				_ = c.Flags().SetAnnotation(f.Name, headingKey, []string{heading}) // the flag exists
			}
		})
	}
}

// showHeadings makes the help of root and its commands list flags by their headings.
func showHeadings(root *cobra.Command) {
	cobra.AddTemplateFunc("flagsByHeading", flagsByHeading)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}", "{{flagsByHeading .}}", 1))
}

// flagsByHeading lists a command's own flags, those without a heading first.
// It wraps lines only on a terminal, since programs read a line for each flag.
func flagsByHeading(c *cobra.Command) string {
	headings, sets := []string{"Flags"}, map[string]*pflag.FlagSet{}
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		heading := append(f.Annotations[headingKey], "Flags")[0]
		if !slices.Contains(headings, heading) {
			headings = append(headings, heading)
		}
		if sets[heading] == nil {
			sets[heading] = &pflag.FlagSet{} // which keeps the order
		}
		sets[heading].AddFlag(f)
	})
	width, _ := terminalColumns(os.Stdout)
	var lists []string
	for _, heading := range headings {
		if set := sets[heading]; set != nil {
			lists = append(lists, heading+":\n"+set.FlagUsagesWrapped(width))
		}
	}
	return strings.TrimSpace(strings.Join(lists, "\n"))
}
