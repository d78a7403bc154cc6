package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

func nativeBackends() (backends []Backend) {
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL {
		backends = append(backends, AVX512)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		backends = append(backends, AVX2)
	}
	return backends
}

// call enters machine code with the table's address in DI.
//
//go:noescape
func call(code *byte, table *[tableLength]unsafe.Pointer, flush bool)
