//go:build unix

package kernel

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// mayGenerateCode asks what mapExecutable cannot. Under macOS's hardened runtime it would succeed, and the process
// be killed on entering the code. Such a process is refused a mapping for generated code, unless it is entitled to one.
func mayGenerateCode() error {
	if runtime.GOOS != "darwin" {
		return nil
	}
	const mapJIT = 0x800
	memory, err := unix.Mmap(-1, 0, 1, unix.PROT_READ|unix.PROT_WRITE|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANON|mapJIT)
	if err == nil {
		unmapExecutable(memory)
	}
	return err
}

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
	synchronise(memory)
	return memory, nil
}

func unmapExecutable(memory []byte) { unix.Munmap(memory) }
