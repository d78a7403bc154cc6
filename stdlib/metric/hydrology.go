package metric

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// leastFlow stands in for a flow of zero or less whose logarithm is needed.
const leastFlow = 1e-6

// LogOffsetShare is the share of the observations' mean that log_nse adds to every value.
const LogOffsetShare = 0.01

func hydrological() []Score {
	return []Score{
		{Name: "nse", Of: efficiency, Doc: "Nash-Sutcliffe efficiency: 1 is perfect, and 0 is no better than the observations' mean."},
		{Name: "log_nse", Of: logEfficiency, Doc: "Nash-Sutcliffe efficiency of ln(value + ε), which stresses low flows. ε is a hundredth of the observations' mean, and a negative value counts as zero."},
		{Name: "kge", Of: klingGupta(false), Doc: "Kling-Gupta efficiency (Gupta et al. 2009), from the correlation and the ratios of the means and of the standard deviations. 1 is perfect, and the observations' mean scores -0.41."},
		{Name: "kge_2012", Of: klingGupta(true), Doc: "Kling-Gupta efficiency with the ratio of the coefficients of variation in place of the standard deviations' (Kling et al. 2012)."},
		{Name: "pbias", Of: percentBias, Doc: "100 Σ(predicted - observed) / Σ observed: positive when the prediction is too high. Some authors use the opposite sign."},
		{Name: "fhv", Of: highFlowBias, AlongTime: true, Doc: "Percent bias of the highest 2% of the flow duration curve: positive when high flows are too high."},
		{Name: "fms", Of: midSlopeBias, AlongTime: true, Doc: "Percent bias of the logarithmic flow duration curve's slope between 20% and 70% exceedance: positive when it is too steep."},
		{Name: "flv", Of: lowFlowBias, AlongTime: true, Doc: "Percent bias of the lowest 30% of the logarithmic flow duration curve, measured from its minimum: positive when that part is too flat. Flows of zero count as 1e-6."},
		{Name: "peak_timing", timed: peakTiming, AlongTime: true, Doc: "The mean number of steps between an observed peak and the highest prediction within 3 steps of it, or within 12 hours if that is more. " +
			"Peaks are those that stand out by a standard deviation, at least 100 steps apart."},
	}
}

// spread is the variance, and exactly zero for values that are all alike, whose mean may be rounded.
func spread(values []float64) float64 {
	if floats.Min(values) == floats.Max(values) {
		return 0
	}
	return stat.PopVariance(values, nil)
}

func efficiency(predicted, observed []float64) float64 {
	return 1 - meanSquare(predicted, observed)/spread(observed)
}

func logEfficiency(predicted, observed []float64) float64 {
	offset := LogOffsetShare * stat.Mean(observed, nil)
	logs := func(values []float64) []float64 {
		logs := make([]float64, len(values))
		for i, value := range values {
			logs[i] = math.Log(max(value, 0) + offset)
		}
		return logs
	}
	return efficiency(logs(predicted), logs(observed))
}

// Moments are what the Kling-Gupta efficiency is made of.
type Moments struct {
	PredictedMean, ObservedMean, PredictedVariance, ObservedVariance, Covariance float64
}

// KlingGupta is the efficiency in its form of 2009, or of 2012 if relative. A constant prediction has no correlation.
func (m Moments) KlingGupta(relative bool) float64 {
	correlation, means, deviations := 0.0, m.PredictedMean/m.ObservedMean, math.Sqrt(m.PredictedVariance/m.ObservedVariance)
	if m.PredictedVariance > 0 {
		correlation = m.Covariance / math.Sqrt(m.PredictedVariance*m.ObservedVariance)
		if relative {
			deviations /= means
		}
	}
	return 1 - floats.Norm([]float64{correlation - 1, means - 1, deviations - 1}, 2)
}

func klingGupta(relative bool) func(predicted, observed []float64) float64 {
	return func(p, o []float64) float64 {
		n := float64(len(o))
		return Moments{stat.Mean(p, nil), stat.Mean(o, nil), spread(p), spread(o), stat.Covariance(p, o, nil) * (n - 1) / n}.KlingGupta(relative)
	}
}

func percentBias(predicted, observed []float64) float64 {
	return percentAbove(floats.Sum(predicted), floats.Sum(observed))
}

func percentAbove(predicted, observed float64) float64 {
	return 100 * (predicted - observed) / observed
}

// duration is a flow duration curve: the flows from highest to lowest.
type duration []float64

func durationOf(flows []float64) duration {
	return slices.SortedFunc(slices.Values(flows), func(a, b float64) int { return cmp.Compare(b, a) })
}

func (d duration) count(share float64) int { return int(math.RoundToEven(share * float64(len(d)))) }

func (d duration) log(at int) float64 {
	if flow := d[min(at, len(d)-1)]; flow > 0 {
		return math.Log(flow)
	}
	return math.Log(leastFlow)
}

func highFlowBias(predicted, observed []float64) float64 {
	p, o := durationOf(predicted), durationOf(observed)
	top := max(o.count(0.02), 1)
	return percentBias(p[:top], o[:top])
}

func midSlopeBias(predicted, observed []float64) float64 {
	slope := func(d duration) float64 { return d.log(d.count(0.2)) - d.log(d.count(0.7)) }
	return percentAbove(slope(durationOf(predicted)), slope(durationOf(observed)))
}

func lowFlowBias(predicted, observed []float64) float64 {
	volume := func(d duration) (sum float64) {
		for at := len(d) - d.count(0.3); at < len(d); at++ {
			sum += d.log(at) - d.log(len(d)-1)
		}
		return sum
	}
	return -percentAbove(volume(durationOf(predicted)), volume(durationOf(observed)))
}
