package store

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const partialPrefix = ".partial-"

// beside names a temporary file in the folder of a path.
func beside(path string) string { return filepath.Join(filepath.Dir(path), partialPrefix+rand.Text()) }

// temporary names a temporary file in the store.
func (s *Store) temporary() string { return s.path("tmp", partialPrefix+rand.Text()) }

// WriteFile writes a whole file or nothing, creating its folder if need be.
func WriteFile(path string, content []byte) error {
	return writeFile(beside(path), path, content, true)
}

// Deliver is WriteFile for an apply. It leaves word of its temporary file, for the next one to clear if this is killed.
func (s *Store) Deliver(path string, content []byte) error {
	temporary, err := filepath.Abs(beside(path))
	if err != nil {
		return err
	}
	word := s.path("tmp", filepath.Base(temporary)+elsewhere)
	if err := writeFile(s.temporary(), word, []byte(temporary), false); err != nil {
		return err
	}
	defer os.Remove(word)
	return writeFile(temporary, path, content, true)
}

// elsewhere ends the name of a file that holds the path of a temporary file outside the store.
const elsewhere = ".path"

// CheckReplaceable refuses a path at which there is anything but an empty file, or one that starts with the signature.
func CheckReplaceable(path, signature, what, flag string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() && (info.Size() == 0 || StartsWith(path, signature)) {
		return nil
	}
	return fmt.Errorf("%s exists and is not a Thalweg %s. Move it away, or choose another file with %s", path, what, flag)
}

// StartsWith reports whether the path is a readable file that starts with the signature.
func StartsWith(path, signature string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(signature))))
	return string(start) == signature
}

func writeFile(temporary, path string, content []byte, durable bool) error {
	_, err := writeAtomically(temporary, durable, writeBytes(content), func() string { return path })
	return err
}

func writeBytes(content []byte) func(io.Writer) error {
	return func(out io.Writer) error {
		_, err := out.Write(content)
		return err
	}
}

// inFolder does something to a path, and does it again after making the path's folder if that was missing.
func inFolder(path string, do func() error) error {
	if err := do(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return do()
}

// writeAtomically writes a temporary file, and renames it once it is whole.
func writeAtomically(temporary string, durable bool, write func(io.Writer) error, destination func() string) (size int64, err error) {
	var file *os.File
	if err := inFolder(temporary, func() (err error) {
		// Not os.CreateTemp, whose mode 0600 would lock colleagues out of a shared store.
		file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	}); err != nil {
		return 0, err
	}
	buffered := bufio.NewWriter(file)
	err = write(buffered)
	err = cmp.Or(buffered.Flush(), err) // the disk's own error, rather than each writer's account of it
	if err == nil && durable {
		err = file.Sync()
	}
	size, _ = file.Seek(0, io.SeekCurrent)
	if err = cmp.Or(err, file.Close()); err == nil {
		path := destination()
		err = inFolder(path, func() error { return os.Rename(temporary, path) })
	}
	if err != nil {
		os.Remove(temporary)
	}
	return size, err
}
