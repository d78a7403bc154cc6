package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/cmd/thalweg/view"
	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/install"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
	"github.com/thalweg/thalweg/stdlib"
)

// specFlags are the flags that say how to read a spec and where its results are.
type specFlags struct {
	vars, varFiles   []string
	store            string
	runName          string
	readOnly         bool
	targets, replace []string
	// keepGoing and provider are set by commands, not flags. The latter replaces the usual type of the plugin block.
	keepGoing bool
	provider  func(specDir string) plugins.Provider
	// saved is the plan that apply is held to, if any.
	saved *runtime.Snapshot
}

func (f *specFlags) registerVariables(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.vars, "var", nil, "set a variable, as `name=value`")
	flags.StringArrayVar(&f.varFiles, "var-file", nil, "set variables from a `file` of name = value lines")
}

func (f *specFlags) register(cmd *cobra.Command) {
	f.registerVariables(cmd)
	f.registerStore(cmd)
}

func (f *specFlags) registerStore(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.store, "store", "", "keep results in this `folder`, or at s3://BUCKET/PREFIX (default $THALWEG_STORE, or .thalweg beside the spec)")
	cmd.Flags().BoolVar(&f.readOnly, "read-only", false, "use the results at s3://, but keep new ones on this machine")
}

func (f *specFlags) registerTargets(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().StringArrayVar(&f.targets, "target", nil, "do only what this `address` needs: a block, an instance or output.NAME")
	cmd.Flags().StringArrayVar(&f.replace, "replace", nil, "run this `address` again, and what depends on it")
}

func specPath(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

// splitArgs reads [SPEC] [NAME]: a lone argument is the spec if it looks like one, and else the name.
func splitArgs(args []string) (spec, name string) {
	switch len(args) {
	case 0:
		return ".", ""
	case 1:
		if _, err := dsl.SourceFiles(args[0]); err != nil && !strings.HasSuffix(args[0], ".hcl") && !strings.ContainsRune(args[0], filepath.Separator) {
			return ".", args[0]
		}
		return args[0], ""
	}
	return args[0], args[1]
}

// storeDir is the store that was asked for, if any. A saved plan has settled that already.
func (f *specFlags) storeDir() string {
	if f.saved != nil {
		return f.store
	}
	return cmp.Or(f.store, os.Getenv("THALWEG_STORE"))
}

func (f *specFlags) openStore(location string) (*store.Store, error) {
	if f.readOnly {
		return store.OpenReadOnly(location)
	}
	return store.Open(location)
}

// locate gives the spec's store, and the name that its runs are recorded under.
func (f *specFlags) locate(spec string) (*store.Store, string, error) {
	files, err := dsl.SourceFiles(spec)
	if err != nil {
		return nil, "", err
	}
	folder, err := filepath.Abs(filepath.Dir(files[0]))
	if err != nil {
		return nil, "", err
	}
	dir, name := f.storeDir(), "."
	if dir == "" {
		dir = filepath.Join(folder, ".thalweg")
	} else {
		name = filepath.Base(folder) // specs from several folders may share this store
	}
	// A folder is the same spec as its only file, or as its main.hcl, so that a second file does not cost it its runs.
	if i := slices.IndexFunc(files, func(file string) bool { return len(files) == 1 || filepath.Base(file) == "main.hcl" }); i >= 0 {
		name = path.Join(name, filepath.Base(files[i]))
	}
	results, err := f.openStore(dir)
	return results, name, err
}

// planOf loads and plans a spec, reporting its mistakes. Without a store it only checks it.
func (a *app) planOf(location string, flags *specFlags, withStore bool) (*runtime.Plan, error) {
	project, diags, err := a.projectOf(location, flags, withStore)
	if err != nil {
		return nil, err
	}
	plan, problems := project.Plan()
	return plan, a.report(dsl.Tidy(append(diags, problems...)))
}

// projectOf loads a spec. Mistakes that still let it be planned are returned, and the rest reported.
func (a *app) projectOf(location string, flags *specFlags, withStore bool) (*runtime.Project, hcl.Diagnostics, error) {
	if store.StartsWith(location, planSignature) {
		return nil, nil, fmt.Errorf("%s is a saved plan, which only apply takes", location)
	}
	if flags.runName != "" && len(flags.targets) > 0 {
		return nil, nil, errors.New("--name is for a whole run, so it cannot go with --target")
	}
	spec, diags := dsl.Load(location)
	a.files, a.shown = spec.Files, view.Discreet{View: a.view(), Secrets: spec.Secrets}
	variables, problems := spec.Assign(flags.varFiles, flags.vars)
	if diags = append(diags, problems...); spec.Broken || problems.HasErrors() {
		return nil, nil, a.report(diags)
	}
	var provider plugins.Provider = a.pluginBlock(&install.Installer{Dir: spec.Dir})
	if flags.provider != nil {
		provider = flags.provider(spec.Dir)
	}
	registry, err := runtime.NewRegistry(append(stdlib.Types(), provider)...)
	if err != nil {
		return nil, nil, err
	}
	project := &runtime.Project{Spec: spec, Registry: registry, Targets: flags.targets, Replace: flags.replace, KeepGoing: flags.keepGoing,
		Options: dsl.Options{Variables: variables, AllowUnset: !withStore}, Backend: stdlib.Backend(), Saved: flags.saved, RunName: flags.runName}
	if withStore {
		if project.Store, project.Name, err = flags.locate(location); err != nil {
			return nil, nil, err
		}
		project.Store.Prefetch(project.Name)
		project.CompareWithRuns()
	}
	return project, diags, nil
}

// lastRun is the spec's latest apply or, if variables are given, what the store holds for those values.
func (a *app) lastRun(location string, flags *specFlags) (*store.Store, *store.Run, error) {
	if len(flags.vars)+len(flags.varFiles) > 0 {
		plan, err := a.planOf(location, flags, true)
		if err != nil {
			return nil, nil, err
		}
		run, err := plan.Record()
		return plan.Store, run, err
	}
	results, name, err := flags.locate(location)
	if err != nil {
		return nil, nil, err
	}
	for run, err := range results.Runs(name) {
		return results, run, err
	}
	return nil, nil, errNotApplied(location)
}

func errNotApplied(location string) error {
	return fmt.Errorf("%s has not been applied yet: run thalweg apply first", location)
}
