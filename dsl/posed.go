package dsl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/thalweg/thalweg/dsl/sym"
)

// maxOrder is the highest derivative that an equation may take of a field.
const maxOrder = 8

// checkDefinitions finds parameters and derived quantities that define each other.
func (p *Problem) checkDefinitions() error {
	cleared := map[string]bool{}
	var visit func(name string, path []string) error
	visit = func(name string, path []string) error {
		setting, definition := "parameters", p.Parameters.Expr(name)
		if p.Derived.Has(name) {
			setting, definition = "derived", p.Derived.Expr(name)
		}
		if i := slices.Index(path, name); i >= 0 {
			return &Error{setting, name, "these define each other: " + strings.Join(append(path[i:], name), " -> ")}
		}
		definitions := p.Forms[name].Args
		if definition.Valid() {
			definitions = []sym.Expr{definition}
		}
		if !cleared[name] {
			for _, used := range sym.Names(definitions...) {
				if err := visit(used, append(path, name)); err != nil {
					return err
				}
			}
		}
		cleared[name] = true
		return nil
	}
	for _, name := range slices.Concat(p.Parameters.Names(), p.Derived.Names()) {
		if err := visit(name, nil); err != nil {
			return err
		}
	}
	return nil
}

// With is the problem with some of its parameters replaced by a stage's own.
func (p *Problem) With(parameters *Settings) (*Problem, error) {
	changed := *p
	changed.Parameters = NewSettings()
	for _, name := range p.Parameters.Names() {
		changed.Parameters.Set(name, p.Parameters.Value(name))
	}
	var errs []error
	valid := slices.Concat(p.Domain.Coordinates(), p.Fields, p.Parameters.Names(), p.Derived.Names())
	var set func(name string, value any)
	set = func(name string, value any) {
		switch value := value.(type) {
		case []any:
			for i, component := range value {
				set(Component(name, i), component)
			}
			return
		case sym.Expr:
			for _, used := range sym.Names(value) {
				if !slices.Contains(valid, used) {
					errs = append(errs, NoSuch("parameters", p.Address, "coordinate, field or parameter", used, valid))
				}
			}
		case float64, Unknown, Ref:
		default:
			errs = append(errs, &Error{"parameters", name, name + " must be a number, an expression or an unknown(...)"})
		}
		if !p.Parameters.Has(name) {
			errs = append(errs, NoSuch("parameters", p.Address, "parameter", name, p.Parameters.Names()))
		}
		changed.Parameters.Set(name, value)
	}
	for _, name := range parameters.Names() {
		set(name, parameters.Value(name))
	}
	return &changed, errors.Join(append(errs, changed.checkDefinitions())...)
}

// Orders gives, for each field and coordinate, the highest order of derivative that the equations take.
func (p *Problem) Orders() map[string]map[string]int {
	orders := map[string]map[string]int{}
	for _, equation := range p.Equations {
		for _, leaf := range sym.Leaves(p.Expand(equation.Residual())) {
			base, coordinates := sym.Jet(leaf)
			if !slices.Contains(p.Fields, base.Name()) {
				continue
			}
			if orders[base.Name()] == nil {
				orders[base.Name()] = map[string]int{}
			}
			counts := map[string]int{}
			for _, coordinate := range coordinates {
				counts[coordinate]++
				orders[base.Name()][coordinate] = max(orders[base.Name()][coordinate], counts[coordinate])
			}
		}
	}
	return orders
}

// nesting is how many derivatives e takes in a row, at most.
func nesting(e sym.Expr) int {
	depth := map[sym.Expr]int{}
	for _, node := range sym.Order(nil, e) {
		for _, arg := range node.Args() {
			depth[node] = max(depth[node], depth[arg])
		}
		if node.Op() == sym.OpDeriv {
			depth[node]++
		}
	}
	return depth[e]
}

// checkPosed counts equations against fields, and conditions against the orders of the equations.
func (l *lowering) checkPosed(boundaries []*hclsyntax.Block) {
	if err := l.checkEquations(); err != nil {
		l.locate(err)
		return
	}
	orders := l.Orders()
	for _, field := range l.Fields {
		if orders[field] == nil {
			l.locate(&Error{"fields", field, "the field " + field + " appears in no equation"})
		}
		l.locate(l.checkInitial(field, orders[field][TimeAxis]))
	}
	for i, b := range l.Boundaries {
		for _, name := range sym.Names(l.Inline(b.On)) {
			if slices.Contains(l.Fields, name) || l.Parameters.Has(name) || l.Forms[name].Kind != "" {
				l.fail(boundaries[i].DefRange(), "Invalid boundary", "on may depend on the coordinates, but not on %s.", name)
				return
			}
		}
		if b.At != nil && slices.ContainsFunc(b.Conditions, func(c Condition) bool { return l.UsesNormal(c.Residual()) }) {
			l.fail(boundaries[i].DefRange(), "Invalid boundary", "A single point has no normal. Write d(u, x) instead of dn(u).")
		}
	}
	survey := l.survey()
	for i, block := range boundaries {
		if !survey.used[i] && l.Boundaries[i].At == nil {
			l.fail(block.DefRange(), "Boundary matches nothing", "This block holds nowhere: it selects no stretch of the boundary, "+
				"or earlier blocks take all that it selects. Periodic axes have no boundary; pin a single point with at.")
		}
	}
	for _, field := range l.Fields {
		l.locate(l.checkBoundary(field, orders[field], survey))
	}
}

