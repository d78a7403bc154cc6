package dsl

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/thalweg/thalweg/dsl/sym"
)

const plate = "domain \"d\" { space = { x = [0, 2], y = [0, 1] } }\n"

func heat(rest string) string {
	return "pde \"p\" {\ndomain = domain.d\nfields = [\"u\"]\nequations = [laplacian(u) == 0]\n" + rest + "\n}\n"
}

func shaped(t *testing.T, dimensions int, shape string) *Domain {
	space := strings.Join([]string{"x = [-1, 1]", "y = [-1, 1]", "z = [-1, 1]"}[:dimensions], ", ")
	return valueOf(t, "domain \"d\" {\nspace = { "+space+" }\nshape = "+shape+"\n}", "domain.d").(*Domain)
}

func TestShapes(t *testing.T) {
	for _, c := range []struct {
		dimensions int
		shape      string
		volume     float64
		exposed    string
	}{
		{2, `disc([0, 0], 0.8)`, math.Pi * 0.64, "disc"},
		{2, `ellipse([0.1, 0], [0.8, 0.3], "lake")`, math.Pi * 0.24, "lake"},
		{2, `polygon([[0, 0], [0, 0.9], [0.4, 0.9], [0.4, 0.4], [0.9, 0.4], [0.9, 0], [0, 0]])`, 0.56, "polygon"},
		{2, `difference(box([-1, -1], [1, 1]), disc([0, 0], 0.5, "pier"))`, 4 - math.Pi/4, "x_min x_max y_min y_max pier"},
		{2, `difference(box([-1, -1], [1, 1]), box([-1, -1], [0, 0]))`, 3, "x_min x_max y_min y_max box_x_max box_y_max"},
		{2, `union(box([-1, 0], [0, 1]), box([0, -1], [1, 1]))`, 3, "x_min x_max y_min y_max box_y_min box_x_min"},
		{2, `union(box([-0.5, -0.5], [0.5, 0.5]), disc([0.5, 0], 0.3))`, 1 + math.Pi*0.045, "x_min box_x_max y_min y_max disc"},
		{2, `intersection(disc([0, 0], 0.9), box([0, 0], [2, 2], "q"))`, math.Pi * 0.81 / 4, "disc q_x_min q_y_min"},
		{2, `union(disc([0, 0], 0.9, "big"), disc([0, 0], 0.2, "hidden"))`, math.Pi * 0.81, "big"},
		{3, `sphere([0, 0, 0], 0.9)`, 4 * math.Pi * 0.729 / 3, "sphere"},
		{3, `cylinder([-0.3, -0.4, 0], [0.3, 0.4, 0], 0.4, "pipe")`, math.Pi * 0.16, "pipe_side pipe_start pipe_end"},
	} {
		d := shaped(t, c.dimensions, c.shape)
		inside, point := sym.NewTape(d.position(), d.Inside()), make([]float64, c.dimensions)
		const points = 40000
		next, volume := Spread(d.Space, point), 0.0
		for range points {
			next(point)
			volume += inside.Eval(point...)[0] * math.Pow(2, float64(c.dimensions)) / points
		}
		if math.Abs(volume/c.volume-1) > 0.01 {
			t.Errorf("%s has the volume %v, want %v", c.shape, volume, c.volume)
		}
		var exposed []string
		for _, face := range d.Faces() {
			next := d.SpreadOn(face, make([]float64, c.dimensions-1))
			if slices.ContainsFunc(make([]int, 100), func(int) bool { return next(point) }) {
				exposed = append(exposed, face.Name)
			}
		}
		if got := strings.Join(exposed, " "); got != c.exposed {
			t.Errorf("%s has the faces %s, want %s", c.shape, got, c.exposed)
		}
	}
}

