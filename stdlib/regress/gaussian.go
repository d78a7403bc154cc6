package regress

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
)

// GaussianProcess is model "gaussian_process".
func GaussianProcess() Type {
	return Type{name: "gaussian_process", doc: "A Gaussian process, which also gives variances. Its amplitude, its noise and a length for each input maximise the marginal likelihood.",
		attributes: []dsl.Attribute{
			{Name: "kernel", Type: dsl.String, Default: squaredExponential, Choices: []string{squaredExponential, "matern52", "matern32", "exponential"}, Doc: "The covariance, from the smoothest to the roughest."},
			{Name: "length", Type: dsl.Number, Min: new(1e-6), Doc: "Fix every input's length, in its standard deviations."},
			{Name: "noise", Type: dsl.Number, Min: new(0.0), Doc: "Fix the variance of the noise, as a share of the kernel's. A point's noise is this over its weight."},
			{Name: "trend", Type: dsl.String, Choices: []string{"constant", linear}, Doc: "What the process varies about, and returns to far from the data. By default `linear` in a surrogate, and otherwise `constant`."},
			{Name: "exact_points", Type: dsl.Integer, Default: 3000.0, Min: new(0.0), Max: new(20000.0), Doc: "The most points that are fitted exactly. Above it the process is sparse."},
			{Name: "inducing_points", Type: dsl.Integer, Default: 1000.0, Min: new(1.0), Max: new(10000.0), Doc: "The most points through which a sparse process sees the data."},
			{Name: "tuning_points", Type: dsl.Integer, Default: 500.0, Min: new(10.0), Max: new(10000.0), Doc: "How many points, drawn at random, the lengths and the noise are fitted to."},
		},
		rule: func(s *dsl.Settings) rule {
			return &gaussian{covariance(s.Text("kernel")), optional(s.Value("length")), optional(s.Value("noise")), s.Text("trend"), s.Int("exact_points"), s.Int("inducing_points"), s.Int("tuning_points")}
		}}
}

type gaussian struct {
	Kernel   covariance `json:"kernel"`
	Length   *float64   `json:"length"`
	Noise    *float64   `json:"noise"`
	Trend    string     `json:"trend"`
	Exact    int        `json:"exact_points"`
	Inducing int        `json:"inducing_points"`
	Tuning   int        `json:"tuning_points"`
}

// noises is the diagonal that points of some weights add to the kernel.
func noises(noise float64, weights []float64) []float64 {
	diagonal := make([]float64, len(weights))
	for i, weight := range weights {
		diagonal[i] = jitter + noise/weight
	}
	return diagonal
}

// fit leaves the process what a ridge regression does not explain, if it has a trend.
func (g *gaussian) fit(ctx context.Context, pool *compute.Pool, e examples) (state, error) {
	if g.Trend != linear && (g.Trend != "" || !e.joint) {
		return g.fitProcess(ctx, pool, e)
	}
	line, err := new(ridge).fit(ctx, pool, e)
	if err != nil {
		return nil, err
	}
	e.y = mat.DenseCopyOf(e.y)
	dense.AddProduct(pool, e.y, -1, e.x, line["coefficients"])
	s, err := g.fitProcess(ctx, pool, e)
	if err == nil {
		s["trend"] = line["coefficients"]
	}
	return s, err
}

func (g *gaussian) fitProcess(ctx context.Context, pool *compute.Pool, e examples) (state, error) {
	lengths, noise, err := g.tune(ctx, pool, e)
	if err != nil {
		return nil, err
	}
	s := state{"lengths": lengths, "noise": rowOf(noise)}
	z, diagonal := stretched(e.x, lengths), noises(noise, e.weights)
	if len(diagonal) > g.Exact {
		return s, g.fitSparse(ctx, pool, s, z, e, diagonal)
	}
	whitener := g.Kernel.whitener(pool, z, diagonal)
	if whitener == nil {
		return nil, errSingular
	}
	white := dense.Mul(pool, whitener, e.y)
	amplitudes := squaresOf(mat.DenseCopyOf(white.T()))
	floats.Scale(1/float64(len(diagonal)), amplitudes)
	s["points"], s["diagonal"], s["coefficients"], s["amplitudes"] = z, rowOf(diagonal...), dense.Mul(pool, whitener.T(), white), rowOf(amplitudes...)
	return s, nil
}

// fitSparse is Bayesian linear regression on the features of some inducing points. What those miss of a point's
// variance joins its noise (the fully independent training conditional).
func (g *gaussian) fitSparse(ctx context.Context, pool *compute.Pool, s state, z *mat.Dense, e examples, diagonal []float64) error {
	points, whitener, err := g.Kernel.landmarks(ctx, pool, z, g.Inducing, e.seed)
	if err != nil {
		return err
	}
	m, outputs := points.RawMatrix().Rows, e.y.RawMatrix().Cols
	posterior, moments := addDiagonal(mat.NewDense(m, m, nil), slices.Repeat([]float64{1}, m)), mat.NewDense(m, outputs, nil)
	amplitudes := make([]float64, outputs)
	for first := 0; first < len(diagonal); first += batchRows {
		if err := ctx.Err(); err != nil {
			return err
		}
		features := dense.Mul(pool, g.Kernel.between(pool, dense.Rows(z, first, first+batchRows), points, nil), whitener.T())
		precisions := squaresOf(features)
		for i, explained := range precisions {
			precisions[i] = 1 / (diagonal[first+i] + max(0, 1-explained))
		}
		features, y := weighted(features, precisions), weighted(dense.Rows(e.y, first, first+batchRows), precisions)
		dense.AddProduct(pool, posterior, 1, features.T(), features)
		dense.AddProduct(pool, moments, 1, features.T(), y)
		floats.Add(amplitudes, squaresOf(mat.DenseCopyOf(y.T())))
	}
	if !dense.Whiten(pool, posterior) {
		return errSingular
	}
	white := dense.Mul(pool, posterior, moments)
	for j, explained := range squaresOf(mat.DenseCopyOf(white.T())) {
		amplitudes[j] = max(0, amplitudes[j]-explained) / float64(len(diagonal))
	}
	s["points"], s["diagonal"], s["posterior"], s["amplitudes"] = points, rowOf(slices.Repeat([]float64{jitter}, m)...), posterior, rowOf(amplitudes...)
	s["coefficients"] = dense.Mul(pool, whitener.T(), dense.Mul(pool, posterior.T(), white))
	return nil
}

func (g *gaussian) mean(pool *compute.Pool, s state) predictor {
	process := g.Kernel.expansion(pool, s)
	return func(x *mat.Dense) *mat.Dense {
		y := process(x)
		if trend := s["trend"]; trend != nil {
			dense.AddProduct(pool, y, 1, x, trend)
		}
		return y
	}
}

// variance is that of a new measurement of average weight. The whitener is made again, since it is too large to store.
func (g *gaussian) variance(pool *compute.Pool, s state) predictor {
	whitener := g.Kernel.whitener(pool, s["points"], s["diagonal"].RawRowView(0))
	return func(x *mat.Dense) *mat.Dense {
		features := dense.Mul(pool, g.Kernel.between(pool, stretched(x, s["lengths"]), s["points"], nil), whitener.T())
		shares := squaresOf(features)
		for i, explained := range shares {
			shares[i] = max(0, 1-explained) + s["noise"].At(0, 0)
		}
		if posterior := s["posterior"]; posterior != nil {
			floats.Add(shares, squaresOf(dense.Mul(pool, features, posterior.T())))
		}
		return dense.Mul(pool, rowOf(shares...).T(), s["amplitudes"])
	}
}
