package surrogate

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/internal/seeded"
	"github.com/thalweg/thalweg/stdlib/period"
)

// outsideName is the output that flags a sample whose inputs are unlike those of training.
const outsideName = "extrapolated"

// arrangement says which variables a surrogate joins, and which of their dimensions count samples.
type arrangement struct {
	from, to *plugins.Dataset
	inputs   []*plugins.Variable
	target   *plugins.Variable
	// samples is the header of a variable with one value for each sample.
	samples *plugins.Variable
}

// arrange works on datasets or on their headers. narrow cuts one to the period.
func arrange(settings *dsl.Settings, from, to *plugins.Dataset, narrow func(*dsl.Settings, *plugins.Dataset) (*plugins.Dataset, error)) (a *arrangement, err error) {
	if to, err = narrow(settings, to); err != nil {
		return nil, err
	}
	if period.Time(from) != nil {
		if from, err = narrow(settings, from); err != nil {
			return nil, err
		}
	}
	a = &arrangement{from: from, to: to, target: to.Variable(settings.Ref("to").Variable)}
	dims := settings.Texts("samples")
	if len(dims) == 0 {
		if time := period.Time(to); slices.Contains(a.target.Dims, "sample") {
			dims = []string{"sample"}
		} else if time != nil {
			dims = time.Dims
		} else {
			return nil, dsl.Errorf("samples", "say which of the dimensions %v count samples, with samples = [...]", a.target.Dims)
		}
	}
	a.samples = layout.Without(a.target, layout.Without(a.target, dims...).Dims...)
	var errs []error
	for _, v := range from.Variables {
		if !v.IsCoordinate() && !v.IsText || slices.ContainsFunc(settings.Refs("from"), func(ref dsl.Ref) bool { return ref.Variable == v.Name }) {
			a.inputs = append(a.inputs, v)
		}
	}
	for _, v := range append(slices.Clip(a.inputs), a.target) {
		if v.IsText {
			errs = append(errs, dsl.Errorf("", "%s is text, and a surrogate needs numbers", v.Name))
		}
	}
	for _, dim := range dims {
		if !slices.Contains(a.target.Dims, dim) {
			errs = append(errs, dsl.NoSuch("samples", settings.Ref("to").String(), "dimension", dim, a.target.Dims))
		} else if !slices.ContainsFunc(a.inputs, func(v *plugins.Variable) bool { return layout.Along(v, dim) }) {
			errs = append(errs, dsl.Errorf("from", "no input lies along %s, so nothing tells those samples apart. Dimensions are matched by name", dim))
		}
	}
	for _, name := range append(to.Names(), a.target.Dims...) {
		if name == outsideName || name != a.target.Name && slices.Contains([]string{modeDim, patternName, meanName, shareName}, name) {
			errs = append(errs, dsl.Errorf("to", "a surrogate's results use the name %s, so rename that in the data", name))
		}
	}
	return a, errors.Join(errs...)
}

// cells is the header of one sample of a variable.
func (a *arrangement) cells(v *plugins.Variable) *plugins.Variable {
	cells := layout.Without(v, a.samples.Dims...)
	return &plugins.Variable{Name: v.Name, Dims: cells.Dims, Shape: cells.Shape, Units: v.Units}
}

// grids are the coordinates of the inputs' cells and of the target's.
func (a *arrangement) grids() (from, to *plugins.Dataset) {
	dims, _ := plugins.Dims(a.inputs...)
	dims = slices.DeleteFunc(dims, func(dim string) bool { return slices.Contains(a.samples.Dims, dim) })
	return plugins.NewDataset(slices.DeleteFunc(a.from.Coordinates(dims), func(v *plugins.Variable) bool { return !v.IsDimension() })...),
		plugins.NewDataset(a.to.Coordinates(a.cells(a.target).Dims)...)
}

func (a *arrangement) signature(variances bool) *plugins.Signature {
	_, grid := a.grids()
	s := &plugins.Signature{Ready: true, Variances: variances, Outputs: []plugins.Port{{Name: a.target.Name, Units: a.target.Units}},
		Fields: &plugins.Fields{Reads: plugins.NewDataset(), Gives: grid.Header()}}
	s.Fields.Gives.Set(a.cells(a.target))
	s.Fields.Gives.Set(&plugins.Variable{Name: outsideName})
	for _, v := range a.inputs {
		s.Inputs = append(s.Inputs, plugins.Port{Name: v.Name, Units: v.Units})
		s.Fields.Reads.Set(a.cells(v))
	}
	return s
}

// align puts the inputs on the target's samples.
func (a *arrangement) align() (err error) {
	for i, dim := range a.samples.Dims {
		if theirs, own := a.to.Variable(dim), a.from.Variable(dim); theirs != nil && own != nil && theirs.IsDimension() && own.IsDimension() {
			if a.from, err = a.from.Reindex(theirs); err != nil {
				return dsl.Errorf("from", "%v", err)
			}
		}
		for j, v := range a.inputs {
			v = a.from.Variable(v.Name)
			if axis := slices.Index(v.Dims, dim); axis >= 0 && v.Shape[axis] != a.samples.Shape[i] {
				return dsl.Errorf("from", "%s has %d entries along %s, and the target has %d", v.Name, v.Shape[axis], dim, a.samples.Shape[i])
			}
			a.inputs[j] = v
		}
	}
	return nil
}

// matrixOf lays v out with a row for each sample. It may share v's values.
func matrixOf(v, samples, cells *plugins.Variable) *mat.Dense {
	return mat.NewDense(samples.Size(), cells.Size(), v.Broadcast(plugins.Dims(samples, cells)).Values)
}

// checkInput refuses a gap in a cell of which the mean has a value.
func checkInput(setting string, data *plugins.Dataset, field *mat.Dense, rows []int, mean []float64, samples, cells *plugins.Variable) error {
	for _, row := range rows {
		for j, value := range field.RawRowView(row) {
			if math.IsInf(value, 0) || math.IsNaN(value) && (mean == nil || is.Number(mean[j])) {
				dims, shape := plugins.Dims(samples, cells)
				return dsl.Errorf(setting, "the input %s has a gap at %s. Fill it, or leave that part out", cells.Name, data.Place(dims, shape, row*cells.Size()+j))
			}
		}
	}
	return nil
}

// split holds out a share of the samples. Neighbours in time give each other away,
// so it takes whole runs at random or, if there is only one, the end of it.
func (a *arrangement) split(rows []int, share float64, seed int) (kept, held []int) {
	unit := plugins.NewVariable("", a.samples.Dims, a.samples.Shape, nil)
	time, shuffle := period.Time(a.to), true
	if time != nil && layout.Along(unit, time.Dims...) {
		if runs := layout.Without(unit, time.Dims...); runs.Size() > 2 {
			unit = runs
		} else {
			unit, shuffle = time, false
		}
	}
	if shuffle {
		unit = plugins.NewVariable("", unit.Dims, unit.Shape, nil)
		for i, place := range seeded.New(seed, "held out").Perm(unit.Size()) {
			unit.Values[i] = float64(place)
		}
	}
	places := unit.Broadcast(a.samples.Dims, a.samples.Shape).Values
	var used []float64
	for _, row := range rows {
		used = append(used, places[row])
	}
	slices.Sort(used)
	used = slices.Compact(used)
	first := used[max(0, len(used)-max(1, int(math.Round(share*float64(len(used))))))]
	for _, row := range rows {
		if places[row] < first {
			kept = append(kept, row)
		} else {
			held = append(held, row)
		}
	}
	return kept, held
}
