// Audit measures the audits and elicit on simulated panels whose truth is known,
// and prints the tables of docs/reference/audit.md and docs/reference/elicit.md.
//
//	go run ./cmd/internal/trials opinions
//	go run ./cmd/internal/trials languages
//	go run ./cmd/internal/trials elicit
//	go run ./cmd/internal/trials replay DATA    elicit, on the real annotators in DATA
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"

	"pluralrm/cmd/internal/audit"
	"pluralrm/data/simulate"
	"pluralrm/model"
	"pluralrm/train"
)

func main() {
	seeds := flag.Int("seeds", 0, "simulate `N` panels for each row (default: as in the docs)")
	flag.Parse()
	ctx := context.Background()
	or := func(usual int) int {
		if *seeds > 0 {
			return *seeds
		}
		return usual
	}
	switch args := flag.Args(); {
	case len(args) == 1 && args[0] == "opinions":
		printOpinions(ctx, or(10))
	case len(args) == 1 && args[0] == "languages":
		printLanguages(ctx, or(50))
	case len(args) == 1 && args[0] == "elicit":
		printElicit(ctx, or(10))
	case len(args) == 2 && args[0] == "replay":
		printReplay(ctx, args[1])
	default:
		log.Fatal("usage: audit [-seeds N] opinions | languages | elicit | replay DATA")
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fit trains the default recipe on a panel.
func fit(ctx context.Context, p simulate.Panel) *model.Model {
	return must(train.Fit(ctx, must(p.Set()), train.Options{}))
}

func pooled(m *model.Model) audit.Head { return must(audit.NewHead(m, nil)) }

func printHeader(cells ...string) {
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// A tally counts how often something happened.
type tally struct{ times, of int }

func (t *tally) add(happened bool) {
	if t.of++; happened {
		t.times++
	}
}

func (t tally) share() float64 { return float64(t.times) / float64(t.of) }

func (t tally) String() string { return fmt.Sprintf("%d of %d", t.times, t.of) }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
