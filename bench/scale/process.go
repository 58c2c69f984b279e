//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// A bench runs processes until one fails; after that its steps do nothing.
type bench struct {
	ctx         context.Context
	dir, binary string
	checks      []check
	err         error
}

// A cost is what the kernel counted for one process.
type cost struct {
	megabytes float64 // peak resident memory
	cpu, wall float64 // seconds; cpu is user and system time over all threads
	stdout    []byte
}

func (b *bench) exec(env []string, name string, args ...string) cost {
	if b.err != nil {
		return cost{}
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(b.ctx, name, args...)
	cmd.Env, cmd.Stderr = append(append(os.Environ(), "TMPDIR="+b.dir), env...), &stderr
	start := time.Now()
	stdout, err := cmd.Output()
	if err != nil {
		b.err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
		return cost{}
	}
	state := cmd.ProcessState
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return cost{peak / 1e6, (state.UserTime() + state.SystemTime()).Seconds(), time.Since(start).Seconds(), stdout}
}

// write makes the panel's file in another process, because a child's peak
// memory starts from its parent's.
func (b *bench) write(p panel) panel {
	self, err := os.Executable()
	if err != nil {
		b.err = err
	}
	description, err := json.Marshal(p)
	if err != nil {
		b.err = err
	}
	b.exec(nil, self, "-generate", string(description))
	return p
}

func (b *bench) remove(panels ...panel) {
	for _, p := range panels {
		if err := os.Remove(p.Path); b.err == nil {
			b.err = err
		}
	}
}
