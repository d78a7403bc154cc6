package streambed

import (
	"context"
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/floats"
)

// bed is a homogeneous section, with x from the middle of the river, z down from the surface and t from the start.
// It starts at zero, its surface is sin(omega t) up to x = river and zero beyond, and no heat is conducted through its other sides.
//
// Its temperature is a sum over the eigenfunctions across the section. Each has a wave, which
// is the state that it settles to, and a transient, which is a sum over the eigenfunctions down the section.
type bed struct {
	width, depth, river, diffusivity, omega float64
	// a and b are the velocities across and down, over twice the diffusivity.
	a, b float64
}

// negligible is the exponent by which a term must have decayed to be left out.
const negligible = 25

// growth is the exponent by which terms can outweigh their sum, and so magnify rounding errors.
func (s bed) growth() float64 {
	across := 0.0
	if s.river < s.width {
		across = max(s.a*(s.width-s.river), -s.a*s.river)
	}
	return across + max(s.b, 0)*s.depth
}

// modesAcross is how many eigenfunctions across the section have at most a given wavenumber.
func (s bed) modesAcross(wavenumber float64) float64 {
	if s.river >= s.width {
		return 1
	}
	return math.Ceil(wavenumber*s.width/math.Pi) + 1
}

// waveModes is how many terms the wave needs at a depth.
func (s bed) waveModes(z float64) float64 {
	return s.modesAcross((negligible + s.growth()) / z)
}

// transientModes is how many terms the transient needs at a time, across the section and down it.
func (s bed) transientModes(t float64) (across, down float64) {
	wavenumber := math.Sqrt((negligible + s.growth()) / (s.diffusivity * t))
	return s.modesAcross(wavenumber), math.Ceil(wavenumber*s.depth/math.Pi) + 1
}

// across writes the nth term of the surface's expansion at each x, and gives the rate at which that term decays.
func (s bed) across(n int, xs, term []float64) (rate float64) {
	k := float64(n) * math.Pi / s.width
	for i, x := range xs {
		switch {
		case n > 0:
			sine, cosine := math.Sincos(k * x)
			term[i] = 2 * math.Sin(k*s.river) * math.Exp(s.a*(x-s.river)) * (k*cosine - s.a*sine) / (s.width * (k*k + s.a*s.a))
		case s.a == 0:
			term[i] = s.river / s.width
		default:
			term[i] = math.Expm1(-2*s.a*s.river) / math.Expm1(-2*s.a*s.width)
		}
	}
	if n == 0 {
		return 0
	}
	return s.diffusivity * (k*k + s.a*s.a)
}

// wave is the complex amplitude that the bed settles to, for each z and then each x. It is left at zero on the surface.
func (s bed) wave(ctx context.Context, xs, zs []float64) ([]complex128, error) {
	amplitudes, term := make([]complex128, len(zs)*len(xs)), make([]float64, len(xs))
	b, depth := complex(s.b, 0), complex(s.depth, 0)
	for n, needed := 0, true; needed && ctx.Err() == nil; n++ {
		gamma := cmplx.Sqrt(b*b + complex(s.across(n, xs, term)/s.diffusivity, s.omega/s.diffusivity))
		withEcho := func(z complex128) complex128 { return gamma + b + (gamma-b)*cmplx.Exp(-2*gamma*(depth-z)) }
		needed = false
		for j, z := range zs {
			if z <= 0 || float64(n) >= s.waveModes(z) {
				continue
			}
			needed = true
			profile := cmplx.Exp((b-gamma)*complex(z, 0)) * withEcho(complex(z, 0)) / withEcho(0)
			for i, value := range term {
				amplitudes[j*len(xs)+i] += profile * complex(value, 0)
			}
		}
	}
	return amplitudes, ctx.Err()
}

// oscillator gives sin(k z) / k and its slope, where k is the root of a square that may be negative.
func oscillator(square, z float64) (value, slope float64) {
	switch root := math.Sqrt(math.Abs(square)); {
	case square > 0:
		return math.Sin(root*z) / root, math.Cos(root * z)
	case square < 0:
		return math.Sinh(root*z) / root, math.Cosh(root * z)
	}
	return z, 1
}

// downMode is an eigenfunction down the section.
type downMode struct {
	rate float64
	// shape is its value at each z, times its share of a change at the surface.
	shape []float64
}

// down finds the mth eigenfunction, from 0. Under a strong upward flow the first is hyperbolic, and its wavenumber counts as negative.
func (s bed) down(m int, zs []float64) downMode {
	low, high := float64(m)*math.Pi/s.depth, float64(m+1)*math.Pi/s.depth
	if m == 0 {
		low = min(s.b, 0)
	}
	var square float64
	for range 64 {
		middle := (low + high) / 2
		square = middle * math.Abs(middle)
		if value, slope := oscillator(square, s.depth); (slope+s.b*value > 0) == (m%2 == 0) {
			low = middle
		} else {
			high = middle
		}
	}
	value, slope := oscillator(square, s.depth)
	norm := (s.depth - value*slope) / (2 * square)
	if small := square * s.depth * s.depth; math.Abs(small) < 1e-5 { // where that difference cancels
		norm = math.Pow(s.depth, 3) / 3 * (1 - small/5)
	}
	mode := downMode{rate: s.diffusivity * (s.b*s.b + square), shape: make([]float64, len(zs))}
	for j, z := range zs {
		value, _ := oscillator(square, z)
		mode.shape[j] = s.diffusivity * math.Exp(s.b*z) * value / norm
	}
	return mode
}

// solve writes the temperature at each of the rising times into that time's slice, for each x and then each z.
func (s bed) solve(ctx context.Context, xs, zs, times []float64, slice func(time int) []float64) error {
	wave, err := s.wave(ctx, xs, zs)
	if err != nil {
		return err
	}
	var modes []downMode
	term, profile := make([]float64, len(xs)), make([]float64, len(zs))
	for time, t := range times {
		if t <= 0 {
			continue
		}
		field, turn := slice(time), cmplx.Rect(1, s.omega*t)
		for i, x := range xs {
			for j, z := range zs {
				if field[i*len(zs)+j] = imag(wave[j*len(xs)+i] * turn); z <= 0 {
					field[i*len(zs)+j] = s.surface(x, t)
				}
			}
		}
		across, down := s.transientModes(t)
		for len(modes) < int(down) {
			modes = append(modes, s.down(len(modes), zs))
		}
		for n := range int(across) {
			if err := ctx.Err(); err != nil {
				return err
			}
			acrossRate := s.across(n, xs, term)
			clear(profile)
			for _, mode := range modes[:int(down)] {
				rate := acrossRate + mode.rate
				floats.AddScaled(profile, s.omega*math.Exp(-rate*t)/(rate*rate+s.omega*s.omega), mode.shape)
			}
			for i, value := range term {
				floats.AddScaled(field[i*len(zs):][:len(zs)], value, profile)
			}
		}
	}
	return nil
}

func (s bed) surface(x, t float64) float64 {
	if x > s.river {
		return 0
	}
	return math.Sin(s.omega * t)
}
