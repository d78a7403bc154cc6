package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/plugins/install"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/runtime/slurm"
	"github.com/thalweg/thalweg/runtime/store"
	"github.com/thalweg/thalweg/stdlib"
)

// executorFlags say where stages run.
type executorFlags struct {
	name  string
	slurm slurm.Config
}

func (f *executorFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "executor", "local", "run stages in this process (local) or as jobs (slurm)")
	flags.StringArrayVar(&f.slurm.Options, "sbatch", nil, "give every job this `option`, as --sbatch=--account=rivers")
	flags.IntVar(&f.slurm.MaxJobs, "max-jobs", 500, "keep at most this `number` of jobs in the queue")
	flags.DurationVar(&f.slurm.Pack, "pack", 2*time.Minute, "put small stages in one job, up to this `time`; 0 gives each its own")
}

func (f *executorFlags) check(cmd *cobra.Command) error {
	switch changed := cmd.Flags().Changed; {
	case f.name != "local" && f.name != "slurm":
		return fmt.Errorf("there is no executor %q. Choose from local, slurm", f.name)
	case f.name == "local" && (changed("sbatch") || changed("max-jobs") || changed("pack")):
		return errors.New("--sbatch, --max-jobs and --pack need --executor slurm")
	case f.name == "slurm" && changed("parallelism"):
		return errors.New("--parallelism is for the local executor. Give jobs their cores with a resources block or --sbatch=--cpus-per-task=N, and limit them with --max-jobs")
	case f.slurm.MaxJobs < 1 || f.slurm.Pack < 0:
		return errors.New("--max-jobs must be at least 1, and --pack at least 0")
	}
	return nil
}

// slurmFor makes the executor whose jobs run this program against the store.
func slurmFor(results *store.Store, config slurm.Config) (*slurm.Executor, error) {
	program, err := os.Executable()
	folder, unresolved := filepath.Abs(results.Folder())
	if err := errors.Join(err, unresolved); err != nil {
		return nil, err
	}
	url, readOnly := results.Bucket()
	config.Dir, config.Command = filepath.Join(folder, "jobs"), []string{program, "work", "--store", cmp.Or(url, folder), fmt.Sprint("--read-only=", readOnly)}
	return slurm.New(config)
}

// untilStopped ends with Ctrl-C, or with the signal that Slurm sends before it kills a job.
func untilStopped(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
}

func (a *app) work() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "work FOLDER", Short: "Run the stages of one job", Args: cobra.ExactArgs(1), Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilStopped(cmd)
			defer stop()
			order, err := slurm.ReadOrder(args[0])
			if err != nil {
				return err
			}
			project := &runtime.Project{Backend: stdlib.Backend()}
			if project.Registry, err = runtime.NewRegistry(append(stdlib.Types(), a.pluginBlock(&install.Installer{Dir: order.Dir}))...); err != nil {
				return err
			}
			if project.Store, err = flags.openStore(flags.store); err != nil {
				return err
			}
			release := project.Store.Join(ctx, a.noteWaiting)
			defer release()
			slurm.Work(ctx, order, project, a.stdout)
			return context.Cause(ctx)
		},
	}
	flags.registerStore(cmd)
	return cmd
}

func (a *app) cancel() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "cancel [SPEC]", Short: "End the Slurm jobs of every apply on the store, keeping their checkpoints", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			results, err := flags.storeOf(args)
			if err != nil {
				return err
			}
			executor, err := slurmFor(results, slurm.Config{})
			if err != nil {
				return err
			}
			defer executor.Close()
			jobs, err := executor.Cancel()
			if err == nil {
				a.view().Item("summary", fmt.Sprintf("Jobs cancelled: %d.", jobs), map[string]any{"cancelled": jobs})
			}
			return err
		},
	}
	flags.registerStore(cmd)
	return cmd
}
