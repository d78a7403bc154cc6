package store

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// transfers is how many objects are fetched at once.
const transfers = 16

// shared is the bucket behind a store, whose folder is then a cache. The bucket decides what
// exists. The cache has blobs, copies of records, and in their usual places the records not yet sent.
type shared struct {
	*bucket
	cache    *Store // the folder, taken alone
	readOnly bool
	// behind is set once a result could not be sent. Later ones may rest on it, so they wait with it.
	behind atomic.Bool
	// overtaken is set if results that a plan may have found in the cache have given way to the bucket's.
	overtaken bool
	sent      sync.Map // the blobs that this process has sent
	lease     *lease

	mu    sync.Mutex
	known map[string]File // the bucket's objects as last seen, by name
}

func openShared(location string, readOnly bool) (*Store, error) {
	b, err := dialBucket(location)
	if err != nil {
		return nil, err
	}
	caches, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("there is nowhere to cache %s: %w", b.url, err)
	}
	// What an untrusted branch computes has a cache of its own, from which nothing is ever sent.
	name := fmt.Sprintf("%s-%.8x", b.name, sha256.Sum256(fmt.Appendln(nil, b.client.EndpointURL().Host, b.url, readOnly)))
	dir := filepath.Join(caches, "thalweg", "stores", name)
	sh := &shared{bucket: b, cache: &Store{dir: dir}, readOnly: readOnly}
	return &Store{dir, sh}, sh.list()
}

// list learns what the bucket holds, unless it has a newer format.
func (sh *shared) list() error {
	known := map[string]File{}
	if _, err := sh.fetch(marker, &struct{}{}); err != nil {
		return err
	}
	for _, folder := range []string{"runs", "results", "generations", "blobs"} {
		files, err := sh.files(folder)
		if err != nil {
			return err
		}
		for _, file := range files {
			known[file.object] = file
		}
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.known = known
	return nil
}

// seen gives an object as it was last seen. A store without a bucket has none.
func (sh *shared) seen(name string) (file File, ok bool) {
	if sh == nil {
		return file, false
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	file, ok = sh.known[name]
	return file, ok
}

func (sh *shared) has(blob Blob) bool {
	file, ok := sh.seen(blob.object())
	return ok && file.Size == blob.Size
}

// note keeps the answer to a request about an object, and passes on any error but its absence.
func (sh *shared) note(name string, file File, err error) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		delete(sh.known, name)
		return nil
	} else if err == nil {
		sh.known[name] = file
	}
	return err
}

func (sh *shared) look(name string) error {
	file, err := sh.stat(name)
	return sh.note(name, file, err)
}

// objects names what was last seen in one folder of the bucket.
func (sh *shared) objects(folder string) []string {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(sh.known)), func(name string) bool { return path.Dir(name) != folder })
}

