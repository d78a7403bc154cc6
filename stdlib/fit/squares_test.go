package fit

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/stagetest"
)

// linear is the sum of the squares of design times the parameters, less target.
type linear struct {
	design *mat.Dense
	target *mat.VecDense
}

func (*linear) Draw([]float64, Round) (bool, error) { return false, nil }

func (l *linear) Evaluate(x, gradient []float64, _ int) (float64, error) {
	var residual mat.VecDense
	residual.MulVec(l.design, mat.NewVecDense(len(x), x))
	residual.SubVec(&residual, l.target)
	mat.NewVecDense(len(x), gradient).MulVec(l.design.T(), &residual)
	floats.Scale(2, gradient)
	return mat.Dot(&residual, &residual), nil
}

func (l *linear) Score(x []float64) (float64, error) {
	return l.Evaluate(x, make([]float64, len(x)), 0)
}

func (*linear) Blame() string { return "the residuals" }

func (l *linear) Normal(_ []float64, into *mat.Dense) error {
	into.Mul(l.design.T(), l.design)
	return nil
}

func normals(rng *rand.Rand, rows, cols int) *mat.Dense {
	m := mat.NewDense(rows, cols, nil)
	m.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, m)
	return m
}

func rotation(rng *rand.Rand, size int) *mat.Dense {
	var qr mat.QR
	var q mat.Dense
	qr.Factorize(normals(rng, size, size))
	qr.QTo(&q)
	return &q
}

// skewed is a square matrix whose singular values fall evenly, on a log scale, from one to least.
func skewed(rng *rand.Rand, size int, least float64) *mat.Dense {
	var m mat.Dense
	m.Product(rotation(rng, size), mat.NewDiagDense(size, floats.LogSpan(make([]float64, size), 1, least)), rotation(rng, size))
	return &m
}

// layer is a problem in one matrix of parameters, ill-conditioned along both its sides, whose solution is all ones.
func layer(shape graph.Shape, least float64) *linear {
	rng, l := rand.New(rand.NewPCG(2, 2)), &linear{&mat.Dense{}, &mat.VecDense{}}
	l.design.Kronecker(skewed(rng, shape.Rows, least), skewed(rng, shape.Cols, least))
	l.target.MulVec(l.design, mat.NewVecDense(shape.Size(), slices.Repeat([]float64{1}, shape.Size())))
	return l
}

var layerShape = graph.Shape{Rows: 4, Cols: 6}

func layerJob(t *testing.T, least float64, schedule ...Phase) Job {
	pool := compute.NewPool(func() int { return 1 })
	t.Cleanup(pool.Close)
	return Job{Objective: layer(layerShape, least), Schedule: schedule, Host: &stagetest.Host{}, Pool: pool, RoundSteps: 40, ScoreSteps: 10, Shapes: []graph.Shape{layerShape}}
}

// missAfter is how far a phase ends from the solution of a layer.
func missAfter(t *testing.T, least float64, phase Phase) float64 {
	outcome, err := layerJob(t, least, phase).Train(t.Context(), make([]float64, layerShape.Size()))
	if err != nil {
		t.Fatal(err)
	}
	return floats.Distance(outcome.Parameters, slices.Repeat([]float64{1}, layerShape.Size()), math.Inf(1))
}

func TestSoapGetsNearerThanAdamInAsManySteps(t *testing.T) {
	phase := Phase{Method: SOAP, Steps: 2000, Rate: 0.05, FinalRate: 1e-5}
	soap := missAfter(t, 0.05, phase)
	phase.Method = Adam
	if adam := missAfter(t, 0.05, phase); soap > 0.01 || adam < 4*soap {
		t.Errorf("SOAP ends %g from the solution, and Adam %g", soap, adam)
	}
}

// Adam depends on the axes, but SOAP finds its own: turned gradients give turned steps.
func TestSoapStepsTurnWithTheGradients(t *testing.T) {
	const size = 5
	rng, shapes := rand.New(rand.NewPCG(3, 3)), []graph.Shape{{Rows: size, Cols: size}}
	pool := compute.NewPool(func() int { return 1 })
	defer pool.Close()
	left, right := rotation(rng, size), rotation(rng, size)
	plain, turned := newSoap(size*size, shapes), newSoap(size*size, shapes)
	x, y := mat.NewDense(size, size, nil), mat.NewDense(size, size, nil)
	var other mat.Dense
	for count := 1; count <= 3*turnEvery; count++ {
		gradient := normals(rng, size, size)
		other.Product(left, gradient, right)
		if err := errors.Join(plain.step(pool, x.RawMatrix().Data, gradient.RawMatrix().Data, count, 0.1), turned.step(pool, y.RawMatrix().Data, other.RawMatrix().Data, count, 0.1)); err != nil {
			t.Fatal(err)
		}
	}
	if other.Product(left, x, right); mat.Norm(x, 2) < 0.1 || !mat.EqualApprox(&other, y, 1e-5) {
		t.Errorf("got\n%.4v\nwant\n%.4v", mat.Formatted(y), mat.Formatted(&other))
	}
}

