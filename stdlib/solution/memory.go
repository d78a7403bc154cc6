package solution

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/pbnjay/memory"

	"github.com/thalweg/thalweg/dsl"
)

// CheckMemory refuses, as a mistake in a setting, work that needs more bytes than this machine has.
func CheckMemory(setting, work string, bytes float64) error {
	if have := machineMemory(); have > 0 && bytes > have {
		return dsl.Errorf(setting, "%s needs about %s of memory, and this machine has %s. Use fewer cells, output times or members", work, Bytes(bytes), Bytes(have))
	}
	return nil
}

// machineMemory is the physical memory, or a container's limit if that is less. It is 0 where it cannot be told.
func machineMemory() float64 {
	total := float64(memory.TotalMemory())
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path) // absent outside a container
		if limit, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil {
			total = min(total, limit)
		}
	}
	return total
}

// Bytes writes an amount of memory.
func Bytes(bytes float64) string {
	for _, unit := range []string{"kB", "MB", "GB"} {
		if bytes /= 1000; bytes < 999.5 {
			return fmt.Sprintf("%.3g %s", bytes, unit)
		}
	}
	return fmt.Sprintf("%.3g TB", bytes/1000)
}
