//go:build linux

// Serve loads pluralrm serve on loopback, and sets its throughput beside that of
// score on the same simulated rows. It prints a Markdown table, and exits with 1
// if a request was lost, memory grew, or batches ran at less than half of score's
// rate. Run it from the module's root:
//
//	go run ./bench/serve
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

var (
	duration = flag.Duration("time", time.Minute, "how long each case runs")
	clients  = flag.Int("clients", 64, "clients, each with one request under way")
	only     = flag.String("only", "", "run the cases whose request matches this `REGEXP`, such as 'JSON, 1$'")
	binary   = flag.String("bin", "", "the pluralrm binary (default: build it)")
)

const (
	leastShare = 0.5 // of score's rows a second
	mostGrowth = 1.1 // of the median memory, from the middle third of a run to the last
)

// A shape is one case: a head, and the requests that it gets.
type shape struct {
	dim, hidden int
	format      sink.Format
	batch       int
	fileRows    int // for score: enough that starting takes a small part of its time
}

var shapes = []shape{
	{4096, 1024, sink.ArrowStream, 256, 1 << 16},
	{384, 400, sink.ArrowStream, 256, 1 << 19},
	{384, 400, sink.JSONLines, 256, 1 << 16},
	{384, 400, sink.JSONLines, 1, 1 << 16},
	{4096, 1024, sink.JSONLines, 1, 1 << 12},
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "serve:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pluralrm-serve-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if *binary == "" {
		*binary = filepath.Join(dir, "pluralrm")
		if _, err := timed(ctx, "go", "build", "-o", *binary, "./cmd/pluralrm"); err != nil {
			return err
		}
	}
	fmt.Println("| Head | Request | Requests | Lost | Rows/s | `score`, rows/s | Share | Share by CPU time | Median, ms | 99%, ms | Memory by third, MB |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|---|")
	var failures []error
	for _, s := range shapes {
		if !chosen.MatchString(s.String()) {
			continue
		}
		alone, served, err := s.measure(ctx, dir)
		if err != nil {
			return err
		}
		rows, memory := float64(len(served.latencies)*s.batch), served.memoryByThird()
		rate, scoreRate := rows/served.wall, float64(s.fileRows)/alone.wall
		byCPU := (rows + float64(*clients*s.batch)) / served.cpu / (float64(s.fileRows) / alone.cpu) // with each body's first request
		fmt.Printf("| %d × %d | %s | %d | %d | %.0f | %.0f | %.2f | %.2f | %.1f | %.1f | %.0f, %.0f, %.0f |\n",
			s.dim, s.hidden, s, len(served.latencies)+served.lost, served.lost, rate, scoreRate, rate/scoreRate,
			byCPU, 1e3*quantile(served.latencies, 0.5), 1e3*quantile(served.latencies, 0.99),
			memory[0], memory[1], memory[2])
		for failure, ok := range map[string]bool{
			"requests were lost": served.lost == 0, "memory grew": memory[2] <= mostGrowth*memory[1],
			"under half of score's rate": s.batch == 1 || rate >= leastShare*scoreRate,
		} {
			if !ok {
				failures = append(failures, fmt.Errorf("%d × %d, %s: %s", s.dim, s.hidden, s, failure))
			}
		}
	}
	return errors.Join(failures...)
}

func (s shape) String() string {
	if s.format == sink.JSONLines {
		return fmt.Sprintf("JSON, %d", s.batch)
	}
	return fmt.Sprintf("Arrow, %d", s.batch)
}

// A cost is in seconds.
type cost struct{ wall, cpu float64 }

func costOf(c *exec.Cmd, wall time.Duration) cost {
	return cost{wall.Seconds(), (c.ProcessState.UserTime() + c.ProcessState.SystemTime()).Seconds()}
}

// timed runs a command, and discards its output.
func timed(ctx context.Context, name string, args ...string) (cost, error) {
	var stderr bytes.Buffer
	c, start := exec.CommandContext(ctx, name, args...), time.Now()
	if c.Stderr = &stderr; c.Run() != nil {
		return cost{}, fmt.Errorf("%s failed: %s", c, &stderr)
	}
	return costOf(c, time.Since(start)), nil
}

// measure gives score the format that the requests have, in and out.
func (s shape) measure(ctx context.Context, dir string) (alone cost, served *load, err error) {
	model, rated, items := filepath.Join(dir, "model"), filepath.Join(dir, "rated"), filepath.Join(dir, "items")
	err = errors.Join(
		atomicfile.Write(rated, func(w io.Writer) error { return s.write(w, 0, 1024, true) }),
		atomicfile.Write(items, func(w io.Writer) error { return s.write(w, 1, s.fileRows, false) }),
	)
	if err != nil {
		return alone, nil, err
	}
	if _, err := timed(ctx, *binary, "train", rated, "-o", model, "--preset", "reference", "--epochs", "1", "--hidden", strconv.Itoa(s.hidden)); err != nil {
		return alone, nil, err
	}
	format := map[sink.Format]string{sink.JSONLines: "jsonl", sink.ArrowStream: "arrow"}[s.format]
	for range 3 { // score's best run is the one to match
		next, err := timed(ctx, *binary, "score", model, items, "--format", format)
		if err != nil {
			return alone, nil, err
		}
		if alone.wall == 0 || next.wall < alone.wall {
			alone = next
		}
	}
	bodies := make([][]byte, *clients)
	for i := range bodies {
		var rows bytes.Buffer
		if err := s.write(&rows, uint64(2+i), s.batch, false); err != nil {
			return alone, nil, err
		}
		if bodies[i] = rows.Bytes(); s.format == sink.JSONLines {
			bodies[i] = fmt.Appendf(nil, `{"items":[%s]}`, bytes.ReplaceAll(bytes.TrimSpace(bodies[i]), []byte("\n"), []byte(",")))
		}
	}
	served, err = runLoad(ctx, model, bodies)
	return alone, served, err
}

// write makes rows of noise, since a head's speed does not depend on what it knows.
func (s shape) write(w io.Writer, seed uint64, rows int, rated bool) error {
	rng, out := rand.New(rand.NewPCG(seed, 0)), sink.NewWriter(w, sink.Options{Format: s.format})
	noise := func(name string, rows, width int) table.Column {
		values := make([]float32, rows*width)
		for i := range values {
			values[i] = rng.Float32() - 0.5
		}
		return table.Vectors(name, values, width)
	}
	for ; rows > 0; rows -= 256 {
		cols := []table.Column{noise("embedding", min(rows, 256), s.dim)}
		if rated {
			cols = append(cols, noise("scores", min(rows, 256), 3))
		}
		if err := out.Write(cols...); err != nil {
			return err
		}
	}
	return out.Close()
}
