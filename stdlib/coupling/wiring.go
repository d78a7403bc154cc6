package coupling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/sequence"
)

// wiring is what every form of coupling comes to. In its expressions, PART.NAME
// is a value of one of its parts, and any other name is an input.
type wiring struct {
	// Parts come after those that feed their inputs.
	Parts   []*part  `json:"parts"`
	Outputs []output `json:"outputs"`
	// Units are those that the inputs had when it was first fitted.
	Units map[string]string `json:"units"`
	// nested says that it is part of another, which needs the sensitivities to its inputs.
	nested bool
}

type output struct {
	plugins.Port
	Expr sym.Expr `json:"expr"`
}

type part struct {
	Name string `json:"name"`
	// Position counts the parts as they were written.
	Position int `json:"position"`
	// Inputs has an expression for every input of the model.
	Inputs map[string]sym.Expr `json:"inputs"`
	// Set gives parameters their values or, with Logits, the logits of their places within their bounds.
	Set     map[string]sym.Expr `json:"set,omitempty"`
	Logits  bool                `json:"logits,omitempty"`
	Dynamic []string            `json:"dynamic,omitempty"`
	Replace map[string]sym.Expr `json:"replace,omitempty"`
	// Emits names the logits that it gives another part, each for so many components.
	Emits      []string `json:"emits,omitempty"`
	Components int      `json:"components,omitempty"`
	Frozen     bool     `json:"frozen,omitempty"`
	// Aims say what some of its outputs should be, in terms of the targets and the frozen parts.
	Aims map[string]sym.Expr `json:"aims,omitempty"`

	// declared stands in for the model while there is only a plan.
	declared *plugins.Signature
	model    plugins.Model
	// feedRunner keeps the compiled graph that feeds a called part during a search.
	feedRunner *sequence.Runner
}

// target is the name that an aim has for the target of an output.
func target(output string) string { return "%" + output }

func (p *part) qualify(name string) string { return p.Name + "." + name }

func (p *part) blame(err error) error {
	if err != nil {
		return fmt.Errorf("part %q: %w", p.Name, err)
	}
	return nil
}

// own picks the variables whose names the part has qualified.
func (p *part) own(dataset *plugins.Dataset) *plugins.Dataset {
	return plugins.NewDataset(slices.DeleteFunc(slices.Clone(dataset.Variables), func(v *plugins.Variable) bool { return !strings.HasPrefix(v.Name, p.qualify("")) })...)
}

func (p *part) signature() *plugins.Signature {
	if p.model != nil {
		return p.model.Signature()
	}
	return p.declared
}

