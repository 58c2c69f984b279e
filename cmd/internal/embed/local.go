package embed

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A Local embeds by a head's own recipe, through a pluralrm-embed that it starts
// when it first has text. So the recipe has one definition, in Python, and a
// caller that brings embeddings never loads a model. It is safe for concurrent use.
//
// A request is a line of JSON, [[PROMPT, RESPONSE], ...]. Its answer is a line
// {"dim": D} and then each row's little-endian float32 values, or {"error": TEXT}.
type Local struct {
	program   string
	arguments []string
	stderr    io.Writer

	turn chan struct{} // held for a request
	// The rest is nil until the program runs, and after it has failed.
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
}

const localProgram = "pluralrm-embed"

// NewLocal finds the program, beside this one or else on PATH. Flags are its own.
func NewLocal(modelPath string, flags []string, stderr io.Writer) (*Local, error) {
	self, _ := os.Executable() // without it PATH is left
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), localProgram), localProgram} {
		if program, err := exec.LookPath(candidate); err == nil {
			return &Local{program: program, arguments: append([]string{"--pipe", "--like=" + modelPath}, flags...), stderr: stderr, turn: make(chan struct{}, 1)}, nil
		}
	}
	return nil, fault.Badf("this model's text is embedded by %s, which is not on PATH: install pluralrm's Python package", localProgram)
}

// embed returns a vector for each exchange. A request that its context gives up
// on is still read to its end, so that the next gets its own answer.
func (l *Local) embed(ctx context.Context, exchanges []chat.Exchange) ([][]float32, error) {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var vectors [][]float32
	done := make(chan error, 1)
	go func() {
		defer func() { <-l.turn }()
		var err error
		vectors, err = l.ask(exchanges)
		done <- err
	}()
	select {
	case err := <-done:
		return vectors, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *Local) ask(exchanges []chat.Exchange) ([][]float32, error) {
	if l.process == nil {
		if err := l.start(); err != nil {
			return nil, fmt.Errorf("cannot start %s: %w", l.program, err)
		}
	}
	var answer struct {
		Dim   int
		Error string
	}
	sent := json.NewEncoder(l.in).Encode(seq.Map(exchanges, func(x chat.Exchange) [2]string { return [2]string{x.Prompt, x.Response} }))
	line, err := l.out.ReadBytes('\n')
	if err = errors.Join(err, json.Unmarshal(line, &answer)); err == nil && answer.Error != "" {
		_ = l.stop()
		return nil, fault.Badf("%s", answer.Error)
	}
	vectors := seq.Of(len(exchanges), func(int) []float32 { return make([]float32, max(0, answer.Dim)) })
	for i := 0; i < len(vectors) && err == nil; i++ {
		err = binary.Read(l.out, binary.LittleEndian, vectors[i])
	}
	if err != nil || sent != nil {
		return nil, fmt.Errorf("%s ended without an answer (%s); the next text starts it again", localProgram, fmt.Sprint(l.stop()))
	}
	return vectors, nil
}

func (l *Local) start() (err error) {
	process := exec.Command(l.program, l.arguments...)
	process.Stderr = l.stderr
	if l.in, err = process.StdinPipe(); err != nil {
		return err
	}
	out, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	l.process, l.out = process, bufio.NewReader(out)
	return nil
}

// stop ends the program, and says how it ended. It also ends by itself when this process does.
func (l *Local) stop() error {
	process := l.process
	l.process = nil
	_, _ = l.in.Close(), process.Process.Kill()
	return process.Wait()
}

// Close ends the program, unless a request is under way. It may be called on nil.
func (l *Local) Close() {
	if l == nil {
		return
	}
	select {
	case l.turn <- struct{}{}:
		if l.process != nil {
			_ = l.stop()
		}
		<-l.turn
	default:
	}
}
