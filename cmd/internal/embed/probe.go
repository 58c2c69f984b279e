package embed

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A probe is the embedding of a fixed text, folded to a few numbers. Names and
// settings do not show whether a server runs an encoder's dense layers, or which
// weights it has loaded, and this does. python/src/pluralrm/probe.py does the same.

// ProbeText is that text.
var ProbeText = chat.Exchange{Prompt: "Why tea?", Response: "It is warm."}

const (
	probeWidth = 32
	// A share of the probe's length: wide enough for lower precision, and well
	// under the distance between unrelated vectors, which is about 1.4.
	probeTolerance = 0.25
)

func spellProbe(embedding []float32) string {
	sums := make([]float64, probeWidth)
	for d, v := range embedding {
		sums[d%probeWidth] += float64(v) * float64(1-d/probeWidth%2*2)
	}
	return strings.Join(seq.Map(sums, func(v float64) string { return fmt.Sprintf("%.4g", v) }), ",")
}

func sameProbe(a, b string) bool {
	numbers := func(probe string) []float64 {
		return seq.Map(strings.Split(probe, ","), func(text string) float64 {
			v, _ := strconv.ParseFloat(text, 64) // what is no number does not match
			return v
		})
	}
	x, y := numbers(a), numbers(b)
	return len(x) == len(y) && floats.Distance(x, y, 2) <= probeTolerance*floats.Norm(x, 2)
}

// Probe embeds the fixed text. It refuses a result unlike the recipe's, if that has one.
func (e Embedder) Probe(ctx context.Context) (string, error) {
	e.KeepBadRows, e.Progress, e.Recipe.MaxChars = false, nil, 0
	e.Cache = nil // it may be another server's
	embedding, err := e.Vectors(ctx, []chat.Exchange{ProbeText})
	if err != nil {
		return "", err
	}
	probe := spellProbe(embedding)
	if e.Recipe.Probe != "" && !sameProbe(e.Recipe.Probe, probe) {
		return "", fault.Badf("%w: a test text does not get the vector that it got in training, so the server's model, pooling or dense layers differ; "+
			"check how it was started, or give --allow-embedding-mismatch", ErrOtherKind)
	}
	return probe, nil
}
