package main

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime/store"
)

func (a *app) format() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use: "fmt [SPEC]", Short: "Rewrite a spec's files in the standard layout, and list those that changed", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			names, err := dsl.SourceFiles(specPath(args))
			if err != nil {
				return err
			}
			a.files = map[string]*hcl.File{}
			var diags hcl.Diagnostics
			untidy := false
			for _, name := range names {
				file, problems := dsl.ParseFile(name)
				if a.files[name], diags = file, append(diags, problems...); problems.HasErrors() {
					continue
				}
				tidy := hclwrite.Format(file.Bytes)
				if bytes.Equal(tidy, file.Bytes) {
					continue
				}
				if untidy = true; !check {
					if err := replaceFile(name, tidy); err != nil {
						return err
					}
				}
				a.view().Note("formatted", name)
			}
			if err := a.report(diags); err != nil || !check || !untidy {
				return err
			}
			return statusError
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit with status 1 if a file would change")
	return cmd
}

// replaceFile rewrites a user's file whole or not at all, keeping its permissions and any link to it.
func replaceFile(name string, content []byte) error {
	target, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	if err := store.WriteFile(target, content); err != nil {
		return err
	}
	return os.Chmod(target, info.Mode())
}
