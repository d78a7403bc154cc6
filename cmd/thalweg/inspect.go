package main

import (
	"cmp"
	"fmt"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins/host"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/stdlib"
)

func (a *app) validate() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "validate [SPEC]", Short: "Report every mistake in a spec, without running it", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := a.planOf(specPath(args), &flags, false); err != nil {
				return err
			}
			a.view().Note("valid", "The spec is valid.")
			return nil
		},
	}
	flags.register(cmd)
	return cmd
}

func (a *app) graph() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "graph [SPEC]", Short: "Print what depends on what, in Graphviz's DOT language", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			plan, err := a.planOf(specPath(args), &flags, false)
			if err == nil {
				a.view().Graph(plan.Graph())
			}
			return err
		},
	}
	flags.register(cmd)
	return cmd
}

func allSchemas() []*dsl.Schema {
	schemas := append(dsl.Declarations(), new(host.Block).Schema())
	for _, blockType := range stdlib.Types() {
		schemas = append(schemas, blockType.Schema())
	}
	slices.SortFunc(schemas, func(a, b *dsl.Schema) int { return cmp.Compare(a.Title(), b.Title()) })
	return schemas
}

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema [KIND [TYPE]]", Short: "Describe the settings of each type of block, as Markdown", Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: completeSchema,
		RunE: func(_ *cobra.Command, args []string) error {
			schemas := allSchemas()
			for i, wanted := range args {
				var valid []string
				schemas = slices.DeleteFunc(schemas, func(schema *dsl.Schema) bool {
					label := []string{schema.Kind, schema.Type}[i]
					valid = append(valid, label)
					return label != wanted
				})
				if len(schemas) == 0 {
					return fmt.Errorf("there is no %s %q. %s", []string{"kind", "type"}[i], wanted, dsl.Suggest(wanted, slices.Compact(valid)))
				}
			}
			a.view().Schemas(schemas)
			return nil
		},
	}
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the build and the back end that it computes with", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			build, err := runtime.Build()
			if err != nil {
				return err
			}
			release := ""
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && !strings.HasPrefix(info.Main.Version, "v0.0.0-") && info.Main.Version != "(devel)" {
				release = info.Main.Version + ", "
			}
			a.view().Note("version", fmt.Sprintf("Thalweg %sbuild %.12s for %s/%s, back end %s", release, build, goruntime.GOOS, goruntime.GOARCH, stdlib.Backend()))
			a.warnOfBackend()
			return nil
		},
	}
}

func (a *app) warnOfBackend() {
	if reason := stdlib.BackendShortfall(); reason != "" {
		a.view().Note("warning", "Warning: "+reason+".")
	}
}
