package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

const defaultSegment = 8

var shootingSetting = dsl.Attribute{Name: "shooting", Type: dsl.Integer, Min: new(0.0),
	Doc: "Fit a system by multiple shooting, in segments of this many rows whose first states are fitted too and drawn together. " +
		"By default 8 if some states start from the data, and else 0, which runs each record whole."}

// segmentOf is the length of a segment, or 0 without multiple shooting.
func segmentOf(settings *dsl.Settings, model *plugins.Signature) int {
	observed := slices.ContainsFunc(model.States, func(state plugins.Port) bool { return slices.Contains(plugins.PortNames(model.Inputs), state.Name) })
	if observed && !settings.Has("shooting") {
		return defaultSegment
	}
	return settings.Int("shooting")
}

func checkShooting(settings *dsl.Settings, model *plugins.Signature) error {
	switch {
	case segmentOf(settings, model) == 0:
	case len(model.States) == 0 || model.Derivatives == plugins.NoDerivatives:
		return dsl.Errorf("shooting", "multiple shooting needs a system with states, or a model that stands for one")
	case settings.Has("window") || settings.Has("batch"):
		return dsl.Errorf("shooting", "multiple shooting runs every segment at each step, so it takes no window or batch. To use those, set shooting = 0")
	}
	return nil
}

// joinInput weighs the gap between a state and the start of the next segment, and aimInput is that start.
func joinInput(state string) string { return "%join." + state }
func aimInput(state string) string  { return "%aim." + state }

// restarting is a model that starts from saved states. It keeps the tensors of the states at the end of a step.
type restarting struct {
	plugins.Differentiable
	ends []sym.Expr
}

func (r *restarting) Build(g *graph.Graph, inputs, parameters map[string]sym.Expr) ([]sym.Expr, error) {
	signature := r.Signature()
	inputs[sequence.Begins], inputs[sequence.Saved(sequence.Time)] = g.Fixed(sequence.Begins), g.Fixed(sequence.Saved(sequence.Time))
	for _, state := range signature.States {
		inputs[sequence.Saved(state.Name)] = g.Input(sequence.Saved(state.Name))
	}
	outputs, err := r.Differentiable.Build(g, inputs, parameters)
	if err == nil {
		r.ends = outputs[len(signature.Outputs):]
	}
	return outputs, err
}

// shooting is the loss of records that are cut into segments, which run side by side. The parameters
// are the model's, followed by how far each segment's first states have moved from their guesses.
type shooting struct {
	examples          *examples
	layout            *sequence.Layout
	pool              *compute.Pool
	training, scoring compute.Scan
	// whole scores other data than the segments cover, by running its records from their starts.
	whole     *throughTime
	heldCount int
	states    []string
	// Each record has segments of a length. The last may overlap the one before.
	segments, length int
	// guesses are by state and then by segment, and scales are the states' sizes.
	guesses [][]float64
	scales  []float64
	weights int
	buffer  []float64
	sums    []float64
}

func (s *shooting) slots() int { return s.layout.Lanes() * s.segments }

// span gives the record of a segment, its first row, and how many of its rows come before the next segment's.
func (s *shooting) span(slot int) (lane, first, rows int) {
	start := func(k int) int { return min(k*s.length, s.layout.Steps-s.length) }
	if k := slot % s.segments; k+1 < s.segments {
		return slot / s.segments, start(k), start(k+1) - start(k)
	}
	return slot / s.segments, s.layout.Steps - s.length, s.length
}

func (s *shooting) isLast(slot int) bool { return slot%s.segments == s.segments-1 }

