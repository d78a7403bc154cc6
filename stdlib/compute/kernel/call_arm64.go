package kernel

import "unsafe"

// Every processor that Go's arm64 runs on has NEON.
func nativeBackends() []Backend { return []Backend{NEON} }

// call enters machine code with the table's address in R0.
//
//go:noescape
func call(code *byte, table *[tableLength]unsafe.Pointer, flush bool)

// synchronise makes what has been written as data visible as instructions.
//
//go:noescape
func synchronise(code []byte)
