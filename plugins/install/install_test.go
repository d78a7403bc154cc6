//go:build unix

package install

import (
	"archive/tar"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestArchivesStayWithinTheirFolder(t *testing.T) {
	for want, entry := range map[string]*tar.Header{
		"lies outside":        {Name: "../beside", Typeflag: tar.TypeReg},
		"does not lead to":    {Name: "link", Typeflag: tar.TypeSymlink, Linkname: "../archive"},
		"over the limit of 8": {Name: "huge", Typeflag: tar.TypeReg, Size: maxBytes + 1},
	} {
		dir := t.TempDir()
		file, _ := os.Create(filepath.Join(dir, "archive"))
		zipped := gzip.NewWriter(file)
		tar.NewWriter(zipped).WriteHeader(entry)
		zipped.Close()
		file.Close()
		if err := unpack(file.Name(), filepath.Join(dir, "tree")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry.Name, err, want)
		}
		if exists(filepath.Join(dir, "beside")) {
			t.Error("a file was written outside the folder")
		}
	}
}

func TestOnlyCodeChangesALocalPlugin(t *testing.T) {
	dir, before := t.TempDir(), ""
	for i, step := range []struct {
		file    string
		changes bool
	}{
		{"plugin.py", true}, {"example.hcl", false}, {LockName, false}, {".thalweg/blobs/a", false}, {"__pycache__/plugin.pyc", false},
		{"env/pyvenv.cfg", false}, {"env/lib/a.py", false}, {"data/weights.bin", true}, {"plugin.py", true},
	} {
		path := filepath.Join(dir, step.file)
		os.MkdirAll(filepath.Dir(path), 0o777)
		os.WriteFile(path, []byte{byte(i)}, 0o666)
		sum, err := hashTree(dir, notCode)
		if err != nil || (sum != before) != step.changes {
			t.Errorf("writing %s: changed is %v, error %v", step.file, sum != before, err)
		}
		before = sum
	}
}

func TestGoInputsCoverPackagesInOtherFolders(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777)
		os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666)
	}
	write("go.mod", "module m\n")
	write("plugin/main.go", "package main\nimport _ \"m/physics\"\nfunc main() {}\n")
	sums := map[string]bool{}
	for _, gravity := range []string{"9.8", "9.81"} {
		write("physics/physics.go", "package physics\nconst G = "+gravity+"\n")
		sum, err := hashGoInputs(t.Context(), filepath.Join(dir, "plugin"))
		if err != nil || sums[sum] {
			t.Errorf("the edit went unnoticed, or %v", err)
		}
		sums[sum] = true
	}
}
