package field

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/compute"
)

func normal(random *rand.Rand, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

// squares feeds samples to a graph with one input and one output, whose loss is half the sum of its squares.
type squares struct{ inputs, outputs [][]float64 }

func (s *squares) Load(sample, _ int, values []float64) { copy(values, s.inputs[sample]) }
func (s *squares) Pattern(sample int) int               { return sample % 2 }

func (s *squares) Judge(sample int, outputs, seeds [][]float64) {
	if s.outputs[sample] = slices.Clone(outputs[0]); len(seeds) > 0 {
		floats.Add(seeds[0], outputs[0])
	}
}

func (s *squares) loss() (loss float64) {
	for _, output := range s.outputs {
		loss += floats.Dot(output, output) / 2
	}
	return loss
}

// The grid is large enough to be cut into tiles.
const lines, length, channels, waves = 35, 33, 32, 5

// TestEveryTerm compares a network that uses them all with dense algebra, and its gradient with finite differences.
func TestEveryTerm(t *testing.T) {
	const points, count = lines * length, 5
	random, g := rand.New(rand.NewPCG(1, 2)), New()
	table, places := normal(random, waves*length), normal(random, points*3)
	var lists [2][]Tap
	for i := range 4 * points {
		lists[i%2] = append(lists[i%2], Tap{random.IntN(points), random.IntN(lines * waves), random.NormFloat64()})
	}
	input, lift, placing, bias := g.Input(points, 1), g.Weights(1, channels, 1), g.Weights(3, channels, 1), g.Weights(1, channels, 1)
	stack, last, sensing := g.Weights(lines*channels, channels, 0.03), g.Weights(channels, 1, 0.1), g.Weights(points-2, channels, 0.03)
	shared := g.Keep(sym.Sin(sym.Add(g.Sum(Times(g.Constant(3, places), placing)), bias)))
	h := sym.Tanh(sym.Add(sym.Mul(g.Sum(Times(input, lift)), shared), bias))
	mixed := g.Sum(Mix(g.Sum(Along(g.Constant(length, table), h, lines)), stack))
	column := g.Sum(Times(sym.Mul(h, g.Sum(Gather(NewSparse(points, lines*waves, lists[:]...), mixed))), last))
	output := g.Sum(Project(g.Sum(Mix(g.Reshape(g.Rows(column, 1, points-2), points-2), sensing)), shared))

	var weights []float64
	for _, s := range g.Stretches() {
		weights = append(weights, floats.ScaleTo(make([]float64, s.Count), s.Deviation, normal(random, s.Count))...)
	}
	dense := func(e sym.Expr) *mat.Dense {
		v := g.views[e]
		return mat.NewDense(v.rows, v.cols, weights[v.weight.First:][:v.size])
	}
	product := func(a, b mat.Matrix) *mat.Dense {
		var c mat.Dense
		c.Mul(a, b)
		return &c
	}
	direct := func(sample int, input []float64) []float64 {
		shared, h := product(mat.NewDense(points, 3, places), dense(placing)), product(mat.NewDense(points, 1, input), dense(lift))
		shared.Apply(func(_, j int, x float64) float64 { return math.Sin(x + dense(bias).At(0, j)) }, shared)
		h.Apply(func(i, j int, x float64) float64 { return math.Tanh(x*shared.At(i, j) + dense(bias).At(0, j)) }, h)
		gathered := mat.NewDense(points, channels, nil)
		for _, tap := range lists[sample%2] {
			line, wave, mode := tap.From/waves, tap.From%waves, tap.From%lines
			row := product(mat.NewDense(1, length, table[wave*length:][:length]), h.Slice(line*length, (line+1)*length, 0, channels))
			floats.AddScaled(gathered.RawRowView(tap.To), tap.Weight, product(row, dense(stack).Slice(mode*channels, (mode+1)*channels, 0, channels)).RawRowView(0))
		}
		gathered.MulElem(gathered, h)
		return product(product(product(gathered, dense(last)).Slice(1, points-1, 0, 1).T(), dense(sensing)), shared.T()).RawRowView(0)
	}

	data := &squares{outputs: make([][]float64, count)}
	for range count {
		data.inputs = append(data.inputs, normal(random, points))
	}
	run := func(threads int, at, gradient []float64) float64 {
		pool := compute.NewPool(func() int { return threads })
		defer pool.Close()
		// Five samples in three slots make a full chunk and a partial one.
		p, err := Compile[float64](g, []sym.Expr{output}, 3, gradient != nil, pool)
		if err != nil {
			t.Fatal(err)
		}
		p.Run(at, data, count, gradient)
		return data.loss()
	}
	gradient, again := make([]float64, len(weights)), normal(random, len(weights))
	run(1, weights, gradient)
	for sample, input := range data.inputs {
		if !floats.EqualApprox(data.outputs[sample], direct(sample, input), 1e-10) {
			t.Errorf("sample %d differs from dense algebra", sample)
		}
	}
	if run(3, weights, again); !slices.Equal(gradient, again) {
		t.Error("three threads give other bits")
	}
	for _, s := range g.Stretches() {
		direction := make([]float64, len(weights))
		copy(direction[s.First:], normal(random, s.Count))
		at := func(step float64) float64 { return run(1, floats.AddScaledTo(again, weights, step, direction), nil) }
		if got, want := floats.Dot(gradient, direction), (at(1e-6)-at(-1e-6))/2e-6; !(math.Abs(got/want-1) < 1e-6) {
			t.Errorf("weights from %d: the slope is %g, and by differences %g", s.First, got, want)
		}
	}
}
