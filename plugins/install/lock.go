package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/thalweg/thalweg/dsl"
)

// LockName is the lock file, which lies beside the spec.
const LockName = "thalweg.lock.json"

// Installer finds the programs of one folder's plugins.
type Installer struct {
	// Dir is the spec's folder.
	Dir string
	// Init allows fetching, installing and changing the lock; Upgrade also drops what was locked.
	Init, Upgrade bool
	// Note, if set, is told of slow steps.
	Note func(message string)

	lock *lock
}

type lock struct {
	Plugins []locked `json:"plugins"`
}

type locked struct {
	Source   string `json:"source"`
	Revision string `json:"revision,omitempty"`
	// Query is the digest of a URL's query, which may choose the archive but may also hold a secret.
	Query  string `json:"query_sha256,omitempty"`
	Commit string `json:"commit,omitempty"`
	// SHA256 covers the name, content and executable bit of every file.
	SHA256 string `json:"sha256"`
}

func (l locked) compare(other locked) int {
	return cmp.Or(cmp.Compare(l.Source, other.Source), cmp.Compare(l.Revision, other.Revision), cmp.Compare(l.Query, other.Query))
}

func (in *Installer) note(format string, args ...any) {
	if in.Note != nil {
		in.Note(fmt.Sprintf(format, args...))
	}
}

func (in *Installer) readLock() error {
	if in.lock != nil {
		return nil
	}
	read := &lock{Plugins: []locked{}}
	text, err := os.ReadFile(filepath.Join(in.Dir, LockName))
	if err == nil {
		err = json.Unmarshal(text, read)
	}
	for _, entry := range read.Plugins {
		if digest, _ := hex.DecodeString(entry.SHA256); len(digest) != sha256.Size {
			err = fmt.Errorf("the sha256 of %s is not 64 hexadecimal digits", entry.Source)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s cannot be read: %w. Restore it, or delete it and run thalweg init", LockName, err)
	}
	in.lock = read
	return nil
}

// WriteLock saves the lock file. Entries that this spec does not use stay, since other specs may share its folder.
func (in *Installer) WriteLock() error {
	if err := in.readLock(); err != nil {
		return err
	}
	slices.SortFunc(in.lock.Plugins, locked.compare)
	text, _ := json.MarshalIndent(in.lock, "", "  ")
	path := filepath.Join(in.Dir, LockName)
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// obtain gives the folder that holds a source's locked code, and its checksum.
func (in *Installer) obtain(ctx context.Context, source *Source) (dir, sum string, err error) {
	if err := in.readLock(); err != nil {
		return "", "", err
	}
	entry := locked{Source: source.public(), Revision: source.Revision, Query: source.queryDigest()}
	at := slices.IndexFunc(in.lock.Plugins, func(other locked) bool { return entry.compare(other) == 0 })
	if at < 0 && !in.Init {
		return "", "", dsl.Errorf("source", "%s is not in %s. Run thalweg init", entry.Source, LockName)
	}
	if at >= 0 && !in.Upgrade {
		entry = in.lock.Plugins[at]
		if dir, err = cacheDir("source", entry.SHA256); err != nil {
			return "", "", err
		}
		if err = verify(dir, entry.SHA256); err == nil || !in.Init {
			return dir, entry.SHA256, err
		}
	}
	in.note("Fetching %s", entry.Source)
	if dir, err = fetchLocked(ctx, source, &entry); err != nil {
		return "", "", dsl.Errorf("source", "%s: %v", entry.Source, err)
	}
	if at < 0 {
		in.lock.Plugins = append(in.lock.Plugins, entry)
	} else {
		in.lock.Plugins[at] = entry
	}
	return dir, entry.SHA256, nil
}

func verify(dir, want string) error {
	sum, err := hashTree(dir, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return dsl.Errorf("source", "the plugin has not been fetched. Run thalweg init")
	} else if err != nil || sum != want {
		return dsl.Errorf("source", "the plugin's code in %s does not match %s, so it was not run. Run thalweg init to fetch it again", dir, LockName)
	}
	return nil
}

// fetchLocked fetches a source into the cache, holding it to the entry or else filling that in.
func fetchLocked(ctx context.Context, source *Source, entry *locked) (string, error) {
	sources, err := cacheDir("source", "")
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(sources, "fetching-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	var tree string
	if source.Revision != "" {
		tree, entry.Commit, err = fetchGit(ctx, source, cmp.Or(entry.Commit, source.Revision), scratch)
	} else {
		tree, err = fetchArchive(ctx, source.URL, scratch)
	}
	if err != nil {
		return "", err
	}
	sum, err := hashTree(tree, nil)
	if err != nil {
		return "", err
	}
	if entry.SHA256 != "" && entry.SHA256 != sum {
		return "", fmt.Errorf("its checksum is %s, but %s has %s, so it was not installed. If the change is expected, run thalweg init --upgrade", sum, LockName, entry.SHA256)
	}
	entry.SHA256 = sum
	dir := filepath.Join(sources, sum)
	if verify(dir, sum) == nil {
		return dir, nil
	}
	return dir, errors.Join(os.RemoveAll(dir), os.Rename(tree, dir))
}

// cacheDir names an entry of one part of the user's cache, creating that part.
func cacheDir(part, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("there is nowhere to keep plugins: %w", err)
	}
	parent := filepath.Join(cache, "thalweg", "plugins", part)
	return filepath.Join(parent, name), os.MkdirAll(parent, 0o700)
}
