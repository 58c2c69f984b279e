package embed

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
)

// A Local embeds with a model that the Python package runs, so that its recipe has
// one definition. It is safe for concurrent use.
//
// A request is a line of JSON, [[PROMPT, RESPONSE], ...]. It is answered in pieces,
// each a line of JSON and then the little-endian float32 values of the rows that it
// names. An empty request gets one piece, with the recipe. The other end is
// python/src/pluralrm/pipe.py.
type Local struct {
	turn chan struct{} // held for a request
	// command, unless nil, makes the program to start at the first request, and again after it has failed.
	command func() *exec.Cmd
	process *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
}

// A piece is a part of an answer.
type piece struct {
	// Rows are places in the request. Tokens and Shortened are parallel to them.
	Rows, Tokens []int
	Shortened    []bool
	Dim          int
	// Metadata is the recipe, and Maker all that a vector depends on but its text.
	Metadata map[string]string
	Maker    string
	Error    string

	values []float32
}

const localProgram = "pluralrm-embed"

// NewLocal finds the program, beside this one or else on PATH. Flags are its own.
// It starts when there is text, so a caller that brings embeddings never loads a model.
func NewLocal(flags []string, stderr io.Writer) (*Local, error) {
	self, _ := os.Executable() // without it PATH is left
	for _, candidate := range []string{filepath.Join(filepath.Dir(self), localProgram), localProgram} {
		if program, err := exec.LookPath(candidate); err == nil {
			return &Local{turn: make(chan struct{}, 1), command: func() *exec.Cmd {
				process := exec.Command(program, append([]string{"--pipe"}, flags...)...)
				process.Stderr = stderr
				return process
			}}, nil
		}
	}
	return nil, fault.Badf("this model's text is embedded by %s, which is not on PATH: install pluralrm's Python package", localProgram)
}

// Connect returns a Local whose other end is running already.
func Connect(requests io.Writer, answers io.Reader) *Local {
	return &Local{turn: make(chan struct{}, 1), in: requests, out: bufio.NewReader(answers)}
}

// localText is what stands for an exchange in a request, and in a cache's key.
func localText(x chat.Exchange) string {
	text, _ := json.Marshal([]string{x.Prompt, x.Response}) // strings always encode
	return string(text)
}

// describe returns the piece that has the recipe.
func (l *Local) describe(ctx context.Context) (about piece, err error) {
	err = l.ask(ctx, nil, func(p piece) error {
		about = p
		return nil
	})
	return about, err
}

// embed is Client.embed, for texts of localText.
func (l *Local) embed(ctx context.Context, texts []string, done func(text int, r Result) error) error {
	if len(texts) == 0 {
		return nil
	}
	return l.ask(ctx, texts, func(p piece) error {
		for i, row := range p.Rows {
			if err := done(row, Result{Vector: p.values[i*p.Dim:][:p.Dim], Tokens: p.Tokens[i], Shortened: p.Shortened[i]}); err != nil {
				return err
			}
		}
		return nil
	})
}

// ask passes each piece of the answer to take. A request that is given up on is
// still read to its end, so that the next gets its own answer.
func (l *Local) ask(ctx context.Context, texts []string, take func(piece) error) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	pieces, ended := make(chan piece), make(chan error, 1)
	go func() {
		err := l.exchange(texts, func(p piece) {
			select {
			case pieces <- p:
			case <-ctx.Done():
			}
		})
		<-l.turn
		ended <- err
	}()
	for {
		select {
		case p := <-pieces:
			if err := take(p); err != nil {
				return err
			}
		case err := <-ended:
			return cmp.Or(ctx.Err(), err)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Local) exchange(texts []string, send func(piece)) error {
	if err := l.start(); err != nil {
		return fmt.Errorf("cannot start %s: %w", localProgram, err)
	}
	_, _ = io.WriteString(l.in, "["+strings.Join(texts, ",")+"]\n") // if it has ended, reading says so
	for left := len(texts); ; {
		var p piece
		line, err := l.out.ReadBytes('\n')
		if err = cmp.Or(err, json.Unmarshal(line, &p)); err == nil {
			p.values = make([]float32, len(p.Rows)*p.Dim)
			err = binary.Read(l.out, binary.LittleEndian, p.values)
		}
		if err != nil {
			return fmt.Errorf("%s ended without an answer: %w", localProgram, cmp.Or(l.stop(), err))
		} else if p.Error != "" {
			_ = l.stop()
			return fault.Badf("%s", p.Error)
		}
		send(p)
		if left -= len(p.Rows); left <= 0 {
			return nil
		}
	}
}

func (l *Local) start() (err error) {
	if l.process != nil || l.command == nil {
		return nil
	}
	process := l.command()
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
	if l.process = nil; process == nil {
		return nil
	}
	_ = process.Process.Kill() // it may have ended
	return process.Wait()
}

// Close ends the program, unless a request is under way. It may be called on nil.
func (l *Local) Close() {
	if l == nil {
		return
	}
	select {
	case l.turn <- struct{}{}:
		_ = l.stop()
		<-l.turn
	default:
	}
}
