package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	retryEvery  = 50 * time.Millisecond
	leavingTime = 200 * time.Millisecond
)

// Lock keeps other processes from computing the same key at the same time. It
// only saves work, and it dies with the process. waiting is called if another holds it.
func (s *Store) Lock(ctx context.Context, key string, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(s.path("locks"), 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(s.path("locks", key), flock.SetPermissions(0o666))
	if held, err := lock.TryLock(); err == nil && !held {
		waiting()
		lock.TryLockContext(ctx, retryEvery)
	}
	unclaim := func() {}
	if sh := s.shared; sh != nil && sh.lease != nil && !sh.behind.Load() && ctx.Err() == nil {
		unclaim = sh.lease.claim(ctx, key, waiting)
	}
	if ctx.Err() != nil {
		unclaim()
		lock.Unlock()
		return nil, ctx.Err()
	}
	return func() {
		unclaim()
		os.Remove(lock.Path())
		lock.Unlock()
	}, nil
}

// gate is the lock that applies share, and that whatever removes files holds alone. Its file is empty and stays.
func (s *Store) gate() *flock.Flock {
	return flock.New(s.path("thalweg-store.gate"), flock.SetPermissions(0o666))
}

// await tries until it has a lock. It does not call waiting for a holder that is just leaving.
func await(ctx context.Context, pause time.Duration, waiting func(), try func() (bool, error)) error {
	for tries := time.Duration(0); ; tries++ {
		if held, err := try(); held || err != nil {
			return err
		} else if tries == leavingTime/pause {
			waiting()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Use creates the store if need be, and keeps gc out of it until release. The last to leave clears what killed processes left.
func (s *Store) Use(ctx context.Context, waiting func()) (release func(), err error) {
	if err := os.MkdirAll(s.dir, 0o777); err != nil {
		return nil, err
	}
	gate := s.gate()
	await(ctx, retryEvery, waiting, gate.TryRLock) // a file system without locks still serves an apply, and gc refuses it
	leave := func() {}
	if err = s.mark(); err == nil && s.shared != nil {
		leave, err = s.shared.use(ctx, waiting)
	}
	if err != nil {
		gate.Unlock()
		return nil, err
	}
	return func() {
		leave()
		gate.Unlock()
		if alone, _ := gate.TryLock(); alone {
			for _, left := range s.leftovers() {
				os.Remove(left.Path)
			}
			gate.Unlock()
		}
	}, nil
}

// alone waits until no apply uses the store, and keeps them out until release.
func (s *Store) alone(ctx context.Context, waiting func()) (release func(), err error) {
	if s.shared != nil {
		return s.shared.alone(ctx, waiting)
	}
	gate := s.gate()
	if err := await(ctx, retryEvery, waiting, gate.TryLock); err != nil {
		return nil, fmt.Errorf("cannot lock %s, so an apply may be using it: %w", s.dir, err)
	}
	return func() { gate.Unlock() }, nil
}

// leftovers lists the lock files, temporary files and stale copies, which are of no use unless an apply is running.
func (s *Store) leftovers() []File {
	locks, _ := s.files("locks")
	temporaries, _ := s.files("tmp")
	var outside []File
	for _, file := range temporaries {
		if name, ok := strings.CutSuffix(file.name(), elsewhere); ok {
			path, _ := os.ReadFile(file.Path)
			if info, err := os.Lstat(string(path)); err == nil && info.Mode().IsRegular() && filepath.Base(string(path)) == name {
				outside = append(outside, File{Path: string(path), Size: info.Size()})
			}
		}
	}
	if s.shared != nil {
		outside = append(outside, s.shared.stale()...)
	}
	return append(append(outside, temporaries...), locks...)
}
