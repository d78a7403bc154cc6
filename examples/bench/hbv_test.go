package main

import (
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/thalweg/thalweg/stdlib/compute"
)

func BenchmarkHBVLossAndGradient(b *testing.B) {
	scan, raw, err := hbvGradient()
	if err != nil {
		b.Fatal(err)
	}
	pool := compute.NewPool(func() int { return runtime.GOMAXPROCS(0) })
	defer pool.Close()
	best := math.Inf(1)
	for b.Loop() {
		start := time.Now()
		scan.Run(pool, raw)
		best = min(best, time.Since(start).Seconds()*1e3)
	}
	b.ReportMetric(best, "best-ms")
	for _, slope := range scan.Gradient() {
		if slope-slope != 0 {
			b.Fatalf("the gradient holds %v", slope)
		}
	}
}
