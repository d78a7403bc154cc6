package runtime

import (
	"context"
	"errors"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime/store"
)

// Executor has other processes run stages, each from an Order.
type Executor interface {
	// Submit queues stages whose inputs all have results.
	Submit(plan *Plan, stages []*Node)
	// Await gives what has happened since the last call, once anything has. Each stage ends in one report that it
	// has finished, when its Result is set, or failed, or was interrupted, as all are when the context ends.
	Await(ctx context.Context) []Report
}

// Report is an event in another process. One without a key is about no stage.
type Report struct {
	Event
	Key string `json:"key,omitempty"`
	// Mistakes are the causes of a failure. Damage says instead that planning again will mend it.
	Mistakes []*dsl.Error `json:"mistakes,omitempty"`
	Damage   bool         `json:"damage,omitempty"`
}

func verdictOn(node *Node, err error) Report {
	if err == nil {
		return Report{Event: Event{Type: Finished, Address: node.Address}, Key: node.Key}
	}
	return Failure(node, err)
}

// Failure reports a stage's error.
func Failure(node *Node, err error) Report {
	return Report{Event{Type: Failed, Address: node.Address, Message: err.Error()}, node.Key, dsl.Mistakes(err), errors.Is(err, store.ErrDamaged)}
}

func (r Report) scrubbed(secrets *dsl.Secrets) Report {
	if r.Message = secrets.Scrub(r.Message); r.Progress != nil {
		r.Phase = secrets.Scrub(r.Phase)
	}
	for _, mistake := range r.Mistakes {
		mistake.Name, mistake.Message = secrets.Scrub(mistake.Name), secrets.Scrub(mistake.Message)
	}
	return r
}

// damage is store.ErrDamaged in another process's words.
type damage string

func (d damage) Error() string { return string(d) }

func (damage) Unwrap() error { return store.ErrDamaged }

func (r Report) err() error {
	if r.Damage {
		return damage(r.Message)
	}
	errs := make([]error, len(r.Mistakes))
	for i, mistake := range r.Mistakes {
		errs[i] = mistake
	}
	return errors.Join(errs...)
}

// delegate is run, with an executor.
func (s *scheduler) delegate(ctx context.Context, executor Executor) (changed bool) {
	away := map[string]*task{}
	for {
		var stages []*Node
		for ctx.Err() == nil && len(s.ready) > 0 {
			if t := s.next(); t != nil {
				away[t.nodes[0].Key], stages = t, append(stages, t.nodes[0])
			}
		}
		if len(away) == 0 {
			return changed
		}
		executor.Submit(s.plan, stages)
		for _, report := range executor.Await(ctx) {
			t := away[report.Key]
			if t != nil {
				report.Address, t.computed = t.nodes[0].Address, t.computed || report.Type == Started
			}
			switch report.Type {
			case Finished:
				for _, twin := range t.nodes {
					twin.Result = t.nodes[0].Result
				}
			case Failed:
				t.err = report.err()
			case Interrupted:
				t.err = ctx.Err()
			default:
				s.emit(report.Event)
				continue
			}
			if delete(away, report.Key); t.computed || report.Type != Interrupted {
				changed = s.settle(ctx, t) || changed
			}
		}
	}
}
