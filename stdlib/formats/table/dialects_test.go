package table

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// TestRandomDialects writes random tables in random combinations of the ways that people do.
// Each must read as its clean form does. One set apart by spaces may instead be refused, if it also has commas or notes.
func TestRandomDialects(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1500 {
		delimiter, end, quote, mark := oneOf(",", ";", "\t", "|", "  "), oneOf("\n", "\r\n", "\r"), oneOf("", "", `"`), oneOf(".", ".", ",")
		layout, gap, padding := oneOf(time.DateOnly, "02/01/2006", "1/2/06", "2.1.2006", "2-Jan-2006"), oneOf("", "NA", "-", "-9999"), oneOf("", "", " ")
		kinds := random.Perm(5)[:2+random.IntN(4)]
		var clean, saved strings.Builder
		saved.WriteString(oneOf("", "", "\ufeff", "Daily values"+end+end, "# From the gauge, in 2020"+end, "Station: Mill Creek"+end+"Level: 12.5"+end))
		for row := range 4 + random.IntN(20) {
			var plain, written []string
			for _, kind := range kinds {
				date := time.Date(2020, 1, 12+row, 0, 0, 0, 0, time.UTC)
				cell := []string{date.Format(time.DateOnly), fmt.Sprintf("%.2f", random.NormFloat64()*9), fmt.Sprint(random.IntN(500)),
					fmt.Sprint("0", 1000+random.IntN(9)), oneOf("dry", "very wet", "wet, cold")}[kind]
				other := cell
				switch {
				case row == 0:
					cell = []string{"date", "q", "count", "gauge", "remark"}[kind]
					other = cell
				case kind == 0:
					other = date.Format(layout)
				case kind == 1 && row > 1 && random.IntN(5) == 0:
					cell, other = "", gap
				case kind == 1:
					other = strings.Replace(cell, ".", mark, 1)
				}
				if quote != "" || strings.Contains(other, delimiter[:1]) || other == "" && delimiter == "  " {
					other = `"` + other + `"`
				}
				plain, written = append(plain, `"`+cell+`"`), append(written, other)
			}
			clean.WriteString(strings.Join(plain, ",") + "\n")
			saved.WriteString(strings.Join(written, delimiter+padding) + end + oneOf("", "", "", "", "", end))
		}
		want, err := readBytes([]byte(clean.String()), nil)
		if err != nil {
			t.Fatalf("%q: %v", &clean, err)
		}
		if got, err := readBytes([]byte(saved.String()), nil); err != nil {
			if delimiter != "  " || strings.Count(saved.String(), ",")+strings.Count(saved.String(), ":") == 0 {
				t.Errorf("%.300q: %v", &saved, err)
			}
		} else if show(got) != show(want) {
			t.Errorf("%.300q:\n got %.200s\nwant %.200s", &saved, show(got), show(want))
		}
	}
}
