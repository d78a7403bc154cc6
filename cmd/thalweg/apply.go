package main

import (
	"context"
	"errors"
	goruntime "runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/cmd/thalweg/view"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/store"
)

func (a *app) plan() *cobra.Command {
	var flags specFlags
	var files reviewFiles
	var detailed bool
	cmd := &cobra.Command{
		Use: "plan [SPEC]", Short: "Say what will run and why, and what is cached", Args: cobra.MaximumNArgs(1),
		RunE: a.reviewed(&files, func(_ *cobra.Command, args []string) error {
			plan, err := a.planOf(specPath(args), &flags, true)
			if err != nil {
				return err
			}
			steps, diags := view.Steps(plan)
			if err := a.report(diags); err != nil {
				return err
			}
			if files.plan != "" {
				if err := savePlan(files.plan, specPath(args), &flags, plan); err != nil {
					return err
				}
			}
			a.view().Plan(steps)
			if detailed && slices.ContainsFunc(steps, func(step view.Step) bool { return step.Action != view.Cached }) {
				return statusHasWork
			}
			return nil
		}),
	}
	flags.registerTargets(cmd)
	cmd.Flags().StringVar(&files.plan, "out", "", "save the plan in this `file`, for apply to run exactly")
	cmd.Flags().StringVar(&files.markdown, "markdown", "", "also write the plan to this `file` as Markdown")
	cmd.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit with status 2 if there is work to do")
	return cmd
}

func (a *app) planToApply(location string, flags *specFlags) (*runtime.Plan, error) {
	if store.StartsWith(location, planSignature) {
		return a.planFromFile(location, flags)
	}
	return a.planOf(location, flags, true)
}

func (a *app) apply() *cobra.Command {
	flags := specFlags{keepGoing: true}
	var files reviewFiles
	var where executorFlags
	var cores int
	cmd := &cobra.Command{
		Use: "apply [SPEC | PLAN]", Short: "Run what is not cached, then print the outputs and decide the checks", Args: cobra.MaximumNArgs(1),
		RunE: a.reviewed(&files, func(cmd *cobra.Command, args []string) error {
			if cores < 1 {
				return errors.New("--parallelism must be at least 1")
			} else if err := where.check(cmd); err != nil {
				return err
			}
			plan, err := a.planToApply(specPath(args), &flags)
			if err != nil {
				return err
			}
			if where.name == "slurm" {
				executor, err := slurmFor(plan.Store, where.slurm)
				if err != nil {
					return err
				}
				defer executor.Close()
				plan.Executor = executor
			} else {
				a.warnOfBackend()
			}
			ctx, stop := untilStopped(cmd)
			defer stop()
			context.AfterFunc(ctx, stop) // a second Ctrl-C then ends the process at once
			outcome, diags := plan.Apply(ctx, cores, func(event runtime.Event) { a.view().Event(event, a.files) })
			err = a.report(diags)
			a.view().Outcome(outcome, a.files)
			switch {
			case err != nil || outcome.Failed+outcome.Skipped > 0 || outcome.Interrupted:
				return statusError
			case slices.ContainsFunc(outcome.Run.Checks, func(check store.RunCheck) bool { return !check.Passed }):
				return statusCheckFailed
			}
			return nil
		}),
	}
	flags.registerTargets(cmd)
	cmd.Flags().StringVar(&files.markdown, "markdown", "", "also write the checks, outputs and results to this `file` as Markdown")
	cmd.Flags().StringVar(&flags.runName, "name", "", "give the run this `name`, as a baseline for checks and diff")
	cmd.Flags().StringVar(&files.junit, "junit", "", "also write the checks to this `file` as JUnit XML")
	where.register(cmd)
	cmd.Flags().IntVar(&cores, "parallelism", goruntime.GOMAXPROCS(0), "the `number` of cores that stages and their threads share")
	return cmd
}
