//go:build linux

package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestSlurm needs the cluster that .ci/slurm starts.
func TestSlurm(t *testing.T) {
	clients := os.Getenv("THALWEG_TEST_SLURM")
	if clients == "" && os.Getenv("CI") != "" {
		t.Fatal("THALWEG_TEST_SLURM is not set")
	} else if clients == "" {
		t.Skip("THALWEG_TEST_SLURM is not set: run the tests through .ci/slurm")
	}
	t.Setenv("PATH", clients+":"+os.Getenv("PATH"))
	for _, dir := range []string{"testdata/slurm", "testdata/slurm/alone"} { // the latter pre-empts every job
		t.Run(filepath.Base(dir), func(t *testing.T) {
			testscript.Run(t, testscript.Params{Dir: dir, Deadline: time.Now().Add(4 * time.Minute), RequireExplicitExec: true, RequireUniqueNames: true,
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus, "await": awaitInScript, "job": awaitJob,
					"logged": awaitLog, "killjob": killJob, "sameblobs": expectSameBlobs},
				Setup: func(env *testscript.Env) error {
					env.Setenv("EXAMPLES", must(filepath.Abs("../../examples")))
					env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
					return nil
				},
			})
		})
	}
}

// awaitJob is `job STATE`, which waits for a job of this script and puts it in $JOB. `! job STATE` waits until there is none.
// A further argument names a job that does not count.
func awaitJob(ts *testscript.TestScript, neg bool, args []string) {
	own := regexp.MustCompile(`(?m)^(\S+) ` + regexp.QuoteMeta(ts.Getenv("WORK")) + `$`)
	if !eventually(func() bool {
		match := own.FindSubmatch(must(exec.Command("squeue", "--noheader", "--array", "--states="+args[0], "--format=%i %Z").Output()))
		if match != nil && slices.Contains(args[1:], string(match[1])) {
			return false
		} else if match != nil {
			ts.Setenv("JOB", string(match[1]))
		}
		return match == nil == neg
	}) {
		ts.Fatalf("the queue never came to that")
	}
}

// awaitLog is `logged TEXT [FILE]`: it waits for the text in the file, or in the log of $JOB.
func awaitLog(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) == 1 {
		name := must(exec.Command("squeue", "--noheader", "--jobs="+ts.Getenv("JOB"), "--format=%j").Output())
		args = append(args, ".thalweg/jobs/"+strings.TrimSpace(string(name))+"/0.log")
	}
	if !eventually(func() bool {
		log, _ := os.ReadFile(ts.MkAbs(args[1]))
		return strings.Contains(string(log), args[0])
	}) {
		ts.Fatalf("%s never said %s", args[1], args[0])
	}
}

// killJob is kill -9 for the process of $JOB, behind Slurm's back.
func killJob(ts *testscript.TestScript, _ bool, _ []string) {
	id := strings.TrimSpace(string(must(exec.Command("squeue", "--noheader", "--jobs="+ts.Getenv("JOB"), "--format=%A").Output())))
	process := regexp.MustCompile(`(?m)^(\d+)\s+\d+\s+batch\s+0\b`).FindSubmatch(must(exec.Command("scontrol", "listpids", id).Output()))
	if process == nil {
		ts.Fatalf("job %s has no process", id)
	}
	ts.Check(syscall.Kill(must(strconv.Atoi(string(process[1]))), syscall.SIGKILL))
}

// expectSameBlobs is `sameblobs STORE STORE`.
func expectSameBlobs(ts *testscript.TestScript, _ bool, args []string) {
	first, second := contentsOf(ts.MkAbs(args[0])+"/blobs/*"), contentsOf(ts.MkAbs(args[1])+"/blobs/*")
	if len(first) == 0 || !maps.Equal(first, second) {
		ts.Fatalf("the stores' %d and %d blobs differ", len(first), len(second))
	}
}
