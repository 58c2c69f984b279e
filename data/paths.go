package data

import (
	"archive/zip"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/source"
	"pluralrm/internal/fault"
)

// Files returns the files that Load and Open would read for paths, in order.
// It expands wildcards, folders and zips of several tables, and leaves "-" for standard input.
func Files(paths []string, opts Options) ([]string, error) {
	if len(paths) == 0 {
		return nil, fault.Badf("no input file was named")
	}
	var files, named []string
	for _, p := range paths {
		matched, err := expand(p)
		if err != nil {
			return nil, err
		}
		for _, m := range matched {
			found, isFolder, err := within(m, opts)
			if err != nil {
				return nil, err
			}
			if files = append(files, found...); !isFolder {
				named = append(named, m)
			}
		}
	}
	if len(named) == len(files) {
		var err error
		if files, err = namedSplit(files, opts); err != nil {
			return nil, err
		}
	}
	seen := map[string]bool{}
	for _, f := range files {
		if seen[filepath.Clean(f)] {
			return nil, fault.Badf("%s is named twice; name each file once", source.Name(f))
		}
		seen[filepath.Clean(f)] = true
		if err := checkCurrent(f, !slices.Equal(paths, []string{f}), seen); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// checkCurrent refuses a file that its folder's log may have replaced, unless it alone was named.
// Seen holds the folders that are known to have no such log.
func checkCurrent(path string, amongOthers bool, seen map[string]bool) error {
	dir := filepath.Dir(path)
	if amongOthers && strings.HasSuffix(path, ".arrow") {
		if current, _ := (folder{FS: os.DirFS(dir), path: dir}).stateFiles(); current != nil && !slices.Contains(current, filepath.Clean(path)) {
			return fault.Badf("%s is a cache or a stale shard, which state.json does not list; to read the data set, name the folder %s", path, dir)
		}
	}
	for ; amongOthers && strings.HasSuffix(path, ".parquet") && !seen[dir]; dir = filepath.Dir(dir) {
		seen[dir] = true
		if err := (folder{FS: os.DirFS(dir), path: dir}).checkLog(); err != nil {
			return err
		}
	}
	return nil
}

// checkLog refuses a table whose files hold the rows that were deleted, too.
func (d folder) checkLog() error {
	for _, log := range [][2]string{{"_delta_log", "Delta Lake"}, {"metadata/*.metadata.json", "Iceberg"}, {".hoodie", "Hudi"}} {
		if found, _ := fs.Glob(d, log[0]); found != nil {
			return fault.Badf("%s is a table of %s, whose files keep deleted rows; read it with Spark or polars, and save its rows as plain Parquet", d.path, log[1])
		}
	}
	return nil
}

// expand returns the path, or else what it matches.
func expand(p string) ([]string, error) {
	_, err := os.Stat(p)
	if p == "-" || err == nil || source.InZip(p) {
		return []string{p}, nil
	}
	if !strings.ContainsAny(p, "*?[") {
		return nil, source.CannotOpen(p, err)
	}
	matched, _ := filepath.Glob(p) // a malformed pattern matches nothing
	matched = slices.DeleteFunc(matched, func(m string) bool {
		return strings.HasPrefix(filepath.Base(m), ".") && !strings.HasPrefix(filepath.Base(p), ".") // hidden, as from a shell
	})
	if len(matched) == 0 {
		return nil, fault.Badf("no file matches %s", p)
	}
	return sortNatural(matched), nil
}

// within returns the files of a folder or of a zip of several, or else the path itself.
func within(p string, opts Options) (files []string, isFolder bool, err error) {
	if info, err := os.Stat(p); p != "-" && err == nil && info.IsDir() {
		files, err := folder{os.DirFS(p), p, opts}.files(opts.Split, 0)
		return files, true, err
	} else if err == nil && info.Mode().IsRegular() && strings.EqualFold(filepath.Ext(p), ".zip") {
		if archive, err := zip.OpenReader(p); err == nil { // a damaged one is reported when it is read
			defer func() { _ = archive.Close() }()
			if source.HoldsSeveral(&archive.Reader) {
				files, err := folder{archive, p, opts}.files(opts.Split, 0)
				return files, true, err
			}
		}
	}
	return []string{p}, false, nil
}

// folder is a folder on disk or in a zip.
type folder struct {
	fs.FS
	path string
	opts Options
}

func (d folder) sub(name string) folder {
	sub, _ := fs.Sub(d.FS, name) // the name is one of d's entries, or was checked
	return folder{sub, filepath.Join(d.path, name), d.opts}
}

// settled stands for the split within a folder that is one.
const settled = "\x00"

// files lists a folder that datasets saved, or else a folder of shards.
func (d folder) files(split string, depth int) ([]string, error) {
	if err := d.checkLog(); err != nil {
		return nil, err
	}
	var dict struct{ Splits []string }
	if found, err := d.readJSON("dataset_dict.json", &dict); err != nil {
		return nil, err
	} else if found {
		if split, err = pickSplit(d.path, dict.Splits, split); err != nil {
			return nil, err
		}
		if !fs.ValidPath(split) || split == "." {
			return nil, fault.Badf("%s: the split %q is not a folder within it", d.path, split)
		}
		d, split = d.sub(split), settled
	}
	files, err := d.stateFiles()
	if files != nil || err != nil {
		return files, err
	}
	tables, folders, err := d.entries()
	if err != nil {
		return nil, err
	}
	_, ofTables := bySplit(tables, tables)
	groups, ofFolders := bySplit(folders, folders)
	switch {
	case depth > 8:
	case len(ofFolders) > 0 && !d.unsplit(split, groups) && (len(tables) == 0 || split != "" && len(ofTables) == 0):
		if split, err = pickSplit(d.path, ofFolders, split); err != nil {
			return nil, err
		}
		return d.filesBelow(groups[split], settled, depth)
	case len(tables) > 0:
		return d.shards(tables, split)
	case slices.Contains(folders, "data"):
		return d.filesBelow([]string{"data"}, split, depth)
	case len(folders) == 1 || len(folders) > 1 && (split == settled || d.byName()):
		return d.filesBelow(folders, split, depth)
	case len(folders) > 1:
		return nil, fault.Badf("%s holds the folders %s and no data file; name the ones to read, as in %s", d.path, listed(folders), filepath.Join(d.path, folders[0]))
	}
	return nil, fault.Badf("%s is a folder without data files; name the files themselves", d.path)
}

// byName reports whether the files' names are read as a column.
func (d folder) byName() bool {
	return slices.Contains(slices.Collect(maps.Values(d.opts.Columns)), fileColumn)
}

// unsplit reports whether names that look like splits are none: within a split,
// and where one of several annotators is called Val.
func (d folder) unsplit(split string, groups map[string][]string) bool {
	return split == settled || split == "" && d.byName() && groups[""] != nil
}

func (d folder) filesBelow(folders []string, split string, depth int) (files []string, err error) {
	for _, name := range folders {
		found, err := d.sub(name).files(split, depth+1)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// stateFiles lists the files that a folder's state.json names. Only they count:
// such a folder also collects caches and stale shards.
func (d folder) stateFiles() ([]string, error) {
	var state struct {
		Files []struct{ Filename string } `json:"_data_files"`
	}
	name := filepath.Join(d.path, "state.json")
	if found, err := d.readJSON("state.json", &state); !found || err != nil {
		return nil, err
	}
	var files []string
	for _, f := range state.Files {
		if !filepath.IsLocal(f.Filename) {
			return nil, fault.Badf("%s names %q, which is not within its folder", name, f.Filename)
		}
		files = append(files, filepath.Join(d.path, f.Filename))
	}
	if files == nil {
		return nil, fault.Badf("%s lists no data files; name the files themselves", name)
	}
	return files, nil
}

func (d folder) readJSON(base string, into any) (found bool, err error) {
	const most = 16 << 20
	name := filepath.Join(d.path, base)
	info, err := fs.Stat(d, base)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil && (info.Size() > most || !info.Mode().IsRegular()) {
		return false, fault.Badf("%s is not a file of at most %d bytes", name, most)
	}
	content, err := fs.ReadFile(d, base)
	if err != nil {
		return false, source.CannotOpen(name, err)
	}
	if err := json.Unmarshal(content, into); err != nil {
		return false, fault.Badf("%s is damaged (%w); save the data set again", name, err)
	}
	return true, nil
}

var (
	dataExtension = regexp.MustCompile(`(?i)\.(arrows?|feather|ipc|parquet|pq|jsonl|ndjson|csv|tsv|npy|npz|safetensors|json|xlsx)(\.(gz|zst|bz2))?$`)
	// These are a folder's data only where it has no other, since they often describe it.
	lesserExtension = regexp.MustCompile(`(?i)\.(json|xlsx)(\.\w+)?$`)
)

// entries returns the names of the data files and the folders, in order.
func (d folder) entries() (tables, folders []string, err error) {
	entries, err := fs.ReadDir(d, ".")
	if err != nil {
		return nil, nil, source.CannotOpen(d.path, err)
	}
	var lesser []string
	for _, e := range entries {
		switch name := e.Name(); {
		case strings.IndexAny(name, "._~") == 0 || strings.HasPrefix(name, "dataset_info"):
		case lesserExtension.MatchString(name):
			lesser = append(lesser, name)
		case dataExtension.MatchString(name) && !e.IsDir():
			tables = append(tables, name)
		default:
			if info, err := fs.Stat(d, name); err == nil && info.IsDir() {
				folders = append(folders, name)
			}
		}
	}
	if _, splits := bySplit(folders, folders); tables == nil && splits == nil && !slices.Contains(folders, "data") {
		tables = lesser
	}
	return sortNatural(tables), sortNatural(folders), nil
}

// shards returns the files of one split, which must be of one kind.
func (d folder) shards(tables []string, split string) (files []string, err error) {
	note := func(format string, args ...any) {
		if d.opts.Note != nil {
			d.opts.Note(fmt.Sprintf(format, args...))
		}
	}
	groups, splits := bySplit(tables, tables)
	switch {
	case d.unsplit(split, groups):
	case len(splits) > 0:
		unasked := split == "" && len(splits) > 1
		if split == "" && groups[""] != nil {
			split = "train"
		}
		if split, err = pickSplit(d.path, splits, split); err != nil {
			return nil, fmt.Errorf("%w, or name the files, as in '%s'", err, filepath.Join(d.path, "*"+dataExtension.FindString(tables[0])))
		}
		if tables = groups[split]; groups[""] != nil {
			note("%s: reading the split %q, and not the files that name no split: %s", d.path, split, listed(groups[""]))
		} else if unasked {
			note("%s: reading the split %q of %s; --split NAME picks another", d.path, split, listed(splits))
		}
	}
	for _, name := range tables {
		if kind := dataExtension.FindString(tables[0]); dataExtension.FindString(name) != kind {
			return nil, fault.Badf("%s holds several kinds of data file; name the ones to read, as in '%s'", d.path, filepath.Join(d.path, "*"+kind))
		}
		files = append(files, filepath.Join(d.path, name))
	}
	return files, nil
}

// sortNatural orders names so that shard-2 comes before shard-10.
func sortNatural(names []string) []string {
	padded := map[string]string{}
	for _, name := range names {
		padded[name] = digitRuns.ReplaceAllStringFunc(name, func(digits string) string {
			return strings.Repeat("0", max(0, 20-len(digits))) + digits
		})
	}
	return slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(cmp.Compare(padded[a], padded[b]), cmp.Compare(a, b)) })
}
