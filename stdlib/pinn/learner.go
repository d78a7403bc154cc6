package pinn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// learner is all that training changes.
type learner struct {
	pieces    []*nn.Network
	functions []function
	// free are the unknowns before they are brought within their bounds.
	free     []float64
	unknowns []bounded
	// weights has an entry for each of the networks, which is nil for one that is not being trained.
	weights []*fit.Weights
}

// function is a parameter that is a network.
type function struct {
	*nn.Network
	name    string
	learned bool
}

func (l *learner) networks() []*nn.Network {
	all := slices.Clone(l.pieces)
	for _, f := range l.functions {
		all = append(all, f.Network)
	}
	return all
}

// focus chooses the pieces to train, besides the unknown functions, and gives the vector of parameters and the shapes in it.
func (l *learner) focus(ctx context.Context, settings *dsl.Settings, pieces []int) (vector []float64, shapes []graph.Shape, err error) {
	l.weights = make([]*fit.Weights, len(l.networks()))
	for i, network := range l.networks() {
		if slices.Contains(pieces, i) {
			l.weights[i], err = fit.WeightsOf(ctx, network, settings)
		} else if i >= len(l.pieces) && l.functions[i-len(l.pieces)].learned {
			l.weights[i], err = fit.WeightsOf(ctx, network, nil)
		}
		if err != nil {
			return nil, nil, err
		} else if w := l.weights[i]; w != nil {
			vector, shapes = append(vector, w.Vector()...), append(shapes, w.Shapes()...)
		}
	}
	return append(vector, l.free...), shapes, nil
}

// set takes a vector like the one that focus gave.
func (l *learner) set(ctx context.Context, vector []float64) error {
	var errs []error
	for _, w := range l.weights {
		if w != nil {
			errs, vector = append(errs, w.Set(ctx, vector)), vector[len(w.Vector()):]
		}
	}
	l.free = slices.Clone(vector)
	return errors.Join(errs...)
}

// declare makes the tensors of each network, and the values of the unknowns.
func (l *learner) declare(w *written) (tensors []map[string]sym.Expr, unknowns []sym.Expr) {
	for i, network := range l.networks() {
		own, trained := map[string]sym.Expr{}, []sym.Expr(nil)
		if l.weights[i] != nil {
			own, trained = l.weights[i].Declare(w.Graph)
		} else {
			for _, v := range network.Weights().Variables {
				own[v.Name] = w.Constant(plugins.TensorShape(v), v.Values)
			}
		}
		tensors, w.trained = append(tensors, own), append(w.trained, trained...)
	}
	for _, u := range l.unknowns {
		w.trained = append(w.trained, w.Parameter(graph.Scalar))
		unknowns = append(unknowns, u.Value(w.trained[len(w.trained)-1]))
	}
	return tensors, unknowns
}

// newLearner gives each piece its first weights, from a network that may have been fitted.
func (s *setup) newLearner(start *nn.Network, members int, functions []function) (*learner, error) {
	l := &learner{free: make([]float64, len(s.unknowns)), unknowns: s.unknowns}
	for piece := range s.tiling.pieces() {
		n := start.Clone()
		if err := s.adopt(n, piece, members); err != nil {
			return nil, err
		}
		l.pieces = append(l.pieces, n)
	}
	for i, f := range functions {
		if f.Network = f.Clone(); f.learned {
			s.prepare(f, s.settings.Int("seed")+(i+1)<<32)
		}
		l.functions = append(l.functions, f)
	}
	return l, nil
}

// adopt makes a network, which has heads for so many members, one of this problem's inputs and fields.
func (s *setup) adopt(n *nn.Network, piece, members int) error {
	if s.scaled != nil {
		return nil
	}
	ref, features := s.settings.Ref("model"), s.features(piece)
	n.Inputs, _ = s.ports()
	n.Outputs, n.Heads = plugins.Ports(s.Fields...), s.headsOf(0)
	switch {
	case !n.Signature().Ready:
		n.Features, n.Activation, n.Domain = features, cmp.Or(n.Activation, nn.SinTanh), s.Domain
		n.Draw(len(s.Fields)*s.members(), s.settings.Int("seed")+piece<<40)
	default: // an earlier PINN: its weights carry over, but not its conditions
		if len(n.Features) != len(features) || n.Width != len(s.Fields)*members {
			return dsl.Errorf("model", "%s was fitted to a problem with other fields, ranges or periodic axes", ref)
		}
		if n.Features = s.features(0); piece > 0 {
			s.refocus(n, 0, piece)
		}
		if members != s.members() {
			reshapeHeads(n, members, s.members())
		}
	}
	return nil
}

