package store

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// Run records one apply: what each address meant then, and what came of it.
type Run struct {
	Format int `json:"format"`
	// ID is a short name for the run.
	ID string `json:"id"`
	// Name, if any, makes it a baseline, until a later run of the spec takes the name.
	Name string `json:"name,omitempty"`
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

// tag goes into a record's file name, so that the runs of one spec or name are found without reading the others.
func tag(text string) string { return fmt.Sprintf("-%.4x", sha256.Sum256([]byte(text))) }

func runEnding(spec, name string) string {
	if name == "" {
		return tag(spec) + ".json"
	}
	return tag(name) + runEnding(spec, "")
}

// Record appends a run.
func (s *Store) Record(run *Run) error {
	run.Format, run.ID, run.Finished = Format, strings.ToLower(rand.Text()[:6]), time.Now().UTC()
	text, err := seal(run)
	if err != nil {
		return err
	}
	name := "runs/" + run.Finished.Format("20060102T150405.000000000") + "-" + run.ID + runEnding(run.Spec, run.Name)
	if err := writeFile(s.temporary(), s.path(name), text, false); err != nil || !s.sends() {
		return err
	}
	return s.shared.sendRun(name)
}

// Runs gives a spec's recorded runs, newest first, passing over those that are damaged. An error ends it.
func (s *Store) Runs(spec string) iter.Seq2[*Run, error] {
	return func(yield func(*Run, error) bool) {
		ending := runEnding(spec, "")
		for _, name := range slices.Backward(s.names("runs")) {
			if !strings.HasSuffix(name, ending) {
				continue
			}
			run := &Run{}
			if ok, err := s.record("runs/"+name, run); (ok || err != nil) && (!yield(run, err) || err != nil) {
				return
			}
		}
	}
}

// FindRun gives the spec's newest run of a name, or else the one of that id, or nil.
func (s *Store) FindRun(spec, nameOrID string) (*Run, error) {
	names := s.names("runs")
	for _, ending := range []string{runEnding(spec, nameOrID), "-" + strings.ToLower(nameOrID) + "-"} {
		for _, name := range slices.Backward(names) {
			if !strings.Contains(name, ending) || !strings.HasSuffix(name, runEnding(spec, "")) {
				continue
			}
			run := &Run{}
			if ok, err := s.record("runs/"+name, run); err != nil {
				return nil, err
			} else if !ok { // an older run must not quietly take its place
				return nil, fmt.Errorf("the record of the run %s is damaged. Run thalweg verify --repair", nameOrID)
			}
			if run.Name == nameOrID || run.ID == strings.ToLower(nameOrID) {
				return run, nil
			}
		}
	}
	return nil, nil
}
