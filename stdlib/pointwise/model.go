package pointwise

import (
	"context"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// columnsOf lays the ports' variables out over all the dimensions of the inputs.
func columnsOf(ports []plugins.Port, inputs *plugins.Dataset) (columns map[string][]float64, like *plugins.Variable) {
	columns, like = map[string][]float64{}, &plugins.Variable{}
	like.Dims, like.Shape = plugins.Dims(inputs.Variables...)
	for _, port := range ports {
		columns[port.Name] = inputs.Variable(port.Name).Broadcast(like.Dims, like.Shape).Values
	}
	return columns, like
}

func named(ports []plugins.Port, like *plugins.Variable, columns [][]float64) *plugins.Dataset {
	dataset := plugins.NewDataset()
	for i, values := range columns {
		dataset.Set(plugins.NewVariable(ports[i].Name, like.Dims, like.Shape, values))
	}
	return dataset
}

// Predict runs a fitted model whose points do not depend on each other.
func Predict(ctx context.Context, model plugins.Differentiable, inputs *plugins.Dataset, threads func() int) (*plugins.Dataset, error) {
	g, signature := graph.New(), model.Signature()
	outputs, err := plugins.Frozen(ctx, g, model)
	if err != nil {
		return nil, err
	}
	pool := compute.NewPool(threads)
	defer pool.Close()
	columns, like := columnsOf(signature.Inputs, inputs)
	results, err := compute.Columns(ctx, pool, g, like.Size(), columns, outputs...)
	return named(signature.Outputs, like, results), err
}

// Pullback is plugins.Pullback for such a model. The sensitivities to the wanted inputs lie over all the dimensions.
func Pullback(ctx context.Context, model plugins.Differentiable, inputs, sensitivity *plugins.Dataset, wanted []string, threads func() int) (parameters, toInputs *plugins.Dataset, err error) {
	g, signature := graph.New(), model.Signature()
	columns, like := columnsOf(signature.Inputs, inputs)
	probe, err := plugins.NewProbe(ctx, g, model, sensitivity, like)
	if err != nil {
		return nil, nil, err
	}
	for _, v := range probe.Seeds.Variables {
		columns[v.Name] = v.Values
	}
	for _, v := range probe.Frozen.Variables {
		probe.Tensors[v.Name] = g.Constant(plugins.TensorShape(v), v.Values)
	}
	term, err := probe.Term(plugins.GraphInputs(g, signature.Inputs))
	if err != nil {
		return nil, nil, err
	}
	of := sym.Vars(wanted...)
	gradients := g.Gradient(g.Total(term), append(of, probe.Trained...)...)
	operands := compute.Rows(gradients[:len(of)]...)
	for i, tensor := range probe.Trained {
		operands = append(operands, graph.Operand{Value: gradients[len(of)+i], Shape: g.Shape(tensor)})
	}
	program, err := compute.Compile(g, operands, compute.Options{})
	if err != nil {
		return nil, nil, err
	}
	pool := compute.NewPool(threads)
	defer pool.Close()
	program.SetPoints(like.Size(), columns)
	compute.NewRunner(pool, program).Run(probe.Vector)
	results := make([][]float64, len(of))
	for i := range results {
		results[i] = program.Column(i, nil)
	}
	return probe.Split(program.Totals()), named(plugins.Ports(wanted...), like, results), nil
}
