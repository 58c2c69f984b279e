package data

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/fault"
)

// Splits are told from names as Hugging Face datasets tells them.
var (
	splitWords = map[string]string{
		"train": "train", "training": "train",
		"validation": "validation", "valid": "validation", "val": "validation", "dev": "validation",
		"test": "test", "testing": "test", "eval": "test", "evaluation": "test",
	}
	shardName = regexp.MustCompile(`^(\w+(?:\.\w+)*)-\d{5}-of-\d{5}`)
	dotted    = regexp.MustCompile(`^(?:train|validation|test|dev)\.\pL+(?:\.\w+)*$`) // as train.clean.100 is
)

// splitWord returns the word in a name that stands for a split, or "". In
// human_eval_train it is train.
func splitWord(name string) (found string) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }) {
		if splitWords[word] != "" && (found == "" || !strings.HasPrefix(word, "eval")) {
			found = word
		}
	}
	return found
}

// splitOf returns the split that a relative path names, or "".
func splitOf(path string) string {
	folder, name := filepath.Split(path)
	if m := shardName.FindStringSubmatch(name); m != nil && (splitWord(folder) == "" || splitWord(m[1]) != "") {
		return m[1]
	}
	return cmp.Or(dotted.FindString(filepath.Base(folder)), splitWord(folder), dotted.FindString(dataExtension.ReplaceAllString(name, "")), splitWord(name))
}

// bySplit groups paths by the splits that their names show.
func bySplit(paths, names []string) (groups map[string][]string, splits []string) {
	groups = map[string][]string{}
	for i, name := range names {
		groups[splitOf(name)] = append(groups[splitOf(name)], paths[i])
	}
	return groups, slices.DeleteFunc(slices.Sorted(maps.Keys(groups)), func(split string) bool { return split == "" })
}

// pickSplit returns the split that is wanted, by default train, under whichever of its names.
func pickSplit(where string, splits []string, want string) (string, error) {
	if want == "" && len(splits) == 1 {
		return splits[0], nil
	}
	if want = cmp.Or(want, "train"); slices.Contains(splits, want) {
		return want, nil
	}
	same := slices.DeleteFunc(slices.Clone(splits), func(split string) bool {
		return splitWords[strings.ToLower(want)] == "" || splitWords[splitWord(split)] != splitWords[strings.ToLower(want)]
	})
	if len(same) != 1 {
		return "", fault.Badf("%s has no split %q; its splits are %s; pick one with --split", where, want, listed(splits))
	}
	return same[0], nil
}

// namedSplit applies Options.Split to files that were named, or matched by a
// pattern. Without it they are all read, as was asked, but not in silence.
func namedSplit(files []string, opts Options) ([]string, error) {
	groups, splits := bySplit(files, atomicfile.BelowCommonFolder(files))
	switch {
	case len(files) < 2 || len(splits) == 0 || slices.ContainsFunc(files, isWorkbook):
	case opts.Split != "":
		split, err := pickSplit(describe(files), splits, opts.Split)
		return groups[split], err
	case len(splits) > 1 && opts.Note != nil:
		opts.Note("the files are of the splits " + listed(splits) + ", and are read as one; --split NAME picks one")
	}
	return files, nil
}

// namesSplit reports whether a file or one of its folders is named for a split.
func namesSplit(path, split string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(name string) bool {
		word := splitWords[splitWord(name)]
		return name == split || splitOf(name) == split || word != "" && word == splitWords[strings.ToLower(split)]
	})
}

// checkSplit refuses an Options.Split that chose nothing.
func (in *input) checkSplit(data *file) error {
	switch {
	case in.Split == "" || in.used["--split"]:
		return nil
	case slices.Contains(data.columns, "split"):
		return fault.Badf("--split %s has no effect on %s; to pick by its column, use --where split=%[1]s", in.Split, data.Name)
	}
	return fault.Badf("--split %s has no effect on %s, which has no such split; leave it out", in.Split, data.Name)
}

func isWorkbook(path string) bool { return strings.EqualFold(filepath.Ext(path), ".xlsx") }
