package cell

import "math"

// MaxLines is how many lines are read together. Their text stays in the nearest cache.
const MaxLines = 128

// window is how much text must follow a cell's start, so that whole vectors can be loaded.
const window = 48

// Column is one column of some neighbouring lines of a text. Its methods read the commonest forms of cell.
// As no cell's start depends on the cell read before it, the processor works on several at once.
type Column struct {
	Text      []byte
	Delimiter byte
	Lines     int
	// Starts has the position of each line's cell, and moves on to the next as it is read. Ends has those of the line ends.
	Starts, Ends [MaxLines]int32

	// A number is its mantissa with scale/2 decimals, and negative if its scale is odd.
	mantissas [MaxLines]uint64
	scales    [MaxLines]uint8
}

// Numbers reads plain decimals from a line on, as Leading does. It gives the line that it stopped at, which may hold anything.
func (c *Column) Numbers(values []float64, line int, mark byte) int {
	end := c.decimals(line, mark)
	values, scales := values[line:end], c.scales[line:end]
	for i, mantissa := range c.mantissas[line:end] {
		value := float64(int64(mantissa)) / exactPowers[scales[i]/2]
		if mantissa >= exactBelow {
			value = quotient(mantissa, scales[i]/2)
		}
		values[i] = math.Float64frombits(math.Float64bits(value) | uint64(scales[i])<<63)
	}
	return end
}

// decimalsOneByOne finds mantissas and scales on a processor that has no vector code for it.
func (c *Column) decimalsOneByOne(line int, mark byte) int {
	for ; line < c.Lines && int(c.Starts[line])+window <= len(c.Text); line++ {
		start, sign := int(c.Starts[line]), 0
		if c.Text[start] == '-' {
			sign = 1
		}
		mantissa, digits, decimals, length := unsigned(c.Text[start+sign:start+window-1], mark)
		end := start + sign + length
		if digits == 0 || digits > maxDigits || c.Text[end] != c.Delimiter && end != int(c.Ends[line]) {
			break
		}
		c.Starts[line], c.mantissas[line], c.scales[line] = int32(end+1), mantissa, uint8(2*decimals+sign)
	}
	return line
}

// Dates reads cells such as 2001-02-03, 2001-02-03 04:05 and 2001-02-03T04:05:06 as Date does, and stops as Numbers does.
func (c *Column) Dates(values []float64, line int, offset float64) int {
	var day [dayLength]byte // neighbouring lines tend to share it
	midnight, isDay := 0.0, false
	for ; line < c.Lines; line++ {
		start := int(c.Starts[line])
		if start+window > len(c.Text) {
			break
		}
		text := (*[window]byte)(c.Text[start:])
		if [dayLength]byte(text[:]) != day {
			day = [dayLength]byte(text[:])
			midnight, isDay = isoDay(&day)
		}
		if !isDay {
			break
		}
		end, value := dayLength, midnight
		if text[end] != c.Delimiter {
			if seconds, length := isoClock(text[end:]); length > 0 {
				end, value = end+length, midnight+seconds-offset
			}
		}
		if text[end] != c.Delimiter && start+end != int(c.Ends[line]) {
			break
		}
		c.Starts[line], values[line] = int32(start+end+1), value
	}
	return line
}
