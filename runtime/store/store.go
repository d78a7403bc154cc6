// Package store keeps results by the keys of the stages that made them. Nothing
// in it is ever changed in place, so a killed process cannot corrupt it.
package store

import (
	"bufio"
	"context"
	"crypto/rand"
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
	"time"

	"github.com/gofrs/flock"
)

// Format is the version of the layout and of the JSON records.
const Format = 1

// ErrDamaged says that a stored file no longer matches its checksum. The file
// has been removed, so the stage that made it counts as not yet run.
var ErrDamaged = errors.New("a stored result is damaged")

// Store is a folder of results. It is created when first written to.
type Store struct{ dir string }

// Open gives the store in a folder.
func Open(dir string) (*Store, error) {
	if strings.Contains(dir, "://") {
		return nil, fmt.Errorf("the store %s is a URL, but this version keeps results only in folders", dir)
	}
	return &Store{dir}, nil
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
	size, err := writeAtomically(s.path("blobs"), durable, func(file io.Writer) error { return write(io.MultiWriter(file, hash)) },
		func() string { blob.SHA256 = hex.EncodeToString(hash.Sum(nil)); return blob.SHA256 })
	blob.Size = size
	return blob, err
}

// WriteFile writes a whole file or nothing, creating its folder if need be.
func WriteFile(path string, content []byte) error { return writeFile(path, content, true) }

func writeFile(path string, content []byte, durable bool) error {
	_, err := writeAtomically(filepath.Dir(path), durable, writeBytes(content), func() string { return filepath.Base(path) })
	return err
}

func writeBytes(content []byte) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := out.Write(content)
		return err
	}
}

// writeAtomically writes to a temporary file in dir, and renames it once it is whole.
func writeAtomically(dir string, durable bool, write func(io.Writer) error, name func() string) (size int64, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return 0, err
	}
	// Not os.CreateTemp, whose mode 0600 would lock colleagues out of a shared store.
	file, err := os.OpenFile(filepath.Join(dir, ".partial-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriter(file)
	err = errors.Join(write(buffered), buffered.Flush())
	if err == nil && durable {
		err = file.Sync()
	}
	size, _ = file.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(dir, name()))
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return size, err
}

// Lock keeps other processes from computing the same key at the same time. It
// only saves work, and it dies with the process. waiting is called if another holds it.
func (s *Store) Lock(ctx context.Context, key string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(s.path("locks"), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(s.path("locks", key), flock.SetPermissions(0o666))
	if held, err := lock.TryLock(); err == nil && !held {
		waiting()
		lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	return func() {
		os.Remove(lock.Path())
		lock.Unlock()
	}, ctx.Err()
}

// Checkpoint saves the state of an unfinished stage, replacing any earlier one.
func (s *Store) Checkpoint(key string, state []byte) error {
	sum := sha256.Sum256(state)
	return WriteFile(s.path("checkpoints", key), append(sum[:], state...))
}

// HasCheckpoint reports whether a stage was stopped part of the way.
func (s *Store) HasCheckpoint(key string) bool {
	_, err := os.Stat(s.path("checkpoints", key))
	return err == nil
}

// Resume gives the saved state, or nil if there is none that is sound.
func (s *Store) Resume(key string) []byte {
	content, err := os.ReadFile(s.path("checkpoints", key))
	if err != nil || len(content) < sha256.Size || sha256.Sum256(content[sha256.Size:]) != [sha256.Size]byte(content) {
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
	return WriteFile(s.path("generations", key+"."+strconv.Itoa(generation)), nil)
}