// ports are the model's inputs and outputs, which the wiring names for a model that does not.
func (p *part) ports() (inputs, outputs []plugins.Port) {
	if inputs, outputs = p.signature().Inputs, p.signature().Outputs; len(inputs) == 0 {
		inputs = plugins.Ports(sortedKeys(p.Inputs)...)
	}
	if len(outputs) == 0 {
		outputs = plugins.Ports(p.Emits...)
	}
	return inputs, outputs
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// namesIn lists the names that some expressions use, in a fixed order.
func namesIn(tables ...map[string]sym.Expr) (names []string) {
	for _, table := range tables {
		for _, key := range sortedKeys(table) {
			names = append(names, sym.Names(table[key])...)
		}
	}
	return names
}

func (p *part) reads() []string { return namesIn(p.Inputs, p.Set, p.Replace) }

func (w *wiring) part(name string) *part {
	if i := slices.IndexFunc(w.Parts, func(p *part) bool { return p.Name == name }); i >= 0 {
		return w.Parts[i]
	}
	return nil
}

// source splits a name into its part and that part's own name for it. An input has no part.
func (w *wiring) source(name string) (*part, string) {
	owner, own, _ := strings.Cut(name, ".")
	if p := w.part(owner); p != nil && own != "" {
		return p, own
	}
	return nil, name
}

// upstream lists the parts that some names depend on, in order, without looking past those that stop picks out.
func (w *wiring) upstream(names []string, stop func(*part) bool) []*part {
	reached := map[*part]bool{}
	for i := 0; i < len(names); i++ {
		if p, _ := w.source(names[i]); p != nil && !reached[p] && !stop(p) {
			reached[p], names = true, append(slices.Clip(names), p.reads()...)
		}
	}
	return slices.DeleteFunc(slices.Clone(w.Parts), func(p *part) bool { return !reached[p] })
}

// inLoop reports whether a part runs inside another's time loop, as that one itself does if it has fluxes replaced.
func (w *wiring) inLoop(inner, outer *part) bool {
	return outer.Replace != nil && (inner == outer || slices.Contains(w.upstream(namesIn(outer.Replace), func(p *part) bool { return p == outer }), inner))
}

// isFront reports whether a part's values are the same however the coupling is trained.
func (w *wiring) isFront(p *part) bool {
	fixed := func(p *part) bool { return p.Frozen && p.Set == nil && p.Replace == nil }
	return fixed(p) && !slices.ContainsFunc(w.upstream(p.reads(), func(*part) bool { return false }), func(p *part) bool { return !fixed(p) })
}

// view is the wiring of some expressions alone. What they need from the parts that it leaves out becomes input.
func (w *wiring) view(outputs []output, leaveOut func(*part) bool) *wiring {
	view := &wiring{Outputs: outputs, Units: w.Units}
	view.Parts = w.upstream(view.resultNames(), leaveOut)
	return view
}

func (w *wiring) resultNames() (names []string) {
	for _, o := range w.Outputs {
		names = append(names, sym.Names(o.Expr)...)
	}
	return names
}

// unitsOf gives the units of a name: a part's own, or for an input those of the first model that reads it as it is.
func (w *wiring) unitsOf(name string) string {
	if p, own := w.source(name); p != nil {
		_, outputs := p.ports()
		return unitsAmong(outputs, own)
	}
	units := w.Units[name]
	for _, p := range w.Parts {
		for _, port := range p.signature().Inputs {
			if p.Inputs[port.Name] == sym.Var(name) {
				units = cmp.Or(units, port.Units)
			}
		}
	}
	return units
}

func unitsAmong(ports []plugins.Port, name string) string {
	if i := slices.Index(plugins.PortNames(ports), name); i >= 0 {
		return ports[i].Units
	}
	return ""
}

// in converts an expression that is simply a name. Any other is taken to be in the wanted units already.
func (w *wiring) in(units string, e sym.Expr) (sym.Expr, error) {
	if e.Op() != sym.OpVar {
		return e, nil
	}
	line, err := (&plugins.Variable{Name: e.Name(), Units: w.unitsOf(e.Name()), Values: []float64{0, 1}}).In(units)
	if err != nil {
		return e, err
	}
	return sym.Add(sym.Const(line.Values[0]), sym.Scale(line.Values[1]-line.Values[0], e)), nil
}

// feeds are what a part's inputs are given, in its own order and units.
func (w *wiring) feeds(p *part) (feeds []output, err error) {
	inputs, _ := p.ports()
	for _, port := range inputs {
		e := p.Inputs[port.Name]
		if port.Units == "" && e.Op() == sym.OpVar {
			port.Units = w.unitsOf(e.Name())
		}
		if e, err = w.in(port.Units, e); err != nil {
			return nil, p.blame(err)
		}
		feeds = append(feeds, output{port, e})
	}
	return feeds, nil
}

func (w *wiring) signature() *plugins.Signature {
	s := &plugins.Signature{Ready: true, Derivatives: plugins.FirstDerivatives}
	var names []string
	var trained []*part
	for _, p := range w.Parts {
		own := p.signature()
		names = append(names, p.reads()...)
		allSet := p.Set != nil && len(p.Set) == len(own.Bounds)
		s.Ready, s.Stateful = s.Ready && (own.Ready || allSet), s.Stateful || own.Stateful
		for _, member := range own.Batch {
			if !slices.ContainsFunc(s.Batch, func(v *plugins.Variable) bool { return v.Name == member.Name }) {
				s.Batch = append(s.Batch, member)
			}
		}
		if own.Derivatives == plugins.NoDerivatives && !w.isFront(p) {
			s.Derivatives = plugins.NoDerivatives
		}
		if p.Frozen {
			continue
		}
		trained, s.Hidden, s.Dropout = append(trained, p), append(s.Hidden, own.Hidden...), s.Dropout || own.Dropout
		for _, bound := range own.Bounds {
			if !p.Set[bound.Name].Valid() {
				bound.Name = p.qualify(bound.Name)
				s.Bounds = append(s.Bounds, bound)
			}
		}
	}
	for _, name := range append(names, w.resultNames()...) {
		if p, _ := w.source(name); p == nil && !slices.Contains(plugins.PortNames(s.Inputs), name) {
			s.Inputs = append(s.Inputs, plugins.Port{Name: name, Units: w.unitsOf(name)})
		}
	}
	for _, o := range w.Outputs {
		s.Outputs = append(s.Outputs, o.Port)
	}
	s.Fits = len(trained) == 1 && trained[0].signature().Fits && trained[0].Aims != nil
	return s
}
