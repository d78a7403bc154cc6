// Package period selects a span of time from a dataset, by one rule for every stage.
package period

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// Setting is the `period` attribute.
var Setting = dsl.Attribute{Name: "period", Type: dsl.ListOf(dsl.Any),
	Doc: "`[first, last]`, as dates or numbers, both included. A last date without a time includes that whole day."}

const day = 86400

// Time finds a dataset's time coordinate: `time`, `t`, or else one that holds dates.
func Time(dataset *plugins.Dataset) *plugins.Variable {
	for _, name := range []string{"time", dsl.TimeAxis} {
		if v := dataset.Variable(name); v != nil && len(v.Dims) == 1 && !v.IsText {
			return v
		}
	}
	if i := slices.IndexFunc(dataset.Variables, func(v *plugins.Variable) bool { return v.IsDimension() && v.IsDate() }); i >= 0 {
		return dataset.Variables[i]
	}
	return nil
}

// span is a period in the units of a time coordinate.
type span struct {
	time        *plugins.Variable
	first, last float64
	// through is where the period ends, which is later than last if that is a whole day.
	through float64
}

func read(settings *dsl.Settings, dataset *plugins.Dataset) (*span, error) {
	ends := dsl.Get[[]any](settings, "period")
	s := &span{time: Time(dataset)}
	if s.time == nil {
		return nil, dsl.Errorf(map[bool]string{true: "period", false: "warmup"}[settings.Has("period")], "the data has no time coordinate (time, t, or one of dates); it has %s", dsl.Listing(dataset.Names()))
	}
	if !settings.Has("period") { // a warm-up alone
		s.first, s.last, s.through = math.Inf(-1), math.Inf(1), math.Inf(1)
		return s, nil
	}
	if len(ends) != 2 {
		return nil, dsl.Errorf("period", "write period = [first, last]")
	}
	for i, into := range []*float64{&s.first, &s.last} {
		number, isNumber := ends[i].(float64)
		text, isText := ends[i].(string)
		switch {
		case s.time.IsDate() && isText:
			var err error
			if *into, err = units.ParseDate(text); err != nil {
				return nil, &dsl.Error{Setting: "period", Name: text, Message: err.Error()}
			}
			if s.through = *into; len(text) <= len("2006-01-02") {
				s.through += day - 1e-3
			}
		case s.time.IsDate():
			return nil, dsl.Errorf("period", `%s holds dates, so write the period as dates, such as "2001-03-01"`, s.time.Name)
		case isNumber:
			*into, s.through = number, number
		default:
			return nil, dsl.Errorf("period", "%s holds numbers, so write the period as numbers", s.time.Name)
		}
	}
	if s.first > s.through {
		return nil, dsl.Errorf("period", "the period ends before it begins")
	}
	return s, nil
}

// covered refuses a period that reaches beyond the record by a step of it or more.
func (s *span) covered(record []float64, steps int) error {
	slack := s.tolerance(record)
	if steps > 1 {
		slack = max(slack, (record[1]-record[0])/float64(steps-1)*0.999)
	} else if steps == plugins.UnknownLength && s.time.IsDate() {
		slack = 31 * day // the step is not known yet, and the run checks again
	}
	if s.first >= record[0]-slack && s.last <= record[1]+slack || math.IsInf(s.last, 1) {
		return nil
	}
	label := &plugins.Variable{Units: s.time.Units, Values: []float64{s.first, s.last, record[0], record[1]}}
	return dsl.Errorf("period", "the period %s to %s reaches outside the record, which runs from %s to %s", label.Label(0), label.Label(1), label.Label(2), label.Label(3))
}

func (s *span) tolerance(record []float64) float64 {
	if s.time.IsDate() {
		return 1e-4
	}
	return 1e-9 * (record[1] - record[0])
}

// Warmup is the `warmup` attribute.
var Warmup = dsl.Attribute{Name: "warmup", Type: dsl.Integer, Min: new(0.0),
	Doc: "Run this many steps before the period, or from its start where there is nothing earlier, and leave them out of fitting and results."}

