package dsl

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/sym"
)

var (
	problemSchema = &Schema{Kind: "pde", Doc: "Equations on a domain, with their initial and boundary conditions.",
		Attributes: []Attribute{
			{Name: "domain", Type: DomainRef, Required: true, Doc: "Where the equations hold."},
			{Name: "fields", Type: ListOf(String), Required: true, Doc: "The names of the unknown functions."},
			{Name: "units", Type: MapOf(String), Doc: "The units of fields and parameters."},
			{Name: "interpolate", Type: MapOf(String), Choices: []string{"linear", "nearest", "preceding"},
				Doc: "How parameters that are data are read between their points; by default linearly. `preceding` holds a value over the interval that ends at its stamp."},
			{Name: "parameters", Type: MapOf(Symbolic), Doc: "Named numbers, vectors, expressions, variables of datasets, models and `unknown(low, high)`s."},
			{Name: "derived", Type: MapOf(Symbolic), Doc: "Named expressions of the fields. Equations may use them, and results include them."},
			{Name: "equations", Type: ListOf(Expression), Required: true, Doc: "One `left == right` for each field."},
			{Name: "initial", Type: ListOf(Expression), Doc: "What holds at the first time: one condition for each order in `t` of each field."},
		},
		Blocks: []Nested{boundarySchema},
	}
	boundarySchema = Nested{Name: "boundary", Doc: "Conditions on a part of the boundary. For each field, the first block that matches holds.", Attributes: []Attribute{
		{Name: "on", Type: Symbolic, Doc: "A predicate on boundary points, a face's name such as `\"x_min\"`, or a list of names. Without it the block takes what is left."},
		{Name: "at", Type: MapOf(Number), Doc: "One point to pin, instead of `on`."},
		{Name: "conditions", Type: Symbolic, Required: true, Doc: "A list of equations, each belonging to the first field that it names, or an object of them keyed by field."},
	}}
)

// lowering turns one pde block into a Problem.
type lowering struct {
	scope
	*Problem
	block *hclsyntax.Block
	// uses lists the names in each derived quantity and parameter, as written.
	uses map[string][]string
	// waiting is set if some value is unknown without being a mistake.
	waiting bool
}

func (s scope) problem(block *hclsyntax.Block, address string) cty.Value {
	mistakes := len(s.diags)
	complete := s.conforms(block, "A pde", problemSchema.Attributes, problemSchema.Blocks)
	header := NewSettings()
	for _, attribute := range problemSchema.Attributes[:4] {
		if value, ok := s.setting(block, attribute); ok && value != nil {
			header.Set(attribute.Name, value)
		} else if !ok {
			complete = false
		}
	}
	p := &Problem{Address: address, Domain: Get[*Domain](header, "domain"), Fields: header.Texts("fields")}
	l := &lowering{scope: s.symbolic(p.Domain), Problem: p, block: block, uses: map[string][]string{}, waiting: !complete}
	l.symbols.lenient, l.symbols.forms = p.Domain == nil, map[string]Form{}
	p.Forms = l.symbols.forms
	l.findVectors()
	p.Parameters, p.Derived = l.definitions("parameters"), l.definitions("derived")
	for _, equation := range l.equations(block.Body.Attributes["equations"]) {
		p.Equations = append(p.Equations, equation.Equation)
	}
	p.Initial = l.conditions(block.Body.Attributes["initial"])
	boundaries := slices.DeleteFunc(slices.Clone(block.Body.Blocks), func(b *hclsyntax.Block) bool { return b.Type != "boundary" })
	for _, inner := range boundaries {
		p.Boundaries = append(p.Boundaries, l.boundary(inner))
	}
	if p.Domain == nil || !header.Has("fields") {
		return cty.DynamicVal
	}
	var errs [2]error
	p.Units, errs[0] = textsByName(header, "units", "the pde", "field, parameter or coordinate", l.declared())
	p.Interpolate, errs[1] = textsByName(header, "interpolate", "the pde", "parameter", p.Parameters.Names())
	l.locate(errors.Join(errs[0], errs[1], l.checkNames(), p.checkDefinitions()))
	if len(s.diags) == mistakes && !l.waiting {
		l.checkPosed(boundaries)
	}
	if p.Flawed = len(s.diags) > mistakes; l.waiting && !p.Flawed {
		return cty.DynamicVal
	}
	return wrap(p)
}

func (l *lowering) locate(err error) {
	if err != nil {
		l.report((&Instance{Address: l.Address, block: l.block}).Locate(err))
	}
}

// findVectors learns which parameters and derived quantities are vectors. They
// may use each other, so it looks again until it finds no more.
func (l *lowering) findVectors() {
	vectors := map[string]int{}
	for found := -1; found < len(vectors); {
		found = len(vectors)
		trial := l.quiet().symbolic(l.Domain)
		trial.symbols.vectors, trial.symbols.forms = maps.Clone(vectors), map[string]Form{}
		for _, setting := range []string{"parameters", "derived"} {
			if attribute := l.block.Body.Attributes[setting]; attribute != nil {
				if object := trial.eval(attribute.Expr); isObject(object) {
					for name, value := range object.AsValueMap() {
						if isSequence(value) {
							vectors[name] = value.LengthInt()
						}
					}
				}
			}
		}
	}
	l.symbols.vectors = vectors
}

