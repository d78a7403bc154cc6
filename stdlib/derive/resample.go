package derive

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
)

// intervals cuts time into numbered pieces, of a fixed length or of whole months.
type intervals struct {
	length float64
	months int
	origin float64
	// atEnd says that a stamp marks the end of its piece.
	atEnd bool
}

func readIntervals(block *dsl.Settings, stamps *plugins.Variable) (*intervals, error) {
	n := &intervals{length: block.Number("every"), atEnd: block.Text("stamp") == "end"}
	if text := block.Text("every"); text != "" {
		if err := n.parse(text, stamps); err != nil {
			return nil, err
		}
	} else if stamps.IsDate() {
		return nil, fmt.Errorf(`%s holds dates, so write an interval such as every = "day" or "6 hours"`, stamps.Name)
	}
	if n.length <= 0 && n.months <= 0 {
		return nil, errors.New("every must be an interval above zero")
	}
	if block.Has("origin") {
		var err error
		if n.origin, err = place(stamps, block.Value("origin")); err != nil {
			return nil, err
		}
		if n.months > 0 && date(n.origin).Day() > 28 {
			return nil, errors.New("the origin of months must be a day that every month has")
		}
	}
	return n, nil
}

func (n *intervals) parse(text string, stamps *plugins.Variable) error {
	word := strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	count, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(strings.TrimSuffix(text, word)), "1"), 64)
	months := monthsIn(word)
	scale, _, unknown := units.Conversion(word, "s")
	switch {
	case err != nil || months == 0 && unknown != nil || count > 1e9:
		return fmt.Errorf(`%q is not an interval such as "15 min", "6 hours", "day", "week", "month" or "year"`, text)
	case stamps.IsDate() && months > 0:
		if count*months != math.Floor(count*months) || count*months > 12000 {
			return fmt.Errorf("%q is not a whole number of months, up to 1,000 years", text)
		}
		n.months, n.origin = int(count*months), monthStart(12*2000)
	case stamps.IsDate():
		if n.length = count * scale; math.Mod(n.length, 7*day) == 0 {
			n.origin = 4 * day // the first Monday of 1970
		}
	default:
		if scale, _, err = units.Conversion(word, stamps.Units); err != nil {
			return fmt.Errorf("%s holds numbers that %q does not convert to, so write every as a number", stamps.Name, text)
		}
		n.length = count * scale
	}
	return nil
}

// start is where a piece begins.
func (n *intervals) start(piece float64) float64 {
	if n.months == 0 {
		return n.origin + piece*n.length
	}
	first := monthNumber(n.origin)
	return monthStart(first+int(piece)*n.months) + n.origin - monthStart(first)
}

// piece is the one that a time falls in.
func (n *intervals) piece(at float64) float64 {
	if n.months == 0 {
		return math.Floor((at - n.origin) / n.length)
	}
	first := monthNumber(n.origin)
	return math.Floor(float64(monthNumber(at-n.origin+monthStart(first))-first) / float64(n.months))
}

// group is the entries that fall in one piece.
type group struct {
	first, end int
	// expected is how many a complete record would have there.
	expected float64
}

func (d *derivation) groups(t *timeline, n *intervals, shares []float64) (groups []group, stamps []float64, err error) {
	nudge := min(1e-6*t.step, 1) // so that rounding cannot move a stamp off a boundary
	if n.atEnd {
		nudge = -nudge
	}
	if n.months == 0 && n.length < t.step*(1-1e-6) || n.months > 0 && (n.months < t.months || float64(n.months)*31*day < t.step) {
		return nil, nil, dsl.Errorf("resample", "the interval is shorter than the steps of %s. To interpolate, use regrid", t.Name)
	}
	last := len(t.Values) - 1
	from := n.piece(t.Values[0] + nudge)
	count := n.piece(t.Values[last]+nudge) - from + 1
	if err := d.fits("resample", t.Name, count); err != nil {
		return nil, nil, err
	}
	groups, stamps = make([]group, int(count)), make([]float64, int(count))
	entry := 0
	for i := range groups {
		g, start, end := &groups[i], n.start(from+float64(i)), n.start(from+float64(i+1))
		for g.first = entry; entry <= last && t.Values[entry]+nudge < end; {
			entry++
		}
		g.end, g.expected = entry, math.Floor((end-start)/t.step+0.01)
		switch {
		case t.months > 0 && n.months > 0:
			g.expected = float64(n.months / t.months)
		case t.modelCalendar() && t.Values[0]-t.step < start+nudge && t.Values[last]+t.step >= end-nudge:
			g.expected = 0 // the days that it lacks do not exist
		}
		if shares == nil {
			g.expected = max(g.expected, float64(g.end-g.first))
		}
		if stamps[i] = start; n.atEnd {
			stamps[i] = end
		}
	}
	return groups, stamps, nil
}

