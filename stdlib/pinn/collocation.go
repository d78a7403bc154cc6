package pinn

import (
	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

// Constraint is an equation or a condition, with evenly spread points at which its residual is to be zero.
type Constraint struct {
	Label    string
	Residual sym.Expr
	// Points has a column for each of the domain's axes.
	Points [][]float64
}

// Collocation gives other methods without a mesh what a PINN works from: the ports of a model of the problem,
// and all that it must satisfy, with so many points inside the domain and so many on each piece of its edge.
func Collocation(p *dsl.Problem, inside, edge int) (inputs, outputs []plugins.Port, constraints []Constraint) {
	plain := &problem{Problem: p}
	for _, r := range rulesOf(p) {
		count := edge
		if r.place == interior {
			count = inside
		}
		constraints = append(constraints, Constraint{r.String(), r.residual, plain.probe(r.patch, count)})
	}
	inputs, outputs = plain.ports()
	return inputs, outputs, constraints
}
