package compute

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

var x, y = sym.Var("x"), sym.Var("y")

// network is a small network both as a graph and as scalar expressions, which are the independent truth.
type network struct {
	*graph.Graph
	parameters []sym.Expr
	values     []float64
	fields     map[string]sym.Expr
	scalars    map[sym.Expr]sym.Expr
}

func (n *network) parameter(rng *rand.Rand, rows, cols int) (sym.Expr, []float64) {
	e := n.Parameter(graph.Shape{Rows: rows, Cols: cols})
	n.parameters = append(n.parameters, e)
	for range rows * cols {
		n.values = append(n.values, rng.NormFloat64()/math.Sqrt(float64(cols+1)))
	}
	return e, n.values[len(n.values)-rows*cols:]
}

func newNetwork(rng *rand.Rand, widths []int, activate func(sym.Expr) sym.Expr) *network {
	n := &network{Graph: graph.New(), fields: map[string]sym.Expr{}, scalars: map[sym.Expr]sym.Expr{}}
	n.Input("x")
	n.Input("y")
	units := []sym.Expr{x, sym.Scale(0.5, y), sym.Sin(x), sym.Cos(y), sym.Mul(x, y), sym.Exp(y)}[:widths[0]]
	h := n.Stack(units...)
	for layer, width := range widths[1:] {
		weight, w := n.parameter(rng, width, len(units))
		bias, b := n.parameter(rng, width, 1)
		h = sym.Add(n.Product(weight, h), bias)
		next := make([]sym.Expr, width)
		for i := range next {
			next[i] = sym.Const(b[i])
			for j, unit := range units {
				next[i] = sym.Add(next[i], sym.Scale(w[i*len(units)+j], unit))
			}
		}
		if units = next; layer < len(widths)-2 {
			h = activate(h)
			for i := range units {
				units[i] = activate(units[i])
			}
		}
	}
	for i, name := range []string{"u", "v"} {
		n.fields[name], n.scalars[sym.Var(name)] = n.Row(h, i%len(units)), units[i%len(units)]
	}
	k, value := n.parameter(rng, 1, 1)
	n.scalars[k] = sym.Const(value[0])
	return n
}

// residuals are like those of real problems; k is a parameter.
func residuals(k sym.Expr) [][]sym.Expr {
	u, v, d := sym.Var("u"), sym.Var("v"), sym.D
	laplacian := func(e sym.Expr) sym.Expr { return sym.Add(d(e, "x", "x"), d(e, "y", "y")) }
	return [][]sym.Expr{
		{sym.Sub(u, sym.Sin(x))},
		{sym.Sum(d(u, "y"), sym.Mul(u, d(u, "x")), sym.Scale(-0.1, d(u, "x", "x")))},
		{sym.Add(d(sym.Mul(sym.Exp(sym.Mul(k, x)), d(u, "x")), "x"), sym.Mul(sym.Cos(y), d(u, "y", "y")))},
		{laplacian(laplacian(u))},
		{sym.Sub(d(u, "y"), d(sym.Mul(sym.Exp(u), d(u, "x")), "x"))},
		{sym.Add(d(u, "y"), laplacian(v)), sym.Sub(laplacian(u), sym.Mul(k, d(v, "x", "y"))), sym.Add(d(u, "x"), d(v, "y"))},
		{sym.Sub(laplacian(u), v), sym.Add(laplacian(v), sym.Square(u))},
		{sym.Add(d(sym.Mul(sym.Mul(x, y), u), "x", "x", "x"), sym.Where(sym.Less(sym.Zero, d(u, "y")), k, d(u, "y")))},
	}
}

func points(rng *rand.Rand, count int) map[string][]float64 {
	columns := map[string][]float64{}
	for _, name := range []string{"x", "y"} {
		for range count {
			columns[name] = append(columns[name], 2*rng.Float64()-1)
		}
	}
	return columns
}

func (n *network) resolve(exprs []sym.Expr) (resolved []sym.Expr, loss sym.Expr) {
	for _, e := range exprs {
		resolved = append(resolved, sym.Expand(e, "u", "v"))
	}
	resolved, loss = n.Resolve(n.fields, resolved...), sym.Zero
	for _, r := range resolved {
		loss = sym.Add(loss, n.Total(sym.Square(r)))
	}
	return resolved, loss
}

func (n *network) withGradient(scalar sym.Expr) []graph.Operand {
	outputs := []graph.Operand{{Value: scalar, Shape: graph.Scalar}}
	for i, gradient := range n.Gradient(scalar, n.parameters...) {
		outputs = append(outputs, graph.Operand{Value: gradient, Shape: n.Shape(n.parameters[i])})
	}
	return outputs
}

