package cell

import (
	"sync"

	"golang.org/x/sys/cpu"
)

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// alignments say, by a number's length and the position of its mark, where in it each of 16 digits is, with
// the last digit last. A mark at the length is none. A negative position gives a zero.
type alignments [17][32][16]int8

var aligned = sync.OnceValue(func() *alignments {
	table := new(alignments)
	for length := range table {
		for mark := range length + 1 {
			for digit := range 16 {
				at := length - 16 + digit
				if mark < length && at <= mark {
					at--
				}
				table[length][mark][digit] = int8(at)
			}
		}
	}
	return table
})

func (c *Column) decimals(line int, mark byte) int {
	if !hasVectors {
		return c.decimalsOneByOne(line, mark)
	}
	return decimalsAVX2(c, line, mark, aligned())
}

//go:noescape
func decimalsAVX2(c *Column, line int, mark byte, table *alignments) int
