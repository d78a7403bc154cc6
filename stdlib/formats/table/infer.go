package table

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
)

// reading is a set of ways to read a cell.
type reading uint16

const (
	decimalPoint reading = 1 << iota
	decimalComma
	dayFirst
	monthFirst
	yearFirst
	compactDate
	serialDate
	timeOfDay
	plainText

	anyNumber = decimalPoint | decimalComma
	anyOrder  = dayFirst | monthFirst | yearFirst
	anyDate   = anyOrder | compactDate | serialDate
)

func (r reading) first() reading { return r & -r }

func (r reading) several() bool { return r != r.first() }

// each yields the readings of a set one by one.
func (r reading) each(yield func(reading) bool) {
	for ; r != 0 && yield(r.first()); r &= r - 1 {
	}
}

// textColumn is a column of a text table. Its readings are inferred from a
// sample of its cells; a cell that does not fit them joins the sample, and they are inferred again.
type textColumn struct {
	name, units string
	unnamed     bool
	// allowed is what the settings and the column's name leave open.
	allowed reading
	// keepsGaps marks a column whose text is taken as written, "NA" included.
	keepsGaps bool
	// oneOfKeys marks a column of an index of several. If it holds text, that goes into coded.
	oneOfKeys bool
	coded     *codedKey
	// codeLength is the number of digits from which a whole number is an identifier.
	codeLength int
	// pointsGroup says that 1.234 may be a thousand and more.
	pointsGroup   bool
	offset, epoch float64
	sample        [][]byte
	inference
}

// inference is what a column's sample shows.
type inference struct {
	// readings are those that fit best. There are none if the sample has only gaps.
	readings reading
	// mayBeCodes says that the numbers seen so far could still turn out to be identifiers.
	mayBeCodes bool
	// groupsInDoubt is pointsGroup, for a column that is beside decimal commas.
	groupsInDoubt bool
}

// decimalMark is the mark of a column of numbers in its first reading, and otherwise 0.
func (i inference) decimalMark() byte {
	switch i.readings.first() {
	case decimalPoint:
		return '.'
	case decimalComma:
		return ','
	}
	return 0
}

const (
	// exactDigits is the most digits that a float64 is sure to keep.
	exactDigits = 15
	// namedCodeLength serves a column named as an identifier, where shorter numbers are more likely counters.
	namedCodeLength = 5
	// neverCodes serves the parts of a date, which are padded with zeros.
	neverCodes = 0
)

// nameWords splits a column's name into lower-case words.
func nameWords(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return !unicode.IsLetter(c) })
}

func namesIdentifier(name string) bool {
	words := nameWords(name)
	if len(words) == 1 && slices.Contains([]string{"site", "station", "gauge", "gage", "basin", "catchment", "well"}, strings.ToLower(name)) {
		return true
	}
	return len(words) > 0 && slices.Contains([]string{"id", "no", "cd", "code", "flag"}, words[len(words)-1]) && name != "NO" && !unicode.IsDigit(rune(name[len(name)-1]))
}

func namesDate(name string) bool {
	return slices.ContainsFunc(nameWords(name), func(word string) bool {
		return slices.Contains([]string{"date", "dates", "datum", "fecha", "datetime", "timestamp", "yyyymmdd"}, word)
	})
}

func namesClock(name string) bool {
	words := nameWords(name)
	return len(words) > 0 && slices.Contains([]string{"time", "hh", "hour", "heure", "zeit", "uhrzeit", "hora"}, words[0])
}

// read reads a cell in one way.
func (c *textColumn) read(text []byte, way reading) (float64, bool) {
	switch way {
	case decimalPoint:
		return cell.Number(text, '.')
	case decimalComma:
		value, ok := cell.Number(text, ',')
		return value, ok && (c.pointsGroup || c.groupsInDoubt || bytes.Count(text, []byte{'.'}) != 1 || bytes.IndexByte(text, ',') >= 0)
	case dayFirst:
		return cell.Date(text, cell.DayFirst, c.offset)
	case monthFirst:
		return cell.Date(text, cell.MonthFirst, c.offset)
	case yearFirst:
		return cell.Date(text, cell.YearFirst, c.offset)
	case compactDate:
		return cell.CompactDate(text, c.offset)
	case serialDate:
		days, ok := cell.Number(bytes.ReplaceAll(text, []byte{','}, []byte{'.'}), '.')
		return c.epoch + math.Round(days*86400), ok && math.Abs(days) < 4e6
	case timeOfDay:
		return cell.Clock(text)
	}
	return 0, false
}

// isCode reports whether a cell of digits would lose something as a number.
func (c *textColumn) isCode(text []byte) bool {
	return len(text) > 1 && (text[0] == '0' || len(text) >= c.codeLength) && cell.IsDigits(text)
}

// learn adds a cell that did not fit to the sample. Such cells are no fair
// sample, so words are not let outvote the values that a column is known to hold.
func (c *textColumn) learn(text []byte) {
	if (c.readings == 0 || c.mayBeCodes && c.codeLength == namedCodeLength || isValue(text)) && !slices.ContainsFunc(c.sample, func(known []byte) bool { return bytes.Equal(known, text) }) {
		c.sample = append(c.sample, text)
	}
}