// compile gives a scan of the segments of some examples. Its last sum is that of the gaps between segments.
func (s *shooting) compile(settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, e *examples, trains bool) (compute.Scan, error) {
	l, err := layoutOf(e)
	if err != nil {
		return nil, err
	}
	g, run, spec := graph.New(), &restarting{Differentiable: model}, compute.ScanSpec{Lanes: s.slots()}
	sums, trained, err := e.termsThroughTime(g, run, weights, l)
	if err != nil {
		return nil, err
	}
	gaps := sym.Zero
	for i, state := range s.states {
		gaps = sym.Add(gaps, sym.Mul(g.Input(joinInput(state)), sym.Square(sym.Sub(run.ends[i], g.Input(aimInput(state))))))
		if trains {
			spec.Trained, spec.Sensitive = trained, append(spec.Sensitive, sequence.Saved(state), aimInput(state))
		} else {
			spec.Outputs = run.ends
		}
	}
	spec.Sums = append(sums, gaps)
	scan, err := compute.CompileScan(g, spec, fit.Options(settings))
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(l.Check(scan), scan.SetSteps(s.length, 0)); err != nil {
		return nil, err
	}
	for slot := range s.slots() {
		lane, first, rows := s.span(slot)
		l.Load(scan, slot, lane, first, s.buffer)
		for _, name := range e.factorInputs() {
			copy(s.buffer, l.Read(l.Source(name), lane, first, s.buffer))
			clear(s.buffer[rows:])
			scan.Set(name, slot, s.buffer)
		}
		scan.Set(sequence.Begins, slot, []float64{float64(1 - min(first, 1))})
		scan.Set(sequence.Saved(sequence.Time), slot, l.Source(sequence.Time).Values[max(first-1, 0):])
	}
	return scan, nil
}

// set gives an input one value throughout a segment.
func (s *shooting) set(scan compute.Scan, name string, slot int, value float64) {
	for i := range s.buffer {
		s.buffer[i] = value
	}
	scan.Set(name, slot, s.buffer)
}

// observed is the data's value of a state just before a segment, or NaN.
func (s *shooting) observed(state string, slot int) float64 {
	lane, first, _ := s.span(slot)
	if v := cmp.Or(s.examples.inputs.Variable(state), s.examples.targets.Variable(state)); v != nil {
		return s.layout.Read(v, lane, max(first-1, 0), s.buffer[:1])[0]
	}
	return math.NaN()
}

// guess starts each segment from the data, and where that has no value from the end of the segment before.
func (s *shooting) guess(parameters []float64) {
	s.guesses = make([][]float64, len(s.states))
	for i, state := range s.states {
		for slot := range s.slots() {
			s.guesses[i] = append(s.guesses[i], s.observed(state, slot))
			if s.set(s.scoring, sequence.Saved(state), slot, math.NaN()); slot%s.segments == 0 && math.IsNaN(s.guesses[i][slot]) {
				s.guesses[i][slot] = 0 // the model has a first value of its own
			}
		}
	}
	for k := 0; k+1 < s.segments && slices.ContainsFunc(s.guesses, floats.HasNaN); k++ {
		for slot := k; slot < s.slots(); slot += s.segments {
			for i, state := range s.states {
				s.set(s.scoring, sequence.Saved(state), slot, s.guesses[i][slot])
			}
		}
		s.scoring.Run(s.pool, parameters)
		for slot := k; slot < s.slots(); slot += s.segments {
			for i := range s.states {
				if _, _, rows := s.span(slot); math.IsNaN(s.guesses[i][slot+1]) {
					s.scoring.Output(i, slot, s.buffer)
					s.guesses[i][slot+1] = s.buffer[rows-1]
				}
			}
		}
	}
	for i, state := range s.states {
		values := s.guesses[i]
		if v := s.examples.targets.Variable(state); v != nil {
			values = v.Values
		}
		_, deviation := nn.Moments(values)
		s.scales = append(s.scales, deviation)
	}
}

// weighJoins makes a gap cost what an error of its size would, if it lasted through a segment.
func (s *shooting) weighJoins(scan compute.Scan) {
	for i, state := range s.states {
		for slot := range s.slots() {
			clear(s.buffer)
			if _, _, rows := s.span(slot); !s.isLast(slot) {
				s.buffer[rows-1] = float64(s.length) / float64(len(s.states)) / (s.scales[i] * s.scales[i])
			}
			scan.Set(joinInput(state), slot, s.buffer)
		}
	}
}

