// Package host runs plugins, and presents their types through the contract that built-in types implement.
package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/install"
)

// Block is the type of the plugin block. It keeps the plugins that it starts until Close.
type Block struct {
	Installer *install.Installer
	// Metric makes a metric block, as the built-in ones are made, from a score of lined-up values.
	Metric func(name, doc string, score func(predicted, observed []float64) float64) plugins.Stage

	declared map[string]*declaration
}

type declaration struct {
	meaning string
	plugin  *Plugin
	err     error
}

// Schema implements plugins.Type.
func (*Block) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "plugin", Doc: "A program that adds model, solver, data and metric types. Those of `plugin \"N\"` are named `N_something`.", Attributes: []dsl.Attribute{
		{Name: "source", Type: dsl.String, Doc: "A folder, the URL of a .zip or .tar.gz archive, or a git repository."},
		{Name: "revision", Type: dsl.String, Doc: "The tag, branch or commit, if the source is a git repository."},
		{Name: "folder", Type: dsl.String, Doc: "The plugin's folder within the repository or archive."},
		{Name: "command", Type: dsl.ListOf(dsl.String), Doc: "The program and its arguments. Files are looked for in the source, or else beside the spec. Without it, the source holds plugin.py or a Go main package."},
		{Name: "python", Type: dsl.String, Doc: "An interpreter that has the plugin's requirements. By default $THALWEG_PYTHON, or an environment that `thalweg init` makes."},
		{Name: "env", Type: dsl.MapOf(dsl.String), Doc: "Environment variables to set. Changing them reruns the plugin's stages."},
		{Name: "pass_env", Type: dsl.ListOf(dsl.String), Doc: "Environment variables to pass on, such as a licence key. Changing them reruns nothing."},
		{Name: "timeout", Type: dsl.Number, Min: new(1.0), Max: new(1e9), Doc: "Seconds that the plugin may take to start, and to answer or report progress. By default 300 to start, and then no limit."},
		{Name: "idle_timeout", Type: dsl.Number, Default: 600.0, Min: new(1.0), Max: new(1e9), Doc: "Seconds that a call may last without progress, output or use of the processor. Linux only."},
	}}
}

// Describe implements plugins.Type.
func (*Block) Describe(plugins.DescribeRequest) (*plugins.Description, error) {
	return &plugins.Description{}, nil
}

// Provide implements plugins.Provider.
func (b *Block) Provide(block *dsl.Instance) ([]plugins.Type, error) {
	plugin, err := b.Start(block.Name, block.Dir, block.Settings)
	if err != nil {
		return nil, err
	}
	return plugin.Types, nil
}

// Start gives the plugin that a block in a folder declares, starting it the first time.
func (b *Block) Start(name, dir string, settings *dsl.Settings) (*Plugin, error) {
	source, err := install.NewSource(dir, settings)
	if err != nil {
		return nil, err
	}
	meaning := fmt.Sprint(*source, environment(settings))
	d := b.declared[name]
	if d == nil {
		if d = (&declaration{meaning: meaning}); b.declared == nil {
			b.declared = map[string]*declaration{}
		}
		b.declared[name] = d
		d.plugin, d.err = b.start(name, dir, source, settings)
	}
	if d.meaning != meaning {
		return nil, errors.New("another module declares a different plugin of this name. Rename one")
	}
	return d.plugin, d.err
}

func (b *Block) start(name, dir string, source *install.Source, settings *dsl.Settings) (*Plugin, error) {
	program, err := b.Installer.Program(context.Background(), source)
	if err != nil {
		return nil, err
	}
	seconds := func(name string) time.Duration { return time.Duration(settings.Number(name) * float64(time.Second)) }
	p := &Plugin{name: name, dir: dir, program: program, environment: environment(settings),
		limits: limits{seconds("timeout"), seconds("idle_timeout")}}
	manifest, err := p.open()
	if err == nil {
		env, _ := dsl.Meaning(settings.Map("env"))
		p.identity = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(env, program.Identity, manifest.Fingerprint)))
		err = p.declare(manifest.Types, b.Metric)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("the plugin %q %w: %v", name, plugins.ErrUnavailable, err)
	}
	return p, nil
}

// Close stops every plugin.
func (b *Block) Close() {
	for _, d := range b.declared {
		if d.plugin != nil {
			d.plugin.Close()
		}
	}
}

// allowed are the variables that any plugin sees: where things are, the locale, and which cores and GPUs to use.
const allowed = `^(PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LC_[A-Z]+|(DY)?LD_LIBRARY_PATH|PYENV_(ROOT|VERSION)|` +
	`(OMP|MKL|OPENBLAS)_NUM_THREADS|(CUDA|HIP|ROCR)_VISIBLE_DEVICES)$`

func environment(settings *dsl.Settings) []string {
	isAllowed := regexp.MustCompile(allowed).MatchString
	entries := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !isAllowed(name) && !slices.Contains(settings.Texts("pass_env"), name)
	})
	for _, name := range settings.Map("env").Names() {
		entries = append(entries, name+"="+settings.Map("env").Text(name))
	}
	return entries
}
