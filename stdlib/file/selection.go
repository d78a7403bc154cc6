package file

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// entries is what is kept along one dimension. A nil *entries keeps all.
type entries struct {
	// span covers them, and is what has to be read.
	span formats.Span
	// positions lists them, if they do not fill the span.
	positions []int
	// unknown says that only reading the file will tell.
	unknown bool
}

func (e *entries) length() int {
	switch {
	case e.unknown:
		return plugins.UnknownLength
	case e.positions != nil:
		return len(e.positions)
	}
	return e.span.End - e.span.Start
}

// take keeps the entries of a variable, or of a header, whose first entry along dim is the file's start-th.
func (e *entries) take(v *plugins.Variable, dim string, start int) *plugins.Variable {
	axis := slices.Index(v.Dims, dim)
	if e == nil || axis < 0 || e.length() == v.Shape[axis] && !e.unknown {
		return v
	}
	if !isLoaded(v) {
		header := *v
		header.Shape, header.Range = slices.Clone(v.Shape), nil
		header.Shape[axis] = e.length()
		return &header
	}
	return v.Take(dim, e.list(start))
}

// list gives the entries' positions, counted from start.
func (e *entries) list(start int) []int {
	positions := make([]int, e.length())
	for i := range positions {
		if positions[i] = e.span.Start + i - start; e.positions != nil {
			positions[i] = e.positions[i] - start
		}
	}
	return positions
}

// slackOf is the difference within which two of a coordinate's values are the same place.
func slackOf(coordinate *plugins.Variable) float64 {
	if extremes := coordinate.Header().Range; extremes != nil && !coordinate.IsDate() {
		return 1e-9 * (extremes[1] - extremes[0])
	}
	return 0
}

// selection is the part of the files that `period` and `within` ask for.
type selection struct {
	period *bounds
	within map[string]*bounds
}

// bounds is the selection along one dimension, and what the files turned out to hold there.
type bounds struct {
	setting string
	given   []any

	// record holds the extremes of the coordinate in all files, under its name.
	record *plugins.Variable
	// step is the longest between two entries of one file.
	step float64
	// matched says that an entry was selected, and unread that only the extremes of some file are known.
	matched, unread bool
	// labels are those of a text coordinate.
	labels map[string]bool
}

func newSelection(settings *dsl.Settings) (*selection, error) {
	s := &selection{within: map[string]*bounds{}}
	if settings.Has("period") {
		s.period = &bounds{setting: "period", given: dsl.Get[[]any](settings, "period")}
		if _, _, err := s.period.limits("the period", true); err != nil {
			return nil, err
		}
	}
	for _, dim := range settings.Map("within").Names() {
		given := settings.Map("within").Value(dim)
		list, isList := given.([]any)
		if !isList {
			list = []any{given, given}
		}
		s.within[dim] = &bounds{setting: "within", given: list}
	}
	return s, nil
}

