package discover

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"gonum.org/v1/gonum/floats"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/system"
)

// sum writes an equation's right side.
func (p *problem) sum(e *equation) string {
	var text strings.Builder
	for at, j := range e.terms {
		term := p.library[j]
		fmt.Fprintf(&text, " %s %.7g", map[bool]string{false: "+", true: "-"}[e.coefficients[at] < 0], math.Abs(e.coefficients[at]))
		if op := term.inner.Op(); term.orders == [4]int{} && (op == sym.OpAdd || op == sym.OpSub || op >= sym.OpLess) {
			text.WriteString(" * (" + term.name + ")")
		} else if term.name != "1" {
			text.WriteString(" * " + term.name)
		}
	}
	if rest, negative := strings.CutPrefix(text.String(), " - "); negative {
		return "-" + rest
	}
	return cmp.Or(strings.TrimPrefix(text.String(), " + "), "0")
}

func quoted(names []string) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = strconv.Quote(name)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func object(names []string, value func(i int) string) string {
	text := "{\n"
	for i, name := range names {
		text += name + " = " + value(i) + "\n"
	}
	return text + "}"
}

// unitsSetting gives each of some names the units of a variable, where that has any.
func (p *problem) unitsSetting(names, variables []string) string {
	var known, units []string
	for i, name := range names {
		if v := p.data.Variable(variables[i]); v.IsDate() {
			known, units = append(known, name), append(units, "d")
		} else if v.Units != "" {
			known, units = append(known, name), append(units, v.Units)
		}
	}
	if known == nil {
		return ""
	}
	return "units = " + object(known, func(i int) string { return strconv.Quote(units[i]) }) + "\n"
}

func prefixed(prefix string, names []string) (all []string) {
	for _, name := range names {
		all = append(all, prefix+name)
	}
	return all
}

// systemBlock starts from the first values of the one trajectory. Where there are several, these are inputs.
func (p *problem) systemBlock(rates []string, first *record) string {
	inputs, states := p.inputs, func(i int) string { return fmt.Sprint(first.values[i][0]) }
	if len(p.lanes.Dims) > 0 {
		inputs, states = slices.Concat(inputs, prefixed("initial_", p.targets)), func(i int) string { return "initial_" + p.targets[i] }
	}
	text := "model \"system\" \"discovered\" {\n"
	if inputs != nil {
		text += "inputs = " + quoted(inputs) + "\n"
	}
	if len(first.axes[0].at) > 0 {
		text += fmt.Sprintf("start = %v\n", first.axes[0].at[0])
	}
	text += "states = " + object(p.targets, states) + "\nrates = " + object(p.targets, func(i int) string { return rates[i] }) + "\n"
	return string(hclwrite.Format([]byte(text + p.unitsSetting(p.variables(), p.variables()) + "}\n")))
}

func readSystem(block string) (*dsl.Settings, error) {
	settings, err := dsl.ReadBlock("discovered", []byte(block), system.Type{}.Schema(), nil)
	if err != nil {
		return nil, dsl.Errorf("data", "the equations cannot be written as a system; if a variable's name is the cause, rename it: %v", err)
	}
	return settings, nil
}

// signature is that of a system with the same names.
func (p *problem) signature() (*plugins.Signature, error) {
	blank := &record{axes: []*axis{{}}, values: slices.Repeat([][]float64{{0}}, len(p.targets))}
	settings, err := readSystem(p.systemBlock(p.targets, blank))
	if err != nil {
		return nil, err
	}
	description, err := system.Type{}.Describe(plugins.DescribeRequest{Settings: settings})
	if err != nil {
		return nil, dsl.Errorf("data", "%v", err)
	}
	return description.Model, nil
}

// saveSystem makes the model from the printed text, so that the two cannot differ.
func saveSystem(ctx context.Context, block string, host plugins.Host) (*plugins.SavedModel, error) {
	settings, err := readSystem(block)
	if err != nil {
		return nil, err
	}
	model, err := system.Type{}.New(ctx, settings, host)
	if err != nil {
		return nil, err
	}
	return model.Save(ctx)
}

// firstStates is the header of the first values of each trajectory.
func (p *problem) firstStates() *plugins.Dataset {
	states := plugins.NewDataset()
	for _, target := range p.targets {
		states.Set(&plugins.Variable{Name: "initial_" + target, Dims: p.lanes.Dims, Shape: p.lanes.Shape, Units: p.data.Variable(target).Units})
	}
	states.Variables = append(states.Variables, p.data.Coordinates(p.lanes.Dims)...)
	return states
}