func TestGaussNewtonSolvesAnIllConditionedProblem(t *testing.T) {
	if miss := missAfter(t, 0.01, Phase{Method: GaussNewton, Steps: 150}); miss > 1e-9 {
		t.Errorf("it ends %g from the solution", miss)
	}
}

func TestOneUndampedGaussNewtonStepSolvesALinearProblem(t *testing.T) {
	job, x := layerJob(t, 0.1), make([]float64, layerShape.Size())
	d := newDescent(GaussNewton, len(x))
	d.Newton.Damping = leastDamping
	_, err := d.step(job.Pool, x, func(at, gradient []float64) (float64, error) { return job.Evaluate(at, gradient, 0) }, job.Objective.(LeastSquares))
	if err != nil || !floats.EqualApprox(x, slices.Repeat([]float64{1}, len(x)), 1e-8) {
		t.Errorf("got %v (%v)", x, err)
	}
}

func TestAFactorSolvesWhateverTheScalesAndDampsWhatIsSingular(t *testing.T) {
	const size = 7
	rng := rand.New(rand.NewPCG(4, 4))
	pool := compute.NewPool(func() int { return 1 })
	defer pool.Close()
	design, want := normals(rng, 20, size), normals(rng, size, 1)
	design.Apply(func(_, j int, value float64) float64 { return value * math.Pow(2, float64(j)) }, design)
	var normal, x mat.Dense
	normal.Mul(design.T(), design)
	x.Mul(&normal, want)
	if NewFactor(pool, &normal, 0).Solve(x.RawMatrix().Data); !mat.EqualApprox(&x, want, 1e-9) {
		t.Errorf("got %v, want %v", x.RawMatrix().Data, want.RawMatrix().Data)
	}
	if NewFactor(pool, mat.NewDense(2, 2, []float64{1, 1, 1, 1}), 0) == nil {
		t.Error("a singular matrix has no factor")
	}
	if normal.Set(3, 2, math.NaN()); NewFactor(pool, &normal, 0) != nil {
		t.Error("a matrix that is not finite has a factor")
	}
}

// course runs three jobs, of which the second fails, and the third goes on from the first.
func course(ctx context.Context, t *testing.T, host *stagetest.Host) (*Outcome, error) {
	c := NewCourse(host)
	first, err := c.Train(ctx, layerJob(t, 0.01, Phase{Method: SOAP, Steps: 45, Rate: 0.01}), make([]float64, layerShape.Size()))
	if err != nil {
		return nil, err
	}
	if _, err = c.Train(ctx, layerJob(t, 0.01, Phase{Method: Adam, Steps: 20, Rate: 1e30}), first.Parameters); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err == nil {
		t.Fatal("the second job did not diverge")
	}
	last, err := c.Train(ctx, layerJob(t, 0.01, Phase{Method: GaussNewton, Steps: 35}), first.Parameters)
	if err != nil {
		return nil, err
	}
	return first.Then(last), nil
}

func TestACourseReplaysFinishedJobsAndResumesTheLast(t *testing.T) {
	whole, err := course(t.Context(), t, &stagetest.Host{})
	if err != nil || whole.Steps != 80 || !slices.IsSorted(whole.Logged) {
		t.Fatalf("got %+v (%v)", whole, err)
	}
	// Each run stops at its first report, so one that took a finished job up again would never end.
	host := &stagetest.Host{}
	for stops := range 100 {
		ctx, stop := context.WithCancel(t.Context())
		host.OnProgress = func(plugins.Progress) { stop() }
		pieced, err := course(ctx, t, host)
		if stop(); errors.Is(err, context.Canceled) {
			continue
		}
		if err != nil || stops < 80 || !slices.Equal(pieced.Parameters, whole.Parameters) || !slices.Equal(pieced.History, whole.History) {
			t.Errorf("after %d stops the result differs (%v)", stops, err)
		}
		return
	}
	t.Error("the course never ended")
}
