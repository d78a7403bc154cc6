package main

func init() {
	workloads = append(workloads,
		workload{name: "weak-form discovery with an ensemble, KdV 512 x 201", peer: "PySINDy", target: 2, ours: onExported("discover", "discover.law"),
			theirs: func(b *bench) float64 { return b.peer("pysindy_kdv.py", b.path("field.npz")) }},
		workload{name: "DMD, 300 snapshots of 16,384 points", peer: "PyDMD", target: 2, ours: onExported("dmd", "train.dmd"),
			theirs: func(b *bench) float64 { return b.peer("pydmd_waves.py", b.path("field.npz")) }})
}

// onExported times one stage of a spec whose data is already in the store, and has been exported for the peer.
func onExported(name, stage string) func(*bench) float64 {
	return func(b *bench) float64 {
		args := []string{"apply", spec(name), "--store", b.path("store"), "--var", "field=" + b.path("field.npz")}
		b.thalweg(append(args, "--target", "export.field")...)
		total, _ := b.thalweg(append(args, "--replace", stage)...)
		return total
	}
}
