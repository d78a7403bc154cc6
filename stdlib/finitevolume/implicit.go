package finitevolume

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// tableau is a diagonally implicit Runge-Kutta scheme whose last stage is its result.
type tableau struct {
	diagonal float64
	times    []float64
	below    [][]float64
	// errors are the weights of the stages in the difference from a scheme of lower order.
	errors []float64
}

// gamma makes Alexander's three-stage scheme of third order and L-stable.
const (
	gamma   = 0.43586652150845899942
	weight1 = -(6*gamma*gamma - 16*gamma + 1) / 4
	weight2 = (6*gamma*gamma - 20*gamma + 5) / 4
)

var (
	backward  = tableau{1, []float64{1}, [][]float64{nil}, nil}
	alexander = tableau{gamma, []float64{gamma, (1 + gamma) / 2, 1}, [][]float64{nil, {(1 - gamma) / 2}, {weight1, weight2}},
		[]float64{weight1 - gamma/(1-gamma), weight2 - (1-2*gamma)/(1-gamma), gamma}}
)

func (s stepping) tableau() tableau {
	if s.scheme == backwardEuler {
		return backward
	}
	return alexander
}

// implicitStepper steps what the equations store, not the fields, so that it conserves a nonlinear store too.
type implicitStepper struct {
	*march
	result []float64
	// before and after are the stores at the two ends of the step, and changes what each stage's rate would add over all of it.
	before, after []float64
	changes       [][]float64
	extents       []extent
	// known is the state that before belongs to, by the count of steps.
	known [2]int
	// drift is the state's rate of change over the last step, from which the stages are guessed.
	drift  []float64
	length float64
}

func (s *implicitStepper) ready(start, end float64) error {
	if s.result == nil {
		s.result, s.drift, s.known = s.newArrays(len(s.fields)), s.newArrays(len(s.fields)), [2]int{-1, -1}
		s.before, s.after, s.extents = s.newArrays(len(s.stores)), s.newArrays(len(s.stores)), slices.Repeat([]extent{noExtent}, len(s.stores))
	}
	if s.known == s.steps {
		return nil
	}
	s.known = s.steps
	clear(s.drift)
	if err := cmp.Or(s.moveTo(start, start, end), s.close(s.state)); err != nil {
		return err
	}
	s.remember(s.stored, s.state)
	return s.apply(s.stored, s.state, s.before)
}

func (s *implicitStepper) try(start, end float64, estimate bool) (float64, error) {
	if err := s.ready(start, end); err != nil {
		return 0, err
	}
	scheme := s.tableau()
	// Equal steps differ by rounding, which must not cost a new matrix.
	if math.Abs(end-start-s.length) > 1e-11*s.length {
		s.length = end - start
	}
	s.set(shiftVar, 1/(scheme.diagonal*s.length))
	base := s.memory[fromEarlier][:len(s.before)]
	for i, share := range scheme.times {
		if copy(base, s.before); i == len(s.changes) {
			s.changes = append(s.changes, s.newArrays(len(s.stores)))
		}
		for j, weight := range scheme.below[i] {
			floats.AddScaled(base, weight, s.changes[j])
		}
		if err := s.solveStage(i, scheme, end-(1-share)*(end-start), start, end); err != nil {
			return 0, err
		}
		floats.Scale(1/scheme.diagonal, floats.SubTo(s.changes[i], s.after, base))
	}
	if !estimate {
		return 0, nil
	}
	clear(base)
	for i, weight := range scheme.errors {
		floats.AddScaled(base, weight, s.changes[i])
	}
	worst := 0.0
	for k := range s.stores {
		s.extents[k] = s.widen(s.extents[k], s.cellsOf(s.before, k))
		worst = max(worst, floats.Norm(s.cellsOf(base, k), 2)/math.Sqrt(float64(s.cells))/s.widen(s.extents[k], s.cellsOf(s.after, k)).scale())
	}
	return worst, nil
}

// solveStage starts from the line through the step's start and the stage before.
func (s *implicitStepper) solveStage(i int, scheme tableau, t, start, end float64) error {
	if i == 0 {
		floats.AddScaledTo(s.result, s.state, t-start, s.drift)
	} else {
		floats.AddScaledTo(s.result, s.state, scheme.times[i]/scheme.times[i-1], floats.SubTo(s.result, s.result, s.state))
	}
	if err := s.moveTo(t, start, end); err != nil {
		return err
	}
	err := s.solve(s.result, false)
	if _, failed := errors.AsType[failure](err); failed { // the guess may have left the range in which the equations make sense
		copy(s.result, s.state)
		err = s.solve(s.result, s.step > 0)
	}
	if err != nil {
		return err
	}
	if err := s.close(s.result); err != nil {
		return err
	}
	s.remember(s.balance, s.result)
	return s.apply(s.stored, s.result, s.after)
}

func (s *implicitStepper) accept() {
	floats.Scale(1/s.length, floats.SubTo(s.drift, s.result, s.state))
	s.state, s.result, s.before, s.after = s.result, s.state, s.after, s.before
	s.known[1]++
}

// settleAlgebraic gives the fields that have no rate the values that go with the initial state, by a step too short to change the others.
func (s *implicitStepper) settleAlgebraic() error {
	if !slices.ContainsFunc(s.fields, s.isAlgebraic) {
		return nil
	}
	instant := 1e-10 * s.Time.Length()
	if err := s.ready(s.t, s.t+instant); err != nil {
		return err
	}
	s.set(shiftVar, 1/instant)
	copy(s.memory[fromEarlier], s.before)
	copy(s.result, s.state)
	if err := s.solve(s.result, true); err != nil {
		return err
	}
	s.remember(s.balance, s.result)
	for f, field := range s.fields {
		if s.isAlgebraic(field) {
			copy(s.cellsOf(s.state, f), s.cellsOf(s.result, f))
		}
	}
	return nil
}
