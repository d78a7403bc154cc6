package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"lukechampine.com/blake3"
)

const (
	// Smaller files are hashed faster than their hashes are looked up.
	rememberAbove = 256 << 10
	// A file changed this recently could change again without its timestamps moving.
	settleTime = 2 * time.Second
	// SHA-256 runs on one core only, and would take as long over a larger file as parsing it does.
	largeFile = 64 << 20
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

// Fingerprint identifies the content of an input. It is HashFile, but "blake3:" and that hash for a file of over 64 MiB.
func Fingerprint(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || info.Size() <= largeFile {
		return HashFile(path)
	}
	return digest(path, true, "blake3:", blake3.New(sha256.Size, nil))
}

func hashFile(path string, remember bool) (string, error) {
	return digest(path, remember, "", sha256.New())
}

func digest(path string, remember bool, prefix string, hash hash.Hash) (string, error) {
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
		note = filepath.Join(cache, "thalweg", "hashes", fmt.Sprintf("%.16x", sha256.Sum256([]byte(prefix+path))))
		text, _ := os.ReadFile(note)
		if sum, ok := strings.CutPrefix(string(text), stamp); ok && len(sum) == len(prefix)+2*hash.Size() {
			return sum, nil
		}
	}
	if err := feed(hash, file, info.Size()); err != nil {
		return "", err
	}
	sum := prefix + hex.EncodeToString(hash.Sum(nil))
	if note != "" {
		writeFile(beside(note), note, []byte(stamp+sum), false) // failing to remember only costs time
	}
	return sum, nil
}

// overlapAbove is the size from which hashing is worth a thread beside the one that reads or writes.
const overlapAbove = 1 << 20

// feed hashes a file, reading each block while the one before it is hashed.
func feed(hash hash.Hash, file io.Reader, size int64) error {
	if size <= overlapAbove {
		_, err := io.Copy(hash, file)
		return err
	}
	var hashing sync.WaitGroup
	defer hashing.Wait()
	for block, other := make([]byte, overlapAbove), make([]byte, overlapAbove); ; block, other = other, block {
		n, err := file.Read(block)
		if hashing.Wait(); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		filled := block[:n]
		hashing.Go(func() { hash.Write(filled) })
	}
}

// hashingWriter hashes what it writes, a large piece at the same time.
type hashingWriter struct {
	out  io.Writer
	hash hash.Hash
}

func (w hashingWriter) Write(data []byte) (int, error) {
	if len(data) <= overlapAbove {
		w.hash.Write(data)
		return w.out.Write(data)
	}
	var hashing sync.WaitGroup
	defer hashing.Wait()
	hashing.Go(func() { w.hash.Write(data) })
	return w.out.Write(data)
}

// copyChecked copies content, and fails unless it has the SHA-256.
func copyChecked(to io.Writer, from io.Reader, sum string) error {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return err
	} else if hex.EncodeToString(hash.Sum(nil)) != sum {
		return errAltered
	}
	return nil
}