// definitions reads parameters or derived. A vector becomes one entry for each component.
func (l *lowering) definitions(setting string) *Settings {
	definitions, attribute := NewSettings(), l.block.Body.Attributes[setting]
	if attribute == nil {
		return definitions
	}
	object := l.eval(attribute.Expr)
	if !isObject(object) {
		if l.waiting = true; object.IsKnown() {
			l.fail(attribute.Expr.Range(), "Invalid setting", "%s must be an object such as { a = b }, not %s.", setting, describe(object))
		}
		l.uses = nil // its names cannot be told
		return definitions
	}
	define := func(name string, value cty.Value, at hcl.Range) {
		d := decoder{scope: l.scope, setting: name, at: at}
		r, isReference := unwrap[reference](value)
		_, isUnknown := unwrap[Unknown](value)
		kind := Expression
		if setting == "parameters" && (isUnknown || value.Type() == cty.Number || isReference && (r.variable != "" || r.handle.IsModel)) {
			kind = Any
		}
		definition := d.convert(value, kind)
		if d.incomplete {
			l.waiting, definition = true, sym.Zero
		}
		definitions.Set(name, definition)
		if f, ok := unwrap[formula](value); ok && l.uses != nil {
			l.uses[name] = f.names
		}
	}
	for key, value := range object.Elements() {
		name := key.AsString()
		at := placeOfName(attribute.Expr, name)
		l.locate(usableName(setting, name))
		if !isSequence(value) {
			define(name, value, at)
			continue
		}
		for i, component := range value.AsValueSlice() {
			define(Component(name, i), component, at)
		}
	}
	return definitions
}

type writtenEquation struct {
	Equation
	names []string
	at    hcl.Range
}

// equations reads a list of equations. Vector equations give one for each component.
func (l *lowering) equations(attribute *hclsyntax.Attribute) []writtenEquation {
	if attribute == nil {
		return nil
	}
	items := []hclsyntax.Expression{attribute.Expr}
	if tuple, ok := attribute.Expr.(*hclsyntax.TupleConsExpr); ok {
		items = tuple.Exprs
	}
	var all []writtenEquation
	for _, item := range items {
		all = append(all, l.flatten(l.eval(item), item.Range(), "")...)
	}
	return all
}

func (l *lowering) flatten(value cty.Value, at hcl.Range, key string) (all []writtenEquation) {
	f, _ := unwrap[formula](value)
	switch {
	case !value.IsKnown():
		l.waiting = true
	case isSequence(value) || isObject(value):
		for index, item := range value.Elements() {
			if isObject(value) {
				key = index.AsString()
			}
			all = append(all, l.flatten(item, at, key)...)
		}
	case f.expr.Valid() && f.expr.Op() == sym.OpEqual && f.expr.Arg(0).Op() != sym.OpEqual:
		if key != "" {
			if f.names = []string{key}; !slices.Contains(l.Fields, key) {
				l.fail(at, "Unknown field", "The pde has no field %q. %s", key, Suggest(key, l.Fields))
			}
		}
		all = append(all, writtenEquation{Equation{f.expr.Arg(0), f.expr.Arg(1)}, f.names, at})
	case f.expr.Valid() && f.expr.Op() == sym.OpWhere:
		l.fail(at, "Not an equation", "The == binds more tightly than ? :, && and ||. Add parentheses: u == (x < 1 ? 1 : 0).")
	case value.Type() == cty.String:
		l.fail(at, "Not an equation", "Write the equation without quotes.")
	case key != "":
		l.fail(at, "Not an equation", "Write the whole equation, as in [%s == ...], not only %s.", key, describe(value))
	default:
		l.fail(at, "Not an equation", "Write left == right with a field in it, not %s.", describe(value))
	}
	return all
}

func (l *lowering) conditions(attribute *hclsyntax.Attribute) []Condition {
	var conditions []Condition
	for _, equation := range l.equations(attribute) {
		field := l.firstField(equation.names, map[string]bool{})
		if field == "" && l.uses != nil && l.Domain != nil && !slices.ContainsFunc(equation.names, l.isUndeclared) {
			l.fail(equation.at, "Condition without a field", "This names none of the fields %s.", Listing(l.Fields))
		}
		conditions = append(conditions, Condition{field, equation.Equation})
	}
	return conditions
}

func (l *lowering) firstField(names []string, seen map[string]bool) string {
	for _, name := range names {
		if slices.Contains(l.Fields, name) {
			return name
		}
		if !seen[name] {
			seen[name] = true
			if field := l.firstField(l.uses[name], seen); field != "" {
				return field
			}
		}
	}
	return ""
}

