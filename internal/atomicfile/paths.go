package atomicfile

import (
	"path/filepath"
	"strings"
)

// BelowCommonFolder returns paths without the folder that holds them all.
func BelowCommonFolder(paths []string) []string {
	if len(paths) == 1 && paths[0] == "-" { // a server's input, for which no system call is needed
		return []string{"-"}
	}
	names, common := make([]string, len(paths)), ""
	for i, path := range paths {
		if names[i], _ = filepath.Abs(path); i == 0 {
			common, _ = filepath.Split(names[i])
		}
		for !strings.HasPrefix(names[i], common) {
			common, _ = filepath.Split(common[:len(common)-1])
		}
	}
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], common)
	}
	return names
}
