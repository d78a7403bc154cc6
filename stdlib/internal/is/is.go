// Package is holds the tests that tell usable numbers from gaps and overflows.
package is

import "math"

// Finite reports whether x is neither a gap nor infinite. Only then is x - x zero.
func Finite(x float64) bool { return x-x == 0 }

// NotFinite reports whether x is a gap or infinite.
func NotFinite(x float64) bool { return !Finite(x) }

// Infinite reports whether x is infinite, of either sign.
func Infinite(x float64) bool { return math.IsInf(x, 0) }

// Number reports whether x is not a gap. It may be infinite.
func Number(x float64) bool { return !math.IsNaN(x) }
