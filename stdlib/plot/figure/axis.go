package figure

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Axis is a scale of position. Panels that share one show the same range.
type Axis struct {
	Label string
	// Date says that values are seconds since 1970.
	Log, Date bool
	// Tight leaves no room beyond the data.
	Tight bool
	// Whole keeps ticks to whole numbers.
	Whole bool
	// Limits, if set, are the two ends whatever the data.
	Limits []float64

	low, high       float64
	filled, settled bool
	ticks           []tick
}

type tick struct {
	at    float64
	label string // empty for a minor tick
}

// largest keeps the differences of values finite.
const largest = 1e300

// Shows reports whether a value has a place on the axis.
func (a *Axis) Shows(value float64) bool { return math.Abs(value) < largest && (!a.Log || value > 0) }

// Include widens the axis to hold the values.
func (a *Axis) Include(values ...float64) {
	for _, value := range values {
		switch {
		case !a.Shows(value):
		case !a.filled:
			a.low, a.high, a.filled = value, value, true
		case value < a.low:
			a.low = value
		case value > a.high:
			a.high = value
		}
	}
}

// Range is the least and greatest value included, if there is any.
func (a *Axis) Range() (low, high float64, ok bool) { return a.low, a.high, a.filled }

// Warp takes a value to where steps along the axis are even.
func (a *Axis) Warp(value float64) float64 {
	if a.Log {
		return math.Log10(value)
	}
	return value
}

// Unwarp undoes Warp.
func (a *Axis) Unwarp(value float64) float64 {
	if a.Log {
		return math.Pow(10, value)
	}
	return value
}

// Span is the warped range, opened up if it is too narrow to divide.
func (a *Axis) Span() (low, high float64) {
	switch {
	case a.Limits != nil:
		low, high = a.Warp(a.Limits[0]), a.Warp(a.Limits[1])
	case a.filled:
		low, high = a.Warp(a.low), a.Warp(a.high)
	}
	if high-low > max(1e-12*math.Abs(high), 1/largest) {
		return low, high
	}
	reach := math.Abs(high) / 10
	if a.Date {
		reach = day
	} else if a.Log || reach < 1/largest {
		reach = 1
	}
	return low - reach, high + reach
}

// settle fixes the ends. From then on low and high are warped.
func (a *Axis) settle() {
	if a.settled {
		return
	}
	a.low, a.high = a.Span()
	if margin := (a.high - a.low) * 0.04; !a.Tight && a.Limits == nil {
		if a.Log || a.low != 0 { // what starts at zero stands on the axis
			a.low -= margin
		}
		a.high += margin
	}
	a.settled = true
}

// share is how far along the settled axis a value lies, from 0 to 1.
func (a *Axis) share(value float64) float64 { return (a.Warp(value) - a.low) / (a.high - a.low) }

// divide chooses as many ticks as fit a length without their labels crowding.
func (a *Axis) divide(length float64, horizontal bool) {
	a.settle()
	spacing := 24.0
	if horizontal {
		spacing = 36
	}
	for most := min(max(length/spacing, 2.6), 5+length/100); ; most *= 0.85 {
		switch {
		case a.Date:
			a.ticks = dateTicks(a.low, a.high, most)
		case a.Log && a.high-a.low > 0.8:
			a.ticks = logTicks(a.low, a.high, most)
		default:
			a.ticks = linearTicks(a.Unwarp(a.low), a.Unwarp(a.high), most, a.Whole)
		}
		if !horizontal || most < 1.5 || !a.crowded(length) {
			return
		}
	}
}

func (a *Axis) crowded(length float64) bool {
	end := math.Inf(-1)
	for _, t := range a.ticks {
		if t.label == "" {
			continue
		}
		at, half := a.share(t.at)*length, t.width()/2
		if at-half < end+10 {
			return true
		}
		end = at + half
	}
	return false
}

// labelWidth is that of the widest label.
func (a *Axis) labelWidth() (width float64) {
	for _, t := range a.ticks {
		width = max(width, t.width())
	}
	return width
}

// RoundStep is the least of 1, 2 and 5 times a power of ten that is no less than a length, and that power.
func RoundStep(least float64) (step float64, power int) {
	power = int(math.Floor(math.Log10(least) + 1e-9))
	for _, digit := range []float64{1, 2, 5} {
		if step = digit * math.Pow10(power); step >= least*(1-1e-9) {
			return step, power
		}
	}
	return math.Pow10(power + 1), power + 1
}

