package fit

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// SGDRate is the default rate of plain gradient descent, for a loss in standard units.
const SGDRate = 0.03

// longestGradient keeps a step from a bad start from running away.
const longestGradient = 5

// Descend takes one step of plain gradient descent.
func Descend(parameters, gradient []float64, rate float64) {
	floats.AddScaled(parameters, -rate/max(1, math.Sqrt(floats.Dot(gradient, gradient))/longestGradient), gradient)
}
