// Package onnx writes a tensor graph as an ONNX model.
package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Model is a function of points whose parameters are constants.
type Model struct {
	Graph *graph.Graph
	// Signature names the graph's inputs, and the Outputs in their order.
	Signature *plugins.Signature
	Outputs   []sym.Expr
	// Single asks for float32 instead of float64.
	Single bool
}

// Encode gives the model as a file. Each input and output is a vector with a value for each point.
func (m Model) Encode() ([]byte, error) {
	e := &encoder{graph: m.Graph, element: float64Type, names: map[sym.Expr]string{}}
	if m.Single {
		e.element = float32Type
	}
	ports := slices.Concat(m.Signature.Inputs, m.Signature.Outputs)
	e.reserved = plugins.PortNames(ports)
	if len(m.Signature.Inputs) == 0 || len(slices.Compact(slices.Sorted(slices.Values(e.reserved)))) < len(ports) {
		return nil, errors.New("an ONNX model needs at least one input, and a different name for each input and output")
	}
	var declared []message
	var properties [][2]string
	for _, port := range ports {
		if declared = append(declared, vectorInfo(port.Name, e.element)); port.Units != "" {
			properties = append(properties, [2]string{"units." + port.Name, port.Units})
		}
	}
	if domain := m.Signature.Domain; domain != nil {
		for _, axis := range domain.Axes() {
			properties = append(properties, [2]string{"domain." + axis.Name, fmt.Sprintf("[%v, %v]", axis.Low, axis.High)})
		}
	}
	e.points = e.node("Shape", []string{ports[0].Name})
	for i, output := range m.Outputs {
		row := e.operand(graph.Operand{Value: output, Shape: graph.Shape{Rows: 1, Cols: graph.Points}})
		e.nodes = append(e.nodes, nodeProto("Squeeze", []string{row, e.integers(0)}, m.Signature.Outputs[i].Name))
	}
	inputs := len(m.Signature.Inputs)
	file := modelProto(graphProto(e.nodes, e.initializers, declared[:inputs], declared[inputs:]), properties)
	if len(file) > math.MaxInt32 {
		return nil, errors.New("the model is above the 2 GiB that an ONNX file can hold")
	}
	return file, e.err
}

// encoder gives each tensor of the graph a matrix in the model, with a column for each point.
type encoder struct {
	graph   *graph.Graph
	element int
	// points names the number of points.
	points   string
	names    map[sym.Expr]string
	reserved []string
	count    int

	nodes, initializers []message
	err                 error
}

func (e *encoder) fresh() string {
	for {
		e.count++
		if name := fmt.Sprint("v", e.count); !slices.Contains(e.reserved, name) {
			return name
		}
	}
}

func (e *encoder) node(op string, inputs []string, attributes ...message) string {
	name := e.fresh()
	e.nodes = append(e.nodes, nodeProto(op, inputs, name, attributes...))
	return name
}

func (e *encoder) constant(element int, shape []int, values ...float64) string {
	name := e.fresh()
	e.initializers = append(e.initializers, tensorProto(name, element, shape, values))
	return name
}

func (e *encoder) integers(list ...int) string {
	values := make([]float64, len(list))
	for i, value := range list {
		values[i] = float64(value)
	}
	return e.constant(int64Type, []int{len(list)}, values...)
}

func (e *encoder) cast(name string, element int) string {
	return e.node("Cast", []string{name}, intAttribute("to", element))
}

// operand is a tensor repeated to its full shape.
func (e *encoder) operand(o graph.Operand) string {
	value := e.tensor(o.Value)
	switch {
	case e.graph.Shape(o.Value) == o.Shape:
		return value
	case o.Shape.PerPoint():
		return e.node("Expand", []string{value, e.node("Concat", []string{e.integers(o.Shape.Rows), e.points}, intAttribute("axis", 0))})
	}
	return e.node("Expand", []string{value, e.integers(o.Shape.Rows, o.Shape.Cols)})
}

func (e *encoder) tensor(x sym.Expr) string {
	if _, done := e.names[x]; !done {
		if node := e.graph.Node(x); node != nil {
			e.names[x] = e.defined(x.Name(), node)
		} else {
			e.names[x] = e.elementwise(x)
		}
	}
	return e.names[x]
}

func (e *encoder) defined(name string, node *graph.Node) string {
	pieces := plugins.Positions(len(node.Operands))
	if node.Op == graph.Assemble {
		slices.SortFunc(pieces, func(a, b int) int {
			return cmp.Or(node.Places[a].Row-node.Places[b].Row, node.Places[a].Col-node.Places[b].Col)
		})
	}
	var operands []string
	for _, piece := range pieces {
		operands = append(operands, e.operand(node.Operands[piece]))
	}
	switch {
	case node.Op == graph.Input && slices.Contains(e.reserved, name):
		return e.node("Unsqueeze", []string{name, e.integers(0)})
	case node.Op == graph.Constant:
		return e.constant(e.element, []int{node.Shape.Rows, node.Shape.Cols}, node.Values...)
	case node.Op == graph.Product:
		return e.node("Gemm", operands) // onnxruntime folds a factor next to a MatMul into a float32
	case node.Op == graph.Transpose:
		return e.node("Transpose", operands)
	case node.Op == graph.Slice:
		at, end := node.Places[0], math.MaxInt32
		if !node.Shape.PerPoint() {
			end = at.Col + node.Shape.Cols
		}
		return e.node("Slice", append(operands, e.integers(at.Row, at.Col), e.integers(at.Row+node.Shape.Rows, end)))
	case node.Op == graph.Assemble && node.Operands[0].Shape.Cols == node.Shape.Cols:
		return e.node("Concat", operands, intAttribute("axis", 0))
	case node.Op == graph.Assemble:
		return e.node("Concat", operands, intAttribute("axis", 1))
	}
	e.err = errors.New("the model is not a function of each point alone, so it cannot be written as ONNX")
	return ""
}

func (e *encoder) elementwise(x sym.Expr) string {
	if value, ok := x.Value(); ok {
		return e.constant(e.element, []int{1, 1}, value)
	}
	if lowered := lower(x, e.element == float32Type); lowered != x {
		return e.tensor(lowered)
	}
	var operands []string
	for _, arg := range x.Args() {
		operands = append(operands, e.tensor(arg))
	}
	if x.Op() == sym.OpWhere {
		operands[0] = e.cast(operands[0], boolType)
	}
	if int(x.Op()) >= len(operators) || operators[x.Op()] == "" {
		e.err = fmt.Errorf("ONNX has no counterpart of %s", x.Op())
		return ""
	}
	result := e.node(operators[x.Op()], operands)
	if x.Op() == sym.OpLess || x.Op() == sym.OpLessEq || x.Op() == sym.OpEqual {
		return e.cast(result, e.element)
	}
	return result
}
