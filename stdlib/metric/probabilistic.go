package metric

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/probability"
)

// distributional is the part of a score that reads what a prediction gives beside an output. The score is the mean of its values.
type distributional struct {
	// suffixes name those variables.
	suffixes []string
	// at scores one observation by an interval's two ends, or by its quantiles at the levels.
	at func(values, levels []float64, observed float64) float64
}

func probabilistic() []Score {
	const ofInterval, ofQuantiles = " The `predict` block needs `interval`.", " The `predict` block needs `quantiles`."
	ends, quantiles := []string{probability.Lower, probability.Upper}, []string{probability.Quantiles}
	scores := []Score{
		{Name: "coverage", Doc: "The share of the observations that lie within the interval, its ends included." + ofInterval,
			beside: &distributional{ends, func(ends, _ []float64, observed float64) float64 {
				if observed < ends[0] || observed > ends[1] {
					return 0
				}
				return 1
			}}},
		{Name: "width", Doc: "The mean width of the interval, where there is an observation." + ofInterval,
			beside: &distributional{ends, func(ends, _ []float64, _ float64) float64 { return ends[1] - ends[0] }}},
		{Name: "pinball", Doc: "The quantile loss, averaged over the levels." + ofQuantiles,
			beside: &distributional{quantiles, func(values, levels []float64, observed float64) (loss float64) {
				for i, value := range values {
					loss += pinball(levels[i], observed-value) / float64(len(values))
				}
				return loss
			}}},
		{Name: "crps", Doc: "The continuous ranked probability score, in the units of the observations. Each quantile stands for the levels nearest to it, so 50 or so are needed." + ofQuantiles,
			beside: &distributional{quantiles, rankedProbability}},
	}
	for i := range scores {
		scores[i].Of = func(values, _ []float64) float64 { return stat.Mean(values, nil) }
	}
	return scores
}

func pinball(level, miss float64) float64 { return max(level*miss, (level-1)*miss) }

// rankedProbability is twice the integral of the quantile loss over all levels.
func rankedProbability(values, levels []float64, observed float64) (score float64) {
	from := 0.0
	for i, value := range values {
		to := 1.0
		if i+1 < len(levels) {
			to = (levels[i] + levels[i+1]) / 2
		}
		score, from = score+2*(to-from)*pinball((from+to)/2, observed-value), to
	}
	return score
}

// reading is the settings with one of those variables as the prediction.
func reading(settings *dsl.Settings, suffix string) *dsl.Settings {
	ref := settings.Ref("predicted")
	ref.Variable += suffix
	return dsl.NewSettings("predicted", ref, "observed", settings.Ref("observed"))
}

func (d *distributional) check(request plugins.DescribeRequest) error {
	ref := request.Settings.Ref("predicted")
	whole := request.Inputs[ref.Key].Dataset
	if slices.Contains(request.Dataset(ref, request.Settings.Ref("observed")).Names(), probability.LevelDim) {
		return dsl.Errorf("predicted", "name the output itself and its observations, neither of which lies along %s", probability.LevelDim)
	}
	for _, suffix := range d.suffixes {
		v, dims, asks := whole.Variable(ref.Variable+suffix), whole.Variable(ref.Variable).Dims, "interval = 0.9"
		if suffix == probability.Quantiles {
			dims, asks = append(slices.Clip(dims), probability.LevelDim), "quantiles = 50"
		}
		if v == nil {
			return dsl.Errorf("predicted", "%s has no %s%s. Name the output itself here, and give its predict block %s", ref.Address, ref.Variable, suffix, asks)
		}
		if len(v.Dims) != len(dims) || !plugins.Subset(v.Dims, dims) || suffix == probability.Quantiles && whole.Variable(probability.LevelDim) == nil {
			return dsl.Errorf("predicted", "%s must lie over %v, with their coordinates", v.Name, dims)
		}
		if _, err := v.In(request.Dataset(request.Settings.Ref("observed")).Variables[0].Units); err != nil {
			return dsl.Errorf("predicted", "%v", err)
		}
	}
	return nil
}

// scored is the pair with each point's score in place of its prediction.
func (d *distributional) scored(request plugins.RunRequest, pair *Pair) (*Pair, error) {
	like, settings := pair.Observed, request.Settings
	var sources []*plugins.Variable
	var levels []float64
	for _, suffix := range d.suffixes {
		request.Settings = reading(settings, suffix)
		own, err := LoadPair(request)
		if err != nil {
			return nil, err
		}
		dims, shape := like.Dims, like.Shape
		if suffix == probability.Quantiles {
			levels = own.Coordinates.Variable(probability.LevelDim).Values
			if len(levels) == 0 || !slices.IsSorted(levels) || !(levels[0] > 0 && levels[len(levels)-1] < 1) {
				return nil, dsl.Errorf("predicted", "the levels of %s must rise between 0 and 1", own.Predicted.Name)
			}
			dims, shape = plugins.Dims(like, own.Predicted)
		}
		sources = append(sources, own.Predicted.Broadcast(dims, shape))
	}
	scores := plugins.NewVariable(sources[0].Name, like.Dims, like.Shape, nil)
	scores.Attrs = maps.Clone(pair.Predicted.Attrs)
	values, each := []float64(nil), max(len(levels), 1)
	for at, observed := range like.Values {
		values = values[:0]
		for _, v := range sources {
			values = append(values, v.Values[at*each:][:each]...)
		}
		if scores.Values[at] = d.at(values, levels, observed); slices.ContainsFunc(values, math.IsNaN) {
			scores.Values[at] = math.NaN()
		}
	}
	return &Pair{scores, like, pair.Coordinates}, nil
}
