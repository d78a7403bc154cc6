package calibrate

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// leastCurvature is the eigenvalue, of JᵀJ scaled to a unit diagonal, below which finite differences cannot tell a direction from flat.
const leastCurvature = 1e-12

// addIntervals linearises the model about each group's optimum, on the scale that was searched.
// A parameter that the data does not determine gets its bounds as its interval, and no standard error.
func (d *driver) addIntervals(ctx context.Context, values map[string]any) error {
	deviations, quantiles := make([][]float64, d.groups), make([]float64, d.groups)
	for group, s := range d.searches {
		points := search.Stencil(s.Best.Point)
		outcomes, err := d.evaluators[0].evaluate(ctx, group, d.candidates(points), true, d.host.Threads())
		if err != nil {
			return err
		}
		stencil := make([]search.Member, len(points))
		for i := range stencil {
			stencil[i] = search.Member{Point: points[i], Outcome: outcomes[i]}
		}
		deviations[group], quantiles[group] = slices.Repeat([]float64{math.Inf(1)}, s.Size), 1
		residuals := outcomes[0].Residuals
		if freedom := float64(len(residuals) - s.Size); freedom > 0 {
			normal, _ := search.Curvature(stencil)
			deviations[group] = deviationsOf(mat.NewSymDense(s.Size, normal), floats.Dot(residuals, residuals)/freedom)
			quantiles[group] = distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile((1 + d.settings.Number("confidence")) / 2)
		}
	}
	moved := func(group, j int, by float64) float64 {
		point := slices.Clone(d.searches[group].Best.Point)
		point[j] += by
		return d.values(point)[j]
	}
	values["intervals"] = d.byParameter(func(group, j int) any {
		reach := quantiles[group] * deviations[group][j]
		return []any{moved(group, j, -reach), moved(group, j, reach)}
	})
	values["standard_errors"] = d.byParameter(func(group, j int) any {
		bound, deviation := d.model.Bounds[j], deviations[group][j]
		switch {
		case is.NotFinite(deviation):
			return nil
		case logarithmic(bound):
			return deviation * moved(group, j, 0) * math.Log(bound.High/bound.Low)
		}
		return deviation * (bound.High - bound.Low)
	})
	return nil
}

// deviationsOf gives the roots of the diagonal of variance (JᵀJ)⁻¹, which are infinite along flat directions.
func deviationsOf(normal *mat.SymDense, variance float64) []float64 {
	n := normal.SymmetricDim()
	scales, scaled := make([]float64, n), mat.NewSymDense(n, nil)
	for i := range n {
		scales[i] = math.Sqrt(normal.At(i, i))
		for j := range i + 1 {
			if scales[i]*scales[j] > 0 {
				scaled.SetSym(i, j, normal.At(i, j)/scales[i]/scales[j])
			}
		}
	}
	deviations := slices.Repeat([]float64{math.Inf(1)}, n)
	var eigen mat.EigenSym
	if !eigen.Factorize(scaled, true) {
		return deviations
	}
	var directions mat.Dense
	eigen.VectorsTo(&directions)
	for i := range n {
		inverse, flat := 0.0, 0.0
		for k, curvature := range eigen.RawValues() {
			if part := directions.At(i, k) * directions.At(i, k); curvature > leastCurvature {
				inverse += part / curvature
			} else {
				flat += part
			}
		}
		if flat < 1e-6 {
			deviations[i] = math.Sqrt(variance*inverse) / scales[i]
		}
	}
	return deviations
}
