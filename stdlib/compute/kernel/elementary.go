package kernel

import (
	"math"
	"math/big"
	"sync"

	"github.com/thalweg/thalweg/dsl/sym"
)

// The elementary functions, expanded into primitives once for every processor.
// Each is accurate to a few units in the last place.

const (
	digitsOfPi  = "3.14159265358979323846264338327950288419716939937510582097494459"
	digitsOfLn2 = "0.693147180559945309417232121458176568075500134360255254120680009"
)

func (l *lowering) mantissaBits() int { return by(l, 23, 52) }

func (l *lowering) bias() float64 { return by(l, 127.0, 1023.0) }

// integerShift moves a whole number into the lowest bits of a float when added to it.
func (l *lowering) integerShift() float64 { return math.Ldexp(1.5, l.mantissaBits()) }

func (l *lowering) clamp(x value, low, high float64) value {
	return l.op(opMax, l.number(low), l.op(opMin, l.number(high), x))
}

// polynomial is the sum of coefficient(k) * x^k for k up to degree.
func (l *lowering) polynomial(x value, degree int, coefficient func(k int) float64) value {
	sum := l.number(coefficient(degree))
	for k := degree - 1; k >= 0; k-- {
		sum = l.op(opMulAdd, sum, x, l.number(coefficient(k)))
	}
	return sum
}

// remainder is x - n*c, with the constant c split into parts so that it carries more digits than a float.
func (l *lowering) remainder(x, n value, digits string, parts int) value {
	rest, _, _ := big.ParseFloat(digits, 10, 256, big.ToNearestEven)
	for range parts {
		part, _ := rest.Float64()
		part = by(l, float64(float32(part)), part)
		x = l.op(opNegMulAdd, n, l.number(part), x)
		rest.Sub(rest, big.NewFloat(part))
	}
	return x
}

func (l *lowering) powerOfTwo(n value) value {
	return l.shift(opShiftLeft, l.op(opAdd, n, l.number(l.integerShift()+l.bias())), l.mantissaBits())
}

// parity is the sign bit if the whole number n is odd.
func (l *lowering) parity(n value) value {
	return l.shift(opShiftLeft, l.op(opAdd, n, l.number(l.integerShift())), by(l, 31, 63))
}

func inverseFactorial(k int) float64 { return 1 / math.Gamma(float64(k+1)) }

func (l *lowering) exp(x value) value {
	x = l.clamp(x, by(l, -105.0, -746.0), by(l, 89.0, 710.0))
	n := l.op(opRound, l.op(opMul, x, l.number(math.Log2E)))
	series := l.polynomial(l.remainder(x, n, digitsOfLn2, 2), by(l, 7, 13), inverseFactorial)
	// Scaling in two halves reaches infinity and the subnormals.
	half := l.op(opFloor, l.op(opMul, n, l.number(0.5)))
	return l.op(opMul, l.op(opMul, series, l.powerOfTwo(half)), l.powerOfTwo(l.op(opSub, n, half)))
}

// tanh writes x = y + n*ln(2)/2, takes tanh(y) = p/q from Lambert's continued
// fraction, and joins the two by the addition formula, all with one division.
func (l *lowering) tanh(x value) value {
	limit := by(l, 10.0, 20.0)
	x = l.clamp(x, -limit, limit)
	shift := l.number(l.integerShift() + l.bias() - 1)
	shifted := l.op(opMulAdd, x, l.number(2/math.Ln2), shift)
	y := l.op(opNegMulAdd, l.op(opSub, shifted, shift), l.number(math.Ln2/2), x)
	square := l.op(opMul, y, y)
	series := func(coefficients []float64) value {
		return l.polynomial(square, len(coefficients)-1, func(k int) float64 { return coefficients[k] / coefficients[0] })
	}
	p := l.op(opMul, y, series(by(l, []float64{15, 1}, []float64{10395, 1260, 21})))
	q := series(by(l, []float64{15, 6}, []float64{10395, 4725, 210, 1}))
	m := l.op(opSub, l.shift(opShiftLeft, shifted, l.mantissaBits()), l.number(0.5)) // (2^n - 1)/2
	sum := l.op(opAdd, p, q)
	return l.op(opDiv, l.op(opMulAdd, m, sum, p), l.op(opMulAdd, m, sum, q))
}

