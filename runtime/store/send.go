package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
)

// sendRecord moves a record from the cache to the bucket, and keeps a copy.
func (sh *shared) sendRecord(name string, onlyIfAbsent bool) error {
	text, err := os.ReadFile(sh.cache.path(name))
	if errors.Is(err, fs.ErrNotExist) { // another apply on this machine has sent it
		return sh.look(name)
	} else if err != nil {
		return err
	}
	file, err := sh.put(name, bytes.NewReader(text), int64(len(text)), onlyIfAbsent)
	if err != nil {
		return err
	}
	sh.note(name, file, nil)
	inFolder(sh.copyPath(file), func() error { return os.Rename(sh.cache.path(name), sh.copyPath(file)) }) // or else it is sent again
	return nil
}

func (sh *shared) sendFolder(folder string) error {
	files, err := sh.cache.files(folder)
	for _, file := range files {
		if err == nil {
			err = sh.sendRecord(folder+"/"+file.name(), false)
		}
	}
	return err
}

// sendBlob also sends what the bucket lists already, since that may be the damage for which it was computed again.
func (sh *shared) sendBlob(blob Blob) error {
	if _, sent := sh.sent.Load(blob); sent && sh.has(blob) {
		return nil
	}
	path := sh.cache.BlobPath(blob)
	if sum, err := hashFile(path, false); butDamage(err) != nil {
		return err
	} else if sum != blob.SHA256 {
		os.Remove(path)
		return fmt.Errorf("%w: %s", ErrDamaged, path)
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := sh.put(blob.object(), content, blob.Size, false)
	if err == nil {
		sh.sent.Store(blob, true)
	}
	return sh.note(blob.object(), file, err)
}

// send moves a result to the bucket, its manifest last. It does not stand if another machine was first, and came to other bits.
func (sh *shared) send(manifest *Manifest) (stands bool, err error) {
	for _, blob := range manifest.Blobs {
		if err := sh.sendBlob(blob); err != nil {
			return false, err
		}
	}
	if manifest.Recipe.Generation > 0 {
		if err := sh.sendFolder("generations"); err != nil {
			return false, err
		}
	}
	name := manifestName(manifest.Key)
	if err := sh.sendRecord(name, true); !errors.Is(err, fs.ErrExist) {
		return true, err
	}
	first, err := sh.latest(manifest.Key)
	if err != nil {
		return false, err
	} else if first == nil { // what is in the way is damaged
		return true, sh.sendRecord(name, false)
	}
	os.Remove(sh.cache.path(name))
	return first.sameResult(manifest), nil
}

func (m *Manifest) sameResult(other *Manifest) bool {
	config := func(m *Manifest) []byte {
		if m.Model == nil {
			return nil
		}
		return m.Model.Config
	}
	return maps.Equal(m.Blobs, other.Blobs) && bytes.Equal(config(m), config(other)) &&
		(len(m.Values)+len(other.Values) == 0 || reflect.DeepEqual(m.Values, other.Values))
}

// unsent lists the results that only the cache has, each after its inputs.
func (sh *shared) unsent() (manifests []*Manifest, err error) {
	files, err := sh.cache.files("results")
	for _, file := range files {
		manifest := &Manifest{}
		if ok, err := ReadRecord(file.Path, manifest); err != nil {
			return nil, err
		} else if ok {
			manifests = append(manifests, manifest)
		}
	}
	slices.SortFunc(manifests, func(a, b *Manifest) int { return a.Finished.Compare(b.Finished) })
	return manifests, err
}

// catchUp sends the results that an outage or a kill left in the cache. It drops those
// that are damaged, those that another machine has given other bits meanwhile, and what rests on them.
func (sh *shared) catchUp() error {
	manifests, err := sh.unsent()
	if err != nil {
		return err
	}
	lost := map[string]bool{}
	for _, manifest := range manifests {
		for _, settings := range append(slices.Collect(maps.Values(manifest.Recipe.Declared)), manifest.Recipe.Settings) {
			dsl.Walk(settings, func(value any) {
				if ref, ok := value.(dsl.Ref); ok {
					if input, _, _ := strings.Cut(ref.Key, "."); lost[input] {
						lost[manifest.Key] = true
					}
				}
			})
		}
		if !lost[manifest.Key] {
			stands, err := sh.send(manifest)
			if err != nil && !errors.Is(err, ErrDamaged) {
				return err
			}
			lost[manifest.Key] = !stands
		}
		if lost[manifest.Key] {
			os.Remove(sh.cache.path(manifestName(manifest.Key)))
			sh.overtaken = true
		}
	}
	sh.behind.Store(false)
	return nil
}

// sendRun sends the record of a run, after whatever it still lacks in the bucket.
func (sh *shared) sendRun(name string) error {
	err := sh.reconnect()
	if errors.Is(err, errOvertaken) {
		os.Remove(sh.cache.path(name))
		return err
	} else if err == nil {
		err = sh.sendRecord(name, false)
	}
	if err != nil {
		return fmt.Errorf("%w. What was computed is safe in %s, and the next apply sends it", err, sh.cache.dir)
	}
	return nil
}

var errOvertaken = errors.New("while the store was out of reach, another machine gave some of these stages other results, which stand. Apply again")

// reconnect tries the bucket again after an outage, in which the lease may have run out and let gc in.
func (sh *shared) reconnect() error {
	if sh.outage.Swap(nil) == nil && !sh.behind.Load() {
		return nil
	}
	if err := sh.lease.awaitCollection(func() {}); err != nil {
		return err
	}
	if err := sh.list(); err != nil {
		return err
	}
	sh.overtaken = false
	if err := sh.catchUp(); err != nil || !sh.overtaken {
		return err
	}
	return errOvertaken
}
