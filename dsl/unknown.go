package dsl

import (
	"math"

	"github.com/thalweg/thalweg/dsl/sym"
)

// Logarithmic reports whether the bounds are positive and span decades.
func (u Unknown) Logarithmic() bool { return u.Low > 0 && u.High >= 100*u.Low }

// Value maps any number into the bounds, and zero to their middle: on a log scale if they span decades.
func (u Unknown) Value(free sym.Expr) sym.Expr {
	between := func(low, high float64) sym.Expr {
		return sym.Add(sym.Const((low+high)/2), sym.Scale((high-low)/2, sym.Tanh(free)))
	}
	if u.Logarithmic() {
		return sym.Exp(between(math.Log(u.Low), math.Log(u.High)))
	}
	return between(u.Low, u.High)
}

// Share is how far a value lies from the low bound to the high one, on the scale that Value uses.
func (u Unknown) Share(value float64) float64 {
	if u.Logarithmic() {
		return math.Log(value/u.Low) / math.Log(u.High/u.Low)
	}
	return (value - u.Low) / (u.High - u.Low)
}
