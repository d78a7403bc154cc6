package view

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/runtime"
)

// Review is a view that also remembers what it showed, to write it up as Markdown or JUnit XML.
type Review struct {
	View
	planned bool
	steps   []Step
	outcome *runtime.Outcome
	// mistakes are errors that belong to no stage.
	mistakes []verdict
	// unfinished are the stages that failed or were skipped.
	unfinished []verdict
	checks     []verdict
}

type state int

// The states, worst first.
const (
	broke state = iota
	failed
	notRun
	passed
)

func (s state) String() string { return [...]string{"error", "FAILED", "not run", "passed"}[s] }

type verdict struct {
	address string
	state   state
	message string
	// at is nil if it has no place in the spec.
	at *hcl.Range
}

// Diagnostics implements View.
func (r *Review) Diagnostics(diags hcl.Diagnostics, files Files) {
	r.View.Diagnostics(diags, files)
	for _, diag := range diags {
		r.mistakes = append(r.mistakes, verdict{diag.Summary, broke, diag.Detail, diag.Subject})
	}
}

// Plan implements View.
func (r *Review) Plan(steps []Step) {
	r.View.Plan(steps)
	r.planned, r.steps = true, steps
}

// Event implements View.
func (r *Review) Event(event runtime.Event, files Files) {
	r.View.Event(event, files)
	switch event.Type {
	case runtime.Failed:
		r.unfinished = append(r.unfinished, verdict{event.Address, broke, event.Message, nil})
	case runtime.Skipped:
		r.unfinished = append(r.unfinished, verdict{event.Address, notRun, "what it needs has failed", nil})
	}
}

// Outcome implements View.
func (r *Review) Outcome(outcome *runtime.Outcome, files Files) {
	r.View.Outcome(outcome, files)
	if r.outcome = outcome; outcome.Interrupted {
		r.mistakes = append(r.mistakes, verdict{"Interrupted", broke, "The apply was stopped before its end.", nil})
	}
	for _, check := range outcome.Plan.Checks {
		v := verdict{check.Address, passed, "", &check.Condition}
		if !check.Known {
			v.state, v.message = notRun, "what it needs has no result"
		} else if !check.Passed {
			var condition string
			if file := files[check.Condition.Filename]; file != nil {
				condition = string(check.Condition.SliceBytes(file.Bytes))
			}
			v.state, v.message = failed, strings.Join(append([]string{cmp.Or(check.Message, condition)}, check.Seen...), "\n")
		}
		if outcome.Plan.Wants(check.Address) {
			r.checks = append(r.checks, v)
		}
	}
	slices.SortStableFunc(r.unfinished, func(a, b verdict) int { return cmp.Compare(a.address, b.address) })
}

// results lists the wanted stages that have a result and did not fail to deliver it.
func (r *Review) results() (nodes []*runtime.Node) {
	if r.outcome == nil {
		return nil
	}
	unfinished := map[string]bool{}
	for _, v := range r.unfinished {
		unfinished[v.address] = true
	}
	return slices.DeleteFunc(slices.Clone(r.outcome.Plan.Nodes), func(n *runtime.Node) bool { return !n.Wanted || n.Result == nil || unfinished[n.Address] })
}

// JUnitSignature is how every JUnit file begins.
const JUnitSignature = xml.Header + `<testsuites name="thalweg"`

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuite struct {
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string `xml:"name,attr"`
	Class   string `xml:"classname,attr"`
	File    string `xml:"file,attr,omitempty"`
	Line    int    `xml:"line,attr,omitempty"`
	Problem *junitProblem
}

type junitProblem struct {
	XMLName xml.Name
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit has a test case for each check, and for whatever kept the apply from its end.
func (r *Review) JUnit() []byte {
	all := struct {
		XMLName struct{} `xml:"testsuites"`
		junitCounts
		Suites []junitSuite `xml:"testsuite"`
	}{junitCounts: junitCounts{Name: "thalweg"}}
	for i, verdicts := range [][]verdict{r.checks, slices.Concat(r.mistakes, r.unfinished)} {
		suite, counts := junitSuite{}, map[state]int{}
		name := []string{"checks", "apply"}[i]
		for _, v := range verdicts {
			c := junitCase{Name: v.address, Class: name}
			if v.at != nil {
				c.File, c.Line = v.at.Filename, v.at.Start.Line
			}
			if counts[v.state]++; v.state != passed {
				first, _, _ := strings.Cut(cmp.Or(v.message, v.address), "\n")
				c.Problem = &junitProblem{xml.Name{Local: [...]string{broke: "error", failed: "failure", notRun: "skipped"}[v.state]}, first, v.message}
			}
			suite.Cases = append(suite.Cases, c)
		}
		suite.junitCounts, suite.Skipped = junitCounts{name, len(verdicts), counts[failed], counts[broke]}, counts[notRun]
		all.Tests, all.Failures, all.Errors = all.Tests+suite.Tests, all.Failures+suite.Failures, all.Errors+suite.Errors
		if i == 0 || suite.Tests > 0 {
			all.Suites = append(all.Suites, suite)
		}
	}
	text, _ := xml.MarshalIndent(all, "", "  ") // strings and counts cannot fail
	return fmt.Appendf(nil, "%s%s\n", xml.Header, text)
}