func linearTicks(low, high, most float64, whole bool) (ticks []tick) {
	least := (high - low) / most
	if whole {
		least = max(least, 1)
	}
	step, power := RoundStep(least)
	for math.Floor(high/step+1e-9) <= math.Ceil(low/step-1e-9) && !whole { // one tick gives no scale
		step, power = RoundStep(step / 2.6)
	}
	exponent := int(math.Floor(math.Log10(max(math.Abs(low), math.Abs(high)))))
	if exponent >= -3 && (exponent < 7 || exponent == 7 && power < 6) { // as in map coordinates
		exponent = 0
	}
	for i := math.Ceil(low/step - 1e-9); i*step <= high+step*1e-9; i++ {
		label := strconv.FormatFloat(i*step/math.Pow10(exponent), 'f', max(exponent-power, 0), 64)
		if i == 0 {
			label = "0"
		} else if exponent != 0 {
			label += "×10" + Raised(strconv.Itoa(exponent))
		}
		ticks = append(ticks, tick{i * step, strings.Replace(label, "-", "−", 1)})
	}
	return ticks
}

// logTicks takes the logarithms of the ends.
func logTicks(low, high, most float64) (ticks []tick) {
	stride := int(math.Ceil((high - low) / (most * 1.3)))
	plain := low > -4 && high < 5
	for power := int(math.Floor(low)); power <= int(high); power++ {
		for digit := 1; digit < 10 && (digit == 1 || high-low < 8 && stride == 1); digit++ {
			t := tick{at: float64(digit) * math.Pow10(power)}
			switch at := math.Log10(t.at); {
			case at < low-1e-9 || at > high+1e-9:
				continue
			case power%stride != 0 || digit != 1 && (high-low > 2 || digit != 2 && digit != 5):
			case plain:
				t.label = strconv.FormatFloat(t.at, 'f', max(-power, 0), 64)
			default:
				t.label = strings.TrimPrefix(strconv.Itoa(digit)+"×10", "1×") + Raised(strconv.Itoa(power))
			}
			ticks = append(ticks, t)
		}
	}
	return ticks
}

const (
	hour  = 3600.0
	day   = 24 * hour
	month = 30.4375 * day
)

// dateTicks fall on the calendar's own boundaries. A label has a second part, after
// a line break, where the year or the day is not that of the label before.
func dateTicks(low, high, most float64) (ticks []tick) {
	least, context := (high-low)/most*0.85, ""
	add := func(at time.Time, layout, wider string) {
		if seconds := float64(at.UnixMilli()) / 1e3; seconds >= low && seconds <= high {
			t := tick{seconds, at.Format(layout)}
			if at.Format(wider) != context {
				context = at.Format(wider)
				t.label += "\n" + context
			}
			ticks = append(ticks, t)
		}
	}
	if low < -1e13 || high > 1e13 || least < 0.05 {
		return linearTicks(low, high, most, false)
	}
	for _, step := range []float64{1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 4 * day, 7 * day, 14 * day} {
		if step < least {
			continue
		}
		layout, wider := "2 Jan", "2006"
		if step < 60 {
			layout, wider = "15:04:05", "2 Jan 2006"
		} else if step < day {
			layout, wider = "15:04", "2 Jan 2006"
		}
		for at := math.Ceil(low/step) * step; at <= high; at += step {
			add(time.Unix(int64(at), 0).UTC(), layout, wider)
		}
		return ticks
	}
	years, _ := RoundStep(max(least/month/12, 1))
	months, layout, wider := 12*int(years), "2006", ""
	for _, step := range []int{6, 3, 2, 1} {
		if float64(step)*month >= least {
			months, layout, wider = step, "Jan", "2006"
		}
	}
	year := time.Unix(int64(low), 0).UTC().Year() / int(years) * int(years)
	for at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); float64(at.Unix()) <= high; at = at.AddDate(0, months, 0) {
		add(at, layout, wider)
	}
	return ticks
}

func (t tick) lines() []string { return strings.Split(t.label, "\n") }

func (t tick) width() (width float64) {
	for _, line := range t.lines() {
		width = max(width, textWidth(line, tickSize))
	}
	return width
}
