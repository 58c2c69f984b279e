package kernel

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestRunDoesEachTaskOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 5, 32} {
		team := NewTeam(threads)
		for round := range 300 {
			counts := make([]int, round%41)
			team.Run(len(counts), func(task int) { counts[task]++ })
			for task, n := range counts {
				if n != 1 {
					t.Fatalf("%d threads: task %d of %d ran %d times", threads, task, len(counts), n)
				}
			}
		}
	}
}

// The two tasks meet, so this hangs unless a member that left returns for one. The
// caller then falls asleep before the second ends, and must be woken too.
func TestIdleThreadsReturn(t *testing.T) {
	team, meet := NewTeam(2), make(chan struct{})
	for range 5 {
		time.Sleep(20 * patience)
		finished := false
		team.Run(2, func(task int) {
			if task == 0 {
				meet <- struct{}{}
				return
			}
			<-meet
			time.Sleep(20 * patience)
			finished = true
		})
		if !finished {
			t.Fatal("Run returned before its tasks")
		}
	}
}

func TestIdleMembersLeave(t *testing.T) {
	team := NewTeam(4)
	team.Run(10, func(int) {})
	for _, m := range team.members {
		for m.serving.Load() { // a member that stays hangs the test
			time.Sleep(patience)
		}
	}
	var sum atomic.Int64
	team.Run(10, func(task int) { sum.Add(int64(task)) })
	if sum.Load() != 45 {
		t.Errorf("after the members left, tasks sum to %d, want 45", sum.Load())
	}
}

func TestVariableCapsTheTier(t *testing.T) {
	tiers := []*tier{{name: "go"}, {name: "avx2"}}
	for name, want := range map[string]string{"": "avx2", "go": "go", "GO": "go", "avx2": "avx2", "avx512": "avx2"} {
		if got := capped(tiers, name).name; got != want {
			t.Errorf("PLURALRM_CPU=%s gives %s, want %s", name, got, want)
		}
	}
}
