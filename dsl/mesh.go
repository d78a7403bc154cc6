package dsl

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/gmsh"
)

// mesh is mesh(PATH, ZONE...). Like file, it reads while the spec is evaluated, so that plan can check the names of faces.
func (s scope) mesh(args []cty.Value, at hcl.Range) cty.Value {
	texts := make([]string, len(args))
	for i, arg := range args {
		var ok bool
		if texts[i], ok = asText(arg); !ok {
			return s.fail(at, "Invalid shape", `Write mesh("FILE.msh"), or mesh("FILE.msh", "ZONE", ...) for some of its physical groups; %s is neither a path nor a name.`, describe(arg))
		}
	}
	if !filepath.IsAbs(texts[0]) {
		texts[0] = filepath.Join(s.dir, texts[0])
	}
	key := fmt.Sprintf("%q", texts)
	if s.spec.meshes[key] == nil {
		shape, err := s.spec.readMesh(texts[0], texts[1:])
		if err != nil {
			return s.fail(at, "Cannot use the mesh", "%s: %s.", texts[0], err)
		}
		s.spec.meshes[key] = shape
	}
	return wrap(s.spec.meshes[key])
}

func (s *Spec) readMesh(path string, zones []string) (*Shape, error) {
	if _, read := s.texts[path]; !read {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, errors.New("there is no such file")
		} else if info.Size() > gmsh.MaxBytes {
			return nil, fmt.Errorf("the file is over the limit of %d MiB for a mesh", gmsh.MaxBytes>>20)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		s.texts[path] = string(data)
	}
	mesh, err := gmsh.Parse([]byte(s.texts[path]))
	if err != nil {
		return nil, err
	}
	return meshShape(mesh, zones)
}

// cellsOf gives the elements of the highest dimension: those in any of the zones, or else all.
func cellsOf(mesh *gmsh.Mesh, zones []string) (cells []gmsh.Element, err error) {
	dimensions, named := mesh.Dimensions(), map[string]bool{}
	if dimensions < 2 {
		return nil, errors.New("it has no surfaces or volumes. Where a model has physical groups, Gmsh saves only those: put the surface or volume in one too")
	}
	for _, e := range mesh.Elements {
		wanted := len(zones) == 0
		for _, group := range e.Groups {
			if wanted = wanted || slices.Contains(zones, group); e.Dimensions == dimensions {
				named[group] = true
			}
		}
		if wanted && e.Dimensions == dimensions {
			cells = append(cells, e)
		}
	}
	for _, zone := range zones {
		if !named[zone] {
			return nil, fmt.Errorf("it has no zone %q: its physical groups of %d dimensions are %q", zone, dimensions, sortedKeys(named))
		}
	}
	return cells, nil
}

func meshShape(mesh *gmsh.Mesh, zones []string) (*Shape, error) {
	cells, err := cellsOf(mesh, zones)
	if err != nil {
		return nil, err
	}
	dimensions, around := mesh.Dimensions(), &tree{}
	for _, cell := range cells {
		for _, node := range cell.Nodes {
			around.enclose(mesh.Nodes[node][:])
		}
	}
	if dimensions == 2 && around.high[2]-around.low[2] > 1e-6*floats.Distance(around.low, around.high, 2) {
		return nil, errors.New("it has only surfaces, and they do not lie at one z. Mesh the volume and put it in a physical group, or turn a flat model into the plane of x and y")
	}
	shape, vertices := &Shape{Kind: "mesh", Outline: &Outline{}}, map[int]int{}
	for _, facet := range mesh.Boundary(cells) {
		var piece Piece
		for _, node := range facet.Nodes {
			if _, ok := vertices[node]; !ok {
				vertices[node], shape.Points = len(shape.Points), append(shape.Points, slices.Clone(mesh.Nodes[node][:dimensions]))
			}
			piece.Vertices = append(piece.Vertices, vertices[node])
		}
		piece.Normal = facetNormal(shape.corners(piece))
		if !normalise(piece.Normal) { // the collapsed side of an element
			continue
		}
		if len(shape.Outline.Pieces) == maxPieces {
			return nil, fmt.Errorf("its boundary has more than the limit of %d edges or triangles. Only the boundary is used, so a coarser mesh loses little", maxPieces)
		}
		piece.Face = shape.Outline.face(append(slices.Clone(facet.Groups), shape.Kind)...)
		shape.Outline.Pieces = append(shape.Outline.Pieces, piece)
	}
	if len(shape.Outline.Pieces) == 0 {
		return nil, errors.New("its elements enclose nothing")
	}
	return shape, nil
}

// normalise scales a vector to unit length, if it has any. It rounds, so that the pieces of a flat face have one normal.
func normalise(vector []float64) bool {
	length := floats.Norm(vector, 2)
	for j := range vector {
		vector[j] = math.Round(vector[j]/length*(1<<36))/(1<<36) + 0
	}
	return length > 0 && length < math.Inf(1)
}
