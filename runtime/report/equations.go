package report

import (
	"fmt"
	"html/template"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/runtime"
)

// problem is a pde block as the page shows it.
type problem struct {
	Address string
	// Instances counts those of its block, of which only this one is shown.
	Instances int
	UsedBy    string
	Equations []template.HTML
	Parts     []part
}

// part is the statements under one heading, such as the initial conditions.
type part struct {
	Title      string
	Statements []statement
}

// statement is a formula, then a remark, then a formula that says where it holds. Any may be empty.
type statement struct {
	Formula template.HTML
	Remark  string
	Where   template.HTML
}

// formula makes each piece an element of its own, since browsers do not break lines within one.
// Every name in the pieces has been escaped.
func formula(pieces ...string) template.HTML {
	var out strings.Builder
	for _, piece := range pieces {
		out.WriteString(`<math displaystyle="true">` + row(piece) + "</math><wbr>")
	}
	return template.HTML(out.String())
}

func equation(p *dsl.Problem, e dsl.Equation) template.HTML {
	t := newTypesetter(p, e.Left, e.Right)
	side := func(e sym.Expr) []string {
		if isTruth(e) {
			return []string{bracketed(t.expression(e))}
		}
		return t.summands(e)
	}
	left, right := side(e.Left), side(e.Right)
	right[0] = infix("=") + right[0]
	return formula(append(left, right...)...)
}

func number(p *dsl.Problem, value float64) string {
	return newTypesetter(p).expression(sym.Const(value))
}

func within(p *dsl.Problem, name string, low, high float64) template.HTML {
	return formula(identifier(name) + infix("∈") + fenced("[", row(number(p, low), mo(","), number(p, high)), "]"))
}

// problemsOf finds the pde blocks that stages use.
func problemsOf(nodes []*runtime.Node) (shown []problem) {
	type use struct {
		*dsl.Problem
		user *runtime.Node
	}
	var uses []use
	for _, node := range nodes {
		dsl.Walk(node.Settings, func(value any) {
			if p, ok := value.(*dsl.Problem); ok {
				uses = append(uses, use{p, node})
			}
		})
	}
	for _, block := range byBlock(uses, func(u use) string { return u.Address }) {
		instances := map[string]bool{}
		var users []string
		for _, u := range block.members {
			user := blockOf(u.user.Address)
			if own := u.user.Settings.Map("parameters").Names(); len(own) > 0 {
				user += " (with its own " + strings.Join(own, ", ") + ")"
			}
			if instances[u.Address] = true; !slices.Contains(users, user) {
				users = append(users, user)
			}
		}
		p := typeset(block.members[0].Problem)
		p.Instances, p.UsedBy = len(instances), dsl.Listing(users)
		shown = append(shown, p)
	}
	return shown
}

func typeset(p *dsl.Problem) problem {
	shown := problem{Address: p.Address}
	for _, e := range p.Equations {
		shown.Equations = append(shown.Equations, equation(p, e))
	}
	var domain, fields, initial []statement
	for _, axis := range p.Domain.Axes() {
		s := statement{Formula: within(p, axis.Name, axis.Low, axis.High), Remark: p.Domain.Units[axis.Name]}
		if axis.Periodic {
			s.Remark = strings.TrimPrefix(s.Remark+", periodic", ", ")
		}
		domain = append(domain, s)
	}
	for _, field := range p.Fields {
		if units := p.Units[field]; units != "" {
			fields = append(fields, statement{Formula: formula(identifier(field)), Remark: "in " + units})
		}
	}
	for _, condition := range p.Initial {
		initial = append(initial, statement{equation(p, condition.Equation), "at", point(p, []dsl.Axis{*p.Domain.Time}, []float64{p.Domain.Time.Low})})
	}
	shown.Parts = slices.DeleteFunc([]part{{"Domain", domain}, {"Fields", fields}, {"Initial", initial}, {"Boundary", boundaries(p)},
		{"Parameters", definitions(p, p.Parameters)}, {"Derived", definitions(p, p.Derived)}}, func(part part) bool { return part.Statements == nil })
	return shown
}

func point(p *dsl.Problem, axes []dsl.Axis, at []float64) template.HTML {
	parts := make([]string, len(at))
	for i, value := range at {
		parts[i] = identifier(axes[i].Name) + mo("=") + number(p, value)
	}
	return formula(strings.Join(parts, mo(",")))
}

func boundaries(p *dsl.Problem) (statements []statement) {
	for _, boundary := range p.Boundaries {
		for _, condition := range boundary.Conditions {
			s := statement{Formula: equation(p, condition.Equation), Remark: "on the whole boundary"}
			elsewhere := slices.ContainsFunc(p.Boundaries, func(other dsl.Boundary) bool {
				return !other.Rest && slices.ContainsFunc(other.Conditions, func(c dsl.Condition) bool { return c.Field == condition.Field })
			})
			switch {
			case boundary.At != nil:
				s.Remark, s.Where = "at the point", point(p, p.Domain.Space, boundary.At)
			case !boundary.Rest:
				s.Remark, s.Where = "where", formula(newTypesetter(p, boundary.On).expression(boundary.On))
			case elsewhere:
				s.Remark = "on the rest of the boundary"
			}
			statements = append(statements, s)
		}
	}
	return statements
}

func definitions(p *dsl.Problem, settings *dsl.Settings) (statements []statement) {
	for _, name := range settings.Names() {
		s := statement{Formula: formula(identifier(name)), Remark: p.Units[name]}
		switch value := settings.Value(name).(type) {
		case float64:
			s.Formula = equation(p, dsl.Equation{Left: sym.Var(name), Right: sym.Const(value)})
		case sym.Expr:
			s.Formula = equation(p, dsl.Equation{Left: sym.Var(name), Right: value})
		case dsl.Unknown:
			s.Formula, s.Remark = within(p, name, value.Low, value.High), strings.TrimPrefix(s.Remark+", to be estimated", ", ")
		default:
			s.Remark = strings.TrimPrefix(fmt.Sprintf("%s, from %v", s.Remark, value), ", ")
		}
		statements = append(statements, s)
	}
	return statements
}
