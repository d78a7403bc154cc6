package install

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins/python"
)

const pythonEntry = "plugin.py"

// usePython runs plugin.py with the SDK that this program carries.
func (in *Installer) usePython(ctx context.Context, program *Program, dir, interpreter string) (err error) {
	if interpreter == "" {
		interpreter, err = in.environment(ctx, dir)
	} else if interpreter, err = exec.LookPath(interpreter); err != nil {
		err = dsl.Errorf("python", "there is no such interpreter: %v", err)
	} else {
		interpreter, err = filepath.Abs(interpreter)
	}
	if err != nil {
		return err
	}
	sdk, err := unpackSDK()
	// -B keeps a fetched folder as it was locked.
	program.Command = []string{interpreter, "-B", "-u", filepath.Join(sdk, "launch.py"), filepath.Join(dir, pythonEntry)}
	program.Env = []string{"PYTHONHASHSEED=0", "PYTHONUTF8=1"}
	return err
}

// fill makes a folder of the cache once. A folder counts as made only when it is whole.
func fill(dir string, create func() error) error {
	unlock, err := lockDir(dir)
	if err != nil {
		return err
	}
	defer unlock()
	whole := filepath.Join(dir, "whole")
	if exists(whole) {
		return nil
	}
	if err := errors.Join(os.RemoveAll(dir), create()); err != nil {
		return err
	}
	return os.WriteFile(whole, nil, 0o644)
}

func unpackSDK() (string, error) {
	var contents []any
	fs.WalkDir(python.SDK, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := python.SDK.ReadFile(name)
		contents = append(contents, name, content)
		return nil
	})
	dir, err := cacheDir("sdk", digest(contents...))
	if err != nil {
		return "", err
	}
	return dir, fill(dir, func() error { return os.CopyFS(dir, python.SDK) })
}

// environment gives the interpreter of a virtual environment, which plugins with the same requirements share.
func (in *Installer) environment(ctx context.Context, dir string) (string, error) {
	install := append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, python.Requirements()...)
	requirements, err := os.ReadFile(filepath.Join(dir, "requirements.txt"))
	if err == nil {
		install = append(install, "-r", "requirements.txt")
	}
	venv, err := cacheDir("python", digest(install, requirements)[:16])
	if err != nil {
		return "", err
	}
	interpreter := filepath.Join(venv, "bin", "python")
	if in.Init && !exists(interpreter) { // also if the Python that it was made from has gone
		os.RemoveAll(venv)
	}
	return interpreter, fill(venv, func() error {
		if !in.Init {
			return dsl.Errorf("source", "the plugin's requirements have not been installed. Run thalweg init, or set python to an interpreter that has them")
		}
		in.note("Installing the plugin's Python requirements")
		_, err := run(ctx, "", nil, "python3", "-m", "venv", venv)
		if err == nil {
			_, err = run(ctx, dir, nil, append([]string{interpreter}, install...)...)
		}
		if err != nil {
			return dsl.Errorf("source", "installing the plugin's requirements: %v", err)
		}
		return nil
	})
}
