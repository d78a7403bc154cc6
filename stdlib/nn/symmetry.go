package nn

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
)

// maxSymmetries is the largest group, since a network is run once for each member. A cube has 48.
const maxSymmetries = 64

// Symmetry is a change of the inputs, and what undoes its change of the outputs. Each leaves out the names that it keeps.
type Symmetry struct {
	Inputs map[string]sym.Expr `json:"inputs"`
	Undo   map[string]sym.Expr `json:"undo"`
}

// groupOf gives all that the symmetries generate, or nil if there are none. Each is an affine map, as a matrix on the names and a last 1.
func groupOf(settings *dsl.Settings) (group []Symmetry, err error) {
	inputs, outputs := settings.Texts("inputs"), settings.Texts("outputs")
	names := slices.Concat(inputs, outputs)
	identity := mat.NewDense(len(names)+1, len(names)+1, nil)
	for i := range len(names) + 1 {
		identity.Set(i, i, 1)
	}
	var generators []*mat.Dense
	for _, change := range dsl.List[*dsl.Settings](settings, "symmetries") {
		generator := mat.DenseCopyOf(identity)
		for _, name := range change.Names() {
			row, e, peers := slices.Index(names, name), change.Expr(name), inputs
			if row < 0 {
				return nil, dsl.NoSuch("symmetries", "the network", "named input or output", name, names)
			} else if row >= len(inputs) {
				peers = outputs
			}
			rest := e
			for col, other := range names {
				slope, _ := sym.Partial(e, sym.Var(other)).Value()
				if generator.Set(row, col, slope); slices.Contains(peers, other) {
					rest = sym.Substitute(rest, map[sym.Expr]sym.Expr{sym.Var(other): sym.Zero})
				}
			}
			offset, isNumber := rest.Value()
			if !isNumber || !sym.Linear(e, sym.Leaves(e)...) || len(slices.DeleteFunc(sym.Names(e), func(used string) bool { return slices.Contains(peers, used) })) > 0 {
				return nil, dsl.Errorf("symmetries", "%s = %s must be a linear function of %s, plus a number. For other changes, use augment in train", name, e, dsl.Listing(peers))
			}
			generator.Set(row, len(names), offset)
		}
		generators = append(generators, generator)
	}
	members := []*mat.Dense{identity}
	for i := 0; i < len(members) && generators != nil; i++ {
		var inverse mat.Dense
		if len(members) > maxSymmetries || inverse.Inverse(members[i]) != nil {
			return nil, dsl.Errorf("symmetries", "repeating these must lead back to the start, and give at most %d changes in all. For shifts and scalings, use augment in train", maxSymmetries)
		}
		group = append(group, Symmetry{formulas(members[i], names, 0, len(inputs)), formulas(&inverse, names, len(inputs), len(names))})
		for _, generator := range generators {
			var product mat.Dense
			product.Mul(generator, members[i])
			if !slices.ContainsFunc(members, func(member *mat.Dense) bool { return mat.EqualApprox(member, &product, 1e-9) }) {
				members = append(members, &product)
			}
		}
	}
	return group, nil
}

// formulas writes some rows of an affine map, apart from those that change nothing.
func formulas(m *mat.Dense, names []string, first, end int) map[string]sym.Expr {
	changed := map[string]sym.Expr{}
	for row := first; row < end; row++ {
		e := sym.Const(m.At(row, len(names)))
		for col := first; col < end; col++ {
			e = sym.Add(e, sym.Scale(m.At(row, col), sym.Var(names[col])))
		}
		if e != sym.Var(names[row]) {
			changed[names[row]] = e
		}
	}
	return changed
}

// averaged runs the layers on each changed copy of the inputs, undoes the change of the outputs, and takes the mean.
func (n *Network) averaged(c *cell, inputs map[string]sym.Expr) sym.Expr {
	totals := slices.Repeat([]sym.Expr{sym.Zero}, n.Width)
	for _, symmetry := range n.Constraints.Group {
		changed := maps.Clone(inputs)
		for name, e := range symmetry.Inputs {
			changed[name] = wire(inputs, []sym.Expr{e})[0]
		}
		raws := Raws(c.Graph, n.layers(c.Graph, changed, c.tensors))
		undone := maps.Clone(raws)
		for name, e := range symmetry.Undo {
			outputs := map[string]sym.Expr{}
			for _, used := range sym.Names(e) {
				raw, offset, scale := n.affineHead(used)
				outputs[used] = sym.Add(offset, sym.Mul(scale, raws[Raw(raw).Name()]))
			}
			raw, offset, scale := n.affineHead(name)
			undone[Raw(raw).Name()] = sym.Div(sym.Sub(wire(outputs, []sym.Expr{e})[0], offset), scale)
		}
		for i := range totals {
			totals[i] = sym.Add(totals[i], undone[Raw(i).Name()])
		}
	}
	return sym.Scale(1/float64(len(n.Constraints.Group)), c.Stack(totals...))
}

// namesOutputs reports whether the constraints speak of outputs, which a network that sets parameters does not have.
func (c *Constraints) namesOutputs() bool {
	return c != nil && (c.Axes != nil || slices.ContainsFunc(c.Group, func(s Symmetry) bool { return len(s.Undo) > 0 }))
}
