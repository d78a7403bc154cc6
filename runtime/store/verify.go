package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Damage is a file that is not as it was written.
type Damage struct{ Path, Problem string }

// verification is one reading of a whole store.
type verification struct {
	*Store
	repair  bool
	checked int
	found   []Damage
	err     error
}

func (v *verification) condemn(file File, problem string) {
	if v.found = append(v.found, Damage{file.Path, problem}); v.repair && v.err == nil {
		v.err = v.remove(file)
	}
}

// inspect reads files, many at a time, and gives what check makes of each sound one. It tells
// damage from a file that has just gone, and from one that cannot be read, after which nothing is removed.
func inspect[T any](v *verification, files []File, check func(File, io.Reader) (*T, error)) []*T {
	contents, errs := make([]*T, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(transfers)
	for i, file := range files {
		group.Go(func() error {
			errs[i] = v.read(file, func(content io.Reader) (err error) {
				contents[i], err = check(file, content)
				return err
			})
			return nil
		})
	}
	group.Wait()
	for i, err := range errs {
		if v.checked++; err != nil {
			contents[i] = nil
		}
		if errors.Is(err, errAltered) {
			v.condemn(files[i], errAltered.Error())
		} else if v.err == nil && !errors.Is(err, fs.ErrNotExist) {
			v.err = err
		}
	}
	return contents
}

func sealed[T any](_ File, content io.Reader) (*T, error) {
	text, err := io.ReadAll(content)
	if err != nil {
		return nil, err
	}
	record := new(T)
	return record, unseal(text, record)
}

// Verify reads every file and checks it against its checksum, and that what it refers to is there.
// With repair it waits for running applies to end, and removes what is damaged, so that it is computed again.
func (s *Store) Verify(ctx context.Context, repair bool, waiting func()) (checked int, found []Damage, err error) {
	all, release, err := s.survey(ctx, repair, waiting)
	if err != nil {
		return 0, nil, err
	}
	defer release()
	v := &verification{Store: s, repair: repair}
	if inspect(v, []File{all.marker}, sealed[struct{}]); repair && v.err == nil {
		if v.err = s.mark(); s.shared != nil {
			v.err = s.shared.mark()
		}
	}
	sound := map[Blob]bool{}
	for _, blob := range inspect(v, all.blobs, func(file File, content io.Reader) (*Blob, error) {
		return &Blob{file.name(), file.Size}, copyChecked(io.Discard, content, file.name())
	}) {
		if blob != nil {
			sound[*blob] = true
		}
	}
	if v.err != nil { // a blob that cannot be read says nothing of its results
		return v.checked, v.found, v.err
	}
	type result struct {
		Key, Address string
		Blobs        map[string]Blob
	}
	listed := map[string]bool{}
	for i, r := range inspect(v, all.results, sealed[result]) {
		file := all.results[i]
		if listed[file.key()] = true; r == nil {
			continue
		} else if r.Key != file.key() {
			v.condemn(file, errAltered.Error())
			continue
		}
		for name, blob := range r.Blobs {
			if !sound[blob] {
				v.condemn(file, fmt.Sprintf("the %s of %s is damaged or missing", name, r.Address))
				break
			}
		}
	}
	for _, file := range all.checkpoints { // one at a time, since each is read whole
		inspect(v, []File{file}, func(_ File, content io.Reader) (*struct{}, error) {
			text, err := io.ReadAll(content)
			if err == nil && stateIn(text) == nil {
				err = errAltered
			}
			return nil, err
		})
	}
	slices.Reverse(all.runs)
	root := strings.TrimSuffix(all.marker.Path, marker)
	for runs := range slices.Chunk(all.runs, transfers) {
		for _, run := range inspect(v, runs, sealed[Run]) {
			for _, stage := range cmp.Or(run, &Run{}).Stages {
				if !listed[stage.Key] {
					listed[stage.Key] = true
					v.found = append(v.found, Damage{root + manifestName(stage.Key), fmt.Sprintf("it is missing, and is the result of %s in run %s", stage.Address, run.ID)})
				}
			}
		}
	}
	return v.checked, v.found, v.err
}
