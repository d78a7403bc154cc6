// Thalweg plans and runs physics-aware machine learning that is described in HCL.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

func main() {
	putOffCollection()
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

// putOffCollection lets the heap reach 32 MB instead of 4 before it is first collected, which most plans never do.
func putOffCollection() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new([64]byte), func(usual int) { debug.SetGCPercent(usual) }, debug.SetGCPercent(800))
	}
}
