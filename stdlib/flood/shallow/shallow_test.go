package shallow

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func bothSchemes(t *testing.T, test func(t *testing.T, inertial bool)) {
	t.Run("full", func(t *testing.T) { test(t, false) })
	t.Run("inertial", func(t *testing.T) { test(t, true) })
}

// runTo also checks that no depth is negative, and that mass closes to round-off.
func runTo(t *testing.T, s *Simulation, time float64) Field {
	t.Helper()
	imbalance := func(b Balance) float64 { return b.Stored - b.Rain - b.Inflow + b.Outflow + b.Infiltration }
	initial := imbalance(s.Balance())
	for s.Time < time {
		if err := s.Step(time); err != nil {
			t.Fatal(err)
		}
	}
	b, depth, tolerance := s.Balance(), make(Field, s.Cells()), map[bool]float64{false: 1e-13, true: 1e-5}[s.Single]
	for cell := range depth {
		depth[cell] = s.DepthIn(cell)
	}
	if lost := imbalance(b) - initial; !(math.Abs(lost) <= tolerance*(initial+b.Rain+b.Inflow)) || floats.Min(depth) < 0 {
		t.Errorf("the imbalance is %g in %+v, and the least depth %g", lost, b, floats.Min(depth))
	}
	return depth
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if t.Logf("%s is %.6g, want %.6g", what, got, want); !(math.Abs(got-want) <= tolerance) {
		t.Fail()
	}
}

func meanError(got, want Field) float64 { return floats.Distance(got, want, 1) / float64(len(want)) }

func constant(value float64) Series { return Series{Values: Field{value}} }

// side is an edge along the whole of one side.
func side(p *Problem, axis, upper int, e Edge) Edge {
	for _, f := range p.Border() {
		if f.Axis == axis && f.Side == upper && p.IsOuter(f) {
			e.Faces = append(e.Faces, f)
		}
	}
	return e
}

// rough is ground with hills, cliffs and gaps, over several tiles each way.
func rough(seed uint64, inertial bool) Problem {
	rng, g := rand.New(rand.NewPCG(seed, 1)), Grid{260, 70, 2, 3}
	return Problem{Grid: g, Inertial: inertial, Manning: Field{0.03}, Bed: mapOf(g, func(x, y float64) float64 {
		if rng.IntN(40) == 0 {
			return math.NaN()
		}
		return 100 + math.Sin(x/20)*math.Cos(y/15) + 0.3*rng.Float64() + 3*float64(rng.IntN(30)/29)
	})}
}

func TestALakeStaysAtRest(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		p := rough(1, inertial)
		p.Manning, p.Depth = nil, make(Field, p.Cells())
		for cell, bed := range p.Bed {
			if bed < 100.4 {
				p.Depth[cell] = 100.4 - bed
			}
		}
		p.Edges = []Edge{side(&p, 0, 1, Edge{Kind: Level, Value: constant(100.4)}), side(&p, 1, 0, Edge{Kind: Discharge})}
		s := start(t, p, 1)
		near(t, "the change in depth", floats.Distance(runTo(t, s, 60), p.Depth, math.Inf(1)), 0, 1e-12)
		for cell := range p.Cells() {
			if discharge := s.SpeedIn(cell) * s.DepthIn(cell); discharge > 1e-12 {
				t.Fatalf("cell %d has the discharge %g", cell, discharge)
			}
		}
	})
}

// The second run is made to advance every tile.
func TestNeitherThreadsNorSkippedTilesChangeABit(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		p := rough(2, inertial)
		p.Conductivity, p.Bed[31*p.Cols+127], p.Bed[24*p.Cols+144] = Field{2e-3}, 100, 100
		p.Inflows = []Inflow{{[]int{31*p.Cols + 127, 24*p.Cols + 144}, Series{Times: []float64{0, 10, 20}, Values: Field{0, 40, 0}}}}
		p.Edges = []Edge{{Kind: Open, Faces: p.Border()}}
		skipping, whole := start(t, p, 1), start(t, p, 3)
		for i := range whole.tiles {
			whole.tiles[i].fed = true
		}
		if !floats.Same(runTo(t, skipping, 90), runTo(t, whole, 90)) || skipping.Balance() != whole.Balance() {
			t.Error("the results differ")
		}
		if len(skipping.busy) == len(skipping.tiles) {
			t.Error("no tile was skipped")
		}
	})
}

