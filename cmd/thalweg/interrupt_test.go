//go:build unix

package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/thalweg/thalweg/runtime"
)

const trainingSpec = `
variable "steps" { default = 5 }

domain "rod" {
  space = { x = [0, 1] }
  time  = [0, 1]
}

pde "string" {
  domain    = domain.rod
  fields    = ["u"]
  equations = [d(u, t) == d(u, x, x) + sin(9 * x)]
  initial   = [u == 0]
  boundary { conditions = [u == 0] }
}

model "mlp" "small" { hidden = [8, 8] }

pinn "string" {
  problem   = pde.string
  model     = model.small
  points    = { interior = 600 }
  windows   = 2
  sampling  = "retain"
  balance   = "relobralo"
  causal    = true
  optimizer "adam" { steps = var.steps }
  optimizer "soap" { steps = 3 }
  optimizer "gauss_newton" { steps = 3 }
  optimizer "broyden" { steps = 10 }
}

data "grid" "line" {
  domain = domain.rod
  grid   = { x = 7, t = 3 }
}

predict "line" {
  model = pinn.string
  data  = data.line
}

output "u" { value = predict.line.u }
`

func writeTrainingSpec(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "main.hcl")
	if err := os.WriteFile(path, []byte(trainingSpec), 0o666); err != nil {
		t.Fatal(err)
	}
	t.Setenv("THALWEG_STORE", "")
	return path
}

func TestInterruptedTrainingResumesToTheSameBits(t *testing.T) {
	whole := writeTrainingSpec(t)
	printed(t, "apply", whole, "--parallelism", "2")
	// A stage reports its first step at once, so each of these applies is stopped a step or so further on.
	spec, phases, windows := writeTrainingSpec(t), map[string]bool{}, 0
	for windows < 2 || !phases["broyden"] {
		plan, err := (&app{stdout: io.Discard, stderr: os.Stderr}).planOf(spec, &specFlags{}, true)
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		plan.Apply(ctx, 1, func(event runtime.Event) {
			if event.Progress != nil {
				if event.Phase == "adam" && (windows == 0 || phases["broyden"]) {
					windows, phases["broyden"] = windows+1, false
				}
				phases[event.Phase] = event.Done >= 3
				stop()
			}
		})
		if stop(); !strings.Contains(printed(t, "plan", spec), "pinn.string (resumes from its checkpoint)") {
			t.Fatalf("stopping after %v left no checkpoint", phases)
		}
	}
	printed(t, "apply", spec, "--parallelism", "1")
	if got, want := printed(t, "output", spec), printed(t, "output", whole); got != want {
		t.Errorf("with interruptions it came to %s instead of %s", got, want)
	}
}

// interrupter presses Ctrl-C when the training starts.
type interrupter struct{ printed bytes.Buffer }

func (i *interrupter) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("pinn.string: started")) {
		syscall.Kill(os.Getpid(), syscall.SIGINT)
	}
	return i.printed.Write(line)
}

func TestControlCEndsAnApplyInGoodOrder(t *testing.T) {
	out := &interrupter{}
	status := run([]string{"apply", writeTrainingSpec(t), "--var", "steps=100000"}, out, out)
	if text := out.printed.String(); status != 1 || !strings.Contains(text, "pinn.string: interrupted") || !strings.Contains(text, "\nInterrupted: ") {
		t.Errorf("status %d after:\n%s", status, text)
	}
}
