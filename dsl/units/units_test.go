package units

import (
	"math"
	"strings"
	"testing"
)

func TestConversion(t *testing.T) {
	for _, c := range []struct {
		from, to    string
		value, want float64
	}{
		{"cfs", "m3/s", 1, 0.028316846592}, {"ft^3/s", "l/s", 1, 28.316846592}, {"mm/d", "m s-1", 86400, 1e-3},
		{"degC", "K", 20, 293.15}, {"degF", "°C", 212, 100}, {"K", "degrees F", 0, -459.67}, {"degC/km", "K/m", 6.5, 0.0065},
		{"%", "1", 50, 0.5}, {"km2", "ha", 1, 100}, {"mi2", "km²", 1, 2.589988110336}, {"h", "min", 1, 60},
		{"MJ m-2 d-1", "W/m2", 0.0864, 1}, {"hPa", "kPa", 1013, 101.3}, {"acre-ft", "m3", 1, 1233.48183754752},
		{"mm/3h", "mm/day", 1, 8}, {"1e-3 m", "mm", 1, 1}, {"10^6 m3", "hm3", 1, 1}, {"in/hr", "mm/h", 1, 25.4},
		{"degrees_north", "rad", 180, math.Pi}, {"psi", "Pa", 1, 6894.757293168362}, {"µS/cm", "S/m", 1e4, 1},
		{"furlongs", "furlongs", 3, 3}, {"1/d", "s-1", 86400, 1}, {"kilometres per hour", "m/s", 3.6, 1},
	} {
		scale, offset, err := Conversion(c.from, c.to)
		if got := c.value*scale + offset; err != nil || math.Abs(got-c.want) > 1e-13*math.Abs(c.want) {
			t.Errorf("%v %s is %v %s (%v), want %v", c.value, c.from, got, c.to, err, c.want)
		}
	}
}

func TestSpellingsConvertExactly(t *testing.T) {
	for _, same := range [][]string{
		{"m3/s", "m^3 s-1", "m³/s", "m**3 s**-1", "m3.s-1", "m³·s⁻¹", "cumecs", "m^3 / s", "m3 s^{-1}"},
		{"mm/d", "mm/day", "mm d-1", "mm day-1", "l/m2/d", "millimeters/Day"},
		{"kg/m2/s", "kg m-2 s-1", "kg/(m2 s)", "kg/( m^2 * s )"},
		{"degC", "°C", "C", "deg C", "degree_Celsius", "Celsius", "degrees_C", "ºC"},
		{"1", "-", "m3/m3", "kg kg-1", "fraction"},
	} {
		for _, other := range same[1:] {
			if scale, offset, err := Conversion(same[0], other); scale != 1 || offset != 0 || err != nil {
				t.Errorf("%s to %s: %v, %v, %v", same[0], other, scale, offset, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"m3/s", "mm/d", "an area"}, {"kg m-2 s-1", "mm/d", "a density"}, {"mm", "mm/d", "a time"},
		{"m", "K", "one is m and the other K"}, {dateUnits, "s", "date"}, {"d", dateUnits, "date"},
		{"mm/month", "mm/d", "differ in length"}, {"W/m K", "W/m/K", "parentheses"}, {"blobs", "m", `"blobs" is not`},
		{"m/", "m", "too soon"}, {"(m", "m", "too soon"}, {"", "m", "no unit"}, {"deg", "1", "a pure number"},
		{"((km^99)^99)^99", "m", "too high"}, {"m/0", "m", "zero"},
	} {
		if _, _, err := Conversion(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s to %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
	if Check("m/s") != nil || Check(dateUnits) != nil || Check("mps") == nil {
		t.Error("Check disagrees with Conversion")
	}
}

func TestParseDate(t *testing.T) {
	for text, want := range map[string]float64{
		"2020-01-01": 1577836800, "2020-01-01 06:00": 1577858400, "2020-01-01T06:00:00.5Z": 1577858400.5,
		"2020-01-01T07:00:00+01:00": 1577858400, "1600-01-01": -11676096000,
	} {
		if got, err := ParseDate(text); got != want || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "01/02/2020", "2021-02-29", "2020-01-01 25:00"} {
		if _, err := ParseDate(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}

func FuzzConversion(f *testing.F) {
	f.Add("kg/(m2 s)", "g cm-2 d^-1")
	f.Add("deg F", "1e3 K")
	f.Fuzz(func(t *testing.T, from, to string) {
		there, _, err := Conversion(from, to)
		back, _, errBack := Conversion(to, from)
		if err == nil && errBack == nil && math.Abs(there*back-1) > 1e-15 {
			t.Errorf("%v and %v are not inverses", there, back)
		}
	})
}
