// Package progress carries news of a long job to whoever waits for it.
package progress

import "context"

type key struct{}

// With returns a context whose jobs call show, from any goroutine, with the
// task at hand and the share of it that is done.
func With(ctx context.Context, show func(task string, done float64)) context.Context {
	return context.WithValue(ctx, key{}, show)
}

// Report says that done of a task's total steps are done, and returns the context's error.
func Report(ctx context.Context, task string, done, total int) error {
	if show, ok := ctx.Value(key{}).(func(string, float64)); ok {
		show(task, float64(done)/float64(max(1, total)))
	}
	return ctx.Err()
}
