package dsl

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/gmsh"
	"github.com/thalweg/thalweg/dsl/sym"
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

func TestCloudsEncloseTheirRegions(t *testing.T) {
	triangle := [][]float64{{0, 0}, {1, 0}, {0, 0.3}}
	for name, c := range map[string]struct {
		axes     []string
		boundary func(share []float64) (point, normal []float64)
		level    func(p []float64) float64
	}{
		"a sharp triangle": {[]string{"x", "y"}, func(share []float64) (point, normal []float64) {
			side, run := math.Modf(3 * share[0])
			from, to := triangle[int(side)], triangle[int(side+1)%3]
			return []float64{from[0] + run*(to[0]-from[0]), from[1] + run*(to[1]-from[1])}, facetNormal([][]float64{from, to})
		}, func(p []float64) float64 { return max(-p[0], -p[1], (0.3*p[0]+p[1]-0.3)/math.Hypot(1, 0.3)) }},
		"a ball": {[]string{"x", "y", "z"}, func(share []float64) (point, normal []float64) {
			sine, cosine := math.Sincos(2 * math.Pi * share[0])
			z := 2*share[1] - 1
			point = []float64{cosine * math.Sqrt(1-z*z), sine * math.Sqrt(1-z*z), z}
			return point, point
		}, func(p []float64) float64 { return floats.Norm(p, 2) - 1 }},
	} {
		columns, size := map[string]Column{}, len(c.axes)
		add := func(point, normal []float64) {
			for j, axis := range c.axes {
				columns[axis], columns["n"+axis] = Column{Numbers: append(columns[axis].Numbers, point[j])}, Column{Numbers: append(columns["n"+axis].Numbers, normal[j])}
			}
		}
		share, point := make([]float64, size-1), make([]float64, size)
		onBoundary, inBox := Spread(slices.Repeat([]Axis{{High: 1}}, size-1), share), Spread(slices.Repeat([]Axis{{Low: -1.5, High: 1.5}}, size), point)
		for range 600 {
			onBoundary(share)
			add(c.boundary(share))
		}
		for range 5000 {
			if inBox(point); c.level(point) < 0 {
				add(point, make([]float64, size))
			}
		}
		shape := &Shape{Kind: "cloud", Outline: &Outline{}}
		if err := errors.Join(shape.addPoints(columns, c.axes), shape.finishCloud(c.axes)); err != nil {
			t.Fatal(name, err)
		}
		level := sym.NewTape(sym.Vars(c.axes...), shape.Level(sym.Vars(c.axes...)))
		for range 10000 {
			inBox(point)
			if got, want := level.Eval(point...)[0], c.level(point); math.Abs(want) > 0.02 && got*want <= 0 {
				t.Fatalf("%s has the level %v at %v, want the sign of %v", name, got, point, want)
			}
		}
	}
}
