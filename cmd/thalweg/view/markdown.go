package view

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// MarkdownSignature is how every summary begins.
const MarkdownSignature = "<!-- thalweg -->\n"

// A table stops at these sizes, so that a summary fits in a comment on a pull request.
const (
	cellRunes  = 400
	tableBytes = 12_000
)

// Markdown sums up the plan or the apply. What needs attention comes first in each table.
func (r *Review) Markdown() []byte {
	out := bytes.NewBufferString(MarkdownSignature)
	switch {
	case r.outcome != nil:
		fmt.Fprintf(out, "### %s\n", outcomeLine(r.outcome))
	case r.planned:
		fmt.Fprintf(out, "### %s\n", planLine(countActions(r.steps)))
		if total := forecastOf(r.steps); !total.isEmpty() {
			fmt.Fprintf(out, "\nEstimate: %v.\n", total)
		}
	default:
		out.WriteString("### Nothing was planned or run.\n")
	}
	verdictTable(out, "error", slices.Concat(r.mistakes, r.unfinished))
	verdictTable(out, "check", r.checks)
	var steps, outputs, results [][]string
	for _, g := range grouped(r.steps) {
		if g.Action != Cached {
			steps = append(steps, []string{code(g.Address), string(g.Action), code(strings.Join(g.Reasons, "; ")), g.total.time(), g.total.memory()})
		}
	}
	table(out, steps, "stage", "action", "why", "time", "memory")
	if r.outcome != nil {
		values := r.outcome.Run.Outputs
		for _, name := range slices.Sorted(maps.Keys(values)) {
			outputs = append(outputs, []string{code(name), code(spell(values[name]))})
		}
	}
	table(out, outputs, "output", "value")
	for _, node := range r.results() {
		if node.Result.Summary != "" {
			results = append(results, []string{code(node.Address), duration(node.Result.Seconds), code(node.Result.Summary)})
		}
	}
	table(out, results, "stage", "time", "result")
	return out.Bytes()
}

func verdictTable(out *bytes.Buffer, title string, verdicts []verdict) {
	var rows [][]string
	for _, v := range slices.SortedStableFunc(slices.Values(verdicts), func(a, b verdict) int { return cmp.Compare(a.state, b.state) }) {
		if v.state == broke && v.at != nil {
			v.message = fmt.Sprintf("%s:%d: %s", v.at.Filename, v.at.Start.Line, v.message)
		}
		rows = append(rows, []string{code(v.address), v.state.String(), code(strings.ReplaceAll(v.message, "\n", "; "))})
	}
	table(out, rows, title, "state", "detail")
}

func table(out *bytes.Buffer, rows [][]string, heads ...string) {
	if len(rows) == 0 {
		return
	}
	start := out.Len()
	fmt.Fprintf(out, "\n| %s |\n|%s\n", strings.Join(heads, " | "), strings.Repeat("---|", len(heads)))
	for i, row := range rows {
		if out.Len()-start > tableBytes {
			fmt.Fprintf(out, "\nAnd %d more rows.\n", len(rows)-i)
			return
		}
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

// code makes text a code span in a table's cell, where it cannot become markup, a link or a mention.
func code(text string) string {
	runes := []rune(strings.TrimSpace(text))
	if len(runes) == 0 {
		return ""
	} else if len(runes) > cellRunes {
		runes = append(runes[:cellRunes], '…')
	}
	var cell strings.Builder
	ticks, longest := 0, 0
	for i, r := range runes {
		if ticks++; r != '`' {
			ticks = 0
		}
		longest = max(longest, ticks)
		switch {
		case unicode.IsControl(r) || unicode.IsSpace(r):
			cell.WriteByte(' ')
		case r == '|' && i > 0 && runes[i-1] == '\\': // renderers disagree on whether \\| ends the cell
			cell.WriteString(` \|`)
		case r == '|':
			cell.WriteString(`\|`)
		default:
			cell.WriteRune(r)
		}
	}
	fence, padding := strings.Repeat("`", longest+1), strings.Repeat(" ", min(longest, 1))
	return fence + padding + cell.String() + padding + fence
}
