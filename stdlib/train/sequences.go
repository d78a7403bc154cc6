package train

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

const (
	defaultWindow, defaultWindows = 365, 32
	koopmanWindow, koopmanWindows = 64, 128
	// A network sees each point about this many times by default, within the limits on its steps.
	epochs, fewestSteps, mostSteps = 500, 1000, 30000
	// A network of up to smallNetwork weights, on records that are used whole, is fitted as one without memory is.
	smallNetwork = 1000
	// clipAbove is the longest gradient that a step of Adam takes, since one through a long sequence can explode.
	clipAbove = 1.0
)

// windowing is how sequences are cut up for training.
type windowing struct {
	// count windows each run warmup steps unscored, and then length steps.
	count, warmup, length int
	// whole says that they are simply all the sequences.
	whole bool
}

// windowsFor cuts sequences only for networks. A physical model has few parameters, and may depend on where it starts.
func windowsFor(settings *dsl.Settings, model *plugins.Signature, l *sequence.Layout) windowing {
	w := windowing{count: min(l.Lanes(), sequence.LanesAtOnce), warmup: l.Warmup, length: l.Steps - l.Warmup}
	wanted := cmp.Or(settings.Int("window"), defaultWindow)
	if w.length > 2*wanted && model.Hidden != nil || settings.Has("window") && w.length > wanted {
		w.count, w.warmup, w.length = defaultWindows, cmp.Or(l.Warmup, min(wanted, w.length-wanted)), wanted
	}
	if model.Koopman != nil { // it learns to encode only the states at which windows start, and needs no warm-up
		w.count, w.warmup, w.length = koopmanWindows, 0, min(cmp.Or(settings.Int("window"), min(koopmanWindow, l.Steps/2+1)), l.Steps)
	}
	if settings.Has("batch") {
		w.count = min(settings.Int("batch"), max(w.count, l.Lanes()*(l.Steps-w.warmup-w.length+1)))
	}
	w.whole = w.count == l.Lanes() && w.warmup+w.length == l.Steps
	return w
}

// throughTime is the loss of a model that is a graph with states. Every step of a window after its warm-up is scored.
type throughTime struct {
	ctx  context.Context
	pool *compute.Pool
	windowing
	examples          *examples
	layout, held      *sequence.Layout
	training, scoring compute.Scan
	heldCount         int
	round             fit.Round
	// loaded is the draw of windows that the scan holds.
	loaded int
	buffer []float64
	sums   []float64
}

// layoutOf lays examples out as sequences, with their targets and factors as further inputs.
func layoutOf(e *examples) (*sequence.Layout, error) {
	data, like := plugins.NewDataset(slices.Clone(e.inputs.Variables)...), e.target(0)
	for _, coordinate := range e.targets.Coordinates(like.Dims) {
		data.Set(coordinate)
	}
	for i := range e.targetPorts {
		values, factors := plugins.NewVariable(targetInput(i), like.Dims, like.Shape, nil), plugins.NewVariable(factorInput(i), like.Dims, like.Shape, nil)
		for k, factor := range e.factors(i) {
			if at := e.points[k]; factor > 0 {
				values.Values[at], factors.Values[at] = e.target(i).Values[at], factor
			}
		}
		data.Variables = append(data.Variables, values, factors)
	}
	if len(e.penalties) > 0 {
		scored := plugins.NewVariable(scoredInput, like.Dims, like.Shape, nil)
		for _, at := range e.points {
			scored.Values[at] = 1
		}
		data.Set(scored)
	}
	return sequence.NewLayout(data)
}

// termsThroughTime is terms for sequences. It also gives the tensors that are trained.
func (e *examples) termsThroughTime(g *graph.Graph, model plugins.Differentiable, weights *fit.Weights, l *sequence.Layout) (terms, trained []sym.Expr, err error) {
	tensors, trained := weights.Declare(g)
	frozen, err := l.Frozen(g, weights.Frozen())
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(tensors, frozen)
	terms, err = e.terms(g, model, tensors, func(name string) sym.Expr { return l.Input(g, name) })
	return terms, trained, err
}

func scanOf(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, e *examples, l *sequence.Layout, spec compute.ScanSpec, trains bool) (compute.Scan, error) {
	g := graph.New()
	if trains && model.Signature().Dropout {
		g.Input(sequence.Noise)
	}
	sums, trained, err := e.termsThroughTime(g, model, weights, l)
	if err != nil {
		return nil, err
	}
	if spec.Sums = sums; trains {
		spec.Trained = trained
	}
	scan, err := compute.CompileScan(g, spec, fit.Options(settings))
	if err != nil {
		return nil, err
	}
	return scan, l.Check(scan)
}

