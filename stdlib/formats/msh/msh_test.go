package msh

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/gmsh"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/formats"
	"github.com/thalweg/thalweg/stdlib/internal/formattest"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

func TestWhatGmshReadsBack(t *testing.T) { formattest.Compare(t, Parse, "generate.py") }

func domainOf(t *testing.T, arguments string) *dsl.Domain {
	t.Helper()
	schema := &dsl.Schema{Kind: "predict", Attributes: []dsl.Attribute{{Name: "domain", Type: dsl.DomainRef}}}
	settings, err := dsl.ReadBlock("test", []byte(`domain "d" { shape = mesh(`+arguments+") }\n"+`predict "p" { domain = domain.d }`), schema, nil)
	if err != nil {
		t.Fatal(err)
	}
	return dsl.Get[*dsl.Domain](settings, "domain")
}

// Every mesh is a box of 2 by 1 (by 1) with a round well through it.
func TestShapesFromGmsh(t *testing.T) {
	folder := t.TempDir()
	formattest.Run(t, folder, "generate.py")
	paths, _ := filepath.Glob(filepath.Join(folder, "*.msh"))
	if len(paths) != 30 {
		t.Fatalf("got the meshes %v", paths)
	}
	for _, path := range paths {
		d := domainOf(t, fmt.Sprintf("%q", path))
		level, point := d.LevelTape(), make([]float64, len(d.Space))
		next := dsl.Spread(d.Space, point)
		for range 500 {
			next(point)
			want := 0.25 - math.Hypot(point[0]-0.5, point[1]-0.5)
			for j, axis := range d.Space {
				want = max(want, axis.Low-point[j], point[j]-axis.High)
			}
			if got := level.Eval(point...)[0]; math.Abs(got-0.75*want) > 0.005+math.Abs(want)/4 { // off a triangle's corner it may be half the distance
				t.Fatalf("%s has the level %v at %v, want %v", path, got, point, want)
			}
		}
		faces := d.Faces()
		well := faces[slices.IndexFunc(faces, func(f dsl.Face) bool { return f.Name == "well" })]
		normal, onWell := sym.NewTape(sym.Vars(d.Coordinates()...), well.Normal...), d.SpreadOn(well, make([]float64, len(point)-1))
		for range 200 {
			exposed := onWell(point)
			if n := normal.Eval(point...); !exposed || (n[0]*(0.5-point[0])+n[1]*(0.5-point[1]))/0.25 < 0.97 {
				t.Fatalf("%s has the normal %v at %v, which is on the boundary: %v", path, n, point, exposed)
			}
		}
		if p := (&dsl.Problem{Domain: d}); sym.NewTape(sym.Vars(d.Coordinates()...), p.OnSide(faces[1], dsl.OnFace("outlet"))).Eval([]float64{2, 0.3, 0.6}[:len(point)]...)[0] != 1 {
			t.Errorf("in %s, x_max does not answer to outlet", path)
		}
		if len(point) == 2 {
			if x := domainOf(t, fmt.Sprintf(`%q, "stiff clay"`, path)).Space[0]; math.Abs(x.Low-1)+math.Abs(x.High-2) > 1e-12 {
				t.Errorf("the zone of %s spans %v", path, x)
			}
		}
	}
}

func TestPublishedMeshes(t *testing.T) {
	for name, want := range map[string]struct{ nodes, elements int }{
		"square": {109, 208}, "box": {358, 1417}, "annulus": {60, 120}, "mixedtriquad": {56, 74}, "quadratic_tri": {262, 143}, "tagged_gmsh4": {55, 88},
	} {
		path := stagetest.Data(t, "formats/gmsh/"+name+".msh")
		data, _ := os.ReadFile(path)
		if mesh, err := gmsh.Parse(data); err != nil || len(mesh.Nodes) != want.nodes || len(mesh.Elements) != want.elements {
			t.Errorf("%s does not have %v: %v", name, want, err)
		}
		domainOf(t, fmt.Sprintf("%q", path))
	}
	domainOf(t, fmt.Sprintf("%q", stagetest.Data(t, "formats/gmsh/cylinder_stokes.msh")))
}

const sample = `$MeshFormat
2.2 0 8
$EndMeshFormat
$Nodes
3
1 0 0 0
2 1 0 0
7 0 1 0
$EndNodes
$Elements
1
1 2 2 5 1 1 2 7
$EndElements`

func TestMistakesAreNamed(t *testing.T) {
	for want, change := range map[string][2]string{
		"line 2, in $MeshFormat: version 4 cannot": {"2.2", "4"},
		`line 7, in $Nodes: "1,5" is not a number`: {"2 1 0 0", "2 1,5 0 0"},
		"node 2 is given twice":                    {"7 0 1 0", "2 0 1 0"},
		"element 1 has the node 8":                 {"2 7\n", "2 8\n"},
		"element 1 is of type 21":                  {"1 2 2 5", "1 21 2 5"},
		"cannot hold 3000000000 entries":           {"\n3\n", "\n3000000000\n"},
	} {
		if _, err := Parse(formats.InMemory([]byte(strings.Replace(sample, change[0], change[1], 1)))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	formattest.Truncations(t, Parse, []byte(sample))
}

func FuzzParse(f *testing.F) { formattest.Fuzz(f, Parse, []byte(sample)) }
