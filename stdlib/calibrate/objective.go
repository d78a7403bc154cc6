package calibrate

import (
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/metric"
)

// The weighted sums over one series from which most losses follow.
const (
	squaredErrors = iota
	absoluteErrors
	signedErrors
	// errorsByAnomalies are the errors times the observations' departures from their mean.
	errorsByAnomalies
	squaredLogErrors
	sumCount
)

type sums [sumCount]float64

// terms are what one point adds to each sum before its weight, and zero where there is no observation.
func terms(predicted, observed, mean sym.Expr) [sumCount]sym.Expr {
	seen := func(e sym.Expr) sym.Expr {
		return sym.Where(sym.Less(sym.Const(-math.MaxFloat64), observed), e, sym.Zero)
	}
	lifted := func(e sym.Expr) sym.Expr {
		return sym.Add(sym.Max(e, sym.Zero), sym.Scale(metric.LogOffsetShare, mean))
	}
	miss := seen(sym.Sub(predicted, observed))
	// Max may swallow a NaN, which the plain error is added to keep.
	logMiss := sym.Add(seen(sym.Log(sym.Div(lifted(predicted), lifted(observed)))), sym.Where(sym.Less(sym.Abs(miss), sym.Const(math.MaxFloat64)), sym.Zero, miss))
	return [...]sym.Expr{sym.Square(miss), sym.Abs(miss), miss, sym.Mul(miss, seen(sym.Sub(observed, mean))), sym.Square(logMiss)}
}

// measure is a kind of loss: zero for a perfect fit, and more for a worse one.
type measure struct {
	name, formula string
	needs         []int
	// of is the loss of one series. It is nil for a measure that needs the whole series, which is the size of the metric of its name.
	of func(s sums, o *observations) float64
	// pooled says that series count by their weights, as if they were one, and root that the loss is the root of that mean.
	pooled, root bool
	// squares says that the loss is proportional to its one sum, of squares.
	squares bool
}

func klingGupta(relative bool) func(sums, *observations) float64 {
	return func(s sums, o *observations) float64 {
		bias, shared := s[signedErrors]/o.weight, s[errorsByAnomalies]/o.weight
		return 1 - metric.Moments{PredictedMean: o.mean + bias, ObservedMean: o.mean, ObservedVariance: o.variance, Covariance: o.variance + shared,
			PredictedVariance: max(o.variance+2*shared+s[squaredErrors]/o.weight-bias*bias, 0)}.KlingGupta(relative)
	}
}

func measures() []measure {
	mean := func(sum int) func(sums, *observations) float64 {
		return func(s sums, o *observations) float64 { return s[sum] / o.weight }
	}
	moments := []int{squaredErrors, signedErrors, errorsByAnomalies}
	return []measure{
		{name: "nse", formula: "1 - nse", needs: []int{squaredErrors}, squares: true, of: func(s sums, o *observations) float64 { return s[squaredErrors] / o.weight / o.variance }},
		{name: "log_nse", formula: "1 - log_nse", needs: []int{squaredLogErrors}, squares: true, of: func(s sums, o *observations) float64 { return s[squaredLogErrors] / o.weight / o.logVariance }},
		{name: "kge", formula: "1 - kge", needs: moments, of: klingGupta(false)},
		{name: "kge_2012", formula: "1 - kge_2012", needs: moments, of: klingGupta(true)},
		{name: "mse", formula: "mse", needs: []int{squaredErrors}, of: mean(squaredErrors), pooled: true, squares: true},
		{name: "rmse", formula: "rmse", needs: []int{squaredErrors}, of: mean(squaredErrors), pooled: true, root: true},
		{name: "mae", formula: "mae", needs: []int{absoluteErrors}, of: mean(absoluteErrors), pooled: true},
		{name: "pbias", formula: "|pbias|", needs: []int{signedErrors}, of: func(s sums, o *observations) float64 { return 100 * math.Abs(s[signedErrors]/o.weight/o.mean) }},
		{name: "fhv", formula: "|fhv|"}, {name: "fms", formula: "|fms|"}, {name: "flv", formula: "|flv|"},
	}
}

func measureNames() (names []string) {
	for _, m := range measures() {
		names = append(names, m.name)
	}
	return names
}

// objective is a measure averaged over some targets.
type objective struct {
	measure
	label   string
	targets []int
	score   func(predicted, observed []float64) float64
}

