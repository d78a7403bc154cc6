package sparse

import (
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/stdlib/compute"
)

func poolOf(t testing.TB, threads int) *compute.Pool {
	pool := compute.NewPool(func() int { return threads })
	t.Cleanup(pool.Close)
	return pool
}

func fromRows(n int, fill func(i int, row map[int]float64)) *Matrix {
	m := &Matrix{N: n, RowStart: []int32{0}}
	for i := range n {
		row := map[int]float64{i: 0}
		fill(i, row)
		for _, j := range slices.Sorted(maps.Keys(row)) {
			m.Cols, m.Values = append(m.Cols, int32(j)), append(m.Values, row[j])
		}
		m.RowStart = append(m.RowStart, int32(len(m.Cols)))
	}
	return m
}

// transport is a finite-volume matrix on a box of cells.
type transport struct {
	shape            []int
	conductivity     []float64
	anisotropy       float64
	swirl, storage   float64
	closed, periodic bool
}

func (p transport) size() int {
	n := 1
	for _, length := range p.shape {
		n *= length
	}
	return n
}

func (p transport) fill(i int, row map[int]float64) {
	conductivity := func(i int) float64 {
		if p.conductivity == nil {
			return 1
		}
		return p.conductivity[i]
	}
	row[i] += p.storage
	stride := 1
	for axis, length := range p.shape {
		weight, place := 1.0, i/stride%length
		if axis == 1 {
			weight += p.anisotropy
		}
		velocity := p.swirl * (float64(i%p.shape[0])/float64(p.shape[0]) - 0.5)
		if axis == 0 {
			velocity = p.swirl * (0.5 - float64(i/p.shape[0])/float64(p.size()/p.shape[0]))
		}
		for _, side := range []int{-1, 1} {
			inflow, j := max(0, -float64(side)*velocity), i+((place+side+length)%length-place)*stride
			if inside := place+side >= 0 && place+side < length; inside || p.periodic {
				flow := weight*2/(1/conductivity(i)+1/conductivity(j)) + inflow
				row[i], row[j] = row[i]+flow, row[j]-flow
			} else if !p.closed {
				row[i] += 2*weight*conductivity(i) + inflow
			}
		}
		stride *= length
	}
}

func (p transport) matrix() *Matrix { return fromRows(p.size(), p.fill) }

// logNormal is a synthetic field on a square, correlated over about the given number of cells.
func logNormal(side int, variance, correlation float64) []float64 {
	field := noise(side * side)
	keep := math.Exp(-1 / correlation)
	for _, stride := range []int{1, side} {
		for i := range field {
			if i/stride%side > 0 {
				field[i] = keep*field[i-stride] + math.Sqrt(1-keep*keep)*field[i]
			}
		}
	}
	for i, v := range field {
		field[i] = math.Exp(v * math.Sqrt(variance))
	}
	return field
}