func TestNormalsPointOutOfTheDomain(t *testing.T) {
	for shape, direction := range map[string]func(x, y float64) (float64, float64){
		`ellipse([0, 0], [0.8, 0.4], "f")`:                            func(x, y float64) (float64, float64) { return x / 0.64, y / 0.16 },
		`difference(box([-1, -1], [1, 1]), disc([0.2, 0], 0.5, "f"))`: func(x, y float64) (float64, float64) { return 0.2 - x, -y },
		`polygon([[0.9, 0], [0, -0.9], [-0.9, 0], [0, 0.9]], "f")`:    func(x, y float64) (float64, float64) { return math.Copysign(1, x), math.Copysign(1, y) },
	} {
		d := shaped(t, 2, shape)
		face := d.Faces()[len(d.Faces())-1]
		normal, next, point := sym.NewTape(d.position(), face.Normal...), d.SpreadOn(face, []float64{0}), make([]float64, 2)
		for range 200 {
			onBoundary := next(point)
			nx, ny := direction(point[0], point[1])
			got, length := normal.Eval(point...), math.Hypot(nx, ny)
			if !onBoundary || math.Hypot(got[0]-nx/length, got[1]-ny/length) > 1e-12 {
				t.Fatalf("%s has the normal %v at %v, want (%v, %v)", shape, got, point, nx/length, ny/length)
			}
		}
	}
}

func TestFirstMatchingBoundaryHolds(t *testing.T) {
	p := valueOf(t, plate+heat(`
boundary { conditions = [dn(u) == 0] }
boundary {
  on         = y == 0 && x < 1
  conditions = [u == 1]
}
boundary {
  on         = ["y_min", "x_max"]
  conditions = [u == 2]
}
boundary {
  on         = x == 0
  conditions = [u == 3]
}`), "pde.p").(*Problem)
	for _, c := range []struct {
		face  int
		x, y  float64
		block int
	}{{2, 0.5, 0, 1}, {2, 1.5, 0, 2}, {1, 2, 0.5, 2}, {0, 0, 0.5, 3}, {3, 1, 1, 0}, {3, 0, 1, 0}, {0, 0, 1, 3}} {
		face := p.Domain.Faces()[c.face]
		for block := range p.Boundaries {
			if holds := sym.NewTape(p.Domain.position(), p.Holds(block, "u", face)).Eval(c.x, c.y)[0] != 0; holds != (block == c.block) {
				t.Errorf("on %s at (%v, %v), block %d holds: %v", face.Name, c.x, c.y, block, holds)
			}
		}
	}
	if got := p.OnSide(p.Domain.Faces()[2], p.Boundaries[0].Conditions[0].Left).String(); got != "-d(u, y)" {
		t.Errorf("dn(u) on y_min is %s", got)
	}
}

func TestIllPosedProblemsAreRefused(t *testing.T) {
	const all = "boundary { conditions = [u == 0] }\n"
	for text, want := range map[string]string{
		heat(all + "boundary {\non = x > 5\nconditions = [u == 1]\n}"):           "holds nowhere",
		heat("boundary {\non = x < 1.5\nconditions = [u == 1]\n}"):               "needs a boundary condition on the face x_max",
		heat(all + "boundary {\non = \"xmin\"\nconditions = [u == 1]\n}"):        `Did you mean "x_min"`,
		heat("boundary { conditions = [u + u_xy == 0] }"):                        "write d(u, x, y)",
		heat(all + "initial = [u == 0]"):                                         "no first time",
		heat("boundary { conditions = [u == x < 1 ? 1 : 0] }"):                   "Add parentheses",
		heat("boundary { conditions = [u == x-1] }"):                             "write x - 1",
		heat(all + "parameters = { a = b, b = a }"):                              "a -> b -> a",
		strings.Replace(heat(all), "laplacian(u)", "laplacian(laplacian(u))", 1): "needs 2 boundary conditions",
	} {
		if _, diags := evaluate(t, plate+text); len(diags) != 1 || !strings.Contains(diags[0].Detail, want) {
			t.Errorf("%s gave %v, want %q", text, diags.Errs(), want)
		}
	}
}
