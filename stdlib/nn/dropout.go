package nn

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/probability"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// silencer drops a random share of the units that pass through it, unless its noise is zero.
// One random number serves all the units, each through its own multiple.
type silencer struct {
	share float64
	noise sym.Expr
	units int
}

func (s *silencer) drop(g *graph.Graph, h sym.Expr) sym.Expr {
	if s.share == 0 || s.noise == sym.Zero {
		return h
	}
	multiples := make([]float64, g.Shape(h).Rows)
	for i := range multiples {
		s.units++
		_, fraction := math.Modf(float64(s.units) * math.Phi)
		multiples[i] = 100 + 900*fraction
	}
	spun := sym.Mul(s.noise, g.Constant(graph.Shape{Rows: len(multiples), Cols: 1}, multiples))
	dropping := sym.Scale(s.share, sym.Less(sym.Zero, s.noise))
	return sym.Where(sym.Less(sym.Sub(spun, sym.Floor(spun)), dropping), sym.Zero, sym.Mul(h, sym.Div(sym.One, sym.Sub(sym.One, dropping))))
}

// noiseIn is the input that training has declared, or zero in a graph that is not for training.
func noiseIn(g *graph.Graph) sym.Expr {
	if slices.Contains(g.Inputs, sequence.Noise) {
		return g.Input(sequence.Noise)
	}
	return sym.Zero
}

// Sampled is the network as Monte Carlo dropout sees it. Each draw silences the same units at every point, so it is a function of its own.
func (n *Network) Sampled(draws int, seed uint64) probability.Forecaster {
	s, rng := sampled{new(*n)}, rand.New(rand.NewPCG(seed, 0))
	for range draws {
		s.noises = append(s.noises, sym.Const(1-rng.Float64()))
	}
	return s
}

type sampled struct{ *Network }

func (s sampled) Signature() *plugins.Signature {
	signature := s.Network.Signature()
	signature.Variances = true
	return signature
}
