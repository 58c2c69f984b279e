package atomicfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
)

const (
	randomLetters = 10
	tempSuffix    = ".tmp"
)

// tempPrefix returns how the names of path's temporary files begin.
func tempPrefix(path string) (dir, prefix string) {
	dir, name := filepath.Split(path)
	const longest = 200 // leaves room for the rest within any file system's limit
	return dir, "." + strings.ToValidUTF8(name[:min(len(name), longest)], "") + "."
}

func tempName(path string) string {
	dir, prefix := tempPrefix(path)
	return dir + prefix + rand.Text()[:randomLetters] + tempSuffix
}

// RemoveLeftovers removes the temporary files that killed processes left while
// they wrote path. A process that is still writing it will fail to commit.
func RemoveLeftovers(path string) {
	dir, prefix := tempPrefix(follow(path))
	folder, err := os.Open(dir + ".")
	if err != nil {
		return
	}
	names, _ := folder.Readdirnames(0)
	_ = folder.Close()
	for _, name := range names {
		if len(name) == len(prefix)+randomLetters+len(tempSuffix) && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, tempSuffix) {
			_ = os.Remove(dir + name)
		}
	}
}
