//go:build unix

package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// changeTime is the inode's change time, which moves even when a copy keeps the modification time.
func changeTime(file *os.File, _ os.FileInfo) time.Time {
	var status unix.Stat_t
	if unix.Fstat(int(file.Fd()), &status) != nil {
		return time.Now()
	}
	return time.Unix(status.Ctim.Unix())
}
