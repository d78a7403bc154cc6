//go:build !unix

package store

import (
	"os"
	"time"
)

func changeTime(_ *os.File, info os.FileInfo) time.Time { return info.ModTime() }
