package operator

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// plate is -div(exp(f) grad(u)) + u^3 = 1 on a unit square, with a value along x = 0, a flux along x = 1 and a mixed condition elsewhere.
func plate() *dsl.Problem {
	u, f, x, y := sym.Var("u"), sym.Var("f"), sym.Var("x"), sym.Var("y")
	flux := func(axis string) sym.Expr { return sym.D(sym.Mul(sym.Exp(sym.Scale(0.1, f)), sym.D(u, axis)), axis) }
	on := func(where, left, right sym.Expr) dsl.Boundary {
		return dsl.Boundary{On: where, Rest: where == sym.One, Conditions: []dsl.Condition{{Field: "u", Equation: dsl.Equation{Left: left, Right: right}}}}
	}
	return &dsl.Problem{Domain: &dsl.Domain{Space: []dsl.Axis{{Name: "x", High: 1}, {Name: "y", High: 1}}}, Fields: []string{"u"},
		Parameters: dsl.NewSettings("f", 0.0), Derived: dsl.NewSettings(),
		Equations: []dsl.Equation{{Left: sym.Sub(sym.Pow(u, sym.Const(3)), sym.Add(flux("x"), flux("y"))), Right: sym.One}},
		Boundaries: []dsl.Boundary{on(sym.Equal(x, sym.Zero), u, sym.Mul(f, y)), on(sym.Equal(x, sym.One), sym.D(u, "x"), sym.Const(2)),
			on(sym.One, sym.Add(u, sym.Mul(dsl.Normal("y"), sym.D(u, "y"))), sym.Zero)}}
}

// onSquare is noise on the corners of a grid of the unit square, or on its cells' centres.
func onSquare(nx, ny int, centres bool) *plugins.Dataset {
	data := noise([]string{"f", "u"}, []string{"x", "y"}, nx, ny)
	for name, count := range map[string]int{"x": nx, "y": ny} {
		margin := map[bool]float64{true: 0.5 / float64(count)}[centres]
		data.Set(plugins.NewCoordinate(name, floats.Span(make([]float64, count), margin, 1-margin)))
	}
	return data
}

func TestGradientOfResidualsAndConstraints(t *testing.T) {
	total := dsl.NewSettings("u", sym.Var("f"))
	checkGradient(t, small(FNO), onSquare(7, 8, false), "problem", plate(), "conserve", total, "measure", sym.Square(sym.Var("f")))
	checkGradient(t, small(DeepONet), onSquare(7, 8, true), "problem", plate())
	checkGradient(t, small(Wavelet), onSquare(7, 8, true), "problem", plate(), "constraints", "soft")
}

func TestConditionsAndTotalHoldOnAnotherGrid(t *testing.T) {
	host := &stagetest.Host{}
	result := must(train(t.Context(), small(FNO), host, onSquare(7, 8, false), append(adam(2), "problem", plate(), "conserve", dsl.NewSettings("u", sym.Scale(2, sym.Var("f"))))...))
	const nx, ny = 11, 13
	data := onSquare(nx, ny, false).Only("f")
	u, f := must(must(FNO.Load(t.Context(), result.Model, host)).Predict(t.Context(), data)).Variable("u").Values[:nx*ny], data.Variable("f").Values[:nx*ny]
	misses := []float64{floats.Sum(u) - 2*floats.Sum(f)}
	for j := 1; j < ny-1; j++ {
		misses = append(misses, u[j]-f[j]*float64(j)/(ny-1), (3*u[(nx-1)*ny+j]-4*u[(nx-2)*ny+j]+u[(nx-3)*ny+j])*(nx-1)/2-2)
	}
	for row := range slices.Chunk(u, ny) {
		misses = append(misses, row[0]+(3*row[0]-4*row[1]+row[2])*(ny-1)/2)
	}
	if worst := floats.Norm(misses, math.Inf(1)); !(worst < 1e-11) {
		t.Errorf("the total and the conditions are missed by %v", misses)
	}
}

func TestStencilsAreExactForLowPowers(t *testing.T) {
	r := ruler{line: line{9, 2, -0.25}}
	for _, at := range []float64{-0.5, 0, 0.5, 3, 3.5, 8} {
		for order := range 5 {
			first, weights := r.stencil(at, order)
			var got float64
			for j, weight := range weights {
				got += weight * math.Pow(r.at(first+j), float64(order+1))
			}
			if want := math.Gamma(float64(order+2)) * (r.first + at*r.step); math.Abs(got-want) > 1e-8 {
				t.Errorf("derivative %d at %g is %g, not %g", order, at, got, want)
			}
		}
	}
}
