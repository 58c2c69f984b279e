package vectors

import (
	"io/fs"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// MemoryLimit returns the bytes that the process may use: the least of the
// machine's memory, its cgroup's limit and GOMEMLIMIT.
func MemoryLimit() int64 {
	return min(debug.SetMemoryLimit(-1), systemLimit(os.DirFS("/")))
}

// systemLimit reads Linux's files. Elsewhere it assumes a small laptop.
func systemLimit(root fs.FS) int64 {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name) // an absent file sets no limit
		return string(content)
	}
	limit := int64(8 << 30)
	if _, rest, found := strings.Cut(read("proc/meminfo"), "MemTotal:"); found {
		kilobytes, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		if n, err := strconv.ParseInt(kilobytes, 10, 64); err == nil {
			limit = n << 10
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
			if n, err := strconv.ParseInt(strings.TrimSpace(read(path.Join(mount, group, name))), 10, 64); err == nil {
				limit = min(limit, n)
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}
