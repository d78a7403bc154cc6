//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestPlugins(t *testing.T) { runPluginScripts(t, "testdata/plugins", "") }

func TestPythonPlugins(t *testing.T) {
	python := os.Getenv("THALWEG_TEST_PYTHON")
	if python == "" && os.Getenv("CI") != "" {
		t.Fatal("THALWEG_TEST_PYTHON is not set")
	} else if python == "" {
		t.Skip("THALWEG_TEST_PYTHON is not set")
	}
	runPluginScripts(t, "testdata/plugins/python", python)
}

// PyTorch has an interpreter of its own, since PyPI's build for Linux brings gigabytes of CUDA.
func TestPyTorchPlugin(t *testing.T) {
	python := os.Getenv("THALWEG_TEST_PYTORCH")
	if python == "" {
		t.Skip("THALWEG_TEST_PYTORCH does not name a Python with PyTorch")
	}
	runPluginScripts(t, "testdata/plugins/pytorch", python)
}

func runPluginScripts(t *testing.T, dir, python string) {
	examples, _ := filepath.Abs("../../examples/plugins")
	// Scripts build with this machine's Go and its caches.
	output, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB", "GONOSUMDB", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED").Output()
	variables := map[string]string{"EXAMPLES": examples, "THALWEG_PYTHON": python, "SSL_CERT_FILE": os.Getenv("SSL_CERT_FILE")}
	if err := errors.Join(err, json.Unmarshal(output, &variables)); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{Dir: dir, RequireExplicitExec: true, RequireUniqueNames: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus, "await": awaitInScript, "gone": expectGone, "serve": serveFolder},
		Setup: func(env *testscript.Env) error {
			for name, value := range variables {
				env.Setenv(name, value)
			}
			env.Setenv("HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			return nil
		},
	})
}

// awaitInScript is `await FILE`.
func awaitInScript(ts *testscript.TestScript, _ bool, args []string) {
	if !awaitFile(ts.MkAbs(args[0])) {
		ts.Fatalf("%s never appeared", args[0])
	}
}

// expectGone is `gone FILE`: every process that the file lists must end.
func expectGone(ts *testscript.TestScript, _ bool, args []string) {
	pids := strings.Fields(ts.ReadFile(args[0]))
	for _, pid := range pids {
		if !eventually(func() bool {
			if _, err := os.Stat("/proc/self"); err != nil {
				return exec.Command("ps", "-p", pid).Run() != nil
			}
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		}) {
			ts.Fatalf("process %s is still running", pid)
		}
	}
	if len(pids) == 0 {
		ts.Fatalf("%s lists no process", args[0])
	}
}

// serveFolder is `serve DIR`: it serves the folder on the loopback address, at $SERVER.
func serveFolder(ts *testscript.TestScript, _ bool, args []string) {
	server := httptest.NewServer(http.FileServer(http.Dir(ts.MkAbs(args[0]))))
	ts.Defer(server.Close)
	ts.Setenv("SERVER", server.URL)
}

// BenchmarkPluginForEach applies a sweep of a plugin's stages, and counts the processes that served it.
func BenchmarkPluginForEach(b *testing.B) {
	const members = 1000
	for b.Loop() {
		dir := b.TempDir()
		spec := fmt.Sprintf(`plugin "fix" { command = ["thalweg", "fixture", "well"] }
			solver "fix_act" "sweep" {
				for_each = range(100, %d)
				size     = each.value
			}`, 100+members)
		os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(spec), 0o666)
		if run([]string{"apply", dir}, io.Discard, os.Stderr) != 0 {
			b.Fatal("the apply failed")
		}
		pids, _ := os.ReadFile(filepath.Join(dir, "pids"))
		b.ReportMetric(float64(len(strings.Fields(string(pids)))), "processes")
	}
	b.ReportMetric(members, "stages")
}
