package embed

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"

	"pluralrm/internal/chat"
)

// lengths returns a Local whose vector is the length of the response. It answers
// with a piece for each row, the last one first.
func lengths(t *testing.T) *Local {
	requests, ask := io.Pipe()
	answers, answer := io.Pipe()
	t.Cleanup(func() { _ = ask.Close() })
	go func() {
		for lines := bufio.NewScanner(requests); lines.Scan(); {
			var exchanges [][2]string
			_ = json.Unmarshal(lines.Bytes(), &exchanges)
			for row, x := range slices.Backward(exchanges) {
				_ = json.NewEncoder(answer).Encode(piece{Rows: []int{row}, Tokens: []int{1}, Shortened: []bool{false}, Dim: 1})
				_ = binary.Write(answer, binary.LittleEndian, float32(len(x[1])))
			}
		}
	}()
	return Connect(ask, answers)
}

func TestARequestThatIsGivenUpOnLeavesTheNextItsOwnAnswer(t *testing.T) {
	local := lengths(t)
	ctx, giveUp := context.WithCancel(t.Context())
	texts := slices.Repeat([]string{localText(chat.Exchange{Response: "abandoned"})}, 5)
	err := local.embed(ctx, texts, func(int, Result) error {
		giveUp()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
	e := Embedder{Local: local, Dim: 1}
	got, err := e.Vectors(t.Context(), []chat.Exchange{{Response: "a"}, {}, {Prompt: "why", Response: "tea"}, {Response: "a"}})
	if want := []float32{1, 0, 3, 1}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
