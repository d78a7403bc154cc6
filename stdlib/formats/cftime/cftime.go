// Package cftime turns times counted from an epoch, as the CF conventions write them, into dates.
package cftime

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

const day = 86400

// Axis is a way of counting time, such as "days since 1850-01-01" in a calendar of 365 days.
type Axis struct {
	// SinglePrecision says that the counts were stored as 32-bit floats.
	SinglePrecision bool

	calendar calendar
	// mixed says that dates before 15 October 1582 are Julian.
	mixed bool
	// A unit is a number of seconds, or else of months.
	seconds, months float64
	epoch           date
	clock           float64
}

type date struct{ year, month, day int }

var unitsPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([a-z]+) +since +([-+]?\d{1,6})(?:-(\d\d?)(?:-(\d\d?))?)?` +
		`(?:(?:t| +)(\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?))?)?)? *(?:z|utc|gmt)? *(?:([-+ ])(\d\d?)(?::?(\d\d))?)?$`)
})

// Parse reads a variable's units and calendar. It gives nil unless they are those of dates.
// The units "datenum" are MATLAB's count of days.
func Parse(units, calendarName string) *Axis {
	if units == "datenum" {
		units, calendarName = "days since -1-12-31", "proleptic_gregorian"
	}
	units = strings.ToLower(strings.TrimSpace(units))
	if !strings.Contains(units, "since") {
		return nil
	}
	parts := unitsPattern().FindStringSubmatch(units)
	if parts == nil {
		return nil
	}
	number := func(i int, absent float64) float64 {
		if value, err := strconv.ParseFloat(parts[i], 64); err == nil {
			return value
		}
		return absent
	}
	a := &Axis{epoch: date{int(number(2, 0)), int(number(3, 1)), int(number(4, 1))}}
	zone := 3600*number(9, 0) + 60*number(10, 0)
	if parts[8] == "-" {
		zone = -zone
	}
	a.clock = 3600*number(5, 0) + 60*number(6, 0) + number(7, 0) - zone
	if a.seconds, a.months = unitOf(parts[1]); a.seconds+a.months == 0 || a.epoch.month < 1 || a.epoch.month > 12 {
		return nil
	}
	switch strings.ToLower(strings.TrimSpace(calendarName)) {
	case "", "standard", "gregorian":
		a.mixed = true
	case "proleptic_gregorian":
	case "julian":
		a.calendar = julian
	case "noleap", "no_leap", "365_day":
		a.calendar = noLeap
	case "all_leap", "366_day":
		a.calendar = allLeap
	case "360_day":
		a.calendar = evenMonths
	default:
		return nil
	}
	return a
}

func unitOf(word string) (seconds, months float64) {
	switch word {
	case "s":
		return 1, 0
	case "ms":
		return 1e-3, 0
	case "us":
		return 1e-6, 0
	case "ns":
		return 1e-9, 0
	}
	word = strings.TrimSuffix(word, "s")
	return map[string]float64{
		"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "msec": 1e-3, "second": 1, "sec": 1,
		"minute": 60, "min": 60, "hour": 3600, "hr": 3600, "h": 3600, "day": day, "d": day, "week": 7 * day,
	}[word], map[string]float64{"month": 1, "year": 12, "yr": 12}[word]
}

// IsReal reports whether the calendar is the real one, in which each count is decoded on its own.
func (a *Axis) IsReal() bool { return a.calendar == gregorian }

// Decode replaces counts by seconds since 1970. Dates of a model's calendar keep their year, month
// and day, unless one of them does not exist, such as 30 February: then the days of each
// year are spread evenly over the real year.
func (a *Axis) Decode(values []float64) {
	for i, count := range values {
		values[i] = a.instant(count)
	}
	if a.IsReal() {
		return
	}
	spread := false
	for _, value := range values {
		if value == value {
			d, _ := a.calendar.split(value)
			spread = spread || d.day > gregorian.monthLength(d.year, d.month)
		}
	}
	for i, value := range values {
		if value != value {
			continue
		}
		d, clock := a.calendar.split(value)
		values[i] = day*float64(gregorian.days(d)) + clock
		if spread {
			newYear := date{d.year, 1, 1}
			into := float64(a.calendar.days(d) - a.calendar.days(newYear))
			stretch := float64(gregorian.yearLength(d.year)) / float64(a.calendar.yearLength(d.year))
			offset := day*math.Floor((into+0.5)*stretch) + clock
			if stretch < 1 {
				offset = math.Round((day*into + clock) * stretch)
			}
			values[i] = day*float64(gregorian.days(newYear)) + offset
		}
	}
}

// instant is a count as seconds since 1970 in the axis's own calendar.
func (a *Axis) instant(count float64) float64 {
	const farthest = 1e15 // thirty million years; anything beyond is an undeclared fill value
	if !(math.Abs(count*(a.seconds+a.months*31*day)) < farthest) {
		return math.NaN()
	}
	start, elapsed := a.epoch, count*a.seconds
	if a.months != 0 {
		whole := math.Floor(count * a.months)
		months := 12*start.year + start.month - 1 + int(whole)
		start.year = floorDiv(months, 12)
		start.month = months - 12*start.year + 1
		length := a.calendar.monthLength(start.year, start.month)
		start.day, elapsed = min(start.day, length), (count*a.months-whole)*day*float64(length)
	}
	days := a.calendar.days(start)
	if a.mixed && days < gregorian.days(date{1582, 10, 15}) {
		days = julian.days(start) + 13 // the Julian 1 January 1970 came 13 days late
	}
	seconds := day*float64(days) + a.clock + elapsed
	// A count such as 1/24 of a day is inexact: take the roundest time that is stored alike.
	blur := math.Abs(elapsed) * 0x1p-51
	if a.SinglePrecision && count != math.Trunc(count) {
		blur = math.Abs(elapsed) * 0x1p-24
	}
	for _, step := range [...]float64{3600, 60, 1} {
		if rounded := step * math.Round(seconds/step); math.Abs(rounded-seconds) <= blur {
			return rounded
		}
	}
	return math.Round(seconds*1e6) / 1e6
}

type calendar int

const (
	gregorian calendar = iota
	julian
	noLeap
	allLeap
	evenMonths
)

func floorDiv(a, b int) int { return int(math.Floor(float64(a) / float64(b))) }

// newYear counts the days from the calendar's 1 January 1970 to that of a year.
func (c calendar) newYear(year int) int {
	switch c {
	case gregorian:
		return int(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix() / day)
	case julian:
		return 365*(year-1970) + floorDiv(year-1969, 4)
	case noLeap:
		return 365 * (year - 1970)
	case allLeap:
		return 366 * (year - 1970)
	}
	return 360 * (year - 1970)
}

func (c calendar) yearLength(year int) int { return c.newYear(year+1) - c.newYear(year) }

func (c calendar) monthLength(year, month int) int {
	switch {
	case c == evenMonths:
		return 30
	case month == 2:
		return c.yearLength(year) - 337
	case month == 4 || month == 6 || month == 9 || month == 11:
		return 30
	}
	return 31
}

func (c calendar) days(d date) int {
	days := c.newYear(d.year) + d.day - 1
	for month := 1; month < d.month; month++ {
		days += c.monthLength(d.year, month)
	}
	return days
}

// split gives the date and the seconds into it, in a calendar that repeats every four years.
func (c calendar) split(seconds float64) (date, float64) {
	days := int(math.Floor(seconds / day))
	d := date{1970 + 4*floorDiv(days, c.newYear(1974)), 1, 1}
	for c.newYear(d.year+1) <= days {
		d.year++
	}
	for d.day += days - c.newYear(d.year); d.day > c.monthLength(d.year, d.month); d.month++ {
		d.day -= c.monthLength(d.year, d.month)
	}
	return d, seconds - day*float64(days)
}
