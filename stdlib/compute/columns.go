package compute

import (
	"context"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
)

// Rows makes outputs of one value per point.
func Rows(exprs ...sym.Expr) []graph.Operand {
	outputs := make([]graph.Operand, len(exprs))
	for i, e := range exprs {
		outputs[i] = graph.Operand{Value: e, Shape: graph.Shape{Rows: 1, Cols: graph.Points}}
	}
	return outputs
}

// streamBlock is how many points Columns holds in tiles at a time.
const streamBlock = 1 << 16

// Columns evaluates per-point tensors of a graph without parameters, in float64, at any number of points.
func Columns(ctx context.Context, pool *Pool, g *graph.Graph, count int, inputs map[string][]float64, exprs ...sym.Expr) ([][]float64, error) {
	program, err := Compile(g, Rows(exprs...), Options{})
	if err != nil {
		return nil, err
	}
	columns, block, runner := make([][]float64, len(exprs)), map[string][]float64{}, NewRunner(pool, program)
	for i := range columns {
		columns[i] = make([]float64, 0, count)
	}
	for start := 0; start < count && ctx.Err() == nil; start += streamBlock {
		for name, column := range inputs {
			block[name] = column[start:]
		}
		program.SetPoints(min(streamBlock, count-start), block)
		runner.Run(nil)
		for i := range columns {
			columns[i] = program.Column(i, columns[i])
		}
	}
	return columns, ctx.Err()
}
