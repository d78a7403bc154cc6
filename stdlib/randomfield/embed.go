package randomfield

import (
	"context"
	"math"

	"github.com/thalweg/thalweg/dsl"
)

// maxCovarianceError bounds the error of any covariance of the drawn fields, as a share of the variance.
const maxCovarianceError = 1e-9

// toleratedPerEmbedding leaves room for a Gaussian field, which multiplies three and drops some of their modes.
const toleratedPerEmbedding = maxCovarianceError / 5

// maxEmbedding is the most points that the grid may be padded to.
const maxEmbedding = 1 << 28

// torus is the size of each axis once it is padded so that half of it is at least reach correlation lengths.
func torus(axes []axis, reach float64) (circles []int, points int, err error) {
	total := 1.0
	for _, a := range axes {
		circle := a.count
		if !a.periodic && a.count > 1 {
			circle = 2 * smoothAbove(int(min(max(float64(a.count-1), reach*a.length/math.Abs(a.step)), maxEmbedding)))
		}
		circles, total = append(circles, circle), total*float64(circle)
	}
	if total > maxEmbedding || reach > 1e12 {
		return nil, 0, dsl.Errorf("length", "an exact field would need its grid padded beyond the limit of %d points. Use a shorter length or a coarser grid", maxEmbedding)
	}
	return circles, int(total), nil
}

// embedGaussian uses that the Gaussian covariance is a product over the axes, and has few modes that matter along each.
func embedGaussian(ctx context.Context, axes []axis, variance float64) (*spectrum, error) {
	s := &spectrum{}
	var amplitudes [][]float64
	for _, a := range axes {
		line, err := embed(ctx, []axis{a}, correlation("gaussian", 0), 1, 1)
		if err != nil {
			return nil, err
		}
		b, kept, dropped := line.bases[0], len(line.amplitudes), 0.0
		for ; kept > 1; kept-- {
			if dropped += 2 * math.Pow(line.amplitudes[kept-1], 2); dropped > toleratedPerEmbedding/2 {
				break
			}
		}
		if kept < b.distinct {
			b.in, b.distinct = 2*kept-1, kept
			b.spread = func(circle, modes []complex128) {
				clear(circle)
				copy(circle, modes[:kept])
				copy(circle[len(circle)-kept+1:], modes[kept:])
			}
		}
		s.bases, amplitudes = append(s.bases, b), append(amplitudes, line.amplitudes[:kept])
	}
	s.amplitudes = outer(amplitudes, math.Sqrt(variance), times)
	return s, nil
}

func times(a, b float64) float64 { return a * b }

// embed finds the spectrum of a stationary covariance by circulant embedding: the grid is laid in
// a torus on which the covariance is still valid, enlarged until no eigenvalue that matters is negative.
func embed(ctx context.Context, axes []axis, correlation func(float64) float64, variance float64, threads int) (*spectrum, error) {
	var previous int
	for reach := 0.0; ; reach = max(1, 1.25*reach) {
		circles, points, err := torus(axes, reach)
		if err != nil {
			return nil, err
		}
		if points == previous {
			continue
		}
		previous = points
		for _, tapered := range []bool{false, true} {
			if tapered && reach == 0 {
				continue
			}
			s, covarianceError := onTorus(ctx, axes, circles, tapered, correlation, threads)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if covarianceError <= toleratedPerEmbedding {
				for i := range s.amplitudes {
					s.amplitudes[i] *= math.Sqrt(variance)
				}
				return s, nil
			}
		}
	}
}

// onTorus tries one embedding. Lags longer than the grid never occur in it, so the covariance there is free:
// tapering it smoothly to zero removes the kink at the far side, which lets a rough field do with less padding.
func onTorus(ctx context.Context, axes []axis, circles []int, tapered bool, correlation func(float64) float64, threads int) (s *spectrum, covarianceError float64) {
	s = &spectrum{}
	// The covariance and its spectrum are even along each axis, so half of each circle says it all.
	halves := make([]basis, len(axes))
	squares, tapers, repeats := make([][]float64, len(axes)), make([][]float64, len(axes)), make([][]float64, len(axes))
	points := 1.0
	for i, a := range axes {
		circle := circles[i]
		s.bases, halves[i], points = append(s.bases, fourierBasis(circle, a.count)), evenBasis(circle), points*float64(circle)
		for lag := range circle/2 + 1 {
			steps, taper, repeat := float64(lag), 1.0, 2.0
			if a.periodic { // along the chord, with which every covariance stays valid
				steps = float64(circle) / math.Pi * math.Sin(math.Pi*steps/float64(circle))
			} else if tapered && lag >= a.count {
				taper = fade(float64(lag-a.count+1) / float64(circle/2-a.count+1))
			}
			if 2*lag%circle == 0 {
				repeat = 1
			}
			squares[i] = append(squares[i], math.Pow(min(math.Abs(steps*a.step/a.length), 1e100), 2))
			tapers[i], repeats[i] = append(tapers[i], taper), append(repeats[i], repeat)
		}
	}
	distances, weights := outer(squares, 0, func(a, b float64) float64 { return a + b }), outer(tapers, 1, times)
	row := halves[len(halves)-1].in
	eigenvalues := newSynthesis(halves, threads).run(ctx, func(line int, into []complex128) {
		for i := range into {
			into[i] = complex(weights[line*row+i]*correlation(math.Sqrt(distances[line*row+i])), 0)
		}
	})
	s.amplitudes = distances
	for i, repeat := range outer(repeats, 1, times) {
		share := real(eigenvalues[i]) / points
		s.amplitudes[i] = math.Sqrt(max(share, 0))
		covarianceError += repeat * max(-share, 0)
	}
	return s, covarianceError
}

// fade falls from 1 at 0 to 0 at 1, with all its derivatives zero at both ends.
func fade(x float64) float64 { return 1 / (1 + math.Exp(1/(1-x)-1/x)) }

// smoothAbove is the least number from n on that has no prime factor above 5, which transforms are quickest for.
func smoothAbove(n int) int {
	best := math.MaxInt
	for fives := 1; fives < best; fives *= 5 {
		for odd := fives; odd < best; odd *= 3 {
			size := odd
			for size < n {
				size *= 2
			}
			best = min(best, size)
		}
	}
	return best
}
