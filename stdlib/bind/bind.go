// Package bind supplies the parameters of a problem that come from data: in the
// problem's units, at any place in its domain, for each member of a batch.
package bind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/dsl/sym"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/stdlib/interpolate"
)

// Batch is the dimensions of the data that are neither the domain's nor summed. Each of
// their points is one problem, a member; members are numbered in row-major order.
type Batch struct {
	Dims  []string
	Shape []int
	// Coordinates locate the members, as far as the data does.
	Coordinates []*plugins.Variable
}

// Size is the number of members: 1 without a batch, and plugins.UnknownLength if a plan cannot tell.
func (b *Batch) Size() int { return plugins.SizeOf(b.Shape) }

// Member is a phrase that names a member in a message, such as " for sample = 3". It is empty without a batch.
func (b *Batch) Member(member int) string {
	if len(b.Dims) == 0 {
		return ""
	}
	return " for " + plugins.NewDataset(b.Coordinates...).Place(b.Dims, b.Shape, member)
}

// Source is a parameter that comes from data, as a plan knows it.
type Source struct {
	Name string
	// Units are those in which it is given.
	Units string
	// Along tells, for each of the domain's axes, whether it varies along that.
	Along []bool
	// Batched says that it differs between members, and Summed that it has an entry for each term of a sum.
	Batched, Summed bool

	ref      dsl.Ref
	dataset  *plugins.Dataset
	variable *plugins.Variable
	method   interpolate.Method
	// coordinates has, for each axis along which it varies, the values of that over one of its dimensions.
	coordinates []*plugins.Variable
	// others are its dimensions that are not the domain's.
	others []string
	// interior, initial and boundary tell which parts of the problem use it.
	interior, initial, boundary bool
}

// Sources describes the parameters that come from data, and checks them as Check does.
func Sources(request plugins.DescribeRequest, p *dsl.Problem) ([]*Source, *Batch, error) {
	return resolve(p, func(ref dsl.Ref) (*plugins.Dataset, error) { return request.Inputs[ref.Key].Dataset, nil })
}

// Check checks, at plan, the units of the data and that it covers the domain. It gives the batch's dimensions and headers.
func Check(request plugins.DescribeRequest, p *dsl.Problem) (*Batch, error) {
	_, batch, err := Sources(request, p)
	return batch, err
}

func resolve(p *dsl.Problem, load func(dsl.Ref) (*plugins.Dataset, error)) (sources []*Source, batch *Batch, err error) {
	var errs []error
	batch = &Batch{}
	domain, axisUnits := Domain(p), map[string]string{}
	for _, name := range p.Parameters.Names() {
		ref, ok := p.Parameters.Value(name).(dsl.Ref)
		if !ok || ref.Variable == "" {
			continue
		}
		s := &Source{Name: name, ref: ref, method: interpolate.Method(cmp.Or(p.Interpolate[name], p.Interpolate[stem(name)]))}
		if s.dataset, err = load(dsl.Ref{Address: ref.Address, Key: ref.Key}); err != nil {
			return nil, batch, err
		}
		s.findUses(p)
		if err = s.convert(p); err == nil {
			if err = s.locate(domain, p.Summed(), axisUnits); err == nil {
				err = cmp.Or(s.covers(domain), batch.add(s, p))
			}
		}
		if err != nil {
			errs = append(errs, s.blame(err))
			continue
		}
		sources = append(sources, s)
	}
	return sources, batch, errors.Join(errs...)
}

// stem is the name of the vector that a name is a component of, or else the name.
func stem(name string) string {
	before, _, _ := strings.Cut(name, "[")
	return before
}

func (s *Source) blame(err error) error {
	return dsl.Errorf("problem", "%s = %s: %v", s.Name, s.ref, err)
}

func (s *Source) findUses(p *dsl.Problem) {
	var mentions func(sym.Expr) bool
	mentions = func(e sym.Expr) bool {
		return slices.ContainsFunc(sym.Names(p.Inline(e)), func(name string) bool {
			return name == s.Name || slices.ContainsFunc(p.Forms[name].Args, mentions)
		})
	}
	uses := func(e dsl.Equation) bool { return mentions(e.Residual()) }
	condition := func(c dsl.Condition) bool { return uses(c.Equation) }
	s.interior, s.initial = slices.ContainsFunc(p.Equations, uses), slices.ContainsFunc(p.Initial, condition)
	s.boundary = slices.ContainsFunc(p.Boundaries, func(b dsl.Boundary) bool { return slices.ContainsFunc(b.Conditions, condition) })
}

func (s *Source) convert(p *dsl.Problem) (err error) {
	v, wanted := s.dataset.Variable(s.ref.Variable), cmp.Or(p.Units[s.Name], p.Units[stem(s.Name)])
	switch {
	case v.IsText:
		return errors.New("it is text, and equations need numbers")
	case v.IsDate() && p.Domain.Time != nil:
		v, err = Elapsed(Domain(p), v)
	case wanted == "" && !slices.Contains([]string{"", "1", "-"}, v.Units) && v.Attrs[originAttr] != fingerprint(p.Domain):
		return fmt.Errorf("it is in %s, but the equations do not say which units they need. Write units = { %s = %q } in %s, or the units to convert it to",
			v.Units, stem(s.Name), v.Units, p.Address)
	}
	if err == nil {
		if s.variable, err = v.In(wanted); err == nil {
			s.Units = cmp.Or(wanted, v.Units)
		}
	}
	return err
}

