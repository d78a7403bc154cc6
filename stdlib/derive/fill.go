package derive

import (
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
)

// filler gives a value that lies a share of the way from the one before a gap to the one after it.
type filler func(before, after, share float64) float64

func fillerNamed(name string) filler {
	switch name {
	case "linear":
		return func(before, after, share float64) float64 { return before + share*(after-before) }
	case "previous":
		return func(before, _, _ float64) float64 { return before }
	case "nearest":
		return func(before, after, share float64) float64 {
			if share > 0.5 || math.IsNaN(before) {
				return after
			}
			return before
		}
	}
	return nil
}

func (d *derivation) fill() error {
	given := d.settings.Map("fill")
	var errs []error
	inTime, stamps := false, period.Time(d.data)
	for _, name := range given.Names() {
		v, err := d.numeric("fill", name)
		if errs = append(errs, err); err != nil {
			continue
		}
		_, constant := given.Value(name).(float64)
		timed := stamps != nil && stamps.IsDimension() && layout.Along(v, stamps.Name)
		inTime = inTime || timed
		if !constant && fillerNamed(given.Text(name)) == nil {
			errs = append(errs, mistake("fill", name, `fill %s with "linear", "previous", "nearest" or a number`, name))
		} else if !constant && !timed {
			errs = append(errs, mistake("fill", name, "%s does not lie along a dimension of time, so it can only be filled with a number", name))
		}
	}
	err := errors.Join(errs...)
	var t *timeline
	if err == nil && inTime {
		t, err = d.addAbsentSteps("fill")
	}
	if err != nil || d.planning {
		return err
	}
	for _, name := range given.Names() {
		v := *d.data.Variable(name)
		v.Values = slices.Clone(v.Values)
		gaps := countGaps(v.Values)
		if number, constant := given.Value(name).(float64); constant {
			for i, value := range v.Values {
				if math.IsNaN(value) {
					v.Values[i] = number
				}
			}
		} else {
			for _, s := range seriesOf(&v, t.Name) {
				t.fill(v.Values, s, fillerNamed(given.Text(name)), d.settings.Number("max_gap"))
			}
		}
		d.note("filled %d of %d gaps in %s", gaps-countGaps(v.Values), gaps, name)
		d.data.Set(&v)
	}
	return nil
}

func countGaps(values []float64) (gaps int) {
	for _, value := range values {
		if math.IsNaN(value) {
			gaps++
		}
	}
	return gaps
}

// addAbsentSteps gives a regular record a row of gaps for each step that it leaves out.
func (d *derivation) addAbsentSteps(setting string) (*timeline, error) {
	t, err := d.timeline(setting)
	if err != nil {
		return nil, err
	}
	if d.planning {
		d.resize(t.Name, plugins.UnknownLength)
		d.data.Variable(t.Name).Range = t.Range
		return t, nil
	}
	slots, _ := t.slots()
	if slots == nil || slots[len(slots)-1] == len(slots)-1 {
		return t, nil
	}
	length := slots[len(slots)-1] + 1
	if err := d.fits(setting, t.Name, float64(length)); err != nil {
		return nil, err
	}
	positions, stamps := slices.Repeat([]int{plugins.Gap}, length), make([]float64, length)
	entry := -1
	for slot := range stamps {
		if slots[entry+1] == slot {
			entry++
			positions[slot] = entry
		}
		stamps[slot] = t.after(entry, slot-slots[entry])
	}
	d.data = d.data.Take(t.Name, positions)
	t.Variable = d.data.Variable(t.Name)
	t.Values = stamps
	return t, nil
}

// fits refuses a length of time that would make the data too large.
func (d *derivation) fits(setting, dim string, length float64) error {
	for _, v := range d.data.Variables {
		if length > maxSteps || layout.Resized(v, dim, int(length)).Size() > plugins.MaxElements {
			return dsl.Errorf(setting, "%s would have %.0f steps, above the limits of %d steps and %d values. Is one of its values wrong?", dim, length, maxSteps, plugins.MaxElements)
		}
	}
	return nil
}

// fill closes the gaps of one series that are no longer than so many steps.
func (t *timeline) fill(values []float64, s series, with filler, longest float64) {
	length := len(t.Values)
	for first := 0; first < length; first++ {
		end := first
		for end < length && math.IsNaN(values[s.at(end)]) {
			end++
		}
		if end == first {
			continue
		}
		// At an end of the record the gap's own last entry stands in for a neighbour.
		before, after := max(first-1, 0), min(end, length-1)
		neighbours := float64(first - before + after + 1 - end)
		if t.steps(before, after)+1-neighbours < longest+0.5 {
			low, high := values[s.at(before)], values[s.at(after)]
			for i := first; i < end; i++ {
				share := (t.Values[i] - t.Values[before]) / (t.Values[after] - t.Values[before])
				if end == length {
					share = 0
				}
				values[s.at(i)] = with(low, high, share)
			}
		}
		first = end
	}
}
