package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// problem is a spec in the folder accuracy, whose output `error` is a PINN's relative L2 error.
type problem struct {
	name, spec string
	target     float64
	// published says that it reads its reference from the folder of published solutions.
	published bool
}

var problems = []problem{
	{"Burgers, a longer run", "burgers", 1e-6, true},
	{"Helmholtz (1, 4), a longer run", "helmholtz", 1e-7, false},
	{"Allen-Cahn, in windows", "allen_cahn", 2e-5, false},
	{"KdV", "kdv", 3e-4, false},
	{"Laplace with holes", "laplace_holes", 5e-3, true},
	{"screened Poisson with holes", "boltzmann_holes", 5e-3, true},
	{"lid-driven cavity", "cavity", 5e-3, true},
}

// reportAccuracy solves each problem once for each seed, and prints the errors and times.
func reportAccuracy(b *bench, picked *regexp.Regexp, published string, seeds int) (err error) {
	if b.scratch, err = os.MkdirTemp("", "thalweg-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if published, err = filepath.Abs(published); err != nil {
		return err
	}
	_, absent := os.Stat(published)
	for i, p := range slices.DeleteFunc(slices.Clone(problems), func(p problem) bool { return !picked.MatchString("PINN accuracy: " + p.name) }) {
		if i == 0 {
			fmt.Println("\n| PINN accuracy | median error | worst | target | median time | longest |\n|---|---|---|---|---|---|")
		}
		if p.published && absent != nil {
			fmt.Printf("| %s | skipped: %v |\n", p.name, absent)
			continue
		}
		errors, times := make([]float64, seeds), make([]float64, seeds)
		for seed := range seeds {
			variables := []string{fmt.Sprint("seed=", seed)}
			if p.published {
				variables = append(variables, "data="+published)
			}
			var outputs map[string]any
			times[seed], outputs = b.apply(spec("accuracy/"+p.spec), variables...)
			errors[seed], _ = outputs["error"].(float64)
		}
		if b.err != nil {
			return b.err
		}
		slices.Sort(errors)
		slices.Sort(times)
		fmt.Printf("| %s | %.1e | %.1e | %.0e | %s | %s |\n", p.name, errors[seeds/2], errors[seeds-1], p.target, duration(times[seeds/2]), duration(times[seeds-1]))
	}
	return nil
}
