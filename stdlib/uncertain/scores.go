package uncertain

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// What errors may grow with.
const (
	byNothing    = "constant"
	byPrediction = "prediction"
	bySpread     = "spread"
)

var scales = []string{byNothing, byPrediction, bySpread}

// ruler says from where, and in what lengths, the error at each point is measured.
type ruler struct {
	scale     string
	predicted []float64
	law       probability.Law
}

var spreadLevels = []float64{0.1, 0.5, 0.9}

// at gives the centre and the lengths below and above it, each with a floor added.
func (r ruler) at(at int, floor float64) (centre, down, up float64) {
	switch centre = r.predicted[at]; r.scale {
	case byPrediction:
		down, up = math.Abs(centre), math.Abs(centre)
	case bySpread:
		q := make([]float64, 3)
		r.law.Quantiles(at, spreadLevels, q)
		centre, down, up = q[1], q[1]-q[0], q[2]-q[1]
	}
	return centre, down + floor, up + floor
}

// sample is the scores of one group: its errors over their lengths.
type sample struct {
	Count  int  `json:"count"`
	Signed bool `json:"signed,omitempty"`
	// Effective is how many independent scores they are worth.
	Effective float64 `json:"effective"`
	// Floor keeps a length that is nearly zero from making a huge score.
	Floor float64 `json:"floor"`
	// Sums and Squares are what the scores below and above the centre add to their mean size and their mean square.
	Sums    [2]float64 `json:"sums"`
	Squares [2]float64 `json:"squares"`
	// scores rise. Unless they are Signed they are sizes, each as likely on either side.
	scores []float64
}

// floorShare is the floor as a share of the mean length.
const floorShare = 0.05

// newSample scores some points. Its cost is their negative log-likelihood under Laplace's distribution, less a constant.
func newSample(r ruler, observed *plugins.Variable, points []int, dims []string, signed bool) (s *sample, cost float64) {
	n := float64(len(points))
	s = &sample{Count: len(points), Signed: signed, scores: make([]float64, len(points))}
	if len(points) == 0 {
		return s, 0
	}
	lengths := make([][3]float64, len(points))
	for i, at := range points {
		lengths[i][0], lengths[i][1], lengths[i][2] = r.at(at, 0)
		s.Floor += floorShare * (lengths[i][1] + lengths[i][2]) / (2 * n)
	}
	s.Floor = cmp.Or(s.Floor, 1)
	for i, at := range points {
		miss, side := observed.Values[at]-lengths[i][0], 0
		if miss > 0 {
			side = 1
		}
		s.scores[i] = miss / (lengths[i][1+side] + s.Floor)
		shares := [2]float64{float64(1 - side), float64(side)}
		if !signed {
			s.scores[i], shares = math.Abs(s.scores[i]), [2]float64{0.5, 0.5}
		}
		for side, share := range shares {
			s.Sums[side] += share * math.Abs(s.scores[i]) / n
			s.Squares[side] += share * s.scores[i] * s.scores[i] / n
		}
		cost += math.Log((lengths[i][1]+lengths[i][2])/2 + s.Floor)
	}
	inPlace := slices.Clone(s.scores)
	slices.Sort(s.scores)
	s.Effective = n
	for axis, stride := range layout.Strides(observed, observed.Dims) {
		if length := observed.Shape[axis]; slices.Contains(dims, observed.Dims[axis]) {
			position := func(i int) int { return points[i] / stride % length }
			s.Effective = min(s.Effective, s.worth(inPlace, manyBlocks, position), s.worth(inPlace, fewestBlocks, position))
		}
	}
	return s, cost + n*math.Log(s.Sums[0]+s.Sums[1])
}

// Many blocks measure short persistence well, and only a few long ones can see persistence over seasons.
const manyBlocks, fewestBlocks = 20, 4

