package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/cmd/thalweg/view"
	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

func (a *app) output() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "output [SPEC] [NAME]", Short: "Print the outputs of the last apply, or the bare value of one", Args: cobra.MaximumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			spec, name := splitArgs(args)
			_, run, err := a.lastRun(spec, &flags)
			if err != nil {
				return err
			}
			if _, ok := run.Outputs[name]; !ok && name != "" {
				return fmt.Errorf("there is no output %q with a value. %s", name, dsl.Suggest(name, slices.Sorted(maps.Keys(run.Outputs))))
			}
			a.view().Outputs(run.Outputs, name)
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) show() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "show [SPEC] [ADDRESS]", Short: "List the results of the last apply, or describe one", Args: cobra.MaximumNArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			spec, address := splitArgs(args)
			results, run, err := a.lastRun(spec, &flags)
			if err != nil {
				return err
			}
			var addresses []string
			var shown []view.Result
			for _, stage := range run.Stages {
				whole := address == "" || runtime.Matches(stage.Address, address)
				if addresses = append(addresses, stage.Address); !whole && !runtime.Matches(address, stage.Address) {
					continue
				}
				result, err := view.Inspect(results, stage, address != "")
				if err == nil && !whole {
					err = result.Narrow(address)
				}
				if err != nil {
					return err
				}
				shown = append(shown, result)
			}
			if shown == nil && address != "" {
				return fmt.Errorf("there is no result for %s. %s", address, dsl.Suggest(address, addresses))
			}
			a.view().Results(shown, address != "")
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}
