package flood

import (
	"context"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/bind"
	"github.com/thalweg/thalweg/stdlib/flood/shallow"
	"github.com/thalweg/thalweg/stdlib/solution"
)

// Describe implements plugins.Type.
func (Stage) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	s, err := newStudy(request.Settings, request.Headers)
	if err != nil {
		return nil, err
	}
	out := s.outputs()
	s.fail(s.checkSize(out))
	description := &plugins.Description{Model: s.signature(out), Values: []string{"steps", "mass_error"}, Threads: plugins.AllThreads}
	description.Cost.Bytes = s.bytes(out, 1) - s.bytes(out, 0)
	description.Dataset, description.Parts = s.datasets(out)
	description.Dataset = description.Dataset.Header()
	for name, part := range description.Parts {
		description.Parts[name] = part.Header()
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
	if s.fail(s.checkSize(out)); s.err() != nil {
		return nil, s.err()
	}
	b, err := newBatch(s, out, request.Host)
	if err != nil {
		return nil, err
	}
	if err := b.run(ctx); err != nil {
		return nil, err
	}
	steps := 0
	for _, f := range b.floods {
		steps += f.Steps
	}
	result := &plugins.Result{Values: map[string]any{"steps": float64(steps), "mass_error": out.massError()},
		Summary: fmt.Sprintf("%d steps on %d cells; mass closes to %.1e", steps, s.Cells(), out.massError())}
	result.Dataset, result.Parts = s.datasets(out)
	result.Model, err = solution.Saved(s.signature(out))
	return result, err
}

// domain is where and when the flood is. It lacks an axis whose range only a run can tell.
func (s *study) domain() *dsl.Domain {
	domain := &dsl.Domain{Address: "the flood", Time: &dsl.Axis{Name: dsl.TimeAxis, High: s.duration}, Units: map[string]string{dsl.TimeAxis: "s"}}
	if s.settings.Has("start") {
		domain.Epoch = &s.start
	}
	for _, axis := range slices.Backward(s.axes) {
		if ends := axis.Header().Range; ends != nil && axis.Size() != plugins.UnknownLength {
			half := (ends[1] - ends[0]) / float64(axis.Size()-1) / 2
			domain.Space, domain.Units[axis.Name] = append(domain.Space, dsl.Axis{Name: axis.Name, Low: ends[0] - half, High: ends[1] + half}), axis.Units
		}
	}
	return domain
}

func (s *study) datasets(out *outputs) (maps *plugins.Dataset, parts map[string]*plugins.Dataset) {
	parts = map[string]*plugins.Dataset{"balance": bind.WithDates(s.domain(), out.balance)}
	if out.gauges != nil {
		parts["gauges"] = bind.WithDates(s.domain(), out.gauges)
	}
	return bind.WithDates(s.domain(), out.maps), parts
}

// signature describes the maps as a model of their coordinates.
func (s *study) signature(out *outputs) *plugins.Signature {
	p := &dsl.Problem{Domain: s.domain(), Units: map[string]string{}}
	for _, v := range slices.Concat(out.fields.variables, out.peaks.variables) {
		if v.Name != "extent" { // which has no meaning between 0 and 1
			p.Fields, p.Units[v.Name] = append(p.Fields, v.Name), v.Units
		}
	}
	signature := solution.Signature(p, &bind.Batch{Dims: s.batch.Dims, Shape: s.batch.Shape, Coordinates: s.labels.Variables})
	signature.Gaps = true
	return signature
}

// checkSize refuses a result, or a single flood, that cannot fit.
func (s *study) checkSize(out *outputs) error {
	if err := s.fits(s.bytes(out, 1)); err != nil {
		return err
	}
	for _, v := range out.filled {
		if v.Size() > plugins.MaxElements {
			return dsl.Errorf("times", "%s would have the shape %v, above the limit of %d values. Use fewer cells, times or members", v.Name, v.Shape, plugins.MaxElements)
		}
	}
	return nil
}

func (s *study) fits(bytes float64) error {
	return solution.CheckMemory("terrain", fmt.Sprintf("a flood on %d x %d cells", max(s.Cols, 1), max(s.Rows, 1)), bytes)
}

// bytes estimates the memory of the result, and of so many floods under way at once.
func (s *study) bytes(out *outputs, floods int) float64 {
	values := 0.0
	for _, v := range out.filled {
		size := 1.0
		for _, length := range v.Shape {
			size *= float64(max(length, 1))
		}
		values += size
	}
	// A stand-in has the planes of the real problem. Each map also lies outside the simulation, as it was read and on the grid.
	p, maps := s.bare(), 0.0
	p.Cols, p.Rows = max(p.Cols, 1), max(p.Rows, 1)
	standIn := func(q *quantity, zoned bool) shallow.Field {
		if zoned || q != nil && q.mapped {
			maps += 2
			return make(shallow.Field, 2)
		} else if q != nil {
			return make(shallow.Field, 1)
		}
		return nil
	}
	p.Bed, p.Depth, p.Width, p.Suction = standIn(s.ground, true), standIn(s.depth, s.level != nil), standIn(s.width, false), standIn(s.suction, false)
	p.Manning = standIn(s.manning, slices.ContainsFunc(s.zones, func(z zone) bool { return z.manning != nil }))
	p.Conductivity = standIn(s.infiltration, slices.ContainsFunc(s.zones, func(z zone) bool { return z.infiltration != nil }))
	if len(standIn(s.rain, false)) > 1 {
		p.RainMap = func(int) (shallow.Field, error) { return nil, nil }
	}
	if s.inflows != nil {
		p.Inflows = []shallow.Inflow{}
	}
	return 8*values + float64(floods)*(p.Bytes()+8*maps*float64(p.Cols)*float64(p.Rows))
}
