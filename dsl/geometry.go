package dsl

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/sym"
)

// maxVertices is the most that a polygon may have.
const maxVertices = 5000

// shapeUsage shows how each primitive is written. Each may take a name as a last argument.
var shapeUsage = map[string]string{
	"box":      "box([x0, y0], [x1, y1]), with the low corner first",
	"disc":     "disc([x, y], radius)",
	"sphere":   "sphere([x, y, z], radius)",
	"ellipse":  "ellipse([x, y], [radius_x, radius_y]), in two or three dimensions",
	"cylinder": "cylinder([x0, y0, z0], [x1, y1, z1], radius)",
	"polygon":  fmt.Sprintf("polygon([[x, y], ...]), with 3 to %d vertices around some area", maxVertices),
}

// geometryFunctions make shapes, and the terms that only a pde can hold.
var geometryFunctions = append(sortedKeys(shapeUsage), "mesh", "cloud", "union", "difference", "intersection", "inside", "delta", "integral")

func (s scope) geometry(name string, args []cty.Value, at hcl.Range) cty.Value {
	switch {
	case slices.ContainsFunc(args, func(v cty.Value) bool { return !v.IsWhollyKnown() }):
		return cty.DynamicVal
	case name == "delta" || name == "integral":
		return s.form(name, args, at)
	case name == "mesh":
		return s.mesh(args, at)
	case name == "cloud":
		return s.cloud(args, at)
	case shapeUsage[name] != "":
		if shape := primitive(name, args); shape != nil {
			return wrap(shape)
		}
		return s.fail(at, "Invalid shape", "Write %s. A last argument may name its boundary.", shapeUsage[name])
	}
	if len(args) == 1 && isSequence(args[0]) {
		args = args[0].AsValueSlice()
	}
	combined := &Shape{Kind: name}
	for _, arg := range args {
		part, ok := unwrap[*Shape](arg)
		if combined.Parts = append(combined.Parts, part); !ok || part.Dimensions() != combined.Dimensions() {
			return s.fail(at, "Invalid shape", "%s takes shapes with the same number of dimensions, not %s.", name, describe(arg))
		}
	}
	if combined.Parts == nil {
		return s.fail(at, "Invalid shape", "%s needs a shape.", name)
	}
	if name != "inside" {
		return wrap(combined)
	}
	combined.Kind = "union"
	domain, ok := s.spatial(name, at)
	if !ok {
		return cty.DynamicVal
	} else if combined.Dimensions() != len(domain.Space) {
		return s.fail(at, "Invalid shape", "The shape has %d dimensions, and %s has %d.", combined.Dimensions(), domain.Address, len(domain.Space))
	}
	// On the boundary of a mesh, rounding decides the sign of the level.
	slack := pick(combined.outlines() == nil, 0, domain.Tolerance()/2)
	return wrap(formula{sym.LessEq(combined.Level(domain.position()), sym.Const(slack)), []string{}})
}

func numbers(value cty.Value) (list []float64) {
	items := []cty.Value{value}
	if isSequence(value) {
		items = value.AsValueSlice()
	}
	for _, item := range items {
		number, ok := asNumber(item)
		if !ok || number-number != 0 {
			return nil
		}
		list = append(list, number)
	}
	return list
}

// primitive gives nil if the arguments do not fit.
func primitive(kind string, args []cty.Value) *Shape {
	shape := &Shape{Kind: kind}
	if last := len(args) - 1; args[last].Type() == cty.String && !args[last].IsNull() {
		shape.Name, args = args[last].AsString(), args[:last]
	}
	if kind == "polygon" && len(args) == 1 && isSequence(args[0]) {
		args = args[0].AsValueSlice()
	}
	for _, arg := range args {
		shape.Points = append(shape.Points, numbers(arg))
	}
	if last := len(args) - 1; last < 1 {
		return nil
	} else if kind != "box" && kind != "polygon" {
		shape.Points, shape.Radii = shape.Points[:last], shape.Points[last]
	}
	size, count := shape.Dimensions(), len(shape.Points)
	fits := size > 0 && !slices.ContainsFunc(shape.Points, func(p []float64) bool { return len(p) != size }) &&
		!slices.ContainsFunc(shape.Radii, func(r float64) bool { return r <= 0 })
	if fits {
		fits = map[string]bool{
			"box":      count == 2 && slices.EqualFunc(shape.Points[0], shape.Points[count-1], func(low, high float64) bool { return low < high }),
			"disc":     count == 1 && size == 2 && len(shape.Radii) == 1,
			"sphere":   count == 1 && size == 3 && len(shape.Radii) == 1,
			"ellipse":  count == 1 && (size == 2 || size == 3) && len(shape.Radii) == size,
			"cylinder": count == 2 && size == 3 && len(shape.Radii) == 1 && !slices.Equal(shape.Points[0], shape.Points[count-1]),
			"polygon":  kind == "polygon" && size == 2 && count <= maxVertices && shape.orient(),
		}[kind]
	}
	return pick(fits, shape, nil)
}

// orient drops a polygon's repeated vertices and turns it anticlockwise. It reports whether there is any area.
func (s *Shape) orient() bool {
	if s.Points = slices.CompactFunc(s.Points, slices.Equal); slices.Equal(s.Points[0], s.Points[len(s.Points)-1]) {
		s.Points = s.Points[:len(s.Points)-1]
	}
	area := 0.0
	for i := range s.Points {
		from, to := s.edge(i)
		area += (from[0] - to[0]) * (from[1] + to[1] - 2*s.Points[0][1])
	}
	if area < 0 {
		slices.Reverse(s.Points)
	}
	return area != 0
}

// form makes a delta, a sum over a dimension of data, or an integral, and gives the variable that stands for it.
func (s scope) form(kind string, args []cty.Value, at hcl.Range) cty.Value {
	domain, ok := s.spatial(kind, at)
	if !ok {
		return cty.DynamicVal
	} else if s.symbols.forms == nil {
		return s.fail(at, "Outside a pde", "This use of %s has a meaning only inside a pde block.", kind)
	}
	form := Form{Kind: kind}
	if last := len(args) - 1; last > 0 && args[last].Type() == cty.String && !args[last].IsNull() {
		form.Over, args = args[last].AsString(), args[:last]
	}
	switch {
	case kind == "delta" && (form.Over != "" || len(args) > len(domain.Space)):
		return s.fail(at, "Invalid delta", "Write delta(x - xw, y - yw), with at most one argument for each axis of space.")
	case kind != "delta" && len(args) != 1:
		return s.fail(at, "Wrong number of arguments", `Write integral(f), integral(f, "FACE") or sum(f, "DIMENSION").`)
	case kind == "integral" && form.Over != "" && !slices.Contains(domain.FaceNames(), form.Over):
		return s.fail(at, "Unknown face", "%s has no face %q. %s", domain.Address, form.Over, Suggest(form.Over, domain.FaceNames()))
	}
	return s.combine(at, func(exprs ...sym.Expr) sym.Expr {
		form.Args = exprs
		var texts []string
		for _, e := range exprs {
			texts = append(texts, e.String())
		}
		if form.Over != "" {
			texts = append(texts, fmt.Sprintf("%q", form.Over))
		}
		name := kind + "(" + strings.Join(texts, ", ") + ")"
		if len(name) > 200 {
			meaning, _ := Meaning(form)
			name = fmt.Sprintf("%s(%.8x)", kind, sha256.Sum256(meaning))
		}
		s.symbols.forms[name] = form
		return sym.Var(name)
	}, args...)
}
