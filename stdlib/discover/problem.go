package discover

import (
	"errors"
	"math"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/internal/is"
	"github.com/thalweg/thalweg/stdlib/internal/layout"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/predict"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// problem is a block's checked settings, with its data or the header of that.
type problem struct {
	settings               *dsl.Settings
	data                   *plugins.Dataset
	time                   *plugins.Variable
	targets, inputs, space []string
	// lanes is the header of a variable that has one value for each trajectory.
	lanes         *plugins.Variable
	degree, order int
	library       []term
}

func newProblem(settings *dsl.Settings, data *plugins.Dataset) (*problem, error) {
	p := &problem{settings: settings, data: data, time: period.Time(data), targets: settings.Texts("targets"), inputs: settings.Texts("inputs"), space: settings.Texts("space")}
	if p.time == nil || len(p.time.Dims) != 1 {
		return nil, dsl.Errorf("data", `the data needs a coordinate named t or time. In data "file", make its column the index`)
	}
	for _, v := range data.Variables {
		if !settings.Has("targets") && !v.IsText && !v.IsCoordinate() && layout.Along(v, p.time.Dims...) && !slices.Contains(p.inputs, v.Name) {
			p.targets = append(p.targets, v.Name)
		}
	}
	if len(p.targets) == 0 {
		return nil, dsl.Errorf("targets", "there is no variable that varies in time to find an equation for")
	}
	bound, err := predict.Bind("targets", plugins.Ports(p.targets...), data)
	_, inputErr := predict.Bind("inputs", plugins.Ports(p.inputs...), data)
	if err = errors.Join(err, inputErr); err != nil {
		return nil, err
	}
	first := bound.Variables[0]
	for _, dim := range first.Dims {
		if !settings.Has("space") && slices.Contains([]string{"x", "y", "z"}, dim) {
			p.space = append(p.space, dim)
		}
	}
	p.lanes = layout.Without(first.Header(), p.dims()...)
	if err := p.check(first); err != nil {
		return nil, err
	}
	return p, p.buildLibrary()
}

// dims are the dimensions of one trajectory, and axes their names in equations.
func (p *problem) dims() []string { return append([]string{p.time.Dims[0]}, p.space...) }

func (p *problem) axes() []string { return append([]string{dsl.TimeAxis}, p.space...) }

func (p *problem) variables() []string { return slices.Concat(p.targets, p.inputs) }

func (p *problem) check(first *plugins.Variable) error {
	var errs []error
	names := slices.Concat(p.axes(), p.variables())
	for i, name := range names {
		if slices.Index(names, name) < i {
			errs = append(errs, dsl.Errorf("targets", "%s is named twice among the coordinates, targets and inputs", name))
		}
	}
	for i, name := range p.variables() {
		if v := p.data.Variable(name); !plugins.Subset(v.Dims, first.Dims) || i < len(p.targets) && (len(v.Dims) != len(first.Dims) || !layout.Along(v, p.time.Dims...)) {
			errs = append(errs, dsl.Errorf("data", "%s lies over %v and %s over %v. The targets must share their dimensions, with time among them, and the inputs have no others", name, v.Dims, first.Name, first.Dims))
		}
	}
	for _, dim := range p.space {
		if c := p.data.Variable(dim); c == nil || !c.IsDimension() || c.IsText || !slices.Contains(first.Dims, dim) || len(p.space) > 3 {
			errs = append(errs, dsl.Errorf("space", "space is up to three dimensions of %s, each with a numeric coordinate, and %s is not one", first.Name, dim))
		}
	}
	for i, dim := range first.Dims {
		if length := first.Shape[i]; slices.Contains(p.dims(), dim) && length != plugins.UnknownLength && length <= 2*leastReach {
			errs = append(errs, dsl.Errorf("data", "%s has %d points along %s, and derivatives need at least %d", first.Name, length, dim, 2*leastReach+1))
		}
	}
	for _, name := range p.settings.Texts("periodic") {
		if !slices.Contains(p.space, name) {
			errs = append(errs, dsl.NoSuch("periodic", "the data", "dimension of space", name, p.space))
		}
	}
	for _, name := range p.settings.Map("interpolate").Names() {
		if !slices.Contains(p.inputs, name) {
			errs = append(errs, dsl.NoSuch("interpolate", "the block", "input", name, p.inputs))
		}
	}
	return errors.Join(errs...)
}

// record is one trajectory.
type record struct {
	// axes has the coordinates along time and then space. Records without gaps share them.
	axes []*axis
	// values has each target and then each input, over those axes.
	values [][]float64
}

// records splits the data into trajectories. Without space, the times at which anything is missing are left out.
func (p *problem) records() ([]*record, error) {
	axes, shape := make([]*axis, len(p.dims())), slices.Clone(p.lanes.Shape)
	for j, dim := range p.dims() {
		axes[j] = &axis{}
		if j > 0 {
			axes[j].at = p.data.Variable(dim).Values
		}
		for i := 0; j == 0 && i < p.time.Size(); i++ {
			axes[j].at = append(axes[j].at, sequence.TimeAt(p.time, i))
		}
		at := axes[j].at
		for i := 1; i < len(at); i++ {
			if step := at[i] - at[i-1]; !(step > 0 && at[1] > at[0] || j > 0 && step < 0 && at[1] < at[0]) {
				return nil, dsl.Errorf("data", "%s does not keep rising: %v follows %v", dim, at[i], at[i-1])
			}
		}
		shape = append(shape, len(at))
	}
	records := make([]*record, p.lanes.Size())
	for _, name := range p.variables() {
		v := p.data.Variable(name)
		if at := slices.IndexFunc(v.Values, is.Infinite); at >= 0 {
			return nil, dsl.Errorf("data", "%s is infinite at %s", name, p.data.Place(v.Dims, v.Shape, at))
		}
		values := v.Broadcast(slices.Concat(p.lanes.Dims, p.dims()), shape).Values
		for lane, size := range slices.Repeat([]int{len(values) / max(1, len(records))}, len(records)) {
			if records[lane] == nil {
				records[lane] = &record{axes: axes}
			}
			records[lane].values = append(records[lane].values, values[lane*size:][:size])
		}
	}
	for _, r := range records {
		if len(p.space) == 0 {
			r.dropGaps()
		}
	}
	if len(records) == 0 {
		return nil, dsl.Errorf("data", "the data has no trajectory")
	}
	return records, nil
}

func (r *record) dropGaps() {
	whole := &record{axes: []*axis{{}}, values: make([][]float64, len(r.values))}
	for i, t := range r.axes[0].at {
		if !slices.ContainsFunc(r.values, func(values []float64) bool { return math.IsNaN(values[i]) }) {
			whole.axes[0].at = append(whole.axes[0].at, t)
			for k, values := range r.values {
				whole.values[k] = append(whole.values[k], values[i])
			}
		}
	}
	if len(whole.axes[0].at) < len(r.axes[0].at) {
		*r = *whole
	}
}

func (r *record) changes(target int) bool {
	values := r.values[target]
	step := len(values) / max(1, len(r.axes[0].at))
	return !slices.Equal(values[step:], values[:len(values)-step])
}

func (r *record) shape() (shape []int) {
	for _, a := range r.axes {
		shape = append(shape, len(a.at))
	}
	return shape
}

// noiseIn estimates the standard deviation of each target's noise, from the median of its highest differences along the smoothest axis.
func (p *problem) noiseIn(records []*record) []float64 {
	const medianOfNormal, samples = 0.6745, 20000
	noise := slices.Repeat([]float64{math.MaxFloat64}, len(p.targets))
	for j := range p.axes() {
		for target := range noise {
			var sizes []float64
			for _, r := range records {
				stride := max(1, len(records)*len(r.values[0])/samples)
				differences, _ := convolve(r.values[target], r.shape(), j, r.axes[j].windows(roughness, leastReach, min(stride, 2*leastReach)), 0)
				for _, d := range differences {
					if !math.IsNaN(d) {
						sizes = append(sizes, math.Abs(d))
					}
				}
			}
			if slices.Sort(sizes); sizes == nil {
				sizes = []float64{0}
			}
			noise[target] = min(noise[target], sizes[len(sizes)/2]/medianOfNormal)
		}
	}
	return noise
}
