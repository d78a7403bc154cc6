package fit

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/is"
)

// Objective is a loss over points. Each method depends only on its arguments and the last Draw, so that a resumed run repeats the same bits.
type Objective interface {
	// Draw chooses the points for a round of steps, and reports whether they differ from the last round's.
	Draw(parameters []float64, round Round) (changed bool, err error)
	// Evaluate gives the loss, and writes its gradient.
	Evaluate(parameters, gradient []float64, step int) (float64, error)
	// Score judges the parameters on points that are not trained on, as a mean square.
	Score(parameters []float64) (float64, error)
	// Blame names the term that was largest, or not finite, in the last evaluation.
	Blame() string
}

// Remembering is an Objective whose points or weights depend on those of earlier rounds.
type Remembering interface {
	// Memory is what the next Draw needs to know of the last.
	Memory() ([]byte, error)
}

// Round is a stretch of steps on the same points.
type Round struct {
	Index int
	// Stochastic allows a different batch at every step, which Adam does not mind.
	Stochastic bool
	// Overfitted counts the earlier rounds whose points were fitted much better than those of the score.
	Overfitted int
	// Memory is what a Remembering objective gave after the round before.
	Memory []byte
}

// Job is one training run.
type Job struct {
	Objective
	Schedule
	Host plugins.Host
	Pool *compute.Pool
	// RoundSteps is the length of a round, and ScoreSteps the distance between scores.
	// Adam does not learn its points by heart, so its rounds are several times as long.
	RoundSteps, ScoreSteps int
	// Tolerance is the root of the score at which training is done, or zero.
	Tolerance float64
	// A patient phase ends when Patience steps have not brought the score below Gain times what it was.
	Patience int
	Gain     float64
	// Averaged is about how many of Adam's last steps are averaged before they are scored and kept, which takes the noise of small batches out.
	Averaged int
	// Decay shrinks the parameters at each of Adam's steps, by this share of its rate.
	Decay float64
	// Shapes are those of the matrices at the start of the parameters, which SOAP needs.
	Shapes []graph.Shape
	// ShortRounds makes Adam's rounds no longer than the others.
	ShortRounds bool
}

// Outcome is the end of a training run.
type Outcome struct {
	// Parameters are the finite ones that scored best, and Loss is the training loss when they did.
	Parameters  []float64
	Score, Loss float64
	// Steps were taken in all, and the parameters are from step Kept.
	Steps, Kept int
	// Stopped says why training ended.
	Stopped string
	// Logged are the steps at which History has the loss.
	Logged, History []float64
}

// state is everything that a checkpoint holds.
type state struct {
	Outcome
	Current, Average []float64
	// Phase is the phase under way, and Step counts within it.
	Phase, Step int
	Round       Round
	// DrawnAt are the parameters that the round's points were drawn with, and RoundStep counts within the round.
	DrawnAt   []float64
	RoundStep int
	// Mark is the score to beat, and MarkStep when it was set.
	Mark     float64
	MarkStep int
	// FirstLoss is what divergence is measured against.
	FirstLoss float64
	// Overfits says that the last score was far above the loss.
	Overfits bool
	Adam     *adam
	Soap     *soap
	Descent  *descent
}

type trainer struct {
	Job
	state
	gradient []float64
	loss     float64
}

const (
	checkpointEvery = time.Minute
	reportEvery     = 100 * time.Millisecond
	// divergence is how many times its first value the loss may be at the end of a round.
	divergence = 1e8
	// overfitting is how many times the loss the score must be to count as such.
	overfitting = 10
	adamRounds  = 5
	// logEvery is the distance between the losses in the history, of which there are at most about maxLogged.
	logEvery, maxLogged = 10, 5000
)

// Train minimises the objective from the given parameters, or from the host's checkpoint if it has one.
func (job Job) Train(ctx context.Context, parameters []float64) (*Outcome, error) {
	t := &trainer{Job: job, gradient: make([]float64, len(parameters))}
	if err := t.start(parameters); err != nil {
		return nil, err
	}
	saved, reported := time.Now(), time.Time{}
	for t.Phase < len(t.Schedule) {
		if stopping := ctx.Err() != nil; stopping || time.Since(saved) > checkpointEvery {
			if err := save(t.Host, &t.state); err != nil {
				return nil, err
			} else if saved = time.Now(); stopping {
				return nil, ctx.Err()
			}
		}
		if err := t.advance(); err != nil {
			return nil, err
		}
		if t.Phase < len(t.Schedule) && (time.Since(reported) > reportEvery || t.Steps%t.ScoreSteps == 0) {
			phase := t.Schedule[t.Phase]
			t.Host.Progress(plugins.Progress{Phase: phase.Method, Done: t.Step, Total: phase.Steps, Loss: t.loss})
			reported = time.Now()
		}
	}
	return &t.Outcome, nil
}

