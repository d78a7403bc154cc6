package calibrate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/internal/tasks"
	"github.com/thalweg/thalweg/stdlib/predict"
)

const (
	// stint is how long the searches run between reports, and between looks at the share of the cores.
	stint           = 250 * time.Millisecond
	checkpointEvery = 30 * time.Second
)

// evaluator gives the outcomes of sets of parameters on one group. One goroutine at a time may use it.
type evaluator interface {
	evaluate(ctx context.Context, group int, candidates [][]float64, residuals bool, threads int) ([]search.Outcome, error)
}

// driver runs one search for each group.
type driver struct {
	*problem
	host     plugins.Host
	searches []*search.Search
	// evaluators has one for each of the searches that run at once.
	evaluators   []evaluator
	newEvaluator func() evaluator
	complaints   []error
	// compiled is the model whose graph is evaluated in its place, if any.
	compiled plugins.Parametric
}

func newDriver(ctx context.Context, p *problem, model plugins.Model, host plugins.Host) (*driver, error) {
	d := &driver{problem: p, host: host, searches: make([]*search.Search, p.groups), complaints: make([]error, p.groups)}
	d.newEvaluator = func() evaluator { return &copies{problem: p, host: host, complaints: d.complaints} }
	if differentiable, ok := model.(plugins.Differentiable); ok && p.inLanes() {
		steps, err := newStepGraph(ctx, p, differentiable)
		if err != nil {
			return nil, err
		}
		d.compiled = differentiable
		d.newEvaluator = func() evaluator { return &lanes{stepGraph: steps} }
	}
	d.evaluators = []evaluator{d.newEvaluator()}
	return d, d.resume()
}

// optionsOf labels a search by its group, so that a basin's result does not depend on which others are there.
func (d *driver) optionsOf(group int) search.Options {
	options := d.options
	options.Label = d.place(group)
	return options
}

func (d *driver) run(ctx context.Context) error {
	for saved := time.Now(); ; {
		open := slices.DeleteFunc(plugins.Positions(d.groups), func(group int) bool { return d.searches[group] != nil && d.searches[group].Stopped != "" })
		if len(open) == 0 {
			return nil
		}
		threads, deadline := d.host.Threads(), time.Now().Add(stint)
		workers := min(threads, len(open))
		for len(d.evaluators) < workers {
			d.evaluators = append(d.evaluators, d.newEvaluator())
		}
		err := tasks.Share(workers, len(open), func(worker, i int) (err error) {
			for due := i < workers; err == nil && (due || time.Now().Before(deadline)); due = false {
				if s := d.searches[open[i]]; s != nil && s.Stopped != "" {
					break
				}
				err = d.round(ctx, d.evaluators[worker], open[i], threads/workers)
			}
			return err
		})
		if ctx.Err() != nil {
			return cmp.Or(d.checkpoint(), ctx.Err())
		}
		if err == nil && time.Since(saved) > checkpointEvery {
			saved, err = time.Now(), d.checkpoint()
		}
		if err != nil {
			return err
		}
		d.report()
	}
}

func (d *driver) round(ctx context.Context, e evaluator, group, threads int) error {
	if d.searches[group] == nil {
		d.searches[group] = search.New(d.optionsOf(group))
	}
	s := d.searches[group]
	outcomes, err := e.evaluate(ctx, group, d.candidates(s.Ask()), s.NeedsResiduals(), threads)
	if err != nil {
		return err
	}
	s.Tell(outcomes)
	// Every method starts with scattered points, so if this many fail then the fault is not theirs.
	if s.Best.Failed() && (s.Stopped != "" || s.Evaluations >= 64) {
		return fmt.Errorf("%s: %w", strings.TrimSuffix(fmt.Sprintf("all of the first %d candidates failed for %s", s.Evaluations, d.place(group)), " for "),
			cmp.Or(d.complaints[group], errors.New("the model's outputs were not finite where there are observations. Check its bounds")))
	}
	// The graph does not make the model's own checks of the data, so the model is run once.
	if d.compiled != nil && group == 0 && len(s.Gains) > 0 && s.Gains[0].Evaluations == s.Evaluations {
		_, err = predict.RunWith(ctx, d.compiled, scalars(d.model.Bounds, d.values(s.Best.Point)), d.only(group, d.inputs))
	}
	return err
}

func (d *driver) candidates(points [][]float64) [][]float64 {
	candidates := make([][]float64, len(points))
	for i, point := range points {
		candidates[i] = d.values(point)
	}
	return candidates
}

func (d *driver) report() {
	progress, scored := plugins.Progress{Phase: d.options.Method, Total: d.groups * d.options.Budget}, 0.0
	for _, s := range d.searches {
		if s == nil {
			continue
		}
		if progress.Done += s.Evaluations; s.Stopped != "" {
			progress.Total -= s.Budget - s.Evaluations
		}
		if !s.Best.Failed() {
			scored++
			progress.Loss += (s.Best.Loss() - progress.Loss) / scored
		}
	}
	d.host.Progress(progress)
}

func (d *driver) checkpoint() (err error) {
	states := make([][]byte, d.groups)
	for group, s := range d.searches {
		if s != nil {
			if states[group], err = s.Save(); err != nil {
				return err
			}
		}
	}
	var saved bytes.Buffer
	if err := gob.NewEncoder(&saved).Encode(states); err != nil {
		return err
	}
	return d.host.Checkpoint(saved.Bytes())
}

func (d *driver) resume() error {
	saved := d.host.Resume()
	if saved == nil {
		return nil
	}
	var states [][]byte
	err := gob.NewDecoder(bytes.NewReader(saved)).Decode(&states)
	for group := 0; group < len(states) && err == nil; group++ {
		if len(states[group]) > 0 {
			d.searches[group], err = search.Restore(d.optionsOf(group), states[group])
		}
	}
	if err != nil {
		return fmt.Errorf("reading the checkpoint: %w", err)
	}
	d.host.Log("going on from a checkpoint")
	return nil
}
