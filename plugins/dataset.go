package plugins

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/plugins/pages"
)

// DateUnits are the units of every variable that holds dates, which are in UTC.
const DateUnits = "seconds since 1970-01-01"

// MaxElements is the most values that one variable may hold.
const MaxElements = 1<<31 - 1

// UnknownLength stands in a description's Shape for a length that only running the stage can tell.
const UnknownLength = -1

// Variable is an array over named dimensions, in row-major order. One whose
// only dimension has its own name is that dimension's coordinate. Variables are
// shared between stages: never change one that another stage gave you.
type Variable struct {
	Name  string   `json:"name"`
	Dims  []string `json:"dims"`
	Shape []int    `json:"shape"`
	Units string   `json:"units,omitempty"`
	// IsText says that the variable holds Text, not Values.
	IsText bool `json:"text,omitempty"`
	// Coordinate marks a variable that locates others without being a dimension's own:
	// the x of a sampled point, or a selected single value.
	Coordinate bool `json:"coordinate,omitempty"`
	// Range is the least and greatest value of a numeric coordinate, where a description knows them.
	Range []float64 `json:"range,omitempty"`
	// Attrs is free metadata, such as long_name, calendar or crs.
	Attrs map[string]string `json:"attrs,omitempty"`

	// Values has NaN for a gap. It and Text are nil in a description.
	Values []float64 `json:"-"`
	Text   []string  `json:"-"`
}

// NewVariable makes a numeric variable. If values is nil, it allocates zeros.
func NewVariable(name string, dims []string, shape []int, values []float64) *Variable {
	v := &Variable{Name: name, Dims: dims, Shape: shape, Values: values}
	if values == nil {
		v.Values = pages.Zeros(v.Size())
	}
	return v
}

// NewCoordinate makes the coordinate of the dimension of that name.
func NewCoordinate(name string, values []float64) *Variable {
	return &Variable{Name: name, Dims: []string{name}, Shape: []int{len(values)}, Values: values}
}

// NewScalar makes a variable of one value and no dimensions.
func NewScalar(name string, value float64) *Variable {
	return &Variable{Name: name, Values: []float64{value}}
}

// Size is the number of values, or UnknownLength. It stops counting above MaxElements.
func (v *Variable) Size() int { return SizeOf(v.Shape) }

// SizeOf is the Size of a variable of that shape.
func SizeOf(shape []int) int {
	size := 1
	for _, length := range shape {
		if length < 0 {
			return UnknownLength
		}
		size = min(size*min(length, MaxElements+1), MaxElements+1)
	}
	return size
}

// IsDimension reports whether v is the coordinate of the dimension of its name.
func (v *Variable) IsDimension() bool { return len(v.Dims) == 1 && v.Dims[0] == v.Name }

// IsCoordinate reports whether v locates other variables.
func (v *Variable) IsCoordinate() bool { return v.Coordinate || v.IsDimension() }

// IsDate reports whether v holds dates.
func (v *Variable) IsDate() bool { return v.Units == DateUnits }

// Label is the value at a flat index, as a message or a table shows it.
func (v *Variable) Label(index int) string {
	switch {
	case v.IsText:
		return v.Text[index]
	case v.IsDate():
		return FormatDate(v.Values[index])
	}
	return fmt.Sprint(v.Values[index])
}

// FormatDate writes a value in DateUnits as an ISO date, with the time of day unless it is midnight.
func FormatDate(seconds float64) string {
	if seconds != seconds {
		return "NaN"
	}
	text := time.UnixMicro(int64(seconds * 1e6)).UTC().Format("2006-01-02T15:04:05.999999")
	return strings.TrimSuffix(text, "T00:00:00")
}

// Header is v without its values, but with their range if it is a coordinate.
func (v *Variable) Header() *Variable {
	header := *v
	header.Values, header.Text = nil, nil
	if v.IsCoordinate() && len(v.Values) > 0 {
		header.Range = nil
		low, high := v.Values[0], v.Values[0]
		for _, value := range v.Values { // slices.Min and slices.Max take five times as long
			if value > high {
				high = value
			} else if !(value >= low) && low == low {
				low = value
			}
		}
		if high-low <= 1e308 {
			header.Range = []float64{low, high}
		}
	}
	return &header
}

// Dataset is a set of variables that agree on the length of each dimension.
type Dataset struct {
	Variables []*Variable `json:"variables"`
}