func (t *trainer) start(parameters []float64) (err error) {
	if saved := t.Host.Resume(); saved != nil && gob.NewDecoder(bytes.NewReader(saved)).Decode(&t.state) == nil {
		t.Host.Log(fmt.Sprintf("resuming at step %d", t.Steps))
		_, err = t.Draw(t.DrawnAt, t.Round)
		return err
	}
	t.state = state{Current: slices.Clone(parameters), DrawnAt: parameters, Mark: math.Inf(1), Outcome: Outcome{Score: math.Inf(1)}}
	t.Round.Stochastic = t.Schedule[0].Stochastic()
	if _, err = t.Draw(parameters, t.Round); err != nil {
		return err
	}
	if t.loss, err = t.Evaluate(t.Current, t.gradient, 0); err != nil {
		return err
	}
	if t.FirstLoss = t.loss; is.NotFinite(t.loss) || slices.ContainsFunc(t.gradient, is.NotFinite) {
		return fmt.Errorf("training cannot start: %s, or its gradient, is not finite. Look for a division by zero, or a logarithm or root of a negative number", t.Blame())
	}
	t.log()
	return t.score()
}

func (t *trainer) log() {
	if n := len(t.Logged); n == 0 || t.Logged[n-1] < float64(t.Steps) {
		t.Logged, t.History = append(t.Logged, float64(t.Steps)), append(t.History, t.loss)
	}
}

func save(host plugins.Host, state any) error {
	var saved bytes.Buffer
	if err := gob.NewEncoder(&saved).Encode(state); err != nil {
		return err
	}
	return host.Checkpoint(saved.Bytes())
}

// advance takes one step, and then whatever falls due: a score, new points, the next phase.
func (t *trainer) advance() error {
	phase := t.Schedule[t.Phase]
	progress := moved
	if phase.Steps > 0 {
		var err error
		if progress, err = t.step(phase); err != nil {
			return err
		}
		t.Step, t.Steps, t.RoundStep = t.Step+1, t.Steps+1, t.RoundStep+1
	}
	last := t.Step >= phase.Steps || progress == stuck
	if last || t.Step%max(logEvery, phase.Steps/maxLogged) == 0 {
		t.log()
	}
	if last || t.Steps%t.ScoreSteps == 0 {
		if err := t.score(); err != nil {
			return err
		}
	}
	switch {
	case t.Outcome.Score <= t.Tolerance*t.Tolerance:
		t.Stopped, t.Phase = "it reached the tolerance", len(t.Schedule)
	case progress == stuck:
		return t.nextPhase("no step could lower the loss further")
	case last:
		return t.nextPhase("it took all its steps")
	case phase.Patient && t.Steps-t.MarkStep >= t.Patience && t.Steps%t.ScoreSteps == 0:
		return t.nextPhase("it had stopped improving")
	case t.RoundStep >= t.RoundSteps*adamRounds || t.RoundStep >= t.RoundSteps && (!t.Round.Stochastic || t.ShortRounds) || progress == blocked:
		return t.nextRound()
	}
	return nil
}

func (t *trainer) step(phase Phase) (progress progress, err error) {
	if !phase.Stochastic() {
		if t.Descent == nil {
			t.Descent = newDescent(phase.Method, len(t.Current))
		}
		squares, _ := t.Objective.(LeastSquares)
		progress, err = t.Descent.step(t.Pool, t.Current, func(at, gradient []float64) (float64, error) { return t.Evaluate(at, gradient, t.Steps) }, squares)
		if t.loss = t.Descent.Loss; err == nil && is.NotFinite(t.loss) {
			err = t.diverged()
		}
		return progress, err
	}
	if t.loss, err = t.Evaluate(t.Current, t.gradient, t.Steps); err != nil {
		return moved, err
	}
	if is.NotFinite(t.loss) {
		return moved, t.diverged()
	}
	decay := (1 + math.Cos(math.Pi*float64(t.Step)/float64(max(phase.Steps-1, 1)))) / 2
	rate := phase.FinalRate + (phase.Rate-phase.FinalRate)*decay
	if t.Decay > 0 {
		floats.Scale(1-t.Decay*rate, t.Current)
	}
	if err = t.move(phase.Method, rate); t.Averaged > 0 {
		if t.Average == nil {
			t.Average = make([]float64, len(t.Current))
		}
		share := max(1/float64(t.Averaged), 4/float64(t.Step+4))
		floats.Scale(1-share, t.Average)
		floats.AddScaled(t.Average, share, t.Current)
	}
	return moved, err
}

