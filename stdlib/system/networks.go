package system

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/graph"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/nn"
)

// networksSetting has, for each parameter that is a network, its `inputs`, the names that it `gives`, its `hidden`
// widths, whether it is `learned` with the system and, in a saved system, its `config`.
const networksSetting = "%networks"

// along joins the name of a network's output to those of the inputs along which it is differentiated.
const along = "'"

func networkOf(name string, inputs []string, outputs int, hidden []int, learned bool) *dsl.Settings {
	gives, widths := []any{name}, []any{}
	if outputs > 1 {
		gives = nil
		for i := range outputs {
			gives = append(gives, dsl.Component(name, i))
		}
	}
	for _, width := range hidden {
		widths = append(widths, float64(width))
	}
	return dsl.NewSettings("inputs", dsl.Items(inputs), "gives", gives, "hidden", widths, "learned", learned)
}

// withNetworks moves the parameters that are models to the networksSetting.
func withNetworks(settings *dsl.Settings, signatureOf func(name string, ref dsl.Ref) *plugins.Signature) (*dsl.Settings, error) {
	var errs []error
	networks, others, units := dsl.NewSettings(), dsl.NewSettings(), settings.Map("units")
	for _, name := range settings.Map("parameters").Names() {
		value := settings.Map("parameters").Value(name)
		var model *plugins.Signature
		if ref, ok := value.(dsl.Ref); ok && ref.Variable == "" {
			model = signatureOf(name, ref)
		}
		if model == nil {
			others.Set(name, value)
			continue
		}
		if model.Stateful || model.Derivatives == plugins.NoDerivatives || model.Layers == 0 || len(model.Inputs) == 0 || model.Ready && len(model.Outputs) == 0 ||
			model.Head != "" || model.Dropout || model.Context > 0 {
			errs = append(errs, notANetwork(name))
		}
		for _, port := range model.Inputs {
			if own := units.Text(port.Name); own != "" && port.Units != "" && own != port.Units {
				errs = append(errs, &dsl.Error{Setting: "parameters", Name: name, Message: name + " was fitted with " + port.Name + " in " + port.Units + ", and the system has it in " + own})
			}
		}
		networks.Set(name, networkOf(name, plugins.PortNames(model.Inputs), len(model.Outputs), model.Hidden, !model.Ready))
	}
	if settings = without(settings); networks.Names() != nil {
		settings.Set("parameters", others)
		settings.Set(networksSetting, networks)
	}
	return settings, errors.Join(errs...)
}

func notANetwork(name string) error {
	return &dsl.Error{Setting: "parameters", Name: name, Message: name + ` must be a model "mlp" that names its inputs, without a head or dropout. A coupling takes other models`}
}

// loadNetworks is withNetworks for a model that is about to run.
func loadNetworks(ctx context.Context, settings *dsl.Settings, host plugins.Host) (*dsl.Settings, map[string]*nn.Network, error) {
	var errs []error
	networks := map[string]*nn.Network{}
	settings, err := withNetworks(settings, func(name string, ref dsl.Ref) *plugins.Signature {
		model, err := host.Model(ctx, ref)
		if networks[name], _ = model.(*nn.Network); networks[name] == nil {
			errs = append(errs, err, notANetwork(name))
			return nil
		}
		return model.Signature()
	})
	return settings, networks, errors.Join(append(errs, err)...)
}

func (d *definition) networkNames() []string { return d.settings.Map(networksSetting).Names() }

func (d *definition) network(name string) *dsl.Settings {
	return d.settings.Map(networksSetting).Map(name)
}

