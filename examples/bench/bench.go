package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// folder holds the specs and the peers, as seen from the root of the repository.
const folder = "examples/bench"

// bench runs the two sides of one workload. It keeps the first error, so that workloads need not check each step.
type bench struct {
	binary, python, scratch string
	round                   int
	err                     error
}

func (b *bench) path(name string) string { return filepath.Join(b.scratch, name) }

// command gives a program's wall time in milliseconds, and decodes its last line of output.
func (b *bench) command(last any, program string, args ...string) float64 {
	var out, problems bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &out, &problems
	// glibc's default trimming slows several peers by a factor of two to four.
	cmd.Env = append(os.Environ(), "MALLOC_TRIM_THRESHOLD_=8000000000", "MALLOC_MMAP_MAX_=0", "MALLOC_TOP_PAD_=268435456")
	start := time.Now()
	err := cmd.Run()
	elapsed := time.Since(start)
	if text := bytes.TrimSpace(out.Bytes()); err == nil {
		err = json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], last)
	}
	if err != nil {
		b.err = cmp.Or(b.err, fmt.Errorf("%s: %w\n%s%s", cmd, err, &out, &problems))
	}
	return elapsed.Seconds() * 1e3
}

// thalweg times one whole command, start-up included, and gives the spec's outputs.
func (b *bench) thalweg(args ...string) (milliseconds float64, outputs map[string]any) {
	var summary struct{ Outputs map[string]any }
	return b.command(&summary, b.binary, append(args, "--json")...), summary.Outputs
}

// apply times a spec from an empty store.
func (b *bench) apply(spec string, variables ...string) (milliseconds float64, outputs map[string]any) {
	args := []string{"apply", spec, "--store", b.path("fresh")}
	defer os.RemoveAll(b.path("fresh"))
	for _, variable := range variables {
		args = append(args, "--var", variable)
	}
	return b.thalweg(args...)
}

// peer gives the time that a peer's script reports for itself, which leaves out its start-up and compilation.
func (b *bench) peer(script string, args ...string) float64 {
	var result struct {
		Best float64 `json:"best_ms"`
	}
	b.command(&result, b.python, append([]string{filepath.Join(folder, "peers", script)}, args...)...)
	return result.Best
}

func (b *bench) write(name, text string) string {
	b.err = cmp.Or(b.err, os.WriteFile(b.path(name), []byte(text), 0o666))
	return b.path(name)
}
