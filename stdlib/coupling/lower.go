package coupling

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
)

const gateName, gateWidth = "%gate", 16

// The bounds of the gate's logits. A learning part that was switched off altogether would stop learning, and be free to do anything.
const learningReach, frozenReach = 2.0, 20.0

// lowering turns a block into a wiring, and collects its mistakes.
type lowering struct {
	*wiring
	form string
	errs []error
}

func (l *lowering) refuse(p *part, format string, args ...any) {
	l.errs = append(l.errs, &dsl.Error{Setting: "part", Name: p.Name, Message: fmt.Sprintf("part %q ", p.Name) + fmt.Sprintf(format, args...)})
}

// allow refuses names that are not among the valid ones.
func (l *lowering) allow(p *part, what string, names, valid []string) {
	for _, name := range names {
		if !slices.Contains(valid, name) {
			l.refuse(p, "has no %s %q. %s", what, name, dsl.Suggest(name, valid))
		}
	}
}

func exprsOf(settings *dsl.Settings) (table map[string]sym.Expr) {
	for _, name := range settings.Names() {
		if table == nil {
			table = map[string]sym.Expr{}
		}
		if table[name] = settings.Expr(name); !table[name].Valid() {
			table[name] = sym.Const(settings.Number(name))
		}
	}
	return table
}

func (t Type) lower(settings *dsl.Settings, signatureOf func(i int, ref dsl.Ref) *plugins.Signature) (*wiring, error) {
	l, blocks := &lowering{wiring: &wiring{Units: map[string]string{}}, form: t.form}, settings.Blocks("part")
	if len(blocks) == 0 {
		return nil, dsl.Errorf("part", `a coupling needs parts: write part "NAME" { model = ... }`)
	}
	for i, block := range blocks {
		l.addPart(block, signatureOf(i, block.Ref("model")))
	}
	for i, block := range blocks {
		l.setParameters(l.Parts[i], block)
	}
	if l.errs != nil {
		return nil, errors.Join(l.errs...)
	}
	switch last := l.Parts[len(blocks)-1]; {
	case t.form == parallel:
		l.join(settings.Text("combine"))
	case settings.Has("outputs"):
		for _, name := range settings.Map("outputs").Names() {
			l.addOutput(name, settings.Map("outputs").Expr(name))
		}
	default:
		for _, port := range last.declared.Outputs {
			l.addOutput(port.Name, sym.Var(last.qualify(port.Name)))
		}
	}
	if l.Outputs == nil && l.errs == nil {
		l.errs = append(l.errs, dsl.Errorf("part", "the coupling has no outputs. Give its models outputs = [...], with some in common if they run side by side"))
	}
	if l.checkNames(); l.errs == nil {
		l.checkFlow()
	}
	return l.wiring, errors.Join(l.errs...)
}

func (l *lowering) addPart(block *dsl.Settings, model *plugins.Signature) {
	p := &part{Name: block.Text("name"), Position: len(l.Parts), Inputs: map[string]sym.Expr{}, Dynamic: block.Texts("dynamic"), Replace: exprsOf(block.Map("replace")),
		Frozen: model.Ready && !block.Bool("trainable"), declared: model}
	for _, port := range model.Inputs {
		p.Inputs[port.Name] = sym.Var(port.Name)
	}
	for name, e := range exprsOf(block.Map("inputs")) {
		p.Inputs[name] = e
	}
	if len(model.Inputs) > 0 {
		l.allow(p, "input", block.Map("inputs").Names(), plugins.PortNames(model.Inputs))
	}
	l.allow(p, "flux", sortedKeys(p.Replace), model.Fluxes)
	switch {
	case l.part(p.Name) != nil:
		l.refuse(p, "is declared twice")
	case model.Fields != nil:
		l.refuse(p, "gives whole fields on a grid of its own, so it cannot be coupled. Predict with it, and use the result as data")
	case model.Context > 0:
		l.refuse(p, "needs a context, so it cannot be coupled. Predict with it, and use the result as data")
	case (model.Head != "" || model.HeldOut) && !p.Frozen:
		l.refuse(p, "gives a distribution, which a coupling cannot fit. Fit it first, or wrap the fitted coupling in model \"conformal\"")
	case len(p.Inputs) == 0 && !model.Stateful:
		l.refuse(p, "reads nothing. Give its model inputs = [...]")
	case model.Ready && !p.Frozen && model.Batch != nil:
		l.refuse(p, "was fitted for each %s, so it cannot be trained further. Let a network set its parameters instead", model.Batch[0].Name)
	}
	l.Parts = append(l.Parts, p)
}

