package kernel

import (
	"fmt"
	"os"
	"slices"
	"sync"
)

// Backend is a way of running kernels.
type Backend string

// The back ends.
const (
	AVX512      Backend = "avx512"
	AVX2        Backend = "avx2"
	NEON        Backend = "neon"
	Interpreter Backend = "interpreter"
)

// choice is the environment variable that picks a back end.
const choice = "THALWEG_BACKEND"

// forbidden is the system's refusal of executable memory, if it makes one.
var forbidden = sync.OnceValue(func() error {
	if err := mayGenerateCode(); err != nil {
		return err
	}
	probe, err := mapExecutable(make([]byte, 4))
	if err == nil {
		unmapExecutable(probe)
	}
	return err
})

// Available lists the back ends that work on this machine, the fastest first.
var Available = sync.OnceValue(func() []Backend {
	if native := nativeBackends(); len(native) > 0 && forbidden() == nil {
		return append(native, Interpreter)
	}
	return []Backend{Interpreter}
})

// Default is the fastest available back end, or the one that THALWEG_BACKEND names if that is available.
var Default = sync.OnceValue(func() Backend {
	if wanted := Backend(os.Getenv(choice)); slices.Contains(Available(), wanted) {
		return wanted
	}
	return Available()[0]
})

// Shortfall says why Default is not what the user would expect, or is empty.
func Shortfall() string {
	const slower = "so equations are interpreted, which is many times slower. Set " + choice + "=interpreter to accept that"
	switch wanted := Backend(os.Getenv(choice)); {
	case wanted == Default():
		return ""
	case len(nativeBackends()) == 0:
		return "This processor has none of AVX-512, AVX2 and NEON, " + slower
	case forbidden() != nil:
		return fmt.Sprintf("This system forbids executable memory (%v), %s", forbidden(), slower)
	case wanted != "":
		return fmt.Sprintf("%s is %q, which is not among this machine's back ends %v, so %s is used", choice, wanted, Available(), Default())
	}
	return ""
}
