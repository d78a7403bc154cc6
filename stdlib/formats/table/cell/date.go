package cell

import (
	"bytes"
	"strings"
	"time"
)

// Order is the order of a date's parts, where neither a month's name nor a leading four-digit year shows it.
type Order uint8

// The orders in use.
const (
	DayFirst Order = iota
	MonthFirst
	YearFirst
)

const secondsPerDay = 86400

// A two-digit year below the first of these is in the 2000s, and from the
// second on in the 1900s. Those between are refused, so that a long record
// cannot wrap round unnoticed.
const firstUnclearYear, firstOldYear = 40, 50

// Date reads a date, with any time of day and zone, as seconds since 1970. A
// time that names no zone is taken to be offset seconds ahead of UTC.
func Date(text []byte, order Order, offset float64) (float64, bool) {
	if len(text) >= dayLength {
		if midnight, ok := isoDay((*[dayLength]byte)(text)); ok && len(text) == dayLength {
			return midnight, true
		} else if seconds, length := isoClock(text[dayLength:]); ok && len(text) == dayLength+length {
			return midnight + seconds - offset, true
		}
	}
	s := scanner{text}
	var parts [3]int
	var widths [3]int
	named, count, needsName := -1, 0, false
	for count < 3 {
		if parts[count], widths[count] = s.number(); widths[count] == 0 {
			if parts[count] = s.month(); parts[count] == 0 || named >= 0 {
				return 0, false
			}
			named = count
		}
		if count++; count == 3 || len(s.rest) == 0 {
			break
		}
		separated := s.skip("-/.,")
		if spaced := s.skip(" "); !separated || spaced && text[widths[0]] != '.' {
			needsName = true // "1 2 2020" is more likely three numbers
		}
	}
	y, m, d := 2, 1, 0
	switch {
	case count == 1, needsName && named < 0:
		return 0, false
	case count == 2 && widths[0] == 4 && (named == 1 || widths[1] == 2 && text[4] != '.' && text[4] != ','):
		y, m, d, parts[2] = 0, 1, 2, 1
	case count == 2 && widths[1] == 4 && (named == 0 || text[widths[0]] == '/'):
		y, m, d, parts[2] = 1, 0, 2, 1
	case count == 2:
		return 0, false
	case widths[0] == 4, named < 0 && order == YearFirst:
		y, d = 0, 2
	case named == 0, named < 0 && order == MonthFirst:
		m, d = 0, 1
	}
	year := parts[y]
	switch {
	case named >= 0 && named != m, widths[m] > 2, widths[d] > 2:
		return 0, false
	case widths[y] == 2 && year < firstUnclearYear:
		year += 2000
	case widths[y] == 2 && year >= firstOldYear:
		year += 1900
	case widths[y] != 4:
		return 0, false
	}
	seconds, ok := Midnight(year, parts[m], parts[d])
	if !ok || len(s.rest) == 0 {
		return seconds, ok
	}
	if s.skip("T,_"); s.skip(" ") && len(s.rest) == 0 {
		return 0, false
	}
	clock, ok := s.clock()
	if len(s.rest) > 0 && ok {
		offset, ok = Zone(s.rest)
	}
	return seconds + clock - offset, ok
}

const dayLength = len(time.DateOnly)

