package view

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

// Discreet is a view that hides sensitive values in what stages and plugins have to say.
type Discreet struct {
	View
	Secrets *dsl.Secrets
}

func (d Discreet) scrub(diags hcl.Diagnostics) hcl.Diagnostics {
	for _, diag := range diags {
		if diag.Detail = d.Secrets.Scrub(diag.Detail); diag.Subject == nil {
			diag.Summary = d.Secrets.Scrub(diag.Summary)
		}
	}
	return diags
}

// Diagnostics implements View.
func (d Discreet) Diagnostics(diags hcl.Diagnostics, files Files) {
	d.View.Diagnostics(d.scrub(diags), files)
}

// Note implements View.
func (d Discreet) Note(kind, message string) { d.View.Note(kind, d.Secrets.Scrub(message)) }

// Plan implements View.
func (d Discreet) Plan(steps []Step) {
	for _, step := range steps {
		for i, reason := range step.Reasons {
			step.Reasons[i] = d.Secrets.Scrub(reason)
		}
	}
	d.View.Plan(steps)
}

// Event implements View.
func (d Discreet) Event(event runtime.Event, files Files) {
	if event.Progress != nil {
		event.Phase = d.Secrets.Scrub(event.Phase)
	}
	event.Message, event.Diagnostics = d.Secrets.Scrub(event.Message), d.scrub(event.Diagnostics)
	d.View.Event(event, files)
}