// withFirstStates has gaps for a trajectory that begins later than the first.
func (p *problem) withFirstStates(records []*record) *plugins.Dataset {
	states := p.firstStates()
	for i, v := range states.Variables[:len(p.targets)] {
		v.Values = slices.Repeat([]float64{math.NaN()}, len(records))
		for lane, r := range records {
			if at, first := r.axes[0].at, records[0].axes[0].at; len(at) > 0 && len(first) > 0 && at[0] == first[0] {
				v.Values[lane] = r.values[i][0]
			}
		}
	}
	return states
}

// source is how the spec refers to a variable of the data.
func (p *problem) source(host plugins.Host, name string) string {
	refs := p.settings.Refs("data")
	ref := refs[slices.IndexFunc(refs, func(ref dsl.Ref) bool {
		data, _ := host.Dataset(ref) // it has been loaded before
		return data.Variable(name) != nil
	})]
	return withinModule.ReplaceAllString(ref.Address, "") + "." + name
}

var withinModule = regexp.MustCompile(`^(module\.[^.\[]+(\[[^\]]*\])?\.)+`)

// extent is the range of a dimension of space. One that wraps around is a step longer, unless the data holds both its ends.
func (p *problem) extent(dim string) string {
	at, first := p.data.Variable(dim).Values, p.data.Variable(p.targets[0])
	low, high := slices.Min(at), slices.Max(at)
	if slices.Contains(p.settings.Texts("periodic"), dim) {
		start, second, end := first.Take(dim, []int{0}).Values, first.Take(dim, []int{1}).Values, first.Take(dim, []int{len(at) - 1}).Values
		if !(floats.Distance(start, end, 2) < 0.01*floats.Distance(start, second, 2)) {
			high += (high - low) / float64(len(at)-1)
		}
	}
	return fmt.Sprintf("[%.12g, %.12g]", low, high)
}

// pdeBlock takes its initial and boundary conditions from the data.
func (p *problem) pdeBlock(host plugins.Host, rates []string, equations []*equation) string {
	first, last := p.time.Label(0), p.time.Label(p.time.Size()-1)
	if p.time.IsDate() {
		first, last = strconv.Quote(first), strconv.Quote(last)
	}
	text := fmt.Sprintf("domain \"discovered\" {\nspace = %s\ntime = [%s, %s]\n", object(p.space, func(j int) string { return p.extent(p.space[j]) }), first, last)
	periodic := p.settings.Texts("periodic")
	if periodic != nil {
		text += "periodic = " + quoted(periodic) + "\n"
	}
	text += p.unitsSetting(p.axes(), append([]string{p.time.Name}, p.space...)) + "}\n\npde \"discovered\" {\ndomain = domain.discovered\nfields = " + quoted(p.targets) + "\n"
	parameters := slices.Concat(prefixed("observed_", p.targets), p.inputs)
	text += "parameters = " + object(parameters, func(i int) string { return p.source(host, p.variables()[i]) }) + "\n" + p.unitsSetting(parameters, p.variables())
	if held := p.settings.Map("interpolate"); held != nil {
		text += "interpolate = " + object(held.Names(), func(i int) string { return strconv.Quote(held.Text(held.Names()[i])) }) + "\n"
	}
	var initial []string
	text += "equations = [\n"
	for i, target := range p.targets {
		text, initial = text+fmt.Sprintf("d(%s, t) == %s,\n", target, rates[i]), append(initial, target+" == "+parameters[i])
	}
	text += "]\ninitial = [" + strings.Join(initial, ", ") + "]\n"
	for _, dim := range p.space {
		for side, suffix := range []string{"_min", "_max"} {
			if conditions := p.conditions(equations, dim, side); conditions != nil && !slices.Contains(periodic, dim) {
				text += fmt.Sprintf("\nboundary {\non = %q\nconditions = [%s]\n}\n", dim+suffix, strings.Join(conditions, ", "))
			}
		}
	}
	return string(hclwrite.Format([]byte(text + "}\n")))
}

// conditions match each field, and as many of its derivatives as its order needs, to the data at one end of a dimension.
func (p *problem) conditions(equations []*equation, dim string, side int) (conditions []string) {
	orders := map[string]int{}
	for _, e := range equations {
		for _, j := range e.terms {
			outer := p.library[j].orders[slices.Index(p.axes(), dim)]
			for _, leaf := range sym.Leaves(p.library[j].inner) {
				base, along := sym.Jet(leaf)
				orders[base.Name()] = max(orders[base.Name()], outer+sym.OrderAlong(along, dim))
			}
		}
	}
	for _, target := range p.targets {
		for k := range max(min(orders[target], 1), (orders[target]+side)/2) {
			conditions = append(conditions, sym.Equal(sym.D(sym.Var(target), slices.Repeat([]string{dim}, k)...), sym.D(sym.Var("observed_"+target), slices.Repeat([]string{dim}, k)...)).String())
		}
	}
	return conditions
}
