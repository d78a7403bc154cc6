// Package slurm runs stages as jobs on a Slurm cluster that shares a file system with this process.
// The store says which stages are done, and the queue only which jobs are alive.
package slurm

import (
	"context"
	"fmt"
	"time"

	"github.com/thalweg/thalweg/runtime"
)

// Config says where and how jobs are submitted.
type Config struct {
	// Dir holds a folder for each job array.
	Dir string
	// Command is what a job runs, with its array's folder added. It calls Work.
	Command []string
	// Options go to sbatch, before those that a stage's resources give.
	Options []string
	// MaxJobs is the most jobs in the queue at once.
	MaxJobs int
	// Pack is about how long the small stages of one job may take together.
	Pack time.Duration
}

// Executor implements runtime.Executor.
type Executor struct {
	Config
	plan      *runtime.Plan
	estimates map[string]runtime.Estimate
	// longest has the most seconds that an instance of each block has taken in this apply.
	longest map[string]float64
	waiting []*stage
	arrays  []*array
	// jobOf has the job that each key was last given to, by this process or another.
	jobOf     map[string]*job
	arraySize int
	began     time.Time
	reports   []runtime.Report
	said      map[string]bool
}

// stage is one that has been submitted, and has had no verdict.
type stage struct {
	*runtime.Node
	// started and finished are what its present job has said of it.
	started, finished bool
	// stalls counts the jobs in a row that died without a new checkpoint.
	stalls     int
	checkpoint [32]byte
}

// New makes an executor, if Slurm's programs are here.
func New(config Config) (*Executor, error) {
	return &Executor{Config: config, longest: map[string]float64{}, jobOf: map[string]*job{}, said: map[string]bool{}}, findPrograms()
}

// Submit implements runtime.Executor.
func (e *Executor) Submit(plan *runtime.Plan, nodes []*runtime.Node) {
	if e.plan != plan {
		e.plan, e.estimates = plan, plan.Estimates()
	}
	for _, node := range nodes {
		e.waiting = append(e.waiting, &stage{Node: node})
	}
}

// Await implements runtime.Executor.
func (e *Executor) Await(ctx context.Context) (reports []runtime.Report) {
	for len(e.reports) == 0 {
		if ctx.Err() != nil {
			e.interrupt()
		} else if err := e.connect(); err != nil {
			e.failAll(e.waiting, err)
			e.waiting = nil
		} else if e.launch(); len(e.reports) == 0 {
			e.pause(ctx)
			e.poll(false)
		}
	}
	reports, e.reports = e.reports, nil
	return reports
}

// pause lets a long apply ask the controller seldom.
func (e *Executor) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(min(max(time.Since(e.began)/20, 250*time.Millisecond), 15*time.Second)):
	}
}

// connect, the first time that it succeeds, learns the cluster's limits and takes up the jobs of other applies.
func (e *Executor) connect() (err error) {
	if !e.began.IsZero() {
		return nil
	}
	if e.arraySize, err = maxArraySize(); err == nil {
		err = e.reattach()
	}
	if err == nil {
		e.began = time.Now()
	}
	return err
}

// Close lets go of the jobs that are still in the queue.
func (e *Executor) Close() {
	for _, a := range e.arrays {
		a.owner.Unlock()
	}
}

func (e *Executor) log(address, format string, args ...any) {
	e.reports = append(e.reports, runtime.Report{Event: runtime.Event{Type: runtime.Logged, Address: address, Message: fmt.Sprintf(format, args...)}})
}

// logOnce is for what stays true from one look at the queue to the next.
func (e *Executor) logOnce(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !e.said[message] {
		e.said[message] = true
		e.log("slurm", "%s", message)
	}
}

func (e *Executor) tell(s *stage, what runtime.EventType) {
	e.reports = append(e.reports, runtime.Report{Event: runtime.Event{Type: what}, Key: s.Key})
}

func (e *Executor) failAll(stages []*stage, err error) {
	for _, s := range stages {
		e.reports = append(e.reports, runtime.Failure(s.Node, err))
	}
}

func count(n int, what string) string {
	if n != 1 {
		what += "s"
	}
	return fmt.Sprint(n, " ", what)
}
