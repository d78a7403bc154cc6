package cftime

import (
	"slices"
	"testing"

	"github.com/thalweg/thalweg/plugins"
)

func TestKnownDates(t *testing.T) {
	for _, c := range []struct {
		units, calendar string
		count           float64
		want            string
	}{
		{"hours since 1-1-1 00:00:0.0", "", 17067072, "1948-01-01"}, // the start of the NCEP reanalysis
		{"days since 1582-10-04", "standard", 1, "1582-10-15"},
		{"days since 1582-10-04", "proleptic_gregorian", 1, "1582-10-05"},
		{"days since 1900-02-28", "julian", 2, "1900-03-01"},
		{"days since 1850-01-01", "365_day", 365*150 + 59, "2000-03-01"},
		{"days since 1999-01-01", "all_leap", 60, "1999-03-01"},
		{"days since 1860-01-01", "360_day", 360*140 + 45, "2000-02-16"},
		{"Seconds since 1992-10-8 15:15:42.5 -6:00", "", 0, "1992-10-08T21:15:42.5"},
		{"minutes since 2000-01-01T00:00:00+0530", "", 30, "1999-12-31T19:00:00"},
		{"days since 1970-01-01 00:00:00 UTC", "gregorian", -1.5, "1969-12-30T12:00:00"},
		{"days since 0001-01-01", "proleptic_gregorian", 730119 + 1.0/24, "2000-01-01T01:00:00"},
		{"months since 1960-01-01", "", 13.5, "1961-02-15"},
		{"years since 2000-01-01", "", -2, "1998-01-01"},
		{"datenum", "", 726469, "1989-01-01"},
		{"days since 2000-01-01", "", 9.96921e36, "NaN"},
	} {
		values := []float64{c.count}
		if Parse(c.units, c.calendar).Decode(values); plugins.FormatDate(values[0]) != c.want {
			t.Errorf("%v %s is %s, want %s", c.count, c.units, plugins.FormatDate(values[0]), c.want)
		}
	}
	for _, units := range []string{"days", "days since planting", "metres since 2000-01-01", "days since 2000-13-01"} {
		if Parse(units, "") != nil {
			t.Errorf("%q was taken for dates", units)
		}
	}
}

func TestDaysThatDoNotExistAreSpreadOverTheYear(t *testing.T) {
	for calendar, length := range map[string]int{"360_day": 360, "366_day": 366} {
		values := make([]float64, 2*length)
		for i := range values {
			values[i] = float64(i) + 0.5
		}
		Parse("days since 1999-01-01", calendar).Decode(values)
		if !slices.IsSorted(values) || len(slices.Compact(slices.Clone(values))) < len(values) {
			t.Errorf("the days of %s repeat or go backwards", calendar)
		}
		for at, want := range map[int]string{0: "1999-01-01", length - 1: "1999-12-31", length: "2000-01-01", 2*length - 1: "2000-12-31"} {
			if got := plugins.FormatDate(values[at])[:10]; got != want {
				t.Errorf("day %d of %s is %s, want %s", at, calendar, got, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("hours since 1900-01-01 00:00:0.0 +1", "360_day", 1e6)
	f.Add("months since -4000-2-30", "julian", -7.5)
	f.Fuzz(func(t *testing.T, units, calendar string, count float64) {
		if axis := Parse(units, calendar); axis != nil {
			values := []float64{count}
			if axis.Decode(values); values[0] > 2e15 || values[0] < -2e15 {
				t.Errorf("the date is %v", values[0])
			}
		}
	})
}
