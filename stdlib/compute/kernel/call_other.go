//go:build !amd64 && !arm64

package kernel

import "unsafe"

func nativeBackends() []Backend { return nil }

func call(*byte, *[tableLength]unsafe.Pointer, bool) {
	panic("kernel: no machine code for this processor")
}
