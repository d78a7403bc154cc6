package table

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// sentinelSet holds the numbers that people write for "no value". Every cell is looked up, so it is a table without collisions.
type sentinelSet struct {
	slots      [1 << 10]float64
	multiplier uint64
}

func (s *sentinelSet) slot(value float64) *float64 {
	return &s.slots[math.Float64bits(value)*s.multiplier>>54]
}

func (s *sentinelSet) has(value float64) bool { return *s.slot(value) == value }

var sentinels = sync.OnceValue(func() *sentinelSet {
	values := []float64{-99, -99.9, -99.99, -6999, -7777, -7999, -8888, -32767, -32768, 99.99, 1e20, 1e30, 9.96921e36, -math.MaxFloat32}
	for _, nines := range []float64{999, 999.9, 999.99, 999.999, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999} {
		values = append(values, nines, -nines)
	}
	for _, value := range values {
		values = append(values, float64(float32(value)))
	}
	for multiplier := uint64(0x9e3779b97f4a7c15); ; multiplier *= 0x5851f42d4c957f2d {
		set := &sentinelSet{multiplier: multiplier}
		*set.slot(0) = math.NaN() // an empty slot would match zero
		*set.slot(math.Copysign(0, -1)) = math.NaN()
		for _, value := range values {
			*set.slot(value) = value
		}
		if !slices.ContainsFunc(values, func(value float64) bool { return !set.has(value) }) {
			return set
		}
	}
})

// markGaps turns the numbers that stand for gaps into NaN.
func (f *frame) markGaps(columns []*plugins.Variable, settings *dsl.Settings) error {
	marks, err := readGapMarks(settings)
	if err != nil {
		return err
	}
	detect := f.index == nil && !f.partial && (!settings.Has("detect_missing") || settings.Bool("detect_missing"))
	return inParallel(len(columns), func() func(int) error {
		return func(j int) error {
			v := columns[j]
			if v.IsText || v.IsDate() {
				return nil
			}
			for _, mark := range marks.numbers {
				blank(v.Values, mark)
				blank(v.Values, float64(float32(mark)))
			}
			if detect {
				return f.detectGaps(v)
			}
			return nil
		}
	})
}

func blank(values []float64, mark float64) {
	for i, value := range values {
		if value == mark {
			values[i] = math.NaN()
		}
	}
}

// detectGaps judges each sentinel in a column by the other values. Among as many
// of its own size it is a value. If it is -999 or less and ten times further
// below zero than any, it is a gap. Otherwise the user must say.
func (f *frame) detectGaps(v *plugins.Variable) error {
	set, counts := sentinels(), map[float64]int{}
	var found []float64
	for _, value := range v.Values {
		if set.has(value) {
			if counts[value]++; counts[value] == 1 {
				found = append(found, value)
			}
		}
	}
	var blanked []string
	for _, mark := range found {
		alike, least := 0, math.Inf(1)
		for _, value := range v.Values {
			if is.Number(value) && !set.has(value) {
				if least = min(least, value); value/mark >= 0.5 && value/mark <= 2 {
					alike++
				}
			}
		}
		switch text := formatValue(mark, false); {
		case alike >= counts[mark]:
		case mark <= -999 && least > mark/10:
			blank(v.Values, mark)
			blanked = append(blanked, text)
		default:
			return fmt.Errorf("%s: %s in the column %q may mark a gap. If it does, set missing = [%[2]s]; if it is a value, set detect_missing = false",
				f.place(slices.Index(v.Values, mark)), text, v.Name)
		}
	}
	if blanked != nil {
		v.Attrs = map[string]string{"read_as_gap": strings.Join(blanked, ", ")}
	}
	return nil
}
