package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const smallSolve = `
domain "ring" {
  space    = { x = [0, 2 * pi] }
  time     = [0, 1]
  periodic = ["x"]
}
pde "heat" {
  domain    = domain.ring
  fields    = ["u"]
  equations = [d(u, t) == d(u, x, x)]
  initial   = [u == sin(x)]
}
solver "finite_volume" "heat" {
  problem = pde.heat
  grid    = { x = 32, t = 3 }
}
`

// The ban cannot be lifted, so the test runs again in a process of its own.
func TestTheInterpreterTakesOverWhereExecutableMemoryIsForbidden(t *testing.T) {
	const marker = "THALWEG_TEST_FORBIDDEN"
	if os.Getenv(marker) != "" {
		if err := unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0); err != nil {
			t.Skip(err)
		}
		spec := filepath.Join(t.TempDir(), "main.hcl")
		if os.WriteFile(spec, []byte(smallSolve), 0o666) != nil || run([]string{"apply", spec}, os.Stdout, os.Stdout)+run([]string{"version"}, os.Stdout, os.Stdout) != 0 {
			t.Fail()
		}
		return
	}
	again := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	again.Env = append(os.Environ(), marker+"=1", "THALWEG_BACKEND=")
	output, err := again.CombinedOutput()
	if text := string(output); strings.Contains(text, "--- SKIP") {
		t.Skip("only Linux 6.3 and later let a process forbid itself executable memory")
	} else if err != nil || !strings.Contains(text, "Warning: This system forbids executable memory") || !strings.Contains(text, "back end interpreter") {
		t.Errorf("%v\n%s", err, text)
	}
}
