package main

import (
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func latestResults(dir, spec string) (*store.Store, map[string]*store.Manifest) {
	results, byAddress := must(store.Open(dir)), map[string]*store.Manifest{}
	for run, err := range results.Runs(spec) {
		for _, stage := range must(run, err).Stages {
			byAddress[stage.Address] = must(results.Manifest(stage.Key))
		}
		break
	}
	return results, byAddress
}

// The fixture is never made again: if this fails, stores that users have no longer open.
func TestStoreOfFormat1OpensWhole(t *testing.T) {
	const spec, name = "testdata/format1", "format1/main.hcl"
	oldDir, newDir := t.TempDir(), t.TempDir()
	if err := os.CopyFS(oldDir, os.DirFS(spec+"/store")); err != nil {
		t.Fatal(err)
	}
	printed(t, "verify", "--store", oldDir)
	old, was := latestResults(oldDir, name)
	if len(was) != 10 {
		t.Fatalf("the fixture's run has %d results", len(was))
	}
	for address := range was {
		printed(t, "show", spec, address, "--store", oldDir)
	}
	// Keys include the build, so the old models are filed under this build's keys for it to predict with.
	plan := must((&app{stdout: io.Discard, stderr: os.Stderr}).planOf(spec, &specFlags{store: newDir}, true))
	for _, node := range plan.Nodes {
		if manifest := was[node.Address]; manifest != nil && manifest.Model != nil {
			moved := *manifest
			moved.Key = node.Key
			if err := plan.Store.Put(&moved, &plugins.Result{Model: must(old.SavedModel(manifest)), Values: manifest.Values}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if text := printed(t, "apply", spec, "--store", newDir); !strings.Contains(text, "6 ran, 4 cached") {
		t.Fatalf("the old models were not used:\n%s", text)
	}
	fresh, now := latestResults(newDir, name)
	for _, model := range []string{"mlp", "lstm", "system", "coupling"} {
		address := `predict.flow["` + model + `"]`
		want := must(old.Dataset(was[address], store.DatasetBlob)).Variable("flow").Values
		got := must(fresh.Dataset(now[address], store.DatasetBlob)).Variable("flow").Values
		for i := range 24 {
			if !(math.Abs(got[i]-want[i]) < 1e-5) { // networks may round differently on another back end
				t.Fatalf("%s gives %v, and gave %v", address, got, want)
			}
		}
	}
	if got, want := now["metric.error"].Values["value"].(float64), was["metric.error"].Values["value"].(float64); !(math.Abs(got-want) < 1e-9) {
		t.Errorf("the metric is %v, and was %v", got, want)
	}
}

func TestPythonReadsTheStoreAsDocumented(t *testing.T) {
	python := os.Getenv("THALWEG_TEST_PYTHON")
	if python == "" && os.Getenv("CI") == "" {
		t.Skip("THALWEG_TEST_PYTHON is not set")
	}
	_, snippet, _ := strings.Cut(string(must(os.ReadFile("../../docs/store.md"))), "```python\n")
	snippet, _, _ = strings.Cut(snippet, "```")
	old, fresh := t.TempDir(), t.TempDir()
	if err := os.CopyFS(filepath.Join(old, ".thalweg"), os.DirFS("testdata/format1/store")); err != nil {
		t.Fatal(err)
	}
	printed(t, "apply", "testdata/format1", "--name", "main", "--store", filepath.Join(fresh, ".thalweg"))
	for _, dir := range []string{old, fresh} {
		cmd := exec.Command(python, "-c", snippet+`
rain = arrays("data.series")["rain"]
assert np.allclose(rain, 1 + np.sin(np.arange(24)))
error = arrays('predict.flow["system"]')["flow"] - arrays("data.series")["flow"]
assert np.isclose(np.sqrt(np.mean(error**2)), manifest("metric.error")["values"]["value"])
assert all(arrays(f'train.fitted["{name}"]', "model") for name in ["mlp", "lstm", "system", "coupling"])`)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
}

func init() {
	// `damage GLOB` changes a byte in the middle of each file that matches, and `remove GLOB` removes them.
	each := func(do func(path string) error) func(*testscript.TestScript, bool, []string) {
		return func(ts *testscript.TestScript, _ bool, args []string) {
			paths := must(filepath.Glob(ts.MkAbs(args[0])))
			if paths == nil {
				ts.Fatalf("nothing matches %s", args[0])
			}
			for _, path := range paths {
				ts.Check(do(path))
			}
		}
	}
	// Files' timestamps lag the clock by up to a tick.
	scriptCommands["wait-for-clock"] = func(*testscript.TestScript, bool, []string) { time.Sleep(20 * time.Millisecond) }
	scriptCommands["remove"] = each(os.Remove)
	scriptCommands["damage"] = each(func(path string) error {
		content := must(os.ReadFile(path))
		content[len(content)/2] ^= 1
		return os.WriteFile(path, content, 0o666)
	})
}
