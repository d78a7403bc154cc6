package plot

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/units"
	"github.com/thalweg/thalweg/plugins"
)

// maxPanels is the most small multiples in a figure.
const maxPanels = 16

// choose applies `select` to each layer that has the dimension.
func (in *inputs) choose(layers []layer) error {
	for _, dim := range in.Map("select").Names() {
		wanted, isList := in.Map("select").Value(dim).([]any)
		if !isList {
			wanted = []any{in.Map("select").Value(dim)}
		} else if len(wanted) == 0 {
			return dsl.Errorf("select", "the list for %s is empty", dim)
		}
		var dims []string
		var first *plugins.Variable
		for i, l := range layers {
			if dims = append(dims, l.values().Dims...); !l.has(dim) {
				continue
			}
			if first == nil {
				first = l.coordinate(dim)
			}
			coordinate, err := l.coordinate(dim).In(first.Units)
			if err != nil {
				return dsl.Errorf("select", "%v", err)
			}
			positions := make([]int, len(wanted))
			for j, value := range wanted {
				if positions[j], err = in.find(l, coordinate, value); err != nil {
					return err
				}
			}
			layers[i] = in.take(l, dim, positions)
		}
		if first == nil {
			return dsl.NoSuch("select", "the data", "dimension", dim, slices.Compact(slices.Sorted(slices.Values(dims))))
		}
	}
	return nil
}

// find gives the position of the entry that a value stands for. A plan checks what a header lets it.
func (in *inputs) find(l layer, coordinate *plugins.Variable, value any) (position int, err error) {
	dim := coordinate.Name
	number, isNumber := value.(float64)
	text, isText := value.(string)
	switch {
	case coordinate.IsText && isText:
		if position = slices.Index(coordinate.Text, text); position < 0 && !in.planning {
			return 0, dsl.NoSuch("select", l.ref.String(), dim, text, coordinate.Text)
		}
		return position, nil
	case coordinate.IsText:
		return 0, dsl.Errorf("select", "%s holds text, so write its values in quotes", dim)
	case coordinate.IsDate() && isText:
		if number, err = units.ParseDate(text); err != nil {
			return 0, &dsl.Error{Setting: "select", Name: text, Message: err.Error()}
		}
	case coordinate.IsDate():
		return 0, dsl.Errorf("select", `%s holds dates, so write its values as dates, such as "2001-03-01"`, dim)
	case !isNumber:
		return 0, dsl.Errorf("select", "%s holds numbers, so write its values as numbers", dim)
	}
	ends, length := coordinate.Header().Range, coordinate.Size()
	if l.Variable(dim) == nil && length > 0 {
		ends = []float64{0, float64(length - 1)}
	}
	if ends != nil && length > 0 {
		// Cells reach half a step beyond their middles.
		if slack := (ends[1]-ends[0])/float64(max(length-1, 1))*0.5001 + 1e-12*math.Abs(ends[1]); number < ends[0]-slack || number > ends[1]+slack {
			return 0, dsl.Errorf("select", "%s runs from %s to %s in %s, so it has no entry near %v", dim, spell(coordinate, ends[0]), spell(coordinate, ends[1]), l.ref, value)
		}
	}
	for i, at := range coordinate.Values {
		if math.Abs(at-number) < math.Abs(coordinate.Values[position]-number) {
			position = i
		}
	}
	return position, nil
}

// take keeps some positions of a dimension, and what they were called.
func (in *inputs) take(l layer, dim string, positions []int) layer {
	whole := plugins.NewDataset(slices.Clone(l.Variables)...)
	if whole.Variable(dim) == nil {
		whole.Set(l.coordinate(dim))
	}
	if !in.planning {
		return l.with(whole.Take(dim, positions))
	}
	whole = whole.Header()
	for _, v := range whole.Variables {
		if axis := slices.Index(v.Dims, dim); axis >= 0 {
			v.Shape = slices.Clone(v.Shape)
			v.Shape[axis] = len(positions)
		}
	}
	return l.with(whole)
}

// spare finds the one dimension, if any, that the layers have besides those which
// the axes use, and gives its coordinate in the first layer that has it.
func spare(layers []layer, used func(layer) []string, most int) (*plugins.Variable, error) {
	var found *plugins.Variable
	for _, l := range layers {
		for _, dim := range l.values().Dims {
			switch {
			case slices.Contains(used(l), dim) || found != nil && found.Name == dim:
			case found != nil:
				return nil, dsl.Errorf(l.setting, "%s has a dimension too many: besides its axes the plot can show %s or %s, not both. Pick from one, as in %s",
					l.ref, found.Name, dim, example(l.coordinate(dim), false))
			default:
				found = l.coordinate(dim)
			}
		}
	}
	if found != nil && found.Size() > most {
		return nil, dsl.Errorf(layers[0].setting, "%s has %d entries, and the plot has room for %d. Pick one or a few, as in %s", found.Name, found.Size(), most, example(found, true))
	}
	return found, nil
}

// example is a `select` that would be valid for a coordinate.
func example(coordinate *plugins.Variable, several bool) string {
	ends := coordinate.Header().Range
	if ends == nil {
		ends = []float64{0, 1}
	}
	first, last := spell(coordinate, ends[0]), spell(coordinate, ends[1])
	if coordinate.IsText {
		first, last = `"NAME"`, `"OTHER"`
	} else if coordinate.IsDate() {
		first, last = `"`+first+`"`, `"`+last+`"`
	}
	if several {
		first = "[" + first + ", " + last + "]"
	}
	return "select = { " + coordinate.Name + " = " + first + " }"
}

// facets cuts the layers at each entry of a coordinate, or leaves them whole if it is nil.
// A layer without that dimension is in every facet, and one without an entry is absent from its facet.
func (in *inputs) facets(layers []layer, coordinate *plugins.Variable) ([][]layer, error) {
	if coordinate == nil {
		return [][]layer{layers}, nil
	}
	facets := make([][]layer, coordinate.Size())
	for _, l := range layers {
		if !l.has(coordinate.Name) {
			for i := range facets {
				facets[i] = append(facets[i], l)
			}
			continue
		}
		own, err := l.coordinate(coordinate.Name).In(coordinate.Units)
		if err != nil {
			return nil, err
		}
		positions, err := own.Locate(coordinate)
		if err != nil {
			return nil, err
		}
		if slices.Max(positions) == plugins.Gap {
			return nil, dsl.Errorf(l.setting, "%s has no value of %s in common with the other variables", l.ref, coordinate.Name)
		}
		for i, position := range positions {
			if position != plugins.Gap {
				facets[i] = append(facets[i], in.take(l, coordinate.Name, []int{position}).squeezed())
			}
		}
	}
	return facets, nil
}
