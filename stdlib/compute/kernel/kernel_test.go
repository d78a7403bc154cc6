package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/thalweg/thalweg/dsl/sym"
)

// eachBackend runs a test for every compiled back end in both precisions.
func eachBackend(t *testing.T, single, double func(*testing.T, Backend)) {
	if len(Available()) == 1 {
		t.Skip("this machine has only the interpreter")
	}
	for _, backend := range Available()[:len(Available())-1] {
		t.Run(string(backend)+"/float32", func(t *testing.T) { single(t, backend) })
		t.Run(string(backend)+"/float64", func(t *testing.T) { double(t, backend) })
	}
}

func epsilon[T Float]() float64 {
	if T(1)+T(1e-10) == 1 {
		return 0x1p-23
	}
	return 0x1p-52
}

const sentinel = 12345

// run gives what the steps make of a copy of the bases, and fails if they write around them.
func run[T Float](t *testing.T, backend Backend, bases [][]T, steps ...Step) [][]T {
	t.Helper()
	k, err := Compile[T](Options{Backend: backend}, steps...)
	if err != nil {
		t.Fatal(err)
	}
	guard := slices.Repeat([]T{sentinel}, 2*Pad)
	var guarded, copies [][]T
	for _, base := range bases {
		whole := slices.Concat(guard, base, guard)
		guarded, copies = append(guarded, whole), append(copies, whole[len(guard):][:len(base)])
	}
	k.Run(copies...)
	for _, whole := range guarded {
		if !slices.Equal(whole[:len(guard)], guard) || !slices.Equal(whole[len(whole)-len(guard):], guard) {
			t.Fatal("the kernel wrote outside its slices")
		}
	}
	return copies
}

func random[T Float](rng *rand.Rand, n int) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = T(4*rng.Float64() - 2)
	}
	return values
}

func agree[T Float](t *testing.T, what any, got, want []T, tolerance float64) {
	t.Helper()
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*epsilon[T]()*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("%v: element %d is %v, and the interpreter gives %v", what, i, got[i], want[i])
		}
	}
}

func TestElementaryFunctions(t *testing.T) {
	eachBackend(t, testElementary[float32], testElementary[float64])
}

func testElementary[T Float](t *testing.T, backend Backend) {
	rng := rand.New(rand.NewPCG(1, 1))
	inputs := []T{0, 1, -1, 0.5, 2, -2, 3, 88, -87, 700, -700, 1e4, -1e4, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN())}
	for len(inputs) < 1<<14 {
		inputs = append(inputs, T(math.Pow(10, 8*rng.Float64()-6)*rng.NormFloat64()), T(3*rng.NormFloat64()))
	}
	x := sym.Var("x")
	for _, c := range []struct {
		e    sym.Expr
		ulps float64
		// floor is the size below which the error is taken as absolute.
		floor float64
	}{
		{sym.Exp(x), 3, 1e-37}, {sym.Log(x), 3, 0}, {sym.Tanh(x), 4, 0}, {sym.Sin(x), 3, 1e-3}, {sym.Cos(x), 3, 1e-3},
		{sym.Atan(x), 5, 0}, {sym.Erf(x), 5, 0}, {sym.Erfc(x), 12, 1e-37}, {sym.Sqrt(x), 1, 0}, {sym.Floor(x), 0, 0}, {sym.Abs(x), 0, 0},
		{sym.Min(x, sym.One), 0, 0}, {sym.Max(x, sym.Neg(x)), 0, 0}, {sym.Max(sym.Log(x), x), 0, 0}, {sym.Less(x, sym.One), 0, 0},
		{sym.Where(sym.Less(x, sym.Log(x)), x, sym.Log(x)), 3, 0}, {sym.Where(sym.Less(sym.Sqrt(x), x), x, sym.Sqrt(x)), 1, 0},
		{sym.Pow(sym.Abs(x), sym.Const(1.75)), 64, 0}, {sym.Pow(sym.Const(-1.5), sym.Floor(sym.Atan(x))), 4, 0},
	} {
		step := Map{Rows: 1, Cols: len(inputs), Loads: map[sym.Expr]Ref{x: {}}, Stores: []Store{{Value: c.e}}}
		got, want := run(t, backend, [][]T{inputs}, step)[0], run(t, Interpreter, [][]T{inputs}, step)[0]
		for i := range inputs {
			g, w := float64(got[i]), float64(want[i])
			if g != w && !(math.IsNaN(g) && math.IsNaN(w)) && !(math.Abs(g-w) <= c.ulps*epsilon[T]()*max(math.Abs(w), c.floor)) {
				t.Errorf("%v at %v is %v, want %v", c.e, inputs[i], g, w)
				break
			}
		}
	}
}

