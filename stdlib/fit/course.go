package fit

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/plugins"
)

// Course runs jobs one after another under one checkpoint. A resumed stage asks for the same jobs again, and those that had finished answer at once.
type Course struct {
	plugins.Host
	record
	asked int
}

type record struct {
	// Finished has an outcome without parameters for a job that failed.
	Finished []*Outcome
	// Running is the checkpoint of the job after those.
	Running []byte
}

// NewCourse starts from the host's checkpoint, if it has one.
func NewCourse(host plugins.Host) *Course {
	c := &Course{Host: host}
	if gob.NewDecoder(bytes.NewReader(host.Resume())).Decode(&c.record) != nil {
		c.record = record{}
	}
	return c
}

// Checkpoint implements plugins.Host for the job in hand.
func (c *Course) Checkpoint(state []byte) error {
	c.Running = state
	return save(c.Host, &c.record)
}

// Resume implements plugins.Host for the job in hand.
func (c *Course) Resume() []byte { return c.Running }

// Train is Job.Train for the next job.
func (c *Course) Train(ctx context.Context, job Job, parameters []float64) (*Outcome, error) {
	if c.asked++; c.asked <= len(c.Finished) {
		if outcome := c.Finished[c.asked-1]; outcome.Parameters == nil {
			return nil, errors.New(outcome.Stopped)
		}
		return c.Finished[c.asked-1], nil
	}
	if c.asked > 1 {
		if err := c.Checkpoint(c.Running); err != nil {
			return nil, err
		}
	}
	job.Host = c
	outcome, err := job.Train(ctx, parameters)
	if err != nil && ctx.Err() == nil {
		outcome = &Outcome{Stopped: err.Error()}
	}
	if outcome != nil {
		c.Finished, c.Running = append(c.Finished, outcome), nil
	}
	return outcome, err
}

// Then is the outcome of a later job, with the steps and the history of this one before its own.
func (o *Outcome) Then(later *Outcome) *Outcome {
	joined := *later
	joined.Steps, joined.Kept = o.Steps+later.Steps, o.Steps+later.Kept
	joined.Logged, joined.History = slices.Clone(o.Logged), slices.Clone(o.History)
	for i, step := range later.Logged {
		if step > 0 || o.Logged == nil {
			joined.Logged, joined.History = append(joined.Logged, float64(o.Steps)+step), append(joined.History, later.History[i])
		}
	}
	return &joined
}
