package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pluralrm/checkpoints"
	"pluralrm/cmd"
	"pluralrm/model"
)

type row = map[string]any

// command decodes each JSON value that a command prints.
func command[Result any](m *model.Model, tables map[string][]row, args ...string) (results []Result) {
	for decoder := json.NewDecoder(strings.NewReader(printed(m, tables, args...))); decoder.More(); {
		results = append(results, *new(Result))
		check(decoder.Decode(&results[len(results)-1]))
	}
	return results
}

// printed runs a command whose work no package exports. An argument that
// is MODEL, or a key of tables, stands for a file that holds it.
func printed(m *model.Model, tables map[string][]row, args ...string) string {
	folder := must(os.MkdirTemp("", "calibration"))
	for k, arg := range args {
		if arg == "MODEL" {
			args[k] = filepath.Join(folder, "model.safetensors")
			check(checkpoints.Save(args[k], m))
		} else if rows, ok := tables[arg]; ok {
			args[k] = filepath.Join(folder, arg+".jsonl")
			file := must(os.Create(args[k]))
			for _, r := range rows {
				check(json.NewEncoder(file).Encode(r))
			}
			check(file.Close())
		}
	}
	out, notes := must(os.Create(filepath.Join(folder, "out"))), must(os.Create(filepath.Join(folder, "notes")))
	stdout, stderr := os.Stdout, os.Stderr
	os.Args, os.Stdout, os.Stderr = slices.Concat([]string{"pluralrm"}, args), out, notes
	code := cmd.Main()
	if os.Stdout, os.Stderr = stdout, stderr; code != 0 {
		panic(string(must(os.ReadFile(notes.Name()))))
	}
	text := must(os.ReadFile(out.Name()))
	check(out.Close())
	check(notes.Close())
	check(os.RemoveAll(folder))
	return string(text)
}
