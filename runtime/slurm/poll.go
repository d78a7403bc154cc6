package slurm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

const (
	// A network file system may hide a new file from other machines for a minute.
	fileLag   = 90 * time.Second
	maxStalls = 3
	linesKept = 12
)

// poll brings every job up to date. The queue is read first, so that the log of a job that has ended is whole.
func (e *Executor) poll(stopping bool) {
	queue, err := listJobs(e.arrays)
	if err != nil {
		e.logOnce("%v. The jobs go on, and so does the wait", err)
	}
	for _, j := range e.alive() {
		before := j.listing
		if err == nil {
			j.update(queue)
		}
		if j.state == "" && before.state == "PENDING" && !j.hasLog() { // Slurm keeps no record of one that never started
			j.state = "CANCELLED"
		}
		if j.state == "PENDING" && len(j.stages) > 0 && !slices.Contains([]string{"None", "Priority", "Resources", "BeginTime"}, j.reason) {
			e.logOnce("the array %s waits in the queue: %s", j.id, j.reason)
		}
		if j.state != "PENDING" || j.starts > 0 {
			e.readLog(j)
		}
		if err == nil && j.hasEnded() {
			e.conclude(j, stopping)
		}
		j.over = len(j.stages) == 0 && (j.undecided <= 0 || !j.ended.IsZero())
	}
	e.tidy()
}

func (j *job) hasLog() bool {
	_, err := os.Stat(j.file(logExtension))
	return err == nil
}

func (e *Executor) readLog(j *job) {
	for line := range bytes.Lines(j.newLines()) {
		var report runtime.Report
		if json.Unmarshal(line, &report) == nil && report.Key != "" {
			e.heed(j, report)
		} else if text := strings.TrimSpace(string(line)); text != "" && len(j.said) < linesKept {
			j.said = append(j.said, fmt.Sprintf("%.300s", text))
		}
	}
	for _, s := range j.stages {
		if s.finished {
			e.collect(j, s)
		}
	}
}

func (j *job) newLines() []byte {
	file, err := os.Open(j.file(logExtension))
	if err != nil {
		return nil // it has not started
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, j.read, 64<<20))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	j.read += int64(len(text))
	return text
}

func (e *Executor) heed(j *job, report runtime.Report) {
	if report.Type == runtime.Started {
		j.starts++
	} else if slices.Contains([]runtime.EventType{runtime.Finished, runtime.Failed, runtime.Skipped}, report.Type) && e.jobOf[report.Key] == j {
		delete(e.jobOf, report.Key)
		j.undecided--
	}
	s := j.stages[report.Key]
	if s == nil {
		return
	}
	switch report.Type {
	case runtime.Finished:
		s.finished = true
		e.collect(j, s)
		return
	case runtime.Skipped:
		delete(j.stages, s.Key)
		e.waiting = append(e.waiting, s)
		return
	case runtime.Failed:
		delete(j.stages, s.Key)
	case runtime.Started:
		s.started, report.Message = true, j.String()
	}
	e.reports = append(e.reports, report)
}

// collect reports a stage as finished, if the store has its result.
func (e *Executor) collect(j *job, s *stage) bool {
	if s.Result, _ = e.plan.Store.Arrived(s.Key); s.Result == nil {
		return false
	}
	block := runtime.BlockOf(s.Address)
	e.longest[block] = max(e.longest[block], s.Result.Seconds)
	delete(j.stages, s.Key)
	e.tell(s, runtime.Finished)
	return true
}

// conclude decides about the stages that a job has left without a verdict.
func (e *Executor) conclude(j *job, stopping bool) {
	j.ended = cmp.Or(j.ended, time.Now())
	for _, key := range j.keys {
		s := j.stages[key]
		if s == nil || e.collect(j, s) || !stopping && (s.finished || j.state == "COMPLETED") && time.Since(j.ended) < fileLag {
			continue
		}
		delete(j.stages, key)
		if e.jobOf[key] == j {
			delete(e.jobOf, key)
		}
		if stopping {
			e.tell(s, runtime.Interrupted)
		} else if err := e.giveUp(j, s); err != nil {
			e.failAll([]*stage{s}, err)
		} else {
			e.waiting = append(e.waiting, s)
		}
	}
}

// giveUp says why a stage whose job has died should not be submitted again.
func (e *Executor) giveUp(j *job, s *stage) error {
	if j.state == "CANCELLED" {
		return fmt.Errorf("%v was cancelled. The next apply goes on from its last checkpoint", j)
	} else if !s.started && j.starts > 0 { // its turn had not come
		return nil
	}
	state := e.plan.Store.Resume(s.Key)
	if sum := sha256.Sum256(state); state != nil && sum != s.checkpoint {
		s.stalls, s.checkpoint = 0, sum
	} else if j.state != "PREEMPTED" {
		s.stalls++
	}
	ending := cmp.Or(strings.ToLower(strings.ReplaceAll(j.state, "_", " ")), "gone from the queue")
	switch {
	case j.state == "OUT_OF_MEMORY" && j.starts <= 1:
		return dsl.Errorf("resources", `%v ran out of memory. Ask for more with resources { memory = "16 GB" }`, j)
	case j.state == "TIMEOUT" && j.starts <= 1 && s.stalls > 0:
		return dsl.Errorf("resources", `%v ran out of time before the stage had saved a checkpoint. Ask for more with resources { time = "12h" }`, j)
	case s.stalls >= maxStalls && !j.hasLog():
		return fmt.Errorf("%d of its jobs died, and the last, %v (%s), left no log. The nodes must be able to write to %s", s.stalls, j, ending, e.Dir)
	case s.stalls >= maxStalls:
		return fmt.Errorf("%d of its jobs died without progress. The last, %v (%s), said: %s", s.stalls, j, ending, cmp.Or(strings.Join(j.said, " | "), "nothing"))
	case state != nil:
		e.log(s.Address, "%v ended (%s); a new one resumes from its checkpoint", j, ending)
	case s.started:
		e.log(s.Address, "%v ended (%s); a new one starts it again", j, ending)
	}
	return nil
}
