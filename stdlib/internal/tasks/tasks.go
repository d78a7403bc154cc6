// Package tasks shares long tasks among threads. Unlike a compute.Pool it sleeps while it waits.
package tasks

import (
	"sync"
	"sync/atomic"
)

// Share runs numbered tasks on up to that many threads, the caller's being thread 0. It starts none
// after one has failed, and gives the error of the lowest that did. A panic is handed to the caller.
func Share(threads, count int, task func(thread, index int) error) (err error) {
	var next atomic.Int64
	var failing sync.Mutex
	failed := count
	work := func(thread int) {
		for index := int(next.Add(1)) - 1; index < count; index = int(next.Add(1)) - 1 {
			if failure := task(thread, index); failure != nil {
				next.Store(int64(count))
				failing.Lock()
				if index < failed {
					failed, err = index, failure
				}
				failing.Unlock()
			}
		}
	}
	var others sync.WaitGroup
	var fault atomic.Pointer[any]
	for thread := 1; thread < min(threads, count); thread++ {
		others.Go(func() {
			defer func() {
				if value := recover(); value != nil {
					fault.Store(&value)
				}
			}()
			work(thread)
		})
	}
	work(0)
	if others.Wait(); fault.Load() != nil {
		panic(*fault.Load())
	}
	return err
}
