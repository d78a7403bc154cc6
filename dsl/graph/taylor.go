package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/sym"
)

// term is a multiple of a derivative along inputs. The coefficient may vary from point to point.
type term struct {
	coefficient sym.Expr
	along       []string
}

// Derivative is the derivative of a tensor along inputs, at each point, by Taylor
// mode: every derivative that it needs passes through each matrix product once.
func (g *Graph) Derivative(e sym.Expr, along ...string) sym.Expr {
	if len(along) == 0 {
		return e
	}
	return g.combine(e, []term{{sym.One, slices.Sorted(slices.Values(along))}})
}

// combine is a sum of terms of e. Products are linear, so the sum passes through
// them as one channel; only the lower derivatives that the chain rule needs travel beside it.
func (g *Graph) combine(e sym.Expr, terms []term) sym.Expr {
	key := fmt.Sprint(g.id(e))
	for _, t := range terms {
		key += fmt.Sprint(" ", g.id(t.coefficient), t.along)
	}
	result, ok := g.combined[key]
	if ok {
		return result
	}
	if g.varies(e) {
		result = g.combineNode(g.nodes[e], terms)
	} else {
		result = g.combineElementwise(e, terms)
	}
	g.combined[key] = result
	return result
}

// varies reports whether e is the result of an operation on per-point values.
func (g *Graph) varies(e sym.Expr) bool {
	node := g.nodes[e]
	return node != nil && node.Op != Input && node.Shape.PerPoint()
}

func (g *Graph) combineNode(node *Node, terms []term) sym.Expr {
	operands := slices.Clone(node.Operands)
	for i := range operands {
		if operands[i].Shape.PerPoint() {
			operands[i].Value = g.combine(operands[i].Value, terms)
		}
	}
	switch node.Op {
	case Product:
		return g.product(operands[0], operands[1].Value)
	case Slice:
		return g.slice(operands[0], node.Places[0], node.Shape)
	}
	return g.assemble(node.Shape, operands, node.Places)
}

func (g *Graph) combineElementwise(e sym.Expr, terms []term) sym.Expr {
	var varying []string
	for _, leaf := range sym.Leaves(e) {
		if g.varies(leaf) {
			varying = append(varying, leaf.Name())
		}
	}
	total := sym.Tangent(e, func(leaf sym.Expr) sym.Expr {
		if g.varies(leaf) {
			return g.combine(leaf, terms)
		}
		return sym.Zero
	})
	for _, t := range terms {
		lower := sym.Rewrite(sym.Expand(sym.D(e, t.along...), varying...), func(jet sym.Expr) (sym.Expr, bool) {
			base, along := sym.Jet(jet)
			if len(along) == 0 {
				return jet, false
			} else if len(along) == len(t.along) {
				return sym.Zero, true // counted in the total already
			}
			return g.Derivative(base, along...), true
		})
		total = sym.Add(total, sym.Mul(t.coefficient, lower))
	}
	return total
}

// Resolve puts tensors in place of named fields, and their Taylor-mode derivatives
// in place of the fields' derivatives, in expressions that sym.Expand has expanded.
//
// Where the expressions are linear in their highest derivatives, as in a Laplacian
// or u_t - nu u_xx, the sum of those is carried as one channel if that makes fewer.
func (g *Graph) Resolve(fields map[string]sym.Expr, exprs ...sym.Expr) []sym.Expr {
	var jets []sym.Expr
	for _, leaf := range sym.Leaves(exprs...) {
		if base, _ := sym.Jet(leaf); fields[base.Name()].Valid() {
			jets = append(jets, leaf)
		}
	}
	exprs = g.collapse(fields, jets, exprs)
	resolved := make([]sym.Expr, len(exprs))
	for i, e := range exprs {
		resolved[i] = sym.Rewrite(e, func(jet sym.Expr) (sym.Expr, bool) {
			if !slices.Contains(jets, jet) {
				return jet, false
			}
			base, along := sym.Jet(jet)
			return g.Derivative(fields[base.Name()], along...), true
		})
	}
	return resolved
}

// collapse replaces the highest derivatives by their combinations, unless that needs as many channels.
func (g *Graph) collapse(fields map[string]sym.Expr, jets, exprs []sym.Expr) []sym.Expr {
	tops := collapsible(jets, exprs)
	type combination struct {
		expr  int
		field string
		terms []term
	}
	var combinations []combination
	separate, joined, zeros := map[string]bool{}, map[string]bool{}, map[sym.Expr]sym.Expr{}
	for i, e := range exprs {
		first := len(combinations)
		for _, top := range tops {
			base, along := sym.Jet(top)
			separate[fmt.Sprint(along)], zeros[top] = true, sym.Zero
			coefficient := sym.Partial(e, top)
			if coefficient == sym.Zero {
				continue
			}
			if len(combinations) == first || combinations[len(combinations)-1].field != base.Name() {
				combinations = append(combinations, combination{expr: i, field: base.Name()})
			}
			last := &combinations[len(combinations)-1]
			last.terms = append(last.terms, term{coefficient, along})
		}
	}
	for _, c := range combinations {
		key := ""
		for _, t := range c.terms {
			key += fmt.Sprint(g.id(t.coefficient), t.along)
		}
		joined[key] = true
	}
	if len(joined) >= len(separate) {
		return exprs
	}
	collapsed := make([]sym.Expr, len(exprs))
	for i, e := range exprs {
		collapsed[i] = sym.Substitute(e, zeros)
	}
	for _, c := range combinations {
		collapsed[c.expr] = sym.Add(collapsed[c.expr], g.combine(fields[c.field], c.terms))
	}
	return collapsed
}

// collapsible lists, by field, the derivatives that no higher one needs and that
// appear only times coefficients that are free of the fields.
func collapsible(jets, exprs []sym.Expr) []sym.Expr {
	linear := func(jet sym.Expr) bool {
		return !slices.ContainsFunc(exprs, func(e sym.Expr) bool {
			return !sym.Linear(e, jet) || slices.ContainsFunc(sym.Leaves(sym.Partial(e, jet)), func(leaf sym.Expr) bool { return slices.Contains(jets, leaf) })
		})
	}
	tops := slices.DeleteFunc(slices.Clone(jets), func(jet sym.Expr) bool {
		_, along := sym.Jet(jet)
		return len(along) == 0 || slices.ContainsFunc(jets, func(other sym.Expr) bool {
			_, further := sym.Jet(other)
			return within(along, further) && (len(further) > len(along) || !linear(other))
		})
	})
	slices.SortFunc(tops, func(a, b sym.Expr) int { return strings.Compare(a.String(), b.String()) })
	return tops
}

// within reports whether every entry of the sorted list part has its own match in the sorted list whole.
func within(part, whole []string) bool {
	for _, name := range whole {
		if len(part) > 0 && part[0] == name {
			part = part[1:]
		}
	}
	return len(part) == 0
}
