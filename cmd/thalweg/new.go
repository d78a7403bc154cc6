package main

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/examples"
	"github.com/thalweg/thalweg/plugins/scaffold"
)

func (a *app) newExample() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "new [EXAMPLE]", Short: "Copy an example into a folder of its name, or list them", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFirst(examples.Names),
		RunE: func(_ *cobra.Command, args []string) error {
			names := examples.Names()
			if len(args) == 0 {
				a.view().Note("examples", strings.Join(names, "\n"))
				return nil
			}
			at := slices.IndexFunc(names, func(name string) bool { return args[0] == name || args[0] == path.Base(name) })
			if at < 0 {
				return fmt.Errorf("there is no example %q. %s", args[0], dsl.Suggest(args[0], names))
			}
			dir = cmp.Or(dir, path.Base(names[at]))
			if err := scaffold.Copy(examples.Files, names[at], dir); err != nil {
				return err
			}
			next := "thalweg apply"
			if path.Dir(names[at]) == "plugins" {
				next = "thalweg init and " + next
			}
			a.view().Note("example", fmt.Sprintf("Wrote the example to %s. There, read the spec's first lines, then run %s.", dir, next))
			return nil
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "the `folder` to write (default the example's name)")
	return cmd
}
