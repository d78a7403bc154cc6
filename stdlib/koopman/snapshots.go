package koopman

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/dense"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/internal/monomial"
	"github.com/thalweg/thalweg/stdlib/nn"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// frame is how data is laid out: by trajectory, then time, then the points of a snapshot.
type frame struct {
	data                 *plugins.Dataset
	time                 *plugins.Variable
	dims                 []string
	shape                []int
	lanes, steps, points int
	// space is the header of one snapshot of one state.
	space *plugins.Variable
}

func (b *base) frameOf(data *plugins.Dataset) (*frame, error) {
	f := &frame{data: data, time: period.Time(data), space: &plugins.Variable{}}
	if f.time == nil || len(f.time.Dims) != 1 {
		return nil, dsl.Errorf("data", "the model runs through time, and the data has no time coordinate")
	}
	all := &plugins.Variable{}
	all.Dims, all.Shape = plugins.Dims(data.Variables...)
	if b.Type == exact {
		f.space = layout.Without(all, append(b.Settings.Texts("samples"), f.time.Dims[0])...)
	}
	if b.matrices != nil && b.Type == exact {
		fitted := b.matrices.Variable(snapshotName)
		if err := b.checkPoints(fitted, all, data); err != nil {
			return nil, err
		}
		f.space = fitted
	}
	lanes := layout.Without(all, append(slices.Clip(f.space.Dims), f.time.Dims[0])...)
	f.dims, f.shape = plugins.Dims(lanes, f.time, f.space)
	f.lanes, f.steps, f.points = lanes.Size(), f.time.Size(), f.space.Size()
	for _, port := range b.Controls {
		if v := data.Variable(port.Name); layout.Along(v, f.space.Dims...) {
			return nil, dsl.Errorf("data", "the input %s lies over %v, but a control is one number for each snapshot. If %s counts trajectories, name it in samples", v.Name, v.Dims, dsl.Listing(f.space.Dims))
		}
	}
	return f, f.checkSteps(b.Step)
}

// snapshotName is a variable of a fitted decomposition that lies over the points of a snapshot.
const snapshotName = "%snapshot"

func (b *base) checkPoints(fitted, all *plugins.Variable, data *plugins.Dataset) error {
	for i, dim := range fitted.Dims {
		at := slices.Index(all.Dims, dim)
		same := at >= 0 && all.Shape[at] == fitted.Shape[i]
		if own, given := b.matrices.Variable(dim), data.Variable(dim); same && own != nil && given != nil {
			positions, err := own.Locate(given)
			same = err == nil && slices.Equal(positions, plugins.Positions(own.Size()))
		}
		if !same {
			return dsl.Errorf("data", "the model was fitted to snapshots of %d points along %s, and needs those same points. If %[2]s counts trajectories, name it in samples", fitted.Shape[i], dim)
		}
	}
	return nil
}

func (f *frame) step() float64 {
	return (sequence.TimeAt(f.time, f.steps-1) - sequence.TimeAt(f.time, 0)) / float64(max(1, f.steps-1))
}

// checkSteps wants every step to be of a length, or alike if that is zero.
func (f *frame) checkSteps(length float64) error {
	if f.lanes*f.steps*f.points == 0 {
		return dsl.Errorf("data", "the data is empty")
	}
	length, slack := cmp.Or(length, f.step()), 0.01
	if f.time.IsDate() && length > 27 { // months differ in length
		slack = 0.1
	}
	for i := 1; i < f.steps; i++ {
		if step := sequence.TimeAt(f.time, i) - sequence.TimeAt(f.time, i-1); !(math.Abs(step-length) < slack*length) {
			return dsl.Errorf("data", `the model takes steps of %.6g, but the one to %s = %s is %.6g. Resample with data "derive"`, length, f.time.Name, f.time.Label(i), step)
		}
	}
	return nil
}

// adopt takes the units, the step and the scales from the data that is to be fitted.
func (b *base) adopt(request plugins.FitRequest) (*frame, error) {
	b.matrices, b.Step, b.Centres, b.Scales = nil, 0, nil, nil
	b.States, b.Controls = request.InputPorts[:len(b.States)], request.InputPorts[len(b.States):]
	f, err := b.frameOf(request.Inputs)
	if err != nil {
		return nil, err
	}
	for _, port := range b.ports() {
		values := request.Inputs.Variable(port.Name).Values
		centre, scale := 0.0, 1.0
		if b.Type != exact {
			centre, scale = nn.Moments(values)
		} else if !b.Settings.Has("constraint") { // a linear map has no offset, and a constraint holds in the user's units
			scale = cmp.Or(math.Sqrt(floats.Dot(values, values)/float64(len(values))), 1)
		}
		b.Centres, b.Scales = append(b.Centres, centre), append(b.Scales, scale)
	}
	b.Step = f.step()
	return f, nil
}

