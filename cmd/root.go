// Package cmd is the command line. Its commands parse, call and print.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pluralrm/internal/fault"
	"pluralrm/internal/kernel"
	"pluralrm/internal/memory"
	"pluralrm/internal/table"
)

const version = "0.1.0"

// The exit codes.
const (
	exitOK          = 0
	exitFailure     = 1
	exitBadInput    = 2
	exitUnmet       = 3
	exitInterrupted = 130
)

// Main runs the command that the process's arguments name and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)   // a second signal ends the process at once
	signal.Ignore(syscall.SIGPIPE) // a closed pipe is an error to return, so that files are cleaned up
	memory.Respect()
	run, cancel := context.WithCancel(ctx)
	defer cancel()
	if supervised() && !supervisorEmbeds() {
		go func() {
			_, _ = os.Stdin.Read(make([]byte, 1))
			cancel()
		}()
	}
	return execute(run, newRootCommand(), os.Stderr)
}

// supervised reports whether a program, such as the Python package, stands in
// for the terminal. It draws the progress, and interrupts by writing to stdin
// or closing it. That works on every system, and also when the program is killed.
func supervised() bool { return os.Getenv("PLURALRM_SUPERVISED") != "" }

// supervisorEmbeds reports whether that program runs embed's model. Then stdout
// and stdin carry the requests and answers of an embed.Local.
func supervisorEmbeds() bool { return os.Getenv("PLURALRM_SUPERVISED") == "embedder" }

// execute turns every way that a command can end into an exit code.
func execute(ctx context.Context, root *cobra.Command, stderr io.Writer) (code int) {
	defer func() {
		if p := recover(); p != nil {
			fmt.Fprintf(stderr, "pluralrm: internal error: %v\n", p)
			if os.Getenv("PLURALRM_DEBUG") != "" {
				_, _ = stderr.Write(debug.Stack())
			}
			code = exitFailure
		}
	}()
	// An error from before a command starts is cobra's, about the call.
	started := false
	check := root.PersistentPreRunE
	root.PersistentPreRunE = func(c *cobra.Command, args []string) error {
		err := errors.Join(check(c, args), c.ValidateRequiredFlags(), c.ValidateFlagGroups())
		started = err == nil
		return err
	}
	c, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil, closedPipe(err):
		return exitOK
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "pluralrm: interrupted")
		return exitInterrupted
	}
	for line := range strings.Lines("pluralrm: " + strings.TrimSpace(err.Error())) {
		fmt.Fprintln(stderr, table.Printable(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	if !started {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", c.CommandPath())
	}
	if !started || fault.IsBad(err) {
		return exitBadInput
	}
	if errors.Is(err, errUnmet) {
		return exitUnmet
	}
	return exitFailure
}

func closedPipe(err error) bool {
	const windowsNoData = syscall.Errno(232)
	write, ok := errors.AsType[*os.PathError](err)
	return ok && (errors.Is(write.Err, syscall.EPIPE) || (runtime.GOOS == "windows" && errors.Is(write.Err, windowsNoData)))
}

func newRootCommand() *cobra.Command {
	var threads int
	root := &cobra.Command{
		Use:   "pluralrm",
		Short: "Train reward models that keep annotators' disagreement",
		Long: `pluralrm trains a reward model on people's ratings of text. It predicts each
response's mean rating and how much people would disagree about it, finds out who
disagrees, and can score for any of them.

It works on embeddings, which pluralrm-embed or pluralrm embed makes from text.
An item is one response to one prompt. docs/glossary.md defines the other terms.`,
		Example: `  pluralrm demo
  pluralrm train items.arrow -o model.safetensors
  pluralrm score model.safetensors candidates.arrow -o scores.parquet
  pluralrm contested model.safetensors`,
		Version:       fmt.Sprintf("%s (%s/%s, %s kernels)", version, runtime.GOOS, runtime.GOARCH, kernel.Tier()),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			trackWarnings(c)
			if err := applyConfig(c); err != nil {
				return err
			}
			if threads < 0 || threads > 4096 {
				return fault.Badf("--threads must be from 1 to 4096, or 0 for all")
			}
			if threads > 0 {
				runtime.GOMAXPROCS(threads)
			}
			return nil
		},
		PersistentPostRunE: func(c *cobra.Command, _ []string) error {
			if c.Name() == "serve" { // what it logs while it runs is no result
				return nil
			}
			return checkStrict(c)
		},
	}
	root.PersistentFlags().IntVar(&threads, "threads", 0, "use `N` threads (default: all that the machine or the container allows)")
	root.PersistentFlags().String("config", "", "read flags from a YAML `FILE` whose keys are flag names; the command line overrides it")
	root.PersistentFlags().String("attribute", "", "use only the rated attribute `NAME`: that column of ratings, or that attribute of a model")
	showHeadings(root)
	cobra.EnableCommandSorting = false
	root.AddCommand(
		newDemoCommand(),
		newTrainCommand(),
		newScoreCommand(),
		newRankCommand(),
		newAnnotatorsCommand(),
		newContestedCommand(),
		newExplainCommand(),
		newEvalCommand(),
		newInspectCommand(),
		newReportCommand(),
		newSplitCommand(),
		newAdaptCommand(),
		newEmbedCommand(),
		newServeCommand(),
		newAuditCommand(),
		newElicitCommand(),
		newExportCommand(),
	)
	return root
}
