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
	// The counters lie on cache lines of their own, since workers poll them.
	shares  *[MaxThreads]share
	allowed atomic.Int64
	_       [64]byte
	pending atomic.Int64
	fault   atomic.Pointer[any]
}

// share is a run of unclaimed tasks. A thread works through its own from the front, and then through the others from the back, so
// that from call to call a task finds its data in the same core's cache. Fetching it from another can take longer than the task.
type share struct {
	_ [64]byte
	// span has the first task in its upper half, and the end in its lower.
	span atomic.Int64
}

func (s *share) claim(fromFront bool) (index int, ok bool) {
	for {
		span := s.span.Load()
		switch first, end := int(span>>32), int(uint32(span)); {
		case first >= end:
			return 0, false
		case fromFront && s.span.CompareAndSwap(span, span+1<<32):
			return first, true
		case !fromFront && s.span.CompareAndSwap(span, span-1):
			return end - 1, true
		}
	}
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
	if p.shares == nil {
		p.shares = new([MaxThreads]share)
	}
	for len(p.workers) < threads-1 {
		w := &worker{wake: make(chan struct{}, 1)}
		p.workers = append(p.workers, w)
		go p.serve(w, len(p.workers))
	}
	p.task = task
	p.allowed.Store(int64(threads))
	p.pending.Store(int64(count))
	for i := range threads {
		p.shares[i].span.Store(int64(i*count/threads)<<32 | int64((i+1)*count/threads))
	}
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
	for offset := 0; ; {
		threads := int(p.allowed.Load())
		if max(thread, offset) >= threads {
			return worked
		}
		if index, ok := p.shares[(thread+offset)%threads].claim(offset == 0); ok {
			p.run(thread, index)
			worked = true
		} else {
			offset++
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