// NewDataset gathers variables.
func NewDataset(variables ...*Variable) *Dataset { return &Dataset{variables} }

// Variable finds a variable by name, or gives nil.
func (d *Dataset) Variable(name string) *Variable {
	if d != nil {
		for _, v := range d.Variables {
			if v.Name == name {
				return v
			}
		}
	}
	return nil
}

// Set adds a variable, or replaces the one of the same name.
func (d *Dataset) Set(v *Variable) {
	if i := slices.IndexFunc(d.Variables, func(old *Variable) bool { return old.Name == v.Name }); i >= 0 {
		d.Variables[i] = v
		return
	}
	d.Variables = append(d.Variables, v)
}

// Names lists the variables, coordinates included.
func (d *Dataset) Names() []string {
	if d == nil {
		return nil
	}
	names := make([]string, len(d.Variables))
	for i, v := range d.Variables {
		names[i] = v.Name
	}
	return names
}

// Dims lists the dimensions of some variables with their lengths, in order of first use.
func Dims(variables ...*Variable) (dims []string, shape []int) {
	for _, v := range variables {
		for i, dim := range v.Dims {
			if !slices.Contains(dims, dim) {
				dims, shape = append(dims, dim), append(shape, v.Shape[i])
			}
		}
	}
	return dims, shape
}

// Coordinates are the variables that locate the points of the given dimensions.
func (d *Dataset) Coordinates(dims []string) []*Variable {
	var found []*Variable
	for _, v := range d.Variables {
		if v.IsCoordinate() && Subset(v.Dims, dims) {
			found = append(found, v)
		}
	}
	return found
}

// Subset reports whether every name in part is in whole.
func Subset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(name string) bool { return !slices.Contains(whole, name) })
}

// Only is one variable, first in the result, with its coordinates. The variable must exist.
func (d *Dataset) Only(name string) *Dataset {
	v := d.Variable(name)
	only := NewDataset(v)
	for _, coordinate := range d.Coordinates(v.Dims) {
		only.Set(coordinate)
	}
	return only
}

// Header is the dataset as a description: the headers of its variables.
func (d *Dataset) Header() *Dataset {
	if d == nil {
		return nil
	}
	header := NewDataset()
	for _, v := range d.Variables {
		header.Variables = append(header.Variables, v.Header())
	}
	return header
}

// Place names a point of some dimensions for a message: "x = 0.5, time = 2001-03-01".
func (d *Dataset) Place(dims []string, shape []int, index int) string {
	parts := make([]string, len(dims))
	for i := len(dims) - 1; i >= 0; i-- {
		at := index % shape[i]
		index /= shape[i]
		if coordinate := d.Variable(dims[i]); coordinate != nil && coordinate.IsDimension() {
			parts[i] = dims[i] + " = " + coordinate.Label(at)
		} else {
			parts[i] = fmt.Sprintf("%s[%d]", dims[i], at)
		}
	}
	return strings.Join(parts, ", ")
}

// Validate checks that names are unique, that dimensions agree and that values fill their shapes.
func (d *Dataset) Validate() error {
	names, lengths := map[string]bool{}, map[string]int{}
	for _, v := range d.Variables {
		held := len(v.Values)
		if v.IsText {
			held = len(v.Text)
		}
		switch {
		case v.Name == "" || names[v.Name]:
			return fmt.Errorf("the variable name %q is empty or repeated", v.Name)
		case len(v.Dims) != len(v.Shape):
			return fmt.Errorf("%s has the dimensions %v but the shape %v", v.Name, v.Dims, v.Shape)
		case v.Size() > MaxElements:
			return fmt.Errorf("%s has the shape %v, over the limit of %d values", v.Name, v.Shape, MaxElements)
		case v.Size() != held:
			return fmt.Errorf("%s has the shape %v but %d values", v.Name, v.Shape, held)
		}
		names[v.Name] = true
		for i, dim := range v.Dims {
			if slices.Index(v.Dims, dim) != i {
				return fmt.Errorf("%s has the dimension %s twice", v.Name, dim)
			}
			if length, ok := lengths[dim]; ok && length != v.Shape[i] {
				return fmt.Errorf("%s has %d entries along %s, where another variable has %d", v.Name, v.Shape[i], dim, length)
			}
			lengths[dim] = v.Shape[i]
		}
	}
	return nil
}
