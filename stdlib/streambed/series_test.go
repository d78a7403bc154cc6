package streambed

import (
	"math"
	"testing"
)

func (s bed) at(t *testing.T, x, z, time float64) float64 {
	t.Helper()
	value := make([]float64, 1)
	if err := s.solve(t.Context(), []float64{x}, []float64{z}, []float64{time}, func(int) []float64 { return value }); err != nil {
		t.Fatal(err)
	}
	return value[0]
}

// The equation, the start and the sides' conditions determine the solution, so differences of the series check all of it.
func TestSeriesSolvesTheProblem(t *testing.T) {
	const h = 2e-4
	// No flow, downward and upward flow, and the upward flow at which the first eigenfunction is a line.
	for _, flow := range [][2]float64{{0, 0}, {3, 5}, {-2, -0.5}, {1, -1 / 0.8}, {1, -6}} {
		s := bed{width: 1.3, depth: 0.8, river: 0.4, diffusivity: 0.05, omega: 5, a: flow[0], b: flow[1]}
		near := func(what string, got, want, tolerance float64) {
			if !(math.Abs(got-want) <= tolerance) {
				t.Errorf("with a, b = %v, %s is %g, not %g", flow, what, got, want)
			}
		}
		for _, p := range [][3]float64{{0.2, 0.1, 0.1}, {0.5, 0.2, 0.6}, {0.3, 0.7, 2}} {
			x, z, time := p[0], p[1], p[2]
			left, right, above, below := s.at(t, x-h, z, time), s.at(t, x+h, z, time), s.at(t, x, z-h, time), s.at(t, x, z+h, time)
			change := (left+right+above+below-4*s.at(t, x, z, time))/(h*h) - (s.a*(right-left)+s.b*(below-above))/h
			near("the rate", (s.at(t, x, z, time+h)-s.at(t, x, z, time-h))/(2*h), s.diffusivity*change, 1e-4)
			near("the start", s.at(t, x, z, 1e-3), 0, 1e-9)
			near("the slope at the bottom", (s.at(t, x, s.depth+h, time)-s.at(t, x, s.depth-h, time))/(2*h), 0, 1e-5)
			for _, side := range []float64{0, s.width} {
				near("the slope at a side", (s.at(t, side+h, z, time)-s.at(t, side-h, z, time))/(2*h), 0, 1e-5)
			}
			near("the surface", 2*s.at(t, x, 1e-3, time)-s.at(t, x, 2e-3, time), s.surface(x, time), 1e-3)
		}
	}
}
