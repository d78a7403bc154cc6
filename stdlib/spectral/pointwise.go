package spectral

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/compute"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// instant is a time, and the middle of the stretch without stamps that it is reached in, where a series that jumps is read.
type instant struct{ t, middle float64 }

// pointwise evaluates expressions at the points of a mesh, as compiled code.
type pointwise struct {
	*transformer
	group  *group
	points int
	// jets are the fields' derivatives that the expressions read, and sources their other inputs.
	jets    []jet
	sources []sym.Expr
	// integrals are the sources that are the integrals of the last of the tensors.
	integrals []sym.Expr

	graph                          *graph.Graph
	tensors, jetInputs, parameters []sym.Expr
	forward, reverse               compute.Program

	columns         map[string][]float64
	spectra         []complex128
	inputs, outputs []float64
	// filled is the instant of the sources' columns.
	filled *instant
}

func inputName(kind string, i int) string { return dsl.Component("%"+kind, i) }

func newPointwise(g *group, on *mesh, exprs []sym.Expr) (p *pointwise, err error) {
	p = &pointwise{transformer: &transformer{mesh: on, lanes: g.lanes}, group: g,
		points: plugins.SizeOf(on.sizes) * g.lanes, graph: graph.New(), columns: map[string][]float64{}}
	for i := 0; i < len(exprs); i++ {
		for _, leaf := range sym.Leaves(exprs[i]) {
			if form, ok := g.Forms[leaf.Name()]; ok && !slices.Contains(p.integrals, leaf) {
				p.integrals, exprs = append(p.integrals, leaf), append(slices.Clip(exprs), g.Expand(form.Args[0]))
			}
		}
	}
	p.tensors, p.parameters, err = g.Tensors(p.graph, exprs, func(leaf sym.Expr) (sym.Expr, error) {
		if j := g.leaf(leaf); slices.Contains(g.Fields, j.field) {
			p.jets, p.jetInputs = append(p.jets, j), append(p.jetInputs, p.graph.Input(inputName("jet", len(p.jets))))
			return p.jetInputs[len(p.jets)-1], g.checkLocal(leaf)
		}
		p.sources = append(p.sources, leaf)
		return p.graph.Input(inputName("source", len(p.sources)-1)), nil
	})
	if err != nil || len(exprs) == 0 {
		return p, err
	}
	p.spectra, p.inputs, p.outputs = make([]complex128, len(p.jets)*g.size), make([]float64, len(p.jets)*p.points), make([]float64, len(exprs)*p.points)
	for i := range p.jets {
		p.columns[inputName("jet", i)] = p.column(p.inputs, i)
	}
	for i := range p.sources {
		p.columns[inputName("source", i)] = make([]float64, p.points)
	}
	// These are for pull: a graph takes no more inputs once it has been compiled.
	p.graph.Input(graph.Live)
	for i := range p.tensors {
		p.graph.Input(inputName("seed", i))
	}
	p.forward, err = compute.Compile(p.graph, compute.Rows(p.tensors...), compute.Options{})
	return p, err
}

func (p *pointwise) column(values []float64, i int) []float64 {
	return values[i*p.points:][:p.points:p.points]
}

// load sets the inputs. read gives the jets from the state, and is nil for expressions that have none.
func (p *pointwise) load(read *operator, state []complex128, at instant) error {
	if len(p.jets) > 0 {
		if read == nil {
			return dsl.Errorf("problem", "a model that reads %s cannot be used in an initial condition", p.jets[0].field)
		}
		clear(p.spectra)
		read.add(p.spectra, state)
		p.synthesise(p.inputs, p.spectra)
	}
	g := p.group
	for i, source := range p.sources {
		name, column := g.leaf(source).field, p.columns[inputName("source", i)]
		if p.filled != nil && (*p.filled == at || name != dsl.TimeAxis && !g.Data.Varies(name, dsl.TimeAxis)) {
			continue
		}
		switch axis := slices.Index(g.Domain.Coordinates(), name); {
		case name == dsl.TimeAxis:
			for j := range column {
				column[j] = at.t
			}
		case axis >= 0:
			inner := plugins.SizeOf(p.sizes[axis+1:]) * p.lanes
			for j := range column {
				column[j] = p.mesh.points[axis][j/inner%p.sizes[axis]]
			}
		case g.Data.Has(name):
			if err := p.sample(column, source, at); err != nil {
				return err
			}
		}
	}
	p.filled = &at
	return nil
}

