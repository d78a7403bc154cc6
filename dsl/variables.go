package dsl

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Assignments are values for the root module's variables. Later ones win.
type Assignments []assignment

type assignment struct {
	name string
	at   hcl.Range
	expr hclsyntax.Expression // nil for a flag, whose text is read once the variable's type is known
	text string
}

// Assign reads files of variables (HCL, or JSON by its extension), then flags of the form name=value.
// Before them all come the sensitive variables that the environment sets.
func (s *Spec) Assign(files, flags []string) (Assignments, hcl.Diagnostics) {
	discreet := len(s.SensitiveVariables()) > 0
	all, diags := s.assignFlags(s.fromEnvironment(), discreet)
	for _, name := range files {
		more, problems := s.assignFile(name)
		if discreet && problems.HasErrors() && s.Files[name] != nil { // where its sensitive values lie is not known
			more, s.Files[name] = nil, &hcl.File{}
			for _, problem := range problems {
				problem.Summary, problem.Detail = "Invalid file of variables", withheld
			}
		}
		all, diags = append(all, more...), append(diags, problems...)
	}
	more, problems := s.assignFlags(flags, discreet)
	all = append(all, more...)
	s.mask(all)
	return all, append(diags, problems...)
}

func (s *Spec) assignFile(name string) (all Assignments, diags hcl.Diagnostics) {
	file, diags := ParseFile(name)
	if file != nil {
		s.Files[name] = file
	}
	if diags.HasErrors() {
		return nil, diags
	}
	attributes, problems := file.Body.JustAttributes()
	diags = append(diags, problems...)
	for _, key := range sortedKeys(attributes) {
		attribute := attributes[key]
		expr, native := attribute.Expr.(hclsyntax.Expression)
		if !native {
			value, problems := attribute.Expr.Value(nil)
			diags, expr = append(diags, problems...), literal(value, attribute.Expr.Range())
		}
		all = append(all, assignment{name: key, at: attribute.NameRange, expr: expr})
	}
	return all, diags
}

func (s *Spec) assignFlags(flags []string, discreet bool) (all Assignments, diags hcl.Diagnostics) {
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		at := hcl.Range{Filename: "--var " + name, Start: hcl.InitialPos, End: hcl.Pos{Line: 1, Column: len(text) + 1, Byte: len(text)}}
		s.Files[at.Filename] = &hcl.File{Bytes: []byte(text)}
		if !ok {
			diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Invalid --var", Detail: "Write --var " + pick(discreet, "NAME", flag) + "=VALUE."})
			continue
		}
		all = append(all, assignment{name: name, at: at, text: text})
	}
	return all, diags
}

func (m *module) assignVariables(assignments Assignments) {
	s, declared := m.scope(), m.named["variable"]
	given := map[string]assignment{}
	for _, a := range assignments {
		if given[a.name] = a; declared[a.name] == nil {
			s.fail(a.at, "Unknown variable", "The spec has no variable %q. %s", a.name, Suggest(a.name, sortedKeys(declared)))
		}
	}
	for name, declaration := range declared {
		a, assigned := given[name]
		if assigned && a.expr == nil {
			m.apart(func() {
				m.tainted, _ = declaresSensitive(declaration)
				a.expr = s.readFlag(a, declaration)
			})
		}
		if !m.declareVariable(declaration, &binding{expr: a.expr, scope: s}) && !m.AllowUnset {
			s.fail(declaration.DefRange(), "Missing variable", "var.%s has no default. Give it with --var %[1]s=VALUE%s or in a --var-file.",
				name, pick(m.variables[name].sensitive, ", in $THALWEG_VAR_"+name, ""))
		}
	}
	for _, name := range sortedKeys(declared) {
		m.apart(func() {
			if value := s.bound(m.variables[name], hcl.Range{}); m.variables[name].sensitive {
				m.spec.Secrets.variables[name] = value.GoString()
			}
		})
	}
}

// dateOrIdentifier matches text that would lose its meaning if it were read as arithmetic.
var dateOrIdentifier = regexp.MustCompile(`^\d{4}-\d\d|^0\d`)