func (l *lowering) log(x value) value {
	bits := l.mantissaBits()
	zero, one, tiny, whole := l.number(0), l.number(1), l.number(math.Ldexp(1, 1-int(l.bias()))), math.Ldexp(1, bits)
	normal := l.op(opSelectLess, x, tiny, l.op(opMul, x, l.number(whole)), x)
	offset := l.op(opSelectLess, x, tiny, l.number(whole+l.bias()+float64(bits)), l.number(whole+l.bias()))
	exponent := l.op(opSub, l.op(opOr, l.shift(opShiftRight, normal, bits), l.number(whole)), offset)
	mantissa := l.op(opOr, l.op(opAnd, normal, l.pattern(1<<bits-1)), one)
	root := l.number(math.Sqrt2)
	exponent = l.op(opSelectLess, root, mantissa, l.op(opAdd, exponent, one), exponent)
	mantissa = l.op(opSelectLess, root, mantissa, l.op(opMul, mantissa, l.number(0.5)), mantissa)

	s := l.op(opDiv, l.op(opSub, mantissa, one), l.op(opAdd, mantissa, one)) // log(m) = 2 atanh(s)
	series := l.polynomial(l.op(opMul, s, s), by(l, 4, 10), func(k int) float64 { return 2 / float64(2*k+1) })
	result := l.op(opMulAdd, exponent, l.number(math.Ln2), l.op(opMul, s, series))
	positive := l.op(opSelectLess, x, l.number(math.Inf(1)), result, x)
	return l.op(opSelectLess, zero, x, positive, l.op(opSelectEqual, x, zero, l.number(math.Inf(-1)), l.number(math.NaN())))
}

// sineAbout is sin(x - turns*pi), negated if odd is.
func (l *lowering) sineAbout(x, turns, odd value) value {
	r := l.clamp(l.remainder(x, turns, digitsOfPi, 3), -2, 2) // an x too large to reduce still gives a bounded answer
	series := l.polynomial(l.op(opMul, r, r), by(l, 6, 10), func(k int) float64 { return float64(1-k%2*2) * inverseFactorial(2*k+1) })
	return l.op(opXor, l.op(opMul, r, series), l.parity(odd))
}

func (l *lowering) sin(x value) value {
	n := l.op(opRound, l.op(opMul, x, l.number(1/math.Pi)))
	return l.sineAbout(x, n, n)
}

func (l *lowering) cos(x value) value {
	n := l.op(opFloor, l.op(opMulAdd, x, l.number(1/math.Pi), l.number(1)))
	return l.sineAbout(x, l.op(opSub, n, l.number(0.5)), n)
}

func (l *lowering) pow(base, exponent value, written sym.Expr) value {
	if p, ok := written.Value(); ok && p != math.Floor(p) {
		return l.exp(l.op(opMul, exponent, l.log(base)))
	}
	zero := l.number(0)
	size := l.exp(l.op(opMul, exponent, l.log(l.abs(base))))
	negative := l.op(opSelectEqual, l.op(opFloor, exponent), exponent, l.op(opXor, size, l.parity(exponent)), l.number(math.NaN()))
	return l.op(opSelectEqual, exponent, zero, l.number(1), l.op(opSelectLess, base, zero, negative, size))
}

// estimate scales a float's bits, which are nearly its logarithm, by the exponent.
func (l *lowering) estimate(x value, exponent float64) value {
	const sag = 0.043 // half the most by which the bits fall short of the logarithm
	dropped, whole := by(l, 8, 12), math.Ldexp(1, l.mantissaBits())
	one := whole + math.Ldexp(l.bias()-sag, l.mantissaBits()-dropped)
	bits := l.op(opOr, l.shift(opShiftRight, x, dropped), l.number(whole))
	return l.shift(opShiftLeft, l.op(opMulAdd, bits, l.number(exponent), l.number((1-exponent)*one)), dropped)
}

