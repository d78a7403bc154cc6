package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

func describeRun(run *store.Run) string {
	return run.ID + " of " + run.Finished.Format("2006-01-02 15:04:05 MST")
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
			for run := range results.Runs(name) {
				failed := len(slices.DeleteFunc(slices.Clone(run.Checks), func(check store.RunCheck) bool { return check.Passed }))
				a.view().Item("run", fmt.Sprintf("%s: %d results, %d of %d checks failed", describeRun(run), len(run.Stages), failed, len(run.Checks)),
					map[string]any{"id": run.ID, "finished": run.Finished, "results": len(run.Stages), "checks": run.Checks, "outputs": run.Outputs})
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
			var before, after *store.Run
			for run := range results.Runs(name) {
				if run.ID == strings.ToLower(from) || from == "" && after != nil {
					before = run
				}
				if run.ID == strings.ToLower(to) || to == "" && after == nil {
					after = run
				}
				if before != nil && after != nil {
					return a.showDiff(results, before, after)
				}
			}
			switch {
			case after == nil && to == "":
				return errNotApplied(specPath(args))
			case after == nil:
				from = to
			}
			return fmt.Errorf("there is no run %s. `thalweg runs` lists them", cmp.Or(from, "before "+cmp.Or(to, "the last")))
		},
	}
	flags.registerStore(cmd)
	cmd.Flags().StringVar(&from, "from", "", "the `id` of the earlier run (default the one before --to)")
	cmd.Flags().StringVar(&to, "to", "", "the `id` of the later run (default the last)")
	return cmd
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
