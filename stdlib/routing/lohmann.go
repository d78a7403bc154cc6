package routing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

const (
	lohmannName, runoff = "lohmann", "runoff"
	celerity, diffusion = "celerity", "diffusion"
	fraction, direction = "fraction", "%direction"
)

// usual are the properties of a cell where nothing else is said. Its length is then that to the next cell's centre.
var usual = map[string]float64{celerity: 1.5, diffusion: 800, fraction: 1, length: math.NaN()}

// Lohmann is model "lohmann".
type Lohmann struct{}

// Schema implements plugins.Type.
func (Lohmann) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: lohmannName, Doc: "Lohmann's linear routing over a grid of flow directions. It reads each cell's `runoff` (mm/d), " +
		"and gives `q` (m3/s), the mean flow in each step from that cell and all above it.",
		Attributes: []dsl.Attribute{
			{Name: "directions", Type: dsl.Variable, Required: true, Doc: "Where each cell drains to, over `x` and `y` or `lon` and `lat`. A gap, 0 or a negative number ends a river."},
			{Name: "coding", Type: dsl.String, Default: "vic", Choices: []string{"vic", "esri"}, Doc: "The directions run clockwise: from 1 for north to 8, or by powers of two from 1 for east to 128."},
			{Name: "parameters", Type: dsl.MapOf(dsl.Any), Doc: "Each is a number, `unknown(low, high)`, or a variable on the grid: `celerity` (1.5 m/s), `diffusion` (800 m2/s), " +
				"the `length` of a cell's channel (m; from its centre to the next), and the `fraction` of it that is in the basin (1)."},
			{Name: "hydrograph", Type: dsl.ListOf(dsl.Number), Default: []any{1.0}, Min: new(0.0), Doc: "The shares of a cell's runoff that reach its channel in the same step, the next, and so on. They are scaled to add up to one."},
			{Name: "classic", Type: dsl.Bool, Default: false, Doc: "Sample each channel's response as the original program does, which takes an hour off each cell's delay and cuts it at 48 hours."},
		}}
}

type lohmannConfig struct {
	config
	Coding     string    `json:"coding"`
	Hydrograph []float64 `json:"hydrograph"`
	Classic    bool      `json:"classic"`
}

// lohmann is a plugins.Parametric.
type lohmann struct {
	lohmannConfig
	// maps has the directions first, then their coordinates and the properties that vary by cell.
	maps   *plugins.Dataset
	fitted []*plugins.Variable
}

// declareLohmann works on datasets or on their headers.
func declareLohmann(settings *dsl.Settings, load func(...dsl.Ref) (*plugins.Dataset, error)) (*lohmann, error) {
	given := settings.Map("parameters")
	numbers := dsl.NewSettings()
	for _, name := range given.Names() {
		if _, known := usual[name]; given.Ref(name).Variable == "" || !known {
			numbers.Set(name, given.Value(name))
		}
	}
	c, err := configOf(numbers, lohmannName, []string{celerity, diffusion, length, fraction})
	m := &lohmann{lohmannConfig: lohmannConfig{c, settings.Text("coding"), dsl.List[float64](settings, "hydrograph"), settings.Bool("classic")}}
	if floats.Sum(m.Hydrograph) == 0 {
		err = errors.Join(err, dsl.Errorf("hydrograph", "the hydrograph needs a share above zero"))
	}
	grid, loadErr := load(settings.Ref("directions"))
	if loadErr != nil {
		return m, loadErr
	}
	codes := *grid.Variables[0]
	x, y := mapAxes(grid)
	if x == nil || y == nil || !x.IsDimension() || !y.IsDimension() || len(codes.Dims) != 2 || codes.IsText {
		return m, errors.Join(err, dsl.Errorf("directions", "%s must be numbers over x and y, or lon and lat, with their coordinates; it lies over %v", codes.Name, codes.Dims))
	}
	codes.Name = direction
	m.maps = plugins.NewDataset(&codes, x, y)
	for _, name := range given.Names() {
		if !numbers.Has(name) {
			err = errors.Join(err, m.addMap(name, given.Ref(name), load))
		}
	}
	return m, err
}

func (m *lohmann) addMap(name string, ref dsl.Ref, load func(...dsl.Ref) (*plugins.Dataset, error)) error {
	own, err := load(ref)
	if err != nil {
		return err
	}
	if !plugins.Subset(own.Variables[0].Dims, m.maps.Variables[0].Dims) || own.Variables[0].IsText {
		return &dsl.Error{Setting: "parameters", Name: name, Message: ref.String() + " must be numbers on the grid of the directions"}
	}
	for _, axis := range m.maps.Variables[1:3] {
		if own.Variable(axis.Name) != nil && axis.Values != nil && err == nil {
			own, err = own.Reindex(axis)
		}
	}
	var v *plugins.Variable
	if err == nil {
		v, err = own.Variables[0].In(map[string]string{celerity: "m/s", diffusion: "m2/s", length: "m", fraction: "1"}[name])
	}
	if err != nil {
		return &dsl.Error{Setting: "parameters", Name: name, Message: err.Error()}
	}
	v = new(*v)
	v.Name = "%" + name
	m.maps.Set(v)
	return nil
}

// Describe implements plugins.Type.
func (Lohmann) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	m, err := declareLohmann(request.Settings, request.Headers)
	return &plugins.Description{Model: m.Signature()}, err
}

// New implements plugins.ModelType.
func (Lohmann) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	return declareLohmann(settings, host.Dataset)
}

// Load implements plugins.ModelType.
func (Lohmann) Load(_ context.Context, saved *plugins.SavedModel, _ plugins.Host) (plugins.Model, error) {
	m := &lohmann{maps: plugins.NewDataset(saved.State.Variable(direction))}
	for _, v := range saved.State.Variables {
		if _, isParameter := usual[v.Name]; isParameter {
			m.fitted = append(m.fitted, v)
		} else {
			m.maps.Set(v)
		}
	}
	return m, json.Unmarshal(saved.Config, &m.lohmannConfig)
}

func (m *lohmann) Signature() *plugins.Signature {
	return &plugins.Signature{Inputs: []plugins.Port{{Name: runoff, Units: "mm/d"}}, Outputs: []plugins.Port{{Name: outflow, Units: flowUnits}},
		Bounds: m.Bounds, Ready: m.fitted != nil || m.Bounds == nil, Stateful: true}
}

func (m *lohmann) Parameters(context.Context) (*plugins.Dataset, error) {
	return m.parameters(m.fitted), nil
}

func (m *lohmann) SetParameters(_ context.Context, parameters *plugins.Dataset) error {
	if slices.ContainsFunc(parameters.Variables, func(v *plugins.Variable) bool { return len(v.Dims) > 0 }) {
		return errors.New("cells feed each other, so their parameters cannot be fitted apart")
	}
	m.fitted = parameters.Variables
	return nil
}

func (m *lohmann) Save(context.Context) (*plugins.SavedModel, error) {
	text, err := json.Marshal(m.lohmannConfig)
	return &plugins.SavedModel{Type: lohmannName, Config: text, State: plugins.NewDataset(slices.Concat(m.maps.Variables, m.fitted)...)}, err
}

// property gives a property's value in every cell of the grid.
func (m *lohmann) property(name string) []float64 {
	v := cmp.Or(m.maps.Variable("%"+name), m.parameters(m.fitted).Variable(name), plugins.NewScalar(name, cmp.Or(m.Fixed[name], usual[name])))
	return v.Broadcast(plugins.Dims(m.maps.Variables[0])).Values
}
