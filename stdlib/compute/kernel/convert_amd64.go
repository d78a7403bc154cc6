package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// convertVectors converts as many of count numbers as fill whole vectors, and gives that number.
func convertVectors(to, from unsafe.Pointer, count int, narrows bool) int {
	switch count &^= 7; {
	case !cpu.X86.HasAVX:
		return 0
	case narrows:
		narrow(to, from, count)
	default:
		widen(to, from, count)
	}
	return count
}

//go:noescape
func narrow(to, from unsafe.Pointer, count int)

//go:noescape
func widen(to, from unsafe.Pointer, count int)
