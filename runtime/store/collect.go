package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	// object and version are set if it is in a bucket.
	object, version string
}

func (f File) name() string { return filepath.Base(f.Path) }

func (f File) key() string { return strings.TrimSuffix(f.name(), ".json") }

// namesIn matches the names that the store gives in one of its folders. Files with other names are someone else's.
func namesIn(folder string) *regexp.Regexp {
	const random = `[A-Z2-7]{26,}`
	pattern := `[0-9a-f]{64}`
	switch folder {
	case "results":
		pattern += `\.json`
	case "generations":
		pattern += `\.\d+`
	case "runs":
		pattern = `\d{8}T\d{6}\.\d{9}-[a-z2-7]{6}(-[0-9a-f]{8}){1,2}\.json`
	case "leases":
		pattern = `(` + applying + `|` + collecting + `)-` + random
	case "tmp":
		pattern = regexp.QuoteMeta(partialPrefix) + random + `(` + regexp.QuoteMeta(elsewhere) + `)?`
	}
	return regexp.MustCompile("^" + pattern + "$")
}

// files lists what the store wrote in one of its folders, in the order of their names. Links are someone else's.
func (s *Store) files(folder string) ([]File, error) {
	if info, err := os.Lstat(s.path(folder)); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, so what it holds may not be this store's alone", s.path(folder))
	}
	entries, err := os.ReadDir(s.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []File
	ours := namesIn(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && ours.MatchString(entry.Name()) {
			files = append(files, File{Path: s.path(folder, entry.Name()), Size: info.Size(), modified: info.ModTime()})
		}
	}
	return files, nil
}

// read hands a file's content to use.
func (s *Store) read(file File, use func(io.Reader) error) error {
	if file.object != "" {
		return s.shared.get(file.object, use)
	}
	content, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (s *Store) readRecord(file File, record any) (ok bool, err error) {
	if file.object != "" {
		s.shared.note(file.object, file, nil)
		return s.shared.record(file.object, record)
	}
	return ReadRecord(file.Path, record)
}

func (s *Store) remove(file File) error {
	if file.object != "" {
		return butDamage(s.shared.remove(file.object))
	}
	return butDamage(os.Remove(file.Path))
}

// inventory is the files of a store at about one moment.
type inventory struct {
	marker                            File
	runs, results, blobs, checkpoints []File
}

// survey lists a store's files. If some are to be removed, it first waits to have the store to itself.
func (s *Store) survey(ctx context.Context, removing bool, waiting func()) (all inventory, release func(), err error) {
	list, location := s.files, s.dir
	if all.marker.Path = s.path(marker); s.shared == nil {
		_, err = os.Stat(all.marker.Path)
	} else {
		list, location = s.shared.files, s.shared.url
		all.marker, err = s.shared.stat(marker)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no store at %s: it has no %s, which the first apply writes", location, marker)
	}
	if err != nil {
		return all, nil, err
	}
	if release = func() {}; removing {
		if release, err = s.alone(ctx, waiting); err != nil {
			return all, nil, err
		}
	}
	// What refers is listed before what it refers to, which a running apply has written earlier.
	var errs [4]error
	all.runs, errs[0] = list("runs")
	all.results, errs[1] = list("results")
	all.blobs, errs[2] = list("blobs")
	all.checkpoints, errs[3] = list("checkpoints")
	if err = cmp.Or(errs[:]...); err != nil {
		release()
	}
	return all, release, err
}

// Policy says what Collect may remove.
type Policy struct {
	// Keep is how many of each spec's newest runs stay recorded, besides the newest of each name; 0 is all.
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
	if s.shared != nil {
		s.shared.fetchAll(append(s.shared.objects("runs"), s.shared.objects("results")...))
	}
	c, err := s.findGarbage(all, policy)
	if err != nil || policy.DryRun {
		return c, err
	}
	for _, file := range c.Garbage {
		if err := s.remove(file); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// findGarbage lists runs, then results, then blobs, so that a gc that is killed leaves nothing that refers to what is gone.
func (s *Store) findGarbage(all inventory, policy Policy) (*Collection, error) {
	c, runsOf, named := &Collection{}, map[string]int{}, map[[2]string]bool{}
	needed := map[string]bool{} // by key; false where only forgotten runs name it
	for _, file := range slices.Backward(all.runs) {
		run := &Run{}
		if ok, err := s.readRecord(file, run); err != nil {
			return nil, err
		} else if !ok {
			return nil, fmt.Errorf("%s is damaged, so what that run needs is not known. Run thalweg verify --repair first", file.Path)
		}
		runsOf[run.Spec]++
		kept := policy.Keep == 0 || runsOf[run.Spec] <= policy.Keep || run.Name != "" && !named[[2]string{run.Spec, run.Name}]
		named[[2]string{run.Spec, run.Name}] = true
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
		sound, err := s.readRecord(file, manifest)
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
		slices.DeleteFunc(all.checkpoints, func(file File) bool { return recent(file) && !finished[file.name()] }))
	if s.shared == nil { // a cache is cleared by the applies that use it
		c.Garbage = append(c.Garbage, s.leftovers()...)
	}
	return c, nil
}
