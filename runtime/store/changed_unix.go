//go:build unix

package store

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// identity gives the inode and its change time, which moves even when a copy keeps the modification time.
func identity(file *os.File, _ os.FileInfo) (inode uint64, changed time.Time) {
	var status unix.Stat_t
	if unix.Fstat(int(file.Fd()), &status) != nil {
		return 0, time.Now()
	}
	return status.Ino, time.Unix(status.Ctim.Unix())
}
