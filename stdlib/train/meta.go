package train

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/fit"
)

const reptile, maml = "reptile", "maml"

var metaBlock = dsl.Nested{Name: "meta", Label: "method", Choices: []string{reptile, maml},
	Doc: "Learn first weights from which a few steps of `sgd` fit any of the `tasks`. `reptile` moves them towards where those steps end, " +
		"and `maml`, in its first-order form, along the gradient that other points of the task have there.",
	Attributes: []dsl.Attribute{
		{Name: "steps", Type: dsl.Integer, Default: 10.0, Min: new(1.0), Max: new(10000.0), Doc: "The steps taken on each task."},
		{Name: "rate", Type: dsl.Number, Default: fit.SGDRate, Min: new(1e-9), Doc: "Their learning rate. Tune the result with the same."},
		{Name: "points", Type: dsl.Integer, Min: new(1.0), Doc: "How many points of a task they see: about as many as a new task will have. By default 32, and never over half."},
		{Name: "tasks_per_step", Type: dsl.Integer, Default: 8.0, Min: new(1.0), Max: new(1024.0), Doc: "How many tasks each outer step draws."},
	}}

const (
	defaultTaskPoints, defaultTaskWindows = 32, 8
	// A score adapts to this many of the held-out tasks, or to fewer several times.
	scoredTasks = 64
	// mostLearners bounds the copies of a compiled model.
	mostLearners = 16
)

// A learner gives the loss on either of two separate parts of one task.
type learner interface {
	tasks() int
	// pose divides a task anew, and turns to the first part. turn goes on to the second.
	pose(task int, rng *rand.Rand)
	turn(rng *rand.Rand)
	loss(parameters, gradient []float64) float64
	Blame() string
}

// pointLearner divides a task's points at random.
type pointLearner struct {
	*batches
	rows   [][]int
	points int
	second []int
	order  []int
}

func (l *pointLearner) tasks() int { return len(l.rows) }

func (l *pointLearner) pose(task int, rng *rand.Rand) {
	size := min(l.points, len(l.rows[task])/2)
	l.order = drawSome(l.order, l.rows[task], size+max(size, defaultTaskPoints), rng)
	l.pick(l.order[:size], rng)
	l.second = l.order[size:]
}

func (l *pointLearner) turn(rng *rand.Rand) { l.pick(l.second, rng) }

// drawSome gives up to count different entries of a list, in a random order, in the buffer.
func drawSome(buffer, list []int, count int, rng *rand.Rand) []int {
	if buffer = buffer[:0]; count*count < len(list) { // copying the list would take longer than looking for repeats
		for len(buffer) < count {
			if entry := list[rng.IntN(len(list))]; !slices.Contains(buffer, entry) {
				buffer = append(buffer, entry)
			}
		}
		return buffer
	}
	buffer, count = append(buffer, list...), min(count, len(list))
	for i := range count {
		j := i + rng.IntN(len(buffer)-i)
		buffer[i], buffer[j] = buffer[j], buffer[i]
	}
	return buffer[:count]
}

// recordLearner divides a task into its earlier and later half, since neighbouring steps give each other away.
type recordLearner struct {
	halves [2]*throughTime
	// views are each half of each task.
	views            [][2]*examples
	task, side, draw int
}

func newRecordLearner(ctx context.Context, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, e *examples, pool *compute.Pool) (*recordLearner, error) {
	tasks, err := e.byTask(nil)
	if err != nil {
		return nil, err
	}
	l, times := &recordLearner{views: make([][2]*examples, len(tasks))}, e.times()
	for _, rows := range tasks {
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(times[e.points[a]], times[e.points[b]]) })
	}
	for side := range l.halves {
		var all []int
		for task, rows := range tasks {
			view := *e
			view.points = nil
			for _, row := range [2][]int{rows[:len(rows)/2], rows[len(rows)/2:]}[side] {
				view.points = append(view.points, e.points[row])
			}
			l.views[task][side], all = &view, append(all, view.points...)
		}
		half := e.only(all)
		if l.halves[side], err = newThroughTime(ctx, settings, model, weights, half, half, pool); err != nil {
			return nil, err
		}
		l.halves[side].whole, l.halves[side].round.Stochastic = false, true
	}
	return l, nil
}

func (l *recordLearner) tasks() int { return len(l.views) }

func (l *recordLearner) pose(task int, rng *rand.Rand) {
	l.task, l.side = task, rng.IntN(2)
	l.turn(rng)
}

