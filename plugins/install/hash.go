package install

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func digest(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// hashTree covers the name, content and executable bit of each file that skip, if given, does not pass over.
func hashTree(root string, skip func(path string, entry fs.DirEntry) bool) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		skipped := err == nil && name != "." && skip != nil && skip(path, entry)
		if skipped && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || skipped || entry.IsDir() {
			return err
		}
		link, _ := os.Readlink(path)
		fmt.Fprintf(hash, "%q %q", name, link)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			sum, err := hashFile(path)
			fmt.Fprintln(hash, info.Mode()&0o100 != 0, sum)
			return err
		}
		return nil
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// notCode picks what lies in a local plugin's folder without being part of it:
// hidden files, specs, stores, caches and virtual environments.
func notCode(path string, entry fs.DirEntry) bool {
	name := entry.Name()
	if entry.IsDir() && (exists(filepath.Join(path, "pyvenv.cfg")) || exists(filepath.Join(path, "CACHEDIR.TAG"))) {
		return true
	}
	return strings.HasPrefix(name, ".") || name == "__pycache__" || name == LockName || strings.HasSuffix(name, ".hcl")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
