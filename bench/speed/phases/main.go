// Command phases times each part of a default run on an Arrow file, for
// bench/speed, and prints the seconds as one JSON object.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/internal/memory"
	"pluralrm/train"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: phases DATA MODEL")
	}
	seconds, err := measure(os.Args[1], os.Args[2])
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(seconds)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func measure(path, output string) (map[string]float64, error) {
	ctx, seconds, last := context.Background(), map[string]float64{}, time.Now()
	lap := func(phase string) {
		seconds[phase] += time.Since(last).Seconds()
		last = time.Now()
	}
	set, err := data.Load(ctx, []string{path}, data.Options{NoText: true})
	if err != nil {
		return nil, err
	}
	memory.Holding(4 * int64(set.Len()) * int64(set.Dim()))
	lap("read")
	phase := "prepare"
	m, err := train.Fit(ctx, set, train.Options{Progress: func(train.Progress) {
		lap(phase)
		phase = "epochs"
	}})
	if err != nil {
		return nil, err
	}
	lap("finish")
	err = checkpoints.Save(output, m)
	lap("save")
	return seconds, err
}
