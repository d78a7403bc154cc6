package dsl

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/units"
)

var domainSchema = &Schema{Kind: "domain", Doc: "A box in space, a span of time, or both.", Attributes: []Attribute{
	{Name: "space", Type: MapOf(ListOf(Number)), Ordered: true, Doc: "The range of each coordinate, as `{ x = [0, 1] }`. Vectors follow this order. With a `shape`, by default x, y and z around it."},
	{Name: "time", Type: ListOf(Any), Doc: "The range of the coordinate `t`: two numbers, or two dates, from the first of which `t` then counts in its unit."},
	{Name: "shape", Type: Region, Doc: "The part of the box that counts, such as `difference(box([0, 0], [2, 1]), disc([0.5, 0.5], 0.1, \"pier\"))`, `mesh(\"part.msh\")` or `cloud(data.points)`."},
	{Name: "periodic", Type: ListOf(String), Doc: "The coordinates that wrap around."},
	{Name: "units", Type: MapOf(String), Doc: "The units of coordinates. Data in other units is converted to them."},
}}

// Declarations are the schemas of the blocks that the language itself defines.
func Declarations() []*Schema {
	return []*Schema{domainSchema, problemSchema, checkSchema, resourcesSchema}
}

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
		bounds, err := domain.readTime(Get[[]any](settings, "time"), settings.Map("units").Text(TimeAxis))
		domain.Time, errs = new(axis("time", TimeAxis, bounds)), append(errs, err)
	}
	if shape := Get[*Shape](settings, "shape"); shape != nil {
		for j := 0; !settings.Has("space") && j < min(3, shape.Dimensions()); j++ {
			domain.Space = append(domain.Space, axis("shape", "xyz"[j:j+1], []float64{-shape.furthest(j, -1), shape.furthest(j, 1)}))
		}
		errs = append(errs, domain.setShape(shape, settings.Map("units")))
	}
	if len(domain.Axes()) == 0 && len(errs) == 0 {
		errs = append(errs, Errorf("", "the domain needs space, time or both"))
	}
	for _, name := range periodic {
		if !slices.Contains(domain.Coordinates(), name) {
			errs = append(errs, NoSuch("periodic", "the domain", "coordinate", name, domain.Coordinates()))
		}
	}
	var err error
	domain.Units, err = textsByName(settings, "units", "the domain", "coordinate", domain.Coordinates())
	return domain, errors.Join(append(errs, err)...)
}

// readTime gives the range of t, and sets the epoch if it is written as dates.
func (d *Domain) readTime(ends []any, unit string) (bounds []float64, err error) {
	for _, end := range ends {
		number, isNumber := end.(float64)
		text, isDate := end.(string)
		if _, firstIsDate := ends[0].(string); isDate != firstIsDate || !isDate && !isNumber {
			return []float64{0, 1}, Errorf("time", "time is two numbers or two dates")
		}
		if isDate {
			if number, err = d.sinceEpoch(text, unit); err != nil {
				return []float64{0, 1}, err
			}
		}
		bounds = append(bounds, number)
	}
	return bounds, nil
}

func (d *Domain) sinceEpoch(date, unit string) (float64, error) {
	seconds, err := units.ParseDate(date)
	if err != nil {
		return 0, &Error{"time", date, err.Error()}
	}
	perUnit, _, err := units.Conversion(unit, "s")
	if err != nil || unit == "" {
		return 0, Errorf("time", `with dates, t needs a unit of time to count in: add units = { t = "d" }, say`)
	}
	d.Epoch = cmp.Or(d.Epoch, &seconds)
	return (seconds - *d.Epoch) / perUnit, nil
}

func (d *Domain) setShape(shape *Shape, named *Settings) error {
	if shape.Dimensions() != len(d.Space) {
		return Errorf("shape", "the shape has %d dimensions, and space has %d", shape.Dimensions(), len(d.Space))
	}
	for _, outline := range shape.outlines() {
		for j, given := range outline.Units {
			wanted := named.Text(d.Space[j].Name)
			if factor, _, err := units.Conversion(given, wanted); given != "" && wanted != "" && (err != nil || factor != 1) {
				return Errorf("shape", "the cloud has %s in %s, and the domain in %s: convert it with units in its data block", d.Space[j].Name, given, wanted)
			}
		}
	}
	d.Shape = shape
	within, point := d.withinTape(), make([]float64, len(d.Space))
	next := Spread(d.Space, point)
	for range 16 * surveyPoints {
		if next(point); within.Eval(point...)[0] != 0 {
			return nil
		}
	}
	d.Shape = nil
	return Errorf("shape", "the shape covers none of the box that space gives, or too little to find")
}

// textsByName reads a map of strings whose keys must be among the valid names.
func textsByName(settings *Settings, setting, owner, what string, valid []string) (map[string]string, error) {
	var errs []error
	given, table := settings.Map(setting), map[string]string{}
	for _, name := range given.Names() {
		if table[name] = given.Text(name); !slices.Contains(valid, name) {
			errs = append(errs, NoSuch(setting, owner, what, name, valid))
		}
	}
	return table, errors.Join(errs...)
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
	space, named, periodic := map[string]any{}, map[string]any{}, []any{}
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
		named[name] = unit
	}
	attributes["space"], attributes["units"], attributes["periodic"] = space, named, periodic
	if d.Epoch != nil {
		perUnit, _, _ := units.Conversion(d.Units[TimeAxis], "s")
		date := func(t float64) any {
			return time.UnixMilli(int64(math.Round(1e3 * (*d.Epoch + t*perUnit)))).UTC().Format(time.RFC3339Nano)
		}
		attributes["time"] = []any{date(d.Time.Low), date(d.Time.High)}
	}
	values := fromResult(attributes).AsValueMap()
	if values["shape"] = cty.NullVal(capsule); d.Shape != nil {
		values["shape"] = wrap(d.Shape)
	}
	return cty.ObjectVal(values)
}
