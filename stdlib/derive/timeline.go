package derive

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/period"
)

const day = 86400

// maxSteps is the most steps that filling or resampling may lay out.
const maxSteps = 100_000_000

// timeline is the data's time coordinate in ascending order, with its usual step. In a plan it has only the header.
type timeline struct {
	*plugins.Variable
	step float64
	// months is the step in months, if the record is monthly or yearly.
	months int
}

func ascending(values []float64) []int {
	order := plugins.Positions(len(values))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[a], values[b]) })
	return order
}

// timeline puts the data in order of time.
func (d *derivation) timeline(setting string) (*timeline, error) {
	stamps := period.Time(d.data)
	if stamps == nil || !stamps.IsDimension() {
		return nil, dsl.Errorf(setting, "%s needs a dimension of time (time, t, or one of dates); the data has %s", setting, dsl.Listing(d.names()))
	}
	if d.planning {
		return &timeline{Variable: stamps}, nil
	}
	if len(stamps.Values) < 2 || slices.ContainsFunc(stamps.Values, math.IsNaN) {
		return nil, dsl.Errorf(setting, "%s needs %s to have at least two values, and no gaps", setting, stamps.Name)
	}
	if !slices.IsSorted(stamps.Values) {
		d.data = d.data.Take(stamps.Name, ascending(stamps.Values))
	}
	t := &timeline{Variable: d.data.Variable(stamps.Name)}
	steps := make([]float64, len(t.Values)-1)
	for i := range steps {
		if steps[i] = t.Values[i+1] - t.Values[i]; steps[i] == 0 {
			return nil, dsl.Errorf(setting, "%s repeats the value %s", t.Name, t.Label(i))
		}
	}
	slices.Sort(steps)
	t.step = steps[(len(steps)-1)/2]
	const month = 30.4375 * day
	fixed := len(steps) > 2 && steps[0] == steps[len(steps)-1] && t.step < 365*day // such as every 30 days
	if months := math.Round(t.step / month); t.IsDate() && months > 0 && math.Abs(t.step-months*month) < 3*day && !fixed {
		t.months = int(months)
	}
	return t, nil
}

func date(seconds float64) time.Time { return time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC() }

func seconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

// monthNumber counts months from the year 0.
func monthNumber(at float64) int {
	year, month, _ := date(at).Date()
	return 12*year + int(month) - 1
}

func monthStart(number int) float64 {
	return seconds(time.Date(0, time.Month(number+1), 1, 0, 0, 0, 0, time.UTC))
}

// modelCalendar reports whether the dates come from a calendar that leaves out real days.
func (t *timeline) modelCalendar() bool {
	return slices.Contains([]string{"noleap", "365_day", "360_day"}, strings.ToLower(t.Attrs["calendar"]))
}

// steps is how many steps lie between two entries. It is whole in a regular record.
func (t *timeline) steps(from, to int) float64 {
	switch {
	case t.months > 0:
		return float64(monthNumber(t.Values[to])-monthNumber(t.Values[from])) / float64(t.months)
	case t.modelCalendar():
		return float64(to - from)
	}
	return (t.Values[to] - t.Values[from]) / t.step
}

// slots numbers each entry by the steps since the first, so absent rows leave numbers
// out. If the record is not regular, it gives nil and the first entry that is out of step.
func (t *timeline) slots() (slots []int, odd int) {
	const jitter = 0.05 // of a step, as a logger's clock has
	slots = make([]int, len(t.Values))
	for i := 1; i < len(slots); i++ {
		steps := t.steps(i-1, i)
		if whole := math.Round(steps); whole < 1 || whole > maxSteps || math.Abs(steps-whole) > jitter {
			return nil, i
		}
		slots[i] = slots[i-1] + int(math.Round(steps))
	}
	return slots, 0
}

func (t *timeline) uneven(setting, what string, odd int) error {
	return dsl.Errorf(setting, "%s needs even steps, but %s goes from %s to %s. Resample first", what, t.Name, t.Label(odd-1), t.Label(odd))
}

// after is the time some steps after an entry.
func (t *timeline) after(entry, steps int) float64 {
	at := t.Values[entry]
	if t.months == 0 {
		return at + float64(steps)*t.step
	}
	from := monthNumber(at)
	to := from + steps*t.months
	if left := monthStart(from+1) - at; left <= 3*day { // stamped at the month's end
		return monthStart(to+1) - left
	}
	return monthStart(to) + at - monthStart(from)
}

// shares is the part of a step that each entry of an uneven record stands for: less
// than all of it where the next comes sooner. It is nil for a regular record.
func (t *timeline) shares(stampedAtEnd bool) []float64 {
	if slots, _ := t.slots(); slots != nil {
		return nil
	}
	shares := slices.Repeat([]float64{1}, len(t.Values))
	for i := 1; i < len(shares); i++ {
		owner := i - 1
		if stampedAtEnd {
			owner = i
		}
		shares[owner] = min(1, (t.Values[i]-t.Values[i-1])/t.step)
	}
	return shares
}

// totals turns a rate into the amount of each step, so that its sum over time is an amount too: mm/d gives mm.
func (t *timeline) totals(setting string, v *plugins.Variable, stampedAtEnd bool) (*plugins.Variable, error) {
	r, isRate := rateOf(v.Units)
	if !isRate {
		return v, nil
	}
	if !t.IsDate() {
		scale, _, err := units.Conversion("s", t.Units)
		if r.seconds *= scale; err != nil || r.seconds == 0 {
			return nil, mistake(setting, v.Name, "%s is a rate (%s), so its sum needs %s to hold dates, or to have units of time that it converts to", v.Name, v.Units, t.Name)
		}
	}
	total := *v
	total.Units, total.Values = r.amount, make([]float64, len(v.Values))
	durations, shares := make([]float64, len(t.Values)), t.shares(stampedAtEnd)
	for i := range durations {
		if durations[i] = t.duration(i, r, stampedAtEnd); shares != nil {
			durations[i] *= shares[i]
		}
	}
	for _, s := range seriesOf(v, t.Name) {
		for i, duration := range durations {
			total.Values[s.at(i)] = v.Values[s.at(i)] * duration
		}
	}
	return &total, nil
}

// duration is the length of an entry's step, in the time that a rate is per.
func (t *timeline) duration(entry int, r rate, stampedAtEnd bool) float64 {
	if t.months == 0 && r.seconds > 0 {
		return t.step / r.seconds
	}
	first := monthNumber(t.Values[entry])
	if stampedAtEnd {
		first = monthNumber(t.Values[entry]-1) + 1 - max(t.months, 1)
	}
	switch {
	case t.months == 0:
		return t.step / (monthStart(first+int(r.months)) - monthStart(first))
	case r.seconds == 0 || r.months > 0 && t.months%int(r.months) == 0:
		return float64(t.months) / r.months
	}
	return (monthStart(first+t.months) - monthStart(first)) / r.seconds
}

// series locates one line of a variable's values along a dimension.
type series struct{ start, stride int }

func (s series) at(i int) int { return s.start + i*s.stride }

// seriesOf lists all such lines. A header has none.
func seriesOf(v *plugins.Variable, dim string) []series {
	if len(v.Values) == 0 {
		return nil
	}
	axis := slices.Index(v.Dims, dim)
	stride := plugins.SizeOf(v.Shape[axis+1:])
	lines := make([]series, len(v.Values)/v.Shape[axis])
	for i := range lines {
		lines[i] = series{i/stride*stride*v.Shape[axis] + i%stride, stride}
	}
	return lines
}
