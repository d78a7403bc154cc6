package formats

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	mathbits "math/bits"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
)

// Kind is a family of binary elements.
type Kind byte

// The kinds, with NumPy's letters for them.
const (
	Signed   Kind = 'i'
	Unsigned Kind = 'u'
	Float    Kind = 'f'
	// Chars is text of a fixed length in bytes, and Runes in 32-bit characters.
	Chars Kind = 'S'
	Runes Kind = 'U'
)

// Element is how one value is stored.
type Element struct {
	Kind      Kind
	Size      int
	BigEndian bool
	// Before and After count the bytes around it, where it is one field of a record.
	Before, After int
}

// Order is the byte order of a file or element.
func Order(bigEndian bool) binary.ByteOrder {
	if bigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// Stride is the distance in bytes from one element to the next.
func (e Element) Stride() int { return e.Before + e.Size + e.After }

// IsText reports whether the element is a string.
func (e Element) IsText() bool { return e.Kind == Chars || e.Kind == Runes }

// Readable reports whether Append can decode the element.
func (e Element) Readable() bool {
	switch e.Kind {
	case Signed, Unsigned:
		return e.Size == 1 || e.Size == 2 || e.Size == 4 || e.Size == 8
	case Float:
		return e.Size == 2 || e.Size == 4 || e.Size == 8
	}
	return e.IsText() && e.Size > 0
}

func (e *Element) bits(data []byte) uint64 {
	var bits uint64
	switch e.Size {
	case 1:
		return uint64(data[0])
	case 2:
		bits = uint64(binary.LittleEndian.Uint16(data))
	case 4:
		bits = uint64(binary.LittleEndian.Uint32(data))
	default:
		bits = binary.LittleEndian.Uint64(data)
	}
	if e.BigEndian {
		return mathbits.ReverseBytes64(bits) >> (64 - 8*e.Size)
	}
	return bits
}

// Decode fills values from as many numeric elements.
func (e Element) Decode(values []float64, data []byte) {
	stride, unused := e.Stride(), 64-8*e.Size
	if e.Kind == Float && e.Size > 2 && !e.BigEndian { // by far the commonest
		for i := range values {
			if element := data[i*stride+e.Before:]; e.Size == 4 {
				values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(element)))
			} else {
				values[i] = math.Float64frombits(binary.LittleEndian.Uint64(element))
			}
		}
		return
	}
	for i := range values {
		switch bits := e.bits(data[i*stride+e.Before:]); {
		case e.Kind == Signed:
			values[i] = float64(int64(bits<<unused) >> unused)
		case e.Kind == Unsigned:
			values[i] = float64(bits)
		case e.Size == 8:
			values[i] = math.Float64frombits(bits)
		case e.Size == 4:
			values[i] = float64(math.Float32frombits(uint32(bits)))
		default:
			values[i] = halfFloat(uint16(bits))
		}
	}
}

func halfFloat(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// Text decodes one string element, without its padding.
func (e Element) Text(data []byte) string {
	data = data[e.Before:][:e.Size]
	if e.Kind == Runes {
		runes := make([]rune, e.Size/4)
		for i := range runes {
			runes[i] = rune(Order(e.BigEndian).Uint32(data[4*i:]))
		}
		return Unpadded(string(runes))
	}
	return Unpadded(string(data))
}

// Unpadded is a string of fixed length up to its terminator, without trailing spaces, as valid UTF-8.
func Unpadded(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.ToValidUTF8(strings.TrimRight(text, " "), "\uFFFD")
}

// Append decodes whole elements onto the end of a variable's values.
func (e Element) Append(v *plugins.Variable, data []byte) {
	if e.IsText() {
		for element := range slices.Chunk(data, e.Stride()) {
			v.Text = append(v.Text, e.Text(element))
		}
		return
	}
	held, count := len(v.Values), len(data)/e.Stride()
	v.Values = slices.Grow(v.Values, count)[:held+count]
	e.Decode(v.Values[held:], data)
}

const (
	// MaxStride is the most bytes in one string or record.
	MaxStride = 1 << 20
	// maxTextBytes is the most in all the strings of a variable.
	maxTextBytes = 1 << 30
)

// Admits reports an error if so many of the elements are too much to read.
func (e Element) Admits(count int) error {
	if e.Stride() > MaxStride {
		return fmt.Errorf("one element takes %d bytes, over the limit of %d", e.Stride(), MaxStride)
	}
	if e.IsText() && count > maxTextBytes/e.Size {
		return fmt.Errorf("its text is over the limit of %d GiB", maxTextBytes>>30)
	}
	return nil
}

// MostCompression bounds how many times smaller a compressor makes its input, so that a
// few bytes cannot claim much memory. Zstandard goes further than deflate and the LZ family.
func MostCompression(isZstandard bool) int64 {
	if isZstandard {
		return 50_000
	}
	return 2000
}

// Block is an array stored in one piece.
type Block struct {
	Element
	Shape       []int
	ColumnMajor bool
	// Offset is where it starts.
	Offset int64
	// Stored is the number of bytes that the file really spends on it. Memory beyond
	// a multiple of that is taken only as values arrive from the decompressor.
	Stored int64
}

// Read appends the values in a window to a variable's. It reads at rising offsets.
func (b Block) Read(from io.ReaderAt, into *plugins.Variable, window []Span) error {
	shape, stride := b.Shape, b.Stride()
	if err := b.Admits(into.Size()); err != nil {
		return err
	}
	if b.ColumnMajor {
		shape, window = Reversed(shape), Reversed(window)
	}
	if into.Values == nil && !b.IsText() {
		into.Values = make([]float64, 0, min(int64(into.Size()), 4*b.Stored))
	}
	step := min(max(1<<16/stride, 1), int(Bytes(Lengths(window), 1)))
	buffer := make([]byte, step*stride)
	for start, length := range Runs(shape, window) {
		for done := 0; done < length; done += step {
			data, offset := buffer[:min(step, length-done)*stride], b.Offset+int64(start+done)*int64(stride)
			if n, err := from.ReadAt(data, offset); n < len(data) {
				return fmt.Errorf("at byte %d: %w", offset+int64(n), CutShort(err))
			}
			b.Append(into, data)
		}
	}
	if b.ColumnMajor {
		FromColumnMajor(into)
	}
	return nil
}

// CutShort puts the end of a stream into users' words, and leaves other errors as they are.
func CutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the data is cut short")
	}
	return err
}