// standardised has a row for each time of each trajectory, with the points of some ports side by side.
func (b *base) standardised(f *frame, first, count, points int) *mat.Dense {
	m, leading := dense.Zeros(f.lanes*f.steps, count*points), len(f.dims)
	if first >= len(b.States) {
		leading -= len(f.space.Dims)
	}
	for k, port := range b.ports()[first:][:count] {
		values := f.data.Variable(port.Name).Broadcast(f.dims[:leading], f.shape[:leading]).Values
		for row := range f.lanes * f.steps {
			into := floats.ScaleTo(m.RawRowView(row)[k*points:][:points], 1/b.Scales[first+k], values[row*points:][:points])
			if centre := b.Centres[first+k]; centre != 0 {
				floats.AddConst(-centre/b.Scales[first+k], into)
			}
		}
	}
	return m
}

// observables has a row for each time of each trajectory: the states and, after them, any dictionary.
func (b *base) observables(f *frame) *mat.Dense {
	states := b.standardised(f, 0, len(b.States), f.points)
	if b.Type != extended {
		return states
	}
	names, inUnits := plugins.PortNames(b.States), map[sym.Expr]sym.Expr{}
	for i, name := range names {
		inUnits[sym.Var(name)] = sym.Add(sym.Const(b.Centres[i]), sym.Scale(b.Scales[i], sym.Var(name)))
	}
	var dictionary []sym.Expr
	for _, factors := range append(monomial.All(names, b.Settings.Int("degree"), maxSide)[1:], nil) {
		dictionary = append(dictionary, monomial.Product(factors, sym.Var))
	}
	for _, term := range dsl.List[sym.Expr](b.Settings, "terms") {
		dictionary = append(dictionary, sym.Substitute(term, inUnits))
	}
	tape, lifted := sym.NewTape(sym.Vars(names...), dictionary...), mat.NewDense(f.lanes*f.steps, len(dictionary), nil)
	for row := range f.lanes * f.steps {
		lifted.SetRow(row, tape.Eval(states.RawRowView(row)...))
	}
	return lifted
}

// delayed is the observables of some steps in a row, which end at a row.
func delayed(observables *mat.Dense, row, delays int) []float64 {
	raw := observables.RawMatrix()
	return raw.Data[(row+1-delays)*raw.Cols:][:delays*raw.Cols]
}

// controls gives what acts on the step that ends at a row.
func (b *base) controls(f *frame) func(row int) []float64 {
	if len(b.Controls) == 0 {
		return func(int) []float64 { return nil }
	}
	values, back := b.standardised(f, len(b.States), len(b.Controls), 1), 1
	if b.Settings.Text("interpolate") == preceding {
		back = 0
	}
	return func(row int) []float64 { return values.RawRowView(row - back) }
}

// pairs has a row for each step that is fitted: the observables before and after it, and the controls, which may be nil.
type pairs struct{ before, after, controls *mat.Dense }

func (b *base) pairsOf(f *frame, request plugins.FitRequest) (*pairs, error) {
	observables, controls, delays := b.observables(f), b.controls(f), max(1, b.Settings.Int("delays"))
	if sum := floats.Sum(observables.RawMatrix().Data); is.NotFinite(sum) {
		at := max(0, slices.IndexFunc(observables.RawMatrix().Data, is.NotFinite)) / observables.RawMatrix().Cols
		return nil, dsl.Errorf("data", "a state or a term has no finite value at %s", f.data.Place(f.dims, f.shape, at*f.points))
	}
	// A step counts if its end is among the targets, and so not held out.
	target := request.Targets.Variable(request.TargetPorts[0].Name)
	leading := len(f.dims) - len(f.space.Dims)
	var rows []int
	var factors []float64
	for row, at := range layout.Offsets(target, f.dims[:leading], f.shape[:leading]) {
		if row%f.steps >= delays && !math.IsNaN(target.Values[at]) {
			if rows, factors = append(rows, row), append(factors, 1); request.Weights != nil {
				factors[len(factors)-1] = math.Sqrt(request.Weights.Values[at])
			}
		}
	}
	if len(rows) == 0 {
		return nil, dsl.Errorf("data", "a fit needs more than %d times in a row", delays)
	}
	if request.Weights != nil && f.points > 1 && !weighsWholeSnapshots(request.Weights, f) {
		return nil, dsl.Errorf("weights", "the weights may vary from step to step, but not within a snapshot")
	}
	gather := func(of func(row int) []float64) *mat.Dense {
		if len(of(rows[0])) == 0 {
			return nil
		}
		m := dense.Zeros(len(rows), len(of(rows[0])))
		for i, row := range rows {
			floats.ScaleTo(m.RawRowView(i), factors[i], of(row))
		}
		return m
	}
	if first, end := rows[0], rows[len(rows)-1]+1; end-first == len(rows) && delays == 1 && request.Weights == nil { // one stretch needs no copy
		return &pairs{dense.Rows(observables, first-1, end-1), dense.Rows(observables, first, end), gather(controls)}, nil
	}
	return &pairs{gather(func(row int) []float64 { return delayed(observables, row-1, delays) }), gather(func(row int) []float64 { return delayed(observables, row, delays) }), gather(controls)}, nil
}

func weighsWholeSnapshots(weights *plugins.Variable, f *frame) bool {
	for snapshot := range slices.Chunk(weights.Broadcast(f.dims, f.shape).Values, f.points) {
		if slices.Min(snapshot) != slices.Max(snapshot) {
			return false
		}
	}
	return true
}