// twoDigits is the number that two characters make, and far below zero if they are not digits.
func twoDigits(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return -1e6
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// isoDay and isoClock are short cuts for the forms that nearly all large tables use.
func isoDay(text *[dayLength]byte) (float64, bool) {
	if text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	return Midnight(twoDigits(text[0], text[1])*100+twoDigits(text[2], text[3]), twoDigits(text[5], text[6]), twoDigits(text[8], text[9]))
}

// isoClock reads the " 04:05" or "T04:05:06" that starts a text. Its length is 0 if there is none.
func isoClock(text []byte) (seconds float64, length int) {
	if len(text) < 6 || text[0] != ' ' && text[0] != 'T' || text[3] != ':' {
		return 0, 0
	}
	second, length := 0, 6
	if len(text) >= 9 && text[6] == ':' {
		second, length = twoDigits(text[7], text[8]), 9
	}
	seconds, ok := TimeOfDay(twoDigits(text[1], text[2]), twoDigits(text[4], text[5]), float64(second))
	if !ok {
		return 0, 0
	}
	return seconds, length
}

// CompactDate reads YYYYMMDD, followed by any of hh, mm and ss.
func CompactDate(text []byte, offset float64) (float64, bool) {
	if len(text) < 8 || len(text) > 14 || len(text)%2 != 0 || !IsDigits(text) {
		return 0, false
	}
	var pairs [7]int
	for i := 0; i < len(text); i += 2 {
		pairs[i/2] = int(text[i]-'0')*10 + int(text[i+1]-'0')
	}
	seconds, isDay := Midnight(pairs[0]*100+pairs[1], pairs[2], pairs[3])
	clock, isTime := TimeOfDay(pairs[4], pairs[5], float64(pairs[6]))
	if len(text) > 8 {
		clock -= offset
	}
	return seconds + clock, isDay && isTime && pairs[0] >= 17 && pairs[0] <= 23
}

// Clock reads a time of day such as "06:30" or "6:30:15 PM", as seconds from midnight.
func Clock(text []byte) (float64, bool) {
	s := scanner{text}
	seconds, ok := s.clock()
	return seconds, ok && len(s.rest) == 0
}

// Zone reads "Z", "UTC", "+01:00" or "GMT-4", as seconds ahead of UTC.
func Zone(text []byte) (float64, bool) {
	s := scanner{bytes.TrimPrefix(bytes.TrimPrefix(text, []byte("UTC")), []byte("GMT"))}
	s.skip(" ")
	if len(s.rest) == 0 || string(text) == "Z" {
		return 0, len(text) > 0
	}
	sign := 1.0
	if s.rest[0] == '-' {
		sign = -1
	}
	if !s.skip("+-") {
		return 0, false
	}
	hours, width := s.number()
	minutes := 0
	if width == 4 {
		hours, minutes = hours/100, hours%100
	} else if s.skip(":") {
		minutes, _ = s.number()
	}
	return sign * float64(hours*3600+minutes*60), width > 0 && hours <= 14 && minutes < 60 && len(s.rest) == 0
}

// Midnight is the start of a day in seconds since 1970, if there is such a day.
func Midnight(year, month, day int) (float64, bool) {
	if year < 0 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31 {
		return 0, false
	}
	length := [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		length++
	}
	// Years that start in March end with any leap day. They count from the year -400 here, so that none is negative.
	const daysTo1970 = 865565
	years, months := uint(year+400-(14-month)/12), uint(month+9)%12
	days := int(365*years+years/4-years/100+years/400+(153*months+2)/5) + day - 1 - daysTo1970
	return float64(days) * secondsPerDay, day <= length
}

// TimeOfDay is the seconds from midnight, if there is such a time. Loggers write the end of a day as 24:00.
func TimeOfDay(hour, minute int, second float64) (float64, bool) {
	seconds := float64(hour*3600+minute*60) + second
	return seconds, hour >= 0 && minute >= 0 && minute < 60 && second >= 0 && second <= 60 && seconds <= secondsPerDay
}

type scanner struct{ rest []byte }

// number reads up to nine digits.
func (s *scanner) number() (value, width int) {
	for ; width < min(len(s.rest), 9) && s.rest[width]-'0' <= 9; width++ {
		value = value*10 + int(s.rest[width]-'0')
	}
	s.rest = s.rest[width:]
	return value, width
}

// skip passes one of the given characters, if it is next.
func (s *scanner) skip(set string) bool {
	for i := 0; i < len(set) && len(s.rest) > 0; i++ {
		if s.rest[0] == set[i] {
			s.rest = s.rest[1:]
			return true
		}
	}
	return false
}

// month reads an English month's name, or at least three letters of it. It gives 0 for anything else.
func (s *scanner) month() int {
	n := 0
	for n < len(s.rest) && s.rest[n]|0x20-'a' < 26 {
		n++
	}
	for month := time.January; month <= time.December && n >= 3; month++ {
		if name := month.String(); n <= len(name) && strings.EqualFold(name[:n], string(s.rest[:n])) {
			s.rest = s.rest[n:]
			return int(month)
		}
	}
	return 0
}

func (s *scanner) clock() (float64, bool) {
	hour, hourWidth := s.number()
	if hourWidth == 0 || hourWidth > 2 || !s.skip(":") {
		return 0, false
	}
	minute, width := s.number()
	second := 0.0
	if width == 2 && s.skip(":") {
		var whole int
		whole, width = s.number()
		if second = float64(whole); s.skip(".,") {
			fraction, decimals := s.number()
			second += float64(fraction) / float64(powersOfTen[decimals])
		}
	}
	s.skip(" ")
	if s.rest = bytes.TrimPrefix(s.rest, []byte("\u202f")); len(s.rest) >= 2 && s.rest[1]|0x20 == 'm' && hour <= 12 {
		if hour %= 12; s.skip("Pp") {
			hour += 12
		} else if !s.skip("Aa") {
			return 0, false
		}
		s.skip("Mm")
		s.skip(" ")
	}
	seconds, ok := TimeOfDay(hour, minute, second)
	return seconds, ok && width == 2
}