// locate sorts the variable's dimensions into the domain's and the others. seen has the units in which other data gave each axis.
func (s *Source) locate(domain *dsl.Domain, summed []string, seen map[string]string) (err error) {
	v := s.variable
	// A table's column that is named after an axis locates its rows.
	locators := plugins.NewDataset()
	for _, c := range s.dataset.Variables {
		if len(c.Dims) == 1 && slices.Contains(v.Dims, c.Dims[0]) && !slices.Contains(summed, c.Dims[0]) && (c.Name != v.Name || c.IsDimension()) {
			locators.Set(c)
		}
	}
	s.others = slices.Clone(v.Dims)
	for _, axis := range domain.Axes() {
		c := locators.Variable(axis.Name)
		if axis.Name == dsl.TimeAxis {
			if c, err = Time(domain, locators); err != nil {
				return err
			}
		}
		switch {
		case c == nil && (slices.Contains(v.Dims, axis.Name) || axis.Name == dsl.TimeAxis && slices.Contains(v.Dims, DateAxis)):
			return fmt.Errorf("it lies along %s, but the data does not say where: it has no coordinate of numbers or dates for that", axis.Name)
		case c == nil:
		case c.IsText:
			return fmt.Errorf("its coordinate %s is text", c.Name)
		case !slices.Contains(s.others, c.Dims[0]):
			return fmt.Errorf("it is given at scattered points along %s, and a parameter needs a grid. If the rows fill one, name its columns in the file's index", c.Dims[0])
		default:
			if c, err = c.In(domain.Units[axis.Name]); err != nil {
				return err
			}
			if first := seen[axis.Name]; first != "" && c.Units != "" && first != c.Units {
				return fmt.Errorf("its %s is in %s, and that of other data in %s. Give %s the units of %[1]s", axis.Name, c.Units, first, domain.Address)
			}
			seen[axis.Name] = cmp.Or(c.Units, seen[axis.Name])
			s.others = slices.DeleteFunc(s.others, func(dim string) bool { return dim == c.Dims[0] })
		}
		s.coordinates, s.Along = append(s.coordinates, c), append(s.Along, c != nil)
	}
	return nil
}

// needs is the stretch of an axis over which the problem is sure to read the source.
func (s *Source) needs(axis dsl.Axis) []float64 {
	isTime := axis.Name == dsl.TimeAxis
	switch {
	case s.interior, isTime && s.boundary, !isTime && s.initial:
		return []float64{axis.Low, axis.High}
	case s.initial:
		return []float64{axis.Low}
	}
	return nil
}

// outerCells is how many mean spacings a plan lets the outermost cells reach, since it does not know their true size.
const outerCells = 4

func (s *Source) covers(domain *dsl.Domain) error {
	for i, axis := range domain.Axes() {
		c := s.coordinates[i]
		if c == nil || c.Size() < 1 || domain.Shape != nil && axis.Name != dsl.TimeAxis { // a shape may need only part of the box
			continue
		}
		span := c.Header().Range
		if span == nil {
			continue
		}
		reach := (span[1]-span[0])*min(1, outerCells/float64(c.Size())) + 1e-6*axis.Length()
		short := func(at float64) bool { return at < span[0]-reach || at > span[1]+reach }
		if axis.Periodic && len(s.needs(axis)) == 2 {
			short = func(float64) bool { return span[1]-span[0]+2*reach < axis.Length() }
		}
		if slices.ContainsFunc(s.needs(axis), short) {
			label := func(at float64) string { return fmt.Sprintf("%.8g", at) }
			if axis.Name == dsl.TimeAxis && domain.Epoch != nil {
				label = func(at float64) string { return plugins.FormatDate(Date(domain)(at)) }
			}
			return fmt.Errorf("its %s runs from %s to %s, which does not cover the domain's %s to %s", axis.Name, label(span[0]), label(span[1]), label(axis.Low), label(axis.High))
		}
	}
	return nil
}

// add takes in the dimensions of a source that the batch does not have yet.
func (b *Batch) add(s *Source, p *dsl.Problem) error {
	for _, dim := range s.others {
		if slices.Contains(p.Summed(), dim) {
			s.Summed = true
			continue
		}
		if slices.Contains(p.Fields, dim) || p.Derived.Has(dim) {
			return fmt.Errorf("its dimension %s has the name of a field or derived quantity; rename one", dim)
		}
		s.Batched = true
		length, at := s.length(dim), slices.Index(b.Dims, dim)
		if at < 0 {
			b.Dims, b.Shape = append(b.Dims, dim), append(b.Shape, length)
		} else if length != b.Shape[at] && min(length, b.Shape[at]) != plugins.UnknownLength {
			return fmt.Errorf("it has %d entries along %s, where another parameter has %d", length, dim, b.Shape[at])
		}
	}
	// Only the first data along a dimension sets its order, so only that may label it.
	for _, c := range s.dataset.Coordinates(b.Dims) {
		known := plugins.NewDataset(b.Coordinates...)
		taken := known.Variable(c.Name) != nil || slices.Contains(p.Fields, c.Name) || p.Derived.Has(c.Name) || slices.Contains(p.Domain.Coordinates(), c.Name)
		reordered := slices.ContainsFunc(c.Dims, func(dim string) bool {
			return known.Variable(dim) != nil && known.Variable(dim) != s.dataset.Variable(dim)
		})
		if len(c.Dims) > 0 && plugins.Subset(c.Dims, s.others) && !taken && !reordered {
			b.Coordinates = append(b.Coordinates, c)
		}
	}
	return nil
}

func (s *Source) length(dim string) int { return s.variable.Shape[slices.Index(s.variable.Dims, dim)] }
