package dsl

import (
	"fmt"
	"math"
	"slices"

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

// Face is one side of a domain's box.
type Face struct {
	// Axis indexes Domain.Space.
	Axis int
	High bool
	// Name is x_min, x_max and so on.
	Name string
	// At is the coordinate's value on the face.
	At float64
}

// Faces lists the sides of the box, leaving out those of periodic axes.
func (d *Domain) Faces() []Face {
	var faces []Face
	for i, axis := range d.Space {
		if !axis.Periodic {
			faces = append(faces, Face{i, false, axis.Name + "_min", axis.Low}, Face{i, true, axis.Name + "_max", axis.High})
		}
	}
	return faces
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
	return sym.Rewrite(e, func(e sym.Expr) (sym.Expr, bool) {
		if e.Op() != sym.OpVar {
			return e, false
		}
		for _, definitions := range []*Settings{p.Parameters, p.Derived} {
			switch definition := definitions.Value(e.Name()).(type) {
			case float64:
				return sym.Const(definition), true
			case sym.Expr:
				return p.Inline(definition), true
			}
		}
		return e, false
	})
}

// Expand inlines e and works out its derivatives, down to those of the fields
// and of the parameters that data or models supply.
func (p *Problem) Expand(e sym.Expr) sym.Expr {
	varying := slices.Clone(p.Fields)
	for _, name := range p.Parameters.Names() {
		if _, ok := p.Parameters.Value(name).(Ref); ok {
			varying = append(varying, name)
		}
	}
	return sym.Expand(p.Inline(e), varying...)
}
