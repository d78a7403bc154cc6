package store

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"
)

// Run records one apply: what each address meant then, and what came of it.
type Run struct {
	Format int `json:"format"`
	// ID is a short name for the run.
	ID string `json:"id"`
	// Spec is the name of the spec's file or folder. Several specs may share a store.
	Spec     string         `json:"spec"`
	Finished time.Time      `json:"finished"`
	Stages   []RunStage     `json:"stages"`
	Outputs  map[string]any `json:"outputs"`
	Checks   []RunCheck     `json:"checks,omitempty"`
}

// RunStage is a stage that had a result when the run ended.
type RunStage struct {
	Address string `json:"address"`
	Key     string `json:"key"`
}

// RunCheck is a check that could be decided.
type RunCheck struct {
	Address string `json:"address"`
	Passed  bool   `json:"passed"`
	Message string `json:"message,omitempty"`
}

// specTag goes into a record's file name, so that one spec's runs are found without reading the others.
func specTag(spec string) string { return fmt.Sprintf("-%.4x.json", sha256.Sum256([]byte(spec))) }

// Record appends a run.
func (s *Store) Record(run *Run) error {
	run.Format, run.ID, run.Finished = Format, strings.ToLower(rand.Text()[:6]), time.Now().UTC()
	text, err := seal(run)
	if err != nil {
		return err
	}
	name := run.Finished.Format("20060102T150405.000000000") + "-" + run.ID + specTag(run.Spec)
	return writeFile(s.temporary(), s.path("runs", name), text, false)
}

// Runs gives a spec's recorded runs, newest first.
func (s *Store) Runs(spec string) iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		entries, _ := os.ReadDir(s.path("runs"))
		tag := specTag(spec)
		for _, entry := range slices.Backward(entries) {
			if !strings.HasSuffix(entry.Name(), tag) {
				continue
			}
			run := &Run{}
			if ok, _ := ReadRecord(s.path("runs", entry.Name()), run); ok && !yield(run) {
				return
			}
		}
	}
}
