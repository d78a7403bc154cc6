package operator

import (
	"math"
	"math/cmplx"
	"testing"
)

// Waves at or beyond the Nyquist frequency are left out, since they would alias and would leave a spectrum that is not Hermitian.
func TestSpectraOfOddEvenAndPrimeGrids(t *testing.T) {
	for _, points := range [][2]int{{6, 9}, {9, 8}, {11, 7}, {8, 6}} {
		for modes := 2; modes <= 5; modes++ {
			values := noise([]string{"f"}, []string{"x"}, points[0]*points[1]).Variables[0].Values[:points[0]*points[1]]
			c := config{Axes: []axis{{Points: points[0], Modes: modes, Periodic: true}, {Points: points[1], Modes: modes, Periodic: true}}}
			spectrum, count := spectrumOf(c, (*config).fourier, values), (2*modes-1)*modes
			for mode := range count {
				var want complex128
				if k, l := mode/modes-(modes-1), mode%modes; 2*max(k, -k) < points[0] && 2*l < points[1] {
					for p, value := range values {
						want += cmplx.Rect(value, -2*math.Pi*(float64(k*(p/points[1]))/float64(points[0])+float64(l*(p%points[1]))/float64(points[1])))
					}
				}
				if got := complex(spectrum[mode], spectrum[count+mode]); cmplx.Abs(got-want) > 1e-10 {
					t.Fatalf("on %v points, mode %d of %d along each axis is %v, not %v", points, mode, modes, got, want)
				}
			}
		}
	}
}