func (l *lowering) setParameters(p *part, block *dsl.Settings) {
	p.Set = exprsOf(block.Map("parameters"))
	if e := block.Expr("parameters"); e.Valid() && e.Op() == sym.OpVar && l.part(e.Name()) != nil {
		setter := l.part(e.Name())
		names := plugins.PortNames(setter.declared.Outputs)
		if len(names) == 0 {
			names = plugins.BoundNames(p.declared.Bounds)
		}
		if setter.Emits != nil {
			l.refuse(setter, "sets the parameters of two parts. Use one network for each")
		}
		if p.Set, p.Logits = map[string]sym.Expr{}, !setter.declared.Ready; p.Logits {
			setter.Emits, setter.Components = names, p.declared.Components
		}
		for _, name := range names {
			p.Set[name] = sym.Var(setter.qualify(name))
		}
	} else if block.Has("parameters") && p.Set == nil {
		l.refuse(p, "needs as its parameters the name of another part, or an expression for each: { NAME = ... }")
	}
	if p.Set != nil && (p.declared.Components == 0 || len(p.declared.Bounds) == 0) {
		l.refuse(p, "is not a system of stores and fluxes with unknown parameters, so another part cannot set them")
		return
	}
	l.allow(p, "parameter", sortedKeys(p.Set), plugins.BoundNames(p.declared.Bounds))
	l.allow(p, "parameter set by another part called", p.Dynamic, sortedKeys(p.Set))
}

// addOutput aims the part whose output it simply is at the target.
func (l *lowering) addOutput(name string, e sym.Expr) {
	o := output{plugins.Port{Name: name}, e}
	if e.Op() == sym.OpVar {
		if p, own := l.source(e.Name()); p != nil {
			p.aim(own, sym.Var(target(name)))
		}
		o.Units = l.unitsOf(e.Name())
	}
	l.Outputs = append(l.Outputs, o)
}

func (p *part) aim(output string, at sym.Expr) {
	if p.Aims == nil {
		p.Aims = map[string]sym.Expr{}
	}
	p.Aims[output] = at
}

// join combines the outputs that all the parts have.
func (l *lowering) join(combine string) {
	parts := l.Parts
	shared := slices.DeleteFunc(slices.Clone(parts[0].declared.Outputs), func(port plugins.Port) bool {
		return slices.ContainsFunc(parts, func(p *part) bool { return !slices.Contains(plugins.PortNames(p.declared.Outputs), port.Name) })
	})
	weights := slices.Repeat([]sym.Expr{sym.One}, len(parts))
	if combine == "mean" {
		weights = slices.Repeat([]sym.Expr{sym.Const(1 / float64(len(parts)))}, len(parts))
	} else if combine == "gate" {
		weights = l.addGate(shared)
	}
	for _, port := range shared {
		for _, p := range parts {
			port.Units = cmp.Or(port.Units, l.unitsOf(p.qualify(port.Name)))
		}
		// What the fixed parts leave of the target is shared among the others.
		total, left, share := sym.Zero, sym.Var(target(port.Name)), sym.Zero
		for i, p := range parts {
			term, err := l.in(port.Units, sym.Var(p.qualify(port.Name)))
			if total = sym.Add(total, sym.Mul(weights[i], term)); err != nil {
				l.refuse(p, "cannot be joined with the others: %v", err)
			} else if l.isFront(p) {
				left = sym.Sub(left, sym.Mul(weights[i], term))
			} else {
				share = sym.Add(share, weights[i])
			}
		}
		for _, p := range parts {
			if combine == "gate" {
				p.aim(port.Name, sym.Var(target(port.Name)))
			} else if !l.isFront(p) {
				p.aim(port.Name, sym.Div(left, share))
			}
		}
		l.Outputs = append(l.Outputs, output{port, total})
	}
}