func (d *derivation) resample(block *dsl.Settings) error {
	t, err := d.timeline("resample")
	if err != nil {
		return err
	}
	n, err := readIntervals(block, t.Variable)
	if err != nil {
		return dsl.Errorf("resample", "%v", err)
	}
	statistics, err := d.statistics("resample", block, t.Name)
	if err != nil {
		return err
	}
	var groups []group
	shares := t.shares(n.atEnd)
	stamps := layout.Resized(t.Variable, t.Name, plugins.UnknownLength)
	if !d.planning {
		if groups, stamps.Values, err = d.groups(t, n, shares); err != nil {
			return err
		}
		stamps.Shape[0] = len(groups)
	}
	coverage := 1.0
	if block.Has("coverage") {
		coverage = block.Number("coverage")
	}
	some := d.planning
	err = d.replace(t.Dims, func(v *plugins.Variable) (_ *plugins.Variable, err error) {
		s, ok := statistics[v.Name]
		switch {
		case v.Name == t.Name:
			return stamps, nil
		case !ok:
			return nil, nil
		case !s.stated && slices.Contains([]string{"mm", "in", "inches", "kg m-2", "kg/m2"}, v.Units):
			return nil, dsl.Errorf("resample", `%s is in %s, so it may be an amount in each step or a level. Write statistic = { %[1]s = "sum" }, or "mean"`, v.Name, v.Units)
		case !s.stated:
			d.chosen = append(d.chosen, "resample.statistic."+v.Name+" = mean")
		case s.name == "sum":
			if v, err = t.totals("resample", v, n.atEnd); err != nil {
				return nil, err
			}
		}
		out := layout.Resized(v, t.Name, stamps.Shape[0])
		if s.label(out); !d.planning {
			summariseGroups(out, v, t.Name, groups, shares, s, coverage)
			gaps := countGaps(out.Values)
			if some = some || gaps < len(out.Values); gaps > 0 {
				d.note("%d of %d intervals of %s are incomplete", gaps, len(out.Values), v.Name)
			}
		}
		return out, nil
	})
	if err == nil && !some {
		return dsl.Errorf("resample", "no interval is complete enough. To accept those with gaps or uneven steps, lower coverage from %v", coverage)
	}
	return err
}

func summariseGroups(out, v *plugins.Variable, dim string, groups []group, shares []float64, s statistic, coverage float64) {
	out.Values = make([]float64, out.Size())
	from, to := seriesOf(v, dim), seriesOf(out, dim)
	var present, weights []float64
	if s.name == "sum" { // an amount counts whole, however short its step
		s.reduce = func(values, _ []float64) float64 { return floats.SumCompensated(values) }
	}
	// Neighbouring series share cache lines, so a few go through each group together.
	const together = 16
	for first := 0; first < len(from); first += together {
		for i, g := range groups {
			for line := first; line < min(first+together, len(from)); line++ {
				present, weights = present[:0], weights[:0]
				for entry := g.first; entry < g.end; entry++ {
					if value := v.Values[from[line].at(entry)]; !math.IsNaN(value) {
						if present = append(present, value); shares != nil {
							weights = append(weights, shares[entry])
						}
					}
				}
				covered := float64(len(present))
				if shares != nil {
					covered = floats.Sum(weights)
				}
				out.Values[to[line].at(i)] = s.of(present, weights, covered, coverage*g.expected)
			}
		}
	}
}
