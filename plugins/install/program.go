package install

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/thalweg/thalweg/dsl"
)

// Program is a plugin that is ready to start.
type Program struct {
	Command []string
	Env     []string
	// Identity changes whenever the code does.
	Identity string
	// Verify checks again that fetched code matches the lock.
	Verify func() error
}

// Program finds a source's program. A local Go plugin is rebuilt if it has changed; all else that is slow needs Init.
func (in *Installer) Program(ctx context.Context, source *Source) (_ *Program, err error) {
	program, dir := &Program{Verify: func() error { return nil }}, source.Dir
	if source.URL != "" {
		root, sum, err := in.obtain(ctx, source)
		if err != nil {
			return nil, err
		}
		program.Identity, program.Verify = digest(sum, source.Folder), func() error { return verify(root, sum) }
		if dir = filepath.Join(root, source.Folder); !exists(dir) {
			return nil, dsl.Errorf("folder", "%s has no folder %s", source.public(), source.Folder)
		}
	} else if dir != "" {
		if program.Identity, err = hashTree(dir, notCode); err != nil {
			return nil, err
		}
	}
	goFiles, _ := fs.Glob(os.DirFS(dir), "*.go")
	switch {
	case len(source.Command) > 0:
		err = program.useCommand(source.Command, cmp.Or(dir, source.base))
	case exists(filepath.Join(dir, pythonEntry)):
		err = in.usePython(ctx, program, dir, source.Python)
	case len(goFiles) > 0:
		err = in.useGo(ctx, program, dir, source.URL != "")
	default:
		err = dsl.Errorf("source", "%s has neither %s nor Go files. Name the plugin's own folder, or give its command", cmp.Or(source.public(), dir), pythonEntry)
	}
	return program, err
}

// useCommand covers the program and every argument that names a file.
func (p *Program) useCommand(command []string, dir string) error {
	p.Command, p.Identity = slices.Clone(command), digest(p.Identity, command)
	p.Env = []string{"PYTHONDONTWRITEBYTECODE=1"} // a fetched folder must stay as it was locked
	for i, word := range command {
		path := within(dir, word)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			if i > 0 {
				continue
			}
			if path, err = exec.LookPath(word); err != nil {
				return dsl.Errorf("command", "there is no program %s, in %s or on the PATH", word, dir)
			}
		}
		sum, err := hashFile(path)
		if err != nil {
			return dsl.Errorf("command", "%v", err)
		}
		p.Command[i], p.Identity = path, digest(p.Identity, sum)
	}
	return nil
}
