package system

import (
	"slices"

	"github.com/thalweg/thalweg/dsl/sym"
)

// The integrators.
const (
	explicit = "explicit"
	stiff    = "stiff"
	// These take equal steps.
	rungeKutta = "rk4"
	symplectic = "symplectic"
)

// maxStiffStates bounds the elimination that the stiff method writes out, which grows with its cube.
const maxStiffStates = 40

// method makes one step of length h, and estimates the error of each state, which goes as h to the order.
type method struct {
	step  func(o odes, t, h sym.Expr, y []sym.Expr) (next, mistakes []sym.Expr)
	order float64
	// advice is for a run that fails.
	advice string
}

const shorterSteps = "If the steps are too long to be stable, set a shorter max_step"

var methods = map[string]method{
	explicit:   {dormandPrince, 5, `If the system is stiff, set integrator = "stiff"`},
	stiff:      {rodas, 4, `If a rate has an infinite slope, as sqrt has at zero, smooth it or set integrator = "explicit"`},
	rungeKutta: {advice: shorterSteps},
	symplectic: {advice: shorterSteps},
}

// combined is the sum of some vectors, each times its weight.
func combined(size int, weights []float64, vectors [][]sym.Expr) []sym.Expr {
	total := slices.Repeat([]sym.Expr{sym.Zero}, size)
	for stage, weight := range weights {
		for i := range total {
			total[i] = sym.Add(total[i], sym.Scale(weight, vectors[stage][i]))
		}
	}
	return total
}

// plus is y + h times the change.
func plus(y []sym.Expr, h sym.Expr, change []sym.Expr) []sym.Expr {
	sum := make([]sym.Expr, len(y))
	for i := range sum {
		sum[i] = sym.Add(y[i], sym.Mul(h, change[i]))
	}
	return sum
}

// dormandPrince is the pair 5(4) of Dormand and Prince (1980). Its last stage is taken at the result.
func dormandPrince(o odes, t, h sym.Expr, y []sym.Expr) (next, mistakes []sym.Expr) {
	times := []float64{0, 1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1}
	weights := [][]float64{
		{},
		{1. / 5},
		{3. / 40, 9. / 40},
		{44. / 45, -56. / 15, 32. / 9},
		{19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
		{9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
		{35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84},
	}
	difference := []float64{71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40}
	var stages [][]sym.Expr
	for stage, row := range weights {
		next = plus(y, h, combined(len(y), row, stages))
		stages = append(stages, o.evaluate(o.rates, sym.Add(t, sym.Scale(times[stage], h)), next))
	}
	return next, plus(combined(len(y), nil, nil), h, combined(len(y), difference, stages))
}

// rodas is the L-stable Rosenbrock pair 4(3) of Hairer and Wanner (1996), with the exact Jacobian.
func rodas(o odes, t, h sym.Expr, y []sym.Expr) (next, mistakes []sym.Expr) {
	const gamma = 0.25
	times, drifts := []float64{0, 0.386, 0.21, 0.63, 1, 1}, []float64{0.25, -0.1043, 0.1035, -0.0362, 0, 0}
	weights := [][]float64{
		{},
		{1.544},
		{0.9466785280815826, 0.2557011698983284},
		{3.314825187068521, 2.896124015972201, 0.9986419139977817},
		{1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950},
		{1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950, 1},
	}
	couplings := [][]float64{
		{},
		{-5.6688},
		{-2.430093356833875, -0.2063599157091915},
		{-0.1073529058151375, -9.594562251023355, -20.47028614809616},
		{7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160},
		{8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054},
	}
	// The matrix is I - gamma h J, by columns.
	matrix := make([][]sym.Expr, len(y))
	for j := range matrix {
		matrix[j] = combined(len(y), nil, nil)
		if matrix[j][j] = sym.One; j < len(o.states) {
			matrix[j] = plus(matrix[j], sym.Scale(-gamma, h), o.evaluate(o.slopes(o.states[j]), t, y))
		}
	}
	solve, drift := factorise(matrix), combined(len(y), nil, nil)
	if o.declared[timeName] == "" {
		drift = o.evaluate(o.slopes(timeName), t, y)
	}
	var stages [][]sym.Expr
	for stage, row := range weights {
		next = plus(y, sym.One, combined(len(y), row, stages))
		rates := plus(o.evaluate(o.rates, sym.Add(t, sym.Scale(times[stage], h)), next), sym.Scale(drifts[stage], h), drift)
		right := plus(combined(len(y), couplings[stage], stages), h, rates)
		stages = append(stages, solve(combined(len(y), []float64{gamma}, [][]sym.Expr{right})))
	}
	mistakes = stages[len(stages)-1]
	return plus(next, sym.One, mistakes), mistakes
}

// factorise eliminates a matrix, given by columns, in which zeros cost nothing. It does
// not pivot: a poor pivot spoils the step, and a shorter one brings the matrix nearer to I.
func factorise(columns [][]sym.Expr) (solve func(right []sym.Expr) []sym.Expr) {
	eliminate := func(vector []sym.Expr, k int) {
		for i := k + 1; i < len(vector); i++ {
			vector[i] = sym.Sub(vector[i], sym.Mul(columns[k][i], vector[k]))
		}
	}
	for k, column := range columns {
		column[k] = sym.Div(sym.One, column[k])
		for i := k + 1; i < len(column); i++ {
			column[i] = sym.Mul(column[i], column[k])
		}
		for _, later := range columns[k+1:] {
			eliminate(later, k)
		}
	}
	return func(x []sym.Expr) []sym.Expr {
		for k := range x {
			eliminate(x, k)
		}
		for k, column := range slices.Backward(columns) {
			x[k] = sym.Mul(x[k], column[k])
			for i := range k {
				x[i] = sym.Sub(x[i], sym.Mul(column[i], x[k]))
			}
		}
		return x
	}
}
