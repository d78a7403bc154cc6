package pinn

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/fit"
)

const (
	// For each point that is trained on, candidates are looked at when drawing, and scored judge the result.
	candidates, scored = 8, 4
	// Each round that overfits multiplies the default numbers of points by growth, up to maxGrowth.
	growth, maxGrowth = 1.3, 4
)

// The random streams that a seed gives, besides one for each round.
const (
	scoringStream = 1 << 40
	freshStream   = 1 << 41
)

// The ways of drawing new points.
const (
	byResidual  = "residual"
	byRetaining = "retain"
	evenly      = "even"
)

func (o *objective) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(o.settings.Int("seed")), uint64(stream)))
}

// spread draws times as many even points as the part trains on.
func (o *objective) spread(p *part, times float64, rng *rand.Rand) points {
	if p.measured != nil {
		return p.measured
	}
	at := make(points, len(o.inputs()))
	for _, patch := range p.patches {
		o.draw(patch, int(times*float64(p.each)), rng, at)
	}
	o.anchor(p.region, at)
	return at
}

// pick gives a part's points for a round, after those of the last.
func (o *objective) pick(p *part, parameters []float64, round fit.Round, last points, rng *rand.Rand) (points, error) {
	times, method := 1.0, o.settings.Text("sampling")
	if round.Index > 0 && !o.settings.Map("points").Has(placeNames[p.place]) {
		times = min(math.Pow(growth, float64(round.Overfitted)), maxGrowth)
	}
	at := o.spread(p, times, rng)
	if round.Index == 0 || method == evenly || p.measured != nil || at.count() <= len(p.patches)*o.members() {
		return at, nil
	}
	if method == byRetaining {
		squares, err := o.check(p, parameters, last)
		return retain(last, squares, at, rng), err
	}
	more := o.spread(p, times*candidates, rng)
	squares, err := o.check(p, parameters, more)
	return thin(more, squares, at.count(), rng), err
}

func roots(squares []float64) []float64 {
	for i, square := range squares {
		if squares[i] = math.Sqrt(square); !(squares[i] < 1e100) {
			squares[i] = 1e100
		}
	}
	return squares
}

// thin keeps about the wanted number of points, with a probability in proportion to the residual over the mean residual, plus one.
// The sampling is systematic, and a point is never taken twice: the share of one that deserves more goes to the others.
func thin(at points, squares []float64, wanted int, rng *rand.Rand) points {
	odds := roots(squares)
	floats.AddConst(floats.Sum(odds)/float64(len(odds))+math.SmallestNonzeroFloat64, odds)
	for range 8 {
		limit := floats.Sum(odds) / float64(wanted)
		for i := range odds {
			odds[i] = min(odds[i], limit)
		}
	}
	var kept []int
	spacing := floats.Sum(odds) / float64(wanted)
	due := rng.Float64() * spacing
	for i := range odds {
		if due -= odds[i]; due < 0 {
			kept, due = append(kept, i), due+spacing
		}
	}
	return at.take(kept)
}

// retain puts the old points whose residuals are above the mean in place of as many fresh ones (Daw et al. 2023).
func retain(old points, squares []float64, fresh points, rng *rand.Rand) points {
	residuals, free := roots(squares), rng.Perm(fresh.count())
	mean := floats.Sum(residuals) / float64(len(residuals))
	for i, residual := range residuals {
		if residual > mean && len(free) > fresh.count()/4 {
			for j := range fresh {
				fresh[j][free[0]] = old[j][i]
			}
			free = free[1:]
		}
	}
	return fresh
}
