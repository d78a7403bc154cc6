package slurm

import (
	"slices"
	"time"

	"github.com/thalweg/thalweg/runtime"
)

// cancelTimeout is well above the half minute that Slurm gives a job to checkpoint.
const cancelTimeout = 2 * time.Minute

// interrupt cancels the arrays that this apply has use for, unless another living apply submitted them.
func (e *Executor) interrupt() {
	e.poll(true)
	var own []*job
	for _, a := range e.arrays {
		if slices.ContainsFunc(a.jobs, func(j *job) bool { return len(j.stages) > 0 }) && a.claim() {
			own = append(own, a.jobs...)
		}
	}
	if _, err := e.cancel(own); err != nil {
		e.log("slurm", "%v. Jobs may be left: thalweg cancel ends them", err)
	}
	for _, j := range e.alive() {
		for _, s := range j.stages {
			e.tell(s, runtime.Interrupted)
		}
		clear(j.stages)
	}
	for _, s := range e.waiting {
		e.tell(s, runtime.Interrupted)
	}
	e.waiting = nil
}

// Cancel ends every job that an apply has left in the queue, and counts them.
func (e *Executor) Cancel() (int, error) {
	if err := e.reattach(); err != nil {
		return 0, err
	}
	return e.cancel(e.alive())
}

// cancel waits for the jobs to save their checkpoints and leave.
func (e *Executor) cancel(jobs []*job) (int, error) {
	var ids []string
	isAlive := func(j *job) bool { return !j.over }
	for _, j := range jobs {
		if isAlive(j) && j.id != "" {
			ids = append(ids, j.id)
		}
	}
	cancelled := len(ids)
	if cancelled == 0 {
		return 0, nil
	} else if _, err := call("", nil, "scancel", append([]string{"--quiet"}, slices.Compact(ids)...)...); err != nil {
		return 0, err
	}
	for start := time.Now(); time.Since(start) < cancelTimeout && slices.ContainsFunc(jobs, isAlive); e.poll(true) {
		time.Sleep(max(time.Since(start)/4, 250*time.Millisecond))
	}
	return cancelled, nil
}
