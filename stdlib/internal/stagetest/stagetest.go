// Package stagetest runs built-in types in tests, without the runtime.
package stagetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Stdlib is the folder of that name, below which every test that uses this package runs.
func Stdlib(t testing.TB) string {
	t.Helper()
	folder, err := os.Getwd()
	for err == nil && filepath.Base(folder) != "stdlib" && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	if filepath.Base(folder) != "stdlib" {
		t.Fatal("the test does not run below stdlib", err)
	}
	return folder
}

// Data is the path of a file in the collection of outside reference data, which
// lies in THALWEG_TEST_DATA or else in ../shared/data beside the checkout. Where
// the file is absent the test is skipped, except in CI, where it fails.
func Data(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("THALWEG_TEST_DATA")
	if root == "" {
		root = filepath.Join(Stdlib(t), "../../shared/data")
	}
	path := filepath.Join(root, name)
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skipf("reference data is absent: %v", err)
	}
	return path
}

// Host is a plugins.Host that keeps everything in memory.
type Host struct {
	// Cores is what Threads gives; zero means one.
	Cores int
	// OnProgress, if set, sees each report.
	OnProgress func(plugins.Progress)
	Logs       []string
	Saved      []byte

	described map[string]*plugins.Description
	datasets  map[string]*plugins.Dataset
	models    map[string]func() (plugins.Model, error)
}

func (h *Host) add(description *plugins.Description) dsl.Ref {
	if h.described == nil {
		h.described, h.datasets = map[string]*plugins.Description{}, map[string]*plugins.Dataset{}
		h.models = map[string]func() (plugins.Model, error){}
	}
	key := fmt.Sprint("input", len(h.described))
	h.described[key] = description
	return dsl.Ref{Address: "data." + key, Key: key}
}

// AddDataset makes a dataset available to the stage.
func (h *Host) AddDataset(dataset *plugins.Dataset) dsl.Ref {
	ref := h.add(&plugins.Description{Dataset: dataset.Header()})
	h.datasets[ref.Key] = dataset
	return ref
}

// AddModel makes a model available to the stage. Each call of load must give a fresh copy.
func (h *Host) AddModel(load func() (plugins.Model, error)) (dsl.Ref, error) {
	model, err := load()
	if err != nil {
		return dsl.Ref{}, err
	}
	ref := h.add(&plugins.Description{Model: model.Signature()})
	h.models[ref.Key] = load
	return ref, nil
}

// WithDefaults makes settings from alternating names and values, and the type's defaults.
func WithDefaults(blockType plugins.Type, pairs ...any) *dsl.Settings {
	settings := dsl.NewSettings(pairs...)
	for _, attribute := range blockType.Schema().Attributes {
		if attribute.Default != nil && !settings.Has(attribute.Name) {
			settings.Set(attribute.Name, attribute.Default)
		}
	}
	return settings
}

// Run describes and runs a stage, and checks the result against the description.
// The pairs are names and values in the form that dsl.Settings holds.
func (h *Host) Run(ctx context.Context, stage plugins.Stage, pairs ...any) (*plugins.Result, error) {
	settings := WithDefaults(stage, pairs...)
	description, err := stage.Describe(plugins.DescribeRequest{Settings: settings, Inputs: h.described})
	if err != nil {
		return nil, err
	}
	result, err := stage.Run(ctx, plugins.RunRequest{Settings: settings, Description: description, Host: h})
	if err != nil {
		return nil, err
	}
	return result, description.Check(result)
}

// Dataset implements plugins.Host.
func (h *Host) Dataset(refs ...dsl.Ref) (*plugins.Dataset, error) {
	return plugins.Gather(refs, func(ref dsl.Ref) (*plugins.Dataset, error) { return h.datasets[ref.Key], nil })
}

// Model implements plugins.Host.
func (h *Host) Model(_ context.Context, ref dsl.Ref) (plugins.Model, error) {
	return h.models[ref.Key]()
}

// Threads implements plugins.Host.
func (h *Host) Threads() int { return max(h.Cores, 1) }

// Progress implements plugins.Host.
func (h *Host) Progress(progress plugins.Progress) {
	if h.OnProgress != nil {
		h.OnProgress(progress)
	}
}

// Log implements plugins.Host.
func (h *Host) Log(message string) { h.Logs = append(h.Logs, message) }

// Checkpoint implements plugins.Host.
func (h *Host) Checkpoint(state []byte) error {
	h.Saved = state
	return nil
}

// Resume implements plugins.Host.
func (h *Host) Resume() []byte { return h.Saved }