// reshapeHeads starts each new head of a field from the mean of the old ones.
func reshapeHeads(n *nn.Network, from, to int) {
	fields := n.Width / from
	for _, v := range n.LastLayer() {
		size, values := len(v.Values)/n.Width, []float64(nil)
		for old := range slices.Chunk(v.Values, from*size) {
			mean := make([]float64, size)
			for head := range slices.Chunk(old, size) {
				floats.AddScaled(mean, 1/float64(from), head)
			}
			values = append(values, slices.Repeat(mean, to)...)
		}
		v.Shape, v.Values = append([]int{fields * to}, v.Shape[1:]...), values
	}
	n.Width = fields * to
}

// features map each axis of a piece, and each range, to [-1, 1]. A periodic axis is mapped to a circle, which makes the network periodic.
func (s *setup) features(piece int) (exprs []sym.Expr) {
	for j, axis := range s.tiling.box(piece) {
		if whole := s.Domain.Axes()[j]; whole.Periodic {
			angle := sym.Scale(math.Pi, centred(sym.Var(axis.Name), whole.Low, whole.High))
			exprs = append(exprs, sym.Cos(angle), sym.Sin(angle))
		} else {
			exprs = append(exprs, centred(sym.Var(axis.Name), axis.Low, axis.High))
		}
	}
	for _, r := range s.ranges {
		if r.Logarithmic() {
			exprs = append(exprs, centred(sym.Log(sym.Var(r.name)), math.Log(r.Low), math.Log(r.High)))
		} else {
			exprs = append(exprs, centred(sym.Var(r.name), r.Low, r.High))
		}
	}
	return exprs
}

func centred(e sym.Expr, low, high float64) sym.Expr {
	return sym.Scale(2/(high-low), sym.Sub(e, sym.Const((low+high)/2)))
}

// refocus gives the network of one piece the features of another, and leaves it the same function.
func (s *setup) refocus(n *nn.Network, from, to int) {
	if s.scaled != nil {
		return
	}
	feature := 0
	for j, old := range s.tiling.box(from) {
		if now := s.tiling.box(to)[j]; old.Periodic {
			feature++
		} else {
			n.Rescale(feature, now.Length()/old.Length(), (now.Low+now.High-old.Low-old.High)/old.Length())
		}
		feature++
	}
	n.Features = s.features(to)
}

// prepare scales an unknown function's inputs and value, and draws weights that make it nearly constant.
func (s *setup) prepare(f function, seed int) {
	probes := patch{holds: s.Domain.Inside()}
	for _, port := range f.Inputs {
		mean, spread := nn.Moments(s.sample(probes, s.slowest(), s.Expand(sym.Var(port.Name)))[0])
		f.Features = append(f.Features, sym.Scale(1/(math.Sqrt(3)*spread), sym.Sub(sym.Var(port.Name), sym.Const(mean))))
	}
	f.Activation, f.Outputs = cmp.Or(f.Activation, "tanh"), plugins.Ports(f.name)
	f.Heads = []sym.Expr{sym.Add(sym.Const(s.offset[f.name]), sym.Scale(s.amplitude[f.name], nn.Raw(0)))}
	if f.Draw(1, seed); f.Constraints == nil {
		floats.Scale(0.1, f.LastLayer()[0].Values)
	}
}

// assemble makes the model, and gives the parameters that are numbers, estimated or not.
func (s *setup) assemble(l *learner, signature *plugins.Signature, threads func() int) (*assembly, map[string]any) {
	a := &assembly{Ports: signature, Ranges: s.rangeAxes(), Pieces: len(l.pieces), networks: l.networks(), threads: threads}
	var heads, unknowns []sym.Expr
	for f := range s.Fields {
		heads = append(heads, s.tiling.choose(func(piece int) sym.Expr { return s.headsOf(piece)[f] }))
	}
	for i, u := range s.unknowns {
		unknowns = append(unknowns, u.Value(sym.Const(l.free[i])))
	}
	for _, network := range a.networks {
		a.Reads = append(a.Reads, s.lower(l, heads, unknowns, inputsOf(network)...))
	}
	a.Heads = s.lower(l, heads, unknowns, sym.Vars(plugins.PortNames(signature.Outputs)...)...)
	parameters := map[string]any{}
	for _, name := range s.Parameters.Names() {
		if value, ok := s.lower(l, heads, unknowns, sym.Var(name))[0].Value(); ok {
			parameters[name] = value
		}
	}
	return a, parameters
}
