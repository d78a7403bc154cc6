// Package msh reads a Gmsh mesh as a table of nodes and a table of elements.
package msh

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/gmsh"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/formats"
)

// Is reports whether the source starts as a mesh does.
func Is(source *formats.Source) bool { return gmsh.Is(source.Opening()) }

// Parse reads the whole file.
func Parse(source *formats.Source) (*formats.Catalog, error) {
	if source.Size > gmsh.MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB for a mesh", gmsh.MaxBytes>>20)
	}
	data, err := source.Bytes(0, source.Size)
	if err != nil {
		return nil, err
	}
	mesh, err := gmsh.Parse(data)
	if err != nil {
		return nil, err
	}
	catalog := &formats.Catalog{}
	for _, v := range append(nodes(mesh), elements(mesh)...) {
		err = errors.Join(err, catalog.AddLoaded(v))
	}
	return catalog, err
}

func nodes(mesh *gmsh.Mesh) (variables []*plugins.Variable) {
	for j, name := range []string{"x", "y", "z"} {
		v := plugins.NewVariable(name, []string{"node"}, []int{len(mesh.Nodes)}, nil)
		for i, node := range mesh.Nodes {
			v.Values[i] = node[j]
		}
		v.Coordinate, variables = true, append(variables, v)
	}
	return variables
}

func elements(mesh *gmsh.Mesh) []*plugins.Variable {
	count, width := len(mesh.Elements), 0
	for _, e := range mesh.Elements {
		width = max(width, len(e.Nodes))
	}
	texts := func(name string) *plugins.Variable {
		return &plugins.Variable{Name: name, Dims: []string{"element"}, Shape: []int{count}, IsText: true, Text: make([]string, count)}
	}
	kinds, groups, dimensions := texts("kind"), texts("group"), plugins.NewVariable("dimension", []string{"element"}, []int{count}, nil)
	connectivity := plugins.NewVariable("connectivity", []string{"element", "vertex"}, []int{count, width}, slices.Repeat([]float64{math.NaN()}, count*width))
	for i, e := range mesh.Elements {
		kinds.Text[i], groups.Text[i], dimensions.Values[i] = e.Name, strings.Join(e.Groups, ","), float64(e.Dimensions)
		for k, node := range e.Nodes {
			connectivity.Values[i*width+k] = float64(node)
		}
	}
	return []*plugins.Variable{connectivity, kinds, dimensions, groups}
}
