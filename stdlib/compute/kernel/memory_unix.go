//go:build unix

package kernel

import "golang.org/x/sys/unix"

// mapExecutable copies code to memory that is never writable and executable at once.
func mapExecutable(code []byte) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, len(code), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	copy(memory, code)
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_EXEC); err != nil {
		unmapExecutable(memory)
		return nil, err
	}
	return memory, nil
}

func unmapExecutable(memory []byte) { unix.Munmap(memory) }
