package pinn

import (
	"context"
	"fmt"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// lessonTolerance is how well the earlier lessons of a curriculum are learnt.
const lessonTolerance = 1e-3

// solver runs a stage's jobs.
type solver struct {
	course *fit.Course
	pool   *compute.Pool
	// start is the network that each piece begins as, with heads for so many members.
	start     *nn.Network
	members   int
	functions []function
}

// attempt is one whole solution of the problem.
type attempt struct {
	*setup
	*learner
	residuals
	outcome *fit.Outcome
	// last is the objective of the last window, and schedule that of the first job.
	last     *objective
	schedule fit.Schedule
}

// lessonsOf lists the values of the parameters at each stage of the curriculum.
func lessonsOf(settings *dsl.Settings) (lessons []*dsl.Settings, err error) {
	curriculum := settings.Map("curriculum")
	for i, name := range curriculum.Names() {
		values := dsl.List[float64](curriculum, name)
		if i > 0 && len(values) != len(lessons) {
			return nil, &dsl.Error{Setting: "curriculum", Name: name, Message: fmt.Sprintf("%s has %d values, and %s has %d", name, len(values), curriculum.Names()[0], len(lessons))}
		}
		for lesson, value := range values {
			if i == 0 {
				lessons = append(lessons, dsl.NewSettings())
			}
			lessons[lesson].Set(name, value)
		}
	}
	return lessons, nil
}

// solve goes through the curriculum on the first window, and then through the windows, each from where the last left off.
// It gives up at a window whose residual is not below the one to beat.
func (v *solver) solve(ctx context.Context, t task, toBeat float64) (a *attempt, err error) {
	a = &attempt{outcome: &fit.Outcome{}, residuals: residuals{each: map[string]float64{}}}
	if a.setup, err = newSetup(t, nil); err != nil {
		return nil, err
	}
	if a.learner, err = a.newLearner(v.start, v.members, v.functions); err != nil {
		return nil, err
	}
	lessons, _ := lessonsOf(t.settings)
	tolerance := t.settings.Number("tolerance")
	for _, lesson := range lessons {
		s, err := newSetup(a.task, lesson)
		if err == nil {
			err = v.train(ctx, a, s, 0, max(tolerance, lessonTolerance))
		}
		if err != nil {
			return nil, err
		}
	}
	for window := range t.tiling.windows() {
		if window > 0 {
			v.course.Log(fmt.Sprintf("window %d of %d", window+1, t.tiling.windows()))
			for _, piece := range t.tiling.window(window) {
				before := piece - t.tiling.subdomains()
				a.pieces[piece] = a.pieces[before].Clone()
				a.refocus(a.pieces[piece], before, piece)
			}
		}
		if err := v.train(ctx, a, a.setup, window, tolerance); err != nil {
			return nil, err
		}
		if err := a.last.judge(a.outcome.Parameters, &a.residuals); err != nil || a.worst >= toBeat {
			return a, err
		}
	}
	return a, nil
}

func (v *solver) train(ctx context.Context, a *attempt, s *setup, window int, tolerance float64) error {
	pieces := s.tiling.window(window)
	start, shapes, err := a.focus(ctx, s.settings, pieces)
	if err != nil {
		return err
	}
	if a.last, err = newObjective(s, a.learner, pieces, v.pool); err != nil {
		return err
	}
	schedule, err := fit.ScheduleOf(s.settings, len(start))
	if err != nil {
		return err
	}
	if a.schedule == nil {
		a.schedule = schedule
	} else if !s.settings.Has("optimizer") { // the rough shape is there already
		schedule = schedule[1:]
	}
	outcome, err := v.course.Train(ctx, fit.Job{Objective: a.last, Schedule: schedule, Pool: v.pool, Shapes: shapes, ShortRounds: s.isWeighted(),
		RoundSteps: 200, ScoreSteps: 200, Tolerance: tolerance, Patience: 2000, Gain: 0.5}, start)
	if err != nil {
		return err
	}
	a.outcome = a.outcome.Then(outcome)
	return a.set(ctx, outcome.Parameters)
}
