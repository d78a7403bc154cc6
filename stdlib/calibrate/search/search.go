// Package search minimises functions on the unit cube without their gradients.
// A search asks for a population of points and is told their losses, so its
// caller is free to evaluate many points, of many searches, at once.
package search

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
)

// The methods.
const (
	CMAES        = "cma_es"
	SCEUA        = "sce_ua"
	DDS          = "dds"
	LeastSquares = "least_squares"
	NSGA         = "epsilon_nsga2"
)

// Options settle a search.
type Options struct {
	Method string
	// Size is the number of parameters.
	Size int
	// Population is about how many points are asked for at once.
	Population int
	// Budget is the most points that may be asked for.
	Budget int
	// Tolerance is the share of the loss below which a gain does not count.
	Tolerance float64
	// Epsilon, if given, is the resolution of the front in each objective.
	Epsilon []float64
	Seed    int
	// Label tells the random choices of this search from those of others with the same seed.
	Label string
}

// Outcome is what came of a point.
type Outcome struct {
	// Losses has one for each objective. Unless all are finite, the point has failed.
	Losses []float64
	// Residuals are needed by least squares alone. Their squares add up to a measure of the loss.
	Residuals []float64
}

// Failed reports whether the point loses to every point that has not failed.
func (o Outcome) Failed() bool {
	return len(o.Losses) == 0 || slices.ContainsFunc(o.Losses, is.NotFinite)
}

// Member is a point with its outcome.
type Member struct {
	Point []float64
	Outcome
}

// Loss is the first objective's, and infinite for a member that has failed.
func (m Member) Loss() float64 {
	if m.Failed() {
		return math.Inf(1)
	}
	return m.Losses[0]
}

// brief leaves out the residuals, which are large.
func (m Member) brief() Member { return Member{m.Point, Outcome{Losses: m.Losses}} }

func byLoss(a, b Member) int { return cmp.Compare(a.Loss(), b.Loss()) }

// method is an algorithm's state, which starts as zero and is all in exported fields.
type method interface {
	// next takes what came of the points that it last gave, and gives more, or sets Stopped.
	next(s *Search, told []Member) [][]float64
}

// Progress is how far a search has come.
type Progress struct {
	// Asked are the points to evaluate next. There are none once the search has stopped.
	Asked [][]float64
	// Best has the least first loss so far.
	Best                          Member
	Rounds, Evaluations, Failures int
	Gains                         []Gain
	// Stopped says why the search has ended.
	Stopped string
}

// Gain is a fall of the least first loss.
type Gain struct {
	Evaluations int
	Loss        float64
}

// Search is one minimisation. It depends on its options and on what it is told, and on nothing else.
type Search struct {
	Options
	Progress
	method method
	random *rand.Rand
}

func methodOf(name string) method {
	return map[string]method{CMAES: &cmaes{}, SCEUA: &sceua{}, DDS: &dds{}, LeastSquares: &marquardt{}, NSGA: &nsga{}}[name]
}

// New starts a search.
func New(options Options) *Search {
	s := &Search{Options: options, method: methodOf(options.Method)}
	s.advance(nil)
	return s
}

// OutOfBudget is why a search stops that has not converged.
const OutOfBudget = "its evaluations were spent"

func (s *Search) advance(told []Member) {
	s.random = seeded.New(s.Seed, s.Label, s.Rounds)
	s.Asked = s.method.next(s, told)
	s.Rounds++
	if s.Stopped == "" && s.Evaluations >= s.Budget {
		s.Stopped = OutOfBudget
	}
	if s.Stopped != "" {
		s.Asked = nil
	}
}

// Ask gives the points to evaluate, and none once the search has stopped.
func (s *Search) Ask() [][]float64 { return s.Asked[:min(len(s.Asked), s.Budget-s.Evaluations)] }

// NeedsResiduals reports whether the outcomes of the points now asked for must have them.
func (s *Search) NeedsResiduals() bool {
	m, ok := s.method.(*marquardt)
	return ok && m.Starts != nil && m.Normal == nil
}

// Tell takes the outcome of each point that Ask gave.
func (s *Search) Tell(outcomes []Outcome) {
	told, before := make([]Member, len(s.Asked)), s.Best.Loss()
	for i, point := range s.Asked {
		told[i].Point = point
	}
	for i, outcome := range outcomes {
		if outcome.Failed() {
			s.Failures++
		} else if told[i].Outcome = outcome; told[i].Loss() < s.Best.Loss() {
			s.Best = told[i].brief()
		}
	}
	s.Evaluations += len(outcomes)
	if s.Best.Loss() < before {
		s.Gains = append(s.Gains, Gain{s.Evaluations, s.Best.Loss()})
	}
	s.advance(told)
}

// Save gives the state from which Restore goes on.
func (s *Search) Save() ([]byte, error) {
	var saved bytes.Buffer
	encoder := gob.NewEncoder(&saved)
	err := errors.Join(encoder.Encode(s.Progress), encoder.Encode(s.method))
	return saved.Bytes(), err
}

// Restore gives the search that was saved, which had the same options.
func Restore(options Options, saved []byte) (*Search, error) {
	s := &Search{Options: options, method: methodOf(options.Method)}
	decoder := gob.NewDecoder(bytes.NewReader(saved))
	return s, errors.Join(decoder.Decode(&s.Progress), decoder.Decode(s.method))
}

// hypercube spreads points so that each coordinate has one in each of as many equal intervals.
func (s *Search) hypercube(count int) [][]float64 {
	points := matrix(count, s.Size)
	for j := range s.Size {
		for i, interval := range s.random.Perm(count) {
			points[i][j] = (float64(interval) + s.random.Float64()) / float64(count)
		}
	}
	return points
}

func matrix(rows, columns int) [][]float64 {
	return slices.Collect(slices.Chunk(make([]float64, rows*columns), columns))
}

// near reports whether two losses differ by no more than some tolerances.
func (s *Search) near(a, b, tolerances float64) bool {
	return math.Abs(a-b) <= tolerances*s.Tolerance*min(math.Abs(a), math.Abs(b))
}

func clip(x float64) float64 { return min(max(x, 0), 1) }
