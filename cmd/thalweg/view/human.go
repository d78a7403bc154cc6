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
	digest   digest
}

func newHuman(stdout, stderr io.Writer) *human {
	return &human{out: stdout, errors: stderr, bars: newBars(stdout), throttle: newThrottle(5 * time.Second), digest: digest{seen: map[sort]int{}}}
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
	groups := slices.DeleteFunc(grouped(steps), func(g *group) bool { return g.Action == Cached && counts[Cached] > listAtMost })
	var shown []string
	for _, g := range groups[:min(len(groups), stepsListed)] {
		fmt.Fprintf(out, "%-7s %s", g.Action, g.Address)
		if len(g.Reasons) > 0 {
			fmt.Fprintf(out, " (%s)", strings.Join(g.Reasons, "; "))
		}
		out.WriteString("\n")
		if g.Step = g.explained(); !slices.Equal(g.Chosen, shown) { // members of a sweep mostly choose alike
			for _, line := range g.Chosen {
				fmt.Fprintf(out, "          %s\n", line)
			}
		}
		if shown = g.Chosen; g.total.Seconds >= notableSeconds || g.total.Bytes >= notableBytes {
			fmt.Fprintf(out, "          %v\n", g.total)
		}
	}
	if len(groups) > stepsListed {
		fmt.Fprintf(out, "... and %d more lines; --json lists every stage\n", len(groups)-stepsListed)
	}
	if total := forecastOf(steps); !total.isEmpty() {
		fmt.Fprintf(out, "Estimate: %v.\n", total)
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
	} else if !h.digest.admits(event) {
		if tally := h.digest.tally(event); tally != "" {
			io.WriteString(h.above(h.out), tally)
		}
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
	io.WriteString(h.out, h.digest.omissions())
	verdicts := map[bool]int{}
	for _, check := range decided(outcome) {
		if verdicts[check.Passed]++; verdicts[check.Passed] > eventsListed {
			continue
		} else if check.Passed {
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
	if max(verdicts[true], verdicts[false]) > eventsListed {
		fmt.Fprintf(h.out, "%d checks passed in all, and %d FAILED\n", verdicts[true], verdicts[false])
	}
	fmt.Fprintln(h.out, outcomeLine(outcome))
	if len(outcome.Run.Outputs) > 0 {
		fmt.Fprintln(h.out)
	}
	for _, name := range slices.Sorted(maps.Keys(outcome.Run.Outputs)) {
		text := spell(outcome.Run.Outputs[name])
		if len(text) > outputBytes {
			text = fmt.Sprintf("%.200s... (thalweg output %s prints it whole)", text, name)
		}
		fmt.Fprintf(h.out, "%s = %s\n", name, text)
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
