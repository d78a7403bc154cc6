package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/plugins/conformance"
	"github.com/thalweg/thalweg/plugins/host"
	"github.com/thalweg/thalweg/plugins/install"
	"github.com/thalweg/thalweg/plugins/scaffold"
	"github.com/thalweg/thalweg/runtime"
	"github.com/thalweg/thalweg/stdlib/metric"
)

// pluginBlock is the type of the plugin block, whose processes last until the command ends.
func (a *app) pluginBlock(installer *install.Installer) *host.Block {
	block := &host.Block{Installer: installer, Metric: func(name, doc string, score func(_, _ []float64) float64) plugins.Stage {
		return metric.Score{Name: name, Doc: doc, Of: score}
	}}
	a.pluginBlocks = append(a.pluginBlocks, block)
	return block
}

func (a *app) stopPlugins() {
	for _, block := range a.pluginBlocks {
		block.Close()
	}
}

// installer is allowed to fetch and install, and says when it does.
func (a *app) installer(dir string, upgrade bool) *install.Installer {
	return &install.Installer{Dir: dir, Init: true, Upgrade: upgrade, Note: func(message string) { a.view().Note("install", message) }}
}

func (a *app) initialize() *cobra.Command {
	var flags specFlags
	var upgrade bool
	cmd := &cobra.Command{
		Use: "init [SPEC]", Short: "Fetch and build the spec's plugins, and lock them with checksums", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var installer *install.Installer
			flags.provider = func(dir string) plugins.Provider {
				installer = a.installer(dir, upgrade)
				return a.pluginBlock(installer)
			}
			project, diags, err := a.projectOf(specPath(args), &flags, false)
			if err != nil {
				return err
			}
			// Mistakes in other blocks are left to validate: their data may not be here yet.
			plan, problems := project.Plan()
			if err := installer.WriteLock(); err != nil {
				return err
			}
			for _, pending := range plan.Pending {
				if strings.Contains("."+pending.Address, ".plugin.") {
					return cmp.Or(a.report(dsl.Tidy(append(diags, problems...))),
						fmt.Errorf("the settings of %s are not known. Give its variables with --var", pending.Address))
				}
			}
			a.view().Note("init", "The plugins are ready, and "+install.LockName+" is up to date.")
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&upgrade, "upgrade", false, "fetch what each source holds now, and lock that instead")
	return cmd
}

func (a *app) plugin() *cobra.Command {
	cmd := &cobra.Command{Use: "plugin", Short: "Write, test and describe plugins"}
	cmd.AddCommand(a.pluginNew(), a.pluginCheck(), a.pluginSchema())
	return cmd
}

func (a *app) pluginNew() *cobra.Command {
	var language, dir string
	cmd := &cobra.Command{
		Use: "new NAME", Short: "Write a working plugin, with an example and a test", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir = cmp.Or(dir, args[0])
			if err := scaffold.Write(args[0], language, dir); err != nil {
				return err
			}
			a.view().Note("plugin", fmt.Sprintf("Wrote the plugin to %s. There, run thalweg init, thalweg plugin check and thalweg apply.", dir))
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "lang", "python", "the `language`: go or python")
	cmd.Flags().StringVar(&dir, "dir", "", "the `folder` to write (default NAME)")
	return cmd
}

// exampleOf is the example in a plugin's folder, or the spec given instead of one.
func exampleOf(args []string) string {
	location := specPath(args)
	if _, err := os.Stat(filepath.Join(location, "example.hcl")); err == nil {
		return filepath.Join(location, "example.hcl")
	}
	return location
}

func (a *app) pluginCheck() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "check [DIR]", Short: "Run a plugin's example.hcl, checking schemas, round trips, determinism and gradients", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if flags.store, err = os.MkdirTemp("", "thalweg-check-"); err != nil { // so that nothing is cached
				return err
			}
			defer os.RemoveAll(flags.store)
			suite := &conformance.Suite{}
			flags.provider = func(dir string) plugins.Provider {
				installer := a.installer(dir, false)
				suite.Block, suite.Second = a.pluginBlock(installer), a.pluginBlock(installer)
				return suite
			}
			plan, err := a.planOf(exampleOf(args), &flags, true)
			if err != nil {
				return err
			}
			outcome, diags := plan.Apply(cmd.Context(), goruntime.GOMAXPROCS(0), func(event runtime.Event) {
				if event.Type == runtime.Failed {
					a.view().Event(event, a.files)
				}
			})
			findings := suite.Findings()
			if len(findings) == 0 {
				return fmt.Errorf("%s has no plugin block", exampleOf(args))
			}
			example := conformance.Finding{Subject: "the example", Check: "it runs and passes its checks"}
			if a.report(diags) != nil || outcome.Failed+outcome.Skipped > 0 {
				example.Err = fmt.Errorf("%d stages failed and %d were skipped", outcome.Failed, outcome.Skipped)
			}
			for _, check := range outcome.Plan.Checks {
				if check.Known && !check.Passed {
					example.Err = fmt.Errorf("%s is false", check.Address)
				}
			}
			return a.showFindings(append(findings, example))
		},
	}
	flags.registerVariables(cmd)
	return cmd
}

func (a *app) showFindings(findings []conformance.Finding) (status error) {
	for _, finding := range findings {
		if finding.Err == nil {
			a.view().Note("passed", fmt.Sprintf("ok    %s: %s", finding.Subject, finding.Check))
		} else {
			a.view().Note("failed", fmt.Sprintf("FAIL  %s: %s: %v", finding.Subject, finding.Check, finding.Err))
			status = statusError
		}
	}
	return status
}

func (a *app) pluginSchema() *cobra.Command {
	var flags specFlags
	cmd := &cobra.Command{
		Use: "schema [SPEC]", Short: "Describe the types that a spec's plugins add, as Markdown", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			project, _, err := a.projectOf(specPath(args), &flags, false)
			if err != nil {
				return err
			}
			_, diags := project.Plan()
			var schemas []*dsl.Schema
			for _, kind := range host.Kinds {
				schemas = append(schemas, slices.DeleteFunc(slices.Clone(project.Registry.Schemas(kind)), func(schema *dsl.Schema) bool {
					_, added := project.Registry.Find(kind, schema.Type).(plugins.Versioned)
					return !added
				})...)
			}
			if len(schemas) == 0 {
				return cmp.Or(a.report(diags), fmt.Errorf("%s has no plugin block", specPath(args)))
			}
			a.view().Schemas(schemas)
			return nil
		},
	}
	flags.registerVariables(cmd)
	return cmd
}
