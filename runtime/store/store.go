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

// Store is a folder of results, or a bucket with a folder for its cache. It is created when first written to.
type Store struct {
	dir    string
	shared *shared // nil without a bucket
}

// IsURL tells the location of a bucket from that of a folder.
func IsURL(location string) bool { return strings.Contains(location, "://") }

// Open gives the store in a folder or at s3://BUCKET/PREFIX, unless it has a newer format.
func Open(location string) (*Store, error) {
	if IsURL(location) {
		return openShared(location, false)
	}
	s := &Store{dir: location}
	_, err := s.marked()
	return s, err
}

// OpenReadOnly gives a bucket's store that keeps on this machine whatever is put into it.
func OpenReadOnly(location string) (*Store, error) {
	if !IsURL(location) {
		return nil, errors.New("--read-only is for a store at s3://BUCKET/PREFIX, not for a folder")
	}
	return openShared(location, true)
}

// sends reports whether what is put into the store goes on to a bucket.
func (s *Store) sends() bool { return s.shared != nil && !s.shared.readOnly }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *Store) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

// Blob names a stored file by its content.
type Blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

func (b Blob) object() string { return "blobs/" + filepath.Base(b.SHA256) }

// BlobPath is where a blob lies. A bucket's lies there once it has been read.
func (s *Store) BlobPath(blob Blob) string { return s.path(blob.object()) }

// Has reports whether the blob is there, without reading it.
func (s *Store) Has(blob Blob) bool {
	info, err := os.Stat(s.BlobPath(blob))
	return err == nil && info.Size() == blob.Size || s.shared.has(blob)
}

// Read gives a blob's content, verified.
func (s *Store) Read(blob Blob) ([]byte, error) {
	content, err := s.readFile(blob)
	if !errors.Is(err, ErrDamaged) || !s.shared.has(blob) {
		return content, err
	}
	if err := s.shared.download(blob); err != nil {
		return nil, err
	}
	return s.readFile(blob)
}

func (s *Store) readFile(blob Blob) ([]byte, error) {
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
func (s *Store) HasCheckpoint(key string) bool { return exists(s.path("checkpoints", key)) }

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
	latest := map[string]int{}
	for _, name := range s.names("generations") {
		key, number, _ := strings.Cut(name, ".")
		generation, _ := strconv.Atoi(number)
		latest[key] = max(latest[key], generation)
	}
	return latest
}

// StartGeneration records that a stage has been replaced.
func (s *Store) StartGeneration(key string, generation int) error {
	return writeFile(s.temporary(), s.path("generations", key+"."+strconv.Itoa(generation)), nil, true)
}
