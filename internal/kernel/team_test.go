package kernel

import (
	"testing"
	"time"
)

func TestRunDoesEachTaskOnce(t *testing.T) {
	for _, threads := range []int{1, 2, 5, 32} {
		team := team(t, threads)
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

// The two tasks meet, so this hangs unless a sleeping member wakes for one. The
// caller then falls asleep before the second ends, and must be woken too.
func TestSleepersWake(t *testing.T) {
	team, meet := team(t, 2), make(chan struct{})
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

func TestClosedTeamWorksAlone(t *testing.T) {
	team, sum := team(t, 4), 0
	team.Close()
	team.Run(10, func(task int) { sum += task })
	if sum != 45 {
		t.Errorf("tasks sum to %d, want 45", sum)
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
