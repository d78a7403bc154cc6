package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats/table/cell"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// The parts of a date that may each have a column.
const (
	yearPart = iota
	monthPart
	dayPart
	hourPart
	minutePart
	secondPart
	dayOfYearPart
	dateParts
)

// datePart tells by a column's name which part of a date it holds, or gives -1.
func datePart(name string) int {
	return slices.IndexFunc([]string{" year yr yyyy ", " month mnth mon mo ", " day dy dd ", " hour hr hh ", " minute ", " second sec ", " doy "},
		func(names string) bool {
			return strings.Contains(names, " "+strings.ToLower(name)+" ") && !strings.Contains(name, " ")
		})
}

// assembleDates completes the table's dates from the columns that hold their parts.
func (f *frame) assembleDates(settings *dsl.Settings) error {
	at := slices.IndexFunc(f.columns, (*plugins.Variable).IsDate)
	if at < 0 {
		if err := f.refuseSerialDates(settings); err != nil {
			return err
		}
		return f.dateFromParts(settings)
	}
	dates := f.columns[at]
	if next := at + 1; next < len(f.columns) && f.clocks[f.columns[next]] && !slices.Contains(settings.Texts("index"), f.columns[next].Name) {
		if clock := f.columns[next]; slices.ContainsFunc(clock.Values, is.Number) {
			for row, seconds := range clock.Values {
				if math.IsNaN(seconds) && is.Number(dates.Values[row]) {
					return fmt.Errorf(`%s has no time of day in %q; to use the dates alone, set types = { %[2]q = "text" }`, f.place(row), clock.Name)
				}
				dates.Values[row] += seconds
			}
		}
		f.columns = slices.Delete(f.columns, next, next+1)
	}
	if next := at + 1; next < len(f.columns) && f.columns[next].Name == "tz_cd" && !settings.Has("utc_offset") {
		return f.applyZones(dates, f.columns[next])
	}
	return nil
}

// applyZones moves the local times of a USGS table to UTC.
func (f *frame) applyZones(dates, zones *plugins.Variable) error {
	hoursAhead := map[string]float64{"UTC": 0, "GMT": 0, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5,
		"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10, "HDT": -9}
	for row, zone := range zones.Text {
		hours, ok := hoursAhead[zone]
		if !ok && zone != "" {
			return fmt.Errorf("%s has the unknown time zone %q; set utc_offset", f.place(row), zone)
		}
		dates.Values[row] -= hours * 3600
	}
	return nil
}

// refuseSerialDates reports a date column of day numbers, which count from 1899, 1904 or 1858 as the program that wrote them chose.
func (f *frame) refuseSerialDates(settings *dsl.Settings) error {
	for _, v := range f.columns {
		if f.named && namesDate(v.Name) && !v.IsText && v.Values[0] >= 1e4 && v.Values[0] < 1e5 && !settings.Map("types").Has(v.Name) {
			return fmt.Errorf(`%s: the column %q holds %v, not a date. For a spreadsheet's serial numbers set date_epoch = "1899-12-30"; to keep the numbers, set types = { %[2]q = "number" }`,
				f.place(0), v.Name, v.Values[0])
		}
	}
	return nil
}

// dateFromParts adds the column "time" to a table that has a year and a month, or a year and a day of the year.
func (f *frame) dateFromParts(settings *dsl.Settings) error {
	var parts [dateParts][]float64
	for _, v := range f.columns {
		if part := datePart(v.Name); part >= 0 {
			parts[part] = v.Values
		} else if f.clocks[v] && slices.ContainsFunc(v.Values, is.Number) {
			parts[secondPart] = v.Values
		} else if strings.EqualFold(v.Name, "min") && parts[hourPart] != nil {
			parts[minutePart] = v.Values
		}
	}
	name := "time"
	if slices.Contains(f.names(), name) {
		name = "date"
	}
	wanted := !settings.Has("index") || slices.Contains(settings.Texts("index"), name)
	if !wanted || slices.Contains(f.names(), name) || parts[yearPart] == nil || parts[monthPart] == nil && parts[dayOfYearPart] == nil {
		return nil
	}
	dates := newColumn(name, false, f.rows)
	dates.Units = plugins.DateUnits
	clocks := make([]float64, f.rows)
	for row := range f.rows {
		values := [dateParts]float64{monthPart: 1, dayPart: 1}
		for part, column := range parts {
			if column != nil {
				values[part] = column[row]
			}
		}
		year, month, day := values[yearPart], values[monthPart], values[dayPart]
		seconds, ok := cell.Midnight(int(year), int(month), int(day))
		if days := values[dayOfYearPart] - 1; parts[dayOfYearPart] != nil && (parts[monthPart] == nil || parts[dayPart] == nil) {
			seconds, ok = cell.Midnight(int(year), 1, 1)
			next, _ := cell.Midnight(int(year)+1, 1, 1)
			seconds += math.Round(days * 86400)
			ok = ok && days >= 0 && seconds < next
		}
		clocks[row] = values[hourPart]*3600 + values[minutePart]*60 + values[secondPart]
		if !ok || year != math.Trunc(year) || month != math.Trunc(month) || day != math.Trunc(day) || !(clocks[row] >= 0 && clocks[row] <= 86400) {
			return fmt.Errorf("%s: its year, month, day and time make no date; to keep them as plain columns, set index", f.place(row))
		}
		dates.Values[row] = seconds
	}
	// A daily record stamped at one hour throughout, as CAMELS is at noon, is a record of days.
	if slices.Min(clocks) != slices.Max(clocks) {
		offset := settings.Number("utc_offset") * 3600
		for row, clock := range clocks {
			dates.Values[row] += clock - offset
		}
	}
	f.columns = slices.Insert(f.columns, 0, dates)
	return nil
}
