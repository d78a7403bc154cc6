package vic

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
)

// weather is a kind of forcing.
type weather struct {
	key, name, units string
	within           limits
}

var weathers = []weather{
	{"PREC", "precipitation", "mm/d", limits{0, 5000}},
	{"AIR_TEMP", "temperature", "degC", limits{-100, 70}},
	{"SWDOWN", "shortwave", "W/m2", limits{0, 2000}},
	{"LWDOWN", "longwave", "W/m2", limits{0, 1000}},
	{"VP", "vapour_pressure", "kPa", limits{0, 15}},
	{"WIND", "wind", "m/s", limits{0, 150}},
}

// forcing is a set of files, one for each cell.
type forcing struct {
	section
	key, prefix string
	// columns are the FORCE_TYPE lines, and kinds the place of each among the weathers, or -1.
	columns []*line
	kinds   []int
	// start is the time of the first record, and step the seconds between records.
	start, step int
	// divisors is nil for text.
	divisors []float64
}

func (g *global) prepareForcings() {
	var offered []string
	for i, f := range g.forcings {
		f.prefix = g.path([]string{"forcing", "forcing2"}[min(i, 1)], f.key)
		for _, column := range f.columns {
			key := strings.ToUpper(column.words[1])
			offered, f.kinds = append(offered, key), append(f.kinds, slices.IndexFunc(weathers, func(w weather) bool { return w.key == key }))
			if f.word("FORCE_FORMAT") != "ASCII" {
				f.divisors = append(f.divisors, 1)
				if key != "SKIP" {
					f.divisors[len(f.divisors)-1] = column.value(4, "the multiplier of a binary FORCE_TYPE", positive)
				}
				g.err = cmp.Or(g.err, column.err)
			}
		}
	}
	for _, w := range weathers {
		if !slices.Contains(offered, w.key) {
			g.err = cmp.Or(g.err, fmt.Errorf("no FORCE_TYPE is %s; the files hold %s. VIC 4's daily forcing must first be disaggregated, as for VIC 5", w.key, dsl.Listing(offered)))
		}
	}
	for _, f := range g.forcings {
		steps := g.whole(f.section, "FORCE_STEPS_PER_DAY", needed, 1, 1440)
		if f.start, f.step = g.date(f.section, "FORCE"), day/steps; day%steps != 0 || f.step != g.forcings[0].step {
			g.err = cmp.Or(g.err, fmt.Errorf("FORCE_STEPS_PER_DAY is %d. It must make steps of whole seconds, and be the same for all forcing", steps))
		}
	}
}

func (f *forcing) path(c *cell, decimals int) string {
	return fmt.Sprintf("%s%.*f_%.*f", f.prefix, decimals, c.lat, decimals, c.lon)
}

// read fills a series for each of the weathers that the file has, from a record on.
func (f *forcing) read(path string, first int, series [][]float64) (err error) {
	wanted, count := first+len(series[0]), 0
	if f.divisors != nil {
		count, err = f.readBinary(path, first, series)
	} else {
		err = eachLine(path, func(l *line) bool {
			l.expect(len(f.kinds), "one for each FORCE_TYPE, parted by spaces or tabs")
			for column, kind := range f.kinds {
				if kind >= 0 && count >= first {
					series[kind][count-first] = l.value(column+1, weathers[kind].key, weathers[kind].within)
				} else if count == 0 { // a header, even among the records that are skipped, would shift every date
					l.value(column+1, f.columns[column].words[1], anything)
				}
			}
			count++
			return count < wanted
		})
	}
	if err == nil && count < wanted {
		return fmt.Errorf("%s has %d records, and the run needs %d", filepath.Base(path), count, wanted)
	}
	return err
}

// readBinary reads records of 16-bit numbers, and gives their count.
func (f *forcing) readBinary(path string, first int, series [][]float64) (int, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if f.word("FORCE_ENDIAN") == "BIG" {
		order = binary.BigEndian
	}
	if len(data) >= 10 && order.Uint64(data) == 1<<64-1 { // a header, which gives its own length
		data = data[min(int(order.Uint16(data[8:])), len(data)):]
	}
	count := len(data) / (2 * len(f.kinds))
	for column, kind := range f.kinds {
		signed := kind >= 0 && strings.EqualFold(f.columns[column].words[2], "SIGNED")
		for record := first; kind >= 0 && record < min(count, first+len(series[kind])); record++ {
			bits := order.Uint16(data[2*(record*len(f.kinds)+column):])
			value := float64(bits) / f.divisors[column]
			if signed {
				value = float64(int16(bits)) / f.divisors[column]
			}
			if series[kind][record-first] = value; !weathers[kind].within.hold(value) {
				return 0, fmt.Errorf("%s, record %d: %s is %v, and must be %v. Check FORCE_FORMAT, FORCE_ENDIAN and the multipliers", filepath.Base(path), record+1, weathers[kind].key, value, weathers[kind].within)
			}
		}
	}
	return count, nil
}