// UsesNormal reports whether an expression has a meaning only on the boundary.
func (p *Problem) UsesNormal(e sym.Expr) bool {
	names := sym.Names(p.Inline(e))
	return slices.ContainsFunc(p.Domain.Space, func(axis Axis) bool { return slices.Contains(names, Normal(axis.Name).Name()) })
}

func (p *Problem) checkEquations() error {
	if len(p.Equations) != len(p.Fields) || len(p.Fields) == 0 {
		return Errorf("equations", "there must be one equation for each field, but there are %d for %d", len(p.Equations), len(p.Fields))
	}
	check := func(setting string, equation Equation) error {
		if nesting(p.Inline(equation.Residual())) > maxOrder {
			return Errorf(setting, "derivatives go up to order %d", maxOrder)
		}
		if slices.ContainsFunc(p.FormsIn(equation.Residual()), func(name string) bool { return p.Forms[name].Kind == "integral" }) {
			return Errorf(setting, "an integral may be a result, in derived, but equations and conditions cannot use it")
		}
		if setting != "boundary" && p.UsesNormal(equation.Residual()) {
			return Errorf(setting, "dn has a meaning only in boundary conditions")
		}
		return nil
	}
	var errs []error
	for _, equation := range p.Equations {
		errs = append(errs, check("equations", equation))
	}
	for _, condition := range p.Initial {
		errs = append(errs, check("initial", condition.Equation))
	}
	for _, b := range p.Boundaries {
		for _, condition := range b.Conditions {
			errs = append(errs, check("boundary", condition.Equation))
		}
	}
	return errors.Join(errs...)
}

func countFor(field string, conditions []Condition) (count int) {
	for _, condition := range conditions {
		if condition.Field == field {
			count++
		}
	}
	return count
}

func (p *Problem) checkInitial(field string, order int) error {
	given := countFor(field, p.Initial)
	switch time := p.Domain.Time; {
	case time == nil || time.Periodic:
		if given > 0 {
			return Errorf("initial", "%s has no first time, so nothing can hold at it", p.Domain.Address)
		}
	case given < order:
		hint := field + " == ..."
		if order > 1 {
			hint += ", d(" + field + ", t) == ..."
		}
		return Errorf("initial", "%s is of order %d in time, so it needs that many initial conditions, but has %d. Write initial = [%s]", field, order, given, hint)
	case given > max(order, 1):
		return Errorf("initial", "%s is of order %d in time, but has %d initial conditions", field, order, given)
	}
	return nil
}

// checkBoundary asks for half the order along an axis at each of its ends, and
// the whole order at both together. First-order terms need a condition only
// where the flow enters, which the equations alone do not tell.
func (p *Problem) checkBoundary(field string, orders map[string]int, survey survey) error {
	faces := p.Domain.Faces()
	highest := 0
	for _, axis := range p.Domain.Space {
		highest = max(highest, orders[axis.Name])
	}
	for i, face := range faces {
		if end := survey.fewest[i][field]; face.Axis == Shaped && end.conditions < highest/2 {
			return Errorf("boundary", "%s is of order %d in space, so it needs %s on the face %s, but has %d at %s",
				field, highest, conditionCount(highest/2), face.Name, end.conditions, end.place)
		}
	}
	for i := 0; i < len(faces) && faces[i].Axis != Shaped; i += 2 {
		axis := p.Domain.Space[faces[i].Axis].Name
		order, ends := orders[axis], []coverage{survey.fewest[i][field], survey.fewest[i+1][field]}
		total := ends[0].conditions + ends[1].conditions
		if len(p.Domain.Axes()) == 1 { // an ordinary differential equation may have its conditions anywhere
			for _, b := range p.Boundaries {
				if b.At != nil {
					total += countFor(field, b.Conditions)
				}
			}
			if total >= order {
				continue
			}
		} else if order < 2 {
			continue
		}
		for side, end := range ends {
			if end.conditions < order/2 {
				return Errorf("boundary", "%s is of order %d in %s, so it needs %s on the face %s, but has %d at %s",
					field, order, axis, conditionCount(order/2), faces[i+side].Name, end.conditions, end.place)
			}
		}
		if total < order && (order > 1 || len(p.Fields) == 1) {
			return Errorf("boundary", "%s is of order %d in %s, so it needs %s on %s and %s together, but has %d",
				field, order, axis, conditionCount(order), faces[i].Name, faces[i+1].Name, total)
		}
	}
	return nil
}

func conditionCount(n int) string {
	if n == 1 {
		return "a boundary condition"
	}
	return fmt.Sprint(n, " boundary conditions")
}
