package plugins

import (
	"slices"
	"strings"
)

// Renamed is v with a function applied to its name and to its dimensions.
func (v *Variable) Renamed(rename func(string) string) *Variable {
	moved := *v
	moved.Name, moved.Dims = rename(v.Name), slices.Clone(v.Dims)
	for i, dim := range v.Dims {
		moved.Dims[i] = rename(dim)
	}
	return &moved
}

// Nest adds the variables of another dataset under a prefix, as when one model saves others inside it.
func (d *Dataset) Nest(prefix string, inner *Dataset) {
	for _, v := range inner.Variables {
		d.Variables = append(d.Variables, v.Renamed(func(name string) string { return prefix + name }))
	}
}

// Nested gives back what Nest added under a prefix.
func (d *Dataset) Nested(prefix string) *Dataset {
	inner := NewDataset()
	for _, v := range d.Variables {
		if strings.HasPrefix(v.Name, prefix) {
			inner.Variables = append(inner.Variables, v.Renamed(func(name string) string { return strings.TrimPrefix(name, prefix) }))
		}
	}
	return inner
}
