package regress

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

const (
	linear = "linear"
	// mostLandmarks bounds the rank of the kernel, and mostFeatures the values that are held while fitting.
	mostLandmarks = 1000
	mostFeatures  = 1 << 29
)

func supportVectorType() Type {
	return Type{name: "svr", doc: "Support-vector regression: errors within a margin are free, and larger ones cost in proportion, so that outliers count for little.",
		attributes: []dsl.Attribute{
			{Name: "kernel", Type: dsl.String, Default: squaredExponential, Choices: []string{squaredExponential, linear}, Doc: "The kind of function."},
			{Name: "length", Type: dsl.Number, Min: new(1e-6), Doc: "The length of the squared exponential, in standard deviations of the inputs. By default, the root of half their number."},
			{Name: "cost", Type: dsl.Number, Default: 1.0, Min: new(1e-9), Doc: "The weight of the errors beside the smoothness of the function, often called C."},
			{Name: "margin", Type: dsl.Number, Default: 0.1, Min: new(0.0), Doc: "The error that is free, in standard deviations of the target, often called epsilon."},
		},
		rule: func(s *dsl.Settings) rule {
			return &supportVector{covariance(s.Text("kernel")), optional(s.Value("length")), s.Number("cost"), s.Number("margin")}
		}}
}

type supportVector struct {
	Kernel covariance `json:"kernel"`
	Length *float64   `json:"length"`
	Cost   float64    `json:"cost"`
	Margin float64    `json:"margin"`
}

// fit solves the linear problem, on the inputs or on the features of the kernel's landmarks.
func (v *supportVector) fit(ctx context.Context, pool *compute.Pool, e examples) (s state, err error) {
	n, d := e.x.Dims()
	s = state{}
	features, whitener := e.x, (*mat.Dense)(nil)
	if v.Kernel != linear {
		length := math.Sqrt(float64(d) / 2)
		if v.Length != nil {
			length = *v.Length
		}
		s["lengths"] = rowOf(slices.Repeat([]float64{length}, d)...)
		z := stretched(e.x, s["lengths"])
		if s["points"], whitener, err = v.Kernel.landmarks(ctx, pool, z, mostLandmarks, e.seed); err != nil {
			return nil, err
		}
		if d, _ = whitener.Dims(); n*d > mostFeatures {
			return nil, fmt.Errorf("%d points are too many for this kernel, which takes %d here: sample them, or use kernel = %q", n, mostFeatures/d, linear)
		}
		features = mat.NewDense(n, d, nil)
		for first := 0; first < n; first += batchRows {
			dense.AddProduct(pool, dense.Rows(features, first, first+batchRows), 1, v.Kernel.between(pool, dense.Rows(z, first, first+batchRows), s["points"], nil), whitener.T())
		}
	}
	outputs := e.y.RawMatrix().Cols
	slopes, intercepts := mat.NewDense(outputs, d, nil), make([]float64, outputs)
	pool.Do(outputs, func(_, j int) {
		intercepts[j] = v.descend(ctx, features, mat.Col(nil, j, e.y), e, slopes.RawRowView(j))
	})
	if s["coefficients"], s["intercepts"] = mat.DenseCopyOf(slopes.T()), rowOf(intercepts...); whitener != nil {
		s["coefficients"] = dense.Mul(pool, whitener.T(), slopes.T())
	}
	return s, ctx.Err()
}

// The descent ends when its violations of optimality have shrunk by the tolerance, or after the work of so many passes.
const (
	descentTolerance = 1e-4
	mostPasses       = 2000
)

// dualPoint is what the descent keeps of a point. Its reach is one over its curvature.
type dualPoint struct{ dual, target, bound, curvature, reach float64 }

// descend is coordinate descent on the dual problem (Ho and Lin, 2012), which sets aside the points that
// rest at a bound. The intercept is the slope of a constant feature.
func (v *supportVector) descend(ctx context.Context, features *mat.Dense, y []float64, e examples, slopes []float64) (intercept float64) {
	n, rng, rows := len(y), seeded.New(e.seed, "descent"), features.RawMatrix()
	points, active := make([]dualPoint, n), plugins.Positions(n)
	for i, square := range squaresOf(features) {
		points[i] = dualPoint{target: y[i], bound: v.Cost * e.weights[i], curvature: square + 1, reach: 1 / (square + 1)}
	}
	worstBefore, goal := math.Inf(1), -1.0
	for work := 0; work < mostPasses*n && ctx.Err() == nil; {
		for i := range active {
			j, _ := bits.Mul64(rng.Uint64(), uint64(i+1))
			active[i], active[j] = active[j], active[i]
		}
		work += len(active)
		kept, total, worst, whole := active[:0], 0.0, 0.0, len(active) == n
		for _, i := range active {
			p, row := &points[i], rows.Data[i*rows.Stride:][:rows.Cols]
			miss := floats.Dot(row, slopes) + intercept - p.target
			// Most points rest at a bound, on either side by chance, so one test serves both.
			if outside := -miss*math.Copysign(1, p.dual) - v.Margin; math.Abs(p.dual) == p.bound && outside > 0 {
				if outside <= worstBefore {
					kept = append(kept, i)
				}
				continue
			} else if p.dual == 0 && v.Margin-math.Abs(miss) > worstBefore {
				continue
			}
			kept = append(kept, i)
			free := p.dual - miss*p.reach
			dual := math.Copysign(min(p.bound, max(0, math.Abs(free)-v.Margin*p.reach)), free)
			if change := dual - p.dual; change != 0 {
				floats.AddScaled(slopes, change, row)
				violation := math.Abs(change) * p.curvature
				p.dual, intercept, total, worst = dual, intercept+change, total+violation, max(worst, violation)
			}
		}
		if active, worstBefore = kept, worst; goal < 0 {
			goal = descentTolerance * total
		}
		if total <= goal {
			if whole {
				break
			}
			active, worstBefore = plugins.Positions(n), math.Inf(1)
		}
	}
	return intercept
}

func (v *supportVector) mean(pool *compute.Pool, s state) predictor {
	slopes := (&ridge{}).mean(pool, s)
	if v.Kernel != linear {
		slopes = v.Kernel.expansion(pool, s)
	}
	return func(x *mat.Dense) *mat.Dense {
		y := slopes(x)
		y.Apply(func(_, j int, value float64) float64 { return value + s["intercepts"].At(0, j) }, y)
		return y
	}
}
