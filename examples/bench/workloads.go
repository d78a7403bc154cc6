package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// workload is one job done by both sides. Each gives milliseconds for the same unit of work. Without a peer, ours is timed alone.
type workload struct {
	name, peer   string
	target       float64
	ours, theirs func(*bench) float64
	// seeded says that each round is a different seed.
	seeded bool
}

func spec(name string) string { return folder + "/" + name + ".hcl" }

// perStep times a spec that has a variable `steps`.
func perStep(name string, steps int, variables ...string) func(*bench) float64 {
	return func(b *bench) float64 {
		total, _ := b.apply(spec(name), append(variables, fmt.Sprint("steps=", steps))...)
		return total / float64(steps)
	}
}

// example times a whole example.
func example(name string) func(*bench) float64 {
	return func(b *bench) float64 {
		total, _ := b.apply("examples/" + name)
		return total
	}
}

func script(name string, args ...string) func(*bench) float64 {
	return func(b *bench) float64 { return b.peer(name, args...) }
}

var workloads = []workload{
	{name: "PINN step, small", peer: "JAX", target: 2, ours: perStep("pinn_step", 10000), theirs: script("jax_steps.py", "pinn_small")},
	{name: "PINN step, large", peer: "JAX", target: 2, ours: perStep("pinn_step", 500, "hidden=[64,64,64,64]", "points=8192"), theirs: script("jax_steps.py", "pinn_large")},
	{name: "MLP step", peer: "JAX", target: 2, ours: perStep("mlp_step", 10000), theirs: script("jax_steps.py", "mlp")},
	{name: "HBV loss and gradient", peer: "JAX", target: 8, ours: timeHBV, theirs: script("jax_steps.py", "hbv")},
	{name: "GR4J calibration, a million model-days on one core", peer: "Numba", target: 4, ours: calibrateGR4J, theirs: script("numba_gr4j.py")},
	{name: "LSTM step", peer: "PyTorch", target: 1, ours: perStep("lstm_step", 100), theirs: script("torch_lstm.py")},
	{name: "Burgers, whole job", peer: "DeepXDE", target: 3, seeded: true,
		ours: func(b *bench) float64 {
			total, _ := b.apply("examples/burgers", fmt.Sprint("seed=", b.round))
			return total
		},
		theirs: func(b *bench) float64 { return b.peer("deepxde_burgers.py", strconv.Itoa(b.round)) }},
	{name: "plan, 200 cached stages", peer: "DVC", target: 10, ours: planChain,
		theirs: func(b *bench) float64 { return b.peer("dvc_status.py", b.path("dvc")) }},
	{name: "1 GB of CSV", peer: "pandas", target: 1, ours: loadTable,
		theirs: func(b *bench) float64 { return b.peer("pandas_csv.py", "read", b.path("table.csv")) }},
	{name: "Allen-Cahn step, 512 x 512", peer: "JAX", target: 3, ours: perStep("allen_cahn", 50000), theirs: script("jax_steps.py", "stencil")},
	{name: "Darcy solve, 1024 x 1024", peer: "PyAMG", target: 2, ours: solveDarcy,
		theirs: func(b *bench) float64 { return b.peer("pyamg_darcy.py", b.path("field.npz")) }},
	{name: "local-inertial step, 512 x 512", peer: "Landlab", target: 100, theirs: script("landlab_inertial.py"),
		ours: func(b *bench) float64 {
			total, outputs := b.apply(spec("local_inertial"))
			steps, _ := outputs["steps"].(float64)
			return total / steps
		}},
}

func planChain(b *bench) float64 {
	var text strings.Builder
	text.WriteString("data \"grid\" \"s0\" {\n  grid = { x = [0, 1, 2] }\n  variables = { u = x }\n}\n")
	for i := 1; i < 200; i++ {
		fmt.Fprintf(&text, "data \"derive\" \"s%d\" {\n  from = data.s%d\n  variables = { u = u + 1 }\n}\n", i, i-1)
	}
	chain := b.write("chain.hcl", text.String())
	best, _ := b.thalweg("apply", chain)
	for range 5 {
		elapsed, _ := b.thalweg("plan", chain, "--detailed-exitcode")
		best = min(best, elapsed)
	}
	return best
}

// calibrateGR4J times the whole command, with the search itself and the making of its data.
func calibrateGR4J(b *bench) float64 {
	defer os.RemoveAll(b.path("fresh"))
	total, outputs := b.thalweg("apply", spec("gr4j"), "--store", b.path("fresh"), "--parallelism", "1")
	days, _ := outputs["model_days"].(float64)
	return total / days * 1e6
}

// loadTable includes hashing the file and storing the dataset, which the peer does not do.
func loadTable(b *bench) float64 {
	if b.round == 0 {
		b.peer("pandas_csv.py", "write", b.path("table.csv"))
	}
	name := fmt.Sprint("table", b.round, ".csv") // a new name, whose hash is not remembered
	b.err = cmp.Or(b.err, os.Symlink("table.csv", b.path(name)))
	total, _ := b.apply(b.write("table.hcl", fmt.Sprintf(`data "file" "table" { path = %q }`, name)))
	return total
}

// solveDarcy times the solver's stage, with the field already in the store.
func solveDarcy(b *bench) float64 {
	args := []string{"apply", spec("darcy"), "--store", b.path("store"), "--var", "field=" + b.path("field.npz")}
	b.thalweg(append(args, "--target", "export.log_k")...)
	total, _ := b.thalweg(append(args, "--replace", "solver.darcy")...)
	return total
}
