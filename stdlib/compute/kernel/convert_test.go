package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestConvertRoundsAsGoDoesAndKeepsWithinItsSlices(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for count := range 50 {
		from, single, double := make([]float64, count), make([]float32, count+1), make([]float64, count+1)
		for i := range from {
			from[i] = rng.NormFloat64() * math.Pow(10, float64(rng.IntN(100)-50))
		}
		single[count], double[count] = 7, 7
		Convert(single, from)
		Convert(double, single[:count])
		for i, value := range append(from, 7) {
			if single[i] != float32(value) || double[i] != float64(float32(value)) {
				t.Fatalf("of %d values, %v became %v and then %v", count, value, single[i], double[i])
			}
		}
	}
}
