package calibrate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/calibrate/search"
	"github.com/thalweg/thalweg/stdlib/period"
	"github.com/thalweg/thalweg/stdlib/pointwise"
	"github.com/thalweg/thalweg/stdlib/predict"
)

// setup is what follows from the settings and the model's signature.
type setup struct {
	settings   *dsl.Settings
	model      *plugins.Signature
	targets    []plugins.Port
	objectives []objective
	per        string
	options    search.Options
}

func newSetup(settings *dsl.Settings, model *plugins.Signature, data *plugins.Dataset) (s *setup, err error) {
	s = &setup{settings: settings, model: model, per: settings.Text("per")}
	if len(model.Bounds) == 0 {
		return nil, dsl.Errorf("model", "%s has no parameter with bounds to search within. Give it some as unknown(low, high), or fit it with train", settings.Ref("model"))
	}
	if settings.Has("targets") {
		for _, name := range settings.Texts("targets") {
			at := slices.Index(plugins.PortNames(model.Outputs), name)
			if at < 0 {
				return nil, dsl.NoSuch("targets", settings.Ref("model").String(), "output", name, plugins.PortNames(model.Outputs))
			}
			if !slices.Contains(s.targets, model.Outputs[at]) {
				s.targets = append(s.targets, model.Outputs[at])
			}
		}
	} else if s.targets, err = predict.Observed(model, data); err != nil {
		return nil, err
	}
	if len(s.targets) == 0 {
		return nil, dsl.Errorf("targets", "say what to fit, with targets = [...]")
	}
	if s.objectives, err = objectivesOf(settings, plugins.PortNames(s.targets)); err != nil {
		return nil, err
	}
	s.chooseOptions()
	return s, s.checkMethod()
}

// inLanes reports whether candidates can be expected to run side by side in one compiled time loop, and so are cheap.
func (s *setup) inLanes() bool {
	return s.model.Stateful && s.model.Derivatives != plugins.NoDerivatives
}

func (s *setup) chooseOptions() {
	method, size := search.CMAES, len(s.model.Bounds)
	if len(s.objectives) > 1 {
		method = search.NSGA
	} else if s.model.Domain != nil && s.objectives[0].squares { // a solver is smooth, and each candidate is slow
		method = search.LeastSquares
	}
	method = cmp.Or(s.settings.Text("method"), method)
	population, budget := max(8, 4+int(3*math.Log(float64(size)))), 4000*size
	if s.inLanes() {
		population, budget = widestScan, 20000*size
	}
	if method == search.SCEUA || method == search.DDS {
		population /= 2
	}
	if method == search.DDS {
		budget /= 20
	}
	s.options = search.Options{Method: method, Size: size, Population: cmp.Or(s.settings.Int("population"), population), Budget: cmp.Or(s.settings.Int("evaluations"), budget),
		Tolerance: s.settings.Number("tolerance"), Epsilon: dsl.List[float64](s.settings, "epsilon"), Seed: s.settings.Int("seed")}
}

func (s *setup) checkMethod() error {
	method, several := s.options.Method, len(s.objectives) > 1
	switch {
	case several != (method == search.NSGA):
		return dsl.Errorf("method", "%s is the method for several objectives, and the others are for one", search.NSGA)
	case s.settings.Has("epsilon") && (!several || len(s.options.Epsilon) != len(s.objectives) || slices.Min(s.options.Epsilon) <= 0):
		return dsl.Errorf("epsilon", "epsilon has one number above zero for each of several objectives")
	case method == search.LeastSquares && !s.objectives[0].squares:
		return dsl.Errorf("objective", "least squares needs an objective that is a sum of squares: mse, nse or log_nse")
	case method == search.CMAES && s.options.Population < 4:
		return dsl.Errorf("population", "%s needs a population of at least 4", method)
	}
	for _, j := range s.objectives {
		if j.of == nil && s.settings.Has("weights") {
			return dsl.Errorf("weights", "%s ranks the values, and cannot weigh them", j.name)
		}
	}
	return nil
}

// values are the parameters at a point of the unit cube.
func (s *setup) values(point []float64) []float64 {
	values := make([]float64, len(point))
	for j, bound := range s.model.Bounds {
		value := bound.Low + point[j]*(bound.High-bound.Low)
		if logarithmic(bound) {
			value = bound.Low * math.Pow(bound.High/bound.Low, point[j])
		}
		values[j] = min(max(value, bound.Low), bound.High)
	}
	return values
}

