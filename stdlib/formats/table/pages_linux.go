package table

import (
	"os"
	"syscall"
	"unsafe"
)

// preferHugePages asks for large pages under a big column that is yet to be
// written. Faulting in small ones takes as long as parsing does.
func preferHugePages(values []float64) {
	if len(values) < 1<<19 {
		return
	}
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 8*len(values))
	skip := -int(uintptr(unsafe.Pointer(&values[0]))) & (os.Getpagesize() - 1)
	_ = syscall.Madvise(memory[skip:], syscall.MADV_HUGEPAGE) // only a hint
}
