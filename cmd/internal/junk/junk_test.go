package junk

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
)

func exchanges(n int) []chat.Exchange {
	return seq.Of(n, func(i int) chat.Exchange {
		return chat.Exchange{Prompt: fmt.Sprintf("What is item %d for?", i/3), Response: fmt.Sprintf("Item %d holds the tea for guest %d.", i/3, i)}
	})
}

func corpusOf(all []chat.Exchange, size int) *Corpus {
	s := Sampler{Size: size}
	for _, x := range all {
		s.Add(x)
	}
	return s.Corpus()
}

func TestAPlanIsSpreadOverTheFileWhateverItsOrder(t *testing.T) {
	all := exchanges(3000)
	plan := corpusOf(all, 300).Plan(300)
	late := seq.Count(all[1500:], func(x chat.Exchange) bool { return plan[x] != nil })
	if len(plan) < 290 || late < 120 || late > 180 {
		t.Errorf("%d rows have copies, %d of them in the second half", len(plan), late)
	}
	slices.Reverse(all)
	if !reflect.DeepEqual(corpusOf(slices.Concat(all, all), 300).Plan(300), plan) {
		t.Error("the plan depends on the order of the rows, or on their repeats")
	}
	made := map[string]bool{}
	for x, copies := range plan {
		for _, c := range copies {
			if made[c.Kind] = true; c.Response == x.Response {
				t.Errorf("%s left %q as it was", c.Kind, x.Response)
			}
		}
	}
	for _, kind := range Kinds {
		if made[kind.Name] != kind.Trains() {
			t.Errorf("%s is in the plan: %t", kind.Name, made[kind.Name])
		}
	}
	if corpusOf(all[:10], 300).Plan(300) != nil {
		t.Error("ten rows got copies")
	}
}

func TestEveryKindTakesAnyText(t *testing.T) {
	odd := []chat.Exchange{{Response: "x"}, {Prompt: " ", Response: "\n.\n"}, {Prompt: "你好", Response: "图书馆星期一不开门我们明天再去吧"}, {Prompt: "p", Response: strings.Repeat("long ", 5000)}}
	corpus := corpusOf(odd, 10)
	for _, kind := range Kinds {
		for turn := range 20 {
			for _, x := range odd {
				c, ok := corpus.Corrupt(kind, x, turn)
				if ok && (kind.needsPrompt && strings.TrimSpace(x.Prompt) == "" || len(c.Response) > 3*len(odd[3].Response)) {
					t.Errorf("%s made %.40q of %.40q", kind.Name, c.Response, x.Response)
				}
			}
		}
	}
	shuffle := Kinds[slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == "shuffled-words" })]
	if c, ok := corpus.Corrupt(shuffle, odd[2], 0); !ok || len(c.Response) != len(odd[2].Response) {
		t.Errorf("a text without spaces was shuffled to %q", c.Response)
	}
}