func (l *lowering) boundary(block *hclsyntax.Block) Boundary {
	l.conforms(block, "A boundary", boundarySchema.Attributes, nil)
	if len(block.Labels) > 0 {
		l.fail(block.DefRange(), "Wrong number of labels", "Write boundary { }, without a label.")
	}
	on, at := block.Body.Attributes["on"], block.Body.Attributes["at"]
	b := Boundary{On: sym.One, Rest: on == nil && at == nil, Conditions: l.conditions(block.Body.Attributes["conditions"])}
	switch {
	case l.Domain == nil:
	case on != nil && at != nil:
		l.fail(at.NameRange, "Both on and at", "A boundary block has on or at, not both.")
	case on != nil:
		b.On = l.predicate(l.eval(on.Expr), on.Expr)
	case at != nil:
		b.At = l.pin(block)
	}
	return b
}

func (l *lowering) predicate(value cty.Value, expr hclsyntax.Expression) sym.Expr {
	if isSequence(value) {
		either := sym.Zero
		for _, item := range value.AsValueSlice() {
			either = sym.Or(l.predicate(item, expr), either)
		}
		return either
	}
	if value.Type() == cty.String && !value.IsNull() {
		name, faces := value.AsString(), l.Domain.FaceNames()
		if !slices.Contains(faces, name) {
			l.fail(placeOfName(expr, name), "Unknown face", "%s has no face %q. %s", l.Domain.Address, name, Suggest(name, faces))
		}
		return OnFace(name)
	}
	d := decoder{scope: l.scope, setting: "on", at: expr.Range()}
	predicate, ok := d.convert(value, Expression).(sym.Expr)
	if !ok {
		l.waiting = true
		return sym.One
	}
	return predicate
}

func (l *lowering) pin(block *hclsyntax.Block) []float64 {
	value, ok := l.setting(block, boundarySchema.Attributes[1])
	given, _ := value.(*Settings)
	l.waiting = l.waiting || !ok
	point := []float64{}
	for _, axis := range l.Domain.Space {
		at := given.Number(axis.Name)
		if point = append(point, at); ok && (!given.Has(axis.Name) || len(given.Names()) != len(l.Domain.Space) || at < axis.Low || at > axis.High) {
			l.fail(block.Body.Attributes["at"].Expr.Range(), "Invalid point", "at needs a value for each coordinate of space and no other, with %s from %v to %v.", axis.Name, axis.Low, axis.High)
			break
		}
	}
	return point
}

// declared lists the names that equations may use.
func (l *lowering) declared() []string {
	return slices.Concat(l.Domain.Coordinates(), l.Fields, l.Parameters.Names(), l.Derived.Names(), sortedKeys(l.symbols.vectors))
}

func (l *lowering) isUndeclared(name string) bool { return !slices.Contains(l.declared(), name) }

func (l *lowering) checkNames() error {
	var errs []error
	seen := l.Domain.Coordinates()
	for _, group := range []struct {
		setting string
		names   []string
	}{{"fields", l.Fields}, {"parameters", l.Parameters.Names()}, {"derived", l.Derived.Names()}} {
		for _, name := range group.names {
			if slices.Contains(seen, name) || name == TimeAxis {
				errs = append(errs, &Error{group.setting, name, name + " already names a coordinate, time, a field or a parameter"})
			}
			seen = append(seen, name)
		}
	}
	for _, name := range l.Fields {
		errs = append(errs, usableName("fields", name))
	}
	for _, m := range l.symbols.mentions {
		if l.uses == nil || !l.isUndeclared(m.name) {
			continue
		}
		hint := Suggest(m.name, append(l.declared(), "pi"))
		switch {
		case m.name == TimeAxis:
			hint = "Give " + l.Domain.Address + " a time."
		case m.name == "e":
			hint = "For Euler's number write exp(1), and for its powers exp(x)."
		case l.subscripted(m.name) != "":
			hint = "For a derivative write " + l.subscripted(m.name) + "."
		case l.variables[m.name] != nil:
			hint = "Did you mean var." + m.name + "?"
		case l.locals[m.name] != nil:
			hint = "Did you mean local." + m.name + "?"
		}
		l.fail(m.at, "Unknown name", "%q is not a coordinate, field, parameter or derived quantity of %s. %s", m.name, l.Address, hint)
	}
	return errors.Join(errs...)
}

// subscripted spells a name such as u_xx as the derivative that it may stand for, or gives "".
func (l *lowering) subscripted(name string) string {
	field, subscript, _ := strings.Cut(name, "_")
	axes := strings.Split(subscript, "")
	if !slices.Contains(l.Fields, field) || subscript == "" || slices.ContainsFunc(axes, func(axis string) bool { return !slices.Contains(l.Domain.Coordinates(), axis) }) {
		return ""
	}
	return "d(" + field + ", " + strings.Join(axes, ", ") + ")"
}

func (p *Problem) attributes() cty.Value {
	parameters := map[string]cty.Value{}
	for _, name := range p.Parameters.Names() {
		if number, ok := p.Parameters.Value(name).(float64); ok {
			parameters[name] = cty.NumberFloatVal(number)
		}
	}
	return cty.ObjectVal(map[string]cty.Value{"domain": wrap(p.Domain), "fields": fromResult(Items(p.Fields)), "parameters": cty.ObjectVal(parameters)})
}