// worth is how many independent scores would fix the outer tenths as well as these do. Errors that persist in time,
// or that a basin has in common, make the share of scores in a tail vary from one block of a dimension to the next.
func (s *sample) worth(scores []float64, most int, position func(i int) int) float64 {
	first, last := math.MaxInt, 0
	for i := range scores {
		first, last = min(first, position(i)), max(last, position(i))
	}
	n, blocks := float64(len(scores)), min(most, last-first+1)
	low, high := s.scores[len(scores)/10], s.scores[len(scores)-1-len(scores)/10]
	counts, tails, totals := make([]float64, blocks), make([][2]float64, blocks), [2]float64{}
	for i, score := range scores {
		block := (position(i) - first) * blocks / (last - first + 1)
		counts[block]++
		for side, beyond := range [2]bool{s.Signed && score < low, score > high} {
			if beyond {
				tails[block][side]++
				totals[side]++
			}
		}
	}
	var independent, found, filled float64
	for block, count := range counts {
		filled += min(count, 1)
		for side, total := range totals {
			independent += count / n * total / n * (1 - total/n)
			found += math.Pow((tails[block][side]-count*total/n)/n, 2)
		}
	}
	if filled < fewestBlocks-1 || found == 0 {
		return n
	}
	return independent / (found * filled / (filled - 1))
}

// ranked is the conformal quantile: of n independent scores, that of rank share × (n + 1), rounded up or down.
// Fewer effective scores move the rank further out.
func (s *sample) ranked(share float64, up bool) float64 {
	const rounding = 1e-9
	rank := float64(s.Count)*(0.5+(share-0.5)*(1+1/s.Effective)) + 0.5
	index := int(math.Floor(rank + rounding))
	if up {
		index = int(math.Ceil(rank - rounding))
	}
	return s.scores[min(max(index, 1), s.Count)-1]
}

func (s *sample) quantile(level float64) float64 {
	if s.Signed {
		return s.ranked(level, level > 0.5)
	} else if level == 0.5 {
		return 0
	}
	return math.Copysign(s.ranked(math.Abs(2*level-1), true), level-0.5)
}

// below is the share of the errors up to a score.
func (s *sample) below(score float64) float64 {
	upTo := func(score float64) float64 {
		return float64(sort.Search(s.Count, func(i int) bool { return s.scores[i] > score })) / float64(s.Count)
	}
	if s.Signed {
		return upTo(score)
	}
	return 0.5 + math.Copysign(upTo(math.Abs(score))/2, score)
}

// calibrated is the law of a conformal model.
type calibrated struct {
	ruler
	samples []*sample
	groupOf []int
	// fewest is the count of the smallest sample in use, and of names it.
	fewest int
	of     string
}

func (c *calibrated) Check(level float64) error {
	outside := min(level, 1-level)
	if !c.samples[0].Signed {
		outside *= 2
	}
	if needed := max(math.Ceil(1/outside-1-1e-9), 1); float64(c.fewest) < needed {
		return fmt.Errorf("the level %.4g needs at least %.0f held-out values of %s, and there were %d", level, needed, c.of, c.fewest)
	}
	return nil
}

func (c *calibrated) Quantiles(at int, levels, into []float64) {
	s := c.samples[c.groupOf[at]]
	centre, down, up := c.at(at, s.Floor)
	for i, level := range levels {
		score := s.quantile(level)
		into[i] = centre + down*min(score, 0) + up*max(score, 0)
	}
}

func (c *calibrated) Below(at int, value float64) (probability, density float64) {
	s := c.samples[c.groupOf[at]]
	centre, down, up := c.at(at, s.Floor)
	return s.below(min(value-centre, 0)/down + max(value-centre, 0)/up), 0
}

func (c *calibrated) Moments(at int) (mean, variance float64) {
	s := c.samples[c.groupOf[at]]
	centre, down, up := c.at(at, s.Floor)
	shift := up*s.Sums[1] - down*s.Sums[0]
	return centre + shift, max(down*down*s.Squares[0]+up*up*s.Squares[1]-shift*shift, 0)
}
