//go:build unix

package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const sweepSpec = `
data "grid" "line" {
  for_each  = range(4)
  grid      = { x = range(200) }
  variables = { y = sin(x / 40 + each.value) }
}
model "mlp" "net" {
  inputs  = ["x"]
  outputs = ["y"]
  hidden  = [4]
}
train "net" {
  for_each = data.line
  model    = model.net
  data     = each.value
  optimizer "adam" { steps = 20 }
}
predict "line" {
  for_each = train.net
  model    = each.value
  data     = data.line[each.key]
}
export "line" {
  for_each = predict.line
  data     = each.value
  path     = "out/${each.key}.csv"
}
output "losses" { value = [for fitted in train.net : fitted.loss] }
`

// applyUntil runs an apply in a process of its own, which it kills a pause after some line, and lists the stages that it saw finish.
func applyUntil(t *testing.T, dir string, lines int, pause time.Duration) (finished []string, killed bool) {
	cmd := exec.Command("thalweg", "apply", dir, "--json", "--parallelism", "2")
	out := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Error(err)
		return nil, false
	}
	var last string
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		var event struct{ Type, Address string }
		if last = scanner.Text(); json.Unmarshal(scanner.Bytes(), &event) == nil && event.Type == "finished" {
			finished = append(finished, event.Address)
		}
		if lines--; lines == 0 {
			time.Sleep(pause)
			cmd.Process.Kill()
		}
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		t.Errorf("an apply ended with %v after %s", err, last)
	}
	return finished, !cmd.ProcessState.Exited()
}

func contentsOf(pattern string) map[string]string {
	contents := map[string]string{}
	for _, path := range must(filepath.Glob(pattern)) {
		contents[filepath.Base(path)] = string(must(os.ReadFile(path)))
	}
	return contents
}

// THALWEG_TEST_KILLS sets how many processes are killed.
func TestKilledAppliesLoseNothing(t *testing.T) {
	t.Setenv("THALWEG_STORE", "")
	fresh := func() string {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(sweepSpec), 0o666); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	calm, random := fresh(), rand.New(rand.NewPCG(1, 2))
	applyUntil(t, calm, 0, 0)
	files := contentsOf(calm + "/out/*")
	for kills, wanted := 0, must(strconv.Atoi(cmp.Or(os.Getenv("THALWEG_TEST_KILLS"), "16"))); kills < wanted && !t.Failed(); {
		dir := fresh()
		for range 4 {
			var finished [2][]string
			var killed [2]bool
			var both sync.WaitGroup
			for i := range 2 {
				lines, pause := 1+random.IntN(12), time.Duration(random.IntN(2000))*time.Microsecond
				both.Go(func() { finished[i], killed[i] = applyUntil(t, dir, lines, pause) })
			}
			both.Wait()
			plan := printed(t, "plan", dir, "--json")
			for i := range 2 {
				if killed[i] {
					kills++
				}
				for _, address := range finished[i] {
					if strings.Contains(plan, fmt.Sprintf(`"address":%q,"action":"run"`, address)) {
						t.Errorf("%s finished, and was lost", address)
					}
				}
			}
			for name, content := range contentsOf(dir + "/out/*.csv") {
				if content != files[name] {
					t.Errorf("%s is partial or wrong", name)
				}
			}
			printed(t, "verify", dir)
		}
		var both sync.WaitGroup
		both.Go(func() { applyUntil(t, dir, 0, 0) })
		applyUntil(t, dir, 0, 0)
		both.Wait()
		for _, pattern := range []string{"/out/*", "/.thalweg/blobs/*", "/.thalweg/locks/*", "/.thalweg/tmp/*"} {
			if got, want := contentsOf(dir+pattern), contentsOf(calm+pattern); !maps.Equal(got, want) {
				t.Errorf("%s has %d files, unlike the %d of an undisturbed run", pattern, len(got), len(want))
			}
		}
		if left := must(filepath.Glob(dir + "/.thalweg/locks/*")); left != nil {
			t.Errorf("locks were left: %v", left)
		}
		if got, want := printed(t, "output", dir), printed(t, "output", calm); got != want {
			t.Errorf("it came to %s instead of %s", got, want)
		}
	}
}
