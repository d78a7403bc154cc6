package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/stdlib/system"
)

func (a *app) model() *cobra.Command {
	return &cobra.Command{
		Use: "model [NAME]", Short: "Print a built-in model as a system that you can edit, or list them", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFirst(system.Names),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				a.view().Note("models", strings.Join(system.Names(), "\n"))
				return nil
			}
			text, err := system.Source(args[0])
			if err == nil {
				a.view().Note("model", strings.TrimSpace(string(text)))
			}
			return err
		},
	}
}
