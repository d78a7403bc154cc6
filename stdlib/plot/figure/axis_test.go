package figure

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A label, read back as a number, must be where its tick is.
func TestLabelsSayWhereTicksAre(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for trial := range 1000 {
		a := &Axis{Log: trial%2 == 1, Tight: true}
		low := math.Pow(10, 30*random.Float64()-15)
		high := low * (1 + math.Pow(10, 14*random.Float64()-6))
		if trial%4 == 0 {
			low = -low
		}
		a.Include(low, high)
		a.divide(60+300*random.Float64(), false)
		labelled := 0
		for _, tick := range a.ticks {
			if tick.label == "" {
				continue
			}
			text := strings.NewReplacer("−", "-", "×10"+raise, "e", "10"+raise, "1e").Replace(strings.TrimSuffix(tick.label, raise))
			value, err := strconv.ParseFloat(text, 64)
			if labelled++; err != nil || math.Abs(a.share(value)-a.share(tick.at)) > 1e-6 || math.Abs(a.share(value)-0.5) > 0.500001 {
				t.Fatalf("from %v to %v, the tick at %v reads %q", low, high, tick.at, text)
			}
		}
		if labelled < 2 {
			t.Fatalf("from %v to %v (log %v) there are %d labels", low, high, a.Log, labelled)
		}
	}
}

func TestDatesFallOnTheCalendar(t *testing.T) {
	for _, c := range [][3]string{
		{"1951-03-01 00:00", "1972-01-01 00:00", "1955|1960|1965|1970"},
		{"2003-09-15 00:00", "2004-08-01 00:00", "Oct 2003|Jan 2004|Apr|Jul"},
		{"2004-02-27 12:00", "2004-03-02 00:00", "28 Feb 2004|29 Feb|1 Mar|2 Mar"},
		{"1969-12-31 10:00", "1970-01-01 07:00", "12:00 31 Dec 1969|18:00|00:00 1 Jan 1970|06:00"},
	} {
		low, _ := time.Parse("2006-01-02 15:04", c[0])
		high, _ := time.Parse("2006-01-02 15:04", c[1])
		var labels []string
		for _, tick := range dateTicks(float64(low.Unix()), float64(high.Unix()), 4) {
			labels = append(labels, strings.Join(tick.lines(), " "))
		}
		if got := strings.Join(labels, "|"); got != c[2] {
			t.Errorf("%s to %s: %s", c[0], c[1], got)
		}
	}
}