func TestViolentFloodsKeepTheirMassAndSpeed(t *testing.T) {
	for i, manning := range []float64{0, 0.03, 0.01, 0.03} {
		p := rough(3, i >= 2)
		p.Manning, p.Rain, p.Single, p.RecordSpeed = Field{manning}, constant(1e-4), i == 3, true
		p.Depth = mapOf(p.Grid, func(x, y float64) float64 { return 5 * math.Max(0, math.Copysign(1, 40-math.Hypot(x-100, y-100))) })
		p.Edges = []Edge{side(&p, 0, 0, Edge{Kind: Discharge, Value: constant(50)}), side(&p, 0, 1, Edge{Kind: Level, Value: constant(102)}),
			side(&p, 1, 0, Edge{Kind: Open}), side(&p, 1, 1, Edge{Kind: Open, Slope: 0.01})}
		s, fastest := start(t, p, 1), 0.0
		runTo(t, s, 30)
		for cell := range p.Cells() {
			fastest = max(fastest, s.MaxSpeedIn(cell))
		}
		// The front of a dam break as deep as the whole fall is the fastest that water can run.
		near(t, "the greatest speed", fastest, 0, 2*math.Sqrt(Gravity*10.3))
	}
}

func TestDamBreaksOnAWetBed(t *testing.T) {
	g := Grid{Cols: 400, Rows: 1, DX: 0.05}
	depth := runTo(t, start(t, Problem{Grid: g, Depth: mapOf(g, func(x, _ float64) float64 { return 0.55 - math.Copysign(0.45, x-10) })}, 1), 2)
	const plateau, velocity, shock = 0.396175, 2.321355, 3.105134 // Stoker's solution
	exact := mapOf(g, func(x, _ float64) float64 {
		if x = (x - 10) / 2; x > shock {
			return 0.1
		}
		return max(plateau, min(1, math.Pow(2*math.Sqrt(Gravity)-min(x, velocity), 2)/9/Gravity))
	})
	near(t, "the mean error", meanError(depth, exact), 0, 1.5e-3)
}

func TestSmoothFlowConvergesAtSecondOrder(t *testing.T) {
	solve := func(n int) Field {
		g := Grid{n, n, 1 / float64(n), 1 / float64(n)}
		bed := mapOf(g, func(x, y float64) float64 { return 0.2 * math.Cos(math.Pi*x) * math.Cos(math.Pi*y) })
		depth := mapOf(g, func(x, y float64) float64 { return 1 + 0.1*math.Cos(math.Pi*x) + 0.05*math.Cos(math.Pi*y) })
		return runTo(t, start(t, Problem{Grid: g, Bed: bed, Depth: depth}, 1), 0.1)
	}
	difference := func(n int) float64 {
		coarse := make(Field, n*n)
		for cell, depth := range solve(2 * n) {
			coarse[cell/(4*n)*n+cell%(2*n)/2] += depth / 4
		}
		return meanError(solve(n), coarse)
	}
	near(t, "the order", math.Log2(difference(40)/difference(80)), 2, 0.25)
}

// Hunter et al. (2005) give the wave that advances over a flat bed at a constant speed, where inertia is slight.
func TestAWaveAdvancesOverAFlatBed(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		const n, u, duration = 0.03, 0.4, 6000
		exact := func(x, t float64) float64 { return math.Pow(7.0/3*n*n*u*u*max(u*t-x, 0), 3.0/7) }
		p, level := Problem{Grid: Grid{Cols: 300, Rows: 1, DX: 10}, Inertial: inertial, Manning: Field{n}}, Series{}
		for time := 0.0; time <= duration; time += 20 {
			level.Times, level.Values = append(level.Times, time), append(level.Values, exact(0, time))
		}
		p.Edges = []Edge{side(&p, 0, 0, Edge{Kind: Level, Value: level})}
		near(t, "the mean error", meanError(runTo(t, start(t, p, 1), duration), mapOf(p.Grid, func(x, _ float64) float64 { return exact(x, duration) })), 0, 0.01)
	})
}

// On a plane, steady rain gives the kinematic wave's depth at each distance down the slope, whichever way that runs.
func TestRainRunsOffAPlane(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		const rain, n, slope = 50.0 / 3.6e6, 0.05, 0.02
		for _, angle := range []float64{0, math.Pi / 4} {
			g := Grid{40, 40, 5, 5}
			p := Problem{Grid: g, Inertial: inertial, Manning: Field{n}, Rain: constant(rain),
				Bed: mapOf(g, func(x, y float64) float64 { return -slope * (x*math.Cos(angle) + y*math.Sin(angle)) })}
			p.Edges = []Edge{side(&p, 0, 1, Edge{Kind: Open}), side(&p, 1, 1, Edge{Kind: Open})}[:1+int(math.Ceil(angle))]
			s := start(t, p, 1)
			want := math.Pow(rain*122.5/math.Cos(angle)*n/math.Sqrt(slope), 0.6)
			near(t, "the depth", runTo(t, s, 5000)[33*40+24], want, 0.03*want)
			near(t, "the outflow", s.Balance().Discharge, rain*200*200, 1e-3*rain*200*200)
		}
	})
}

