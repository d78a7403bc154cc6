package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/runtime/store"
)

// storeOf opens a spec's store. One that is named needs no spec.
func (f *specFlags) storeOf(args []string) (*store.Store, error) {
	if dir := f.storeDir(); dir != "" && len(args) == 0 {
		return f.openStore(dir)
	}
	results, _, err := f.locate(specPath(args))
	return results, err
}

func (a *app) noteWaiting() {
	a.view().Note("log", "Waiting for the applies that are using the store to end.")
}

func (a *app) collect() *cobra.Command {
	var flags specFlags
	var policy store.Policy
	cmd := &cobra.Command{
		Use: "gc [SPEC]", Short: "Remove from the store what no recorded run needs", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("keep") && policy.Keep < 1 {
				return errors.New("--keep must be at least 1")
			}
			results, err := flags.storeOf(args)
			if err != nil {
				return err
			}
			c, err := results.Collect(cmd.Context(), policy, a.noteWaiting)
			if err != nil {
				return err
			}
			size, verb := int64(0), "Removed"
			for _, file := range c.Garbage {
				if size += file.Size; policy.DryRun || a.json {
					a.view().Item("garbage", file.Path, map[string]any{"path": file.Path, "bytes": file.Size})
				}
			}
			if policy.DryRun {
				verb = "Would remove"
			}
			text := fmt.Sprintf("%s %d files (%.1f MB), keeping %d runs and %d results.", verb, len(c.Garbage), float64(size)/1e6, c.KeptRuns, c.KeptResults)
			if policy.Keep == 0 && c.KeptRuns > 1 {
				text += " To forget older runs, use --keep."
			}
			a.view().Item("summary", text, map[string]any{"files": len(c.Garbage), "bytes": size, "dry_run": policy.DryRun, "kept_runs": c.KeptRuns, "kept_results": c.KeptResults})
			return nil
		},
	}
	flags.registerStore(cmd)
	cmd.Flags().BoolVar(&policy.DryRun, "dry-run", false, "only list what would be removed")
	cmd.Flags().IntVar(&policy.Keep, "keep", 0, "forget all but this `number` of the newest runs of every spec in the store (default: forget none)")
	cmd.Flags().DurationVar(&policy.Grace, "grace", 7*24*time.Hour, "keep the checkpoints and results of stopped applies for this `time`")
	return cmd
}

func (a *app) verify() *cobra.Command {
	var flags specFlags
	var repair bool
	cmd := &cobra.Command{
		Use: "verify [SPEC]", Short: "Check every file in the store against its checksum", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			results, err := flags.storeOf(args)
			if err != nil {
				return err
			}
			checked, found, err := results.Verify(cmd.Context(), repair, a.noteWaiting)
			for _, damage := range found {
				a.view().Item("damage", damage.Path+": "+damage.Problem, map[string]any{"path": damage.Path, "problem": damage.Problem})
			}
			if err != nil {
				return err
			}
			text := fmt.Sprintf("Checked %d files: %d damaged or missing.", checked, len(found))
			if found != nil && repair {
				text += " What was damaged has been removed; apply computes again what it needs."
			} else if found != nil {
				text += " Run verify --repair, then apply."
				err = statusError
			}
			a.view().Item("summary", text, map[string]any{"checked": checked, "damaged": len(found), "repair": repair})
			return err
		},
	}
	flags.registerStore(cmd)
	cmd.Flags().BoolVar(&repair, "repair", false, "remove what is damaged, so that the next apply computes it again")
	return cmd
}
