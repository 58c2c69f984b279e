package data

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/source"
	"pluralrm/internal/base/fault"
)

// Files returns the files that Load and Open would read for paths, in order.
// It expands wildcards and folders, and leaves "-" for standard input.
func Files(paths []string, opts Options) ([]string, error) {
	if len(paths) == 0 {
		return nil, fault.Badf("no input file was named")
	}
	var files []string
	for _, p := range paths {
		found, err := expand(p, opts)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	seen := map[string]bool{}
	for _, f := range files {
		if seen[filepath.Clean(f)] {
			return nil, fault.Badf("%s is named twice; name each file once", source.Name(f))
		}
		seen[filepath.Clean(f)] = true
	}
	return files, nil
}

func expand(p string, opts Options) ([]string, error) {
	if p == "-" {
		return []string{p}, nil
	}
	info, err := os.Stat(p)
	if err == nil && info.IsDir() {
		return folderFiles(p, opts.Split)
	}
	if err == nil {
		return []string{p}, nil
	}
	if !strings.ContainsAny(p, "*?[") {
		return nil, source.CannotOpen(p, err)
	}
	matched, err := filepath.Glob(p)
	if err != nil || len(matched) == 0 {
		return nil, fault.Badf("no file matches %s", p)
	}
	slices.SortFunc(matched, compareNatural)
	var files []string
	for _, m := range matched {
		if strings.HasPrefix(filepath.Base(m), ".") && !strings.HasPrefix(filepath.Base(p), ".") {
			continue // hidden, as from a shell
		}
		found := []string{m}
		if isFolder(m) {
			if found, err = folderFiles(m, opts.Split); err != nil {
				return nil, err
			}
		}
		files = append(files, found...)
	}
	if len(files) == 0 {
		return nil, fault.Badf("no file matches %s", p)
	}
	return files, nil
}

func isFolder(p string) bool {
	info, err := os.Stat(p)
	return err == nil && info.IsDir()
}

// folderFiles lists a folder that datasets saved, or else a folder of shards.
func folderFiles(dir, split string) ([]string, error) {
	var dict struct{ Splits []string }
	if found, err := readJSON(filepath.Join(dir, "dataset_dict.json"), &dict); err != nil {
		return nil, err
	} else if found {
		if split, err = pickSplit(dir, dict.Splits, split); err != nil {
			return nil, err
		}
		if !filepath.IsLocal(split) || filepath.Clean(split) == "." {
			return nil, fault.Badf("%s: the split %q is not a folder within it", dir, split)
		}
		dir = filepath.Join(dir, split)
	}
	files, err := stateFiles(dir)
	if files != nil || err != nil {
		return files, err
	}
	return shardFiles(dir, split)
}

// stateFiles lists the files that a folder's state.json names. Only they count:
// such a folder also collects caches and stale shards.
func stateFiles(dir string) ([]string, error) {
	var state struct {
		Files []struct{ Filename string } `json:"_data_files"`
	}
	name := filepath.Join(dir, "state.json")
	if found, err := readJSON(name, &state); !found || err != nil {
		return nil, err
	}
	var files []string
	for _, f := range state.Files {
		if !filepath.IsLocal(f.Filename) {
			return nil, fault.Badf("%s names %q, which is not within its folder", name, f.Filename)
		}
		files = append(files, filepath.Join(dir, f.Filename))
	}
	if files == nil {
		return nil, fault.Badf("%s lists no data files; name the files themselves", name)
	}
	return files, nil
}

func readJSON(name string, into any) (found bool, err error) {
	const most = 16 << 20
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil && (info.Size() > most || !info.Mode().IsRegular()) {
		return false, fault.Badf("%s is not a file of at most %d bytes", name, most)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return false, source.CannotOpen(name, err)
	}
	if err := json.Unmarshal(content, into); err != nil {
		return false, fault.Badf("%s is damaged (%w); save the data set again", name, err)
	}
	return true, nil
}

func pickSplit(dir string, splits []string, want string) (string, error) {
	if want == "" && len(splits) == 1 {
		return splits[0], nil
	}
	if want = cmp.Or(want, "train"); !slices.Contains(splits, want) {
		return "", fault.Badf("%s has no split %q; its splits are %s; pick one with --split", dir, want, listed(splits))
	}
	return want, nil
}

var (
	dataExtension = regexp.MustCompile(`(?i)\.(arrows?|feather|ipc|parquet|pq|jsonl|ndjson|csv|tsv|npy|npz|safetensors)(\.(gz|zst|bz2))?$`)
	// Shards on the Hugging Face hub start with the name of their split.
	splitPrefix = regexp.MustCompile(`^(?:(\w+)-\d{5}-of-\d{5}|(train|test|validation|val|dev)[-_.])`)
)

func shardFiles(dir, split string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, source.CannotOpen(dir, err)
	}
	var kinds, splits []string
	bySplit := map[string][]string{}
	for _, e := range entries {
		kind := dataExtension.FindString(e.Name())
		if kind == "" || strings.IndexAny(e.Name(), "._") == 0 {
			continue
		}
		prefix := ""
		if m := splitPrefix.FindStringSubmatch(e.Name()); m != nil {
			prefix = m[1] + m[2]
		}
		if bySplit[prefix] == nil {
			splits = append(splits, prefix)
		}
		kinds, bySplit[prefix] = append(kinds, kind), append(bySplit[prefix], filepath.Join(dir, e.Name()))
	}
	slices.Sort(kinds)
	switch kinds = slices.Compact(kinds); {
	case len(kinds) == 0 && isFolder(filepath.Join(dir, "data")):
		return folderFiles(filepath.Join(dir, "data"), split)
	case len(kinds) == 0:
		return nil, fault.Badf("%s is a folder without data files; name the files themselves", dir)
	case len(kinds) > 1 || len(splits) > 1 && bySplit[""] != nil:
		return nil, fault.Badf("%s holds several kinds of data file; name the ones to read, as in '%s'", dir, filepath.Join(dir, "*"+kinds[0]))
	case splits[0] == "":
		split = ""
	}
	if split, err = pickSplit(dir, splits, split); err != nil {
		return nil, err
	}
	return slices.SortedFunc(slices.Values(bySplit[split]), compareNatural), nil
}

var digitRuns = regexp.MustCompile(`\d+`)

// compareNatural orders names so that shard-2 comes before shard-10.
func compareNatural(a, b string) int {
	pad := func(s string) string {
		return digitRuns.ReplaceAllStringFunc(s, func(digits string) string {
			return strings.Repeat("0", max(0, 20-len(digits))) + digits
		})
	}
	return cmp.Or(cmp.Compare(pad(a), pad(b)), cmp.Compare(a, b))
}

// matches reports whether a column's name fits a pattern with wildcards,
// whatever its letter case and word separators.
func matches(pattern, name string) bool {
	plain := func(s string) string {
		return strings.NewReplacer("/", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(s)))
	}
	ok, _ := path.Match(plain(pattern), plain(name)) // a malformed pattern matches nothing
	return ok
}
