package system

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

//go:embed models/*.hcl
var sources embed.FS

// builtIn is a type of model that is a system in an embedded file.
type builtIn struct {
	Type
	name, doc string
	// variables are the settings that go to the file's variables of the same names.
	variables []dsl.Attribute
}

func builtIns() []builtIn {
	snow := []dsl.Attribute{
		{Name: "bands", Type: dsl.ListOf(dsl.Number), Doc: "The median elevation of each band of equal area, in m. By default one band, at the weather's elevation."},
		{Name: "elevation", Type: dsl.Number, Doc: "The elevation that the weather stands for, in m. By default the median of the bands."},
		{Name: "extremes", Type: dsl.Bool, Doc: "Whether snow is told from rain by the inputs `temperature_min` and `temperature_max`, in bands below 1500 m."},
	}
	return []builtIn{
		{name: "gr4j", doc: "GR4J, a daily rainfall-runoff model of four parameters."},
		{name: "cemaneige", doc: "CemaNeige, a daily model of snow in elevation bands.", variables: snow},
		{name: "cemaneige_gr4j", doc: "GR4J fed by CemaNeige.", variables: snow},
		{name: "hbv", doc: "HBV in its differentiable form, a daily model of snow, soil, groundwater and routing."},
		{name: "exp_hydro", doc: "EXP-HYDRO with smooth thresholds, a daily model of snow and one soil store."},
		{name: "xinanjiang", doc: "Xinanjiang, a daily model of saturation-excess runoff in three components."},
		{name: "vic", doc: "VIC in water-balance mode, with vegetation tiles and elevation bands, and a simple degree-day snowpack in place of its own.", variables: []dsl.Attribute{
			{Name: "tiles", Type: dsl.Integer, Min: new(1.0), Max: new(24.0), Doc: "The length of the data's dimension `tile`. By default 1."},
			{Name: "bands", Type: dsl.Integer, Min: new(1.0), Max: new(24.0), Doc: "The length of the data's dimension `band`. By default 1, at the cell's `elevation`."},
			{Name: "step", Type: dsl.Number, Min: new(1.0 / 1440), Max: new(1.0), Doc: "The length of the data's steps, in days. By default 1."},
			{Name: "restartable", Type: dsl.Bool, Doc: "Whether the outputs include the stores of every tile in every band, from which a run can go on."},
		}},
		{name: "oudin", doc: "Potential evaporation from temperature and latitude, by Oudin's formula."},
		{name: "hamon", doc: "Potential evaporation from temperature and the length of the day, by Hamon's formula."},
		{name: "hargreaves", doc: "Potential evaporation from the daily extremes of temperature, by Hargreaves' formula."},
		{name: "penman_monteith", doc: "The FAO-56 Penman-Monteith evaporation of a reference crop."},
	}
}

// Names lists the built-in models.
func Names() (names []string) {
	for _, model := range builtIns() {
		names = append(names, model.name)
	}
	return names
}

// Source is the text of a built-in model.
func Source(name string) ([]byte, error) {
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("there is no built-in system %q. %s", name, dsl.Suggest(name, Names()))
	}
	return sources.ReadFile("models/" + name + ".hcl")
}

// Schema implements plugins.Type.
func (b builtIn) Schema() *dsl.Schema {
	return &dsl.Schema{Kind: "model", Type: b.name, Doc: b.doc + " `thalweg model " + b.name + "` prints its names and equations.", Attributes: append([]dsl.Attribute{
		{Name: "parameters", Type: dsl.MapOf(dsl.Symbolic), Doc: "A number fixes a parameter, and `unknown(low, high)` gives it other bounds. An input that is named here becomes a parameter."},
		{Name: "states", Type: dsl.MapOf(dsl.Symbolic), Doc: "Other first values for its states."},
		{Name: "inputs", Type: dsl.MapOf(dsl.Expression), Doc: "Inputs that are a number, or an expression of other variables in the data, instead of the variable of their name. A parameter that is named here is read from the data."},
		outputsSetting, componentsSetting,
	}, b.variables...)}
}

