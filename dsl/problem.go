package dsl

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl/sym"
)

// TimeAxis is the name of the time coordinate.
const TimeAxis = "t"

// Axis is one coordinate of a domain.
type Axis struct {
	Name     string  `json:"name"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	Periodic bool    `json:"periodic,omitempty"`
}

// Length is the axis's extent.
func (a Axis) Length() float64 { return a.High - a.Low }

// Covers reports a value that lies outside the axis by more than float32 data may be off.
func (a Axis) Covers(values ...float64) error {
	slack := min(1e-6*a.Length()+1e-7*max(math.Abs(a.Low), math.Abs(a.High)), 1e-3*a.Length())
	for _, value := range values {
		if !a.Periodic && (value < a.Low-slack || value > a.High+slack) {
			return fmt.Errorf("%s = %v lies outside the domain, which runs from %v to %v", a.Name, value, a.Low, a.High)
		}
	}
	return nil
}

// Domain is a region of space and time.
type Domain struct {
	// Address names the block, for messages.
	Address string `json:"-"`
	// Space is in the order written, which is the order of a vector's components.
	Space []Axis `json:"space,omitempty"`
	Time  *Axis  `json:"time,omitempty"`
	// Units maps coordinates to their units.
	Units map[string]string `json:"units,omitempty"`
	// Shape, if set, is the part of the box that counts.
	Shape *Shape `json:"shape,omitempty"`
	// Epoch is set if time was written as dates. It is the date at t = 0, in seconds since 1970.
	Epoch *float64 `json:"epoch,omitempty"`

	listFaces             sync.Once
	faces                 []Face
	tapeLevel, tapeWithin sync.Once
	level, within         *sym.Tape
}

// Axes are the space axes, then time if there is one.
func (d *Domain) Axes() []Axis {
	if d.Time == nil {
		return d.Space
	}
	return append(slices.Clip(d.Space), *d.Time)
}

// Coordinates are the names of the axes.
func (d *Domain) Coordinates() []string {
	var names []string
	for _, axis := range d.Axes() {
		names = append(names, axis.Name)
	}
	return names
}

// Normal is the component of the outward unit normal along an axis. Boundary conditions use it for dn.
func Normal(axis string) sym.Expr { return sym.Var("normal." + axis) }

// OnFace is 1 on the named face. A boundary's predicate uses it where the spec names a face.
func OnFace(name string) sym.Expr { return sym.Var("face." + name) }

// Problem is a checked pde block. Its expressions keep derivatives as written,
// and refer to parameters and derived quantities by name.
type Problem struct {
	// Address names the block, for messages.
	Address string `json:"-"`
	// Flawed marks a problem whose mistakes have been reported. Only its domain and
	// fields can be relied on; it exists so that the blocks after it are checked too.
	Flawed bool `json:"-"`

	Domain *Domain  `json:"domain"`
	Fields []string `json:"fields"`
	// Parameters are each a float64, a sym.Expr, an Unknown, or a Ref to a variable or a model.
	Parameters *Settings `json:"parameters"`
	// Derived are each a sym.Expr.
	Derived    *Settings   `json:"derived"`
	Equations  []Equation  `json:"equations"`
	Initial    []Condition `json:"initial,omitempty"`
	Boundaries []Boundary  `json:"boundaries,omitempty"`
	// Units maps fields and parameters to their units.
	Units map[string]string `json:"units,omitempty"`
	// Interpolate says how data parameters are read between their points, where that is not "linear".
	Interpolate map[string]string `json:"interpolate,omitempty"`
	// Forms defines the variables that stand for deltas, sums and integrals.
	Forms map[string]Form `json:"forms,omitempty"`
}

// Form is a term that is not a function of the values at one point.
type Form struct {
	// Kind is "delta", "sum" or "integral".
	Kind string     `json:"kind"`
	Args []sym.Expr `json:"args"`
	// Over is a sum's dimension, or an integral's face.
	Over string `json:"over,omitempty"`
}

// Summed lists the dimensions of data that sums add over.
func (p *Problem) Summed() (dims []string) {
	for _, name := range sortedKeys(p.Forms) {
		if form := p.Forms[name]; form.Kind == "sum" && !slices.Contains(dims, form.Over) {
			dims = append(dims, form.Over)
		}
	}
	return dims
}

// FormsIn lists the names of the forms that an expression uses directly.
func (p *Problem) FormsIn(e sym.Expr) []string {
	return slices.DeleteFunc(sym.Names(p.Inline(e)), func(name string) bool { return p.Forms[name].Kind == "" })
}

// Equation states that two expressions are equal.
type Equation struct {
	Left  sym.Expr `json:"left"`
	Right sym.Expr `json:"right"`
}

// Residual is left minus right.
func (e Equation) Residual() sym.Expr { return sym.Sub(e.Left, e.Right) }

func (e Equation) String() string { return sym.Equal(e.Left, e.Right).String() }

// Condition is an initial or boundary equation, and the field that it belongs to.
type Condition struct {
	Field string `json:"field"`
	Equation
}

// Boundary is a boundary block.
type Boundary struct {
	// On selects boundary points. It is 1 for a block that takes what is left.
	On sym.Expr `json:"on"`
	// Rest marks a block that takes what the others leave.
	Rest bool `json:"rest,omitempty"`
	// At, if set, pins one point of space instead, with a value for each space axis.
	At         []float64   `json:"at,omitempty"`
	Conditions []Condition `json:"conditions"`
}

// Inline puts the definitions of derived quantities, and of parameters that are
// numbers or expressions, in place of their names. Derivatives stay as written.
func (p *Problem) Inline(e sym.Expr) sym.Expr {
	inlined := map[sym.Expr]sym.Expr{} // definitions that share others would otherwise be gone through exponentially often
	var replace func(sym.Expr) (sym.Expr, bool)
	replace = func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpVar {
			return e, false
		}
		for _, definitions := range []*Settings{p.Parameters, p.Derived} {
			switch definition := definitions.Value(e.Name()).(type) {
			case float64:
				return sym.Const(definition), true
			case sym.Expr:
				if !inlined[e].Valid() {
					inlined[e] = sym.Rewrite(definition, replace)
				}
				return inlined[e], true
			}
		}
		return e, false
	}
	return sym.Rewrite(e, replace)
}

// Expand inlines e and works out its derivatives, down to those of the fields
// and of the parameters that data or models supply.
func (p *Problem) Expand(e sym.Expr) sym.Expr {
	varying := append(sortedKeys(p.Forms), p.Fields...)
	for _, name := range p.Parameters.Names() {
		if _, ok := p.Parameters.Value(name).(Ref); ok {
			varying = append(varying, name)
		}
	}
	return sym.Expand(p.Inline(e), varying...)
}
