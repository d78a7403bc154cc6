package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	renewEvery = 10 * time.Second
	// leaseTime is how long a lease outlives its last renewal.
	leaseTime = time.Minute
	// askEvery is how often a process that waits for another machine looks again.
	askEvery = time.Second
)

// The kinds of lease.
const (
	applying   = "apply"
	collecting = "gc"
)

// lease stands in a bucket for the locks of a folder. It is an object that says that a process
// is at work, and on which keys. It counts only while it is renewed, so it dies with the process.
type lease struct {
	*shared
	ctx  context.Context
	name string
	// witness is locked for as long as the process lives, so that this machine need not wait for the lease to run out.
	witness *flock.Flock
	renewer sync.WaitGroup
	ended   chan struct{}

	state  sync.Mutex
	keys   map[string]bool // those that this process is computing
	others map[string]bool // those that other processes were
}

type leaseRecord struct {
	Format int      `json:"format"`
	Keys   []string `json:"keys,omitempty"`
}

func (sh *shared) takeLease(ctx context.Context, kind string) (*lease, error) {
	l := &lease{shared: sh, ctx: ctx, name: "leases/" + kind + "-" + rand.Text(), ended: make(chan struct{}), keys: map[string]bool{}}
	left, _ := sh.cache.files("leases")
	for _, file := range left {
		witness := flock.New(file.Path)
		if dead, _ := witness.TryLock(); dead && sh.remove("leases/"+file.name()) == nil {
			os.Remove(file.Path)
		}
		witness.Unlock()
	}
	// The witness is locked before it gets its name, or another process could take it for a dead one's.
	l.witness = flock.New(sh.cache.temporary(), flock.SetPermissions(0o666))
	err := inFolder(l.witness.Path(), func() error { return os.WriteFile(l.witness.Path(), nil, 0o666) })
	if held, _ := l.witness.TryLock(); held {
		inFolder(sh.cache.path(l.name), func() error { return os.Rename(l.witness.Path(), sh.cache.path(l.name)) })
	}
	if err == nil {
		err = l.renew()
	}
	if err != nil {
		l.end()
		return nil, err
	}
	l.renewer.Go(func() {
		for {
			select {
			case <-l.ended:
				return
			case <-time.After(renewEvery):
				if l.renew() == nil {
					l.rivals(applying)
				}
			}
		}
	})
	return l, nil
}

func (l *lease) renew() error {
	l.state.Lock()
	text, _ := seal(leaseRecord{Format, slices.Sorted(maps.Keys(l.keys))})
	l.state.Unlock()
	_, err := l.put(l.name, bytes.NewReader(text), int64(len(text)), false)
	return err
}

func (l *lease) end() {
	close(l.ended)
	l.renewer.Wait()
	if err := l.remove(l.name); err == nil || errors.Is(err, errRefused) {
		os.Remove(l.cache.path(l.name))
	}
	l.witness.Unlock()
}

// rivals reports whether another process holds a lease of a kind, and notes what those are computing.
// It removes leases that have run out, which it judges by the service's clock alone.
func (l *lease) rivals(kind string) (found bool, err error) {
	files, err := l.files("leases")
	var now time.Time
	for _, file := range files {
		if file.modified.After(now) {
			now = file.modified
		}
	}
	others := map[string]bool{}
	for _, file := range files {
		var record leaseRecord
		switch {
		case file.object == l.name:
		case now.Sub(file.modified) > leaseTime:
			l.remove(file.object)
		default:
			found = found || strings.HasPrefix(file.name(), kind)
			l.fetch(file.object, &record)
		}
		for _, key := range record.Keys {
			others[key] = true
		}
	}
	l.state.Lock()
	defer l.state.Unlock()
	l.others = others
	return found, err
}

// awaitCollection waits for any gc to end. Each side writes its lease before it looks for the other's, so they never both go ahead.
func (l *lease) awaitCollection(waiting func()) error {
	if err := l.renew(); err != nil {
		return err
	}
	return await(l.ctx, askEvery, waiting, func() (bool, error) {
		busy, err := l.rivals(collecting)
		return !busy, err
	})
}

// claim waits while another machine is known to be computing a key, and then makes it known that this one is.
func (l *lease) claim(ctx context.Context, key string, waiting func()) (release func()) {
	set := func(computing bool) {
		l.state.Lock()
		defer l.state.Unlock()
		if l.keys[key] = true; !computing {
			delete(l.keys, key)
		}
	}
	await(ctx, askEvery, waiting, func() (bool, error) {
		done, err := l.latest(key)
		l.state.Lock()
		taken := l.others[key]
		l.state.Unlock()
		if taken && done == nil && err == nil {
			_, err = l.rivals(applying)
		}
		return !taken || done != nil, err
	})
	set(true)
	return func() { set(false) }
}

// use is Use for the bucket. It sends what earlier applies could not.
func (sh *shared) use(ctx context.Context, waiting func()) (release func(), err error) {
	if sh.readOnly {
		return func() {}, nil
	}
	if sh.lease, err = sh.takeLease(ctx, applying); errors.Is(err, errRefused) {
		return nil, fmt.Errorf("%w. If the keys may only read, give --read-only", err)
	} else if err != nil {
		return nil, err
	}
	for _, step := range []func() error{
		func() error { return sh.lease.awaitCollection(waiting) }, sh.mark, sh.list,
		sh.catchUp, func() error { return sh.sendFolder("runs") },
	} {
		if err := step(); err != nil {
			sh.lease.end()
			return nil, err
		}
	}
	return sh.lease.end, nil
}

// alone is Store.alone for the bucket. It gives up its lease while it waits, or it would hold up the applies that it waits for.
func (sh *shared) alone(ctx context.Context, waiting func()) (release func(), err error) {
	if sh.readOnly {
		return nil, fmt.Errorf("nothing can be removed from %s with --read-only", sh.url)
	}
	var l *lease
	err = await(ctx, askEvery, waiting, func() (_ bool, err error) {
		if l, err = sh.takeLease(ctx, collecting); err != nil {
			return false, err
		}
		busy, err := l.rivals(applying)
		if busy || err != nil {
			l.end()
		}
		return !busy, err
	})
	if err != nil {
		return nil, err
	}
	return l.end, nil
}
