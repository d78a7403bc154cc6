// Package nested keeps several datasets in one, each under a prefix of its variables and dimensions.
package nested

import (
	"slices"
	"strings"

	"github.com/thalweg/thalweg/plugins"
)

// renamed is the variables that rename keeps, under the names and dimensions that it gives.
func renamed(dataset *plugins.Dataset, rename func(string) (string, bool)) (variables []*plugins.Variable) {
	for _, v := range dataset.Variables {
		moved, keep := *v, false
		moved.Dims = slices.Clone(v.Dims)
		for i, dim := range v.Dims {
			moved.Dims[i], _ = rename(dim)
		}
		if moved.Name, keep = rename(v.Name); keep {
			variables = append(variables, &moved)
		}
	}
	return variables
}

// Pack adds a dataset to the whole.
func Pack(whole, dataset *plugins.Dataset, prefix string) {
	whole.Variables = append(whole.Variables, renamed(dataset, func(name string) (string, bool) { return prefix + name, true })...)
}

// Unpack gives the dataset that was packed under a prefix.
func Unpack(whole *plugins.Dataset, prefix string) *plugins.Dataset {
	return plugins.NewDataset(renamed(whole, func(name string) (string, bool) { return strings.CutPrefix(name, prefix) })...)
}
