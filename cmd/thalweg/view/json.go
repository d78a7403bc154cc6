package view

import (
	"encoding/json"
	"io"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

// jsonView prints one object a line, each with a "type".
type jsonView struct {
	out      *json.Encoder
	throttle throttle
}

func newJSON(out io.Writer) *jsonView {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &jsonView{encoder, newThrottle(time.Second)}
}

type typed struct {
	Type string `json:"type"`
}

func (v *jsonView) Diagnostics(diags hcl.Diagnostics, files Files) {
	for _, diag := range diags {
		line := struct {
			typed
			Summary string `json:"summary"`
			Detail  string `json:"detail,omitempty"`
			File    string `json:"file,omitempty"`
			Line    int    `json:"line,omitempty"`
			Column  int    `json:"column,omitempty"`
			Source  string `json:"source,omitempty"`
		}{typed: typed{"error"}, Summary: diag.Summary, Detail: diag.Detail}
		if at := diag.Subject; at != nil {
			line.File, line.Line, line.Column = at.Filename, at.Start.Line, at.Start.Column
			line.Source, _, _ = sourceLine(*at, files)
		}
		v.out.Encode(line)
	}
}

func (v *jsonView) Note(kind, message string) {
	v.out.Encode(struct {
		typed
		Message string `json:"message"`
	}{typed{kind}, message})
}

func (v *jsonView) Item(kind, _ string, fields map[string]any) {
	fields["type"] = kind
	v.out.Encode(fields)
}

func (v *jsonView) Plan(steps []Step) {
	for _, step := range steps {
		v.out.Encode(struct {
			typed
			Step
		}{typed{"stage"}, step.explained()})
	}
	if total := forecastOf(steps); !total.isEmpty() {
		v.out.Encode(struct {
			typed
			forecast
		}{typed{"estimate"}, total})
	}
	counts := countActions(steps)
	v.out.Encode(struct {
		typed
		Run     int `json:"run"`
		Cached  int `json:"cached"`
		Write   int `json:"write"`
		Pending int `json:"pending"`
	}{typed{"summary"}, counts[Run], counts[Cached], counts[Write], counts[Pending]})
}

func (v *jsonView) Event(event runtime.Event, _ Files) {
	if v.throttle.allows(event) {
		v.out.Encode(event)
	}
}

func (v *jsonView) Outcome(outcome *runtime.Outcome, _ Files) {
	for _, check := range decided(outcome) {
		v.out.Encode(struct {
			typed
			Address string   `json:"address"`
			Passed  bool     `json:"passed"`
			Message string   `json:"message,omitempty"`
			Seen    []string `json:"values,omitempty"`
		}{typed{"check"}, check.Address, check.Passed, check.Message, check.Seen})
	}
	v.out.Encode(struct {
		typed
		Ran         int            `json:"ran"`
		Cached      int            `json:"cached"`
		Failed      int            `json:"failed"`
		Skipped     int            `json:"skipped,omitempty"`
		Interrupted bool           `json:"interrupted,omitempty"`
		Outputs     map[string]any `json:"outputs"`
	}{typed{"summary"}, outcome.Ran, outcome.Cached, outcome.Failed, outcome.Skipped, outcome.Interrupted, outcome.Run.Outputs})
}

func (v *jsonView) Outputs(values map[string]any, name string) {
	if name != "" {
		values = map[string]any{name: values[name]}
	}
	v.out.Encode(struct {
		typed
		Outputs map[string]any `json:"outputs"`
	}{typed{"outputs"}, values})
}

func (v *jsonView) Results(results []Result, _ bool) {
	for _, result := range results {
		v.out.Encode(struct {
			typed
			Result
		}{typed{"result"}, result})
	}
}

func (v *jsonView) Graph(graph []runtime.Vertex) {
	for _, vertex := range graph {
		v.out.Encode(struct {
			typed
			runtime.Vertex
		}{typed{"vertex"}, vertex})
	}
}

func (v *jsonView) Schemas(schemas []*dsl.Schema) {
	for _, schema := range schemas {
		v.out.Encode(struct {
			typed
			Schema *dsl.Schema `json:"schema"`
		}{typed{"schema"}, schema})
	}
}