func (l *recordLearner) turn(rng *rand.Rand) {
	l.side, l.draw = 1-l.side, rng.IntN(1<<30)
	l.halves[l.side].examples, l.halves[l.side].loaded = l.views[l.task][l.side], -1
}

func (l *recordLearner) loss(parameters, gradient []float64) float64 {
	loss, _ := l.halves[l.side].Evaluate(parameters, gradient, l.draw) // which cannot fail
	return loss
}

func (l *recordLearner) Blame() string { return l.halves[l.side].Blame() }

// meta is the loss on a task's second part, after some steps on its first.
type meta struct {
	method             string
	steps, perStep     int
	rate               float64
	seed               int
	pool               *compute.Pool
	training, held     []learner
	adapted, gradients [][]float64
	// sums has each learner's total of the directions, and losses its total of the losses.
	sums   [][]float64
	losses []float64
}

func newMeta(ctx context.Context, settings *dsl.Settings, model plugins.Differentiable, weights *fit.Weights, training, validation *examples, pool *compute.Pool) (m *meta, err error) {
	block, size := settings.Blocks("meta")[0], len(weights.Vector())
	m = &meta{method: block.Text("method"), steps: block.Int("steps"), perStep: block.Int("tasks_per_step"), rate: block.Number("rate"), seed: training.seed, pool: pool}
	learners := func(e *examples) (made []learner, err error) {
		if model.Signature().Stateful { // its windows are shared among the threads, and the tasks take turns
			options := inSingle(settings, size)
			options.Set("batch", float64(cmp.Or(settings.Int("batch"), defaultTaskWindows)))
			l, err := newRecordLearner(ctx, options, model, weights, e, pool)
			return []learner{l}, err
		}
		rows, err := e.byTask(nil)
		for columns := e.columns(); err == nil && len(made) < min(m.perStep, mostLearners); {
			l := &pointLearner{rows: rows, points: cmp.Or(block.Int("points"), defaultTaskPoints)}
			options := fit.Options(settings)
			options.Few = l.points
			l.batches, err = newBatches(options, model, weights, e, columns, compute.NewPool(func() int { return 1 }))
			made = append(made, l)
		}
		return made, err
	}
	if m.training, err = learners(training); err != nil {
		return nil, err
	}
	if m.held = m.training; validation != training {
		m.held, err = learners(validation)
	}
	for range m.training {
		m.losses = append(m.losses, 0)
		for _, vectors := range []*[][]float64{&m.adapted, &m.gradients, &m.sums} {
			*vectors = append(*vectors, make([]float64, size))
		}
	}
	return m, err
}

// run adapts to count tasks, and gives their mean loss. Each learner takes a fixed share of them, so that threads change no bit.
func (m *meta) run(learners []learner, parameters []float64, count int, stream uint64, choose func(i int, rng *rand.Rand) int) float64 {
	m.pool.Do(len(learners), func(_, slot int) {
		l, adapted, gradient := learners[slot], m.adapted[slot], m.gradients[slot]
		clear(m.sums[slot])
		m.losses[slot] = 0
		for i := slot; i < count; i += len(learners) {
			rng := rand.New(rand.NewPCG(uint64(m.seed)<<20+uint64(i), stream))
			l.pose(choose(i, rng), rng)
			copy(adapted, parameters)
			for range m.steps {
				l.loss(adapted, gradient)
				fit.Descend(adapted, gradient, m.rate)
			}
			l.turn(rng)
			if m.losses[slot] += l.loss(adapted, gradient); m.method == reptile {
				floats.SubTo(gradient, parameters, adapted)
			}
			floats.Add(m.sums[slot], gradient)
		}
	})
	return floats.Sum(m.losses) / float64(count)
}

func (*meta) Draw([]float64, fit.Round) (bool, error) { return true, nil }

func (m *meta) Evaluate(parameters, gradient []float64, step int) (float64, error) {
	loss := m.run(m.training, parameters, m.perStep, uint64(step+1), func(_ int, rng *rand.Rand) int { return rng.IntN(m.training[0].tasks()) })
	clear(gradient)
	for _, sum := range m.sums {
		floats.AddScaled(gradient, 1/float64(m.perStep), sum)
	}
	return loss, nil
}

func (m *meta) Score(parameters []float64) (float64, error) {
	tasks := m.held[0].tasks()
	return m.run(m.held, parameters, scoredTasks, 0, func(i int, _ *rand.Rand) int { return i * tasks / scoredTasks }), nil
}

func (m *meta) Blame() string { return m.training[0].Blame() }
