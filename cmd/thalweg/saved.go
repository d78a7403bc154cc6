package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

// planSignature is how every saved plan begins.
const planSignature = `{"thalweg":"plan",`

// savedPlan is the file of plan --out: how the plan was asked for, and what it came to.
type savedPlan struct {
	Thalweg string `json:"thalweg"`
	Format  int    `json:"format"`
	// Folder is where plan was run, from the file's own folder if it lies within, so that the two can move together.
	Folder   string   `json:"folder"`
	Spec     string   `json:"spec"`
	Store    string   `json:"store,omitempty"`
	Vars     []string `json:"vars,omitempty"`
	VarFiles []string `json:"var_files,omitempty"`
	Targets  []string `json:"targets,omitempty"`
	Replace  []string `json:"replace,omitempty"`
	runtime.Snapshot
}

func savePlan(path, spec string, flags *specFlags, plan *runtime.Plan) error {
	snapshot, err := plan.Snapshot()
	folder, unknown := os.Getwd()
	dir, unresolved := filepath.Abs(filepath.Dir(path))
	if err := errors.Join(err, unknown, unresolved); err != nil {
		return err
	}
	if within, err := filepath.Rel(folder, dir); err == nil && filepath.IsLocal(within) {
		folder, _ = filepath.Rel(dir, folder)
	}
	return store.WriteRecord(path, savedPlan{"plan", store.Format, filepath.ToSlash(folder), spec, flags.storeDir(),
		plan.Spec.PublicFlags(flags.vars), flags.varFiles, flags.targets, flags.replace, *snapshot})
}

// planFromFile plans as a saved plan was planned, and refuses unless it comes to the same.
func (a *app) planFromFile(path string, given *specFlags) (*runtime.Plan, error) {
	saved := &savedPlan{}
	if ok, err := store.ReadRecord(path, saved); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("the saved plan %s has been edited or damaged. Plan again", path)
	}
	isPlanned := func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return saved.Sensitive[name] == ""
	}
	if len(given.varFiles)+len(given.targets)+len(given.replace) > 0 || slices.ContainsFunc(given.vars, isPlanned) {
		return nil, fmt.Errorf("%s is a saved plan, which runs as it is. Give --var-file, --target, --replace and any --var that is not sensitive to plan instead", path)
	}
	from := func(dir, path string) string {
		if path == "" || filepath.IsAbs(path) || store.IsURL(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	folder := from(filepath.Dir(path), saved.Folder)
	flags := &specFlags{vars: append(saved.Vars, given.vars...), targets: saved.Targets, replace: saved.Replace, readOnly: given.readOnly, runName: given.runName,
		store: cmp.Or(given.store, from(folder, saved.Store)), saved: &saved.Snapshot}
	for _, file := range saved.VarFiles {
		flags.varFiles = append(flags.varFiles, from(folder, file))
	}
	plan, err := a.planOf(from(folder, saved.Spec), flags, true)
	var changes []string
	if errors.Is(err, statusError) {
		if plan != nil {
			changes = plan.OtherSecrets()
		}
		changes = append(changes, "its spec now has the errors above")
	} else if err != nil {
		return nil, err
	} else if changes, err = plan.Departures(); err != nil || changes == nil {
		return plan, err
	}
	if most := 10; len(changes) > most {
		changes = append(changes[:most], fmt.Sprintf("and %d more", len(changes)-most))
	}
	return nil, a.report(hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "The saved plan " + path + " is out of date",
		Detail: "Nothing was run: " + strings.Join(changes, "; ") + ". Plan again."}})
}