func noise(n int) []float64 {
	random, values := rand.New(rand.NewPCG(1, uint64(n))), make([]float64, n)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func scaled(a *Matrix, factor func(i int) float64) *Matrix {
	for i := range a.N {
		_, values := a.row(i)
		floats.Scale(factor(i), values)
	}
	return a
}

func squared(p transport) *Matrix {
	a := p.matrix()
	return fromRows(a.N, func(i int, row map[int]float64) {
		cols, values := a.row(i)
		for k, j := range cols {
			far, weights := a.row(int(j))
			for m, col := range far {
				row[int(col)] += values[k] * weights[m]
			}
		}
	})
}

// paired couples two diffusing fields in each cell.
func paired(p transport, coupling [2][2]float64) *Matrix {
	return fromRows(2*p.size(), func(i int, row map[int]float64) {
		own := map[int]float64{}
		p.fill(i/2, own)
		for j, v := range own {
			row[2*j+i%2] = v
		}
		row[i&^1] += coupling[i%2][0]
		row[i|1] += coupling[i%2][1]
	})
}

// twoMedia exchanges between two fields, of which the second may only be stored.
func twoMedia(first transport, second *transport, exchange float64) *Matrix {
	return fromRows(2*first.size(), func(i int, row map[int]float64) {
		own := map[int]float64{i / 2: 1e-3}
		if i%2 == 0 {
			first.fill(i/2, own)
		} else if second != nil {
			second.fill(i/2, own)
		}
		for j, v := range own {
			row[2*j+i%2] = v
		}
		row[i], row[i^1] = row[i]+exchange, -exchange
	})
}

// solveKnown makes a right-hand side from a known solution, and returns the solver's answer and its largest error.
func solveKnown(t *testing.T, s *Solver, a *Matrix, free bool) (x []float64, iterations int, worst float64) {
	t.Helper()
	want, b := noise(a.N), make([]float64, a.N)
	for i := range want {
		want[i] = 0.01*want[i] + math.Sin(3*float64(i)/float64(a.N))
	}
	a.multiply(b, want, 0, a.N)
	x = make([]float64, a.N)
	iterations, err := s.Solve(t.Context(), x, b, 1e-11)
	if err != nil {
		t.Fatal(err)
	}
	if free {
		floats.AddConst(x[0]-want[0], want)
	}
	return x, iterations, floats.Distance(x, want, math.Inf(1))
}

func solverOf(t testing.TB, a *Matrix, fields, threads int) *Solver {
	s, err := NewSolver(poolOf(t, threads), a, fields)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSolvesEachKindOfMatrix(t *testing.T) {
	const side = 96
	square, cube := []int{side, side}, []int{24, 24, 24}
	plain, rough := transport{shape: square}, transport{shape: square, conductivity: logNormal(side, 4, 8)}
	exchanging := twoMedia(rough, &plain, 0.1)
	units := noise(side * side)
	wild := func(i int) float64 { return math.Copysign(math.Pow(10, 4*units[i]), units[len(units)-1-i]) }
	for name, c := range map[string]struct {
		a      *Matrix
		fields int
		free   bool
		method method
		most   int
	}{
		"one cell":          {a: transport{shape: []int{1}}.matrix(), most: 1},
		"line":              {a: transport{shape: []int{1000}}.matrix(), most: 2},
		"ring":              {a: transport{shape: []int{1001}, periodic: true}.matrix(), free: true, most: 2},
		"fourth-order ring": {a: squared(transport{shape: []int{500}, periodic: true, storage: 0.01}), most: 2},
		"needs pivoting":    {a: transport{shape: []int{500}, periodic: true, storage: -2, swirl: 1e-3}.matrix(), most: 2},
		"short step":        {a: transport{shape: square, storage: 2}.matrix(), method: relaxation, most: 14},
		"Poisson":           {a: plain.matrix(), method: multigrid, most: 14},
		"negative":          {a: scaled(plain.matrix(), func(int) float64 { return -1e9 }), method: multigrid, most: 14},
		"cube":              {a: transport{shape: cube}.matrix(), method: multigrid, most: 16},
		"log-normal":        {a: rough.matrix(), method: multigrid, most: 20},
		"twelve decades":    {a: transport{shape: square, conductivity: logNormal(side, 16, 0.1)}.matrix(), method: multigrid, most: 30},
		"anisotropic":       {a: transport{shape: square, anisotropy: 1e4}.matrix(), method: multigrid, most: 16},
		"convection":        {a: transport{shape: square, swirl: 100}.matrix(), method: multigrid, most: 30},
		"wild rows":         {a: scaled(rough.matrix(), wild), method: multigrid, most: 24},
		"wild convection":   {a: scaled(transport{shape: square, swirl: 3}.matrix(), wild), method: multigrid, most: 30},
		"Neumann":           {a: transport{shape: square, conductivity: rough.conductivity, closed: true}.matrix(), free: true, method: multigrid, most: 28},
		"torus":             {a: transport{shape: square, periodic: true}.matrix(), free: true, method: multigrid, most: 24},
		"masked": {a: fromRows(side*side, func(i int, row map[int]float64) {
			if math.Hypot(float64(i%side-40), float64(i/side-40)) < 20 {
				row[i] = 1e12
			} else {
				rough.fill(i, row)
			}
		}), method: multigrid, most: 20},
		"one-sided edge": {a: fromRows(side*side, func(i int, row map[int]float64) {
			if i%side == 0 {
				row[i], row[i+1], row[i+2] = -150, 200, -50
			} else {
				plain.fill(i, row)
			}
		}), method: multigrid, most: 30},
		"exchange":   {a: paired(plain, [2][2]float64{{1, -1}, {-1, 1}}), fields: 2, method: multigrid, most: 24},
		"oscillator": {a: paired(plain, [2][2]float64{{0, 0.01}, {-0.01, 0}}), fields: 2, method: multigrid, most: 24},
		"Helmholtz":  {a: transport{shape: square, storage: -0.3}.matrix(), method: direct, most: 60},
		"Schrödinger": {a: fromRows(2*side*side, func(i int, row map[int]float64) {
			own := map[int]float64{}
			plain.fill(i/2, own)
			for j, v := range own {
				row[2*j+1-i%2] = v * float64(1-2*(i%2))
			}
		}), fields: 2, method: multigrid, most: 24},
		"stiff exchange": {a: paired(plain, [2][2]float64{{1e4, -1e4}, {-1e4, 1e4}}), fields: 2, method: multigrid, most: 24},
		"immobile water": {a: twoMedia(rough, nil, 100), fields: 2, method: multigrid, most: 24},
		"unlike media":   {a: twoMedia(rough, &transport{shape: square, anisotropy: 10, closed: true, swirl: 1}, 0.01), fields: 2, method: multigrid, most: 40},
		"masked pair": {a: fromRows(2*side*side, func(i int, row map[int]float64) {
			if cell := i / 2; math.Hypot(float64(cell%side-40), float64(cell/side-40)) < float64(10+10*(i%2)) {
				row[i] = 1
				return
			}
			cols, values := exchanging.row(i)
			for k, j := range cols {
				row[int(j)] = values[k]
			}
		}), fields: 2, method: multigrid, most: 30},
		"biharmonic": {a: squared(transport{shape: []int{64, 64}}), method: multigrid, most: 70},
	} {
		t.Run(name, func(t *testing.T) {
			s := solverOf(t, c.a, max(1, c.fields), 1)
			_, iterations, worst := solveKnown(t, s, c.a, c.free)
			if worst > 1e-6 || iterations > c.most || s.method != c.method {
				t.Errorf("method %d took %d iterations and is %g off; want method %d and at most %d", s.method, iterations, worst, c.method, c.most)
			}
		})
	}
}

func TestLastResortsSolve(t *testing.T) {
	a := transport{shape: []int{16, 16, 16}, swirl: 2, storage: -0.2}.matrix()
	for _, m := range []method{direct, patientMultigrid, incomplete} {
		s := solverOf(t, a, 1, 1)
		s.method = m
		if _, _, worst := solveKnown(t, s, a, false); worst > 1e-7 || s.method != m {
			t.Errorf("method %d ended as %d, %g off", m, s.method, worst)
		}
	}
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	still := transport{shape: []int{160, 160}, conductivity: logNormal(160, 2, 5)}
	stirred := still
	stirred.swirl = 5
	for k, a := range []*Matrix{still.matrix(), stirred.matrix(), twoMedia(still, &stirred, 0.01)} {
		for _, m := range []method{multigrid, direct} {
			var answers [][]float64
			for _, threads := range []int{1, 3} {
				s := solverOf(t, a, a.N/still.size(), threads)
				s.method = m
				x, _, _ := solveKnown(t, s, a, false)
				answers = append(answers, x)
			}
			if !slices.Equal(answers[0], answers[1]) {
				t.Errorf("method %d differs between one thread and three, on matrix %d", m, k)
			}
		}
	}
}

func TestUpdateKeepsTheSetUpOnlyWhileItServes(t *testing.T) {
	p := transport{shape: []int{64, 64}, conductivity: logNormal(64, 1, 5)}
	s := solverOf(t, p.matrix(), 1, 1)
	solveKnown(t, s, p.matrix(), false)
	for _, step := range []struct {
		storage, swirl float64
		kept           bool
	}{{1e-4, 0, true}, {1e-4, 0.01, true}, {1e-4, 50, false}, {1e3, 0, false}, {0, 0, false}} {
		before := s.inverse
		p.storage, p.swirl = step.storage, step.swirl
		if err := s.Update(p.matrix()); err != nil {
			t.Fatal(err)
		}
		if _, _, worst := solveKnown(t, s, p.matrix(), false); worst > 1e-7 || (s.inverse == before) != step.kept {
			t.Errorf("%+v: %g off, set-up kept: %t", step, worst, s.inverse == before)
		}
	}
}

func TestFailuresAreReported(t *testing.T) {
	for _, shape := range [][]int{{200}, {50, 50}} {
		a := transport{shape: shape, closed: true}.matrix()
		s, b := solverOf(t, a, 1, 1), slices.Repeat([]float64{1}, a.N)
		if _, err := s.Solve(t.Context(), make([]float64, a.N), b, 1e-8); !errors.Is(err, ErrNotConverged) {
			t.Errorf("a source in a closed box of %v gave %v", shape, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := s.Solve(ctx, make([]float64, a.N), b, 1e-8); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelling gave %v", err)
		}
		if a.Values[3] = math.Inf(1); s.Update(a) == nil {
			t.Error("an infinite entry was accepted")
		}
	}
}

func TestTranspose(t *testing.T) {
	a := transport{shape: []int{5, 4}, swirl: 3}.matrix()
	mirror := a.Transpose()
	for k := range a.N * a.N {
		if i, j := k/a.N, k%a.N; a.at(i, j) != mirror.at(j, i) {
			t.Fatalf("entry %d, %d differs", i, j)
		}
	}
}

func benchmark(b *testing.B, p transport) {
	a := p.matrix()
	source := slices.Repeat([]float64{1}, a.N)
	for b.Loop() {
		iterations, err := solverOf(b, a, 1, 2).Solve(b.Context(), make([]float64, a.N), source, 1e-10)
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(iterations), "iterations")
	}
}

func BenchmarkDarcy(b *testing.B) {
	benchmark(b, transport{shape: []int{1024, 1024}, conductivity: logNormal(1024, 2, 50)})
}

func BenchmarkCube(b *testing.B) { benchmark(b, transport{shape: []int{100, 100, 100}}) }