func TestAChannelFindsItsNormalDepth(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		const width, depth, n, slope = 4, 1.5, 0.025, 1e-3
		discharge := width * depth * math.Pow(width*depth/(width+2*depth), 2.0/3) * math.Sqrt(slope) / n
		g := Grid{Cols: 100, Rows: 1, DX: 20}
		p := Problem{Grid: g, Inertial: inertial, Manning: Field{n}, Width: Field{width}, Bed: mapOf(g, func(x, _ float64) float64 { return -slope * x })}
		p.Edges = []Edge{side(&p, 0, 0, Edge{Kind: Discharge, Value: constant(discharge)}), side(&p, 0, 1, Edge{Kind: Open, Slope: slope})}
		got := runTo(t, start(t, p, 1), 30000)
		near(t, "the least depth", floats.Min(got), depth, 2e-3)
		near(t, "the greatest depth", floats.Max(got), depth, 2e-3)
	})
}

func TestANarrowingKeepsTheEnergy(t *testing.T) {
	const discharge = 6
	g := Grid{Cols: 200, Rows: 1, DX: 0.5}
	p := Problem{Grid: g, Depth: Field{2}, Width: mapOf(g, func(x, _ float64) float64 { return 4 - 2*math.Exp(-(x-50)*(x-50)/100) })}
	p.Edges = []Edge{side(&p, 0, 0, Edge{Kind: Discharge, Value: constant(discharge)}), side(&p, 0, 1, Edge{Kind: Level, Value: constant(2)})}
	energy := func(depth, width float64) float64 { return depth + math.Pow(discharge/depth/width, 2)/2/Gravity }
	depth := runTo(t, start(t, p, 1), 1500)
	for _, cell := range []int{0, 80, 100, 120} {
		near(t, "the energy", energy(depth[cell], p.Width[cell]), energy(2, 4), 2e-3)
	}
}

func TestARiverEntersByItsBed(t *testing.T) {
	bothSchemes(t, func(t *testing.T, inertial bool) {
		g := Grid{30, 21, 5, 5}
		p := Problem{Grid: g, Inertial: inertial, Manning: Field{0.03}, Bed: mapOf(g, func(x, y float64) float64 { return 0.1*math.Abs(y-52.5) - 0.002*x })}
		p.Edges = []Edge{side(&p, 0, 0, Edge{Kind: Discharge, Value: constant(20)}), side(&p, 0, 1, Edge{Kind: Open, Slope: 0.002})}
		s := start(t, p, 1)
		// Strips of a V-shaped valley with these slopes carry the flow at this depth.
		want := math.Pow(20*0.03/math.Sqrt(0.002)*0.1*4/3, 3.0/8)
		near(t, "the depth in the middle", runTo(t, s, 1500)[10*30+15], want, 0.05*want)
		near(t, "the inflow", s.Balance().Inflow, 20*1500, 1e-8)
		near(t, "the depth on the hillside", s.MaxDepthIn(0), 0, 0)
	})
}

func TestPondedSoilFollowsGreenAndAmpt(t *testing.T) {
	const k, suction, duration = 3e-6, 0.05, 3600
	s := start(t, Problem{Grid: Grid{4, 4, 10, 10}, Depth: Field{0.2}, Conductivity: Field{k}, Suction: Field{suction}}, 1)
	soaked := 0.2 - runTo(t, s, duration)[5]
	near(t, "the time that this depth takes", (soaked-suction*math.Log(1+soaked/suction))/k, duration, 0.5)
}

// Below a cliff, a level that is limited on its own dams a pool that lies above dry ground.
func TestAPerchedPoolDrains(t *testing.T) {
	s := start(t, Problem{Grid: Grid{Cols: 6, Rows: 1, DX: 1}, Bed: Field{9, 5, 2, 1.5, 0, -2}, Depth: Field{0, 0, 0.5, 0, 0, 0}, RecordSpeed: true}, 1)
	near(t, "the pool's depth", runTo(t, s, 20)[2], 0, 1e-3)
	near(t, "its greatest speed", s.MaxSpeedIn(2), 0, math.Sqrt(2*Gravity*4.5)) // a free fall to the lowest ground
}
