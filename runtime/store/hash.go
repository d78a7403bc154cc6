package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// Smaller files are hashed faster than their hashes are looked up.
	rememberAbove = 256 << 10
	// A file changed this recently could change again without its timestamps moving.
	settleTime = 2 * time.Second
)

// ChangedSince reports whether a file was written or put in place after a time, or cannot be opened.
func ChangedSince(path string, since time.Time) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return true
	}
	_, changed := identity(file, info)
	return changed.After(since)
}

// HashFile gives a file's SHA-256. A large file's is remembered in the user's
// cache folder for as long as its size and timestamps stay the same.
func HashFile(path string) (string, error) { return hashFile(path, true) }

func hashFile(path string, remember bool) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return "", fmt.Errorf("%s is not a file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	inode, changed := identity(file, info)
	note, stamp := "", fmt.Sprintf("%d %d %d %d ", inode, info.Size(), info.ModTime().UnixNano(), changed.UnixNano())
	if cache, err := os.UserCacheDir(); err == nil && remember && info.Size() > rememberAbove && time.Since(changed) > settleTime {
		note = filepath.Join(cache, "thalweg", "hashes", fmt.Sprintf("%.16x", sha256.Sum256([]byte(path))))
		text, _ := os.ReadFile(note)
		if sum, ok := strings.CutPrefix(string(text), stamp); ok && len(sum) == 2*sha256.Size {
			return sum, nil
		}
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if note != "" {
		writeFile(beside(note), note, []byte(stamp+sum), false) // failing to remember only costs time
	}
	return sum, nil
}
