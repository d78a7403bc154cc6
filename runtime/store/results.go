package store

import (
	"fmt"
	"io"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// The names of a result's blobs. A part's is DatasetBlob + "." + its name.
const (
	DatasetBlob = "dataset"
	ModelBlob   = "model"
	FileBlob    = "file"
	configBlob  = "config"
)

// Recipe is everything that a stage's key is made of.
type Recipe struct {
	Kind string `json:"kind"`
	Type string `json:"type,omitempty"`
	// Code identifies the build, and the plugin if there is one.
	Code       string        `json:"code"`
	Settings   *dsl.Settings `json:"settings"`
	Inputs     []Input       `json:"files,omitempty"`
	Extension  string        `json:"extension,omitempty"`
	Generation int           `json:"generation,omitempty"`
	// Declared has the settings of the declarations that it uses, such as models, by key. They only explain changes.
	Declared map[string]*dsl.Settings `json:"declared,omitempty"`
}

// Input is a file that a stage read.
type Input struct {
	plugins.File
	// SHA256 is its Fingerprint, which for a large file is another hash and says so.
	SHA256 string `json:"sha256"`
}

// Manifest describes a result. It is written last: a result exists once its manifest does.
type Manifest struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
	// Address is what the stage was called when it ran.
	Address string `json:"address"`
	Recipe  Recipe `json:"recipe"`
	// Backend is the instruction set that computed it; bits may differ between back ends.
	Backend  string    `json:"backend"`
	Finished time.Time `json:"finished"`
	Seconds  float64   `json:"seconds"`
	// Read is the size of its inputs in bytes.
	Read float64 `json:"read,omitempty"`

	Description *plugins.Description `json:"description"`
	Summary     string               `json:"summary,omitempty"`
	Values      map[string]any       `json:"values,omitempty"`
	Model       *plugins.SavedModel  `json:"model,omitempty"`
	Blobs       map[string]Blob      `json:"blobs,omitempty"`
	// ConfigApart has Put keep the model's Config in a blob, since its equations may hold sensitive numbers.
	ConfigApart bool `json:"-"`
}

func manifestName(key string) string { return "results/" + key + ".json" }

func (m *Manifest) describes(key string) bool { return m.Key == key && m.Description != nil }

// Manifest gives the manifest of a whole result, or nil if there is none.
func (s *Store) Manifest(key string) (*Manifest, error) {
	manifest := &Manifest{}
	if ok, err := s.record(manifestName(key), manifest); !ok || !manifest.describes(key) {
		return nil, err
	}
	for _, blob := range manifest.Blobs {
		if !s.Has(blob) {
			return nil, nil
		}
	}
	return manifest, nil
}

// Lists reports whether there is a manifest for the key, without reading it. A plan that found one is out of date if not.
func (s *Store) Lists(key string) bool {
	if _, ok := s.shared.seen(manifestName(key)); ok {
		return !s.shared.overtaken
	}
	return exists(s.path(manifestName(key)))
}

// Put stores a result under the manifest's key, and completes the manifest. If another process
// has stored a different result first, that one stands: the manifest becomes its, and the result is emptied.
func (s *Store) Put(manifest *Manifest, result *plugins.Result) error {
	writers := map[string]func(io.Writer) error{}
	if result.Dataset != nil {
		writers[DatasetBlob] = result.Dataset.WriteArrow
	}
	for name, part := range result.Parts {
		writers[DatasetBlob+"."+name] = part.WriteArrow
	}
	if result.Model != nil && result.Model.State != nil {
		writers[ModelBlob] = result.Model.State.WriteArrow
	}
	if result.File != nil {
		writers[FileBlob] = writeBytes(result.File)
	}
	// Checksums catch what a power cut tears, so only work that is slower to redo than to flush waits for the disk.
	const flushedPerSecond = 25e6 // values
	flushing := 1.0
	if result.Dataset != nil {
		for _, v := range result.Dataset.Variables {
			flushing += float64(v.Size()) / flushedPerSecond
		}
	}
	durable := manifest.Seconds > flushing
	manifest.Format, manifest.Blobs = Format, map[string]Blob{}
	manifest.Summary, manifest.Values, manifest.Model = result.Summary, result.Values, result.Model
	if manifest.ConfigApart && result.Model != nil {
		bare := *result.Model
		writers[configBlob], bare.Config, manifest.Model = writeBytes(result.Model.Config), nil, &bare
	}
	for name, write := range writers {
		blob, err := s.putBlob(durable, write)
		if err != nil {
			return err
		}
		manifest.Blobs[name] = blob
	}
	text, err := seal(manifest)
	if err != nil {
		return err
	}
	first, err := s.Manifest(manifest.Key)
	if first == nil && err == nil {
		err = writeFile(s.temporary(), s.path(manifestName(manifest.Key)), text, durable)
	}
	// A result that cannot be sent is safe in the cache, so the apply goes on, and Record tries again.
	if sh := s.shared; err == nil && s.sends() && !sh.behind.Load() {
		if _, err := sh.send(manifest); err != nil {
			sh.behind.Store(true)
		}
		first, err = s.Manifest(manifest.Key)
	}
	if first != nil && !first.sameResult(manifest) {
		*manifest, *result = *first, plugins.Result{}
	}
	return err
}

// Dataset loads one of a result's Arrow files.
func (s *Store) Dataset(manifest *Manifest, name string) (*plugins.Dataset, error) {
	blob, ok := manifest.Blobs[name]
	if !ok {
		return nil, fmt.Errorf("%s has no %s", manifest.Address, name)
	}
	content, err := s.Read(blob)
	if err != nil {
		return nil, err
	}
	return plugins.ReadArrow(content)
}

// SavedModel loads a fitted stage's model.
func (s *Store) SavedModel(manifest *Manifest) (saved *plugins.SavedModel, err error) {
	saved = &plugins.SavedModel{Type: manifest.Model.Type, Config: manifest.Model.Config}
	if blob, ok := manifest.Blobs[configBlob]; ok {
		saved.Config, err = s.Read(blob)
	}
	if _, ok := manifest.Blobs[ModelBlob]; ok && err == nil {
		saved.State, err = s.Dataset(manifest, ModelBlob)
	}
	if err != nil || !manifest.Model.WithDataset {
		return saved, err
	}
	dataset, err := s.Dataset(manifest, DatasetBlob)
	if err != nil {
		return nil, err
	}
	return saved.Joined(dataset), nil
}
