package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"thalweg": main})
}

// scriptCommands are commands that scripts may use besides the standard ones. Test files add theirs in init.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"status": expectStatus,
}

func TestScripts(t *testing.T) {
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	cache := t.TempDir()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", RequireExplicitExec: true, RequireUniqueNames: true, Cmds: scriptCommands,
		UpdateScripts: os.Getenv("THALWEG_UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPOSITORY", repository)
			env.Setenv("XDG_CACHE_HOME", cache)
			return nil
		},
	})
}

// expectStatus is `status N PROGRAM ARGS...`: exec that demands one exit status.
func expectStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func printed(t *testing.T, args ...string) string {
	var out strings.Builder
	if status := run(args, &out, &out); status != 0 {
		t.Fatalf("%v exited with status %d:\n%s", args, status, &out)
	}
	return out.String()
}
