package kernel

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

var flushInstructionCache = windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")

func mayGenerateCode() error { return nil }

// mapExecutable copies code to memory that is never writable and executable at once.
func mapExecutable(code []byte) ([]byte, error) {
	address, err := windows.VirtualAlloc(0, uintptr(len(code)), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	memory := unsafe.Slice((*byte)(unsafe.Add(nil, address)), len(code))
	copy(memory, code)
	var before uint32
	if err := windows.VirtualProtect(address, uintptr(len(code)), windows.PAGE_EXECUTE_READ, &before); err != nil {
		unmapExecutable(memory)
		return nil, err
	}
	flushInstructionCache.Call(uintptr(windows.CurrentProcess()), address, uintptr(len(code)))
	return memory, nil
}

func unmapExecutable(memory []byte) {
	windows.VirtualFree(uintptr(unsafe.Pointer(&memory[0])), 0, windows.MEM_RELEASE)
}
