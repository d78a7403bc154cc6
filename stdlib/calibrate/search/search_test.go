package search

import (
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func options(method string, size int) Options {
	return Options{Method: method, Size: size, Population: 16, Budget: 40000, Tolerance: 1e-4}
}

func round(s *Search, f func([]float64) Outcome) {
	var outcomes []Outcome
	for _, point := range s.Ask() {
		if floats.Min(point) < 0 || floats.Max(point) > 1 {
			panic("a point is out of bounds")
		}
		outcomes = append(outcomes, f(point))
	}
	s.Tell(outcomes)
}

func finish(s *Search, f func([]float64) Outcome) *Search {
	for s.Stopped == "" {
		round(s, f)
	}
	return s
}

// rosenbrock has its least loss, 1, where every coordinate is 0.75. It fails in a third of the cube.
func rosenbrock(point []float64) Outcome {
	if point[0] < 0.33 {
		return Outcome{Losses: []float64{math.NaN()}}
	}
	residuals := []float64{1}
	for i := 1; i < len(point); i++ {
		x, y := 4*point[i-1]-2, 4*point[i]-2
		residuals = append(residuals, 10*(y-x*x), 1-x)
	}
	return Outcome{[]float64{floats.Dot(residuals, residuals)}, residuals}
}

// hartmann is the six-dimensional function of that name plus 4. Its least value is 0.67763, and a broad local one is 0.797.
func hartmann(point []float64) Outcome {
	a := [4][6]float64{{10, 3, 17, 3.5, 1.7, 8}, {0.05, 10, 17, 0.1, 8, 14}, {3, 3.5, 1.7, 10, 17, 8}, {17, 8, 0.05, 10, 0.1, 14}}
	p := [4][6]float64{{1312, 1696, 5569, 124, 8283, 5886}, {2329, 4135, 8307, 3736, 1004, 9991}, {2348, 1451, 3522, 2883, 3047, 6650}, {4047, 8828, 8732, 5743, 1091, 381}}
	loss := 4.0
	for i, depth := range []float64{1, 1.2, 3, 3.2} {
		distance := 0.0
		for j, x := range point {
			distance += a[i][j] * math.Pow(x-p[i][j]/1e4, 2)
		}
		loss -= depth * math.Exp(-distance)
	}
	return Outcome{Losses: []float64{loss}}
}

// zdt1 has the front f2 = 1 - √f1.
func zdt1(point []float64) Outcome {
	g := 1 + 9*floats.Sum(point[1:])/float64(len(point)-1)
	return Outcome{Losses: []float64{point[0], g * (1 - math.Sqrt(point[0]/g))}}
}

func TestACurvedValleyBesideFailures(t *testing.T) {
	for _, method := range []string{CMAES, SCEUA, LeastSquares} {
		s := finish(New(options(method, 6)), rosenbrock)
		t.Log(method, s.Evaluations, s.Stopped, s.Best.Loss())
		if s.Best.Loss() > 1.001 || s.Stopped == OutOfBudget || s.Failures == 0 {
			t.Errorf("%s reached %v at %v, when %s", method, s.Best.Loss(), s.Best.Point, s.Stopped)
		}
	}
}

func TestSeveralOptima(t *testing.T) {
	for method, least := range map[string]int{CMAES: 8, SCEUA: 8, DDS: 5} {
		found := 0
		for seed := range 10 {
			o := options(method, 6)
			if o.Seed = seed; method == DDS {
				o.Budget = 4000
			}
			if finish(New(o), hartmann).Best.Loss() < 0.67763+0.005 {
				found++
			}
		}
		t.Log(method, found)
		if found < least {
			t.Errorf("%s found the best optimum with %d of 10 seeds", method, found)
		}
	}
}

func TestAnOptimumOnTheBoundsWithAnIdleParameter(t *testing.T) {
	for _, method := range []string{CMAES, SCEUA, DDS, LeastSquares} {
		s := finish(New(options(method, 4)), func(x []float64) Outcome {
			residuals := []float64{x[0] + 1, x[1] - 2, x[2] - 0.3}
			return Outcome{[]float64{floats.Dot(residuals, residuals)}, residuals}
		})
		if s.Best.Loss() > 2.002 {
			t.Errorf("%s reached %v at %v", method, s.Best.Loss(), s.Best.Point)
		}
	}
}

func TestAKnownFront(t *testing.T) {
	s := finish(New(options(NSGA, 8)), zdt1)
	front, compromise := s.Front()
	t.Log(len(front), s.Evaluations, s.Stopped)
	if len(front) < 50 || front[0].Losses[0] > 0.02 || front[len(front)-1].Losses[0] < 0.95 {
		t.Fatalf("the front has %d members, from %v to %v", len(front), front[0].Losses, front[len(front)-1].Losses)
	}
	for _, member := range front {
		if math.Abs(member.Losses[1]-1+math.Sqrt(member.Losses[0])) > 0.01 {
			t.Errorf("%v is off the front", member.Losses)
		}
	}
	// f1² + (1 - √f1)² is least at 0.348.
	if got := front[compromise].Losses[0]; math.Abs(got-0.348) > 0.03 {
		t.Errorf("the compromise is at %v", got)
	}
}

func TestRestoringChangesNothingAndBudgetsHold(t *testing.T) {
	failing := func([]float64) Outcome { return Outcome{} }
	for method, f := range map[string]func([]float64) Outcome{CMAES: rosenbrock, SCEUA: rosenbrock, DDS: rosenbrock, LeastSquares: rosenbrock, NSGA: zdt1} {
		o := options(method, 3)
		o.Budget = 2001
		whole, s := finish(New(o), f), New(o)
		for s.Stopped == "" {
			round(s, f)
			saved, err := s.Save()
			if err == nil {
				s, err = Restore(o, saved)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(s.Progress, whole.Progress) || s.Evaluations > o.Budget {
			t.Errorf("%s gave %v, and %v without interruption", method, s.Progress, whole.Progress)
		}
		for _, o.Budget = range []int{1, 2001} {
			if front, _ := finish(New(o), failing).Front(); front != nil {
				t.Errorf("%s found %v among failures", method, front)
			}
		}
	}
}
