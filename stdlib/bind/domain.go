package bind

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// DateAxis is the name of the dimension that stands for t in a dataset of dates.
const DateAxis = "time"

// originAttr is the attribute that tells on which domain a variable was made.
const originAttr = "thalweg_domain"

// Domain is the problem's domain, with the units that the problem gives its coordinates.
func Domain(p *dsl.Problem) *dsl.Domain {
	own := p.Domain
	domain := &dsl.Domain{Address: own.Address, Space: own.Space, Time: own.Time, Shape: own.Shape, Epoch: own.Epoch, Units: map[string]string{}}
	maps.Copy(domain.Units, p.Domain.Units)
	for _, name := range domain.Coordinates() {
		if unit := p.Units[name]; unit != "" {
			domain.Units[name] = unit
		}
	}
	return domain
}

func fingerprint(domain *dsl.Domain) string {
	text, _ := json.Marshal(domain) // a domain holds only finite numbers and text
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// Mark records that a stage made v on the domain, if any, so that its other problems may use v without naming its units.
func Mark(v *plugins.Variable, domain *dsl.Domain) {
	if domain == nil || v.Units == "" {
		return
	}
	attrs := map[string]string{}
	maps.Copy(attrs, v.Attrs)
	attrs[originAttr] = fingerprint(domain)
	v.Attrs = attrs
}

// mapped is v, or its header, with a rising function applied to its values.
func mapped(v *plugins.Variable, unit string, f func(float64) float64) *plugins.Variable {
	out := *v
	out.Units, out.Values, out.Range = unit, slices.Clone(v.Values), slices.Clone(v.Range)
	for _, values := range [][]float64{out.Values, out.Range} {
		for i, value := range values {
			values[i] = f(value)
		}
	}
	return &out
}

// Elapsed is a variable of dates, or its header, as values of the domain's t.
func Elapsed(domain *dsl.Domain, dates *plugins.Variable) (*plugins.Variable, error) {
	if domain.Epoch == nil {
		return nil, fmt.Errorf(`%s holds dates, but the time of %s is in numbers. Write it as dates too, such as time = ["2020-01-01", "2020-12-31"]`, dates.Name, domain.Address)
	}
	unit := domain.Units[dsl.TimeAxis]
	seconds, _, err := units.Conversion(unit, "s")
	return mapped(dates, unit, func(date float64) float64 { return (date - *domain.Epoch) / seconds }), err
}

// Date is the date, in plugins.DateUnits, at a value of t in a domain that has dates.
func Date(domain *dsl.Domain) func(t float64) float64 {
	seconds, _, _ := units.Conversion(domain.Units[dsl.TimeAxis], "s") // the domain has checked it
	return func(t float64) float64 { return *domain.Epoch + math.Round(t*seconds*1e6)/1e6 }
}

// When names a time for a message, as a date if the domain has dates.
func When(domain *dsl.Domain, t float64) string {
	if domain.Epoch == nil {
		return fmt.Sprintf("t = %.6g", t)
	}
	return fmt.Sprintf("t = %.6g (%s)", t, plugins.FormatDate(math.Round(Date(domain)(t))))
}

// Where names a point, which has a value for each of the domain's first axes.
func Where(domain *dsl.Domain, point ...float64) string {
	var parts []string
	for i, axis := range domain.Axes()[:len(point)] {
		if axis.Name == dsl.TimeAxis {
			parts = append(parts, When(domain, point[i]))
		} else {
			parts = append(parts, fmt.Sprintf("%s = %.8g", axis.Name, point[i]))
		}
	}
	return dsl.Listing(parts)
}

// WithDates moves a dataset, or its header, from the dimension t to one of dates, if the domain has them. t stays as a coordinate along it.
func WithDates(domain *dsl.Domain, dataset *plugins.Dataset) *plugins.Dataset {
	if domain == nil || domain.Epoch == nil {
		return dataset
	}
	dated := plugins.NewDataset()
	for _, v := range dataset.Variables {
		moved := *v
		if at := slices.Index(v.Dims, dsl.TimeAxis); at >= 0 {
			moved.Dims = slices.Clone(v.Dims)
			moved.Dims[at] = DateAxis
		}
		if v.Name == dsl.TimeAxis {
			dates := mapped(&moved, plugins.DateUnits, Date(domain))
			dates.Name, moved.Coordinate = DateAxis, true
			dated.Set(dates)
		}
		dated.Set(&moved)
	}
	return dated
}

// Time finds the variable of a dataset that tells the domain's t, and gives it under that name as numbers. It is nil if there is none.
func Time(domain *dsl.Domain, dataset *plugins.Dataset) (*plugins.Variable, error) {
	candidates := []*plugins.Variable{dataset.Variable(dsl.TimeAxis), dataset.Variable(DateAxis)}
	for _, v := range dataset.Variables {
		if v.IsDimension() && v.IsDate() {
			candidates = append(candidates, v)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(v *plugins.Variable) bool { return v == nil || v.IsText })
	if len(candidates) == 0 { // a table that lies over its rows may still have one column of dates
		if candidates = slices.DeleteFunc(slices.Clone(dataset.Variables), func(v *plugins.Variable) bool { return !v.IsDate() }); len(candidates) != 1 {
			return nil, nil
		}
	}
	found := candidates[0]
	// Dates come first, since a t beside them may count from another day.
	if at := slices.IndexFunc(candidates, (*plugins.Variable).IsDate); at >= 0 && domain.Epoch != nil {
		found = candidates[at]
	}
	var err error
	if found.IsDate() {
		if found, err = Elapsed(domain, found); err != nil {
			return nil, err
		}
	}
	t := *found
	t.Name = dsl.TimeAxis
	return &t, nil
}
