package spectral

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"
)

func TestTransformsMatchTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	check := func(f *fft, err error) {
		if err != nil {
			t.Fatal(err)
		}
		b, n, lane := f.blocks.Get().(*block), f.length, f.lanes-1
		re, im := b.parts(0)
		want := make([]complex128, n)
		for j := range n {
			value := complex(random.NormFloat64(), random.NormFloat64())
			re[j*f.lanes+lane], im[j*f.lanes+lane] = real(value), imag(value)
			for k := range want {
				want[k] += value * cmplx.Rect(1, -2*math.Pi*float64(j*k%n)/float64(n))
			}
		}
		re, im = f.run(b, f.lanes)
		for k := range want {
			if got := complex(re[k*f.lanes+lane], im[k*f.lanes+lane]); !(cmplx.Abs(got-want[k]) < 1e-11) {
				t.Fatalf("length %d in %d lanes: mode %d is %v, not %v", n, f.lanes, k, got, want[k])
			}
		}
	}
	for _, n := range []int{1, 2, 3, 7, 11, 26, 32, 45, 48, 97, 128, 210, 400} {
		check(newFFT(n, width))
		if foldable(n) {
			check(newFolded(n))
		}
	}
}
