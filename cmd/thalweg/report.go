package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/runtime/report"
)

func (a *app) writeReport() *cobra.Command {
	var flags specFlags
	var out, title string
	cmd := &cobra.Command{
		Use: "report [SPEC]", Short: "Write the results, figures, equations and provenance as one HTML page", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			spec, err := filepath.Abs(specPath(args))
			if err != nil {
				return err
			}
			plan, err := a.planOf(specPath(args), &flags, true)
			if err != nil {
				return err
			}
			if filepath.Base(spec) == "main.hcl" {
				spec = filepath.Dir(spec)
			}
			verdict, err := report.Write(plan, cmp.Or(title, strings.TrimSuffix(filepath.Base(spec), ".hcl")), out)
			if err == nil {
				a.view().Note("report", fmt.Sprintf("Wrote %s. %s.", out, verdict))
			}
			return err
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&out, "out", "report.html", "the `file` to write")
	cmd.Flags().StringVar(&title, "title", "", "the page's `heading` (default the spec's name)")
	return cmd
}
