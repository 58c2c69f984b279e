// Command steady times Model.Predict on embeddings in memory, for bench/speed,
// and prints one JSON object.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"pluralrm/checkpoints"
	"pluralrm/internal/kernel"
)

func main() {
	path := flag.String("model", "", "checkpoint to time; without one, only the CPU is described")
	batch := flag.Int("batch", 256, "rows a call")
	rows := flag.Int("rows", 4096, "rows a pass")
	seconds := flag.Float64("seconds", 2, "how long to go on")
	precision := flag.String("precision", "f32", "f32 or bf16")
	flag.Parse()
	result := map[string]any{"tier": kernel.Tier(), "bf16": kernel.HasBF16()}
	if *path != "" {
		rate, err := measure(*path, *precision, *rows, *batch, *seconds)
		if err != nil {
			log.Fatal(err)
		}
		result["rate"] = rate
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}

// measure returns the median rows a second of the passes after the first.
func measure(path, precision string, rows, batch int, seconds float64) (float64, error) {
	m, err := checkpoints.Load(path)
	if err != nil {
		return 0, err
	}
	if m, err = m.WithPrecision(precision); err != nil {
		return 0, err
	}
	embeddings := make([]float32, rows*m.Dim())
	for i := range embeddings {
		embeddings[i] = float32(rand.NormFloat64())
	}
	var rates []float64
	for began := time.Now(); len(rates) < 2 || time.Since(began).Seconds() < seconds; {
		pass := time.Now()
		for some := range slices.Chunk(embeddings, batch*m.Dim()) {
			if _, err := m.Predict(context.Background(), some); err != nil {
				return 0, err
			}
		}
		rates = append(rates, float64(rows)/time.Since(pass).Seconds())
	}
	rates = rates[1:]
	slices.Sort(rates)
	return (rates[(len(rates)-1)/2] + rates[len(rates)/2]) / 2, nil
}
