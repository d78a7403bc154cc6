package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestExportsOpenElsewhere runs the scripts that hand exported files to Python's libraries.
func TestExportsOpenElsewhere(t *testing.T) {
	python := os.Getenv("THALWEG_TEST_PYTHON")
	if python == "" && os.Getenv("CI") == "" {
		t.Skip("THALWEG_TEST_PYTHON is not set")
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/exported", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("PYTHON", python)
		env.Setenv("XDG_CACHE_HOME", env.WorkDir)
		return nil
	}})
}