func TestLogOfSubnormals(t *testing.T) {
	x := sym.Var("x")
	for _, backend := range Available()[:len(Available())-1] {
		inputs := slices.Repeat([]float64{0x1p-1060}, Pad)
		got := run(t, backend, [][]float64{inputs}, Map{Rows: 1, Cols: Pad, Loads: map[sym.Expr]Ref{x: {}}, Stores: []Store{{Value: sym.Log(x)}}})
		agree(t, backend, got[0][:1], []float64{-1060 * math.Ln2}, 2)
	}
}

// randomExpression grows a pool of well-conditioned expressions that share terms, as real ones do.
func randomExpressions(rng *rand.Rand, leaves []sym.Expr, size int) []sym.Expr {
	pool := slices.Clone(leaves)
	pick := func() sym.Expr { return pool[rng.IntN(len(pool))] }
	leaf := func() sym.Expr { return leaves[rng.IntN(len(leaves))] }
	positive := func() sym.Expr { return sym.Add(sym.One, sym.Abs(pick())) }
	makers := []func() sym.Expr{
		func() sym.Expr { return sym.Scale(0.5, sym.Add(pick(), pick())) },
		func() sym.Expr { return sym.Scale(0.5, sym.Sub(pick(), pick())) },
		func() sym.Expr { return sym.Tanh(sym.Add(sym.Mul(pick(), pick()), pick())) },
		func() sym.Expr { return sym.Sin(sym.Sub(sym.Mul(pick(), pick()), pick())) },
		func() sym.Expr { return sym.Cos(sym.Sub(pick(), sym.Mul(pick(), pick()))) },
		func() sym.Expr { return sym.Div(pick(), positive()) },
		func() sym.Expr { return sym.Neg(sym.Log(positive())) },
		func() sym.Expr { return sym.Exp(sym.Neg(sym.Sqrt(positive()))) },
		func() sym.Expr { return sym.Pow(positive(), sym.Neg(sym.Abs(pick()))) },
		func() sym.Expr { return sym.Atan(sym.Scale(rng.NormFloat64(), pick())) },
		func() sym.Expr { return sym.Mul(sym.Erf(pick()), sym.Erfc(pick())) },
		func() sym.Expr { return sym.Min(pick(), sym.Max(pick(), pick())) },
		// Conditions compare leaves only, where rounding cannot change the branch.
		func() sym.Expr { return sym.Where(sym.Less(leaf(), leaf()), pick(), pick()) },
		func() sym.Expr { return sym.Where(sym.Floor(leaf()), pick(), sym.LessEq(leaf(), leaf())) },
		func() sym.Expr { return sym.Where(sym.Equal(sym.Floor(leaf()), sym.Floor(leaf())), pick(), pick()) },
	}
	for range size {
		pool = append(pool, makers[rng.IntN(len(makers))]())
	}
	return pool
}

func TestRandomExpressions(t *testing.T) {
	eachBackend(t, testRandom[float32], testRandom[float64])
}

func testRandom[T Float](t *testing.T, backend Backend) {
	rng := rand.New(rand.NewPCG(2, 2))
	for trial := range 120 {
		rows, cols := 1+rng.IntN(4), Pad*(1+rng.IntN(8))
		size := rows * cols
		step := Map{Rows: rows, Cols: cols, Loads: map[sym.Expr]Ref{}}
		var leaves []sym.Expr
		for i, ref := range []Ref{{0, 0, cols, false}, {0, size, cols, false}, {1, 3, 0, false}, {1, 5, 1, true}, {1, 0, 0, true}, {2, 1, cols + 3, false}} {
			leaves = append(leaves, sym.Var(fmt.Sprint("v", i)))
			step.Loads[leaves[i]] = ref
		}
		// The larger trials keep more values alive than there are registers, and have more strides than there are cursors.
		pool, outputs := randomExpressions(rng, leaves, 1+trial*2), 1+trial/3
		last := func() sym.Expr { return pool[len(pool)-1-rng.IntN(len(pool)/2)] }
		step.Stores = []Store{{Value: last(), To: step.Loads[leaves[0]]}, {Value: last(), To: Ref{Base: 4, RowStride: Pad}, Sum: true}}
		for i := range outputs {
			step.Stores = append(step.Stores, Store{Value: last(), To: Ref{Base: 3, Offset: i * 2 * size, RowStride: cols + i%13}})
		}
		bases := [][]T{random[T](rng, 2*size), random[T](rng, cols+9), random[T](rng, size+3*rows), make([]T, outputs*2*size), make([]T, rows*Pad)}
		got, want := run(t, backend, bases, step), run(t, Interpreter, bases, step)
		for base := range 4 {
			agree(t, trial, got[base], want[base], 200)
		}
		agree(t, trial, rowSums(got[4]), rowSums(want[4]), 200*float64(cols))
	}
}