// objectivesOf reads the setting: a name, a list of names, or a name for each target.
func objectivesOf(settings *dsl.Settings, targets []string) (objectives []objective, err error) {
	every := make([]int, len(targets))
	for i := range every {
		every[i] = i
	}
	add := func(value any, prefix string, over []int) {
		name, isText := value.(string)
		at := slices.Index(measureNames(), name)
		switch {
		case !isText:
			err = dsl.Errorf("objective", `write objective = "nse", a list of such names, or one for each target, as in { q = "kge", snow = "rmse" }`)
		case at < 0:
			err = dsl.NoSuch("objective", "calibrate", "objective", name, measureNames())
		case slices.ContainsFunc(objectives, func(o objective) bool { return o.label == prefix+name }):
			err = dsl.Errorf("objective", "%s is listed twice", name)
		default:
			scores := metric.Scores()
			score := scores[slices.IndexFunc(scores, func(s metric.Score) bool { return s.Name == name })]
			objectives = append(objectives, objective{measures()[at], prefix + name, over, score.Of})
		}
	}
	switch value := settings.Value("objective").(type) {
	case []any:
		for _, item := range value {
			add(item, "", every)
		}
	case *dsl.Settings:
		for _, target := range value.Names() {
			if !slices.Contains(targets, target) {
				return nil, dsl.NoSuch("objective", "the calibration", "target", target, targets)
			}
			add(value.Value(target), target+"_", []int{slices.Index(targets, target)})
		}
	default:
		add(value, "", every)
	}
	if objectives == nil && err == nil {
		err = dsl.Errorf("objective", "name at least one objective")
	}
	return objectives, err
}

// observations are one target's values along one series, with gaps wherever they do not count.
type observations struct {
	// weights is nil if all count alike.
	values, weights                     []float64
	count                               int
	weight, mean, variance, logVariance float64
}

func newObservations(values, weights []float64) *observations {
	o := &observations{values: values, weights: weights}
	o.each(func(_ int, _, weight float64) { o.count, o.weight = o.count+1, o.weight+weight })
	o.mean, o.variance = o.moments(func(value float64) float64 { return value })
	_, o.logVariance = o.moments(o.log)
	return o
}

func (o *observations) each(visit func(at int, value, weight float64)) {
	for at, value := range o.values {
		switch {
		case math.IsNaN(value):
		case o.weights == nil:
			visit(at, value, 1)
		default:
			visit(at, value, o.weights[at])
		}
	}
}

// moments gives a variance of exactly zero for values that are all alike.
func (o *observations) moments(f func(float64) float64) (mean, variance float64) {
	total := 0.0
	o.each(func(_ int, value, weight float64) {
		x := f(value)
		total += weight
		step := x - mean
		mean += weight / total * step
		variance += weight * step * (x - mean)
	})
	return mean, variance / total
}

func (o *observations) log(value float64) float64 {
	return math.Log(max(value, 0) + metric.LogOffsetShare*o.mean)
}

// sum adds up what terms gives. It leaves out the logarithms, which are dear, unless they are needed.
func (o *observations) sum(predicted []float64, logs bool) (s sums) {
	o.each(func(at int, value, weight float64) {
		miss := predicted[at] - value
		s[squaredErrors] += weight * miss * miss
		s[absoluteErrors] += weight * math.Abs(miss)
		s[signedErrors] += weight * miss
		s[errorsByAnomalies] += weight * miss * (value - o.mean)
		if logs {
			miss = o.log(predicted[at]) - o.log(value)
			s[squaredLogErrors] += weight * miss * miss
		}
	})
	return s
}

// ofSeries is an objective's loss on one series, from the predictions themselves.
func (j *objective) ofSeries(predicted []float64, o *observations) float64 {
	if j.of != nil {
		return j.of(o.sum(predicted, j.needs[0] == squaredLogErrors), o)
	}
	var p, observed []float64
	o.each(func(at int, value, _ float64) { p, observed = append(p, predicted[at]), append(observed, value) })
	if slices.ContainsFunc(p, is.NotFinite) {
		return math.NaN()
	}
	return math.Abs(j.score(p, observed))
}

// appendResiduals gives numbers whose squares add up to a share of the loss on one series.
func (j *objective) appendResiduals(to, predicted []float64, o *observations, share float64) []float64 {
	var unit sums
	unit[j.needs[0]] = share
	factor := j.of(unit, o)
	o.each(func(at int, value, weight float64) {
		miss := predicted[at] - value
		if j.needs[0] == squaredLogErrors {
			miss = o.log(predicted[at]) - o.log(value)
		}
		to = append(to, miss*math.Sqrt(weight*factor))
	})
	return to
}
