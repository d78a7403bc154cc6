package gmsh

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
)

// reader takes numbers from a file, as text or as binary. After its first error it gives zeros.
type reader struct {
	data    []byte
	at      int
	binary  bool
	section string
	err     error
}

func (r *reader) fail(format string, args ...any) {
	if r.err != nil {
		return
	}
	place := fmt.Sprint("byte ", r.at)
	if !r.binary {
		place = fmt.Sprint("line ", 1+bytes.Count(r.data[:max(0, r.at-1)], []byte("\n")))
	}
	if r.section != "" {
		place += fmt.Sprintf(", in %.24s", r.section)
	}
	r.at, r.err = len(r.data), fmt.Errorf("%s: %s", place, fmt.Sprintf(format, args...))
}

func (r *reader) skipSpace() {
	for r.at < len(r.data) && r.data[r.at] <= ' ' {
		r.at++
	}
}

func (r *reader) take(length int) []byte {
	if length == 0 || length > len(r.data)-r.at {
		r.fail("the file is cut short")
		return make([]byte, length)
	}
	r.at += length
	return r.data[r.at-length : r.at]
}

func (r *reader) word() []byte {
	r.skipSpace()
	end := r.at
	for end < len(r.data) && r.data[end] > ' ' {
		end++
	}
	return r.take(end - r.at)
}

// line is the rest of the current line, without the space around it.
func (r *reader) line() string {
	line, _, _ := bytes.Cut(r.data[r.at:], []byte("\n"))
	r.at = min(len(r.data), r.at+len(line)+1)
	return string(bytes.TrimFunc(line, func(c rune) bool { return c <= ' ' }))
}

// textInteger reads a number that is text in a binary file too.
func (r *reader) textInteger() int {
	word := r.word()
	value, err := strconv.Atoi(string(word))
	if err != nil {
		r.fail("%.24q is not a whole number", word)
		return 0
	}
	return value
}

func (r *reader) integer() int {
	if r.binary {
		return int(int32(binary.LittleEndian.Uint32(r.take(4))))
	}
	return r.textInteger()
}

func (r *reader) size() int {
	if r.binary {
		return int(binary.LittleEndian.Uint64(r.take(8)))
	}
	return r.textInteger()
}

func (r *reader) number() float64 {
	if r.binary {
		return math.Float64frombits(binary.LittleEndian.Uint64(r.take(8)))
	}
	word := r.word()
	value, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		r.fail("%.24q is not a number", word)
	}
	return value
}

// bounded refuses a count of more things than the rest of the file can hold.
func (r *reader) bounded(count int) int {
	if count < 0 || count > (len(r.data)-r.at)/2 {
		r.fail("the file is cut short or damaged: it cannot hold %d entries", count)
		return 0
	}
	return count
}

func (r *reader) count() int { return r.bounded(r.size()) }
