package cmd

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

var (
	outputFormatNames = []string{"table", "jsonl", "csv", "arrow", "parquet"}
	outputFormats     = map[string]sink.Format{
		"table": sink.Terminal, "jsonl": sink.JSONLines, "csv": sink.CSV,
		"arrow": sink.Arrow, "parquet": sink.Parquet,
	}
	outputExtensions = map[string]string{
		".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv", ".parquet": "parquet", ".pq": "parquet",
		".arrow": "arrow", ".feather": "arrow", ".ipc": "arrow",
	}
)

// outputFlags says where a command's table goes, and in which format.
type outputFlags struct {
	path   string
	format string
	// metadata, if a command sets it before open, is stored with the schema of
	// Arrow and Parquet output.
	metadata map[string]string
}

func (f *outputFlags) register(c *cobra.Command) {
	c.Flags().StringVarP(&f.path, "output", "o", "", "write to `FILE` (.arrow, .parquet, .jsonl or .csv) instead of stdout")
	c.Flags().StringVar(&f.format, "format", "",
		"`FORMAT` of the output: table, jsonl, csv, arrow or parquet (default: by extension, table on a terminal, jsonl in a pipe)")
	_ = c.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(outputFormatNames, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlags) toStdout() bool {
	return f.path == "" || f.path == "-" || f.path == "/dev/stdout"
}

// resolve returns the format that the output will have.
func (f *outputFlags) resolve(c *cobra.Command) (sink.Format, error) {
	_, onTerminal := terminalColumns(c.OutOrStdout())
	onTerminal = onTerminal && f.toStdout()
	info, err := os.Stat(f.path)
	streamed := f.toStdout() || err == nil && !info.Mode().IsRegular()

	name := strings.ToLower(f.format)
	if name == "" {
		name = outputExtensions[strings.ToLower(filepath.Ext(f.path))]
	}
	format, known := outputFormats[name]
	switch {
	case name == "" && onTerminal:
		return sink.Terminal, nil
	case name == "" && streamed:
		return sink.JSONLines, nil
	case name == "":
		return 0, fault.Badf("cannot tell the format of %s: end its name in .arrow, .parquet, .jsonl or .csv, or give --format", f.path)
	case !known:
		return 0, fault.Badf("--format %q is not one of %s", f.format, strings.Join(outputFormatNames, ", "))
	case onTerminal && (format == sink.Arrow || format == sink.Parquet):
		return 0, fault.Badf("%s is binary and stdout is a terminal: give -o FILE, or pipe it to a program", name)
	case streamed && format == sink.Arrow:
		return sink.ArrowStream, nil
	}
	return format, nil
}

// terminalColumns returns the width of w, if it is a terminal.
func terminalColumns(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width, true
}

// An output is a table on its way to stdout, or to a file that appears at Commit.
type output struct {
	*sink.Writer
	format sink.Format
	file   *atomicfile.File // nil for stdout
	c      *cobra.Command
}

// open starts the output, unless it would overwrite one of inputs.
func (f *outputFlags) open(c *cobra.Command, inputs ...string) (*output, error) {
	format, err := f.resolve(c)
	if err != nil {
		return nil, err
	}
	opts := sink.Options{Format: format, Metadata: f.metadata}
	if f.toStdout() {
		if file, ok := c.OutOrStdout().(*os.File); ok {
			if info, err := file.Stat(); err == nil && inputHolding(info, inputs) != "" {
				return nil, fault.Badf("stdout goes to the input %s; send it to another file", inputHolding(info, inputs))
			}
		}
		opts.Width, _ = terminalColumns(c.OutOrStdout())
		return &output{Writer: sink.NewWriter(c.OutOrStdout(), opts), format: format, c: c}, nil
	}
	if err := guardOutput(f.path, inputs...); err != nil {
		return nil, err
	}
	file, err := atomicfile.Create(f.path)
	if err != nil {
		return nil, err
	}
	return &output{Writer: sink.NewWriter(file, opts), format: format, file: file, c: c}, nil
}

// writeTable writes a table that is already whole.
func (f *outputFlags) writeTable(c *cobra.Command, inputs []string, cols ...table.Column) error {
	out, err := f.open(c, inputs...)
	if err != nil {
		return err
	}
	defer out.Abort()
	if err := out.Write(cols...); err != nil {
		return err
	}
	return out.Commit()
}

// Commit finishes the table and puts its file in place, unless --strict forbids that.
func (o *output) Commit() error {
	if err := cmp.Or(o.Close(), checkStrict(o.c)); err != nil || o.file == nil {
		return err
	}
	return o.file.Commit()
}

// Abort leaves any earlier file as it was. After Commit it does nothing.
func (o *output) Abort() {
	if o.file != nil {
		o.file.Abort()
	}
}

// guardOutput refuses a path that cannot be written, or that is one of inputs
// under any name. An input is a file, a folder, a glob, "-" or empty.
func guardOutput(path string, inputs ...string) error {
	if info, err := os.Stat(path); err == nil {
		switch input := inputHolding(info, inputs); input {
		case "":
		case path:
			return fault.Badf("the output %s is also an input; write to another file", path)
		default:
			return fault.Badf("the output %s would overwrite part or all of the input %s; write to another file", path, input)
		}
	}
	return atomicfile.Check(path)
}

// inputHolding returns the first of inputs that is, matches or holds the file.
func inputHolding(file fs.FileInfo, inputs []string) string {
	if !file.Mode().IsRegular() {
		return ""
	}
	for _, input := range inputs {
		if input == "-" {
			if stdin, err := os.Stdin.Stat(); err == nil && os.SameFile(file, stdin) {
				return "on stdin"
			}
			continue
		}
		matches, _ := filepath.Glob(input) // a name that is no valid pattern may still be a file's
		if slices.ContainsFunc(append(matches, input), func(path string) bool { return pathHolds(path, file) }) {
			return input
		}
	}
	return ""
}

// pathHolds reports whether path is the file, or a folder with the file in it.
func pathHolds(path string, file fs.FileInfo) (found bool) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path += string(filepath.Separator) // which makes the walk enter a folder that path only links to
	}
	_ = filepath.WalkDir(path, func(name string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(name); err == nil && os.SameFile(info, file) {
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}
