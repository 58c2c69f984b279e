// Panels writes one of the quality benchmark's simulated panels to a folder:
// items.jsonl, with each item's fold and true kind, and features.csv where the
// groups have features.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"pluralrm/bench/simulate"
)

const (
	folds     = 5
	perPrompt = 4
)

var panels = map[string]func(simulate.Config) simulate.Panel{
	"causes": simulate.Causes,
	"camps":  simulate.Camps,
	"cultures": func(c simulate.Config) simulate.Panel {
		return simulate.Cultures(c, simulate.Society{Residual: 0.25})
	},
}

type row struct {
	ID         string        `json:"id"`
	PromptID   string        `json:"prompt_id"`
	Fold       int           `json:"fold"`
	Kind       simulate.Kind `json:"kind"`
	Embedding  []float32     `json:"embedding"`
	Scores     []float64     `json:"scores"`
	Annotators []string      `json:"annotators,omitempty"`
	Groups     []string      `json:"groups,omitempty"`
}

func main() {
	if len(os.Args) != 3 || panels[os.Args[1]] == nil {
		log.Fatal("usage: panels causes|camps|cultures FOLDER")
	}
	panel := panels[os.Args[1]](simulate.Config{Items: 2000, PerPrompt: perPrompt})
	if err := write(panel, os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func write(p simulate.Panel, folder string) error {
	var items, features bytes.Buffer
	for i, item := range p.Items {
		r := row{
			ID: item.ID.String(), PromptID: item.PromptID.String(), Fold: i / perPrompt % folds,
			Kind: p.Truth[i].Kind, Embedding: item.Embedding,
		}
		for _, rating := range item.Ratings {
			r.Scores = append(r.Scores, rating.Score)
			if p.Groups != nil {
				r.Annotators, r.Groups = append(r.Annotators, rating.Annotator), append(r.Groups, rating.Group)
			}
		}
		if err := json.NewEncoder(&items).Encode(r); err != nil {
			return err
		}
	}
	save := func(name string, content *bytes.Buffer) error {
		return os.WriteFile(filepath.Join(folder, name), content.Bytes(), 0o600)
	}
	err := errors.Join(os.MkdirAll(folder, 0o750), save("items.jsonl", &items))
	if err != nil || p.Features == nil {
		return err
	}
	features.WriteString("group")
	for f := range p.Features[0] {
		fmt.Fprintf(&features, ",feature_%d", f+1)
	}
	for g, values := range p.Features {
		features.WriteString("\n" + p.Groups[g])
		for _, v := range values {
			fmt.Fprintf(&features, ",%g", v)
		}
	}
	features.WriteString("\n")
	return save("features.csv", &features)
}
