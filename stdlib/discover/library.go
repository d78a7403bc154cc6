package discover

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/stdlib/internal/monomial"
)

// maxTerms is the most that a library may hold, and usualTerms what the default degree keeps it within.
const (
	maxTerms   = 400
	usualTerms = 120
)

// term is a derivative, which is moved onto the window, of something that is computed at each point.
type term struct {
	name  string
	inner sym.Expr
	// orders has the order of that derivative along time and each axis of space.
	orders [4]int
	// complexity breaks ties in favour of plain terms.
	complexity int
}

func (p *problem) newTerm(name string, e sym.Expr, complexity int) term {
	inner, along := sym.Jet(e)
	t := term{name: name, inner: sym.Expand(inner, p.variables()...), complexity: complexity + len(along)}
	for _, axis := range along {
		t.orders[slices.Index(p.axes(), axis)]++
	}
	return t
}

func (p *problem) polynomials() (library []term) {
	derivatives := monomial.All(p.space, p.order, maxTerms)[1:]
	call := func(of string, along []string) string { return "d(" + of + ", " + strings.Join(along, ", ") + ")" }
	for _, factors := range monomial.All(p.variables(), p.degree, maxTerms) {
		name, product := cmp.Or(strings.Join(factors, " * "), "1"), monomial.Product(factors, sym.Var)
		library = append(library, p.newTerm(name, product, len(factors)))
		for _, along := range derivatives {
			if p.settings.Text("form") == weak {
				if slices.ContainsFunc(factors, func(name string) bool { return slices.Contains(p.targets, name) }) {
					library = append(library, p.newTerm(call(name, along), sym.D(product, along...), len(factors)))
				}
				continue
			}
			for _, target := range p.targets {
				if len(factors) < p.degree {
					library = append(library, p.newTerm(strings.TrimPrefix(name+" * ", "1 * ")+call(target, along), sym.Mul(product, sym.D(sym.Var(target), along...)), len(factors)+1))
				}
			}
		}
	}
	return library
}

func (p *problem) buildLibrary() error {
	if p.degree, p.order = 3, []int{0, 4, 2, 2}[len(p.space)]; p.settings.Has("order") {
		p.order = p.settings.Int("order")
	}
	if p.settings.Has("degree") {
		p.degree = p.settings.Int("degree")
	}
	p.library = p.polynomials()
	for _, most := range []int{usualTerms, maxTerms} { // most laws need squares, so those are given up last
		if !p.settings.Has("degree") && len(p.library) > most {
			p.degree--
			p.library = p.polynomials()
		}
	}
	var errs []error
	for _, e := range dsl.List[sym.Expr](p.settings, "terms") {
		if err := p.checkTerm(e); err != nil {
			errs = append(errs, err)
			continue
		}
		added := p.newTerm(e.String(), e, 1)
		if !slices.ContainsFunc(p.library, func(t term) bool { return t.inner == added.inner && t.orders == added.orders }) {
			p.library = append(p.library, added)
		}
	}
	if len(p.library) > maxTerms {
		errs = append(errs, dsl.Errorf("degree", "the library has more than the limit of %d terms: lower degree or order, or use fewer variables", maxTerms))
	}
	return errors.Join(errs...)
}

func (p *problem) checkTerm(e sym.Expr) error {
	valid := slices.Concat(p.variables(), p.axes())
	for _, name := range sym.Names(e) {
		if !slices.Contains(valid, name) {
			return dsl.NoSuch("terms", "the block", "target, input or coordinate", name, valid)
		}
	}
	for _, node := range slices.Concat(sym.Order(nil, e), sym.Leaves(sym.Expand(e, p.variables()...))) {
		if _, along := sym.Jet(node); len(along) > maxOrder || slices.ContainsFunc(along, func(axis string) bool { return !slices.Contains(p.space, axis) }) {
			return dsl.Errorf("terms", "%s cannot be a term: derivatives are along space, up to order %d", e, maxOrder)
		}
	}
	return nil
}

// columns are the library's terms, followed by the rate of each target.
func (p *problem) columns() []term {
	columns := slices.Clone(p.library)
	for _, target := range p.targets {
		columns = append(columns, p.newTerm("the rate of "+target, sym.D(sym.Var(target), dsl.TimeAxis), 0))
	}
	return columns
}
