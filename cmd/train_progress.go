package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/internal/table"
	"pluralrm/model"
	"pluralrm/train"
)

// A trainWatcher shows a run's progress on stderr and logs its epochs.
type trainWatcher struct {
	stderr   io.Writer
	width    int
	terminal bool
	shown    time.Time
	heldOut  *float64

	logPath string
	log     *os.File // opened at the first epoch, so that a refused run leaves an earlier log alone
	err     error
}

func newTrainWatcher(c *cobra.Command, logPath string) *trainWatcher {
	w := &trainWatcher{stderr: c.ErrOrStderr(), logPath: logPath, shown: time.Now()}
	w.width, w.terminal = terminalColumns(w.stderr)
	w.terminal = w.terminal || supervised()
	return w
}

// stageNames says what each stage of a run trains.
var stageNames = map[string]string{"pooled": "mean and variance", "groups": "groups", "people": "annotators"}

type logLine struct {
	model.Epoch
	Seconds       float64 `json:"seconds"`
	RowsPerSecond float64 `json:"rows_per_second"`
}

func (w *trainWatcher) show(p train.Progress) {
	if p.Done == 1 {
		w.heldOut = p.HeldOutLoss
		w.record(p)
	}
	every := 10 * time.Second
	if w.terminal {
		every = time.Second / 10
	}
	if time.Since(w.shown) < every {
		return
	}
	w.shown = time.Now()
	done := float64(p.Epoch.Epoch-1) + p.Done
	left := time.Duration(float64(p.Elapsed) / p.Done * (float64(p.Epochs*(1+p.Stages)) - done)).Round(time.Second)
	line := fmt.Sprintf("%s, ensemble %d, epoch %d/%d, loss %.4f", stageNames[p.Stage], p.Ensemble, p.Epoch.Epoch, p.Epochs, p.Loss)
	if w.heldOut != nil && p.Epoch.Epoch > 1 {
		line += fmt.Sprintf(", held-out loss %.4f", *w.heldOut)
	}
	line += fmt.Sprintf(", about %s left", left)
	if !w.terminal {
		fmt.Fprintln(w.stderr, line)
		return
	}
	const cells = 12
	filled := min(cells, int(cells*done/float64(p.Epochs)))
	line = strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " " + line
	if w.width > 1 {
		line = table.Cut(line, w.width-1)
	}
	fmt.Fprint(w.stderr, "\r\x1b[K", line)
}

func (w *trainWatcher) record(p train.Progress) {
	if w.logPath == "" || w.err != nil {
		return
	}
	if w.log == nil {
		if w.log, w.err = os.Create(w.logPath); w.err != nil {
			return
		}
	}
	seconds := max(p.Elapsed, time.Microsecond).Seconds()
	w.err = printJSON(w.log, logLine{p.Epoch, seconds, float64(p.Rows) / seconds})
}

func (w *trainWatcher) close() error {
	if w.terminal {
		fmt.Fprint(w.stderr, "\r\x1b[K")
	}
	if w.log == nil {
		return w.err
	}
	return errors.Join(w.err, w.log.Close())
}