// expand gives the settings of the system that a block stands for.
func (b builtIn) expand(given *dsl.Settings) (*dsl.Settings, error) {
	var variables []string
	for _, variable := range b.variables {
		if list, ok := given.Value(variable.Name).([]any); ok && len(list) == 0 {
			return nil, dsl.Errorf(variable.Name, "%s is empty", variable.Name)
		} else if given.Has(variable.Name) {
			value, _ := json.Marshal(given.Value(variable.Name))
			variables = append(variables, variable.Name+"="+string(value))
		}
	}
	text, err := Source(b.name)
	if err != nil {
		return nil, err
	}
	system, err := dsl.ReadBlock(b.name+".hcl", text, b.Type.Schema(), variables)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, setting := range []string{"parameters", "states"} {
		own := system.Map(setting)
		for _, name := range given.Map(setting).Names() {
			inputs := system.Texts("inputs")
			if at := slices.Index(inputs, name); at >= 0 && setting == "parameters" {
				system.Set("inputs", dsl.Items(slices.Delete(inputs, at, at+1)))
				own.Set(name, given.Map(setting).Value(name))
			} else if own.Has(name) {
				own.Set(name, given.Map(setting).Value(name))
			} else {
				errs = append(errs, dsl.NoSuch(setting, b.name, setting[:len(setting)-1], name, own.Names()))
			}
		}
	}
	for _, setting := range []string{"outputs", "components"} {
		if given.Has(setting) {
			system.Set(setting, given.Value(setting))
		}
	}
	return system, errors.Join(append(errs, b.rewire(system, given.Map("inputs")))...)
}

// rewire turns inputs into terms, and the names that those use into inputs.
func (b builtIn) rewire(system, wired *dsl.Settings) error {
	own := system.Texts("inputs")
	inputs := slices.DeleteFunc(slices.Clone(own), wired.Has)
	var errs []error
	for _, name := range wired.Names() {
		formula := wired.Expr(name)
		if system.Map("parameters").Has(name) {
			system.Set("parameters", without(system.Map("parameters"), name))
		} else if !slices.Contains(own, name) {
			errs = append(errs, dsl.NoSuch("inputs", b.name, "input", name, own))
			continue
		}
		if formula == sym.Var(name) {
			inputs = append(inputs, name)
			continue
		} else if formula.Op() != sym.OpConst && system.Map("dims").Has(name) {
			errs = append(errs, &dsl.Error{Setting: "inputs", Name: name, Message: name + ` is read entry by entry, so only a number can replace it. Make the variable in a data "derive" block instead`})
		}
		if !system.Has("terms") {
			system.Set("terms", dsl.NewSettings())
		}
		system.Map("terms").Set(name, formula)
		for _, used := range sym.Names(formula) {
			if wired.Has(used) {
				errs = append(errs, &dsl.Error{Setting: "inputs", Name: used, Message: used + ` is itself replaced here. Change the variable in a data "derive" block instead`})
			} else if !slices.Contains(inputs, used) {
				inputs = append(inputs, used)
			}
		}
		if formula.Op() == sym.OpVar && system.Map("units").Has(name) { // a mere renaming still converts units
			system.Map("units").Set(formula.Name(), system.Map("units").Value(name))
		}
	}
	system.Set("inputs", dsl.Items(inputs))
	return errors.Join(errs...)
}

// Describe implements plugins.Type.
func (b builtIn) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	system, err := b.expand(request.Settings)
	if err != nil {
		return nil, err
	}
	request.Settings = system
	return b.Type.Describe(request)
}

// New implements plugins.ModelType.
func (b builtIn) New(ctx context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	system, err := b.expand(settings)
	if err != nil {
		return nil, err
	}
	return b.Type.New(ctx, system, host)
}
