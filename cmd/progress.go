package cmd

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"pluralrm/internal/progress"
)

// patience is how long a job runs before it shows its progress.
const patience = 2 * time.Second

// watched runs a job and shows its progress on stderr: on one line of a
// terminal, which is cleared at the end, and otherwise a line now and then.
func watched[T any](c *cobra.Command, job func(context.Context) (T, error)) (T, error) {
	w := c.ErrOrStderr()
	_, terminal := terminalColumns(w)
	terminal = terminal || supervised()
	var mutex sync.Mutex
	next, drawn := time.Now().Add(patience), false
	result, err := job(progress.With(c.Context(), func(task string, done float64) {
		mutex.Lock()
		defer mutex.Unlock()
		switch now := time.Now(); {
		case now.Before(next):
		case terminal:
			next, drawn = now.Add(time.Second/10), true
			fmt.Fprintf(w, "\r\x1b[K%s, %.0f%%", task, 100*done)
		default:
			next = now.Add(5 * patience)
			fmt.Fprintf(w, "%s, %.0f%%\n", task, 100*done)
		}
	}))
	if drawn {
		fmt.Fprint(w, "\r\x1b[K")
	}
	return result, err
}
