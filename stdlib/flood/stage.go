package flood

import (
	"context"
	"fmt"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	s, err := newStudy(request.Settings, func(refs ...dsl.Ref) (*plugins.Dataset, error) { return request.Dataset(refs...), nil })
	if err != nil {
		return nil, err
	}
	out := s.outputs()
	description := &plugins.Description{Dataset: out.maps.Header(), Parts: map[string]*plugins.Dataset{"balance": out.balance.Header()},
		Values: []string{"steps", "mass_error"}, Threads: plugins.AllThreads}
	if out.gauges != nil {
		description.Parts["gauges"] = out.gauges.Header()
	}
	if s.boundaries == nil {
		description.Chosen = append(description.Chosen, `boundary = "closed"`)
	}
	if len(s.batch.Dims) > 0 {
		description.Chosen = append(description.Chosen, "batch = "+dsl.Listing(s.batch.Dims))
	}
	return description, s.err()
}

// Run implements plugins.Stage.
func (Stage) Run(ctx context.Context, request plugins.RunRequest) (*plugins.Result, error) {
	s, err := newStudy(request.Settings, request.Host.Dataset)
	if err != nil {
		return nil, err
	}
	out := s.outputs()
	if err := s.err(); err != nil {
		return nil, err
	}
	b, err := newBatch(s, out, request.Host)
	if err != nil {
		return nil, err
	}
	if err := b.run(ctx, 100); err != nil {
		return nil, err
	}
	steps := 0
	for _, f := range b.floods {
		steps += f.Steps
	}
	result := &plugins.Result{Dataset: out.maps, Parts: map[string]*plugins.Dataset{"balance": out.balance},
		Values:  map[string]any{"steps": float64(steps), "mass_error": out.massError()},
		Summary: fmt.Sprintf("%d steps on %d cells; mass closes to %.1e", steps, s.Cells(), out.massError())}
	if out.gauges != nil {
		result.Parts["gauges"] = out.gauges
	}
	return result, nil
}
