package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// File is one of the store's own files.
type File struct {
	Path     string
	Size     int64
	modified time.Time
}

func (f File) name() string { return filepath.Base(f.Path) }

func (f File) key() string { return strings.TrimSuffix(f.name(), ".json") }

// files lists what the store wrote in one of its folders, in the order of their names.
// Links, and files with names that it never gives, are someone else's.
func (s *Store) files(folder string) ([]File, error) {
	pattern := `[0-9a-f]{64}`
	switch folder {
	case "results":
		pattern += `\.json`
	case "runs":
		pattern = `\d{8}T\d{6}\.\d{9}-[a-z2-7]{6}-[0-9a-f]{8}\.json`
	case "tmp":
		pattern = regexp.QuoteMeta(partialPrefix) + `[A-Z2-7]{26,}(` + regexp.QuoteMeta(elsewhere) + `)?`
	}
	if info, err := os.Lstat(s.path(folder)); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, so what it holds may not be this store's alone", s.path(folder))
	}
	entries, err := os.ReadDir(s.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	ours := regexp.MustCompile("^" + pattern + "$")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && ours.MatchString(entry.Name()) {
			files = append(files, File{s.path(folder, entry.Name()), info.Size(), info.ModTime()})
		}
	}
	return files, nil
}

// inventory is the files of a store at about one moment.
type inventory struct{ runs, results, blobs, checkpoints []File }

// survey lists a store's files. If some are to be removed, it first waits to have the store to itself.
func (s *Store) survey(ctx context.Context, removing bool, waiting func()) (all inventory, release func(), err error) {
	if _, err := os.Stat(s.path(marker)); err != nil {
		return all, nil, fmt.Errorf("there is no store at %s: it has no %s, which the first apply writes", s.dir, marker)
	}
	if release = func() {}; removing {
		if release, err = s.alone(ctx, waiting); err != nil {
			return all, nil, err
		}
	}
	// What refers is listed before what it refers to, which a running apply has written earlier.
	var errs [4]error
	all.runs, errs[0] = s.files("runs")
	all.results, errs[1] = s.files("results")
	all.blobs, errs[2] = s.files("blobs")
	all.checkpoints, errs[3] = s.files("checkpoints")
	if err = errors.Join(errs[:]...); err != nil {
		release()
	}
	return all, release, err
}

// Policy says what Collect may remove.
type Policy struct {
	// Keep is how many of each spec's newest runs stay recorded; 0 is all.
	Keep int
	// Grace is how long checkpoints, and results that no run has recorded, wait for their apply to be taken up again.
	Grace  time.Duration
	DryRun bool
}

// Collection is what Collect removed, or would, and what it kept.
type Collection struct {
	Garbage               []File
	KeptRuns, KeptResults int
}

// Collect removes what no recorded run needs. It waits for running applies to end, and calls waiting if there are any.
func (s *Store) Collect(ctx context.Context, policy Policy, waiting func()) (*Collection, error) {
	all, release, err := s.survey(ctx, !policy.DryRun, waiting)
	if err != nil {
		return nil, err
	}
	defer release()
	c, err := s.findGarbage(all, policy)
	if err != nil || policy.DryRun {
		return c, err
	}
	for _, file := range c.Garbage {
		if err := os.Remove(file.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return c, nil
}

// findGarbage lists runs, then results, then blobs, so that a gc that is killed leaves nothing that refers to what is gone.
func (s *Store) findGarbage(all inventory, policy Policy) (*Collection, error) {
	c, runsOf := &Collection{}, map[string]int{}
	needed := map[string]bool{} // by key; false where only forgotten runs name it
	for _, file := range slices.Backward(all.runs) {
		run := &Run{}
		if ok, err := ReadRecord(file.Path, run); err != nil {
			return nil, err
		} else if !ok {
			return nil, fmt.Errorf("%s is damaged, so what that run needs is not known. Run thalweg verify --repair first", file.Path)
		}
		runsOf[run.Spec]++
		kept := policy.Keep == 0 || runsOf[run.Spec] <= policy.Keep
		for _, stage := range run.Stages {
			needed[stage.Key] = needed[stage.Key] || kept
		}
		if kept {
			c.KeptRuns++
		} else {
			c.Garbage = append(c.Garbage, file)
		}
	}
	recent := func(file File) bool { return time.Since(file.modified) < policy.Grace }
	used, finished := map[string]bool{}, map[string]bool{}
	for _, file := range all.results {
		manifest := &Manifest{}
		sound, err := ReadRecord(file.Path, manifest)
		if err != nil {
			return nil, err
		}
		if kept, recorded := needed[file.key()]; !kept && (recorded || !recent(file)) {
			c.Garbage = append(c.Garbage, file)
			continue
		}
		c.KeptResults++
		finished[file.key()] = sound
		for _, blob := range manifest.Blobs {
			used[blob.SHA256] = true
		}
	}
	c.Garbage = slices.Concat(c.Garbage,
		slices.DeleteFunc(all.blobs, func(file File) bool { return used[file.name()] }),
		slices.DeleteFunc(all.checkpoints, func(file File) bool { return recent(file) && !finished[file.name()] }),
		s.leftovers())
	return c, nil
}
