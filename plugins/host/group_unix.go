//go:build unix

package host

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// joinGroup makes the command start in a process group, or in a new one if group is 0.
func joinGroup(cmd *exec.Cmd, group int) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	return nil
}

func killGroup(group int) { syscall.Kill(-group, syscall.SIGKILL) }

// processorTime is what a process group has used, where /proc tells.
func processorTime(group int) (used time.Duration, known bool) {
	const groupField, firstTime, tick = 2, 11, 10 * time.Millisecond // counting from the field after the name, in proc(5)
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < firstTime+4 || fields[groupField] != strconv.Itoa(group) {
			continue
		}
		for _, field := range fields[firstTime:][:4] { // user and system, of itself and of its finished children
			ticks, _ := strconv.Atoi(field)
			used, known = used+time.Duration(ticks)*tick, true
		}
	}
	return used, known
}
