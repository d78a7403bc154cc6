package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/thalweg/thalweg/cmd/thalweg/view"
	"github.com/thalweg/thalweg/runtime/store"
)

// reviewFiles are the files that plan and apply write when asked.
type reviewFiles struct{ plan, markdown, junit string }

// check refuses, before any work is done, a path at which something else would be lost.
func (f *reviewFiles) check() error {
	flagOf := map[string]string{}
	for _, file := range []struct{ path, signature, what, flag string }{
		{f.plan, planSignature, "plan", "--out"},
		{f.markdown, view.MarkdownSignature, "summary", "--markdown"},
		{f.junit, view.JUnitSignature, "JUnit report", "--junit"},
	} {
		if file.path == "" {
			continue
		}
		path, _ := filepath.Abs(file.path)
		if flagOf[path] != "" {
			return fmt.Errorf("%s and %s name the same file", flagOf[path], file.flag)
		}
		flagOf[path] = file.flag
		if err := store.CheckReplaceable(file.path, file.signature, file.what, file.flag); err != nil {
			return err
		}
	}
	return nil
}

// reviewed runs a command and then writes its Markdown and JUnit files, also if it failed: an old pass must not stand.
func (a *app) reviewed(files *reviewFiles, command func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := files.check(); err != nil {
			return err
		}
		review := &view.Review{View: a.view()}
		a.shown = review
		status := command(cmd, args)
		if _, said := errors.AsType[exitStatus](status); status != nil && !said {
			status = a.report(hcl.Diagnostics{{Severity: hcl.DiagError, Summary: status.Error()}})
		}
		err := files.check() // an export may have taken the path since
		if err == nil && files.markdown != "" {
			err = store.WriteFile(files.markdown, review.Markdown())
		}
		if err == nil && files.junit != "" {
			err = store.WriteFile(files.junit, review.JUnit())
		}
		if err != nil {
			return err
		}
		return status
	}
}
