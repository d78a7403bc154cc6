package dsl

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// An expression is sensitive, as a whole, once it has read a sensitive value. So is the
// local, variable, output, domain, pde or setting that it belongs to. A stage's results are not.

// apart evaluates something on its own, and reports whether it was sensitive.
func (ev *evaluator) apart(evaluate func()) (sensitive bool) {
	outer := ev.tainted
	ev.tainted = false
	evaluate()
	sensitive, ev.tainted = ev.tainted, outer
	return sensitive
}

const withheld = "The details are left out, because they could show a sensitive value."

// withhold takes from a mistake in a sensitive expression all but its summary and its place.
func (s scope) withhold(diag *hcl.Diagnostic) *hcl.Diagnostic {
	if s.tainted && !slices.Contains([]string{"Unknown setting", "Missing setting", "Missing variable", "Unknown type"}, diag.Summary) {
		diag.Detail = withheld
	}
	return diag
}

// called notes what a function makes of sensitive values. nonsensitive vouches that it gives nothing away.
func (s scope) called(call *hclsyntax.FunctionCallExpr) (value cty.Value) {
	if call.Name == "nonsensitive" && len(call.Args) == 1 {
		s.apart(func() { value = s.eval(call.Args[0]) })
	} else if value = s.function(call); s.tainted {
		s.spec.Secrets.addDerived(value)
	}
	return value
}

// concealed decodes one setting, and marks it if it is sensitive.
func (s scope) concealed(settings *Settings, block *hclsyntax.Block, attribute Attribute) (value any, ok bool) {
	if !s.apart(func() { value, ok = s.setting(block, attribute) }) {
		return value, ok
	}
	if block.Type == "plugin" && slices.Contains([]string{"source", "revision", "folder"}, attribute.Name) {
		s.refuseSensitive(block.Body.Attributes[attribute.Name].Expr, "A plugin's "+attribute.Name+" is written to the lock file")
		return nil, false
	}
	if number, isNumber := value.(float64); isNumber {
		s.spec.Secrets.addNumber(number)
	}
	s.tainted, settings.sensitive = true, append(settings.sensitive, attribute.Name)
	return value, ok
}

func (s scope) refuseSensitive(expr hclsyntax.Expression, why string) {
	*s.sink = append(*s.sink, mistake(expr.Range(), "Sensitive value", "%s, so it cannot use a sensitive value. If it gives nothing away, put it in nonsensitive().", why))
}

// declaresSensitive reads a variable's or an output's `sensitive`. What is not plainly false counts as true.
func declaresSensitive(block *hclsyntax.Block) (sensitive, valid bool) {
	if block == nil || block.Body.Attributes["sensitive"] == nil {
		return false, true
	}
	value, _ := block.Body.Attributes["sensitive"].Expr.Value(nil)
	return !value.RawEquals(cty.False), value.RawEquals(cty.False) || value.RawEquals(cty.True)
}

func (s scope) isSensitive(block *hclsyntax.Block) bool {
	sensitive, valid := declaresSensitive(block)
	if !valid {
		*s.sink = append(*s.sink, mistake(block.Body.Attributes["sensitive"].Expr.Range(), "Invalid setting", "sensitive must be written as true or false."))
	}
	return sensitive
}

// SensitiveVariables names those of the root module.
func (s *Spec) SensitiveVariables() []string {
	if s.root == nil {
		return nil
	}
	declared := s.root.named["variable"]
	return slices.DeleteFunc(sortedKeys(declared), func(name string) bool {
		sensitive, _ := declaresSensitive(declared[name])
		return !sensitive
	})
}

// fromEnvironment gives the sensitive variables that are set there, out of sight of other users and of a CI's log, as flags.
func (s *Spec) fromEnvironment() (flags []string) {
	for _, name := range s.SensitiveVariables() {
		if value := os.Getenv("THALWEG_VAR_" + name); value != "" {
			flags = append(flags, name+"="+value)
		}
	}
	return flags
}

// mask keeps the values of sensitive variables, and of names that may be misspellings of them, out of the text that is quoted and hashed.
func (s *Spec) mask(assignments Assignments) {
	sensitive := s.SensitiveVariables()
	if len(sensitive) == 0 {
		return
	}
	star := func(at hcl.Range) {
		file := *s.Files[at.Filename]
		file.Bytes = bytes.Clone(file.Bytes)
		for i, b := range at.SliceBytes(file.Bytes) {
			file.Bytes[at.Start.Byte+i] = pick(b == '\n', b, '*')
		}
		s.Files[at.Filename] = &file
	}
	declared := s.root.named["variable"]
	for _, name := range sensitive {
		if fallback := declared[name].Body.Attributes["default"]; fallback != nil {
			star(fallback.Expr.Range())
		}
	}
	for _, a := range assignments {
		if declared[a.name] != nil && !slices.Contains(sensitive, a.name) {
			continue
		} else if a.expr != nil {
			star(a.expr.Range())
		} else {
			s.Files[a.at.Filename] = &hcl.File{Bytes: []byte(Hidden)}
		}
	}
}

// PublicFlags leaves out the flags, of the form name=value, that set sensitive variables.
func (s *Spec) PublicFlags(flags []string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.Contains(s.SensitiveVariables(), name)
	})
}

// IsSensitive reports whether any setting is, at any depth.
func (s *Settings) IsSensitive() bool {
	return s != nil && (s.sensitive != nil || slices.ContainsFunc(s.names, func(name string) bool {
		return slices.ContainsFunc(Get[[]any](s, name), func(item any) bool {
			block, _ := item.(*Settings)
			return block.IsSensitive()
		})
	}))
}

// Public gives the settings with what hide makes of each sensitive one.
func (s *Settings) Public(hide func(name string, value any) any) *Settings {
	if !s.IsSensitive() {
		return s
	}
	public := NewSettings()
	public.sensitive = s.sensitive
	for _, name := range s.names {
		value := s.values[name]
		if blocks := s.Blocks(name); slices.Contains(s.sensitive, name) {
			value = hide(name, value)
		} else if slices.ContainsFunc(blocks, (*Settings).IsSensitive) {
			for i, block := range blocks {
				blocks[i] = block.Public(hide)
			}
			value = Items(blocks)
		}
		public.Set(name, value)
	}
	return public
}
