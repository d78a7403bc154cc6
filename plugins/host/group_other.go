//go:build !unix

package host

import (
	"errors"
	"os/exec"
	"time"
)

func joinGroup(*exec.Cmd, int) error {
	return errors.New("plugins need Linux, macOS or another Unix; on Windows, use WSL")
}

func killGroup(int) {}

func processorTime(int) (time.Duration, bool) { return 0, false }
