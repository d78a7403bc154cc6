//go:build !unix

package store

import (
	"os"
	"time"
)

func identity(_ *os.File, info os.FileInfo) (inode uint64, changed time.Time) {
	return 0, info.ModTime()
}
