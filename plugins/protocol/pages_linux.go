package protocol

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages spares a fresh buffer most of its page faults, which cost more than filling it does.
func preferHugePages(buffer []byte) {
	toBoundary := -uintptr(unsafe.Pointer(&buffer[0])) % uintptr(os.Getpagesize())
	unix.Madvise(buffer[toBoundary:], unix.MADV_HUGEPAGE) // only advice
}
