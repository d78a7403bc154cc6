package store

import "context"

// Folder is where the store lies, or its cache.
func (s *Store) Folder() string { return s.dir }

// Bucket is the store's URL, if it has one.
func (s *Store) Bucket() (url string, readOnly bool) {
	if s.shared == nil {
		return "", false
	}
	return s.shared.url, s.shared.readOnly
}

// Join is Use for a job of an apply. It clears nothing when it leaves: where locks
// do not reach across machines, it cannot tell that other jobs are writing.
func (s *Store) Join(ctx context.Context, waiting func()) (release func()) {
	gate := s.gate()
	await(ctx, retryEvery, waiting, gate.TryRLock)
	return func() { gate.Unlock() }
}

// Arrived is Manifest for a result that a job has just stored.
func (s *Store) Arrived(key string) (*Manifest, error) {
	if s.sends() && exists(s.path(manifestName(key))) {
		s.shared.behind.Store(true) // the job could not send it, so Record will
	} else if s.sends() {
		if _, err := s.shared.latest(key); err != nil {
			return nil, err
		}
	}
	return s.Manifest(key)
}
