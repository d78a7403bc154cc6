package cell

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func TestNumbersRoundAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200_000 {
		digits := strconv.FormatUint(random.Uint64()>>random.IntN(20), 10)
		if random.IntN(4) == 0 { // halfway between two floats
			digits = strconv.FormatUint((1<<53|random.Uint64()>>11|1)*5, 10)
		}
		point := random.IntN(len(digits) + 1)
		text := digits[:point] + "." + digits[point:]
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := Number([]byte(text), '.'); !ok || got != want {
			t.Fatalf("%s is read as %v, want %v", text, got, want)
		}
	}
}

func TestNumberSpellings(t *testing.T) {
	for text, want := range map[string]float64{
		"1,234.5": 1234.5, "1 234 567": 1234567, "1'234": 1234, "−0.5": -0.5, "+.5": 0.5, "2.75E+00": 2.75, "1.5D-03": 0.0015, "-inf": math.Inf(-1), "5.": 5,
	} {
		if got, ok := Number([]byte(text), '.'); !ok || got != want {
			t.Errorf("%s is read as %v, %v", text, got, ok)
		}
	}
	for text, want := range map[string]float64{"1.234,5": 1234.5, "-0,25": -0.25, "1,5e3": 1500, "1\u00a0234,5": 1234.5} {
		if got, ok := Number([]byte(text), ','); !ok || got != want {
			t.Errorf("%s is read as %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "-", ".", "e5", "1e", "1,23", "0,123", "1234,567", "0x10", "1_000", "1.2.3", "5 m", "nan", "1e999", "--1", "12D3"} {
		if got, ok := Number([]byte(text), '.'); ok {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestDates(t *testing.T) {
	for text, want := range map[string]string{
		"2001-10-1": "2001-10-01T00:00:00Z", "2017/07/26 17:00:00": "2017-07-26T17:00:00Z", "03/02/2001": "2001-02-03T00:00:00Z",
		"3.2.01 6:05": "2001-02-03T06:05:00Z", "3. 2. 1984": "1984-02-03T00:00:00Z", "31 Jan 2024": "2024-01-31T00:00:00Z",
		"Sept 5, 1999": "1999-09-05T00:00:00Z", "05-MAR-68": "1968-03-05T00:00:00Z", "2020-02": "2020-02-01T00:00:00Z", "Feb 2020": "2020-02-01T00:00:00Z",
		"11/10/12 12:14:00 AM": "2012-10-11T00:14:00Z", "11/10/12 12:14 pm": "2012-10-11T12:14:00Z", "2020-12-31 24:00": "2021-01-01T00:00:00Z",
		"2020-01-01T01:30:00.25+01:00": "2020-01-01T00:30:00.25Z", "2020-01-01 01:00 UTC": "2020-01-01T01:00:00Z",
	} {
		instant, _ := time.Parse(time.RFC3339, want)
		if got, ok := Date([]byte(text), DayFirst, 0); !ok || got != float64(instant.UnixMilli())/1e3 {
			t.Errorf("%s is read as %v, %v; want %s", text, got, ok, want)
		}
	}
	for _, text := range []string{"2021-02-29", "1/13/2020", "1/1/45", "1 2 2020", "2020.01", "1.234.567", "2020-01-01 25:00", "2020-01-01 13:00 PM", "2020-01-01 10:00 CET", "2020-01-01x"} {
		if got, ok := Date([]byte(text), DayFirst, 0); ok {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestMidnightAgreesWithTheCalendar(t *testing.T) {
	for year := range 2500 {
		for date := range 12 * 31 {
			month, day := 1+date/31, 1+date%31
			want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
			if got, ok := Midnight(year, month, day); ok != (want.Day() == day) || got != float64(want.Unix()) {
				t.Fatalf("%d-%d-%d is %v, %v", year, month, day, got, ok)
			}
		}
	}
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"-12.5e3", "1,234.5", "9007199254740993.0", "2020-01-01T01:30:00.25+01:00", "5 Sept 99 1:00 PM", "202001010130"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got, ok := Number(text, '.')
		if want, err := strconv.ParseFloat(string(text), 64); ok && err == nil && got != want {
			t.Errorf("%q is read as %v, want %v", text, got, want)
		}
		Number(text, ',')
		CompactDate(text, 0)
		Clock(text)
		Date(text, MonthFirst, 0)
		got, ok = Date(text, DayFirst, 0)
		if want, err := time.Parse(time.DateTime, string(text)); ok && err == nil && math.Floor(got) != float64(want.Unix()) && want.Nanosecond() == 0 {
			t.Errorf("%q is read as %v, want %v", text, got, want)
		}
	})
}
