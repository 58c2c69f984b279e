package kernel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// patience is how long an idle thread polls before it gives up. It spans the gaps
// within a training step, since waking a thread costs as much as a small product.
const patience = 100 * time.Microsecond

// soloWork is the number of multiplications below which sharing does not pay.
const soloWork = 1 << 18

// Team is a set of threads and their scratch memory. It serves one caller at a
// time, who works as its first member. The others' goroutines start when there
// is work and end soon after it, so a team need not be closed.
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
	asleep  atomic.Bool   // the caller, until the last task ends
	wake    chan struct{}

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
	tasks   atomic.Uint64 // first<<32 | end of the tasks not yet taken
	serving atomic.Bool   // a goroutine is in serve
	serve   func()        // made once, so that starting it allocates nothing
	_       [128]byte     // others poll the fields above: keep them off scratch's lines
	scratch
}

// NewTeam returns a team of that many threads, counting the caller's.
func NewTeam(threads int) *Team {
	t := &Team{members: make([]*member, max(threads, 1)), wake: make(chan struct{}, 1)}
	for i := range t.members {
		t.members[i] = &member{serve: func() { t.serve(i) }}
	}
	return t
}

// Threads returns the size of the team.
func (t *Team) Threads() int { return len(t.members) }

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
	t.posted.Add(1)
	for _, m := range t.members[1:threads] {
		if m.serving.CompareAndSwap(false, true) {
			go m.serve()
		}
	}
	t.work(0)
	t.awaitTasks()
}

func (t *Team) serve(self int) {
	m := t.members[self]
	for {
		seen := t.posted.Load()
		t.work(self)
		more := func() bool { return t.posted.Load() != seen }
		if poll(more) {
			continue
		}
		m.serving.Store(false)
		// A job posted just now may have found this member still serving.
		if !more() || !m.serving.CompareAndSwap(false, true) {
			return
		}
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
	if done > 0 && t.pending.Add(-done) == 0 && t.asleep.Load() {
		select {
		case t.wake <- struct{}{}:
		default:
		}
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

// awaitTasks returns once the others have finished the tasks that they took.
func (t *Team) awaitTasks() {
	finished := func() bool { return t.pending.Load() == 0 }
	if poll(finished) {
		return
	}
	t.asleep.Store(true)
	for !finished() {
		<-t.wake // a stale signal only costs another turn
	}
	t.asleep.Store(false)
}

// poll reports whether ready came to hold within the time of patience.
func poll(ready func() bool) bool {
	for began := time.Now(); time.Since(began) < patience; runtime.Gosched() {
		for range 4096 {
			if ready() {
				return true
			}
		}
	}
	return false
}
