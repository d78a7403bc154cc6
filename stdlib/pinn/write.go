package pinn

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// feed is an input that holds a parameter from data, or a derivative of it, some way from each point.
type feed struct {
	name   string
	jet    sym.Expr
	offset []float64
}

// weightInput holds the weight of one of a region's rules at each point.
func weightInput(rule int) string { return fmt.Sprint("%weight", rule) }

// written is a region's rules in a graph.
type written struct {
	*graph.Graph
	// residuals are scaled, with one for each rule at each node in turn, and trained are the tensors that make up the vector of parameters.
	residuals, trained []sym.Expr
	feeds              []feed
	// reaches are the axes along which terms lie beside their points.
	reaches []int
}

// write puts a region's rules in a graph of the networks.
func (s *setup) write(r *region, l *learner) *written {
	w := &written{Graph: graph.New()}
	for _, name := range append(s.inputs(), measuredInput) {
		w.Input(name)
	}
	nodes := r.nodes(len(s.Domain.Axes()))
	for i := range len(nodes) * len(r.rules) {
		w.Input(weightInput(i))
	}
	tensors, unknowns := l.declare(w)
	for _, node := range nodes {
		w.residuals = append(w.residuals, s.residualsAt(w, r, node, l, tensors, unknowns)...)
	}
	return w
}

func (s *setup) residualsAt(w *written, r *region, node []float64, l *learner, tensors []map[string]sym.Expr, unknowns []sym.Expr) []sym.Expr {
	// Terms at one place are resolved together, so that they share their derivatives.
	var places []term
	var sums [][]sym.Expr
	for i, rule := range r.rules {
		size := s.size(rule)
		for _, t := range rule.spread(node) {
			at := slices.IndexFunc(places, func(other term) bool { return other.piece == t.piece && slices.Equal(other.offset, t.offset) })
			if at < 0 {
				at, places, sums = len(places), append(places, t), append(sums, slices.Repeat([]sym.Expr{sym.Zero}, len(r.rules)))
			}
			sums[at][i] = sym.Add(sums[at][i], sym.Scale(1/size, t.expr))
		}
	}
	residuals := slices.Repeat([]sym.Expr{sym.Zero}, len(r.rules))
	for at, place := range places {
		heads := s.headsOf(place.piece)
		networks := []wiring{{l.pieces[place.piece], place.piece, inputsOf(l.pieces[place.piece]), tensors[place.piece], s.members()}}
		for i, f := range l.functions {
			index := len(l.pieces) + i
			networks = append(networks, wiring{f.Network, index, s.lower(l, heads, unknowns, inputsOf(f.Network)...), tensors[index], 1})
		}
		exprs := s.lower(l, heads, unknowns, sums[at]...)
		for i, residual := range resolve(w.Graph, networks, s.moved(w, place.offset, exprs), exprs...) {
			residuals[i] = sym.Add(residuals[i], residual)
		}
	}
	return residuals
}

func inputsOf(n *nn.Network) []sym.Expr { return sym.Vars(plugins.PortNames(n.Inputs)...) }

// moved gives what the coordinates and the parameters from data are at an offset, and declares the inputs that this takes.
func (s *setup) moved(w *written, offset []float64, exprs []sym.Expr) map[sym.Expr]sym.Expr {
	table := map[sym.Expr]sym.Expr{}
	for j, by := range offset {
		if axis := s.Domain.Axes()[j]; by != 0 {
			table[sym.Var(axis.Name)] = wrapped(axis, sym.Add(sym.Var(axis.Name), sym.Scale(by, w.Input(reach(axis).Name()))))
			if !slices.Contains(w.reaches, j) {
				w.reaches = append(w.reaches, j)
			}
		}
	}
	for _, jet := range sym.Jets(s.supplied, exprs...) {
		name := fmt.Sprint("%", jet, offset)
		if !slices.Contains(w.Inputs, name) {
			w.feeds = append(w.feeds, feed{name, jet, offset})
		}
		table[jet] = w.Input(name)
	}
	return table
}

// headsOf give the fields from the raw values of one piece's network.
func (s *setup) headsOf(piece int) (heads []sym.Expr) {
	for _, head := range s.scaled {
		heads = append(heads, renumbered(head, piece))
	}
	for i, a := range s.ansatzes[len(heads):] {
		heads = append(heads, sym.Add(a.lift, sym.Mul(sym.Scale(s.amplitude[s.Fields[i]], a.envelope), raw(piece, i))))
	}
	return heads
}

// lower puts the networks and the values of the unknowns in place of their names, and works out the derivatives.
func (s *setup) lower(l *learner, heads, unknowns []sym.Expr, exprs ...sym.Expr) (lowered []sym.Expr) {
	table, varying := map[sym.Expr]sym.Expr{}, slices.Clone(s.supplied)
	for index, network := range l.networks() {
		for i := range network.Width {
			varying = append(varying, raw(index, i).Name())
		}
	}
	for i, field := range s.Fields {
		table[sym.Var(field)] = heads[i]
	}
	for i, u := range s.unknowns {
		table[sym.Var(u.name)] = unknowns[i]
	}
	for i, f := range l.functions {
		table[sym.Var(f.name)] = sym.Substitute(s.Inline(renumbered(f.Heads[0], len(l.pieces)+i)), table)
	}
	for _, e := range exprs {
		lowered = append(lowered, sym.Expand(sym.Substitute(s.Inline(e), table), varying...))
	}
	return lowered
}

// columnsAt are the values of a written region's inputs at some points, but for the weights.
func (s *setup) columnsAt(r *region, w *written, at points) (map[string][]float64, error) {
	columns, axes := map[string][]float64{}, s.Domain.Axes()
	for j, column := range at {
		columns[append(s.inputs(), measuredInput)[j]] = column
	}
	for _, j := range w.reaches {
		columns[reach(axes[j]).Name()] = s.evaluate(s.reachOf(r, j), at)
	}
	for _, f := range w.feeds {
		there := slices.Clone(at)
		for j, by := range f.offset {
			if by != 0 {
				there[j] = floats.AddScaledTo(make([]float64, at.count()), at[j], by, columns[reach(axes[j]).Name()])
			}
		}
		var err error
		if columns[f.name], err = s.supply(f.jet, there); err != nil {
			return nil, err
		}
	}
	return columns, nil
}
