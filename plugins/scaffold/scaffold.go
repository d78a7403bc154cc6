// Package scaffold writes a folder to start from: a new, working plugin or a copy of an example.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/python"
)

//go:embed all:templates
var templates embed.FS

const (
	module = "github.com/thalweg/thalweg"
	// sdkFolder holds the plugin's copy of the SDK, which is in no package registry.
	sdkFolder = "thalweg-sdk"
)

// Write makes a plugin in a folder. It overwrites nothing.
func Write(name, language, dir string) error {
	if !regexp.MustCompile(`^[a-z][a-z0-9_]*$`).MatchString(name) {
		return fmt.Errorf("the name %q must be lower-case letters, digits and underscores, beginning with a letter", name)
	}
	if language != "go" && language != "python" {
		return fmt.Errorf("--lang must be go or python, not %q", language)
	}
	files := tree{}
	files.add(templates, "templates/common", ".")
	files.add(templates, "templates/"+language, ".")
	for file, content := range files {
		files[file] = bytes.ReplaceAll(content, []byte("NAME"), []byte(name))
	}
	if language == "python" {
		files.add(python.SDK, ".", sdkFolder)
		return files.write(dir)
	}
	return files.writeGoPlugin(name, dir)
}

// Copy writes one of the examples to a folder, so that it runs there. It overwrites nothing.
func Copy(examples fs.FS, name, dir string) error {
	files := tree{}
	files.add(examples, name, ".")
	for file, content := range files {
		files[file] = bytes.ReplaceAll(content, []byte(" examples/"+name), []byte(" "+dir)) // in the commands that comments give
	}
	if files["main.go"] != nil {
		return files.writeGoPlugin(path.Base(name), dir)
	}
	return files.write(dir)
}

// writeGoPlugin writes the files as a module, with a copy of the SDK.
func (t tree) writeGoPlugin(name, dir string) error {
	t.add(dsl.Code, ".", sdkFolder+"/dsl")
	t.add(plugins.Code, ".", sdkFolder+"/plugins")
	t[sdkFolder+"/go.mod"] = []byte(goMod(module))
	t["go.mod"] = fmt.Appendf(nil, "%s\nrequire %s v0.0.0\n\nreplace %s => ./%s\n", goMod("thalweg-plugin-"+name), module, module, sdkFolder)
	if err := t.write(dir); err != nil {
		return err
	}
	// This writes go.sum. Unlike `go mod tidy`, it does not fetch what the dependencies' own tests need.
	list := exec.Command("go", "list", "-mod=mod", "-buildvcs=false", "-deps", ".")
	list.Dir, list.Env = dir, append(os.Environ(), "GOWORK=off")
	var complaints strings.Builder
	if list.Stderr = &complaints; list.Run() != nil {
		return fmt.Errorf("the plugin was written, but Go is missing or could not get its modules. Run go mod tidy in %s\n%s", dir, complaints.String())
	}
	return nil
}

// tree is the content of files, by path.
type tree map[string][]byte

func (t tree) add(from fs.FS, root, under string) {
	fs.WalkDir(from, root, func(name string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() && !strings.HasSuffix(name, "_test.go") && name != "embedded.go" {
			t[path.Join(under, strings.TrimSuffix(strings.TrimPrefix(name, root+"/"), ".tmpl"))], _ = fs.ReadFile(from, name)
		}
		return nil
	})
}

func (t tree) write(dir string) error {
	for name := range t {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists already, so nothing was written. Choose another folder with --dir", filepath.Join(dir, name))
		}
	}
	for name, content := range t {
		file, mode := filepath.Join(dir, name), fs.FileMode(0o666)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o777
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, content, mode)); err != nil {
			return err
		}
	}
	return nil
}

// goMod pins the versions that this program was built with.
func goMod(name string) string {
	text := "module " + name + "\n\ngo 1.26.0\n\nrequire (\n"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			text += "\t" + dependency.Path + " " + dependency.Version + "\n"
		}
	}
	return text + ")\n"
}