// stride is how far a state moves when its parameter does by one. A start counts for little of the
// mean loss, so a longer stride brings its curvature nearer to that of the model's parameters.
func (s *shooting) stride(state int) float64 {
	return s.scales[state] * math.Pow(float64(s.slots()), 0.25)
}

func (s *shooting) run(scan compute.Scan, parameters []float64) {
	for i, state := range s.states {
		saved, aim := sequence.Saved(state), aimInput(state)
		for slot, moved := range parameters[s.weights+i*s.slots():][:s.slots()] {
			if s.set(scan, saved, slot, s.guesses[i][slot]+s.stride(i)*moved); slot%s.segments > 0 {
				scan.Set(aim, slot-1, s.buffer)
			}
		}
	}
	scan.Run(s.pool, parameters)
	clear(s.sums)
	for slot := range s.slots() {
		for i := range s.sums {
			s.sums[i] += scan.Sum(i, slot)
		}
	}
}

func (*shooting) Draw([]float64, fit.Round) (bool, error) { return false, nil }

func (s *shooting) Evaluate(parameters, gradient []float64, _ int) (float64, error) {
	s.run(s.training, parameters)
	copy(gradient, s.training.Gradient())
	for i := range s.states {
		for slot := range s.slots() {
			s.training.Output(2*i, slot, s.buffer)
			change := s.buffer[0]
			if slot%s.segments > 0 {
				s.training.Output(2*i+1, slot-1, s.buffer)
				change += floats.Sum(s.buffer)
			}
			gradient[s.weights+i*s.slots()+slot] = s.stride(i) * change
		}
	}
	floats.Scale(1/float64(s.examples.count()), gradient)
	return floats.Sum(s.sums) / float64(s.examples.count()), nil
}

func (s *shooting) Score(parameters []float64) (float64, error) {
	if s.whole != nil {
		return s.whole.Score(parameters)
	}
	s.run(s.scoring, parameters)
	last := len(s.sums) - 1
	return floats.Sum(s.sums[:last])/float64(s.heldCount) + s.sums[last]/float64(s.examples.count()), nil
}

func (s *shooting) Blame() string { return s.examples.blame(s.sums[:len(s.sums)-1]) }

func newShooting(ctx context.Context, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (s *shooting, err error) {
	signature := model.Signature()
	s = &shooting{examples: training, pool: pool, states: plugins.PortNames(signature.States), weights: len(weights.Vector()), sums: make([]float64, training.termCount()+1)}
	if s.layout, err = layoutOf(training); err != nil {
		return nil, err
	}
	s.length = min(segmentOf(settings, signature), s.layout.Steps)
	s.segments, s.buffer = (s.layout.Steps+s.length-1)/s.length, make([]float64, s.length)
	if validation.inputs != training.inputs {
		if s.whole, err = newThroughTime(ctx, settings, model, weights, validation, validation, pool); err != nil {
			return nil, err
		}
		validation = training
	}
	if s.training, err = s.compile(settings, model, weights, training, true); err != nil {
		return nil, err
	}
	if s.scoring, err = s.compile(settings, model, weights, validation, false); err != nil {
		return nil, err
	}
	s.heldCount = validation.count()
	s.guess(weights.Vector())
	s.weighJoins(s.training)
	s.weighJoins(s.scoring)
	return s, nil
}

// trainByShooting gives a job its objective and schedule, and gives the parameters to start from.
func trainByShooting(ctx context.Context, job *fit.Job, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples) ([]float64, error) {
	s, err := newShooting(ctx, settings, model, weights, training, validation, job.Pool)
	if err != nil {
		return nil, err
	}
	start := append(weights.Vector(), make([]float64, len(s.states)*s.slots())...)
	job.Objective, job.Patience = s, 300
	// Every step sees all the data, so Adam would gain nothing.
	if job.Schedule, err = fit.ScheduleOf(settings, len(start)); !settings.Has("optimizer") {
		job.Schedule = job.Schedule[1:]
	}
	return start, err
}