// networkInputs lists what any network reads.
func (d *definition) networkInputs() (names []string) {
	for _, name := range d.networkNames() {
		names = append(names, d.network(name).Texts("inputs")...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// source names the network of which a variable is an output, or a derivative of one.
func (d *definition) source(variable string) string {
	output, _, _ := strings.Cut(variable, along)
	return d.sources[output]
}

func (d *definition) readNetworks() {
	for _, name := range d.networkNames() {
		for _, output := range d.network(name).Texts("gives") {
			d.declare("parameters", output)
			d.sources[output] = name
		}
	}
	if len(d.sources) > 0 && d.settings.Int("components") > 1 {
		d.fail("components", "", "a system with a network among its parameters has one component")
	}
}

// partial is the derivative of an inlined expression along a state or time. formula gives a network's input in the same terms.
func (d *definition) partial(e sym.Expr, name string, formula func(sym.Expr) sym.Expr) sym.Expr {
	return sym.Tangent(e, func(leaf sym.Expr) sym.Expr {
		if leaf.Name() == name {
			return sym.One
		}
		total := sym.Zero
		for _, input := range d.network(d.source(leaf.Name())).Texts("inputs") {
			parts := append(strings.Split(leaf.Name(), along), input)
			slices.Sort(parts[1:])
			total = sym.Add(total, sym.Mul(sym.Var(strings.Join(parts, along)), d.partial(formula(sym.Var(input)), name, formula)))
		}
		return total
	})
}

// pattern is a network written into the graph once, on stand-ins for its inputs. Each use of it is a copy.
type pattern struct {
	standIns []sym.Expr
	tensors  map[string]sym.Expr
}

// writeNetworks makes each network's pattern. Weights that are not among the parameters are the network's own.
func (w *wiring) writeNetworks(networks map[string]*nn.Network, parameters map[string]sym.Expr) error {
	for _, name := range w.networkNames() {
		own, _ := networks[name].Parameters(context.Background())
		switch {
		case w.rows > 1:
			return errors.New("a system with a network among its parameters has one component")
		case own == nil && w.measuring:
			continue
		case own == nil:
			return dsl.Errorf("model", "the network %s has not been fitted, and only train can fit it", name)
		}
		p, inputs, weights := &pattern{tensors: map[string]sym.Expr{}}, map[string]sym.Expr{}, map[string]sym.Expr{}
		for _, input := range w.network(name).Texts("inputs") {
			inputs[input] = w.g.Given(1)
			p.standIns = append(p.standIns, inputs[input])
		}
		for _, v := range own.Variables {
			if weights[v.Name] = parameters[name+"."+v.Name]; !weights[v.Name].Valid() {
				weights[v.Name] = w.g.Constant(plugins.TensorShape(v), v.Values)
			}
		}
		outputs, err := networks[name].Build(w.g, inputs, weights)
		if err != nil {
			return err
		}
		for i, output := range w.network(name).Texts("gives") {
			p.tensors[output] = outputs[i]
		}
		w.patterns[name] = p
	}
	return nil
}

// tensor is an output or a derivative of one. One reverse pass gives those along all the inputs.
func (p *pattern) tensor(g *graph.Graph, inputs []string, variable string) sym.Expr {
	if !p.tensors[variable].Valid() {
		lower := variable[:strings.LastIndex(variable, along)]
		for i, slope := range g.Gradient(p.tensor(g, inputs, lower), p.standIns...) {
			p.tensors[lower+along+inputs[i]] = slope
		}
	}
	return p.tensors[variable]
}

// call gives all that the prepared expressions use of a network, at the values of its inputs.
func (w *wiring) call(name string, value func(sym.Expr) sym.Expr) map[string]sym.Expr {
	used := slices.DeleteFunc(sym.Names(slices.Collect(maps.Values(w.safe))...), func(variable string) bool { return w.source(variable) != name })
	slices.Sort(used)
	p, inputs, tensors := w.patterns[name], w.network(name).Texts("inputs"), slices.Repeat([]sym.Expr{sym.Zero}, len(used))
	if p != nil {
		table := map[sym.Expr]sym.Expr{}
		for i, input := range inputs {
			table[p.standIns[i]] = value(sym.Var(input))
		}
		for i, variable := range used {
			tensors[i] = p.tensor(w.g, inputs, variable)
		}
		tensors, _ = w.g.Replace(table, tensors...)
	}
	called := map[string]sym.Expr{}
	for i, variable := range used {
		called[variable] = tensors[i]
	}
	return called
}