// names lists one of the store's folders in order, with what the bucket has there.
func (s *Store) names(folder string) (names []string) {
	entries, _ := os.ReadDir(s.path(folder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if s.shared != nil {
		for _, object := range s.shared.objects(folder) {
			names = append(names, path.Base(object))
		}
		slices.Sort(names)
	}
	return slices.Compact(names)
}

// record is ReadRecord for a record of the store, wherever it lies.
func (s *Store) record(name string, record any) (ok bool, err error) {
	if ok, err = ReadRecord(s.path(name), record); ok || err != nil || s.shared == nil {
		return ok, err
	}
	return s.shared.record(name, record)
}

// copyPath is where the cache keeps one version of a record.
func (sh *shared) copyPath(file File) string {
	return sh.cache.path("copies", fmt.Sprintf("%x", sha256.Sum256([]byte(file.object+" "+file.version))))
}

func (sh *shared) record(name string, record any) (ok bool, err error) {
	file, listed := sh.seen(name)
	if !listed {
		return false, nil
	}
	if ok, err = ReadRecord(sh.copyPath(file), record); ok || err != nil {
		return ok, err
	}
	text, err := sh.fetch(name, record)
	if text != nil {
		writeFile(sh.cache.temporary(), sh.copyPath(file), text, false) // failing to keep it only costs time
	}
	return text != nil, err
}

// fetch reads a record from the bucket itself, and gives its text. That is nil if it is absent or damaged.
func (sh *shared) fetch(name string, record any) (text []byte, err error) {
	err = sh.get(name, func(body io.Reader) (err error) {
		if text, err = io.ReadAll(body); err != nil {
			return err
		}
		return unseal(text, record)
	})
	if err != nil {
		return nil, butDamage(err)
	}
	return text, nil
}

// fetchAll brings records into the cache, many at a time. What fails is met again when it is read.
func (sh *shared) fetchAll(names []string) {
	var group errgroup.Group
	group.SetLimit(transfers)
	for _, name := range names {
		if file, listed := sh.seen(name); listed && !exists(sh.copyPath(file)) {
			group.Go(func() error {
				_, err := sh.record(name, &struct{}{})
				return err
			})
		}
	}
	group.Wait()
}

// Prefetch saves a plan from fetching one by one the manifests that the spec's last run used.
func (s *Store) Prefetch(spec string) {
	if s.shared == nil {
		return
	}
	for run := range s.Runs(spec) {
		var names []string
		for _, stage := range run.Stages {
			names = append(names, manifestName(stage.Key))
		}
		s.shared.fetchAll(names)
		return
	}
}

// download brings a blob into the cache. One that is damaged in the bucket is removed, so that whoever computes it next replaces it.
func (sh *shared) download(blob Blob) error {
	err := sh.get(blob.object(), func(body io.Reader) error {
		_, err := writeAtomically(sh.cache.temporary(), false, func(file io.Writer) error { return copyChecked(file, body, blob.SHA256) },
			func() string { return sh.cache.BlobPath(blob) })
		return err
	})
	if err == nil || butDamage(err) != nil {
		return err
	}
	if errors.Is(err, errAltered) && !sh.readOnly {
		sh.remove(blob.object())
	}
	sh.note(blob.object(), File{}, fs.ErrNotExist)
	return fmt.Errorf("%w: %s/%s", ErrDamaged, sh.url, blob.object())
}

// latest gives the bucket's whole result for a key as of now, or nil.
func (sh *shared) latest(key string) (*Manifest, error) {
	if err := sh.look(manifestName(key)); err != nil {
		return nil, err
	}
	manifest := &Manifest{}
	if ok, err := sh.record(manifestName(key), manifest); !ok || !manifest.describes(key) {
		return nil, err
	}
	for _, blob := range manifest.Blobs {
		if sh.has(blob) {
			continue
		}
		if err := sh.look(blob.object()); err != nil || !sh.has(blob) {
			return nil, err
		}
	}
	return manifest, nil
}

// mark gives the bucket its marker, if it has no sound one.
func (sh *shared) mark() error {
	if text, err := sh.fetch(marker, &struct{}{}); text != nil || err != nil {
		return err
	}
	text := markerText()
	_, err := sh.put(marker, bytes.NewReader(text), int64(len(text)), false)
	return err
}

// stale lists what the cache has of objects that have left the bucket.
func (sh *shared) stale() []File {
	kept := map[string]bool{}
	sh.mu.Lock()
	for file := range maps.Values(sh.known) {
		kept[sh.copyPath(file)], kept[sh.cache.path(file.object)] = true, true
	}
	sh.mu.Unlock()
	unsent, err := sh.unsent()
	if err != nil {
		return nil
	}
	for _, manifest := range unsent {
		for _, blob := range manifest.Blobs {
			kept[sh.cache.BlobPath(blob)] = true
		}
	}
	copies, _ := sh.cache.files("copies")
	blobs, _ := sh.cache.files("blobs")
	return slices.DeleteFunc(append(copies, blobs...), func(file File) bool { return kept[file.Path] })
}
