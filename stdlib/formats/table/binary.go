package table

import (
	"fmt"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// Keys of the metadata in the Parquet files written here.
const (
	indexKey = "thalweg:index"
	unitsKey = "thalweg:units"
)

// No buffer of a compressed file may be larger than the first of these plus the file's size times the second.
const (
	freeExpansion = 256 << 20
	maxExpansion  = 1000
)

// boundedAllocator refuses the buffers that a damaged file declares. Arrow's
// interface has no errors, so it panics, and recoverDamage reports that.
type boundedAllocator struct {
	memory.GoAllocator
	limit int64
}

func allocatorFor(fileSize int64) *boundedAllocator {
	return &boundedAllocator{limit: freeExpansion + maxExpansion*fileSize}
}

func (a *boundedAllocator) check(size int) int {
	if size < 0 || int64(size) > a.limit {
		panic(fmt.Sprintf("it declares a buffer of %d bytes, over the limit of %d for a file of its size", size, a.limit))
	}
	return size
}

func (a *boundedAllocator) Allocate(size int) []byte { return a.GoAllocator.Allocate(a.check(size)) }

func (a *boundedAllocator) Reallocate(size int, old []byte) []byte {
	return a.GoAllocator.Reallocate(a.check(size), old)
}

// recoverDamage turns the panics with which Arrow's readers meet bad input into an error. It must be deferred.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the file is damaged: %v", cause)
	}
}

// checkSize refuses a table before its columns are allocated.
func checkSize(rows int64, columns int) error {
	if rows < 0 || columns > maxColumns || rows > int64(maxCells/max(columns, 1)) {
		return fmt.Errorf("the table has %d rows of %d columns, over the limit of %d columns or %d cells", rows, columns, maxColumns, maxCells)
	}
	return nil
}

// longIntegers collects the cells of a column of whole numbers that are too long
// for a float64, by row. They are identifiers, which must not merge with their neighbours.
type longIntegers map[int]string

func noteInteger[T int64 | uint64](long longIntegers, row int, value T) float64 {
	number := float64(value)
	if number >= 1<<53 || number <= -1<<53 {
		long[row] = fmt.Sprint(value)
	}
	return number
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// keepAsText turns the column into text if it has any such cell.
func (long longIntegers) keepAsText(v *plugins.Variable) {
	if len(long) == 0 {
		return
	}
	v.Text = make([]string, len(v.Values))
	for row, value := range v.Values {
		if v.Text[row] = long[row]; v.Text[row] == "" && is.Number(value) {
			v.Text[row] = strconv.FormatFloat(value, 'f', 0, 64)
		}
	}
	v.IsText, v.Values = true, nil
}

// ticksToSeconds converts a count of small steps without rounding the whole seconds.
func ticksToSeconds(ticks, perSecond int64) float64 {
	return float64(ticks/perSecond) + float64(ticks%perSecond)/float64(perSecond)
}
