package plugins

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// EntryName names a port that reads one of the count entries of a variable, or of another entry, along a dimension: "cover[tile 1 of 3]".
func EntryName(name, dim string, index, count int) string {
	return fmt.Sprintf("%s[%s %d of %d]", name, dim, index+1, count)
}

// Entry finds the variable of a name or, for an EntryName, that part of one. Without the dimension, a variable is the same for
// every entry. It works on headers too. Where there is no such variable, it gives the name that is missing instead.
func (d *Dataset) Entry(name string) (v *Variable, missing string, err error) {
	if v = d.Variable(name); v != nil {
		return v, "", nil
	}
	open := strings.LastIndexByte(name, '[')
	words := strings.Fields(strings.TrimSuffix(name[open+1:], "]"))
	if open < 0 || len(words) != 4 {
		return nil, name, nil
	}
	if v, missing, err = d.Entry(name[:open]); v == nil {
		return nil, missing, err
	}
	dim := words[0]
	position, _ := strconv.Atoi(words[1])
	count, _ := strconv.Atoi(words[3])
	entry := *v
	if axis := slices.Index(v.Dims, dim); axis >= 0 {
		if length := v.Shape[axis]; length != count && length != UnknownLength {
			whole, _, _ := strings.Cut(name, "[")
			return nil, "", fmt.Errorf("%s has %d entries along %s, and the model is declared for %d", whole, length, dim, count)
		}
		if v.Values != nil {
			entry = *v.Take(dim, []int{position - 1})
		}
		entry.Dims, entry.Shape = slices.Concat(v.Dims[:axis], v.Dims[axis+1:]), slices.Concat(v.Shape[:axis], v.Shape[axis+1:])
	}
	entry.Name, entry.Coordinate = name, false
	return &entry, "", nil
}
