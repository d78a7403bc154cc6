package compute

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute/kernel"
)

func scanOf(t *testing.T, g *graph.Graph, spec ScanSpec, options Options, steps, warmup int) (Scan, map[string][][]float64) {
	t.Helper()
	s, err := CompileScan(g, spec, options)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.SetSteps(steps, warmup); err != nil {
		t.Fatal(err)
	}
	rng, inputs := rand.New(rand.NewPCG(1, 1)), map[string][][]float64{}
	for _, name := range []string{"x", "y"} {
		for lane := range spec.Lanes {
			inputs[name] = append(inputs[name], points(rng, steps)["x"])
			s.Set(name, lane, inputs[name][lane])
		}
	}
	return s, inputs
}

func poolOf(t testing.TB, threads int) *Pool {
	pool := NewPool(func() int { return threads })
	t.Cleanup(pool.Close)
	return pool
}

func TestAScanMatchesAPlainLoop(t *testing.T) {
	g := graph.New()
	rate := sym.Sigmoid(sym.Mul(g.Parameter(graph.Scalar), g.Fixed("y")))
	store := g.State(1, sym.Square(rate))
	flow := sym.Mul(rate, store)
	g.SetNext(store, sym.Sub(sym.Add(store, g.Input("x")), flow))
	s, inputs := scanOf(t, g, ScanSpec{Lanes: 70, Outputs: []sym.Expr{flow, sym.Sub(flow, g.AfterWarmup(store))}, Sums: []sym.Expr{flow}}, Options{}, 23, 5)
	s.Run(poolOf(t, 2), []float64{0.7})
	for lane := range 70 {
		k := 1 / (1 + math.Exp(-0.7*inputs["y"][lane][0]))
		held, total, stores, flows := k*k, 0.0, []float64{}, []float64{}
		for _, rain := range inputs["x"][lane] {
			stores, flows, total = append(stores, held), append(flows, k*held), total+k*held
			held += rain - k*held
		}
		got := make([]float64, 23)
		s.Output(0, lane, got)
		near(t, "flow", append(got, s.Sum(0, lane)), append(slices.Clone(flows), total), 1e-13)
		s.Output(1, lane, got)
		near(t, "latched", got[:1], []float64{flows[0] - stores[4]}, 1e-13)
	}
}

// hybrid is a small recurrent network that sets the rates of three buckets, one for good and one by step.
func hybrid(rng *rand.Rand, latches bool) (*network, sym.Expr) {
	n := &network{Graph: graph.New()}
	parameter := func(rows, cols int) sym.Expr { e, _ := n.parameter(rng, rows, cols); return e }
	h := n.State(6, parameter(6, 1))
	static := n.Product(parameter(6, 1), n.Fixed("y"))
	next := sym.Tanh(sym.Sum(n.Product(parameter(6, 6), h), n.Product(parameter(6, 2), n.Stack(n.Input("x"), sym.Mul(x, y))), static))
	n.SetNext(h, next)
	rates := sym.Sigmoid(n.Product(parameter(6, 6), next))
	drain, gain := n.Rows(rates, 0, 3), n.Rows(rates, 2, 3)
	if latches {
		drain = n.AfterWarmup(drain)
	}
	store := n.State(3, sym.Exp(parameter(1, 1)))
	n.SetNext(store, sym.Add(sym.Mul(store, sym.Square(drain)), sym.Mul(gain, x)))
	return n, sym.Square(sym.Sub(n.MeanOfRows(store), x))
}

func total(s Scan, lanes int) (sum float64) {
	for lane := range lanes {
		sum += s.Sum(0, lane)
	}
	return sum
}

func TestGradientsThroughTimeMatchFiniteDifferences(t *testing.T) {
	for _, latches := range []bool{false, true} {
		for _, lanes := range []int{3, 70} {
			n, loss := hybrid(rand.New(rand.NewPCG(2, 2)), latches)
			spec := ScanSpec{Lanes: lanes, Sums: []sym.Expr{loss}, Trained: n.parameters}
			if !latches {
				spec.Sensitive = []string{"x"}
			}
			s, inputs := scanOf(t, n.Graph, spec, Options{}, 21, 6)
			pool := poolOf(t, 1)
			s.Run(pool, n.values)
			got, want := slices.Clone(s.Gradient()), []float64{}
			slope := func(value *float64) (slope float64) {
				centre := *value
				for _, sign := range []float64{1, -1} {
					*value = centre + sign*1e-6
					s.Set("x", 1, inputs["x"][1])
					s.Run(pool, n.values)
					slope += sign * total(s, lanes) / 2e-6
				}
				*value = centre
				return slope
			}
			if !latches {
				got = append(got, make([]float64, 21)...)
				s.Output(0, 1, got[len(got)-21:])
			}
			for i := range got {
				if i < len(n.values) {
					want = append(want, slope(&n.values[i]))
				} else {
					want = append(want, slope(&inputs["x"][1][i-len(n.values)]))
				}
			}
			near(t, fmt.Sprint(latches, lanes), got, want, 1e-6)
		}
	}
}

func TestScansAgreeAcrossBackendsAndThreads(t *testing.T) {
	n, loss := hybrid(rand.New(rand.NewPCG(3, 3)), true)
	gradient := func(options Options, threads int) []float64 {
		s, _ := scanOf(t, n.Graph, ScanSpec{Lanes: 150, Sums: []sym.Expr{loss}, Trained: n.parameters, Detached: true}, options, 30, 7)
		s.Run(poolOf(t, threads), n.values)
		return append(s.Gradient(), total(s, 150))
	}
	oracle := gradient(Options{Options: kernel.Options{Backend: kernel.Interpreter}}, 1)
	for _, backend := range kernel.Available() {
		for single, tolerance := range map[bool]float64{true: 1e-4, false: 1e-12} {
			options := Options{Options: kernel.Options{Backend: backend}, Single: single}
			near(t, fmt.Sprint(options), gradient(options, 1), oracle, tolerance)
			if !slices.Equal(gradient(options, 1), gradient(options, 3)) {
				t.Errorf("%v: three threads give other bits than one", options)
			}
		}
	}
}
