// Package memory finds how much memory the process may use.
package memory

import (
	"io/fs"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
)

// Limit returns the bytes that the process may use: the least of the
// machine's memory, its cgroup's limit, its ulimits and GOMEMLIMIT.
func Limit() int64 {
	return min(debug.SetMemoryLimit(-1), systemLimit(os.DirFS("/")))
}

// Respect makes the collector work harder near a container's limit, of which Go
// knows nothing. GOMEMLIMIT, where it is set, stands.
func Respect() {
	if os.Getenv("GOMEMLIMIT") == "" && runtime.GOOS == "linux" {
		debug.SetMemoryLimit(Limit() / 10 * 9)
	}
}

// Holding tells the collector that the heap has so many bytes that stay. It would
// otherwise let as much garbage gather again, and they are quick to pass over.
func Holding(bytes int64) {
	if os.Getenv("GOGC") == "" && bytes > 64<<20 {
		debug.SetGCPercent(20)
	}
}

// systemLimit reads Linux's files. Elsewhere it assumes a small laptop.
func systemLimit(root fs.FS) int64 {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name) // an absent file sets no limit
		return string(content)
	}
	limit := int64(8 << 30)
	if kilobytes, ok := numberAfter("MemTotal:", read("proc/meminfo")); ok {
		limit = kilobytes << 10
	}
	for _, ulimit := range []string{"Max data size", "Max address space"} {
		if n, ok := numberAfter(ulimit, read("proc/self/limits")); ok {
			limit = min(limit, n)
		}
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !strings.Contains(fields[1], "memory") {
			continue
		}
		mount, name := "sys/fs/cgroup", "memory.max"
		if fields[1] != "" {
			mount, name = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		}
		// Every group above binds too, and a container sees its own as the top.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			if n, ok := numberAfter("", read(path.Join(mount, group, name))); ok {
				limit = min(limit, n)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}

// numberAfter reads the word that follows label in text.
func numberAfter(label, text string) (int64, bool) {
	_, rest, found := strings.Cut(text, label)
	word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	n, err := strconv.ParseInt(word, 10, 64)
	return n, found && err == nil
}
