// Package view prints what the commands find, for people or as JSON lines.
package view

import (
	"io"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime"
)

// Files is the text of a spec, by file name, for quoting.
type Files = map[string]*hcl.File

// View is one way of printing.
type View interface {
	Diagnostics(hcl.Diagnostics, Files)
	// Note is a line of text; kind is its type in JSON.
	Note(kind, message string)
	// Item is a note that has fields instead of its text in JSON.
	Item(kind, text string, fields map[string]any)
	Plan([]Step)
	Event(runtime.Event, Files)
	Outcome(*runtime.Outcome, Files)
	// Outputs prints them all, or only the named one.
	Outputs(values map[string]any, name string)
	Results(results []Result, detailed bool)
	Graph([]runtime.Vertex)
	Schemas([]*dsl.Schema)
}

// New gives the view for people, or the JSON one.
func New(stdout, stderr io.Writer, asJSON bool) View {
	if asJSON {
		return newJSON(stdout)
	}
	return newHuman(stdout, stderr)
}

// Action is what apply will do about a stage.
type Action string

// The actions.
const (
	Run     Action = "run"
	Cached  Action = "cached"
	Write   Action = "write"   // the result is cached, but its file is not in place
	Pending Action = "pending" // its settings use the values of a stage that has not run
)

// Step is one stage in a plan.
type Step struct {
	Address string   `json:"address"`
	Action  Action   `json:"action"`
	Key     string   `json:"key,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
	// Chosen is set by explained.
	Chosen []string `json:"chosen,omitempty"`
	runtime.Estimate

	description *plugins.Description
}

// explained is the step with the defaults that were chosen for it.
func (s Step) explained() Step {
	if s.description != nil {
		s.Chosen = s.description.Choices()
	}
	return s
}

// Steps lists what applying the plan would do.
func Steps(plan *runtime.Plan) (steps []Step, diags hcl.Diagnostics) {
	reasons, estimates, running := plan.Reasons(), plan.Estimates(), map[string]string{}
	for _, node := range plan.Nodes {
		if !node.Wanted || !node.IsStage() {
			continue
		}
		step := Step{Address: node.Address, Action: Cached, Key: node.Key}
		switch due, err := plan.Undelivered(node); {
		case err != nil:
			diags = append(diags, node.Locate(err)...)
		case due:
			step.Action, step.Reasons = Write, []string{node.Destination + " is missing or out of date"}
		case running[node.Key] != "":
			step.Reasons = []string{"the same as " + running[node.Key]}
		case node.Runs():
			running[node.Key], step.Estimate = node.Address, estimates[node.Address]
			step.Action, step.Reasons, step.description = Run, append(reasons[node.Address], plan.Obstacle(node)...), node.Description
		}
		steps = append(steps, step)
	}
	for _, pending := range plan.Pending {
		if plan.Wants(pending.Address) {
			steps = append(steps, Step{Address: pending.Address, Action: Pending, Reasons: []string{"uses values from " + plan.Awaited(pending.Reads)}})
		}
	}
	return steps, diags
}

func countActions(steps []Step) map[Action]int {
	counts := map[Action]int{}
	for _, step := range steps {
		counts[step.Action]++
	}
	return counts
}

// decided lists the checks that the outcome covers and could evaluate.
func decided(outcome *runtime.Outcome) []dsl.Check {
	return slices.DeleteFunc(slices.Clone(outcome.Plan.Checks), func(check dsl.Check) bool {
		return !check.Known || !outcome.Plan.Wants(check.Address)
	})
}
