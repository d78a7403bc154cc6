package host

import (
	"fmt"
	"sync/atomic"
	"time"
)

const (
	lookEvery = 250 * time.Millisecond
	// A plugin is idle while it uses less than this share of one core.
	idleShare = 0.02
)

// watchdog ends the process if a call hangs.
type watchdog struct {
	frames  atomic.Int64
	serving atomic.Bool // the plugin is waiting for the host
	stop    func()
}

func (w *watchdog) heard() { w.frames.Add(1) }

func (p *process) watch() *watchdog {
	w, stopped := &watchdog{}, make(chan struct{})
	// Most calls are over before the first look, and cost only this timer.
	timer := time.AfterFunc(lookEvery, func() { p.patrol(w, stopped) })
	w.stop = func() {
		timer.Stop()
		close(stopped)
	}
	return w
}

// patrol counts time in looks, so that none passes while the machine sleeps or the host is suspended.
func (p *process) patrol(w *watchdog, stopped <-chan struct{}) {
	var silent, quiet, usedBefore time.Duration
	for {
		frames, printed := w.frames.Load(), p.output.lastWritten()
		select {
		case <-stopped:
			return
		case <-time.After(lookEvery):
		}
		silent, quiet = silent+lookEvery, quiet+lookEvery
		if w.serving.Load() || w.frames.Load() != frames {
			silent, quiet = 0, 0
		} else if !p.output.lastWritten().Equal(printed) {
			quiet = 0
		}
		switch {
		case p.limits.silent > 0 && silent >= p.limits.silent:
			p.end(fmt.Errorf("it hung, with no answer or progress for %v (the plugin block's timeout)", p.limits.silent))
		case p.limits.idle == 0:
		case quiet == min(4*lookEvery, p.limits.idle/2).Truncate(lookEvery):
			usedBefore, _ = processorTime(p.runner.guard.Process.Pid)
		case quiet >= p.limits.idle:
			used, known := processorTime(p.runner.guard.Process.Pid)
			if quiet = 0; known && (used-usedBefore).Abs().Seconds() < idleShare*p.limits.idle.Seconds() {
				p.end(fmt.Errorf("it hung, with no answer, output or use of the processor for %v (the plugin block's idle_timeout)", p.limits.idle))
			}
		}
	}
}
