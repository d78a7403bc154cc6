package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/plugins"
)

const (
	cmaRuns = 5
	// A run starts at the best of this many populations of scattered points, with this step.
	screened  = 8
	firstStep = 0.2
	leastStep = 1e-9
	// margin is the width of the bends of fold.
	margin = 0.05
)

// cmaes is the evolution strategy with active covariance adaptation (Hansen 2016),
// restarted from scattered points. The Cholesky factor serves as the covariance's root.
type cmaes struct {
	Restarts Restarts
	// Run is nil while points are scattered.
	Run *strategy
}

type strategy struct {
	Mean, StepPath, ShapePath, Covariance []float64
	Step                                  float64
	// Normals are the population's draws, and Moves those times the covariance's root.
	Normals, Moves [][]float64
	Best           Member
	Generation     int
	// Median is the least median loss, which last fell by a tolerance in the generation Gained.
	Median float64
	Gained int
}

// fold maps the line onto the unit interval, smoothly, so that an optimum on a bound is like any other.
func fold(x float64) float64 {
	const width = 1 + 2*margin
	x = math.Abs(math.Remainder(x+margin, 2*width))
	switch {
	case x < 2*margin:
		return x * x / (4 * margin)
	case x > 1:
		return 1 - (width-x)*(width-x)/(4*margin)
	}
	return x - margin
}

func (c *cmaes) next(s *Search, told []Member) [][]float64 {
	switch {
	case told == nil:
		return s.hypercube(screened * s.Population)
	case c.Run == nil:
		start := slices.MinFunc(told, byLoss)
		if start.Failed() {
			c.Restarts.end(s, start, cmaRuns)
			return c.next(s, nil)
		}
		c.Restarts.begin(start)
		c.Run = &strategy{Mean: slices.Clone(start.Point), StepPath: make([]float64, s.Size), ShapePath: make([]float64, s.Size),
			Covariance: make([]float64, s.Size*s.Size), Step: firstStep, Best: start, Median: math.Inf(1)}
		for i := range s.Size {
			c.Run.Covariance[i*s.Size+i] = 1
		}
	case c.Run.learn(s, told) || c.Restarts.isExact(c.Run.Best.Loss()):
		return c.restart(s)
	}
	// From the third on, runs have twice the population, which sees past more local optima.
	if points := c.Run.sample(s, s.Population<<min(len(c.Restarts.Optima)/2, 1)); points != nil {
		return points
	}
	return c.restart(s)
}

func (c *cmaes) restart(s *Search) [][]float64 {
	c.Restarts.end(s, c.Run.Best, cmaRuns)
	c.Run = nil
	return c.next(s, nil)
}

// sample draws a population, or none if the covariance has collapsed.
func (r *strategy) sample(s *Search, count int) [][]float64 {
	var factor mat.Cholesky
	if !factor.Factorize(mat.NewSymDense(s.Size, r.Covariance)) {
		return nil
	}
	root := factor.RawU()
	points := matrix(count, s.Size)
	r.Normals, r.Moves = matrix(count, s.Size), matrix(count, s.Size)
	for k, point := range points {
		for i := range point {
			r.Normals[k][i] = s.random.NormFloat64()
			for j, normal := range r.Normals[k][:i+1] {
				r.Moves[k][i] += root.At(j, i) * normal
			}
			point[i] = fold(r.Mean[i] + r.Step*r.Moves[k][i])
		}
	}
	return points
}

// rates are the strategy's standard constants.
type rates struct {
	// weights go by rank. The positive ones add up to one, and mass is their effective number.
	weights                                       []float64
	mass, stepPath, shapePath, rankOne, rankOther float64
}

