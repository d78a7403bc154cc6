package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/regress"
	"github.com/thalweg/thalweg/stdlib/surrogate"
)

// These are timed in process on both sides, since some take less time than reading their data.
func init() {
	workloads = append(workloads,
		againstScikitLearn("Gaussian process, 2,000 x 10", "gp", 2, regression("gaussian_process", 2000, 10)),
		againstScikitLearn("random forest, 200 trees, 6,000 x 20", "forest", 2, regression("random_forest", 6000, 20)),
		againstScikitLearn("linear SVR, 6,000 x 20", "svr", 1, regression("svr", 6000, 20, "kernel", "linear")),
		againstScikitLearn("SVD, 50 modes of 6,000 x 4,000", "svd", 1, decomposition))
}

// A fitting gives its data, its best time in milliseconds, and its error.
type fitting func() (data *mat.Dense, milliseconds, miss float64, err error)

// againstScikitLearn hands the peer the same data and our error. The peer fails if its own is clearly lower.
func againstScikitLearn(name, kind string, target float64, fit fitting) workload {
	var arguments []string
	return workload{name: name, peer: "scikit-learn", target: target,
		ours: func(b *bench) float64 {
			data, milliseconds, miss, err := fit()
			if b.err = cmp.Or(b.err, err); err == nil {
				bytes, _ := binary.Append(nil, binary.LittleEndian, data.RawMatrix().Data)
				arguments = []string{kind, b.write("data", string(bytes)), fmt.Sprint(data.RawMatrix().Cols), fmt.Sprint(miss)}
			}
			return milliseconds
		},
		theirs: func(b *bench) float64 { return b.peer("sklearn_fit.py", arguments...) }}
}

func bestOfThree(job func() error) (milliseconds float64, err error) {
	milliseconds = math.Inf(1)
	for i := 0; i < 3 && err == nil; i++ {
		start := time.Now()
		err = job()
		milliseconds = min(milliseconds, time.Since(start).Seconds()*1e3)
	}
	return milliseconds, err
}

type allCores struct{ plugins.Host }

func (allCores) Threads() int { return runtime.GOMAXPROCS(0) }

// heldOut is how many rows, which have no noise, follow those that are fitted.
const heldOut = 2000

// regression fits Friedman's first problem. The data's last column is the target.
func regression(kind string, rows, inputs int, pairs ...any) fitting {
	return func() (data *mat.Dense, milliseconds, miss float64, err error) {
		rng, ctx := rand.New(rand.NewPCG(0, 0)), context.Background()
		data = mat.NewDense(rows+heldOut, inputs+1, nil)
		data.Apply(func(int, int, float64) float64 { return rng.Float64() }, data)
		for i := range rows + heldOut {
			x := data.RawRowView(i)
			if x[inputs] = 10*math.Sin(math.Pi*x[0]*x[1]) + 20*math.Pow(x[2]-0.5, 2) + 10*x[3] + 5*x[4]; i < rows {
				x[inputs] += rng.NormFloat64()
			}
		}
		table := plugins.NewDataset()
		for j := range inputs + 1 {
			table.Set(plugins.NewVariable(fmt.Sprint("x", j), []string{"row"}, []int{rows + heldOut}, mat.Col(nil, j, data)))
		}
		fitted, held := table.Take("row", plugins.Positions(rows)), table.Take("row", plugins.Positions(rows + heldOut)[rows:])
		types, settings, ports := regress.Types(), dsl.NewSettings(pairs...), plugins.Ports(table.Names()...)
		regressor := types[slices.IndexFunc(types, func(t plugins.Type) bool { return t.Schema().Type == kind })].(plugins.ModelType)
		for _, attribute := range regressor.Schema().Attributes {
			settings.Set(attribute.Name, cmp.Or(settings.Value(attribute.Name), attribute.Default))
		}
		model, err := regressor.New(ctx, settings, allCores{})
		if err != nil {
			return nil, 0, 0, err
		}
		if milliseconds, err = bestOfThree(func() error {
			return model.(plugins.Fitter).Fit(ctx, plugins.FitRequest{Inputs: fitted, Targets: fitted, InputPorts: ports[:inputs], TargetPorts: ports[inputs:]})
		}); err != nil {
			return nil, 0, 0, err
		}
		predicted, err := model.Predict(ctx, held)
		if err != nil {
			return nil, 0, 0, err
		}
		return data, milliseconds, floats.Distance(predicted.Variables[0].Values, held.Variables[inputs].Values, 2) / math.Sqrt(heldOut), nil
	}
}

// decomposition has a slowly falling spectrum. Its error is the size of what the modes miss.
func decomposition() (data *mat.Dense, milliseconds, miss float64, err error) {
	rng, pool := rand.New(rand.NewPCG(0, 0)), compute.NewPool(allCores{}.Threads)
	defer pool.Close()
	data = mat.NewDense(6000, 4000, nil)
	data.Apply(func(_, j int, _ float64) float64 { return rng.NormFloat64() / float64(1+j) }, data)
	var values []float64
	milliseconds, err = bestOfThree(func() (err error) {
		values, err = surrogate.SingularValues(pool, data, 50)
		return err
	})
	return data, milliseconds, math.Sqrt(math.Pow(mat.Norm(data, 2), 2) - floats.Dot(values, values)), err
}
