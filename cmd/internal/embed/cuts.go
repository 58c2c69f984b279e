package embed

import (
	"context"
	"fmt"
	"math"
	"strings"

	"pluralrm/internal/fault"
)

// Many servers drop the end of long text without a word, and the end is the
// response. The sign is the same on all of them: words added to such a text leave
// its vector where it was.

// A reach is what is known of how far a server reads.
type reach struct {
	turn chan struct{} // held while it is read or extended
	// whole is a length in tokens that the server reads or else refuses. No text has
	// more tokens than bytes.
	whole int
	// cut, if positive, is a number of words that it does not read.
	cut   int
	final bool // test texts can show no more
}

const (
	leastReach = 120  // sentence encoders read 128 tokens or more
	mostTested = 8192 // a longer test text might take a small server's memory
)

// withTail lengthens a text by a quarter, on a subject of its own.
func withTail(text string) string {
	const tail = " Violins, glaciers and the price of saffron are quite another matter."
	return text + strings.Repeat(tail, 1+len(text)/(4*len(tail)))
}

// unmoved allows for rounding: in bf16 a vector differs by 1.4% from batch to batch,
// and a tail that is read moves those of MiniLM and E5 by 15% or more.
func unmoved(a, b []float32) bool {
	var gap float64
	for i := range min(len(a), len(b)) {
		gap += float64(a[i]-b[i]) * float64(a[i]-b[i])
	}
	return len(a) == len(b) && math.Sqrt(gap) < 0.04*length(a)
}

// failCuts takes the vector from each text that the server did not read to its end.
func (k *call) failCuts(texts []string, results []Result) error {
	var suspects []int
	var longer []string
	for i, text := range texts {
		if len(text) <= leastReach || results[i].Err != nil {
			continue
		}
		switch known, err := k.reachFor(len(text)); {
		case err != nil:
			return err
		case known.cut > 0 && len(strings.Fields(text)) >= known.cut:
			results[i] = k.dropped()
		case len(text) > known.whole:
			suspects, longer = append(suspects, i), append(longer, withTail(text))
		}
	}
	tried, err := k.try(longer...)
	if err != nil {
		return err
	}
	for n, i := range suspects {
		switch r := tried[n]; {
		case fault.IsBad(r.Err): // with the same beginning, a text that was cut would not be refused
		case r.Err != nil:
			results[i] = Result{Err: fmt.Errorf("cannot tell whether the text was read to its end: %w", r.Err)}
		case unmoved(results[i].Vector, r.Vector):
			results[i] = k.dropped()
		}
	}
	return nil
}

func (k *call) dropped() Result {
	return Result{Err: fault.Badf("%s drops the end of this text, and so the response; %w (--allow-truncation accepts it)", shown(k.url), errTooLong)}
}

// reachFor learns what it can for texts of so many bytes, from test texts of doubling
// length, so that a server which cuts nothing is sent no text twice.
func (k *call) reachFor(size int) (reach, error) {
	r := &k.reach
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-k.going.Done():
		return reach{}, context.Cause(k.going)
	}
	for r.whole < size && !r.final {
		words := 2 * max(r.whole, 128)
		text := strings.Repeat("the ", words)
		tried, err := k.try(text, withTail(text))
		if err != nil {
			return reach{}, err
		}
		switch plain, tailed := tried[0], tried[1]; {
		case fault.IsBad(tailed.Err):
			r.whole = math.MaxInt
		case plain.Err != nil || tailed.Err != nil:
			r.final = true
		case unmoved(plain.Vector, tailed.Vector):
			r.cut, r.final = words+words/4, true // a few words of the tail may have been read
			k.config.Note(fmt.Sprintf("%s cuts a text of %d words without saying so: each text of over %d bytes is sent twice, to find those that it cuts. "+
				"To spare that, give --endpoint a route that refuses them: TEI's /embed or Ollama's /api/embed", shown(k.url), words, r.whole))
		default:
			r.whole, r.final = words, words >= mostTested
		}
	}
	return *r, nil
}

// try embeds texts of the client's own, within the slot that its caller holds.
func (k *call) try(texts ...string) ([]Result, error) {
	results := make([]Result, len(texts))
	own := &call{Client: k.Client, texts: texts, ctx: k.ctx, going: k.going, done: func(i int, r Result) error {
		results[i] = r
		return nil
	}}
	for first := 0; first < len(texts); first += k.config.BatchSize {
		if err := own.settle(first, min(len(texts), first+k.config.BatchSize), k.config.Retries); err != nil {
			return nil, err
		}
	}
	return results, nil
}
