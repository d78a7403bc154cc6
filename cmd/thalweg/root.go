package main

import (
	"errors"
	"io"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/cmd/thalweg/view"
	"github.com/thalweg/thalweg/plugins/host"
)

// exitStatus ends a command that has already said what there is to say.
type exitStatus int

const (
	statusError       exitStatus = 1
	statusHasWork     exitStatus = 2
	statusCheckFailed exitStatus = 3
)

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// app is what the commands share.
type app struct {
	stdout, stderr io.Writer
	json           bool
	// files are the spec's, for quoting.
	files map[string]*hcl.File
	shown view.View
	// pluginBlocks hold the plugins that the command has started.
	pluginBlocks []*host.Block
}

func (a *app) view() view.View {
	if a.shown == nil {
		a.shown = view.New(a.stdout, a.stderr, a.json)
	}
	return a.shown
}

// report shows diagnostics, and gives the status of an error if there are any.
func (a *app) report(diags hcl.Diagnostics) error {
	if a.view().Diagnostics(diags, a.files); diags.HasErrors() {
		return statusError
	}
	return nil
}

func run(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	defer a.stopPlugins()
	root := &cobra.Command{
		Use:   "thalweg",
		Short: "Plan and run physics-aware machine learning that is described in HCL",
		Long: "Plan and run physics-aware machine learning that is described in HCL.\n\n" +
			"SPEC is one .hcl file or a folder of them, by default the current folder.\n" +
			"Exit status: 0 done; 1 error; 2 plan --detailed-exitcode found work; 3 a check failed.",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object a line")
	root.AddCommand(a.validate(), a.format(), a.graph(), a.schema(), a.plan(), a.apply(), a.output(), a.show(), a.writeReport(), a.version())
	root.AddCommand(a.newExample(), a.initialize(), a.model(), a.plugin())
	root.AddCommand(a.runs(), a.diff(), a.collect(), a.verify())
	root.AddCommand(a.work(), a.cancel())
	addCompletions(root)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.Execute()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	a.report(hcl.Diagnostics{{Severity: hcl.DiagError, Summary: err.Error()}})
	return int(statusError)
}
