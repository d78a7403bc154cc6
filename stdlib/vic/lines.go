package vic

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/thalweg/thalweg/stdlib/formats"
)

// line is the words of one line of a file. It keeps its first fault, so that a reader need not check each word.
type line struct {
	file   string
	number int
	words  []string
	err    error
}

const mostBytes = 1 << 30

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// eachLine visits the lines that hold more than a comment, while the visit wants more and finds no fault.
func eachLine(path string, visit func(*line) (more bool)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > mostBytes {
		return fmt.Errorf("%s has %d bytes, over the limit of %d", path, info.Size(), mostBytes)
	}
	whole, err := io.ReadAll(formats.NewSource(file, info.Size()).Text())
	if err != nil {
		return err
	}
	number := 0
	for text := range strings.Lines(lineEnds.Replace(string(whole))) {
		number++
		text, _, _ = strings.Cut(text, "#")
		if l := (&line{file: filepath.Base(path), number: number, words: strings.Fields(text)}); len(l.words) > 0 {
			if more := visit(l); !more || l.err != nil {
				return l.err
			}
		}
	}
	return nil
}

func (l *line) fail(format string, args ...any) {
	if l.err == nil {
		l.err = fmt.Errorf("%s, line %d: %s", l.file, l.number, fmt.Sprintf(format, args...))
	}
}

// limits are the least and the most that a quantity can be.
type limits [2]float64

var (
	anything    = limits{-math.MaxFloat64, math.MaxFloat64}
	notNegative = limits{0, math.MaxFloat64}
	positive    = limits{1e-12, math.MaxFloat64}
	share       = limits{0, 1}
	altitude    = limits{-500, 9000}
)

func (r limits) hold(value float64) bool { return value >= r[0] && value <= r[1] }

func (r limits) String() string {
	switch r {
	case anything:
		return "finite"
	case notNegative:
		return "zero or more"
	case positive:
		return "above zero"
	}
	return fmt.Sprintf("from %g to %g", r[0], r[1])
}

// value reads a column, counted from 1.
func (l *line) value(column int, what string, within limits) float64 {
	if column > len(l.words) {
		l.fail("%s should be in column %d, but the line has %d, parted by spaces or tabs", what, column, len(l.words))
		return within[0]
	}
	value, err := strconv.ParseFloat(l.words[column-1], 64)
	if err != nil {
		l.fail("%s in column %d is %q, which is not a number. Columns are parted by spaces or tabs, and a comment starts with #", what, column, l.words[column-1])
	} else if !within.hold(value) {
		l.fail("%s in column %d is %v, and must be %v", what, column, value, within)
	} else {
		return value
	}
	return within[0]
}

// values reads some columns in a row.
func (l *line) values(first, count int, what string, within limits) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = l.value(first+i, what, within)
	}
	return values
}

// whole reads a whole number.
func (l *line) whole(column int, what string, low, high int) int {
	value := l.value(column, what, limits{float64(low), float64(high)})
	if value != math.Trunc(value) {
		l.fail("%s in column %d is %v, and must be a whole number", what, column, value)
	}
	return int(value)
}

// expect refuses a line with more or fewer columns, whose values would be taken for others.
func (l *line) expect(count int, why string) {
	if len(l.words) != count {
		l.fail("the line has %d columns, and should have %d: %s", len(l.words), count, why)
	}
}