func (t *trainer) move(method string, rate float64) error {
	if method == SGD {
		Descend(t.Current, t.gradient, rate)
		return nil
	}
	if method == SOAP {
		if t.Soap == nil {
			t.Soap = newSoap(len(t.Current), t.Shapes)
		}
		return t.Soap.step(t.Pool, t.Current, t.gradient, t.Step+1, rate)
	}
	if t.Adam == nil {
		t.Adam = newAdam(len(t.Current), meanDecay)
	}
	return t.Adam.step(t.Pool, t.Current, t.gradient, t.Step+1, rate)
}

func (t *trainer) diverged() error {
	hint := ""
	if t.Schedule[t.Phase].Stochastic() {
		hint = " A lower rate may help."
	}
	return fmt.Errorf("training diverged at step %d: the loss is %.3g, from %s.%s", t.Steps, t.loss, t.Blame(), hint)
}

func (t *trainer) score() error {
	if t.loss > divergence*t.FirstLoss && t.loss > 1 {
		return t.diverged()
	}
	candidate := t.Current
	if t.Average != nil {
		candidate = t.Average
	}
	score, err := t.Objective.Score(candidate)
	if err != nil {
		return err
	}
	if score < t.Outcome.Score || t.Parameters == nil {
		t.Outcome.Score, t.Loss, t.Kept, t.Parameters = score, t.loss, t.Steps, append(t.Parameters[:0], candidate...)
	}
	t.Overfits = score > overfitting*t.loss
	if is.NotFinite(t.Outcome.Score) {
		return fmt.Errorf("%s is not finite at some of the points that check the training", t.Blame())
	}
	if score < t.Gain*t.Mark {
		t.Mark, t.MarkStep = score, t.Steps
	}
	return nil
}

func (t *trainer) nextPhase(why string) error {
	t.Stopped, t.Phase, t.Step, t.Adam, t.Soap, t.Descent, t.MarkStep = why, t.Phase+1, 0, nil, nil, nil, t.Steps
	if t.Average = nil; t.Phase == len(t.Schedule) {
		return nil
	}
	return t.nextRound()
}

func (t *trainer) nextRound() (err error) {
	if objective, ok := t.Objective.(Remembering); ok {
		if t.Round.Memory, err = objective.Memory(); err != nil {
			return err
		}
	}
	if t.Overfits && !t.Round.Stochastic {
		t.Round.Overfitted++
	}
	t.Round.Index, t.Round.Stochastic, t.Overfits = t.Round.Index+1, t.Schedule[t.Phase].Stochastic(), false
	t.DrawnAt, t.RoundStep = slices.Clone(t.Current), 0
	changed, err := t.Draw(t.DrawnAt, t.Round)
	if changed && t.Descent != nil {
		t.Descent.Known = false
	}
	return err
}

// Describe adds what every fitted stage gives to its description.
func Describe(description *plugins.Description) *plugins.Description {
	description.Dataset = history(nil, nil).Header()
	for _, v := range description.Dataset.Variables {
		v.Shape = []int{plugins.UnknownLength}
	}
	description.Values = append(description.Values, "loss", "steps", "stopped")
	description.Threads = plugins.AllThreads
	return description
}

func history(steps, losses []float64) *plugins.Dataset {
	return plugins.NewDataset(plugins.NewVariable("history", []string{"step"}, []int{len(losses)}, losses), plugins.NewCoordinate("step", steps))
}

// Result is what Describe promised, for a model that has been given the outcome's parameters.
func (o *Outcome) Result(ctx context.Context, model plugins.Model) (*plugins.Result, error) {
	saved, err := model.Save(ctx)
	summary := fmt.Sprintf("stopped after %d steps because %s", o.Steps, o.Stopped)
	if o.Kept < o.Steps {
		summary += fmt.Sprintf(", keeping the weights of step %d", o.Kept)
	}
	return &plugins.Result{Model: saved, Dataset: history(o.Logged, o.History),
		Values:  map[string]any{"loss": o.Loss, "steps": float64(o.Steps), "stopped": o.Stopped},
		Summary: summary}, err
}
