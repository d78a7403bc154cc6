package main

import "fmt"

func init() {
	for _, stages := range []int{10_000, 100_000} {
		size := fmt.Sprint("stages=", stages)
		workloads = append(workloads,
			workload{name: fmt.Sprintf("plan, %d new stages", stages), ours: func(b *bench) float64 {
				total, _ := b.thalweg("plan", spec("sweep"), "--store", b.path("empty"), "--var", size)
				return total
			}},
			workload{name: fmt.Sprintf("apply, each of %d trivial stages", stages), ours: func(b *bench) float64 {
				total, _ := b.apply(spec("sweep"), size)
				return total / float64(stages)
			}})
	}
}