func logarithmic(bound plugins.Bound) bool {
	return dsl.Unknown{Low: bound.Low, High: bound.High}.Logarithmic()
}

// binding is a dataset, or its header, as a calibration sees it.
type binding struct {
	// recorded has the targets, in order, and then their coordinates.
	inputs, recorded *plugins.Dataset
	// dims are those of the targets: first per, then the others that tell series apart, and then those along a series.
	dims  []string
	shape []int
	// across is how many of dims tell series apart.
	across int
}

// bind checks the data of a setting against the model.
func (s *setup) bind(setting string, data *plugins.Dataset) (b *binding, err error) {
	b = &binding{}
	situated, err := predict.Situate(s.model, data)
	if err != nil {
		return nil, err
	}
	var errs [2]error
	b.inputs, errs[0] = predict.Bind(setting, s.model.Inputs, situated)
	b.recorded, errs[1] = predict.Bind(setting, s.targets, data)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	b.inputs = predict.WithMembers(s.model, b.inputs, situated)
	dims, shape := plugins.Dims(b.recorded.Variables...)
	for _, target := range b.recorded.Variables[:len(s.targets)] {
		for _, input := range b.inputs.Variables {
			if !plugins.Subset(input.Dims, target.Dims) {
				return nil, dsl.Errorf(setting, "%s lies over %v, but the target %s over %v. Values are matched by the names of their dimensions, so name them alike", input.Name, input.Dims, target.Name, target.Dims)
			}
		}
	}
	time := period.Time(b.recorded)
	if time == nil && s.model.Stateful {
		return nil, dsl.Errorf(setting, "the model runs through time, and the targets have no time coordinate (time, t, or one of dates)")
	}
	var across []string
	if s.per != "" {
		if v := data.Variable(s.per); !slices.Contains(dims, s.per) {
			return nil, dsl.NoSuch("per", "the target "+s.targets[0].Name, "dimension", s.per, dims)
		} else if v == nil || !v.IsDimension() {
			return nil, dsl.Errorf("per", "%s has no coordinate, by which to tell later whose parameters are whose", s.per)
		} else if s.model.Stateful && s.per == time.Dims[0] {
			return nil, dsl.Errorf("per", "the model runs along %s, and its parameters cannot change on the way", s.per)
		}
		across = []string{s.per}
	}
	if s.model.Stateful || s.model.Domain == nil && time != nil && time.IsDate() {
		across = append(across, slices.DeleteFunc(slices.Clone(dims), func(dim string) bool { return dim == s.per || dim == time.Dims[0] })...)
	}
	b.across = len(across)
	b.dims = append(across, slices.DeleteFunc(slices.Clone(dims), func(dim string) bool { return slices.Contains(across, dim) })...)
	for _, dim := range b.dims {
		b.shape = append(b.shape, shape[slices.Index(dims, dim)])
	}
	return b, predict.Within(s.model.Domain, b.inputs)
}

// check is bind for a header, with the weights.
func (s *setup) check(setting string, header *plugins.Dataset) (*binding, error) {
	b, err := s.bind(setting, header)
	if err != nil || !s.settings.Has("weights") {
		return b, err
	}
	weights, err := pointwise.Describe("weights", "weights", s.settings.Expr("weights"), header)
	if err == nil && !plugins.Subset(weights.Dims, b.dims) {
		err = dsl.Errorf("weights", "the weights lie over %v, which the targets do not", weights.Dims)
	}
	return b, err
}

// chosen shows the plan what will be searched, and how.
func (s *setup) chosen(b *binding) []string {
	var losses, ranges []string
	for _, j := range s.objectives {
		var targets []string
		for _, k := range j.targets {
			targets = append(targets, s.targets[k].Name)
		}
		loss := j.formula + " of " + dsl.Listing(targets)
		if averaged := slices.DeleteFunc(slices.Clone(b.dims[:b.across]), func(dim string) bool { return dim == s.per }); len(averaged) > 0 && !j.pooled {
			loss += ", averaged over " + dsl.Listing(averaged)
		}
		losses = append(losses, loss)
	}
	for _, bound := range s.model.Bounds {
		ranges = append(ranges, fmt.Sprintf("%s %g to %g", bound.Name, bound.Low, bound.High))
		if logarithmic(bound) {
			ranges[len(ranges)-1] += " (log scale)"
		}
	}
	return []string{fmt.Sprintf("method = %s, population = %d, evaluations = at most %d", s.options.Method, s.options.Population, s.options.Budget),
		"loss = " + strings.Join(losses, "; "), "bounds = " + dsl.Listing(ranges)}
}
