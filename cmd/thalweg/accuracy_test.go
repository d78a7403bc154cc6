package main

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestAccuracy runs whole problems with known answers. Its scripts may ask whether this is [ci], which has the time for long runs and must have the [data].
func TestAccuracy(t *testing.T) {
	repository, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	data := cmp.Or(os.Getenv("THALWEG_TEST_DATA"), filepath.Join(repository, "../shared/data"))
	_, absent := os.Stat(data)
	ci := os.Getenv("CI") != ""
	testscript.Run(t, testscript.Params{
		Dir: "testdata/accuracy", RequireExplicitExec: true, RequireUniqueNames: true, Cmds: scriptCommands,
		Condition: func(name string) (bool, error) { return ci || name == "data" && absent == nil, nil },
		Setup: func(env *testscript.Env) error {
			env.Setenv("REPOSITORY", repository)
			env.Setenv("DATA", data)
			return nil
		},
	})
}
