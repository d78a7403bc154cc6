package routing

import (
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
)

// A segment hands two series to the next: the flow at the end of each step, and its mean over the step.
const (
	atEnd = iota
	overStep
)

// entering names those series as a segment's inputs.
var entering = [2]string{"%in at end", "%in over step"}

const (
	// leastFlow keeps a dry channel's time of travel finite, in m3/s.
	leastFlow = 1e-6
	// refinements is how often the coefficients are worked out from the latest estimate of the outflow.
	refinements = 3
)

// segment writes one step of one stretch of a wide channel into a graph, and gives what leaves it.
//
// Its storage is K (X in + (1 - X) out), with Todini's (2007) K and X, and is carried from step
// to step, so that volume is kept although they change with the flow. Where a step is too long or too
// short for the classic weights to stay positive, X and the weighting in time give way.
func segment(g *graph.Graph, seconds float64) [2]sym.Expr {
	const celerity = 5.0 / 3 // over the velocity, by Manning's formula
	in, meanIn, dt := g.Input(entering[atEnd]), g.Input(entering[overStep]), sym.Const(seconds)
	dx, fall, breadth := g.Input(length), g.Input(slope), g.Input(width)
	ease := sym.Sub(sym.Scale(0.3, sym.Log(fall)), sym.Scale(0.6, sym.Log(g.Input(roughness))))
	travel := func(flow sym.Expr) (k, perWidth sym.Expr) {
		perWidth = sym.Div(sym.Max(flow, sym.Const(leastFlow)), breadth)
		return sym.Mul(dx, sym.Exp(sym.Neg(sym.Add(ease, sym.Scale(0.4, sym.Log(perWidth)))))), perWidth
	}
	begun, keptStorage, keptOut := g.State(1, sym.Zero), g.State(1, sym.Zero), g.State(1, sym.Zero)
	steady, _ := travel(in)
	before := sym.Where(begun, keptOut, sym.Max(in, sym.Zero))
	available := sym.Add(sym.Where(begun, keptStorage, sym.Mul(steady, before)), sym.Mul(dt, meanIn))

	out, theta := before, sym.Zero
	for range refinements {
		k, perWidth := travel(sym.Scale(0.5, sym.Add(in, out)))
		diffusion := sym.Div(sym.Mul(perWidth, k), sym.Scale(celerity*celerity, sym.Mul(fall, sym.Square(dx))))
		// A wave feels K change too: for it, the weights of in and out are each less by this.
		shift, half := sym.Scale(0.2, k), sym.Const(seconds/2)
		kx := sym.Scale(0.5, sym.Mul(k, sym.Sub(sym.One, diffusion)))
		kx = sym.Min(sym.Max(kx, sym.Sub(shift, half)), sym.Add(shift, half))
		theta = sym.Max(sym.Const(0.5), sym.Sub(sym.One, sym.Div(sym.Sub(sym.Sub(k, kx), shift), dt)))
		left := sym.Sub(sym.Sub(available, sym.Mul(kx, in)), sym.Mul(sym.Mul(dt, sym.Sub(sym.One, theta)), before))
		out = sym.Max(sym.Div(left, sym.Add(sym.Sub(k, kx), sym.Mul(dt, theta))), sym.Zero)
	}
	meanOut := sym.Min(sym.Add(before, sym.Mul(theta, sym.Sub(out, before))), sym.Div(sym.Max(available, sym.Zero), dt))
	g.SetNext(begun, sym.One)
	g.SetNext(keptOut, out)
	g.SetNext(keptStorage, sym.Sub(available, sym.Mul(dt, meanOut)))
	return [2]sym.Expr{out, meanOut}
}
