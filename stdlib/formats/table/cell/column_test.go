package cell

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// columnOf puts each cell on a line of its own, every other one before a second field.
func columnOf(cells []string) *Column {
	c := &Column{Delimiter: ';', Lines: len(cells)}
	for i, text := range cells {
		c.Starts[i] = int32(len(c.Text))
		c.Text = append(c.Text, text+strings.Repeat(";1", i%2)...)
		c.Ends[i], c.Text = int32(len(c.Text)), append(c.Text, '\n')
	}
	c.Text = append(c.Text, make([]byte, window)...)
	return c
}

func randomNumber(random *rand.Rand) string {
	digits := []byte(fmt.Sprintf("%020d%04d", random.Uint64()>>random.IntN(30), random.IntN(1e4))[:1+random.IntN(24)])
	if random.IntN(8) == 0 { // halfway between two floats
		digits = strconv.AppendUint(nil, (1<<53|random.Uint64()>>11|1)*5, 10)
	}
	point := random.IntN(1 + random.IntN(len(digits)+1))
	text := []byte([]string{"", "-"}[random.IntN(2)] + string(digits[:point]) + []string{".", ".", ""}[random.IntN(3)] + string(digits[point:]))
	if random.IntN(4) == 0 {
		text = fmt.Appendf(text, []string{"e%+03d", "E%+03d", "e%d", "e%+04d"}[random.IntN(4)], random.IntN(50)-25)
	}
	if random.IntN(8) == 0 {
		const strays = "-+.,e /:\x00\xb0"
		text[random.IntN(len(text))] = strays[random.IntN(len(strays))]
	}
	return string(text)
}

func TestColumnsOfNumbersRoundAsStrconvDoes(t *testing.T) {
	random, taken, tried := rand.New(rand.NewPCG(3, 4)), 0, 0
	for range 2000 {
		cells, values := make([]string, MaxLines), make([]float64, MaxLines)
		for i := range cells {
			cells[i] = randomNumber(random)
			want, err := strconv.ParseFloat(cells[i], 64)
			if got, length, _ := Leading([]byte(cells[i]), '.'); length == len(cells[i]) && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
				t.Fatalf("%q alone is read as %v, want %v, %v", cells[i], got, want, err)
			}
		}
		c, plain := columnOf(cells), columnOf(cells)
		for line := 0; line < len(cells); line++ {
			end := c.Numbers(values, line, '.')
			for ; line < end; line++ {
				start := int(plain.Starts[line])
				want, err := strconv.ParseFloat(strings.TrimLeft(cells[line], " "), 64)
				if err != nil || math.Float64bits(values[line]) != math.Float64bits(want) || int(c.Starts[line]) != start+len(cells[line])+1 {
					t.Fatalf("%q is read as %v, want %v, %v", cells[line], values[line], want, err)
				}
				taken++
			}
		}
		for line := 0; line < len(cells); line++ {
			for end := plain.decimalsOneByOne(line, '.'); line < end; line++ {
				got, _ := strconv.ParseFloat(fmt.Sprintf("%de-%d", plain.mantissas[line], plain.scales[line]/2), 64)
				if want, err := strconv.ParseFloat(cells[line], 64); err != nil || got != math.Abs(want) || math.Signbit(want) != (plain.scales[line]%2 == 1) {
					t.Fatalf("%q is read as %v with the scale %v", cells[line], plain.mantissas[line], plain.scales[line])
				}
			}
		}
		tried += len(cells)
	}
	if taken < tried/3 {
		t.Errorf("only %d of %d cells took the short cut", taken, tried)
	}
}

func TestColumnsOfDates(t *testing.T) {
	cells := []string{"2001-02-03", "2001-02-03 04:05", "2001-02-03T04:05:06", "2000-02-29 24:00:00", "2001-02-29", "2001-02-03 04:60", "2001-02-03 04:05:06Z", "2001-0x-03"}
	c, values := columnOf(cells), make([]float64, len(cells))
	for line := 0; line < len(cells); line++ {
		line = c.Dates(values, line, 3600)
	}
	if want := []float64{981158400, 981173100 - 3600, 981173106 - 3600, 951868800 - 3600, 0, 0, 0, 0}; !slices.Equal(values, want) {
		t.Errorf("got %v, want %v", values, want)
	}
}
