package operator

import (
	"context"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
	"github.com/thalweg/thalweg/stdlib/operator/field"
)

// runner feeds a compiled network with frames of the data.
type runner[T kernel.Float] struct {
	*network
	program *field.Program[T]
	batch   int
	// Each step gives the model's outputs, and then these residuals.
	residuals []residual

	// frames are where the runs under way start, and handed what each has carried from its last step, by input.
	frames []int
	handed []map[int][]T
	judge  func(position int, outputs, seeds [][]T)
}

// newRunner compiles a number of steps with their gradient. For none, it compiles one step for rollOut.
func newRunner[T kernel.Float](m *model, t task, steps int, pool *compute.Pool) (*runner[T], error) {
	r := &runner[T]{network: newNetwork(m, t.data), batch: t.batch}
	rules, err := newPhysics(r.network, m.Problem)
	if err != nil {
		return nil, err
	}
	fitted, err := newPhysics(r.network, t.problem)
	if err != nil {
		return nil, err
	}
	var all []sym.Expr
	for ahead := range max(steps, 1) {
		inputs, outputs := r.step(ahead, rules)
		all, r.residuals = append(all, outputs...), fitted.residuals(inputs, outputs, t)
		for _, residual := range r.residuals {
			all = append(all, residual.scaled)
		}
	}
	for _, c := range r.carried {
		if steps == 0 {
			all = append(all, c.value)
		}
	}
	if r.program, err = field.Compile[T](r.Graph, all, t.batch, steps > 0, pool); err != nil {
		return nil, dsl.Errorf("data", "on %d points, %v", t.data.points, err)
	}
	return r, nil
}

// Load implements field.Samples.
func (r *runner[T]) Load(position, input int, values []T) {
	if r.handed != nil && r.handed[position][input] != nil {
		copy(values, r.handed[position][input])
		return
	}
	from, scale := r.sources[input](r.frames[position])
	if from == nil {
		clear(values)
	}
	factor := 1 / scale.Deviation
	for i, value := range from {
		values[i] = T((value - scale.Mean) * factor)
	}
}

// Pattern implements field.Samples.
func (r *runner[T]) Pattern(position int) int { return r.frames[position] / r.data.times }

// Judge implements field.Samples.
func (r *runner[T]) Judge(position int, outputs, seeds [][]T) { r.judge(position, outputs, seeds) }

// rollOut takes some samples through all their times, and shows each frame to visit, from any thread.
func (r *runner[T]) rollOut(ctx context.Context, weights []float64, samples []int, visit func(frame int, outputs, residuals [][]T)) error {
	fields, shown := len(r.Outputs), len(r.Outputs)+len(r.residuals)
	for chunk := range slices.Chunk(samples, r.batch) {
		r.frames, r.handed = make([]int, len(chunk)), nil
		// A step writes one set while a sample that fills an idle slot may still read the other.
		var sets [2][]map[int][]T
		for range chunk {
			sets[0], sets[1] = append(sets[0], map[int][]T{}), append(sets[1], map[int][]T{})
		}
		for time := firstStep(r.Inputs); time < r.data.times; time++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			for position, sample := range chunk {
				r.frames[position] = sample*r.data.times + time
			}
			next := sets[time%2]
			r.judge = func(position int, outputs, _ [][]T) {
				visit(r.frames[position], outputs[:fields], outputs[fields:shown])
				for i, c := range r.carried {
					next[position][c.input] = append(next[position][c.input][:0], outputs[shown+i]...)
				}
			}
			r.program.Run(weights, r, len(chunk), nil)
			r.handed = next
		}
	}
	return nil
}
