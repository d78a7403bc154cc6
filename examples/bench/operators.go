package main

func init() {
	workloads = append(workloads, []workload{
		{name: "FNO step", peer: "PyTorch", target: 3, ours: perStep("fno_step", 400), theirs: script("torch_fno.py")},
		{name: "graph network on a mesh, whole example", ours: example("mesh_rollout")},
		{name: "graph network on a river, whole example", ours: example("river_graph")},
	}...)
}
