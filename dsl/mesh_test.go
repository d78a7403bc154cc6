package dsl

import (
	"testing"

	"github.com/thalweg/thalweg/dsl/gmsh"
)

// FuzzMeshShape checks that no mesh that can be read makes the geometry panic.
func FuzzMeshShape(f *testing.F) {
	const nodes = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n5\n1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n5 0 0 1\n$EndNodes\n$Elements\n2\n"
	f.Add([]byte(nodes + "1 3 1 1 1 2 3 4\n2 1 1 2 1 2\n$EndElements\n"))
	f.Add([]byte(nodes + "1 7 1 1 1 2 3 4 5\n2 2 1 2 1 2 5\n$EndElements\n"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		mesh, err := gmsh.Parse(data)
		if err != nil {
			return
		}
		if shape, err := meshShape(mesh, nil); err == nil {
			d, _ := newDomain(NewSettings("shape", shape))
			for _, face := range d.Faces() {
				d.SpreadOn(face, make([]float64, len(d.Space)-1))(make([]float64, len(d.Space)))
			}
		}
	})
}
