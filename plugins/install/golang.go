package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/thalweg/thalweg/dsl"
)

// listInputs makes `go list` print each versioned module, and each file that comes from a folder.
const listInputs = `{{if .Standard}}{{else if and .Module .Module.Version (not .Module.Replace)}}module {{.Module.Path}} {{.Module.Version}}
{{else}}{{range .GoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .CgoFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .CFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .HFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .SFiles}}{{$.Dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}}
{{end}}{{end}}`

func (in *Installer) useGo(ctx context.Context, program *Program, dir string, fetched bool) error {
	if !fetched { // it may import packages from other folders, which may have been edited too
		inputs, err := hashGoInputs(ctx, dir)
		if err != nil {
			return dsl.Errorf("source", "building the plugin: %v", err)
		}
		program.Identity = digest(program.Identity, inputs)
	}
	builds, err := cacheDir("go", digest(dir))
	if err != nil {
		return err
	}
	unlock, err := lockDir(builds)
	if err != nil {
		return err
	}
	defer unlock()
	binary := filepath.Join(builds, program.Identity, "plugin")
	program.Command = []string{binary}
	recorded, _ := os.ReadFile(binary + ".sha256")
	if sum, err := hashFile(binary); err == nil && sum == string(recorded) {
		return nil
	}
	if fetched && !in.Init {
		return dsl.Errorf("source", "the plugin has not been built, or its program has changed since. Run thalweg init")
	}
	in.note("Building the Go plugin")
	os.RemoveAll(builds) // earlier builds of this folder
	if _, err := run(ctx, dir, nil, "go", "build", "-buildvcs=false", "-o", binary, "."); err != nil {
		return dsl.Errorf("source", "building the plugin: %v", err)
	}
	sum, err := hashFile(binary)
	if err != nil {
		return err
	}
	return os.WriteFile(binary+".sha256", []byte(sum), 0o644)
}

func hashGoInputs(ctx context.Context, dir string) (string, error) {
	listing, err := run(ctx, dir, nil, "go", "list", "-buildvcs=false", "-deps", "-f", listInputs, ".")
	if err != nil {
		return "", err
	}
	inputs := strings.FieldsFunc(listing, func(r rune) bool { return r == '\n' })
	for i, input := range inputs {
		if filepath.IsAbs(input) {
			if inputs[i], err = hashFile(input); err != nil {
				return "", err
			}
		}
	}
	return digest(inputs), nil
}

// lockDir keeps other runs of Thalweg from filling a folder of the cache at the same time.
func lockDir(dir string) (unlock func() error, err error) {
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return lock.Unlock, nil
}
