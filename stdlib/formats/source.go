package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// pageSize is how much a short read fetches, so that its neighbours cost no system call.
const pageSize = 4096

// Source is the bytes of a file. It refuses a read past the end before allocating for it.
// It is not safe for concurrent use.
type Source struct {
	Size int64

	reader io.ReaderAt
	page   []byte
	pageAt int64
}

// Parser reads the header of one format.
type Parser func(*Source) (*Catalog, error)

// InMemory is a source that holds the given bytes.
func InMemory(data []byte) *Source { return NewSource(bytes.NewReader(data), int64(len(data))) }

// NewSource is a source of the first size bytes of a reader.
func NewSource(reader io.ReaderAt, size int64) *Source { return &Source{Size: size, reader: reader} }

// Open parses the file at a path. Its errors, and those of later reads, name the file.
func Open(path string, parse Parser) (*Catalog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	catalog, err := parse(NewSource(file, info.Size()))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	catalog.path, catalog.closer = path, file
	return catalog, nil
}

// Holds reports an error unless length bytes lie at the offset.
func (s *Source) Holds(offset, length int64) error {
	if offset < 0 || length < 0 || offset > s.Size || length > s.Size-offset {
		return fmt.Errorf("the file is cut short or damaged: it should hold %d bytes at byte %d, but ends at byte %d",
			uint64(length), uint64(offset), s.Size)
	}
	return nil
}

// ReadAt implements io.ReaderAt.
func (s *Source) ReadAt(into []byte, offset int64) (int, error) {
	length := int64(len(into))
	if length == 0 || length >= pageSize || s.Holds(offset, length) != nil {
		return s.reader.ReadAt(into, offset)
	}
	if offset < s.pageAt || offset+length > s.pageAt+int64(len(s.page)) {
		if s.page == nil {
			s.page = make([]byte, pageSize)
		}
		s.page, s.pageAt = s.page[:min(pageSize, s.Size-offset)], offset
		if n, err := s.reader.ReadAt(s.page, offset); n < len(s.page) {
			s.page = nil
			return 0, err
		}
	}
	return copy(into, s.page[offset-s.pageAt:]), nil
}

// Bytes reads length bytes at the offset.
func (s *Source) Bytes(offset, length int64) ([]byte, error) {
	if err := s.Holds(offset, length); err != nil {
		return nil, err
	}
	data := make([]byte, length)
	if n, err := s.ReadAt(data, offset); n < len(data) {
		return nil, err
	}
	return data, nil
}

// Start is the first bytes of the file, up to length of them, for telling its format.
func (s *Source) Start(length int64) []byte {
	start, _ := s.Bytes(0, min(length, s.Size)) // a failing read fails again, and is reported, in the parser
	return start
}

// Section reads length bytes from the offset on.
func (s *Source) Section(offset, length int64) *io.SectionReader {
	return io.NewSectionReader(s, offset, length)
}

// Forward serves reads at rising offsets from a stream, such as a decompressor.
type Forward struct {
	io.Reader
	// At is the offset of the stream's next byte.
	At int64
}

// ReadAt implements io.ReaderAt, for offsets not yet passed.
func (f *Forward) ReadAt(into []byte, offset int64) (int, error) {
	skipped, err := io.CopyN(io.Discard, f.Reader, offset-f.At)
	f.At += skipped
	if err != nil {
		return 0, err
	}
	n, err := io.ReadFull(f.Reader, into)
	f.At += int64(n)
	return n, err
}
