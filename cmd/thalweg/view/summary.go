package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// These keep the plan or the apply of a large sweep short enough to read.
const (
	membersListed  = 10
	stepsListed    = 100
	eventsListed   = 50
	failuresListed = 5
	barsShown      = 20
	outputBytes    = 20_000
	// A stage that takes this long, or needs this much, is worth a line of its own.
	notableSeconds = 10
	notableBytes   = 100e6
	tallyEvery     = 5 * time.Second
)

// group is one step, or the like instances of a block.
type group struct {
	Step
	count int
	total forecast
}

// grouped folds the instances of a large block that have the same action and reasons, and those beyond the first few that do not.
func grouped(steps []Step) (groups []*group) {
	type kind struct {
		block   string
		action  Action
		reasons string
	}
	kinds, sizes, listed, folded := make([]kind, len(steps)), map[kind]int{}, map[kind]int{}, map[kind]*group{}
	for i, step := range steps {
		kinds[i] = kind{runtime.BlockOf(step.Address), step.Action, strings.Join(step.Reasons, "; ")}
		sizes[kinds[i]]++
	}
	for i, step := range steps {
		k := kinds[i]
		if rest := (kind{k.block, k.action, "for other reasons"}); sizes[k] <= membersListed && listed[rest] < 2*membersListed {
			listed[rest]++
			k = kind{block: step.Address}
		} else if sizes[k] <= membersListed {
			k, step.Reasons = rest, []string{rest.reasons}
		}
		if folded[k] == nil {
			folded[k] = &group{Step: step}
			groups = append(groups, folded[k])
		}
		g := folded[k]
		g.total.add(step)
		if g.count++; g.count > 1 {
			g.Address = k.block
		}
	}
	for _, g := range groups {
		if g.count > 1 {
			g.Reasons = append([]string{fmt.Sprint(g.count, " instances")}, g.Reasons...)
		}
	}
	return groups
}

// forecast sums up the estimates of some steps.
type forecast struct {
	// Seconds is the sum over the Known stages, and Bytes the greatest of all.
	Seconds float64 `json:"seconds"`
	Known   int     `json:"known"`
	Unknown int     `json:"unknown"`
	Bytes   float64 `json:"bytes"`
}

func forecastOf(steps []Step) (total forecast) {
	for _, step := range steps {
		total.add(step)
	}
	return total
}

func (f *forecast) add(step Step) {
	if step.Seconds > 0 {
		f.Known++
	} else if step.Action == Run || step.Action == Pending {
		f.Unknown++
	}
	f.Seconds, f.Bytes = f.Seconds+step.Seconds, max(f.Bytes, step.Bytes)
}

func (f forecast) isEmpty() bool { return f.Known+f.Unknown == 0 }

func (f forecast) time() string {
	switch {
	case f.Known == 0:
		return "unknown"
	case f.Unknown > 0:
		return fmt.Sprintf("about %s for %d of %d stages, unknown for the rest", duration(f.Seconds), f.Known, f.Known+f.Unknown)
	case f.Known > 1:
		return "about " + duration(f.Seconds) + " in all"
	}
	return "about " + duration(f.Seconds)
}

func (f forecast) memory() string {
	if f.Bytes == 0 {
		return "unknown"
	}
	return "at least " + solution.Bytes(max(f.Bytes, 1e6))
}

func (f forecast) String() string { return "time " + f.time() + "; memory " + f.memory() }

// digest lets the first events of each sort through, and counts the rest.
type digest struct {
	seen map[sort]int
	// sorts has those of which some were held back, in order.
	sorts   []sort
	tallied time.Time
}

type sort struct {
	kind           runtime.EventType
	block, message string
}

// admits reports whether an event gets a line.
func (d *digest) admits(event runtime.Event) bool {
	s, most := sort{kind: event.Type}, eventsListed
	switch event.Type {
	case runtime.Failed:
		if d.seen[s]++; d.seen[s] <= eventsListed*failuresListed {
			s.block, most = runtime.BlockOf(event.Address), failuresListed
		} else {
			s.block, most = "other blocks", 0
		}
	case runtime.Logged:
		s.block, s.message, most = runtime.BlockOf(event.Address), event.Message, membersListed
	case runtime.Progressed: // of hundreds of jobs, a few in each period
		s.message, most = time.Now().Truncate(tallyEvery).String(), membersListed
	}
	if d.seen[s]++; d.seen[s] == most+1 {
		d.sorts = append(d.sorts, s)
	}
	return d.seen[s] <= most || event.Type == runtime.Finished && event.Seconds >= notableSeconds
}

// tally now and then takes the place of the lines of stages that have finished.
func (d *digest) tally(event runtime.Event) string {
	if event.Type != runtime.Finished || time.Since(d.tallied) < tallyEvery {
		return ""
	}
	d.tallied = time.Now()
	return fmt.Sprintf("... %d stages done, %d to go\n", d.seen[sort{kind: runtime.Finished}], event.Left)
}

// omissions says what was held back that the outcome's own counts do not.
func (d *digest) omissions() (text string) {
	for _, s := range d.sorts[:min(len(d.sorts), eventsListed)] {
		switch s.kind {
		case runtime.Failed:
			text += fmt.Sprintf("%s: %d failed in all; --json shows each\n", s.block, d.seen[s])
		case runtime.Logged:
			text += fmt.Sprintf("%s: %d times in all: %s\n", s.block, d.seen[s], s.message)
		case runtime.Wrote:
			text += fmt.Sprintf("%d files were written in all\n", d.seen[s])
		}
	}
	return text
}