// sample reads data at the cells, and takes it from there to the points, and its derivatives in space, as a Fourier series.
func (p *pointwise) sample(column []float64, source sym.Expr, at instant) error {
	g, j := p.group, p.group.leaf(source)
	axes, onCells := make([][]float64, len(g.Domain.Axes())), column
	inSpace := j.space != orders{} || slices.ContainsFunc(g.Domain.Space, func(axis dsl.Axis) bool { return g.Data.Varies(j.field, axis.Name) })
	if inSpace {
		copy(axes, g.cells.points)
		onCells = make([]float64, plugins.SizeOf(g.cells.sizes)*p.lanes)
	}
	if method := g.Interpolate[j.field]; g.Domain.Time != nil {
		if axes[len(g.Space)] = []float64{at.t}; j.time > 0 || method != "" && method != string(interpolate.Linear) {
			axes[len(g.Space)][0] = at.middle
		}
	}
	for lane := range p.lanes {
		values, err := g.Data.OnGrid(j.field, g.first+lane, axes, slices.Repeat([]string{dsl.TimeAxis}, j.time)...)
		if err != nil {
			return err
		}
		for i := range len(onCells) / p.lanes {
			onCells[i*p.lanes+lane] = values[min(i, len(values)-1)]
		}
	}
	if !inSpace || p.mesh == g.cells && j.space == (orders{}) {
		copy(column, onCells)
		return nil
	}
	spectrum := make([]complex128, g.size)
	g.outputsAt.analyse(spectrum, onCells)
	for i := range spectrum {
		numbers := p.numbers(i / p.lanes)
		spectrum[i] *= g.cells.share(numbers) * p.symbol(numbers, j.space)
	}
	p.synthesise(column, spectrum)
	return nil
}

// evaluate gives the expressions' values one after another, in a slice that the next call overwrites.
func (p *pointwise) evaluate(read *operator, state []complex128, at instant) ([]float64, error) {
	if err := p.load(read, state, at); err != nil {
		return nil, err
	}
	wanted := len(p.tensors) - len(p.integrals)
	// An integral may hold another, so each round settles at least one more.
	for round := 0; round <= len(p.integrals); round++ {
		p.forward.SetPoints(p.points, p.columns)
		compute.NewRunner(p.pool, p.forward).Run(p.group.Values)
		for i := range p.tensors {
			p.forward.Column(i, p.column(p.outputs, i)[:0])
		}
		for i, integral := range p.integrals {
			p.integrate(p.columns[inputName("source", slices.Index(p.sources, integral))], p.column(p.outputs, wanted+i))
		}
	}
	return p.outputs[:wanted*p.points], nil
}

func (p *pointwise) integrate(integral, integrand []float64) {
	volume, sums := 1.0, make([]float64, p.lanes)
	for i, axis := range p.axes {
		volume *= axis.Length() / float64(p.sizes[i])
	}
	for i, value := range integrand {
		sums[i%p.lanes] += value
	}
	for i := range integral {
		integral[i] = volume * sums[i%p.lanes]
	}
}

// pull is evaluate in reverse: it adds the sensitivities to the state and to the group's gradient, given those to the values.
func (p *pointwise) pull(toState []complex128, toValues []float64, read *operator, state []complex128, at instant) (err error) {
	if p.reverse == nil {
		if len(p.integrals) > 0 {
			return dsl.Errorf("problem", "equations that hold an integral cannot be trained through")
		}
		total := sym.Zero
		for i, tensor := range p.tensors {
			total = sym.Add(total, sym.Mul(sym.Var(inputName("seed", i)), tensor))
		}
		gradients := p.graph.Gradient(p.graph.Total(total), slices.Concat(p.jetInputs, p.parameters)...)
		outputs := compute.Rows(gradients[:len(p.jets)]...)
		for i, parameter := range p.parameters {
			outputs = append(outputs, graph.Operand{Value: gradients[len(p.jets)+i], Shape: p.graph.Shape(parameter)})
		}
		if p.reverse, err = compute.Compile(p.graph, outputs, compute.Options{}); err != nil {
			return err
		}
	}
	if err := p.load(read, state, at); err != nil {
		return err
	}
	for i := range p.tensors {
		p.columns[inputName("seed", i)] = p.column(toValues, i)
	}
	g := p.group
	p.reverse.SetPoints(p.points, p.columns)
	compute.NewRunner(p.pool, p.reverse).Run(g.Values)
	floats.Add(g.gradient, p.reverse.Totals()[:len(g.gradient)])
	if len(p.jets) > 0 {
		for i := range p.jets {
			p.reverse.Column(i, p.column(p.inputs, i)[:0])
		}
		p.analyse(p.spectra, p.inputs)
		g.pull(read, toState, p.spectra, state)
	}
	return nil
}