func rowSums[T Float](spread []T) []T {
	sums := make([]T, len(spread)/Pad)
	for i, value := range spread {
		sums[i/Pad] += value
	}
	return sums
}

func TestMatrixProducts(t *testing.T) {
	eachBackend(t, testProducts[float32], testProducts[float64])
}

func testProducts[T Float](t *testing.T, backend Backend) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 150 {
		m, k, wide := 1+rng.IntN(40), 1+rng.IntN(40), Pad*(1+rng.IntN(6))
		product := Product{M: m, N: wide, K: k, A: Ref{0, 1, k, false}, AColStride: 1, B: Ref{1, 0, wide, false}, C: Ref{2, 2, wide + 1, false}, Add: m%3 == 0}
		if rng.IntN(2) == 0 {
			product.A.RowStride, product.AColStride = 1, m
		}
		outer := Outer{M: m, N: k, K: wide, C: Ref{Base: 3, RowStride: k}}
		for term := range 1 + rng.IntN(3) {
			outer.A, outer.B = append(outer.A, Ref{2, term, wide + 1, false}), append(outer.B, Ref{1, 2 * term, wide, false})
		}
		bases := [][]T{random[T](rng, m*k+1), random[T](rng, k*wide+4), random[T](rng, m*(wide+1)+2), random[T](rng, m*k+3)}
		got, want := run(t, backend, bases, outer, product), run(t, Interpreter, bases, outer, product)
		agree(t, product, got[2], want[2], 8*float64(k))
		agree(t, outer, got[3], want[3], 8*float64(wide))
	}
}

func TestShortSlicesAreRefused(t *testing.T) {
	k, err := Compile[float64](Options{}, Map{Rows: 2, Cols: Pad, Stores: []Store{{Value: sym.One, To: Ref{RowStride: Pad}}}})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if recover() == nil {
			t.Error("a slice one element short was accepted")
		}
	}()
	k.Run(make([]float64, 2*Pad-1))
}

func TestRunsAreSoundUnderCollectionAndLeaveSubnormalsAlone(t *testing.T) {
	x := sym.Var("x")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 20 {
				k, _ := Compile[float64](Options{FlushSubnormals: true}, Map{Rows: 1, Cols: 4096, Loads: map[sym.Expr]Ref{x: {}}, Stores: []Store{{Value: sym.Add(x, sym.One)}}})
				values := make([]float64, 4096)
				for range 100 {
					k.Run(values)
				}
				if tiny := math.Ldexp(values[0], -1028); values[4095] != 100 || tiny/64 == 0 {
					t.Errorf("got %v and %v", values[4095], tiny/64)
				}
				runtime.GC()
			}
		})
	}
	group.Wait()
}

func TestOffsetsBeyondTwoGigabytes(t *testing.T) {
	const far = 1<<28 + 5
	x, memory := sym.Var("x"), make([]float64, far+2*Pad) // only the pages that are touched take room
	memory[far+3] = 7
	k, err := Compile[float64](Options{}, Map{Rows: 1, Cols: Pad, Loads: map[sym.Expr]Ref{x: {Offset: far}},
		Stores: []Store{{Value: sym.Square(x), To: Ref{Offset: far + Pad}}}})
	if err != nil {
		t.Fatal(err)
	}
	if k.Run(memory); memory[far+Pad+3] != 49 {
		t.Errorf("got %v, want 49", memory[far+Pad+3])
	}
}

