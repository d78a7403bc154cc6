package shallow

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// mapOf is a function of the cells' centres, with the origin at the grid's corner.
func mapOf(g Grid, f func(x, y float64) float64) Field {
	field := make(Field, g.Cells())
	for cell := range field {
		field[cell] = f((float64(cell%g.Cols)+0.5)*g.DX, (float64(cell/g.Cols)+0.5)*g.DY)
	}
	return field
}

func start(t testing.TB, p Problem, threads int) *Simulation {
	p.Courant, p.Theta = 0.9, 0.9
	s, err := New(&p, nil, func() int { return threads })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// BenchmarkStep times one thread on grids that are wet all over. The best step is the figure to trust on a busy machine.
func BenchmarkStep(b *testing.B) {
	for _, name := range []string{"full", "inertial", "single"} {
		for _, size := range []int{256, 512, 1024, 3200} {
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				g := Grid{size, size, 10, 10}
				s := start(b, Problem{Grid: g, Inertial: name != "full", Single: name == "single", Manning: Field{0.03}, Depth: Field{1},
					Bed: mapOf(g, func(x, y float64) float64 { return 0.2 * math.Sin(x/100) * math.Cos(y/100) })}, 1)
				best := time.Hour
				for b.Loop() {
					began := time.Now()
					if err := s.Step(1e9); err != nil {
						b.Fatal(err)
					}
					best = min(best, time.Since(began))
				}
				b.ReportMetric(float64(best)/float64(g.Cells()), "best-ns/cell")
			})
		}
	}
}
