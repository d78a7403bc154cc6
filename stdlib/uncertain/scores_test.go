package uncertain

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/thalweg/thalweg/plugins"
)

// meanCoverage is the true probability of 90% intervals, averaged over series of standard normal errors that persist from step to step.
func meanCoverage(steps int, persistence float64, signed bool, along []string) (coverage float64) {
	const trials = 1500
	rng, errors := rand.New(rand.NewPCG(1, 2)), plugins.NewVariable("", []string{"time"}, []int{steps}, nil)
	for range trials {
		now := rng.NormFloat64()
		for i := range errors.Values {
			now = persistence*now + math.Sqrt(1-persistence*persistence)*rng.NormFloat64()
			errors.Values[i] = now
		}
		s, _ := newSample(ruler{byNothing, make([]float64, steps), nil}, errors, plugins.Positions(steps), along, signed)
		coverage += (distuv.UnitNormal.CDF(s.quantile(0.95)) - distuv.UnitNormal.CDF(s.quantile(0.05))) / trials
	}
	return coverage
}

func TestFewIndependentErrorsGiveTheExactCoverage(t *testing.T) {
	const want = 23.0 / 25 // the 23rd of 24 sizes, or the first and last of 24 signed errors
	for _, signed := range []bool{false, true} {
		if coverage := meanCoverage(24, 0, signed, nil); math.Abs(coverage-want) > 0.005 {
			t.Errorf("signed = %v: the coverage is %v, want %v", signed, coverage, want)
		}
	}
}

func TestPersistentErrorsWidenTheInterval(t *testing.T) {
	for _, signed := range []bool{false, true} {
		blind, aware := meanCoverage(400, 0.95, signed, nil), meanCoverage(400, 0.95, signed, []string{"time"})
		if math.Abs(aware-0.9) > 0.015 || math.Abs(aware-0.9) > math.Abs(blind-0.9)/2 {
			t.Errorf("signed = %v: the coverage is %v, and %v if the errors are taken as independent", signed, aware, blind)
		}
	}
}