func TestEstimatesAreWithinTheirBound(t *testing.T) {
	eachBackend(t, testEstimates[float32], testEstimates[float64])
}

func testEstimates[T Float](t *testing.T, backend Backend) {
	x, inputs := sym.Var("x"), make([]T, 4096)
	for i := range inputs {
		inputs[i] = T(math.Pow(10, 60*float64(i)/4096-30))
	}
	for _, exponent := range []float64{-0.99, -1.0 / 3, 0.1, 0.99} {
		power := sym.Pow(x, sym.Const(exponent))
		step := Map{Rows: 1, Cols: len(inputs), Loads: map[sym.Expr]Ref{x: {}}, Stores: []Store{{Value: power}}, Estimates: []sym.Expr{power}}
		for i, got := range run(t, backend, [][]T{inputs}, step)[0] {
			if want := math.Pow(float64(inputs[i]), exponent); !(math.Abs(float64(got)/want-1) < 0.07) {
				t.Fatalf("%v at %v is estimated as %v, and is %v", power, inputs[i], got, want)
			}
		}
	}
}

func TestSubnormalsAreFlushedOnlyIfAsked(t *testing.T) {
	x := sym.Var("x")
	for _, backend := range Available()[:len(Available())-1] {
		for flush, want := range map[bool]float64{false: 0x1p-1040, true: 0} {
			k, err := Compile[float64](Options{backend, flush}, Map{Rows: 1, Cols: Pad, Loads: map[sym.Expr]Ref{x: {}}, Stores: []Store{{Value: sym.Square(x)}}})
			if err != nil {
				t.Fatal(err)
			}
			values := slices.Repeat([]float64{0x1p-520}, Pad)
			if k.Run(values); values[0] != want {
				t.Errorf("%s, flushing %v: got %v, want %v", backend, flush, values[0], want)
			}
		}
	}
}

func TestStridesOfEverySize(t *testing.T) {
	eachBackend(t, testStrides[float32], testStrides[float64])
}

// testStrides passes the limits of each form of displacement, with more streams than any machine has cursors.
func testStrides[T Float](t *testing.T, backend Backend) {
	rng := rand.New(rand.NewPCG(4, 4))
	for _, stride := range []int{64, 1021, 4099, 8192, 16385, 70001} {
		const rows, cols = 5, 2 * Pad
		step, total := Map{Rows: rows, Cols: cols, Loads: map[sym.Expr]Ref{}}, sym.Zero
		for i := range 20 {
			v := sym.Var(fmt.Sprint("v", i))
			step.Loads[v], total = Ref{Offset: rng.IntN(stride), RowStride: stride - i%16, Broadcast: i%5 == 0}, sym.Add(sym.Scale(0.5, total), v)
		}
		step.Stores = []Store{{Value: total, To: Ref{Base: 1, Offset: stride, RowStride: stride}}}
		wide := Ref{Offset: stride - 7, RowStride: stride}
		product := Product{M: rows, N: cols, K: rows, A: wide, AColStride: 3, B: wide, C: Ref{Base: 2, Offset: 1, RowStride: stride}}
		outer := Outer{M: rows, N: rows, K: cols, A: []Ref{wide}, B: []Ref{wide}, C: Ref{Base: 3, Offset: stride, RowStride: stride}}
		size := (rows + 1) * stride
		bases := [][]T{random[T](rng, size), make([]T, size), make([]T, size), make([]T, size)}
		got, want := run(t, backend, bases, step, product, outer), run(t, Interpreter, bases, step, product, outer)
		for base := range bases {
			agree(t, stride, got[base], want[base], 8*cols)
		}
	}
}

func TestLoopsOfOverAMegabyte(t *testing.T) {
	x := sym.Var("x")
	e := x
	for range 4000 {
		e = sym.Tanh(sym.Add(x, sym.Scale(0.5, e)))
	}
	step := Map{Rows: 2, Cols: 2 * Pad, Loads: map[sym.Expr]Ref{x: {RowStride: 2 * Pad}}, Stores: []Store{{Value: e, To: Ref{RowStride: 2 * Pad}}}}
	bases := [][]float64{random[float64](rand.New(rand.NewPCG(5, 5)), 4*Pad)}
	agree(t, "a chain", run(t, Default(), bases, step)[0], run(t, Interpreter, bases, step)[0], 50)
}