// warmupAttr is the attribute of a time coordinate that counts its steps of warm-up.
const warmupAttr = "thalweg_warmup"

// WarmupOf is how many of a dataset's first steps are a warm-up.
func WarmupOf(dataset *plugins.Dataset) int {
	if time := Time(dataset); time != nil {
		steps, _ := strconv.Atoi(time.Attrs[warmupAttr])
		return steps
	}
	return 0
}

func withWarmup(dataset *plugins.Dataset, dim string, kept []int, steps int) *plugins.Dataset {
	taken := dataset.Take(dim, kept)
	time := Time(taken)
	time.Attrs = maps.Clone(time.Attrs)
	if delete(time.Attrs, warmupAttr); steps > 0 {
		time.Attrs = maps.Collect(maps.All(time.Attrs))
		time.Attrs[warmupAttr] = strconv.Itoa(steps)
	}
	return taken
}

// WithoutWarmup drops a dataset's warm-up.
func WithoutWarmup(dataset *plugins.Dataset) *plugins.Dataset {
	steps, time := WarmupOf(dataset), Time(dataset)
	if steps == 0 {
		return dataset
	}
	return withWarmup(dataset, time.Dims[0], plugins.Positions(time.Size())[steps:], 0)
}

// Describe checks the period against a header, and gives the header of the selection.
func Describe(settings *dsl.Settings, header *plugins.Dataset) (*plugins.Dataset, error) {
	if !settings.Has("period") && settings.Int("warmup") == 0 {
		return header, nil
	}
	s, err := read(settings, header)
	if err != nil {
		return header, err
	}
	if s.time.Range != nil {
		err = s.covered(s.time.Range, s.time.Size())
	}
	selected := header.Header()
	for _, v := range selected.Variables {
		if axis := slices.Index(v.Dims, s.time.Dims[0]); axis >= 0 {
			v.Shape, v.Range = slices.Clone(v.Shape), nil
			v.Shape[axis] = plugins.UnknownLength
		}
	}
	return selected, err
}

// Select keeps the period, if the settings give one, with any warm-up before it. WarmupOf tells how long that is.
func Select(settings *dsl.Settings, dataset *plugins.Dataset) (*plugins.Dataset, error) {
	return SelectAfter(0, settings, dataset)
}

// SelectAfter is Select with a warm-up of at least some steps, as far as the record has them before the period.
func SelectAfter(steps int, settings *dsl.Settings, dataset *plugins.Dataset) (*plugins.Dataset, error) {
	warmup := settings.Int("warmup")
	if !settings.Has("period") && warmup == 0 {
		return dataset, nil
	}
	s, err := read(settings, dataset)
	if err != nil {
		return nil, err
	}
	times := slices.DeleteFunc(slices.Sorted(slices.Values(s.time.Values)), math.IsNaN)
	if times = slices.Compact(times); len(times) == 0 {
		return nil, fmt.Errorf("%s has no values", s.time.Name)
	}
	record := []float64{times[0], times[len(times)-1]}
	if err := s.covered(record, len(times)); err != nil {
		return nil, err
	}
	var kept []int
	for i, at := range s.time.Values {
		if tolerance := s.tolerance(record); at >= s.first-tolerance && at <= s.through+tolerance {
			kept = append(kept, i)
		}
	}
	if kept == nil {
		return nil, dsl.Errorf("period", "no %s of the data falls in the period", s.time.Name)
	}
	if warmup = max(warmup, min(steps, kept[0])); warmup > 0 && !slices.IsSorted(s.time.Values) {
		return nil, dsl.Errorf("warmup", "a warm-up needs %s to rise", s.time.Name)
	}
	kept = append(plugins.Positions(kept[0])[max(kept[0]-warmup, 0):], kept...)
	if warmup >= len(kept) {
		return nil, dsl.Errorf("warmup", "a warm-up of %d steps leaves nothing of the %d that there are", warmup, len(kept))
	}
	return withWarmup(dataset, s.time.Dims[0], kept, warmup), nil
}