func ratesOf(size, population int) (r rates) {
	n, half := float64(size), population/2
	for rank := range population {
		r.weights = append(r.weights, math.Log(float64(population+1)/2/float64(rank+1)))
	}
	massOf := func(w []float64) float64 { return floats.Sum(w) * floats.Sum(w) / floats.Dot(w, w) }
	better, worse := r.weights[:half], r.weights[half:]
	r.mass = massOf(better)
	r.stepPath = (r.mass + 2) / (n + r.mass + 5)
	r.shapePath = (4 + r.mass/n) / (n + 4 + 2*r.mass/n)
	r.rankOne = 2 / ((n+1.3)*(n+1.3) + r.mass)
	r.rankOther = min(0.9-r.rankOne, 2*(r.mass-1.75+1/r.mass)/((n+2)*(n+2)+r.mass))
	floats.Scale(1/floats.Sum(better), better)
	floats.Scale(-min(1+r.rankOne/r.rankOther, 1+2*massOf(worse)/(r.mass+2), (1-r.rankOne-r.rankOther)/(n*r.rankOther))/floats.Sum(worse), worse)
	return r
}

// learn moves the distribution towards the better members, and reports whether the run has ended.
func (r *strategy) learn(s *Search, told []Member) (ended bool) {
	order := plugins.Positions(len(told))
	slices.SortStableFunc(order, func(a, b int) int { return byLoss(told[a], told[b]) })
	r.adapt(order)
	if best := told[order[0]]; best.Loss() < r.Best.Loss() {
		r.Best = best
	}
	median, widest := told[order[len(order)/2]].Loss(), 0.0
	if median < r.Median && !s.near(median, r.Median, 1) {
		r.Median, r.Gained = median, r.Generation
	}
	for i := range s.Size {
		widest = max(widest, r.Step*math.Sqrt(r.Covariance[i*s.Size+i]))
	}
	patience, idle := 5+15*s.Size/len(told), r.Generation-r.Gained
	return idle >= patience && s.near(median, r.Best.Loss(), sameLoss) || idle >= 4*patience || widest < leastStep
}

func (r *strategy) adapt(order []int) {
	size, n := len(r.Mean), float64(len(r.Mean))
	rate := ratesOf(size, len(order))
	move, normal := make([]float64, size), make([]float64, size)
	for rank, k := range order[:len(order)/2] {
		floats.AddScaled(move, rate.weights[rank], r.Moves[k])
		floats.AddScaled(normal, rate.weights[rank], r.Normals[k])
	}
	floats.AddScaled(r.Mean, r.Step, move)
	r.Generation++

	floats.Scale(1-rate.stepPath, r.StepPath)
	floats.AddScaled(r.StepPath, math.Sqrt(rate.stepPath*(2-rate.stepPath)*rate.mass), normal)
	length := floats.Norm(r.StepPath, 2) / (math.Sqrt(n) * (1 - 1/(4*n) + 1/(21*n*n)))
	damping := 1 + rate.stepPath + 2*max(0, math.Sqrt((rate.mass-1)/(n+1))-1)
	r.Step *= math.Exp(min(1, rate.stepPath/damping*(length-1)))

	kept := 1 - rate.rankOne - rate.rankOther*floats.Sum(rate.weights)
	floats.Scale(1-rate.shapePath, r.ShapePath)
	if length/math.Sqrt(1-math.Pow(1-rate.stepPath, 2*float64(r.Generation))) < 1.4+2/(n+1) {
		floats.AddScaled(r.ShapePath, math.Sqrt(rate.shapePath*(2-rate.shapePath)*rate.mass), move)
	} else {
		kept += rate.rankOne * rate.shapePath * (2 - rate.shapePath)
	}
	floats.Scale(kept, r.Covariance)
	covariance := mat.NewSymDense(size, r.Covariance)
	covariance.SymRankOne(covariance, rate.rankOne, mat.NewVecDense(size, r.ShapePath))
	for rank, k := range order {
		weight := rate.weights[rank]
		if weight < 0 {
			weight *= n / floats.Dot(r.Normals[k], r.Normals[k])
		}
		covariance.SymRankOne(covariance, rate.rankOther*weight, mat.NewVecDense(size, r.Moves[k]))
	}
}
