package main

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/system"
)

const hbvDays, hbvBasins, hbvSets = 730, 100, 16

// hbvGradient prepares the work of peers/jax_steps.py hbv: the built-in HBV without routing and with linear
// evaporation, on synthetic weather, differentiated by 12 parameters for each set of each basin.
// No spec does just this, so it is called directly.
func hbvGradient() (scan compute.Scan, raw []float64, err error) {
	types := system.Types()
	hbv := types[slices.IndexFunc(types, func(t plugins.Type) bool { return t.Schema().Type == "hbv" })].(plugins.ModelType)
	settings := dsl.NewSettings("parameters", dsl.NewSettings("gamma", 1.0, "shape", 1.0, "scale", 1.0), "outputs", []any{"runoff"})
	model, err := hbv.New(context.Background(), settings, struct{ plugins.Host }{})
	if err != nil {
		return nil, nil, err
	}
	g, isBasin := graph.New(), make([]sym.Expr, hbvBasins)
	for basin := range isBasin {
		isBasin[basin] = g.Fixed("basin" + strconv.Itoa(basin))
	}
	bounds, parameters := model.Signature().Bounds, map[string]sym.Expr{}
	table := g.Parameter(graph.Shape{Rows: len(bounds) * hbvSets, Cols: hbvBasins})
	own := g.Product(table, g.Stack(isBasin...))
	for i, bound := range bounds {
		parameters[bound.Name] = sym.Add(sym.Const(bound.Low), sym.Scale(bound.High-bound.Low, sym.Sigmoid(g.Rows(own, i*hbvSets, hbvSets))))
	}
	flow, err := model.(plugins.Differentiable).Build(g, plugins.GraphInputs(g, model.Signature().Inputs), parameters)
	if err != nil {
		return nil, nil, err
	}
	loss := sym.Scale(1.0/(hbvDays*hbvBasins), sym.Square(sym.Sub(flow[0], g.Input("observed"))))
	scan, err = compute.CompileScan(g, compute.ScanSpec{Lanes: hbvBasins, Sums: []sym.Expr{loss}, Trained: []sym.Expr{table}}, compute.Options{Single: true})
	if err != nil {
		return nil, nil, err
	}
	rng := rand.New(rand.NewPCG(0, 0))
	for range g.Parameters {
		raw = append(raw, rng.NormFloat64())
	}
	if err = scan.SetSteps(hbvDays, 0); err == nil {
		setWeather(scan, rng)
	}
	return scan, raw, err
}

func setWeather(scan compute.Scan, rng *rand.Rand) {
	for basin := range hbvBasins {
		var rain, temperature, pet, observed [hbvDays]float64
		for day := range hbvDays {
			season := math.Sin(float64(day) / 58.1)
			if rng.Float64() < 0.4 {
				rain[day] = 8 * rng.ExpFloat64()
			}
			temperature[day], pet[day], observed[day] = 8+12*season+3*rng.NormFloat64(), 2+1.5*season, rng.Float64()
		}
		scan.Set("basin"+strconv.Itoa(basin), basin, []float64{1})
		scan.Set("precipitation", basin, rain[:])
		scan.Set("temperature", basin, temperature[:])
		scan.Set("pet", basin, pet[:])
		scan.Set("observed", basin, observed[:])
	}
}

// timeHBV is the best of as many runs as the peer gets.
func timeHBV(b *bench) float64 {
	scan, raw, err := hbvGradient()
	if b.err = cmp.Or(b.err, err); err != nil {
		return 0
	}
	pool := compute.NewPool(runtime.NumCPU)
	defer pool.Close()
	best := math.Inf(1)
	for range 8 {
		start := time.Now()
		scan.Run(pool, raw)
		best = min(best, time.Since(start).Seconds()*1e3)
	}
	return best
}
