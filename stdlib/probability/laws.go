package probability

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

var unit = distuv.UnitNormal

// Normal has a mean and a variance at each point.
type Normal struct{ Mean, Variance []float64 }

// Quantiles implements Law.
func (n Normal) Quantiles(at int, levels, into []float64) {
	for i, level := range levels {
		into[i] = n.Mean[at] + math.Sqrt(n.Variance[at])*unit.Quantile(level)
	}
}

// Below implements Law.
func (n Normal) Below(at int, value float64) (probability, density float64) {
	deviation := max(math.Sqrt(n.Variance[at]), 1e-300)
	z := (value - n.Mean[at]) / deviation
	return unit.CDF(z), unit.Prob(z) / deviation
}

// Moments implements Law.
func (n Normal) Moments(at int) (mean, variance float64) { return n.Mean[at], n.Variance[at] }

// Laplace is the asymmetric Laplace distribution: its density falls by a factor of e over one length below its peak, and over another above.
type Laplace struct{ Peak, Down, Up []float64 }

// Quantiles implements Law.
func (l Laplace) Quantiles(at int, levels, into []float64) {
	lower := l.Down[at] / (l.Down[at] + l.Up[at])
	for i, level := range levels {
		if into[i] = l.Peak[at] + l.Down[at]*math.Log(level/lower); level > lower {
			into[i] = l.Peak[at] - l.Up[at]*math.Log((1-level)/(1-lower))
		}
	}
}

// Below implements Law.
func (l Laplace) Below(at int, value float64) (probability, density float64) {
	down, up, beyond := l.Down[at], l.Up[at], value-l.Peak[at]
	if beyond < 0 {
		density = math.Exp(beyond/down) / (down + up)
		return density * down, density
	}
	density = math.Exp(-beyond/up) / (down + up)
	return 1 - density*up, density
}

// Moments implements Law.
func (l Laplace) Moments(at int) (mean, variance float64) {
	return l.Peak[at] + l.Up[at] - l.Down[at], l.Up[at]*l.Up[at] + l.Down[at]*l.Down[at]
}

// Mixture draws from one of its parts. Without Weights, which add up to one at each point, they are equally likely.
type Mixture struct {
	Parts   []Law
	Weights [][]float64
}

func (m Mixture) weight(part, at int) float64 {
	if m.Weights == nil {
		return 1 / float64(len(m.Parts))
	}
	return m.Weights[part][at]
}

// Quantiles implements Law, by Newton's method within the bounds that Cantelli's inequality gives.
func (m Mixture) Quantiles(at int, levels, into []float64) {
	if len(m.Parts) == 1 {
		m.Parts[0].Quantiles(at, levels, into)
		return
	}
	const tolerance, mostTrials = 1e-9, 200
	mean, variance := m.Moments(at)
	deviation, value, least := math.Sqrt(variance), mean, math.Inf(-1)
	probability, density := m.Below(at, value)
	for i, level := range levels {
		odds := math.Sqrt(level / (1 - level))
		low, high := max(mean-deviation/odds, least), mean+deviation*odds
		for trial := 0; trial < mostTrials && math.Abs(probability-level) > tolerance*min(level, 1-level) && high-low > tolerance*deviation; trial++ {
			if probability < level {
				low = max(low, value)
			} else {
				high = min(high, value)
			}
			if value -= (probability - level) / density; !(value > low && value < high) || trial%8 == 7 {
				value = (low + high) / 2
			}
			probability, density = m.Below(at, value)
		}
		into[i] = max(value, least)
		least = into[i]
	}
}

// Below implements Law.
func (m Mixture) Below(at int, value float64) (probability, density float64) {
	for i, part := range m.Parts {
		p, d := part.Below(at, value)
		probability, density = probability+m.weight(i, at)*p, density+m.weight(i, at)*d
	}
	return probability, density
}

// Moments implements Law.
func (m Mixture) Moments(at int) (mean, variance float64) {
	total := 0.0
	for i, part := range m.Parts {
		if weight := m.weight(i, at); weight != 0 {
			own, spread := part.Moments(at)
			change := own - mean
			total += weight
			mean += weight / total * change
			variance += weight * (spread + change*(own-mean))
		}
	}
	return mean, variance
}

// Check implements Limited.
func (m Mixture) Check(level float64) error {
	for _, part := range m.Parts {
		if err := Check(part, level); err != nil {
			return err
		}
	}
	return nil
}

// Knots is known by its quantiles at two or more levels. Between and beyond them it is linear in the normal score, so a normal distribution is kept exactly.
type Knots struct {
	scores []float64
	values [][]float64
}

// NewKnots takes rising levels, and a column of values for each that rise with them.
func NewKnots(levels []float64, values [][]float64) Knots {
	k := Knots{values: values}
	for _, level := range levels {
		k.scores = append(k.scores, unit.Quantile(level))
	}
	return k
}

// piece is the line between a knot and the next.
func (k Knots) piece(i, at int) (intercept, slope float64) {
	slope = (k.values[i+1][at] - k.values[i][at]) / (k.scores[i+1] - k.scores[i])
	return k.values[i][at] - slope*k.scores[i], slope
}

// Quantiles implements Law.
func (k Knots) Quantiles(at int, levels, into []float64) {
	i := 0
	for j, level := range levels {
		score := unit.Quantile(level)
		for i+2 < len(k.scores) && k.scores[i+1] < score {
			i++
		}
		intercept, slope := k.piece(i, at)
		into[j] = intercept + slope*score
	}
}

// Below implements Law.
func (k Knots) Below(at int, value float64) (probability, density float64) {
	i := 0
	for i+2 < len(k.scores) && k.values[i+1][at] < value {
		i++
	}
	intercept, slope := k.piece(i, at)
	slope = max(slope, 1e-300)
	return unit.CDF((value - intercept) / slope), unit.Prob((value-intercept)/slope) / slope
}

// Moments implements Law.
func (k Knots) Moments(at int) (mean, variance float64) {
	const far = 40 // the normal density is zero there
	centre, square := k.values[len(k.values)/2][at], 0.0
	for i := range len(k.scores) - 1 {
		from, to := k.scores[i], k.scores[i+1]
		if i == 0 {
			from = -far
		}
		if i+2 == len(k.scores) {
			to = far
		}
		intercept, slope := k.piece(i, at)
		intercept -= centre
		mass, first := unit.CDF(to)-unit.CDF(from), unit.Prob(from)-unit.Prob(to)
		second := mass + from*unit.Prob(from) - to*unit.Prob(to)
		mean += intercept*mass + slope*first
		square += intercept*intercept*mass + 2*intercept*slope*first + slope*slope*second
	}
	return centre + mean, max(square-mean*mean, 0)
}

// Spread is the normal law with the mean and the sample variance of two or more columns.
func Spread(columns [][]float64) Normal {
	n := Normal{Mean(columns), make([]float64, len(columns[0]))}
	for _, column := range columns {
		for at, value := range column {
			n.Variance[at] += (value - n.Mean[at]) * (value - n.Mean[at]) / float64(len(columns)-1)
		}
	}
	return n
}

// Mean is that of some columns, at each point.
func Mean(columns [][]float64) []float64 {
	mean := make([]float64, len(columns[0]))
	for _, column := range columns {
		for at, value := range column {
			mean[at] += value / float64(len(columns))
		}
	}
	return mean
}