func prepare(t testing.TB, n *network, outputs []graph.Operand, options Options, threads int, at map[string][]float64) (Program, *Runner) {
	t.Helper()
	program, err := Compile(n.Graph, outputs, options)
	if err != nil {
		t.Fatal(err)
	}
	pool := NewPool(func() int { return threads })
	t.Cleanup(pool.Close)
	program.SetPoints(len(at["x"]), at)
	runner := NewRunner(pool, program)
	runner.Run(n.values)
	return program, runner
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	scale := max(slices.Max(want), -slices.Min(want), 1e-3)
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*scale) {
			t.Fatalf("%s: value %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

func eachCase(t *testing.T, test func(t *testing.T, rng *rand.Rand, n *network, exprs []sym.Expr)) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, widths := range [][]int{{2, 3, 4, 2}, {6, 5, 1}, {1, 2, 1, 3}, {4, 7, 2}} {
		for i := range residuals(x) {
			n := newNetwork(rng, widths, []func(sym.Expr) sym.Expr{sym.Tanh, sym.Sin, sym.Softplus}[rng.IntN(3)])
			t.Run(fmt.Sprint(widths, i), func(t *testing.T) { test(t, rng, n, residuals(n.parameters[len(n.parameters)-1])[i]) })
		}
	}
}

func TestTaylorModeMatchesScalarDerivatives(t *testing.T) {
	eachCase(t, func(t *testing.T, rng *rand.Rand, n *network, exprs []sym.Expr) {
		at := points(rng, 37)
		resolved, _ := n.resolve(exprs)
		program, _ := prepare(t, n, Rows(resolved...), Options{}, 1, at)
		for row, e := range exprs {
			tape, want := sym.NewTape([]sym.Expr{x, y}, sym.Expand(sym.Substitute(e, n.scalars))), make([]float64, 37)
			for i := range want {
				want[i] = tape.Eval(at["x"][i], at["y"][i])[0]
			}
			near(t, e.String(), program.Column(row, nil), want, 1e-11)
		}
	})
}

func checkByDifferences(t *testing.T, n *network, program Program, runner *Runner) {
	t.Helper()
	gradient, want := slices.Clone(program.Totals()[1:]), make([]float64, len(n.values))
	for i, value := range n.values {
		const step = 1e-6
		for _, sign := range []float64{1, -1} {
			n.values[i] = value + sign*step
			runner.Run(n.values)
			want[i] += sign * program.Totals()[0] / (2 * step)
		}
		n.values[i] = value
	}
	near(t, "gradient", gradient, want, 1e-6)
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	eachCase(t, func(t *testing.T, rng *rand.Rand, n *network, exprs []sym.Expr) {
		_, loss := n.resolve(exprs)
		program, runner := prepare(t, n, n.withGradient(loss), Options{}, 1, points(rng, 75))
		checkByDifferences(t, n, program, runner)
	})
}

func TestGradientsCanBeDifferentiatedAgain(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, widths := range [][]int{{2, 3, 4, 2}, {6, 5, 3, 1}} {
		n := newNetwork(rng, widths, sym.Tanh)
		_, loss := n.resolve(residuals(x)[1])
		along := sym.Zero // the gradient along a fixed direction, whose own gradient is a Hessian-vector product
		for _, gradient := range n.withGradient(loss)[1:] {
			shape := gradient.Shape
			left := n.Constant(graph.Shape{Rows: 1, Cols: shape.Rows}, points(rng, shape.Rows)["x"])
			right := n.Constant(graph.Shape{Rows: shape.Cols, Cols: 1}, points(rng, shape.Cols)["x"])
			if gradient.Value != sym.Zero {
				along = sym.Add(along, n.Product(left, n.Product(gradient.Value, right)))
			}
		}
		program, runner := prepare(t, n, n.withGradient(along), Options{}, 1, points(rng, 40))
		checkByDifferences(t, n, program, runner)
	}
}

func TestBackendsAgreeAndThreadsChangeNoBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	for _, widths := range [][]int{{2, 21, 13, 2}, {5, 70, 33, 3}} {
		n := newNetwork(rng, widths, sym.Tanh)
		_, loss := n.resolve(residuals(n.parameters[len(n.parameters)-1])[5])
		outputs, at := n.withGradient(loss), points(rng, 700)
		oracle, _ := prepare(t, n, outputs, Options{Options: kernel.Options{Backend: kernel.Interpreter}}, 1, at)
		for _, backend := range kernel.Available() {
			for single, tolerance := range map[bool]float64{true: 1e-4, false: 1e-12} {
				options := Options{Options: kernel.Options{Backend: backend}, Single: single}
				one, _ := prepare(t, n, outputs, options, 1, at)
				near(t, fmt.Sprint(options), one.Totals(), oracle.Totals(), tolerance)
				if three, _ := prepare(t, n, outputs, options, 3, at); !slices.Equal(one.Totals(), three.Totals()) {
					t.Errorf("%v: three threads give other bits than one", options)
				}
			}
		}
	}
}

func TestWindowsPartitionThePoints(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	n := newNetwork(rng, []int{2, 3, 1}, sym.Tanh)
	program, runner := prepare(t, n, []graph.Operand{{Value: n.Total(sym.One), Shape: graph.Scalar}}, Options{}, 1, points(rng, 170))
	for first := range 8 {
		count := program.SetWindow(first, 2)
		if runner.Run(n.values); program.Totals()[0] != float64(count) {
			t.Errorf("the window at %d holds %v points, and claims %d", first, program.Totals()[0], count)
		}
	}
}

func TestAStepAllocatesNothing(t *testing.T) {
	rng := rand.New(rand.NewPCG(8, 8))
	n := newNetwork(rng, []int{2, 20, 20, 1}, sym.Tanh)
	_, loss := n.resolve(residuals(x)[1])
	_, runner := prepare(t, n, n.withGradient(loss), Options{}, 1, points(rng, 500))
	if allocations := testing.AllocsPerRun(20, func() { runner.Run(n.values) }); allocations > 0 {
		t.Errorf("%v allocations a step", allocations)
	}
}

func BenchmarkBurgersGradient(b *testing.B) {
	for _, c := range []struct {
		widths []int
		points int
		single bool
	}{{[]int{2, 20, 20, 20, 1}, 2540, true}, {[]int{2, 64, 64, 64, 64, 1}, 8192, true}, {[]int{2, 20, 20, 20, 20, 1}, 8000, false}} {
		b.Run(fmt.Sprint(c), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(9, 9))
			n := newNetwork(rng, c.widths, sym.Tanh)
			_, loss := n.resolve(residuals(x)[1])
			_, runner := prepare(b, n, n.withGradient(loss), Options{Single: c.single}, runtime.GOMAXPROCS(0), points(rng, c.points))
			for b.Loop() {
				runner.Run(n.values)
			}
		})
	}
}
