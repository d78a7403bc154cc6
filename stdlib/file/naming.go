package file

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// column is a variable of a file under the names that the settings give it.
type column struct {
	*plugins.Variable
	// stored is its header in the file.
	stored *plugins.Variable
	// axes gives, for each of its dimensions, the stored one. Stored axes not listed have length 1.
	axes []int
}

func (r *reading) newName(name string) string {
	return cmp.Or(r.settings.Map("rename").Text(name), name)
}

// named applies `dims` and `rename` to a file's header.
func (r *reading) named(header *plugins.Dataset) ([]column, error) {
	declared := r.settings.Map("dims")
	isAxis := map[string]bool{}
	for _, name := range declared.Names() {
		for _, dim := range declared.Texts(name) {
			isAxis[r.newName(dim)] = true
		}
	}
	var columns []column
	storedAs := map[string]string{}
	for _, stored := range header.Variables {
		v := *stored
		c := column{&v, stored, plugins.Positions(len(v.Shape))}
		v.Name = r.newName(stored.Name)
		if other, taken := storedAs[v.Name]; taken {
			return nil, dsl.Errorf("rename", "%s and %s would both be named %s", other, stored.Name, v.Name)
		}
		storedAs[v.Name] = stored.Name
		bare := slices.Contains(v.Dims, "")
		switch dims := declared.Texts(stored.Name); {
		case declared.Has(stored.Name) && !bare && !slices.Equal(dims, v.Dims):
			return nil, &dsl.Error{Setting: "dims", Name: stored.Name, Message: fmt.Sprintf(
				"the file gives %s the dimensions [%s]. To change their names, use rename", stored.Name, dsl.Listing(v.Dims))}
		case declared.Has(stored.Name):
			if !c.fit(dims) {
				return nil, &dsl.Error{Setting: "dims", Name: stored.Name, Message: fmt.Sprintf(
					"%s has the shape %v, which does not fit the axes [%s]", stored.Name, stored.Shape, dsl.Listing(dims))}
			}
		case bare && isAxis[v.Name]:
			if !c.fit([]string{stored.Name}) {
				return nil, dsl.Errorf("dims", "the array %s is named after an axis, but its shape %v is not that of a coordinate. "+
					"Give the axis another name", stored.Name, stored.Shape)
			}
		case bare:
			c.fit(ownAxes(&v))
		}
		v.Dims = slices.Clone(v.Dims)
		for i, dim := range v.Dims {
			v.Dims[i] = r.newName(dim)
		}
		r.fileNames[stored.Name] = true
		for _, dim := range slices.Concat(stored.Dims, declared.Texts(stored.Name)) {
			r.fileDims[dim] = true
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// ownAxes names the axes of an array that nobody has named. They are its own, so nothing is matched by position.
func ownAxes(v *plugins.Variable) []string {
	var dims []string
	for i, length := range v.Shape {
		if v.Dims[i] != "" || length != 1 {
			dims = append(dims, cmp.Or(v.Dims[i], fmt.Sprint(v.Name, "_", len(dims))))
		}
	}
	return dims
}

// fit names the column's axes, dropping those of length 1 if there are too many.
func (c *column) fit(dims []string) bool {
	c.Dims, c.Shape, c.axes = dims, nil, nil
	spare := len(c.stored.Shape) - len(dims)
	for axis, length := range c.stored.Shape {
		if length == 1 && spare > 0 && c.stored.Dims[axis] == "" {
			spare--
			continue
		}
		c.Shape, c.axes = append(c.Shape, length), append(c.axes, axis)
	}
	return spare == 0
}

// chosen keeps the columns that `variables` names, and their coordinates.
func (r *reading) chosen(columns []column) []column {
	if !r.settings.Has("variables") {
		return columns
	}
	names := r.settings.Texts("variables")
	var dims []string
	for _, c := range columns {
		if slices.Contains(names, c.Name) {
			dims = append(dims, c.Dims...)
		}
	}
	return slices.DeleteFunc(columns, func(c column) bool {
		return !slices.Contains(names, c.Name) && !(c.IsCoordinate() && plugins.Subset(c.Dims, dims))
	})
}

// lengthsOf gives the length of each dimension, on which the columns must agree.
func lengthsOf(columns []column) (map[string]int, error) {
	lengths, owners := map[string]int{}, map[string]column{}
	for _, c := range columns {
		for i, dim := range c.Dims {
			if slices.Index(c.Dims, dim) != i {
				return nil, fmt.Errorf("%s would have the dimension %s twice", c.Name, dim)
			}
			if owner, ok := owners[dim]; ok && lengths[dim] != c.Shape[i] {
				return nil, fmt.Errorf("%s, of the shape %v, has %d entries along %s, but %s, of the shape %v, has %d. Check the order of the axes",
					c.Name, c.stored.Shape, c.Shape[i], dim, owner.Name, owner.stored.Shape, lengths[dim])
			}
			lengths[dim], owners[dim] = c.Shape[i], c
		}
	}
	return lengths, nil
}

// checkNames reports the names in the settings that no file has.
func (r *reading) checkNames(owner string) error {
	var stored, storedOrDims, variables, dims []string
	for _, name := range sortedKeys(r.fileNames) {
		stored, variables = append(stored, name), append(variables, r.newName(name))
	}
	storedOrDims = slices.Clone(stored)
	for _, dim := range sortedKeys(r.fileDims) {
		if dim != "" && !r.fileNames[dim] {
			storedOrDims = append(storedOrDims, dim)
		}
		if dim != "" {
			dims = append(dims, r.newName(dim))
		}
	}
	var problems []error
	check := func(setting, what string, names, valid []string) {
		for _, name := range names {
			switch renamed := r.newName(name); {
			case slices.Contains(valid, name):
			case r.skipped[name] != "":
				problems = append(problems, &dsl.Error{Setting: setting, Name: name,
					Message: fmt.Sprintf("%s in %s cannot be read: %s", name, owner, r.skipped[name])})
			case slices.Contains(valid, renamed) && setting != "rename" && setting != "dims":
				problems = append(problems, &dsl.Error{Setting: setting, Name: name,
					Message: fmt.Sprintf("%s has been renamed, so call it %s here", name, renamed)})
			default:
				problems = append(problems, dsl.NoSuch(setting, owner, what, name, valid))
			}
		}
	}
	check("dims", "array", r.settings.Map("dims").Names(), stored)
	check("rename", "variable or dimension", r.settings.Map("rename").Names(), storedOrDims)
	if problems == nil { // otherwise these would only echo a failed renaming
		check("units", "variable", r.settings.Map("units").Names(), variables)
		check("file_units", "variable", r.settings.Map("file_units").Names(), variables)
		check("variables", "variable", r.settings.Texts("variables"), variables)
		check("within", "dimension", r.settings.Map("within").Names(), dims)
	}
	return errors.Join(problems...)
}
