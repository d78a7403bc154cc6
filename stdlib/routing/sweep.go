package routing

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
)

// Water only flows down, so each segment is run through all time before the one below it.

// sweep runs batches of segments.
type sweep struct {
	*river
	scan   compute.Scan
	buffer []float64
}

// seeds name the sensitivities to what leaves a segment.
var seeds = [2]string{"%seed at end", "%seed over step"}

// scans keeps a segment compiled from one run to the next, as a search or a training makes thousands.
type scans map[scanKind]compute.Scan

type scanKind struct {
	seconds   float64
	backwards bool
}

func (kind scanKind) compile() (compute.Scan, error) {
	g := graph.New()
	leaving := segment(g, kind.seconds)
	spec := compute.ScanSpec{Lanes: batch, Outputs: leaving[:]}
	if kind.backwards {
		seeded := sym.Add(sym.Mul(leaving[atEnd], g.Input(seeds[atEnd])), sym.Mul(leaving[overStep], g.Input(seeds[overStep])))
		spec = compute.ScanSpec{Lanes: batch, Sums: []sym.Expr{seeded}, Sensitive: slices.Concat(entering[:], properties)}
	}
	return compute.CompileScan(g, spec, compute.Options{})
}

func (r *river) newSweep(backwards bool) (*sweep, error) {
	kind := scanKind{r.seconds, backwards}
	scan := r.scans[kind]
	if scan == nil {
		var err error
		if scan, err = kind.compile(); err != nil {
			return nil, err
		}
		r.scans[kind] = scan
	}
	return &sweep{r, scan, make([]float64, r.Steps)}, cmp.Or(r.Check(scan), scan.SetSteps(r.Steps, 0))
}

// pair finds a segment's two series in a table, where they start as zeros.
func (s *sweep) pair(table map[piece][2][]float64, p piece) [2][]float64 {
	if _, ok := table[p]; !ok {
		table[p] = [2][]float64{make([]float64, s.Steps), make([]float64, s.Steps)}
	}
	return table[p]
}

func (s *sweep) load(slot int, p piece) {
	for i, series := range s.pair(s.entered, p) {
		s.scan.Set(entering[i], slot, series)
	}
	for _, name := range properties {
		values := s.Read(s.sources.Variable(name), p.lane, 0, s.buffer)
		s.scan.Set(name, slot, floats.ScaleTo(s.buffer, s.share(name, p), values))
	}
}

// share is how much of a reach's property is one segment's.
func (s *sweep) share(property string, p piece) float64 {
	if property == length {
		return 1 / float64(s.pieces[p.lane])
	}
	return 1
}

func (s *sweep) output(index, slot int) []float64 {
	s.scan.Output(index, slot, s.buffer)
	return s.buffer
}

func (s *sweep) of(v *plugins.Variable, p piece) []float64 {
	return v.Values[p.lane*s.Steps:][:s.Steps]
}

func oneThread() int { return 1 }

// flow gives what leaves each reach. If it keeps what entered each segment, pullBack may follow.
func (r *river) flow(ctx context.Context, keep bool) (*plugins.Variable, error) {
	s, err := r.newSweep(false)
	if err != nil {
		return nil, err
	}
	pool, flow := compute.NewPool(oneThread), r.NewVariable(outflow)
	defer pool.Close()
	for _, pieces := range r.batches {
		if ctx.Err() != nil {
			break
		}
		for slot, p := range pieces {
			for _, series := range s.pair(r.entered, p) {
				if p.index == 0 {
					floats.Add(series, r.Read(r.sources.Variable(inflow), p.lane, 0, s.buffer))
				}
			}
			if s.load(slot, p); !keep {
				delete(r.entered, p)
			}
		}
		s.scan.Run(pool, nil)
		for slot, p := range pieces {
			next := r.after(p)
			if next.index == 0 {
				s.scan.Output(overStep, slot, s.of(flow, p))
			}
			if next.lane != outlet {
				for i, series := range s.pair(r.entered, next) {
					floats.Add(series, s.output(i, slot))
				}
			}
		}
	}
	return flow, ctx.Err()
}

// pullBack gives the sensitivity to the inflow and to each property, at every reach and step.
func (r *river) pullBack(ctx context.Context, toFlow *plugins.Variable) (*plugins.Dataset, error) {
	s, err := r.newSweep(true)
	if err != nil {
		return nil, err
	}
	pool, changes := compute.NewPool(oneThread), plugins.NewDataset(r.NewVariable(inflow))
	defer pool.Close()
	for _, name := range properties {
		changes.Set(r.NewVariable(name))
	}
	toEntered := map[piece][2][]float64{}
	for _, pieces := range slices.Backward(r.batches) {
		if ctx.Err() != nil {
			break
		}
		for slot, p := range pieces {
			s.load(slot, p)
			delete(r.entered, p)
			next := r.after(p)
			below := s.pair(toEntered, next)
			s.scan.Set(seeds[atEnd], slot, below[atEnd])
			if next.index == 0 {
				below[overStep] = floats.AddTo(s.buffer, below[overStep], r.Read(toFlow, p.lane, 0, s.buffer))
			}
			s.scan.Set(seeds[overStep], slot, below[overStep])
		}
		s.scan.Run(pool, nil)
		for slot, p := range pieces {
			for i, series := range s.pair(toEntered, p) {
				if s.scan.Output(i, slot, series); p.index == 0 {
					floats.Add(s.of(changes.Variable(inflow), p), series)
				}
			}
			for i, name := range properties {
				floats.AddScaled(s.of(changes.Variable(name), p), s.share(name, p), s.output(len(entering)+i, slot))
			}
		}
	}
	return changes, ctx.Err()
}
