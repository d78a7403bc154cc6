package pinn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// maxLinearised is the most parameters that a problem with unknowns may have, since their intervals need a matrix of all pairs.
const maxLinearised = 15000

const (
	// ridge damps the normal matrix no more than rounding asks for, so that the network is free to make up for a change in an unknown.
	ridge = 1e-12
	// entangled is the correlation from which two estimates are said to depend on each other.
	entangled = 0.99
	// noiseProbes is about how many measurements tell how much of the noise is fitted.
	noiseProbes = 128
)

// estimate says how well the data determines an unknown.
type estimate struct {
	bounded
	value, low, high float64
	// deviation is the standard error in the user's units. It is infinite if the loss is flat along this unknown.
	deviation float64
	// partners are the unknowns that can make up for it.
	partners []string
}

// estimates linearise the whole fit, network and all, about its optimum. Each residual counts as noise of its
// rule's own size, so the covariance is H⁻¹ (Σ variance JᵀJ) H⁻¹, with H the sum of JᵀJ over the rules.
func (o *objective) estimates(parameters []float64) ([]estimate, error) {
	if _, err := o.Draw(parameters, fit.Round{}); err != nil {
		return nil, err
	}
	for _, p := range o.parts { // balanced and causal weights only lead the way to the optimum
		for rule := range p.rules {
			delete(p.columns, weightInput(rule))
		}
	}
	size, first := len(parameters), len(parameters)-len(o.unknowns)
	normal := mat.NewDense(size, size, nil)
	if err := o.Normal(parameters, normal); err != nil {
		return nil, err
	}
	factor := fit.NewFactor(o.pool, normal, ridge)
	if factor == nil {
		return nil, errors.New("the fit's gradients are not finite, so its unknowns have no intervals")
	}
	inverse := mat.NewDense(len(o.unknowns), size, nil)
	for j := range o.unknowns {
		inverse.Set(j, first+j, 1)
		factor.Solve(inverse.RawRowView(j))
	}
	variances, slack, measured, freedom := make([]float64, len(o.unknowns)), 0.0, 0, 0.0
	for _, p := range o.parts {
		if p.place == observed {
			measured += p.points.count()
		}
	}
	for _, p := range o.parts {
		o.squares(p, parameters, p.columns)
		left, err := 1.0, error(nil)
		if p.place != observed {
			slack += p.weight * floats.Sum(p.means)
		} else if left, err = o.noiseLeft(p, parameters, factor, max(noiseProbes*p.points.count()/measured, 1)); err != nil {
			return nil, err
		} else {
			freedom += left * float64(p.points.count())
		}
		if err := o.rows(p, parameters, func(rule int, block *mat.Dense) {
			pulls := dense.Mul(o.pool, inverse, block.T())
			for j := range variances {
				variances[j] += p.means[rule] / left * p.weight / float64(p.points.count()*p.copies()) * floats.Dot(pulls.RawRowView(j), pulls.RawRowView(j))
			}
		}); err != nil {
			return nil, err
		}
	}
	quantile := distuv.StudentsT{Sigma: 1, Nu: max(freedom, 1)}.Quantile((1 + o.settings.Number("confidence")) / 2)
	estimates := make([]estimate, len(o.unknowns))
	for j, u := range o.unknowns {
		e, free, own := &estimates[j], parameters[first+j], inverse.At(j, first+j)
		value := u.Value(sym.Var(u.name))
		at := sym.NewTape(sym.Vars(u.name), value, sym.Partial(value, sym.Var(u.name))).Eval(free)
		*e = estimate{bounded: u, value: at[0], deviation: at[1] * math.Sqrt(variances[j])}
		// A change that costs no more than the equations' own residual does, with all else fitted again, cannot be seen.
		change := (u.High - u.Low) / 2
		if u.Low*u.High > 0 {
			change = e.value
		}
		if cost := math.Pow(change/at[1], 2) / own; measured <= len(o.unknowns) || !(cost > 2*slack) || own*normal.At(first+j, first+j) > 0.01/factor.Damping {
			e.deviation = math.Inf(1)
		}
		reach := quantile * e.deviation / at[1] * (1 - math.Pow(math.Tanh(free), 2)) / 2
		if e.low, e.high = u.Low, u.High; reach < 1 {
			e.low, e.high = u.at(max(u.Share(e.value)-reach, 0)), u.at(min(u.Share(e.value)+reach, 1))
		}
		for k, other := range o.unknowns {
			if k != j && math.Abs(inverse.At(j, first+k)) > entangled*math.Sqrt(own*inverse.At(k, first+k)) {
				e.partners = append(e.partners, other.name)
			}
		}
	}
	return estimates, nil
}

// noiseLeft is the share of the noise's variance that stays in a part's misfit, judged by about so many of its measurements.
// The rest is what the fit follows, by bending the equations as well as by moving the unknowns, and is most of it where data is sparse.
func (o *objective) noiseLeft(p *part, parameters []float64, factor *fit.Factor, probes int) (float64, error) {
	stride, seen := max(p.points.count()/probes, 1), 0
	var responses, left []float64
	err := o.rows(p, parameters, func(_ int, block *mat.Dense) {
		for i := range block.RawMatrix().Rows {
			if seen++; seen%stride == 0 {
				response := slices.Clone(block.RawRowView(i))
				factor.Solve(response)
				responses, left = append(responses, response...), append(left, 1-2*floats.Dot(response, block.RawRowView(i)))
			}
		}
	})
	if err != nil {
		return 0, err
	}
	total := floats.Sum(left)
	err = o.rows(p, parameters, func(_ int, block *mat.Dense) {
		total += math.Pow(mat.Norm(dense.Mul(o.pool, mat.NewDense(len(left), len(parameters), responses), block.T()), 2), 2)
	})
	return max(total/float64(len(left)), ridge), err
}

// warning is empty for an estimate that can be relied on.
func (e estimate) warning() string {
	switch width, share := e.Share(e.high)-e.Share(e.low), e.Share(e.value); {
	case width > 0.2 && e.partners != nil:
		return fmt.Sprintf("the data cannot tell %s apart from %s. Fix one of them, or measure something that depends on them differently", e.name, dsl.Listing(e.partners))
	case width > 0.9:
		return "the data does not determine " + e.name
	case min(share, 1-share) < 1e-3:
		return fmt.Sprintf("%s ended on a bound, at %.4g", e.name, e.value)
	}
	return ""
}

// report gives the values that a result has for its unknowns.
func report(estimates []estimate) map[string]any {
	intervals, deviations, warnings := map[string]any{}, map[string]any{}, []any{}
	for _, e := range estimates {
		if intervals[e.name], deviations[e.name] = []any{e.low, e.high}, nil; is.Finite(e.deviation) {
			deviations[e.name] = e.deviation
		}
		if warning := e.warning(); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	return map[string]any{"intervals": intervals, "standard_errors": deviations, "warnings": warnings}
}
