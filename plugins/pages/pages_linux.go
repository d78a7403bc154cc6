// Package pages advises the system on large arrays.
package pages

import (
	"os"
	"syscall"
	"unsafe"
)

// PreferHuge asks for large pages under a big array that is yet to be written. Small ones are slow to fault in, and to stream through.
func PreferHuge[T byte | int | float32 | float64](values []T) {
	if len(values)*int(unsafe.Sizeof(T(0))) < 2<<20 {
		return
	}
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), int(unsafe.Sizeof(values[0]))*len(values))
	skip := -int(uintptr(unsafe.Pointer(&values[0]))) & (os.Getpagesize() - 1)
	_ = syscall.Madvise(memory[skip:], syscall.MADV_HUGEPAGE) // only a hint
}
