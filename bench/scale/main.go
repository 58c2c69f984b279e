//go:build unix

// Scale measures how pluralrm's memory and time grow with its input. It builds
// the binary, writes simulated files, prints Markdown tables, removes the files
// and exits with 1 if a figure is over its limit. Run it from the module's root:
//
//	go run ./bench/scale
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	wideDim   = 4096
	narrowDim = 16

	trainLimit  = 2000 // MB
	streamLimit = 300  // MB
	growthLimit = 11   // times the CPU time, for ten times the rows
	orderLimit  = 0.01 // nats per rating
)

var (
	gigabytes = flag.Float64("gb", 8, "gigabytes of embeddings in the large wide file")
	manyRows  = flag.Int("rows", 20_000_000, "rows in the large narrow file")
	epochs    = flag.Int("epochs", 2, "epochs of training")
	parent    = flag.String("dir", "", "where to put the files (default: the temporary folder)")
	binary    = flag.String("bin", "", "the pluralrm binary (default: build it)")
	parts     = flag.String("parts", "wna", "which to run, by their first letters: wide, narrow, annotators")
	generate  = flag.String("generate", "", "only write the panel that this JSON describes")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func run() error {
	if strings.Trim(*parts, "wna") != "" {
		return errors.New("-parts takes the letters w, n and a")
	}
	if *generate != "" {
		var p panel
		if err := json.Unmarshal([]byte(*generate), &p); err != nil {
			return err
		}
		return p.write()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp(*parent, "pluralrm-scale-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	b := &bench{ctx: ctx, dir: dir, binary: *binary}
	if b.binary == "" {
		b.binary = b.path("pluralrm")
		b.exec(nil, "go", "build", "-o", b.binary, "./cmd/pluralrm")
	}
	fmt.Println("| Command | Rows | Dimensions | Embeddings, GB | Peak memory, MB | CPU, s | Wall, s |\n|---|---|---|---|---|---|---|")
	for _, part := range *parts {
		map[rune]func(){'w': b.wide, 'n': b.narrow, 'a': b.crowd}[part]()
	}
	if b.err != nil {
		return b.err
	}
	return b.report()
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// wide measures files that are large because each embedding is.
func (b *bench) wide() {
	rows := int(math.Ceil(*gigabytes * 1e9 / (4 * wideDim) / 10))
	small := b.write(panel{Path: b.path("small.arrow"), Rows: rows, Dim: wideDim, Seed: 1})
	large := b.write(panel{Path: b.path("large.arrow"), Rows: 10 * rows, Dim: wideDim, Seed: 2})
	b.compare("train", small, large, trainLimit, b.train)
	b.compareStreams(small, small, large)
	b.remove(large)

	sorted := small
	sorted.Path, sorted.Sorted = b.path("sorted.arrow"), true
	b.train(b.write(sorted))
	test := b.write(panel{Path: b.path("test.arrow"), Rows: 4000, Dim: wideDim, Seed: 3})
	fromSorted, _ := b.nll(sorted, test)
	fromShuffled, constant := b.nll(small, test)
	b.check(fmt.Sprintf("NLL on new items, sorted (%.4f) less shuffled (%.4f; a constant has %.4f)", fromSorted, fromShuffled, constant),
		fromSorted-fromShuffled, orderLimit)
	b.remove(small, sorted, test)
}

// narrow measures files that are large because they have many rows.
func (b *bench) narrow() {
	rated := b.write(panel{Path: b.path("rated.arrow"), Rows: 10_000, Dim: narrowDim, Seed: 4})
	b.train(rated)
	small := b.write(panel{Path: b.path("small.arrow"), Rows: *manyRows / 10, Dim: narrowDim, Seed: 5})
	large := b.write(panel{Path: b.path("large.arrow"), Rows: *manyRows / 10 * 10, Dim: narrowDim, Seed: 6})
	b.compareStreams(rated, small, large)
}

// crowd measures what the annotator model adds to training on ten million ratings.
func (b *bench) crowd() {
	p := b.write(panel{Path: b.path("crowd.arrow"), Rows: 1_000_000, Dim: 384, Seed: 7, People: 100_000})
	var costs []cost
	for _, flag := range []string{"--no-annotators", "--no-annotators=false"} {
		c := b.exec(nil, b.binary, "train", p.Path, "-o", modelOf(p), flag)
		fmt.Printf("| `train %s` | %d | %d | %.2f | %.0f | %.1f | %.1f |\n", flag, p.Rows, p.Dim, p.gigabytes(), c.megabytes, c.cpu, c.wall)
		costs = append(costs, c)
	}
	b.check("100,000 annotators: peak memory beyond the embeddings, MB", costs[1].megabytes-1000*p.gigabytes(), 2000)
	b.check("100,000 annotators: CPU time over the pooled run's", costs[1].cpu/costs[0].cpu, 1.5)
	var card struct{ People struct{ Camps []float64 } }
	c := b.exec(nil, b.binary, "inspect", modelOf(p), "--json")
	if b.err == nil && (json.Unmarshal(c.stdout, &card) != nil || len(card.People.Camps) != 2) {
		b.err = fmt.Errorf("two camps were simulated, but the shares found are %v", card.People.Camps)
	}
	b.remove(p)
}

func modelOf(p panel) string { return p.Path + ".safetensors" }

// train tells Go's collector of the cap, as a container's start-up script would.
func (b *bench) train(p panel) cost {
	limit := "GOMEMLIMIT=" + strconv.Itoa(trainLimit*1e6)
	return b.exec([]string{limit}, b.binary, "train", p.Path, "-o", modelOf(p), "--epochs", strconv.Itoa(*epochs))
}

func (b *bench) compareStreams(trainedOn, small, large panel) {
	for _, command := range []string{"score", "rank"} {
		b.compare(command, small, large, streamLimit, func(p panel) cost {
			return b.exec(nil, b.binary, command, modelOf(trainedOn), p.Path, "-o", b.path("out.parquet"))
		})
	}
}

// compare runs a command on a file and on one of ten times the rows.
func (b *bench) compare(command string, small, large panel, limit float64, measure func(panel) cost) {
	var costs [2]cost
	for i, p := range []panel{small, large} {
		c := measure(p)
		if b.err != nil {
			return
		}
		costs[i] = c
		fmt.Printf("| `%s` | %d | %d | %.2f | %.0f | %.1f | %.1f |\n", command, p.Rows, p.Dim, p.gigabytes(), c.megabytes, c.cpu, c.wall)
	}
	what := fmt.Sprintf("`%s`, %d dimensions: ", command, large.Dim)
	b.check(what+"peak memory, MB", max(costs[0].megabytes, costs[1].megabytes), limit)
	b.check(what+"CPU time for ten times the rows", costs[1].cpu/costs[0].cpu, growthLimit)
}

// nll evaluates the model that was trained on one panel on another.
func (b *bench) nll(trainedOn, test panel) (nll, constant float64) {
	var quality struct {
		NLL      struct{ Value float64 } `json:"nll"`
		Constant struct{ Value float64 } `json:"constant_nll"`
	}
	c := b.exec(nil, b.binary, "eval", modelOf(trainedOn), test.Path, "--json")
	if b.err == nil && (json.Unmarshal(c.stdout, &quality) != nil || quality.NLL.Value == 0) {
		b.err = fmt.Errorf("eval printed no NLL: %s", c.stdout)
	}
	return quality.NLL.Value, quality.Constant.Value
}

type check struct {
	what         string
	value, limit float64
}

func (b *bench) check(what string, value, limit float64) {
	b.checks = append(b.checks, check{what, value, limit})
}

func (b *bench) report() (err error) {
	fmt.Println("\n| Figure | Measured |\n|---|---|")
	for _, t := range b.checks {
		if !(t.value <= t.limit) {
			err = errors.Join(err, fmt.Errorf("%s is %.3g, over the limit of %g", t.what, t.value, t.limit))
		}
		fmt.Printf("| %s | %.3g |\n", t.what, t.value)
	}
	return err
}
