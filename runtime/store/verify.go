package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Damage is a file that is not as it was written.
type Damage struct{ Path, Problem string }

// Verify reads every file and checks it against its checksum, and that what it refers to is there.
// With repair it waits for running applies to end, and removes what is damaged, so that it is computed again.
func (s *Store) Verify(ctx context.Context, repair bool, waiting func()) (checked int, found []Damage, err error) {
	all, release, err := s.survey(ctx, repair, waiting)
	if err != nil {
		return 0, nil, err
	}
	defer release()
	var errs []error
	// inspect tells damage from a file that cannot be read, which is never removed, and from one that has just gone.
	inspect := func(files []File, problemOf func(File) (string, error)) {
		for _, file := range files {
			checked++
			problem, err := problemOf(file)
			if _, gone := os.Stat(file.Path); errors.Is(gone, os.ErrNotExist) {
				continue
			}
			if err == nil && problem != "" {
				if found = append(found, Damage{file.Path, problem}); repair {
					err = os.Remove(file.Path)
				}
			}
			errs = append(errs, err)
		}
	}
	const altered = "it does not match its checksum"
	unless := func(sound bool, err error) (string, error) {
		if sound {
			return "", err
		}
		return altered, err
	}
	inspect([]File{{Path: s.path(marker)}}, func(File) (string, error) { return unless(s.marked()) })
	if repair {
		errs = append(errs, s.mark())
	}
	bad := map[string]bool{}
	inspect(all.blobs, func(file File) (string, error) {
		sum, err := hashFile(file.Path, false)
		bad[file.name()] = err == nil && sum != file.name()
		return unless(sum == file.name(), err)
	})
	listed := map[string]bool{}
	inspect(all.results, func(file File) (string, error) {
		listed[file.key()] = true
		manifest := &Manifest{}
		if ok, err := ReadRecord(file.Path, manifest); !ok || manifest.Key != file.key() {
			return altered, err
		}
		for name, blob := range manifest.Blobs {
			if bad[blob.SHA256] || !s.Has(blob) {
				return fmt.Sprintf("the %s of %s is damaged or missing", name, manifest.Address), nil
			}
		}
		return "", nil
	})
	inspect(all.checkpoints, func(file File) (string, error) {
		content, err := os.ReadFile(file.Path)
		return unless(stateIn(content) != nil, err)
	})
	slices.Reverse(all.runs)
	inspect(all.runs, func(file File) (string, error) {
		run := &Run{}
		ok, err := ReadRecord(file.Path, run)
		for _, stage := range run.Stages {
			if !listed[stage.Key] {
				listed[stage.Key] = true
				found = append(found, Damage{s.path("results", stage.Key+".json"), fmt.Sprintf("it is missing, and is the result of %s in run %s", stage.Address, run.ID)})
			}
		}
		return unless(ok, err)
	})
	return checked, found, errors.Join(errs...)
}
