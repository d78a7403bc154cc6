package randomfield

import (
	"math"
	"math/cmplx"

	"github.com/thalweg/thalweg/dsl"
)

// correlation gives a covariance of variance 1, as a function of the distance in lengths.
func correlation(kind string, smoothness float64) func(r float64) float64 {
	switch {
	case kind == "gaussian":
		return func(r float64) float64 { return math.Exp(-r * r / 2) }
	case kind == "exponential" || smoothness == 0.5:
		return func(r float64) float64 { return math.Exp(-r) }
	case smoothness == 1.5:
		return func(r float64) float64 { x := math.Sqrt(3) * r; return (1 + x) * math.Exp(-x) }
	case smoothness == 2.5:
		return func(r float64) float64 { x := math.Sqrt(5) * r; return (1 + x + x*x/3) * math.Exp(-x) }
	}
	return matern(smoothness)
}

// matern uses that Matérn's function is the mean of exp(-ν r²/2s) over s from a Gamma(ν)
// distribution. In log s the trapezoidal rule converges exponentially.
func matern(nu float64) func(r float64) float64 {
	const negligible = 36 // exp(-36) is below rounding
	step := 0.3 / math.Sqrt(max(1, nu/2))
	logGamma, _ := math.Lgamma(nu)
	var weights, rates []float64
	for u := math.Log(2*nu + 2*negligible); u > -700 && nu*u-logGamma > -negligible; u -= step {
		weights, rates = append(weights, step*math.Exp(nu*u-math.Exp(u)-logGamma)), append(rates, nu/2*math.Exp(-u))
	}
	return func(r float64) (sum float64) {
		if r == 0 {
			return 1
		}
		for i := 0; i < len(rates) && rates[i]*r*r < negligible; i++ {
			sum += weights[i] * math.Exp(-rates[i]*r*r)
		}
		return sum
	}
}

// operatorSpectrum expands the field in the Laplacian's orthonormal eigenfunctions, as many as the grid has cells.
func (f *field) operatorSpectrum() (*spectrum, error) {
	s, volume := &spectrum{}, 1.0
	squares := make([][]float64, len(f.axes))
	for i, a := range f.axes {
		extent := math.Abs(a.step) * float64(a.count)
		volume *= extent
		b, lowest, unit := fourierBasis(a.count, a.count), 0, 2*math.Pi/extent
		if !a.periodic {
			if f.settings.Text("boundary") == "dirichlet" {
				lowest = 1
			}
			b, unit = wallBasis(a.count, lowest), math.Pi/extent
		}
		squares[i] = make([]float64, b.distinct)
		for mode := range squares[i] {
			squares[i][mode] = math.Pow(unit*float64(mode+lowest), 2)
		}
		s.bases = append(s.bases, b)
	}
	for _, square := range outer(squares, 0, func(a, b float64) float64 { return a + b }) {
		amplitude := math.Sqrt(f.numbers["scale"]/volume) * math.Pow(square+f.numbers["tau"]*f.numbers["tau"], -f.numbers["alpha"]/2)
		if square == 0 && f.settings.Bool("centred") {
			amplitude = 0
		}
		if !(amplitude < 1e290) {
			return nil, dsl.Errorf("alpha", "the variance is too large to represent; lower alpha or raise tau")
		}
		s.amplitudes = append(s.amplitudes, amplitude)
	}
	return s, nil
}

// wallBasis is √2 cos(πkx) from k = 0 or √2 sin(πkx) from k = 1, at the centres of the cells of (0, 1).
// Each is a pair of complex exponentials on a circle of twice the length.
func wallBasis(cells, lowest int) basis {
	phases := make([]complex128, cells)
	for i := range phases {
		phases[i] = cmplx.Rect(math.Sqrt(0.5), math.Pi*(float64(i+lowest)/float64(2*cells)-float64(lowest)/2))
	}
	if lowest == 0 {
		phases[0] = 0.5 // the constant, which is added twice
	}
	return basis{in: cells, distinct: cells, circle: 2 * cells, out: cells, spread: func(circle, modes []complex128) {
		clear(circle)
		for i, mode := range modes {
			circle[i+lowest] += mode * phases[i]
			circle[(2*cells-i-lowest)%(2*cells)] += mode * cmplx.Conj(phases[i])
		}
	}}
}

// outer combines one entry of each list in every way, in row-major order.
func outer(lists [][]float64, start float64, combine func(a, b float64) float64) []float64 {
	all := []float64{start}
	for _, list := range lists {
		next := make([]float64, 0, len(all)*len(list))
		for _, a := range all {
			for _, b := range list {
				next = append(next, combine(a, b))
			}
		}
		all = next
	}
	return all
}
