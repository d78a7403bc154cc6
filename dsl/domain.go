package dsl

import (
	"errors"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

var domainSchema = &Schema{Kind: "domain", Doc: "A box in space, a span of time, or both.", Attributes: []Attribute{
	{Name: "space", Type: MapOf(ListOf(Number)), Ordered: true, Doc: "The range of each coordinate, as `{ x = [0, 1] }`. Vectors follow this order."},
	{Name: "time", Type: ListOf(Number), Doc: "The range of the coordinate `t`."},
	{Name: "periodic", Type: ListOf(String), Doc: "The coordinates that wrap around."},
	{Name: "units", Type: MapOf(String), Doc: "The units of coordinates. Data in other units is converted to them."},
}}

// Declarations are the schemas of the blocks that the language itself defines.
func Declarations() []*Schema { return []*Schema{domainSchema, problemSchema, checkSchema} }

func (s scope) domain(block *hclsyntax.Block, address string) cty.Value {
	settings, complete := s.decode(block, domainSchema)
	if !complete {
		return cty.DynamicVal
	}
	domain, err := newDomain(settings)
	domain.Address = address
	if err != nil {
		s.report((&Instance{Address: address, block: block}).Locate(err))
	}
	if len(domain.Axes()) == 0 {
		return cty.DynamicVal
	}
	return wrap(domain)
}

// newDomain gives a usable domain even beside an error, so that the equations on it are still checked.
func newDomain(settings *Settings) (*Domain, error) {
	var errs []error
	periodic, space := settings.Texts("periodic"), settings.Map("space")
	axis := func(setting, name string, bounds []float64) Axis {
		if len(bounds) != 2 || bounds[0] >= bounds[1] || math.IsInf(bounds[1]-bounds[0], 0) {
			errs = append(errs, &Error{setting, name, name + " needs a range [low, high] with low below high"})
			bounds = []float64{0, 1}
		}
		return Axis{name, bounds[0], bounds[1], slices.Contains(periodic, name)}
	}
	domain := &Domain{}
	for _, name := range space.Names() {
		if name == TimeAxis {
			errs = append(errs, &Error{"space", name, "t is time: write time = [low, high]"})
		} else if err := usableName("space", name); err != nil {
			errs = append(errs, err)
		} else {
			domain.Space = append(domain.Space, axis("space", name, List[float64](space, name)))
		}
	}
	if settings.Has("time") {
		domain.Time = new(axis("time", TimeAxis, List[float64](settings, "time")))
	}
	if len(domain.Axes()) == 0 && errs == nil {
		errs = append(errs, Errorf("", "a domain needs space, time or both"))
	}
	for _, name := range periodic {
		if !slices.Contains(domain.Coordinates(), name) {
			errs = append(errs, NoSuch("periodic", "the domain", "coordinate", name, domain.Coordinates()))
		}
	}
	var err error
	domain.Units, err = unitsOf(settings, "the domain", "coordinate", domain.Coordinates())
	return domain, errors.Join(append(errs, err)...)
}

func unitsOf(settings *Settings, owner, what string, valid []string) (map[string]string, error) {
	var errs []error
	given, units := settings.Map("units"), map[string]string{}
	for _, name := range given.Names() {
		if units[name] = given.Text(name); !slices.Contains(valid, name) {
			errs = append(errs, NoSuch("units", owner, what, name, valid))
		}
	}
	return units, errors.Join(errs...)
}

func usableName(setting, name string) error {
	if isReserved(name) {
		return &Error{setting, name, name + " is a word of the language, so it cannot name anything else"}
	}
	if !hclsyntax.ValidIdentifier(name) {
		return &Error{setting, name, `"` + name + `" cannot be used in equations: a name starts with a letter and has only letters, digits and underscores`}
	}
	return nil
}

func (d *Domain) attributes() cty.Value {
	bounds := func(axis Axis) any { return []any{axis.Low, axis.High} }
	space, units, periodic := map[string]any{}, map[string]any{}, []any{}
	attributes := map[string]any{"time": nil}
	for _, axis := range d.Axes() {
		if axis.Name == TimeAxis {
			attributes["time"] = bounds(axis)
		} else {
			space[axis.Name] = bounds(axis)
		}
		if axis.Periodic {
			periodic = append(periodic, axis.Name)
		}
	}
	for name, unit := range d.Units {
		units[name] = unit
	}
	attributes["space"], attributes["units"], attributes["periodic"] = space, units, periodic
	return fromResult(attributes)
}