// addGate adds the network that weighs the parts, and gives their weights, which add up to one.
func (l *lowering) addGate(shared []plugins.Port) (weights []sym.Expr) {
	gate := &part{Name: gateName, Position: len(l.Parts), Inputs: map[string]sym.Expr{}, declared: &plugins.Signature{Derivatives: plugins.AllDerivatives, Hidden: []int{gateWidth}}}
	total, reach := sym.Zero, frozenReach
	if slices.ContainsFunc(l.Parts, func(p *part) bool { return !p.Frozen }) {
		reach = learningReach
	}
	for _, p := range l.Parts {
		names := p.reads()
		for _, port := range shared {
			names = append(names, p.qualify(port.Name))
		}
		for _, name := range names {
			gate.Inputs[name] = sym.Var(name)
		}
		gate.declared.Outputs = append(gate.declared.Outputs, plugins.Port{Name: p.Name})
		weights = append(weights, sym.Exp(sym.Scale(reach, sym.Tanh(sym.Scale(1/reach, sym.Var(gate.qualify(p.Name)))))))
		total = sym.Add(total, weights[len(weights)-1])
	}
	for i := range weights {
		weights[i] = sym.Div(weights[i], total)
	}
	gate.declared.Inputs, l.Parts = plugins.Ports(sortedKeys(gate.Inputs)...), append(slices.Clip(l.Parts), gate)
	return weights
}

// checkNames refuses references to values that a part does not have.
func (l *lowering) checkNames() {
	names := l.resultNames()
	for _, p := range l.Parts {
		names = append(names, p.reads()...)
		if _, err := l.feeds(p); err != nil {
			l.errs = append(l.errs, dsl.Errorf("part", "%v", err))
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if p, own := l.source(name); p != nil {
			_, outputs := p.ports()
			l.allow(p, "output", []string{own}, append(plugins.PortNames(outputs), sortedKeys(p.Set)...))
		} else if p = l.part(name); p != nil {
			l.refuse(p, "is not a value. Say which of its outputs, as in %s.q", p.Name)
		}
	}
}

// checkFlow refuses circles and parts that nothing uses, and puts each part after those that feed its inputs and parameters.
func (l *lowering) checkFlow() {
	used := l.upstream(l.resultNames(), func(*part) bool { return false })
	var ordered, open []*part
	var visit func(p *part)
	visit = func(p *part) {
		if slices.Contains(open, p) {
			var circle []string
			for _, each := range append(open[slices.Index(open, p):], p) {
				circle = append(circle, each.Name)
			}
			l.refuse(p, "feeds itself: %s. Only replace can close a loop", strings.Join(circle, " <- "))
		} else if !slices.Contains(ordered, p) {
			open = append(open, p)
			for _, name := range namesIn(p.Inputs, p.Set) {
				if source, _ := l.source(name); source != nil {
					visit(source)
				}
			}
			open, ordered = open[:len(open)-1], append(ordered, p)
		}
	}
	for _, p := range l.Parts {
		if visit(p); !slices.Contains(used, p) {
			l.refuse(p, "has no effect on the outputs. Wire it to another part, as in inputs = { NAME = %s.OUTPUT }", p.Name)
		}
	}
	if l.form != general && l.errs == nil && !slices.Equal(ordered, l.Parts) {
		l.errs = append(l.errs, dsl.Errorf("part", "a part reads one that comes after it. Change their order, or use a complex coupling"))
	}
	l.Parts = ordered
}
