package pinn

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
)

// The ways of balancing the terms of the loss.
const (
	byGradients = "gradient_norm"
	byProgress  = "relobralo"
)

const (
	// inertia is the share of its old weights that a round keeps.
	inertia = 0.7
	// ReLoBRaLo's temperature, and its chance of looking back only one round instead of to the start.
	temperature, shortLook = 0.1, 0.9
	// mostWeight bounds a weight, and its inverse, so that a term which is met already does not take over.
	mostWeight = 1e4
	// Causal weights are constant on each of so many slices of time. Their steepness starts at 1 and grows up to mostSteepness.
	timeSlices, mostSteepness = 32, 1e6
)

// memory is what a round takes over from the one before. The slices of numbers have an entry for each rule of each part.
type memory struct {
	Points []points
	// Weights are the balanced ones, and First and Last the losses at the start and a round ago.
	Weights, First, Last []float64
	Steepness            float64
}

// isWeighted reports whether weights change in the course of training.
func (s *setup) isWeighted() bool { return s.settings.Has("balance") || s.settings.Bool("causal") }

// weigh gives the weight of each rule of each part at each of the new points, whose columns are loaded.
func (o *objective) weigh(parameters []float64, rng *rand.Rand) {
	var losses []float64
	squares := make([][]float64, len(o.parts))
	for i, p := range o.parts {
		squares[i] = o.squares(p, parameters, p.columns)
		losses = append(losses, p.means...)
	}
	if o.Weights == nil {
		o.Weights, o.First, o.Last, o.Steepness = slices.Repeat([]float64{1}, len(losses)), losses, losses, 1
	}
	switch o.settings.Text("balance") {
	case byGradients:
		o.follow(o.inverseNorms(parameters))
	case byProgress:
		if rng.Float64() > shortLook {
			o.Weights = lagging(losses, o.First)
		}
		o.follow(lagging(losses, o.Last))
	}
	o.Last = losses
	causal, weights := o.causalWeights(squares), o.Weights
	for _, p := range o.parts {
		for rule := range p.rules {
			column := slices.Repeat(weights[:1], p.points.count())
			if causal != nil && p.place != initial && p.place != observed {
				for i := range column {
					column[i] *= causal[o.sliceOf(p, i)]
				}
			}
			p.columns[weightInput(rule)], weights = column, weights[1:]
		}
	}
}

func (o *objective) follow(wanted []float64) {
	for i, weight := range wanted {
		if weight == weight {
			o.Weights[i] = inertia*o.Weights[i] + (1-inertia)*min(max(weight, 1/mostWeight), mostWeight)
		}
	}
}

// inverseNorms are the weights at which each rule pulls on the parameters as hard as the first equation does (Wang et al. 2023).
func (o *objective) inverseNorms(parameters []float64) (weights []float64) {
	for _, p := range o.parts {
		ones, zeros := slices.Repeat([]float64{1}, p.points.count()), make([]float64, p.points.count())
		for rule := range p.rules {
			for other := range p.rules {
				p.columns[weightInput(other)] = zeros
			}
			p.columns[weightInput(rule)] = ones
			p.training.SetPoints(p.points.count(), p.columns)
			p.trainer.Run(parameters)
			weights = append(weights, float64(p.points.count())/floats.Norm(p.training.Totals()[len(p.rules):], 2))
		}
	}
	floats.Scale(1/weights[0], weights)
	return weights
}

// lagging are weights with a mean of one, which are greatest for the losses that have fallen least (Bischof and Kraus 2021).
func lagging(now, before []float64) []float64 {
	weights := make([]float64, len(now))
	for i := range weights {
		weights[i] = min(now[i]/(before[i]+1e-300), 10) / temperature
	}
	total := floats.LogSumExp(weights)
	for i, logit := range weights {
		weights[i] = float64(len(weights)) * math.Exp(logit-total)
	}
	return weights
}

func (o *objective) sliceOf(p *part, point int) int {
	time := o.tiling.box(p.piece)[len(o.Domain.Space)]
	return min(max(int(timeSlices*(p.points[len(o.Domain.Space)][point]-time.Low)/time.Length()), 0), timeSlices-1)
}

// causalWeights hold back each slice of time until the residuals before it are small (Wang et al. 2024).
// They grow steeper whenever they would hardly hold back the last.
func (o *objective) causalWeights(squares [][]float64) []float64 {
	if !o.settings.Bool("causal") {
		return nil
	}
	var sums, counts [timeSlices]float64
	for i, p := range o.parts {
		if p.place == interior {
			for point, square := range squares[i] {
				sums[o.sliceOf(p, point)] += square
				counts[o.sliceOf(p, point)]++
			}
		}
	}
	weights, earlier := make([]float64, timeSlices), 0.0
	for i := range weights {
		weights[i], earlier = earlier, earlier+sums[i]/max(counts[i], 1)/timeSlices
	}
	for o.Steepness < mostSteepness && o.Steepness*weights[timeSlices-1] < 0.5 {
		o.Steepness *= 10
	}
	for i, loss := range weights {
		weights[i] = math.Exp(-o.Steepness * loss)
	}
	return weights
}

func checkWeighting(settings *dsl.Settings, domain *dsl.Domain) error {
	if settings.Bool("causal") && !hasStart(domain) {
		return dsl.Errorf("causal", "%s has no first time, so nothing comes before anything else", domain.Address)
	}
	return nil
}