// chebyshev is a series on [low, high], fitted to one of Go's own functions when first needed.
type chebyshev struct {
	low, high    float64
	coefficients []float64
}

func fitted(low, high float64, terms int, f func(float64) float64) func() chebyshev {
	return sync.OnceValue(func() chebyshev {
		const nodes = 256 // far more than the terms, to average out the function's own rounding
		cosine := func(multiple int) float64 { return math.Cos(math.Pi * float64(multiple%(4*nodes)) / (2 * nodes)) }
		middle, c := f((low+high)/2), make([]float64, terms)
		for j := range nodes {
			sample := f(low+(high-low)*(1+cosine(2*j+1))/2) - middle
			for k := range c {
				c[k] += sample * cosine(k*(2*j+1)) * 2 / nodes
			}
		}
		c[0] = c[0]/2 + middle
		return chebyshev{low, high, c}
	})
}

// series sums a Chebyshev series by Clenshaw's recurrence.
func (l *lowering) series(x value, fit chebyshev) value {
	c := fit.coefficients
	for !l.double && math.Abs(c[len(c)-1]) < 1e-9 {
		c = c[:len(c)-1]
	}
	width := fit.high - fit.low
	t := l.op(opMulAdd, x, l.number(2/width), l.number(-(fit.low+fit.high)/width))
	twice, next, current := l.op(opAdd, t, t), l.number(0), l.number(c[len(c)-1])
	for k := len(c) - 2; k > 0; k-- {
		next, current = current, l.op(opMulAdd, twice, current, l.op(opSub, l.number(c[k]), next))
	}
	return l.op(opMulAdd, t, current, l.op(opSub, l.number(c[0]), next))
}

var (
	atanOverX = fitted(0, 1, 22, func(square float64) float64 { return math.Atan(math.Sqrt(square)) / math.Sqrt(square) })
	erfOverX  = fitted(0, 1, 14, func(square float64) float64 { return math.Erf(math.Sqrt(square)) / math.Sqrt(square) })
	// erfcScaled is erfc(x) exp(x^2) / t as a function of t = 2/(2 + x), up to where erfc underflows.
	erfcScaled = fitted(2/(2+26.5), 1, 28, func(t float64) float64 {
		x := 2/t - 2
		square := float64(x * x)
		return math.Erfc(x) * math.Exp(square) * (1 + math.FMA(x, x, -square)) / t
	})
)

func (l *lowering) withSignOf(size, x value) value {
	return l.op(opOr, size, l.op(opAnd, x, l.signBit()))
}

func (l *lowering) atan(x value) value {
	size, one := l.abs(x), l.number(1)
	t := l.op(opDiv, l.op(opMin, one, size), l.op(opMax, one, size))
	angle := l.op(opMul, t, l.series(l.op(opMul, t, t), atanOverX()))
	return l.withSignOf(l.op(opSelectLess, one, size, l.op(opSub, l.number(math.Pi/2), angle), angle), x)
}

// tail is erfc(|x|).
func (l *lowering) tail(x value) value {
	size, two := l.op(opMin, l.number(28), l.abs(x)), l.number(2)
	t, square := l.op(opDiv, two, l.op(opAdd, two, size)), l.op(opMul, size, size)
	gauss := l.exp(l.op(opXor, square, l.signBit()))
	gauss = l.op(opNegMulAdd, gauss, l.op(opMulSub, size, size, square), gauss) // what squaring rounded away
	return l.op(opMul, l.op(opMul, t, l.series(t, erfcScaled())), gauss)
}

func (l *lowering) erfc(x value) value {
	return l.op(opSelectLess, x, l.number(0), l.op(opSub, l.number(2), l.tail(x)), l.tail(x))
}

func (l *lowering) erf(x value) value {
	near := l.op(opMul, x, l.series(l.op(opMul, x, x), erfOverX()))
	return l.op(opSelectLess, l.abs(x), l.number(1), near, l.withSignOf(l.op(opSub, l.number(1), l.tail(x)), x))
}
