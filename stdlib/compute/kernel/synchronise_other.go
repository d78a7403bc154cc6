//go:build unix && !arm64

package kernel

// synchronise has nothing to do where the caches of data and instructions agree by themselves.
func synchronise([]byte) {}
