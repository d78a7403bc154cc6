package compute

import (
	"runtime"
	"sync/atomic"
	"time"
)

// spinFor is how long an idle worker stays awake. Waking a thread takes longer than a small training step.
const spinFor = 300 * time.Microsecond

// Pool shares numbered tasks among threads that stay alive between calls. One goroutine at a time may use it.
type Pool struct {
	threads func() int
	workers []*worker
	task    func(thread, index int)
	count   int
	// The counters lie on cache lines of their own, since workers poll them.
	_         [64]byte
	unclaimed atomic.Int64
	allowed   atomic.Int64
	_         [64]byte
	pending   atomic.Int64
	fault     atomic.Pointer[any]
}

type worker struct {
	asleep atomic.Bool
	wake   chan struct{}
}

// NewPool makes a pool that asks, at each call, how many threads it may use. Close it when done.
func NewPool(threads func() int) *Pool { return &Pool{threads: threads} }

// Close ends the workers.
func (p *Pool) Close() {
	for _, w := range p.workers {
		close(w.wake)
	}
	p.workers = nil
}

// MaxThreads bounds the thread numbers that tasks are given.
const MaxThreads = 256

// Do calls task for each index below count, and returns when all are done. Tasks
// that run at once have different thread numbers; which task gets which is not defined.
func (p *Pool) Do(count int, task func(thread, index int)) {
	threads := min(p.threads(), count, MaxThreads)
	if threads <= 1 {
		for i := range count {
			task(0, i)
		}
		return
	}
	for len(p.workers) < threads-1 {
		w := &worker{wake: make(chan struct{}, 1)}
		p.workers = append(p.workers, w)
		go p.serve(w, len(p.workers))
	}
	p.task, p.count = task, count
	p.allowed.Store(int64(threads))
	p.pending.Store(int64(count))
	p.unclaimed.Store(int64(count))
	for _, w := range p.workers[:threads-1] {
		if w.asleep.Load() && w.asleep.Swap(false) {
			w.wake <- struct{}{}
		}
	}
	p.work(0)
	for polls := 1; p.pending.Load() > 0; polls++ {
		if polls%(1<<16) == 0 {
			runtime.Gosched() // the worker that holds the last task may need this processor
		}
	}
	if fault := p.fault.Swap(nil); fault != nil {
		panic(*fault)
	}
}

// work runs tasks until none is left, and reports whether it ran any.
func (p *Pool) work(thread int) (worked bool) {
	for {
		left := p.unclaimed.Load()
		if left == 0 || int64(thread) >= p.allowed.Load() {
			return worked
		}
		if p.unclaimed.CompareAndSwap(left, left-1) {
			p.run(thread, p.count-int(left))
			worked = true
		}
	}
}

// run hands a task's panic to the caller of Do, where the stage's own recovery sees it.
func (p *Pool) run(thread, index int) {
	defer func() {
		if fault := recover(); fault != nil {
			p.fault.Store(new(fault))
		}
		p.pending.Add(-1)
	}()
	p.task(thread, index)
}

func (p *Pool) serve(w *worker, thread int) {
	for open := true; open; _, open = <-w.wake {
		for idleSince := time.Now(); time.Since(idleSince) < spinFor; {
			if p.work(thread) {
				idleSince = time.Now()
			}
		}
		w.asleep.Store(true)
	}
}
