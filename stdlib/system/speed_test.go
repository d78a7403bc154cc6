package system

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// BenchmarkCandidates is the inner loop of a search: many sets of parameters on one record, in float64 on one thread.
func BenchmarkCandidates(b *testing.B) {
	const lanes, days = 64, 3653
	series, rng := weather(days), rand.New(rand.NewPCG(1, 1))
	for _, kind := range []string{"gr4j", "hbv", "xinanjiang"} {
		b.Run(kind, func(b *testing.B) {
			model, g, parameters := modelOf(b, kind, `outputs = ["q"]`), graph.New(), map[string]sym.Expr{}
			for _, bound := range model.bounds {
				parameters[bound.Name] = g.Fixed(bound.Name)
			}
			q, _ := model.Build(g, plugins.GraphInputs(g, model.Signature().Inputs), parameters)
			scan, err := compute.CompileScan(g, compute.ScanSpec{Lanes: lanes, Sums: []sym.Expr{sym.Square(q[0])}}, compute.Options{})
			if err != nil || scan.SetSteps(days, 0) != nil {
				b.Fatal(err)
			}
			for lane := range lanes {
				for name, values := range series {
					scan.Set(name, lane, values)
				}
				for i, value := range draw(model.bounds, 1, rng.Float64) {
					scan.Set(model.bounds[i].Name, lane, []float64{value})
				}
			}
			pool, best := compute.NewPool(func() int { return 1 }), math.Inf(1)
			defer pool.Close()
			for b.Loop() {
				start := time.Now()
				scan.Run(pool, nil)
				best = min(best, float64(time.Since(start)))
			}
			b.ReportMetric(best/(lanes*days), "best-ns/day")
		})
	}
}
