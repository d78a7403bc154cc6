package calibrate

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/internal/tasks"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// widestScan is the number of lanes in a scan, unless half as many keep more threads busy. No result depends on it.
const widestScan = 32

// stepGraph is a stateful model with its parameters as inputs, and with the objectives' sums.
type stepGraph struct {
	*problem
	layout *sequence.Layout
	spec   compute.ScanSpec
	// parameters names their inputs, and summed lists the sums that each target has in spec.Sums.
	parameters []string
	summed     []int

	// compiling guards the graph, which compiling adds to.
	compiling sync.Mutex
	graph     *graph.Graph
}

func newStepGraph(ctx context.Context, p *problem, model plugins.Differentiable) (s *stepGraph, err error) {
	s = &stepGraph{problem: p, graph: graph.New()}
	// With this first, the layout's lanes are the problem's series, in order.
	data := plugins.NewDataset(&plugins.Variable{Name: "%points", Dims: p.dims, Shape: p.shape})
	for _, v := range slices.Concat(p.recorded.Coordinates(p.dims), p.inputs.Variables) {
		data.Set(v)
	}
	if s.layout, err = sequence.NewLayout(data); err != nil {
		return nil, err
	}
	given, err := model.Parameters(ctx)
	if err != nil {
		return nil, err
	}
	parameters, err := s.layout.Frozen(s.graph, p.notSearched(given))
	if err != nil {
		return nil, err
	}
	for _, bound := range p.model.Bounds {
		s.parameters = append(s.parameters, "%candidate "+bound.Name)
		parameters[bound.Name] = s.graph.Fixed("%candidate " + bound.Name)
	}
	outputs, err := model.Build(s.graph, s.layout.Inputs(s.graph, p.model.Inputs), parameters)
	if err != nil {
		return nil, err
	}
	whole := p.options.Method == search.LeastSquares
	for _, j := range p.objectives {
		s.summed, whole = append(s.summed, j.needs...), whole || j.of == nil
	}
	s.summed = slices.Compact(slices.Sorted(slices.Values(s.summed)))
	for k, v := range p.observed {
		if predicted := outputs[slices.Index(plugins.PortNames(p.model.Outputs), v.Name)]; whole {
			s.spec.Outputs = append(s.spec.Outputs, predicted)
		} else {
			s.addSums(k, predicted)
		}
	}
	return s, nil
}

func (s *stepGraph) addSums(target int, predicted sym.Expr) {
	input := func(name string, v *plugins.Variable) sym.Expr {
		s.layout.Add(name, v)
		return s.layout.Input(s.graph, name)
	}
	means := plugins.NewVariable("", s.layout.Dims, s.layout.Shape, nil)
	for i, o := range s.series[target] {
		means.Values[i] = o.mean
	}
	name, weight := s.observed[target].Name, sym.One
	if s.weights != nil {
		weight = input(s.weights.Name, s.weights)
	}
	all := terms(predicted, input("%observed "+name, s.observed[target]), input("%mean "+name, means))
	for _, sum := range s.summed {
		s.spec.Sums = append(s.spec.Sums, sym.Mul(weight, all[sum]))
	}
}

// lanes evaluates candidates in scans that keep their series loaded.
type lanes struct {
	*stepGraph
	// width and threads are those that the blocks were dealt for.
	width, threads int
	blocks         []*block
}

// block is a scan that holds some series of a group, each as often as fits, and takes a part of the candidates.
type block struct {
	first, count int
	part, parts  int

	scan   compute.Scan
	group  int
	buffer []float64
}

// deal cuts a group into runs of series whose lengths are powers of two, so that each fills a scan.
func (l *lanes) deal(threads int) {
	l.width, l.threads, l.blocks = widestScan, threads, nil
	if l.size*l.options.Population < widestScan*threads {
		l.width /= 2
	}
	for first, count := 0, 0; first < l.size; first += count {
		count = min(l.width, 1<<(bits.Len(uint(l.size-first))-1))
		parts := (threads*count + l.size - 1) / l.size
		for part := range parts {
			l.blocks = append(l.blocks, &block{first: first, count: count, part: part, parts: parts, group: -1})
		}
	}
}

func (l *lanes) evaluate(ctx context.Context, group int, candidates [][]float64, residuals bool, threads int) ([]search.Outcome, error) {
	if threads > l.threads {
		l.deal(threads)
	}
	tallies := make([]*tally, len(candidates))
	for i := range tallies {
		tallies[i] = l.newTally(group, residuals)
	}
	err := tasks.Share(threads, len(l.blocks), func(_, index int) error {
		b := l.blocks[index]
		atOnce := l.width / b.count
		for first := b.part * atOnce; first < len(candidates); first += b.parts * atOnce {
			if err := cmp.Or(ctx.Err(), l.prepare(b, group)); err != nil {
				return err
			}
			end := min(first+atOnce, len(candidates))
			l.run(b, candidates[first:end], tallies[first:end])
		}
		return nil
	})
	outcomes := make([]search.Outcome, len(tallies))
	for i, t := range tallies {
		outcomes[i] = t.outcome()
	}
	return outcomes, err
}

// prepare compiles a block's scan and loads its series, unless that has been done.
func (l *lanes) prepare(b *block, group int) (err error) {
	if b.scan == nil {
		if b.scan, err = l.compile(l.width); err != nil {
			return err
		}
		b.buffer = make([]float64, l.length)
	}
	if b.group != group {
		for lane := range l.width {
			l.layout.Load(b.scan, lane, group*l.size+b.first+lane%b.count, 0, b.buffer)
		}
		b.group = group
	}
	return nil
}

func (s *stepGraph) compile(width int) (compute.Scan, error) {
	s.compiling.Lock()
	defer s.compiling.Unlock()
	spec := s.spec
	spec.Lanes, spec.Serial = width, true
	scan, err := compute.CompileScan(s.graph, spec, compute.Options{})
	if err != nil {
		return nil, err
	}
	return scan, cmp.Or(s.layout.Check(scan), scan.SetSteps(s.layout.Steps, s.layout.Warmup))
}

func (l *lanes) run(b *block, candidates [][]float64, tallies []*tally) {
	for lane := range l.width {
		for j, name := range l.parameters {
			b.scan.Set(name, lane, candidates[min(lane/b.count, len(candidates)-1)][j:])
		}
	}
	b.scan.Run(compute.NewPool(func() int { return 1 }), nil)
	for lane := range len(candidates) * b.count {
		for k := range l.observed {
			var predicted []float64
			var s sums
			if l.spec.Outputs != nil {
				predicted = b.buffer
				b.scan.Output(k, lane, predicted)
			} else {
				for i, sum := range l.summed {
					s[sum] = b.scan.Sum(k*len(l.summed)+i, lane)
				}
			}
			tallies[lane/b.count].record(b.first+lane%b.count, k, predicted, s)
		}
	}
}
