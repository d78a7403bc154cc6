package main

func init() {
	workloads = append(workloads, []workload{
		{name: "neural ODE step, RK4", peer: "torchdiffeq", target: 10, ours: perStep("neural_ode", 2000), theirs: script("torchdiffeq_step.py", "rk4")},
		{name: "neural ODE step, Dormand-Prince", peer: "torchdiffeq", target: 10, ours: perStep("neural_ode", 1000, "integrator=explicit"), theirs: script("torchdiffeq_step.py", "dopri5")},
		{name: "Hamiltonian network and neural ODE, whole example", ours: example("hamiltonian")},
		{name: "correction of a coarse solver, whole example", ours: example("coarse_solver")},
		{name: "operator as a starting guess, whole example", ours: example("warm_start")},
	}...)
}
