// Bench times Thalweg's command line against the fastest peer found for each
// workload. The two take turns, and the best run of each counts. Run it through
// `make bench`, on a machine that is doing nothing else.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
)

func main() {
	binary := flag.String("thalweg", "bin/thalweg", "the program to time")
	python := flag.String("python", "python3", "a Python with examples/bench/peers/requirements.txt installed")
	only := flag.String("only", "", "a regular expression that picks workloads")
	rounds := flag.Int("rounds", 3, "how many turns each side gets")
	published := flag.String("published", "../shared/data/pinn", "the folder of published solutions")
	flag.Parse()
	log.SetFlags(0)
	picked, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("| workload | Thalweg | peer | | ratio | target |\n|---|---|---|---|---|---|")
	failed := false
	for _, w := range workloads {
		if !picked.MatchString(w.name) {
			continue
		}
		ours, theirs, err := compare(w, &bench{binary: *binary, python: *python}, *rounds)
		if err != nil {
			log.Printf("%s: %v", w.name, err)
			failed = true
			continue
		}
		if w.theirs == nil {
			fmt.Printf("| %s | %s | | | | |\n", w.name, duration(ours))
			continue
		}
		fmt.Printf("| %s | %s | %s | %s | %.1f | %g |\n", w.name, duration(ours), w.peer, duration(theirs), theirs/ours, w.target)
	}
	if err := reportAccuracy(&bench{binary: *binary}, picked, *published, *rounds); err != nil {
		log.Fatal(err)
	}
	if failed {
		os.Exit(1)
	}
}

func compare(w workload, b *bench, rounds int) (ours, theirs float64, err error) {
	if b.scratch, err = os.MkdirTemp("", "thalweg-bench"); err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(b.scratch)
	if w.theirs == nil {
		w.theirs = func(*bench) float64 { return 0 }
	}
	var times [2][]float64
	for b.round = 0; b.round < rounds && b.err == nil; b.round++ {
		times[0], times[1] = append(times[0], w.ours(b)), append(times[1], w.theirs(b))
	}
	if b.err != nil {
		return 0, 0, b.err
	}
	slices.Sort(times[0])
	slices.Sort(times[1])
	if w.seeded { // every seed is a job of its own, so ours is judged by its slowest
		return times[0][rounds-1], times[1][rounds/2], nil
	}
	return times[0][0], times[1][0], nil
}

func duration(milliseconds float64) string {
	if milliseconds >= 1000 {
		return fmt.Sprintf("%.3g s", milliseconds/1000)
	}
	return fmt.Sprintf("%.3g ms", milliseconds)
}