// apply finds the entries to keep of one file.
func (s *selection) apply(coordinates *plugins.Dataset, lengths map[string]int) (map[string]*entries, error) {
	kept := map[string]*entries{}
	var dated []string
	for _, dim := range sortedKeys(lengths) {
		b, coordinate := s.within[dim], coordinates.Variable(dim)
		if s.period != nil && coordinate != nil && coordinate.IsDate() && b == nil {
			b, dated = s.period, append(dated, dim)
		}
		if b == nil {
			continue
		}
		var err error
		if coordinate == nil {
			kept[dim], err = b.byPosition(dim, lengths[dim])
		} else {
			kept[dim], err = b.byCoordinate(coordinate)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(dated) > 1 {
		return nil, dsl.Errorf("period", "the dimensions %s all hold dates. Select along one with `within`", dsl.Listing(dated))
	}
	return kept, nil
}

// limits reads the selection as two numbers or dates.
func (b *bounds) limits(what string, dates bool) (low, high float64, err error) {
	if len(b.given) != 2 {
		return 0, 0, dsl.Errorf(b.setting, "%s must be given as [first, last]", what)
	}
	var ends [2]float64
	for i, given := range b.given {
		number, ok := given.(float64)
		if dates {
			text, _ := given.(string)
			if number, ok = parseDate(text, i == 1); !ok {
				return 0, 0, dsl.Errorf(b.setting, "%s takes dates such as \"2001-03-31\" or \"2001-03-31T12:00\", not %#v", what, given)
			}
		} else if !ok {
			return 0, 0, dsl.Errorf(b.setting, "%s takes numbers, not %#v", what, given)
		}
		ends[i] = number
	}
	if dates && ends[0] > ends[1] {
		return 0, 0, dsl.Errorf(b.setting, "%s ends before it starts", what)
	}
	return min(ends[0], ends[1]), max(ends[0], ends[1]), nil
}

// parseDate reads an ISO date. A last date without a time of day stands for the whole of that day.
func parseDate(text string, last bool) (float64, bool) {
	seconds, err := units.ParseDate(text)
	if last && len(strings.TrimSpace(text)) == len(time.DateOnly) {
		seconds += (24*time.Hour - time.Millisecond).Seconds()
	}
	return seconds, err == nil
}

// note widens the record by what one file holds.
func (b *bounds) note(coordinate *plugins.Variable) {
	for i := 1; i < len(coordinate.Values); i++ {
		b.step = max(b.step, math.Abs(coordinate.Values[i]-coordinate.Values[i-1]))
	}
	extremes := coordinate.Header().Range
	if b.unread = b.unread || !isLoaded(coordinate); extremes == nil && coordinate.Size() != 0 {
		extremes = []float64{math.Inf(-1), math.Inf(1)}
	}
	if b.record == nil {
		b.record = &plugins.Variable{Name: coordinate.Name, Units: coordinate.Units}
	}
	if all := slices.Concat(b.record.Values, extremes); len(all) > 0 {
		b.record.Values = []float64{slices.Min(all), slices.Max(all)}
	}
}

func (b *bounds) byPosition(dim string, length int) (*entries, error) {
	low, high, err := b.limits(dim, false)
	if err != nil {
		return nil, err
	}
	if length == plugins.UnknownLength {
		return &entries{unknown: true}, nil
	}
	if low < 0 || high >= float64(length) || low != math.Trunc(low) || high != math.Trunc(high) {
		return nil, dsl.Errorf(b.setting, "%s has no coordinate, so it takes positions from 0 to %d", dim, length-1)
	}
	return &entries{span: formats.Span{Start: int(low), End: int(high) + 1}}, nil
}

func (b *bounds) byCoordinate(coordinate *plugins.Variable) (*entries, error) {
	b.note(coordinate)
	keep, err := b.test(coordinate)
	if err != nil {
		return nil, err
	}
	if !isLoaded(coordinate) {
		return &entries{unknown: true}, nil
	}
	e := &entries{}
	for i := range coordinate.Size() {
		if keep(i) {
			e.positions = append(e.positions, i)
		}
	}
	if n := len(e.positions); n > 0 {
		b.matched, e.span = true, formats.Span{Start: e.positions[0], End: e.positions[n-1] + 1}
		if n == e.span.End-e.span.Start {
			e.positions = nil
		}
	}
	return e, nil
}

// test says which positions of a coordinate are selected.
func (b *bounds) test(coordinate *plugins.Variable) (func(int) bool, error) {
	if coordinate.IsText {
		if b.labels == nil {
			b.labels = map[string]bool{}
		}
		if len(b.given) == 0 {
			return nil, dsl.Errorf(b.setting, "no entry of %s is listed", coordinate.Name)
		}
		wanted := map[string]bool{}
		for _, given := range b.given {
			label, ok := given.(string)
			if !ok {
				return nil, dsl.Errorf(b.setting, "%s holds text, so it takes the entries to keep, in quotes", coordinate.Name)
			}
			wanted[label] = true
		}
		for _, label := range coordinate.Text {
			b.labels[label] = true
		}
		return func(i int) bool { return wanted[coordinate.Text[i]] }, nil
	}
	low, high, err := b.limits(coordinate.Name, coordinate.IsDate())
	slack := slackOf(coordinate)
	return func(i int) bool {
		value := coordinate.Values[i]
		// A coordinate stored in single precision holds 0.1 only as nearly as that allows.
		rounded := !coordinate.IsDate() && value != math.Trunc(value) && (value == float64(float32(low)) || value == float64(float32(high)))
		return low-slack <= value && value <= high+slack || rounded
	}, err
}

// check reports a selection that found nothing in any file.
func (s *selection) check(owner string) error {
	if s.period != nil {
		if s.period.record == nil {
			return dsl.Errorf("period", "%s has no dimension of dates to take a period from", owner)
		}
		if err := s.period.check(owner); err != nil {
			return err
		}
	}
	for _, dim := range sortedKeys(s.within) {
		if err := s.within[dim].check(owner); err != nil {
			return err
		}
	}
	return nil
}

func (b *bounds) check(owner string) error {
	if b.record == nil {
		return nil // the dimension has no coordinate, or no chosen variable has it
	}
	if b.labels != nil {
		for _, given := range b.given {
			if label := given.(string); !b.labels[label] && !b.unread {
				return dsl.NoSuch(b.setting, owner, b.record.Name, label, sortedKeys(b.labels))
			}
		}
		return nil
	}
	if len(b.record.Values) == 0 {
		return nil
	}
	low, high, _ := b.limits(b.record.Name, b.record.IsDate())
	first, last := b.record.Values[0], b.record.Values[1]
	fault := "has no"
	if b.matched || b.unread && low <= last && high >= first {
		// A stamp stands for its whole step, so a month's may lie anywhere in that month.
		slack := max(b.step, (24 * time.Hour).Seconds())
		if b.setting != "period" || b.unread || b.step == 0 || first-low < slack && high-last < slack {
			return nil
		}
		fault = "does not cover the"
	}
	message := fmt.Sprintf("%s %s %s from %v to %v", owner, fault, b.record.Name, b.given[0], b.given[1])
	if !math.IsInf(first, 0) {
		message += fmt.Sprintf(": its entries run from %s to %s", b.record.Label(0), b.record.Label(1))
	}
	return dsl.Errorf(b.setting, "%s", message)
}
