package system

import (
	"context"
	"errors"
	"slices"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// learned is a type of model whose rates all come from networks. It stands for a system whose states start from the data.
type learned struct {
	Type
	name, doc, integrator string
	// lists are the settings that name the states, in lists of one length, and most is the limit on that length.
	lists []dsl.Attribute
	most  int
	own   []dsl.Attribute
	write func(*draft)
}

const energyName = "energy"

// Schema implements plugins.Type.
func (l learned) Schema() *dsl.Schema {
	attributes := slices.Concat(l.lists, l.own, []dsl.Attribute{
		{Name: "inputs", Type: dsl.ListOf(dsl.String), Doc: "Other variables on which the rates depend: forcing, or a number for each run."},
		{Name: "outputs", Type: dsl.ListOf(dsl.String), Doc: "What it gives. By default the states."},
		{Name: "hidden", Type: dsl.ListOf(dsl.Integer), Default: []any{24.0, 24.0}, Min: new(1.0), Max: new(1024.0), Doc: "The width of each hidden layer of its networks."},
		{Name: "activation", Type: dsl.String, Default: "tanh", Choices: []string{"gelu", "silu", "softplus", "tanh"}, Doc: "The function after each hidden layer."},
	})
	for _, attribute := range l.Type.Schema().Attributes {
		switch attribute.Name {
		case "integrator":
			attribute.Default, attribute.Doc = l.integrator, "As in a `system`."
		case "max_step":
			attribute.Doc = "The longest step of `rk4` or `symplectic`. By default about the spacing of the training data."
		case "tolerance", "attempts":
			attribute.Doc = "As in a `system`."
		default:
			continue
		}
		attributes = append(attributes, attribute)
	}
	return &dsl.Schema{Kind: "model", Type: l.name, Doc: l.doc + " Each run starts from the data's first values of the states.", Attributes: attributes}
}

// draft is the settings of a system as they are written.
type draft struct {
	given, system  *dsl.Settings
	states, inputs []string
}

// network adds a network, and gives its outputs.
func (d *draft) network(name string, outputs int, reads ...[]string) []sym.Expr {
	network := networkOf("%"+name, slices.Concat(reads...), outputs, d.given.Ints("hidden"), true)
	d.system.Map(networksSetting).Set("%"+name, network)
	return sym.Vars(network.Texts("gives")...)
}

func (d *draft) setRate(state string, rate sym.Expr) { d.system.Map("rates").Set(state, rate) }

func (d *draft) setEnergy(energy sym.Expr) {
	d.system.Set("terms", dsl.NewSettings(energyName, energy))
}

// pace is how fast the states move on the whole.
func (d *draft) pace() sym.Expr {
	total := sym.Zero
	for _, state := range d.states {
		total = sym.Add(total, paceOf(state))
	}
	return sym.Scale(1/float64(len(d.states)), total)
}

// expand gives the settings of the system that a block stands for.
func (l learned) expand(given *dsl.Settings) (*dsl.Settings, error) {
	d := &draft{given: given, inputs: given.Texts("inputs"), system: dsl.NewSettings(unscaledSetting, true)}
	for _, list := range l.lists {
		names := given.Texts(list.Name)
		if d.states = append(d.states, names...); len(names) == 0 || len(names) > l.most {
			return nil, dsl.Errorf(list.Name, "name from 1 to %d %s", l.most, list.Name)
		} else if first := l.lists[0].Name; len(names) != len(given.Texts(first)) {
			return nil, dsl.Errorf(list.Name, "there must be as many %s as %s", list.Name, first)
		}
	}
	all := slices.Concat(d.states, d.inputs)
	for i, name := range all {
		if slices.Index(all, name) < i {
			return nil, dsl.Errorf("", "%s is named twice among the states and inputs", name)
		}
	}
	for _, name := range []string{"parameters", "states", "rates", networksSetting} {
		d.system.Set(name, dsl.NewSettings())
	}
	d.system.Set("outputs", dsl.Items(d.states))
	for _, name := range []string{"inputs", "outputs", "integrator", "max_step", "tolerance", "attempts"} {
		if given.Has(name) {
			d.system.Set(name, given.Value(name))
		}
	}
	for _, name := range all {
		for _, scale := range []sym.Expr{meanOf(name), sizeOf(name), paceOf(name)} {
			d.system.Map("parameters").Set(scale.Name(), sym.One)
		}
	}
	for _, state := range d.states {
		d.system.Map("states").Set(state, sym.Var(state))
	}
	l.write(d)
	if !slices.Contains(given.Texts("outputs"), energyName) {
		d.system.Set("terms", dsl.NewSettings())
	}
	valid := slices.Concat(d.system.Map("states").Names(), d.system.Map("terms").Names())
	for _, name := range given.Texts("outputs") {
		if !slices.Contains(valid, name) {
			return nil, dsl.NoSuch("outputs", "the model", "state", name, valid)
		}
	}
	return d.system, nil
}

// Describe implements plugins.Type.
func (l learned) Describe(request plugins.DescribeRequest) (*plugins.Description, error) {
	system, err := l.expand(request.Settings)
	if err != nil {
		return nil, err
	}
	description, err := describe(system)
	_, sizeErr := nn.MLP{}.Describe(plugins.DescribeRequest{Settings: dsl.NewSettings("hidden", request.Settings.Value("hidden"))})
	return description, errors.Join(err, sizeErr)
}

// New implements plugins.ModelType.
func (l learned) New(_ context.Context, settings *dsl.Settings, host plugins.Host) (plugins.Model, error) {
	system, err := l.expand(settings)
	if err != nil {
		return nil, err
	}
	networks := map[string]*nn.Network{}
	for _, name := range system.Map(networksSetting).Names() {
		networks[name] = nn.Default(host)
		networks[name].Config = nn.Config{Inputs: plugins.Ports(system.Map(networksSetting).Map(name).Texts("inputs")...), Hidden: settings.Ints("hidden"), Activation: settings.Text("activation")}
	}
	return newModel(system, networks, host)
}
