package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

func stored(t *testing.T) (*Store, *Manifest, *plugins.Dataset) {
	s, manifest := &Store{dir: t.TempDir()}, &Manifest{Key: "k", Description: &plugins.Description{}}
	manifest.Recipe.Settings = dsl.NewSettings("a", 1.0)
	dataset := plugins.NewDataset(plugins.NewCoordinate("x", []float64{1, 2}), plugins.NewScalar("s", 3),
		&plugins.Variable{Name: "name", Dims: []string{"x"}, Shape: []int{2}, IsText: true, Text: []string{"é", ""}})
	if err := s.Put(manifest, &plugins.Result{Dataset: dataset, Values: map[string]any{"v": 0.1}}); err != nil {
		t.Fatal(err)
	}
	return s, manifest, dataset
}

func TestResultsComeBackAndNeverChange(t *testing.T) {
	s, _, want := stored(t)
	if err := s.Put(&Manifest{Key: "k"}, &plugins.Result{Values: map[string]any{"v": 0.2}}); err != nil {
		t.Fatal(err)
	}
	manifest, err := s.Manifest("k")
	if err != nil || manifest.Values["v"] != 0.1 {
		t.Fatal(manifest, err)
	}
	if got, err := s.Dataset(manifest, DatasetBlob); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
}

func TestDamageCountsAsAbsence(t *testing.T) {
	for name, damage := range map[string]func(s *Store, blob Blob){
		"torn manifest": func(s *Store, _ Blob) { os.Truncate(s.path("results", "k.json"), 40) },
		"altered value": func(s *Store, _ Blob) {
			text, _ := os.ReadFile(s.path("results", "k.json"))
			os.WriteFile(s.path("results", "k.json"), []byte(strings.Replace(string(text), `"v":0.1`, `"v":0.9`, 1)), 0o666)
		},
		"short blob": func(s *Store, blob Blob) { os.Truncate(s.BlobPath(blob), 40) },
		"altered blob": func(s *Store, blob Blob) {
			os.WriteFile(s.BlobPath(blob), make([]byte, blob.Size), 0o666)
			if _, err := s.Read(blob); !errors.Is(err, ErrDamaged) {
				t.Errorf("reading gave %v", err)
			}
		},
	} {
		s, manifest, _ := stored(t)
		damage(s, manifest.Blobs[DatasetBlob])
		if found, err := s.Manifest("k"); found != nil || err != nil {
			t.Errorf("with a %s, found %v (%v)", name, found, err)
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	s, _, _ := stored(t)
	os.WriteFile(s.path("results", "k.json"), []byte(`{"format":12,"key":"k"}`), 0o666)
	if _, err := s.Manifest("k"); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestOnlySoundCheckpointsResume(t *testing.T) {
	s := &Store{dir: t.TempDir()}
	if err := s.Checkpoint("k", []byte("state")); err != nil || string(s.Resume("k")) != "state" {
		t.Fatal(err, s.Resume("k"))
	}
	if os.Truncate(s.path("checkpoints", "k"), 35); s.Resume("k") != nil {
		t.Error("a torn checkpoint was resumed")
	}
}

func TestRememberedHashesNoticeSameSizeEdits(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", dir)
	t.Setenv("HOME", dir)
	path, content := filepath.Join(dir, "large"), make([]byte, 2*rememberAbove)
	// Each version is left to settle, and keeps the first one's modification time, as `cp -p` would.
	stamp := time.Now().Add(-time.Hour)
	for version := range byte(2) {
		content[0] = version
		if err := errors.Join(os.WriteFile(path, content, 0o666), os.Chtimes(path, stamp, stamp)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(settleTime + 50*time.Millisecond)
		sum, err := HashFile(path)
		if again, _ := HashFile(path); err != nil || sum != again || sum != fmt.Sprintf("%x", sha256.Sum256(content)) {
			t.Fatalf("version %d has the hashes %s and %s (%v)", version, sum, again, err)
		}
	}
}

func TestCollectionWaitsForARunningApply(t *testing.T) {
	s := &Store{dir: t.TempDir()}
	release, err := s.Use(t.Context(), func() {})
	manifest := &Manifest{Key: strings.Repeat("a", 64), Description: &plugins.Description{}}
	if err := errors.Join(err, s.Put(manifest, &plugins.Result{File: []byte("not recorded yet")})); err != nil {
		t.Fatal(err)
	}
	c, err := s.Collect(t.Context(), Policy{}, func() {
		s.Record(&Run{Stages: []RunStage{{Key: manifest.Key}}})
		release()
	})
	if kept, _ := s.Manifest(manifest.Key); err != nil || kept == nil || c.Garbage != nil {
		t.Errorf("it removed %v (%v)", c, err)
	}
}