func newThroughTime(ctx context.Context, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (_ *throughTime, err error) {
	t := &throughTime{ctx: context.WithoutCancel(ctx), pool: pool, examples: training, loaded: -1, heldCount: validation.count()}
	if t.layout, err = layoutOf(training); err != nil {
		return nil, err
	}
	if t.held = t.layout; validation != training {
		if t.held, err = layoutOf(validation.trimmed()); err != nil {
			return nil, err
		}
	}
	t.windowing = windowsFor(settings, model.Signature(), t.layout)
	t.buffer = make([]float64, t.warmup+t.length)
	if t.training, err = scanOf(settings, model, weights, training, t.layout, compute.ScanSpec{Lanes: t.count, Detached: !t.whole && t.warmup > 0}, true); err != nil {
		return nil, err
	}
	if t.scoring, err = scanOf(settings, model, weights, validation, t.held, compute.ScanSpec{Lanes: min(t.held.Lanes(), sequence.LanesAtOnce)}, false); err != nil {
		return nil, err
	}
	return t, t.training.SetSteps(len(t.buffer), t.warmup)
}

// trimmed leaves out the time before the examples that is not needed to warm up for them, and all after.
func (e *examples) trimmed() *examples {
	time, like, warmup := period.Time(e.targets), e.target(0), period.WarmupOf(e.targets)
	stride := plugins.SizeOf(like.Shape[slices.Index(like.Dims, time.Dims[0])+1:])
	first, last := time.Size(), 0
	for _, at := range e.points {
		first, last = min(first, at/stride%time.Size()), max(last, at/stride%time.Size())
	}
	if warmup == 0 || first <= warmup {
		return e
	}
	kept, cut := plugins.Positions(last + 1)[first-warmup:], *e
	cut.inputs, cut.targets, cut.points = e.inputs.Take(time.Dims[0], kept), e.targets.Take(time.Dims[0], kept), nil
	if e.weights != nil {
		cut.weights = e.weights.Take(time.Dims[0], kept)
	}
	for _, at := range e.points {
		cut.points = append(cut.points, (at/stride/time.Size()*len(kept)+at/stride%time.Size()-kept[0])*stride+at%stride)
	}
	return &cut
}

// useAdamAlone is the default for a network, for as long as the amount of data calls for. The rate stays high,
// which resists overfitting, and averaging takes its noise out. The decay forgets a few times over in a long run.
func (t *throughTime) useAdamAlone(job *fit.Job) {
	steps := min(max(epochs*t.examples.count()/(t.count*t.length), fewestSteps), mostSteps)
	job.Schedule = fit.Schedule{{Method: fit.Adam, Steps: steps, Rate: 5e-3, FinalRate: 2e-3}}
	job.Averaged, job.Decay = steps/6, min(0.4, 800/float64(steps))
}

func (t *throughTime) Draw(_ []float64, round fit.Round) (bool, error) {
	t.round = round
	return !t.whole, nil
}

// load fills the scan with one draw of windows, each around a point that has a target.
func (t *throughTime) load(draw int) {
	rng, l, e := rand.New(rand.NewPCG(uint64(t.examples.seed), uint64(draw))), t.layout, t.examples
	_, stride := l.Locate(e.target(0), 0)
	for slot := range t.count {
		lane, first := slot, 0
		if !t.whole {
			at := e.points[rng.IntN(e.count())]
			lane = at/stride/l.Steps*stride + at%stride
			first = min(max(at/stride%l.Steps-rng.IntN(t.length), t.warmup), l.Steps-t.length) - t.warmup
		}
		if !t.whole || t.loaded < 0 {
			l.Load(t.training, slot, lane, first, t.buffer)
			for _, name := range e.factorInputs() {
				copy(t.buffer, l.Read(l.Source(name), lane, first, t.buffer))
				clear(t.buffer[:t.warmup])
				t.training.Set(name, slot, t.buffer)
			}
		}
		if t.training.Uses(sequence.Noise) && t.round.Stochastic {
			for i := range t.buffer {
				t.buffer[i] = 1 - rng.Float64()
			}
			t.training.Set(sequence.Noise, slot, t.buffer)
		}
	}
	t.loaded = draw
}

func (t *throughTime) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	if !t.round.Stochastic {
		step = 1<<40 + t.round.Index
	}
	if step != t.loaded {
		if !t.round.Stochastic {
			t.loaded = -1 // which also clears the noise
		}
		t.load(step)
	}
	t.training.Run(t.pool, parameters)
	scale := 1 / float64(t.count*t.length)
	if t.whole {
		scale = 1 / float64(t.examples.count())
	}
	t.sums = make([]float64, t.examples.termCount())
	for slot := range t.count {
		for i := range t.sums {
			t.sums[i] += scale * t.training.Sum(i, slot)
		}
	}
	floats.ScaleTo(gradient, scale, t.training.Gradient())
	if t.round.Stochastic {
		clip(gradient)
	}
	return floats.Sum(t.sums), nil
}

func clip(gradient []float64) {
	if length := floats.Norm(gradient, 2); length > clipAbove {
		floats.Scale(clipAbove/length, gradient)
	}
}

func (t *throughTime) Score(parameters []float64) (score float64, err error) {
	err = t.held.Sweep(t.ctx, t.scoring, min(t.held.Lanes(), sequence.LanesAtOnce), func() { t.scoring.Run(t.pool, parameters) }, func(slot, _ int) {
		for i := range t.examples.termCount() {
			score += t.scoring.Sum(i, slot)
		}
	})
	return score / float64(t.heldCount), err
}

func (t *throughTime) Blame() string { return t.examples.blame(t.sums) }

// inSingle is a copy of the settings, in which float32 is the default unless the network is small.
func inSingle(settings *dsl.Settings, weights int) *dsl.Settings {
	options := dsl.NewSettings()
	for _, name := range settings.Names() {
		options.Set(name, settings.Value(name))
	}
	if weights > smallNetwork && !settings.Has("precision") {
		options.Set("precision", "float32")
	}
	return options
}

// trainThroughTime gives a job its objective and, for a network, its defaults.
func trainThroughTime(ctx context.Context, job *fit.Job, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples) error {
	isNetwork, isLarge := model.Signature().Hidden != nil, len(weights.Vector()) > smallNetwork
	options := inSingle(settings, len(weights.Vector()))
	if model.Signature().Koopman != nil { // its eigenvalues need more digits than Adam or float32 give
		isNetwork, options = false, settings
	}
	t, err := newThroughTime(ctx, options, model, weights, training, validation, job.Pool)
	if err != nil {
		return err
	}
	if job.Objective = t; isNetwork && !settings.Has("optimizer") && (isLarge || !t.whole) {
		t.useAdamAlone(job)
	}
	if isNetwork {
		job.ScoreSteps = max(50, job.Schedule[0].Steps/50)
	}
	return nil
}
