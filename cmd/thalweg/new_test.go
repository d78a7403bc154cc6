package main

import (
	"io"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/examples"
)

func TestCopiedExamplesNeedNothingOutsideTheirFolders(t *testing.T) {
	for _, name := range examples.Names() {
		if path.Dir(name) == "plugins" {
			continue // these need their languages' tools, and are copied by the plugins' tests
		}
		var problems strings.Builder
		dir := filepath.Join(t.TempDir(), name)
		if run([]string{"new", name, "--dir", dir}, io.Discard, &problems) != 0 || run([]string{"validate", dir}, io.Discard, &problems) != 0 {
			t.Errorf("%s: %s", name, &problems)
		}
	}
}
