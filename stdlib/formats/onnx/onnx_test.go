package onnx

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// evaluate checks a model of x and y with onnx, and runs it with onnxruntime.
func evaluate(t *testing.T, g *graph.Graph, single bool, x, y []float64, outputs ...sym.Expr) (results [][]float64) {
	const script = `
import json, sys, numpy as np, onnx, onnxruntime
file = sys.stdin.buffer.read()
onnx.checker.check_model(onnx.load_from_string(file), full_check=True)
single, x, y = json.loads(sys.argv[1])
kind = np.float32 if single else np.float64
print([out.tolist() for out in onnxruntime.InferenceSession(file).run(None, {"x": np.array(x, kind), "y": np.array(y, kind)})])`
	signature := &plugins.Signature{Inputs: plugins.Ports("x", "y")}
	for i := range outputs {
		signature.Outputs = append(signature.Outputs, plugins.Port{Name: fmt.Sprint("v", i)}) // as the encoder names its own values
	}
	file, err := Model{g, signature, outputs, single}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	points, _ := json.Marshal([]any{single, x, y})
	python := exec.Command(stagetest.Python(t), "-c", script, string(points))
	python.Stdin, python.Stderr = bytes.NewReader(file), t.Output()
	output, err := python.Output()
	if err != nil || json.Unmarshal(output, &results) != nil || len(results) != len(outputs) {
		t.Fatal(err, string(output))
	}
	return results
}

func TestEveryElementwiseOperation(t *testing.T) {
	xs, ys := []float64{-40, -5.5, -1, -0.25, 0, 0.0625, 0.5, 2, 7, 60}, []float64{3, 0.5, 1, 2, 4, 0.125, 0.5, 7, 1.5, 2}
	g := graph.New()
	x, y := g.Input("x"), g.Input("y")
	var outputs []sym.Expr
	for op := sym.OpNeg; op <= sym.OpWhere; op++ {
		args := []sym.Expr{x, y, sym.Const(3)}
		if op == sym.OpSqrt || op == sym.OpLog || op == sym.OpPow {
			args = []sym.Expr{y, sym.Scale(0.125, x)}
		}
		if op != sym.OpDeriv {
			outputs = append(outputs, sym.Apply(op, args[:op.Arity()]...))
		}
	}
	outputs = append(outputs, x, sym.Const(2))
	tape := sym.NewTape([]sym.Expr{x, y}, outputs...)
	for single, tolerance := range map[bool]float64{false: 2e-15, true: 1e-6} {
		for i, values := range evaluate(t, g, single, xs, ys, outputs...) {
			for at := range xs {
				if want := tape.Eval(xs[at], ys[at])[i]; math.Abs(values[at]-want) > tolerance*(1+math.Abs(want)) {
					t.Errorf("%s at x = %v is %v, want %v", outputs[i], xs[at], values[at], want)
				}
			}
		}
	}
}

func TestMatrixOperations(t *testing.T) {
	g := graph.New()
	x, y := g.Input("x"), g.Input("y")
	weights := g.Constant(graph.Shape{Rows: 2, Cols: 5}, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10})
	product := g.Product(weights, g.Stack(x, y, sym.One, sym.Mul(x, y), sym.Zero))
	got := evaluate(t, g, false, []float64{1, 2, 3}, []float64{0, 1, -1}, g.Row(product, 1), g.Derivative(g.Row(product, 0), "x"))
	if fmt.Sprint(got) != "[[14 45 -8] [1 5 -3]]" {
		t.Error(got)
	}
}

func TestASumOverPointsIsRefused(t *testing.T) {
	g := graph.New()
	signature := &plugins.Signature{Inputs: plugins.Ports("x"), Outputs: plugins.Ports("total")}
	if _, err := (Model{Graph: g, Signature: signature, Outputs: []sym.Expr{g.Total(g.Input("x"))}}).Encode(); err == nil {
		t.Error("it was encoded")
	}
}
