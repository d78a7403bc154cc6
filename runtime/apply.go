package runtime

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// EventType says what happened to a stage.
type EventType string

// The events of an apply.
const (
	Started     EventType = "started"
	Progressed  EventType = "progress"
	Logged      EventType = "log"
	Finished    EventType = "finished"
	Failed      EventType = "failed"
	Skipped     EventType = "skipped" // an input failed
	Interrupted EventType = "interrupted"
	Wrote       EventType = "wrote"
)

// Event is one thing that happened during an apply.
type Event struct {
	Type    EventType `json:"type"`
	Address string    `json:"address"`
	Message string    `json:"message,omitempty"`
	Seconds float64   `json:"seconds,omitempty"`
	*plugins.Progress
	// Left counts the stages known to be still to run, when one has finished.
	Left int `json:"-"`
	// Diagnostics locate a failure in the spec.
	Diagnostics hcl.Diagnostics `json:"-"`
}

// Outcome is what an apply came to.
type Outcome struct {
	// Plan is the spec as evaluated against the final results.
	Plan *Plan
	Run  *store.Run
	// The counts are of stages.
	Ran, Cached, Failed, Skipped int
	Interrupted                  bool
}

// application is the state that one apply keeps from round to round.
type application struct {
	cores    int
	observer func(Event)
	mu       sync.Mutex
	ran      map[string]bool // by address
	failed   map[string]bool
	// repaired lists the damage that each stage has found, so that a disk that keeps failing ends the apply.
	repaired map[string]bool
	// grace is how long a failure waits for the context to end. The signal that stops a job may reach its plugins first.
	grace time.Duration
}

func (a *application) emit(event Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.observer(event)
}

// Apply runs the plan on the given number of cores, and records the run. The
// observer is never called twice at once. Settings may use the values of earlier
// stages, so it plans again after each round until there is nothing left to do.
func (p *Plan) Apply(ctx context.Context, cores int, observer func(Event)) (*Outcome, hcl.Diagnostics) {
	a := &application{cores: cores, observer: observer, ran: map[string]bool{}, failed: map[string]bool{}, repaired: map[string]bool{}}
	p.failed = a.failed
	release, err := p.Store.Use(ctx, func() { a.emit(Event{Type: Logged, Address: "store", Message: "waiting for gc or verify to finish"}) })
	if err != nil {
		return &Outcome{Plan: p, Run: &store.Run{}, Interrupted: ctx.Err() != nil},
			hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot use the store", Detail: err.Error()}}
	}
	defer release()
	var diags hcl.Diagnostics
	if slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Result != nil && !p.Store.Lists(n.Key) }) { // removed since it was planned
		p, diags = p.Project.Plan()
	}
	run := &store.Run{}
	for again := !diags.HasErrors(); again; {
		if again = a.round(ctx, p); again {
			p, diags = p.Project.Plan()
			again = !diags.HasErrors() && ctx.Err() == nil
		}
		if !again { // outputs read results too
			if run, err = p.Record(); a.mends("output", err) && !diags.HasErrors() && ctx.Err() == nil {
				p, diags = p.Project.Plan()
				again = true
			}
		}
	}
	outcome := &Outcome{Plan: p, Run: run, Interrupted: ctx.Err() != nil}
	for node, err := range p.unavailable {
		outcome.Failed++
		a.fail(node, err)
	}
	for _, node := range p.Nodes {
		switch {
		case !node.Wanted || !node.IsStage():
		case a.failed[node.Address]:
			outcome.Failed++
		case a.ran[node.Address]:
			outcome.Ran++
		case node.Result != nil:
			outcome.Cached++
		default:
			if outcome.Skipped++; !outcome.Interrupted && !diags.HasErrors() {
				a.emit(Event{Type: Skipped, Address: node.Address})
			}
		}
	}
	for _, pending := range p.Pending {
		if p.Wants(pending.Address) && !a.failed[pending.Address] && !diags.HasErrors() {
			if outcome.Skipped++; !outcome.Interrupted {
				a.emit(Event{Type: Skipped, Address: pending.Address})
			}
		}
	}
	if err != nil {
		diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Cannot give an output", Detail: err.Error()})
	}
	if err := p.Store.Record(run); err != nil {
		diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Cannot record the run", Detail: err.Error()})
	}
	return outcome, diags
}

// round runs what the plan can, delivers files, and reports whether planning again may find more to do.
func (a *application) round(ctx context.Context, plan *Plan) (changed bool) {
	failures := len(a.failed)
	changed = newScheduler(a, plan).run(ctx) || len(a.failed) > failures
	for _, node := range plan.Nodes {
		if a.failed[node.Address] {
			continue
		}
		if wrote, err := plan.deliver(node); err != nil {
			changed = a.fail(node, err) || changed
		} else if wrote {
			a.emit(Event{Type: Wrote, Address: node.Address, Message: node.Destination})
		}
	}
	return changed
}

// mends reports whether the error is a damaged result, which planning again will have computed anew.
func (a *application) mends(address string, err error) bool {
	if !errors.Is(err, store.ErrDamaged) || a.repaired[address+err.Error()] {
		return false
	}
	a.repaired[address+err.Error()] = true
	a.emit(Event{Type: Logged, Address: address, Message: err.Error() + "; it will be computed again"})
	return true
}

// fail reports a stage's error, unless planning again will mend it.
func (a *application) fail(node *Node, err error) (retry bool) {
	if a.mends(node.Address, err) {
		return true
	}
	a.failed[node.Address] = true
	diags := node.Locate(err)
	for _, diag := range diags {
		diag.Summary = node.Address + " failed"
	}
	a.emit(Event{Type: Failed, Address: node.Address, Message: err.Error(), Diagnostics: diags})
	return false
}
