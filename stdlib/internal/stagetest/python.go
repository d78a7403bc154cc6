package stagetest

import (
	"os"
	"testing"
)

// Python is the interpreter named in THALWEG_TEST_PYTHON, which has the packages of .ci/requirements.txt.
// Without one the test is skipped, except in CI, where it fails.
func Python(t testing.TB) string {
	t.Helper()
	python := os.Getenv("THALWEG_TEST_PYTHON")
	if python == "" {
		if os.Getenv("CI") != "" {
			t.Fatal("THALWEG_TEST_PYTHON is not set")
		}
		t.Skip("THALWEG_TEST_PYTHON is not set")
	}
	return python
}