// infer finds the readings that fit most of the sample.
func (c *textColumn) infer(gaps gapMarks) inference {
	cells := slices.DeleteFunc(slices.Clone(c.sample), gaps.isGap)
	if c.allowed == plainText || len(cells) == 0 && c.codeLength == namedCodeLength && c.allowed&plainText != 0 {
		return inference{readings: plainText}
	} else if len(cells) == 0 {
		return inference{}
	}
	var best reading
	most := 0
	for way := range (c.allowed &^ plainText).each {
		if most == len(cells) && best&anyNumber != 0 && way&anyOrder != 0 {
			continue
		}
		count := 0
		for _, text := range cells {
			if _, ok := c.read(text, way); ok {
				count++
			}
		}
		if count > most {
			best, most = way, count
		} else if count == most {
			best |= way
		}
	}
	for _, family := range [...]reading{compactDate, serialDate, anyNumber, anyOrder} {
		if best&family != 0 {
			best &= family
			break
		}
	}
	if best&yearFirst != 0 && best.several() && c.span(cells, yearFirst) >= c.span(cells, best.first()) {
		best &^= yearFirst // rare with two-digit years, so it stays in doubt only if it makes the record more compact
	}
	if c.allowed&plainText == 0 {
		return inference{readings: best}
	}
	named := c.codeLength == namedCodeLength
	mayBeCodes := best&anyNumber != 0 && c.codeLength != neverCodes && (named || !slices.ContainsFunc(cells, func(text []byte) bool { return !cell.IsDigits(text) }))
	if mayBeCodes && (slices.ContainsFunc(cells, c.isCode) || named && (most < len(cells) || best == decimalComma)) || 2*most < len(cells) && c.variety(cells, best.first()) <= 0 {
		return inference{readings: plainText}
	}
	return inference{readings: best, mayBeCodes: mayBeCodes}
}

// span is the time that the sample covers in one reading.
func (c *textColumn) span(cells [][]byte, way reading) float64 {
	low, high := math.Inf(1), math.Inf(-1)
	for _, text := range cells {
		if value, ok := c.read(text, way); ok {
			low, high = min(low, value), max(high, value)
		}
	}
	return high - low
}

// variety is the number of different values less the number of different words. A winter of "Ice" does not make flows text.
func (c *textColumn) variety(cells [][]byte, way reading) int {
	seen, balance := map[string]bool{}, 0
	for _, text := range cells {
		if _, ok := c.read(text, way); ok && !seen[string(text)] {
			balance++
		} else if !seen[string(text)] {
			balance--
		}
		seen[string(text)] = true
	}
	return balance
}

// inferAll infers every column, and reports whether anything changed. Where a
// column's own cells leave the decimal mark or the date order open, the other columns decide if they agree.
func inferAll(columns []*textColumn, gaps gapMarks) (changed bool) {
	before, found := make([]inference, len(columns)), make([]inference, len(columns))
	var settled reading
	for j, c := range columns {
		before[j], c.inference = c.inference, inference{}
		if found[j] = c.infer(gaps); !found[j].readings.several() {
			settled |= found[j].readings
		}
	}
	for j, c := range columns {
		// Decimal commas elsewhere put 1.234 in doubt, but are too little to make it 1234.
		doubtful := !c.pointsGroup && settled&decimalComma != 0 && found[j].readings == decimalPoint && c.allowed&decimalComma != 0
		if doubtful && !slices.ContainsFunc(c.sample, func(text []byte) bool { _, ok := cell.Number(text, ','); return !ok && !gaps.isGap(text) }) {
			found[j].readings, found[j].groupsInDoubt = anyNumber, true
		} else if agreed := found[j].readings & settled; bits.OnesCount16(uint16(agreed)) == 1 {
			found[j].readings = agreed
		}
		changed = changed || found[j] != before[j]
		c.inference = found[j]
	}
	return changed
}

// misfitError explains a cell that its column's readings cannot take.
func (c *textColumn) misfitError(at finding, firstLine int) error {
	what, mend := "a number", fmt.Sprintf("If it marks a gap, set missing = [%s]; if the column is text", excerpt(at.text))
	switch {
	case c.readings&anyDate != 0 && isDate(at.text):
		what, mend = "a date in the order of the others", "Correct it, or set date_order; if the column is text"
	case c.readings&anyDate != 0:
		what, mend = "a date", "Correct it (years from 40 to 49 need four digits), or list it in missing; if the column is text"
	case c.readings == timeOfDay:
		what = "a time of day"
	case isValue(at.text) && !isDate(at.text):
		what, mend = "a number written like the others", "Correct it, or set decimal; if the column is text"
	}
	if at.line == firstLine && !isValue(at.text) {
		mend = fmt.Sprintf("If this line holds the names, set header_row = %d. %s", at.line, mend)
	}
	return fmt.Errorf(`line %d: %s in the column %q is not %s. %s, set types = { %q = "text" }`, at.line, excerpt(at.text), c.name, what, mend, c.name)
}

// doubtError explains a cell that has two meanings, between which nothing in the table decides.
func (c *textColumn) doubtError(at finding) error {
	var choices []string
	for way := range c.readings.each {
		value, _ := c.read(at.text, way)
		setting := map[reading]string{decimalPoint: `decimal = "."`, decimalComma: `decimal = ","`,
			dayFirst: `date_order = "dmy"`, monthFirst: `date_order = "mdy"`, yearFirst: `date_order = "ymd"`}[way]
		choices = append(choices, fmt.Sprintf("%s for %s", setting, formatValue(value+c.offset, way&anyDate != 0)))
	}
	return fmt.Errorf("line %d: %s in the column %q is ambiguous, and no other cell settles it. Set %s",
		at.line, excerpt(at.text), c.name, strings.Join(choices, ", or "))
}
