package view

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/runtime"
)

// listAtMost is how many cached stages a plan names one by one.
const listAtMost = 20

type human struct {
	out, errors io.Writer
	// bars is nil unless the output is a terminal.
	bars     *bars
	throttle throttle
}

func newHuman(stdout, stderr io.Writer) *human {
	return &human{out: stdout, errors: stderr, bars: newBars(stdout), throttle: newThrottle(5 * time.Second)}
}

// above is where to print while bars may be showing.
func (h *human) above(out io.Writer) io.Writer {
	if h.bars.showing() && isTerminal(out) {
		return h.bars.progress
	}
	return out
}

func (h *human) Diagnostics(diags hcl.Diagnostics, files Files) {
	var text strings.Builder
	for _, diag := range diags {
		fmt.Fprintf(&text, "Error: %s\n", diag.Summary)
		if diag.Subject != nil {
			text.WriteString(quote(*diag.Subject, files))
		}
		if diag.Detail != "" {
			fmt.Fprintf(&text, "  %s\n", diag.Detail)
		}
		text.WriteString("\n")
	}
	if len(diags) > 0 {
		io.WriteString(h.above(h.errors), text.String())
	}
}

func (h *human) Note(_, message string) { fmt.Fprintln(h.out, message) }

func (h *human) Item(kind, text string, _ map[string]any) { h.Note(kind, text) }

func (h *human) Plan(steps []Step) {
	out, counts := bufio.NewWriter(h.out), countActions(steps)
	defer out.Flush()
	var shown []string
	for _, step := range steps {
		if step.Action == Cached && counts[Cached] > listAtMost {
			continue
		}
		fmt.Fprintf(out, "%-7s %s", step.Action, step.Address)
		if len(step.Reasons) > 0 {
			fmt.Fprintf(out, " (%s)", strings.Join(step.Reasons, "; "))
		}
		out.WriteString("\n")
		if !slices.Equal(step.Chosen, shown) { // members of a sweep mostly choose alike
			for _, line := range step.Chosen {
				fmt.Fprintf(out, "          %s\n", line)
			}
		}
		shown = step.Chosen
	}
	fmt.Fprintln(out, planLine(counts))
}

func planLine(counts map[Action]int) string {
	return fmt.Sprintf("Plan: %d to run, %d cached%s%s.", counts[Run], counts[Cached], ifAny(counts[Write], "to write"), ifAny(counts[Pending], "pending"))
}

func outcomeLine(outcome *runtime.Outcome) string {
	title := "Apply"
	if outcome.Interrupted {
		title = "Interrupted"
	}
	return fmt.Sprintf("%s: %d ran, %d cached, %d failed%s.", title, outcome.Ran, outcome.Cached, outcome.Failed, ifAny(outcome.Skipped, "not run"))
}

func ifAny(count int, what string) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", count, what)
}

func (h *human) Event(event runtime.Event, files Files) {
	if h.bars != nil {
		if h.bars.update(event); event.Type == runtime.Progressed || event.Type == runtime.Started {
			return
		}
	}
	if !h.throttle.allows(event) {
		return
	}
	text := string(event.Type)
	switch event.Type {
	case runtime.Failed:
		h.Diagnostics(event.Diagnostics, files)
		return
	case runtime.Progressed:
		text = h.throttle.paces[event.Address].describe(*event.Progress)
	case runtime.Logged:
		text, event.Message = event.Message, ""
	case runtime.Finished:
		text = "done in " + duration(event.Seconds)
	case runtime.Skipped:
		event.Message = "what it needs has failed"
	case runtime.Wrote:
		text, event.Message = "wrote "+event.Message, ""
	}
	if event.Message != "" {
		text += "; " + event.Message
	}
	start := ""
	if h.bars != nil && event.Type == runtime.Interrupted {
		start = "\r" // the terminal's echo of ^C has moved the cursor
	}
	fmt.Fprintf(h.above(h.out), "%s%s: %s\n", start, event.Address, text)
}

func (h *human) Outcome(outcome *runtime.Outcome, files Files) {
	h.bars.close()
	for _, check := range decided(outcome) {
		if check.Passed {
			fmt.Fprintf(h.out, "%s: passed\n", check.Address)
			continue
		}
		fmt.Fprintf(h.out, "%s: FAILED\n%s", check.Address, quote(check.Condition, files))
		for _, line := range append(check.Seen, check.Message) {
			if line != "" {
				fmt.Fprintf(h.out, "  %s\n", line)
			}
		}
	}
	fmt.Fprintln(h.out, outcomeLine(outcome))
	if len(outcome.Run.Outputs) > 0 {
		fmt.Fprintln(h.out)
		h.Outputs(outcome.Run.Outputs, "")
	}
}

func (h *human) Outputs(values map[string]any, name string) {
	if text, ok := values[name].(string); ok {
		fmt.Fprintln(h.out, text)
	} else if name != "" {
		fmt.Fprintln(h.out, spell(values[name]))
	} else {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprintf(h.out, "%s = %s\n", name, spell(values[name]))
		}
	}
}

// spell writes a value as JSON, which is also valid HCL.
func spell(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.Encode(value)
	return strings.TrimSpace(text.String())
}

func (h *human) Graph(graph []runtime.Vertex) {
	out := bufio.NewWriter(h.out)
	defer out.Flush()
	out.WriteString("digraph thalweg {\n  rankdir = LR\n")
	for _, vertex := range graph {
		shape := "ellipse"
		if vertex.IsStage {
			shape = "box"
		}
		fmt.Fprintf(out, "  %s [shape = %s]\n", strconv.Quote(vertex.Address), shape)
		for _, need := range vertex.Needs {
			fmt.Fprintf(out, "  %s -> %s\n", strconv.Quote(need), strconv.Quote(vertex.Address))
		}
	}
	out.WriteString("}\n")
}
