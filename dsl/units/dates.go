package units

import (
	"fmt"
	"strings"
	"time"
)

// ParseDate reads an ISO date, with or without a time of day and a zone, as
// seconds since 1970. Without a zone the time is in UTC.
func ParseDate(text string) (float64, error) {
	iso := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	for _, clock := range [...]string{"", "T15:04:05", "T15:04", "T15"} {
		for _, zone := range [...]string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, iso); err == nil {
				return float64(t.Unix()) + float64(t.Nanosecond())/1e9, nil
			}
		}
	}
	return 0, fmt.Errorf(`%q is not a date such as "2020-12-31" or "2020-12-31 06:00"`, text)
}