// readFlag reads a flag's text as the variable's type, or else as its default's.
func (s scope) readFlag(flag assignment, declaration *hclsyntax.Block) hclsyntax.Expression {
	kind, attributes := cty.DynamicPseudoType, declaration.Body.Attributes
	if attribute := attributes["type"]; attribute != nil {
		kind, _, _ = typeexpr.TypeConstraintWithDefaults(attribute.Expr)
	} else if attribute := attributes["default"]; attribute != nil {
		kind = s.quiet().eval(attribute.Expr).Type()
	}
	if kind == cty.String || kind == cty.DynamicPseudoType && dateOrIdentifier.MatchString(flag.text) {
		return literal(cty.StringVal(flag.text), flag.at)
	}
	text := []byte(flag.text)
	tokens, _ := hclsyntax.LexExpression(text, flag.at.Filename, hcl.InitialPos)
	if traps := syntaxTraps(text, tokens); traps != nil && kind == cty.DynamicPseudoType && !strings.ContainsAny(flag.text, "[{") {
		return literal(cty.StringVal(flag.text), flag.at)
	} else if s.report(traps) {
		return literal(cty.DynamicVal, flag.at)
	}
	expr, diags := hclsyntax.ParseExpression(text, flag.at.Filename, hcl.InitialPos)
	value := cty.DynamicVal
	if !diags.HasErrors() {
		value = s.quiet().eval(expr)
	}
	switch {
	case kind == cty.DynamicPseudoType && !value.IsWhollyKnown():
		return literal(cty.StringVal(flag.text), flag.at)
	case value.IsWhollyKnown() && (!kind.IsPrimitiveType() && !value.Type().IsPrimitiveType() || kind == value.Type() || kind == cty.DynamicPseudoType):
		return expr
	}
	wanted := `a list or an object, written as in a spec: ["a", "b"] or { a = 1 }`
	if kind.IsPrimitiveType() {
		wanted = pick(kind == cty.Number, "a number", "true or false")
	}
	s.fail(flag.at, "Invalid variable", "var.%s cannot be %q: it takes %s.", flag.name, flag.text, wanted)
	return literal(cty.DynamicVal, flag.at)
}

// declareVariable binds a variable to the value given or else its default, and reports whether it has either.
func (m *module) declareVariable(declaration *hclsyntax.Block, b *binding) bool {
	s, name := m.scope(), nameOf(declaration)
	s.allow(declaration.Body, "A variable", []string{"type", "default", "description", "sensitive"}, []string{"validation"})
	if fallback := declaration.Body.Attributes["default"]; b.expr == nil && fallback != nil {
		b.expr, b.scope = fallback.Expr, s
	}
	hasValue := b.expr != nil
	if !hasValue {
		b.expr = literal(cty.DynamicVal, declaration.DefRange())
	}
	b.address, b.sensitive = m.prefix+"var."+name, s.isSensitive(declaration)
	b.refine = func(value cty.Value) cty.Value {
		if b.sensitive {
			m.spec.Secrets.addVariable(value)
		}
		if !value.IsKnown() || holdsCapsule(value.Type()) {
			return value // expressions and references are checked where they are used
		}
		value = s.typed(value, declaration, b.expr.Range())
		s.validate(declaration, value, b.expr.Range())
		return value
	}
	m.variables[name] = b
	return hasValue
}

func (s scope) typed(value cty.Value, declaration *hclsyntax.Block, at hcl.Range) cty.Value {
	attribute := declaration.Body.Attributes["type"]
	if attribute == nil {
		return value
	}
	kind, defaults, diags := typeexpr.TypeConstraintWithDefaults(attribute.Expr)
	if s.report(diags) {
		return cty.DynamicVal
	}
	if defaults != nil {
		value = defaults.Apply(value)
	}
	value, err := convert.Convert(value, kind)
	if err != nil {
		return s.fail(at, "Invalid variable", "var.%s must have the type %s: %s.", nameOf(declaration), typeexpr.TypeString(kind), err)
	}
	return value
}

var validationAttributes = []Attribute{
	{Name: "condition", Type: Bool, Required: true},
	{Name: "error_message", Type: String, Required: true},
}

func (s scope) validate(declaration *hclsyntax.Block, value cty.Value, at hcl.Range) {
	s = s.with("var."+nameOf(declaration), value)
	for _, block := range declaration.Body.Blocks {
		if block.Type != "validation" {
			continue
		}
		if rule, complete := s.decodeBody(block, "A validation", validationAttributes, nil); complete && !rule.Bool("condition") {
			message := pick(slices.Contains(rule.sensitive, "error_message"), Hidden, rule.Text("error_message"))
			*s.sink = append(*s.sink, mistake(at, "Invalid variable", "var.%s fails the validation at %s: %s", nameOf(declaration), line(block.DefRange()), message))
		}
	}
}
