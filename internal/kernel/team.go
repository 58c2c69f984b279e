package kernel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long an idle thread polls before it sleeps. It spans the gaps
// within a training step, since waking a thread costs as much as a small product.
const patience = 100 * time.Microsecond

// soloWork is the number of multiplications below which sharing does not pay.
const soloWork = 1 << 18

// Team is a set of threads and their scratch memory. It serves one caller at a
// time, who works as its first member.
//
// Each member has a run of a job's tasks, the same from one step to the next so
// that its weights stay in its cache, and then takes from the end of the
// others' runs. Nobody waits for a member who has not begun a task, so a busy
// machine slows a team no more than it would one thread.
type Team struct {
	members []*member
	job     job
	pending atomic.Int64  // tasks of the job not yet finished
	posted  atomic.Uint64 // jobs so far
	closed  atomic.Bool
	exited  sync.WaitGroup

	// The jobs live here so that posting one allocates nothing.
	forward   forwardJob
	backward  inputJob
	packing   packJob
	narrowing narrowJob
	gradient  gradientJob
}

// job is work cut into tasks that may run in any order.
type job interface{ do(task int, s *scratch) }

type funcJob func(task int)

func (f funcJob) do(task int, _ *scratch) { f(task) }

// scratch is one member's working memory.
type scratch struct {
	product    product
	outer      outer
	start      [tilePanels * lanes]float32
	block      []float32
	transposed []float32
}

type member struct {
	tasks  atomic.Uint64 // first<<32 | end of the tasks not yet taken
	asleep atomic.Bool
	wake   chan struct{}
	_      [128]byte // others poll the fields above: keep them off scratch's lines
	scratch
}

// NewTeam returns a team of that many threads, counting the caller's. A team of
// one starts no goroutine and need not be closed.
func NewTeam(threads int) *Team {
	t := &Team{members: make([]*member, max(threads, 1))}
	for i := range t.members {
		t.members[i] = &member{wake: make(chan struct{}, 1)}
	}
	for i := 1; i < threads; i++ {
		t.exited.Go(func() { t.serve(i) })
	}
	return t
}

// Close ends the team's goroutines. Later calls run on the caller's alone.
func (t *Team) Close() {
	t.closed.Store(true)
	t.post()
	t.exited.Wait()
}

// Run calls f(0) to f(tasks-1), in parallel and in no set order, and returns
// when all have returned. f must not use the team.
func (t *Team) Run(tasks int, f func(task int)) { t.run(funcJob(f), tasks, len(t.members)) }

// threadsFor returns how many threads to cut that many multiplications for.
func (t *Team) threadsFor(work int) int { return max(1, min(len(t.members), work/soloWork)) }

func (t *Team) run(j job, tasks, threads int) {
	caller := t.members[0]
	threads = min(threads, tasks)
	if threads <= 1 {
		for task := range tasks {
			j.do(task, &caller.scratch)
		}
		return
	}
	t.job = j
	t.pending.Store(int64(tasks))
	for i, m := range t.members[:threads] {
		m.tasks.Store(uint64(i*tasks/threads)<<32 | uint64((i+1)*tasks/threads))
	}
	t.post()
	t.work(0)
	caller.await(func() bool { return t.pending.Load() == 0 })
}

func (t *Team) post() {
	t.posted.Add(1)
	for _, m := range t.members[1:] {
		m.rouse()
	}
}

func (t *Team) serve(self int) {
	for seen := uint64(0); !t.closed.Load(); {
		t.members[self].await(func() bool { return t.posted.Load() != seen })
		seen = t.posted.Load()
		t.work(self)
	}
}

// work does tasks until none is left to take. It reads t.job only while it
// holds an unfinished task, when the caller cannot have moved on.
func (t *Team) work(self int) {
	done := int64(0)
	for i := range t.members {
		owner := t.members[(self+i)%len(t.members)]
		for task, ok := owner.take(i == 0); ok; task, ok = owner.take(i == 0) {
			t.job.do(task, &t.members[self].scratch)
			done++
		}
	}
	if done > 0 && t.pending.Add(-done) == 0 && self != 0 {
		t.members[0].rouse()
	}
}

// take removes the first or the last of a member's tasks.
func (m *member) take(first bool) (task int, ok bool) {
	for {
		run := m.tasks.Load()
		lo, hi := uint32(run>>32), uint32(run)
		switch {
		case lo >= hi:
			return 0, false
		case first && m.tasks.CompareAndSwap(run, run+1<<32):
			return int(lo), true
		case !first && m.tasks.CompareAndSwap(run, run-1):
			return int(hi - 1), true
		}
	}
}

// await returns once ready holds. Whoever makes it hold must then call rouse.
func (m *member) await(ready func() bool) {
	for began := time.Now(); time.Since(began) < patience; runtime.Gosched() {
		for range 4096 {
			if ready() {
				return
			}
		}
	}
	for !ready() {
		m.asleep.Store(true)
		if !ready() {
			<-m.wake // a stale signal only costs another turn
		}
		m.asleep.Store(false)
	}
}

func (m *member) rouse() {
	if m.asleep.Load() {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}
