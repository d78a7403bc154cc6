package main

func init() {
	workloads = append(workloads,
		workload{name: "mixture-density step", peer: "JAX", target: 2, ours: perStep("mixture_step", 5000), theirs: script("jax_tasks.py", "mixture")},
		workload{name: "first-order MAML step, 8 tasks of 10 steps", peer: "JAX", target: 2, ours: perStep("maml_step", 5000), theirs: script("jax_tasks.py", "maml")})
}
