// Package store keeps results by the keys of the stages that made them. Nothing
// in it is ever changed in place, so a killed process cannot corrupt it.
package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ErrDamaged says that a stored file no longer matches its checksum. The file
// has been removed, so the stage that made it counts as not yet run.
var ErrDamaged = errors.New("a stored result is damaged")

// Store is a folder of results. It is created when first written to.
type Store struct{ dir string }

// Open gives the store in a folder, unless it has a newer format.
func Open(dir string) (*Store, error) {
	if strings.Contains(dir, "://") {
		return nil, fmt.Errorf("the store %s is a URL, but this version keeps results only in folders", dir)
	}
	s := &Store{dir}
	_, err := s.marked()
	return s, err
}

func (s *Store) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

// Blob names a stored file by its content.
type Blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// BlobPath is where a blob lies.
func (s *Store) BlobPath(blob Blob) string { return s.path("blobs", filepath.Base(blob.SHA256)) }

// Has reports whether the blob is there, without reading it.
func (s *Store) Has(blob Blob) bool {
	info, err := os.Stat(s.BlobPath(blob))
	return err == nil && info.Size() == blob.Size
}

// Read gives a blob's content, verified.
func (s *Store) Read(blob Blob) ([]byte, error) {
	content, err := os.ReadFile(s.BlobPath(blob))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if sum := sha256.Sum256(content); err != nil || hex.EncodeToString(sum[:]) != blob.SHA256 {
		os.Remove(s.BlobPath(blob))
		return nil, fmt.Errorf("%w: %s", ErrDamaged, s.BlobPath(blob))
	}
	return content, nil
}

func (s *Store) putBlob(durable bool, write func(io.Writer) error) (Blob, error) {
	var blob Blob
	hash := sha256.New()
	size, err := writeAtomically(s.temporary(), durable, func(file io.Writer) error { return write(hashingWriter{file, hash}) },
		func() string { blob.SHA256 = hex.EncodeToString(hash.Sum(nil)); return s.BlobPath(blob) })
	blob.Size = size
	return blob, err
}

// Checkpoint saves the state of an unfinished stage, replacing any earlier one.
func (s *Store) Checkpoint(key string, state []byte) error {
	sum := sha256.Sum256(state)
	return writeFile(s.temporary(), s.path("checkpoints", key), append(sum[:], state...), true)
}

// HasCheckpoint reports whether a stage was stopped part of the way.
func (s *Store) HasCheckpoint(key string) bool {
	_, err := os.Stat(s.path("checkpoints", key))
	return err == nil
}

// Resume gives the saved state, or nil if there is none that is sound.
func (s *Store) Resume(key string) []byte {
	content, _ := os.ReadFile(s.path("checkpoints", key))
	return stateIn(content)
}

func stateIn(content []byte) []byte {
	if len(content) < sha256.Size || sha256.Sum256(content[sha256.Size:]) != [sha256.Size]byte(content) {
		return nil
	}
	return content[sha256.Size:]
}

// DropCheckpoint removes a stage's saved state.
func (s *Store) DropCheckpoint(key string) { os.Remove(s.path("checkpoints", key)) }

// Generations gives how many times each stage has been replaced, by the key of its first generation.
func (s *Store) Generations() map[string]int {
	entries, _ := os.ReadDir(s.path("generations"))
	latest := map[string]int{}
	for _, entry := range entries {
		key, number, _ := strings.Cut(entry.Name(), ".")
		generation, _ := strconv.Atoi(number)
		latest[key] = max(latest[key], generation)
	}
	return latest
}

// StartGeneration records that a stage has been replaced.
func (s *Store) StartGeneration(key string, generation int) error {
	return writeFile(s.temporary(), s.path("generations", key+"."+strconv.Itoa(generation)), nil, true)
}
