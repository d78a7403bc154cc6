package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

func describeRun(run *store.Run) string {
	name := ""
	if run.Name != "" {
		name = " (" + run.Name + ")"
	}
	return run.ID + name + " of " + run.Finished.Format("2006-01-02 15:04:05 MST")
}

func (a *app) runs() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "runs [SPEC]", Short: "List the recorded runs, newest first", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			results, name, err := flags.locate(specPath(args))
			if err != nil {
				return err
			}
			err = errNotApplied(specPath(args))
			for run, unread := range results.Runs(name) {
				if unread != nil {
					return unread
				}
				failed := len(slices.DeleteFunc(slices.Clone(run.Checks), func(check store.RunCheck) bool { return check.Passed }))
				a.view().Item("run", fmt.Sprintf("%s: %d results, %d of %d checks failed", describeRun(run), len(run.Stages), failed, len(run.Checks)),
					map[string]any{"id": run.ID, "name": run.Name, "finished": run.Finished, "results": len(run.Stages), "checks": run.Checks, "outputs": run.Outputs})
				err = nil
			}
			return err
		},
	}
	flags.registerStore(cmd)
	return cmd
}

func (a *app) diff() *cobra.Command {
	var flags specFlags
	var from, to string
	cmd := &cobra.Command{
		Use: "diff [SPEC]", Short: "Compare the settings, metrics, checks and outputs of two recorded runs", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			results, name, err := flags.locate(specPath(args))
			if err != nil {
				return err
			}
			after, err := chooseRun(results, name, to, nil)
			if err != nil {
				return err
			} else if after == nil {
				return errNotApplied(specPath(args))
			}
			before, err := chooseRun(results, name, from, after)
			if err != nil {
				return err
			} else if before == nil {
				return fmt.Errorf("there is no run before %s. `thalweg runs` lists them", cmp.Or(to, "the last"))
			}
			return a.showDiff(results, before, after)
		},
	}
	flags.registerStore(cmd)
	cmd.Flags().StringVar(&from, "from", "", "the `id` or name of the earlier run (default the one before --to)")
	cmd.Flags().StringVar(&to, "to", "", "the `id` or name of the later run (default the last)")
	return cmd
}

// chooseRun gives the run of a name or id. Without one it gives the last, or the last before another, or nil.
func chooseRun(results *store.Store, spec, nameOrID string, before *store.Run) (*store.Run, error) {
	if nameOrID != "" {
		run, err := results.FindRun(spec, nameOrID)
		if run == nil && err == nil {
			err = fmt.Errorf("there is no run %s. `thalweg runs` lists them", nameOrID)
		}
		return run, err
	}
	for run, err := range results.Runs(spec) {
		if err != nil || before == nil || run.Finished.Before(before.Finished) {
			return run, err
		}
	}
	return nil, nil
}

func (a *app) showDiff(results *store.Store, before, after *store.Run) error {
	differences, err := runtime.Diff(results, before, after)
	if err != nil {
		return err
	}
	for _, d := range differences {
		a.view().Item("difference", d.Address+": "+d.Change, map[string]any{"address": d.Address, "change": d.Change})
	}
	a.view().Item("summary", fmt.Sprintf("Differences: %d, from run %s to run %s.", len(differences), describeRun(before), describeRun(after)),
		map[string]any{"from": before.ID, "to": after.ID, "differences": len(differences)})
	return nil
}
