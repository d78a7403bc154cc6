package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Format is the version of the layout and of the JSON records.
const Format = 1

// marker is the file that says that a folder is a store, and of which format.
const marker = "thalweg-store.json"

// marked reports whether the folder has a sound marker.
func (s *Store) marked() (bool, error) { return ReadRecord(s.path(marker), &struct{}{}) }

func (s *Store) mark() error {
	if ok, err := s.marked(); ok || err != nil {
		return err
	}
	return writeFile(s.temporary(), s.path(marker), markerText(), false)
}

func markerText() []byte {
	text, _ := seal(map[string]int{"format": Format})
	return text
}

// ending closes a record with the checksum of all that comes before.
func ending(body []byte) []byte { return fmt.Appendf(nil, `,"sha256":"%x"}`, sha256.Sum256(body)) }

const endingSize = len(`,"sha256":""}`) + 2*sha256.Size

// seal writes a record as JSON whose last member is a checksum, since a changed digit would still parse.
func seal(record any) ([]byte, error) {
	text, err := json.Marshal(record)
	body := bytes.TrimSuffix(text, []byte("}"))
	return append(body, ending(body)...), err
}

// WriteRecord writes a sealed record outside a store.
func WriteRecord(path string, record any) error {
	text, err := seal(record)
	if err != nil {
		return err
	}
	return WriteFile(path, text)
}

// ReadRecord reads a sealed record. One that is absent or damaged is not ok, and no error.
func ReadRecord(path string, record any) (ok bool, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return false, butDamage(err)
	}
	if err := unseal(text, record); butDamage(err) != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return false, nil
	}
	return true, nil
}

var errAltered = errors.New("it does not match its checksum")

// butDamage passes on an error unless it says that something is absent or altered.
func butDamage(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errAltered) {
		return nil
	}
	return err
}

func unseal(text []byte, record any) error {
	// This version's records start with their format, so the usual one is parsed only once.
	var version struct{ Format int }
	if !bytes.HasPrefix(text, recordStart) && json.Unmarshal(text, &version) == nil && version.Format > Format {
		return fmt.Errorf("it has store format %d, and this version reads up to %d: upgrade Thalweg", version.Format, Format)
	}
	body := text[:max(0, len(text)-endingSize)]
	if !bytes.Equal(text[len(body):], ending(body)) || json.Unmarshal(text, record) != nil {
		return errAltered
	}
	return nil
}

var recordStart = fmt.Appendf(nil, `{"format":%d,`, Format)
