package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/dsl"
)

// addCompletions teaches the shell the arguments of every command that takes a spec. It never evaluates one, so no plugin starts.
func addCompletions(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if strings.Contains(cmd.Use, "[SPEC") && !strings.Contains(cmd.Use, "PLAN") && cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = completeSpec
		}
		// Each of these fails where the command has no such flag.
		cmd.RegisterFlagCompletionFunc("target", completeAddress)
		cmd.RegisterFlagCompletionFunc("replace", completeAddress)
		cmd.RegisterFlagCompletionFunc("var", completeVariable)
		cmd.MarkFlagDirname("store")
	}
}

func completeFirst(names func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(), cobra.ShellCompDirectiveNoFileComp
	}
}

func completeSpec(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	switch {
	case len(args) == 0:
		return []string{"hcl"}, cobra.ShellCompDirectiveFilterFileExt
	case len(args) == 1 && cmd.Name() == "show":
		return completeAddress(cmd, args, typed)
	case len(args) == 1 && cmd.Name() == "output":
		return namesOfKind(args, "output", ""), cobra.ShellCompDirectiveNoFileComp
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}

func addressesIn(args []string) []string {
	spec, _ := dsl.Load(specPath(args))
	return spec.Addresses()
}

func namesOfKind(args []string, kind, suffix string) (names []string) {
	for _, address := range addressesIn(args) {
		if name, ok := strings.CutPrefix(address, kind+"."); ok {
			names = append(names, name+suffix)
		}
	}
	return names
}

func completeAddress(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	isVariable := func(address string) bool { return strings.HasPrefix(address, "variable.") }
	return slices.DeleteFunc(addressesIn(args), isVariable), cobra.ShellCompDirectiveNoFileComp
}

func completeVariable(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	return namesOfKind(args, "variable", "="), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeSchema(_ *cobra.Command, args []string, _ string) (labels []string, _ cobra.ShellCompDirective) {
	for _, schema := range allSchemas() {
		if len(args) == 0 {
			labels = append(labels, schema.Kind)
		} else if len(args) == 1 && schema.Kind == args[0] && schema.Type != "" {
			labels = append(labels, schema.Type)
		}
	}
	return slices.Compact(labels), cobra.ShellCompDirectiveNoFileComp
}
