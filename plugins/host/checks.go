package host

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
)

// Kinds are the kinds of block that a plugin may add types to.
var Kinds = []string{"model", "solver", "data", "metric"}

// checkSchema refuses what the decoder could not use, and puts defaults in the form that settings hold.
func checkSchema(schema *dsl.Schema, name string) error {
	if !slices.Contains(Kinds, schema.Kind) {
		return errors.New("a plugin adds only model, solver, data and metric types")
	}
	if !hclsyntax.ValidIdentifier(name) {
		return errors.New("its name must be letters, digits and underscores")
	}
	errs := []error{checkAttributes(schema.Attributes)}
	for _, nested := range schema.Blocks {
		errs = append(errs, checkAttributes(nested.Attributes))
	}
	return errors.Join(errs...)
}

func checkAttributes(attributes []dsl.Attribute) error {
	seen := map[string]bool{"for_each": true}
	for i, attribute := range attributes {
		element := attribute.Type
		for kind, inner := element.Container(); kind == "list" || kind == "map"; kind, inner = element.Container() {
			element = inner
		}
		switch {
		case seen[attribute.Name] || !hclsyntax.ValidIdentifier(attribute.Name):
			return fmt.Errorf("the setting name %q is taken or not a name", attribute.Name)
		case !slices.Contains([]dsl.Type{dsl.Number, dsl.Integer, dsl.String, dsl.Bool, dsl.FilePath, dsl.Expression, dsl.Datasets,
			dsl.Variable, dsl.Model, dsl.DomainRef, dsl.ProblemRef, dsl.Any, dsl.Symbolic}, element):
			return fmt.Errorf("%s has the unknown type %q", attribute.Name, attribute.Type)
		case attribute.Default != nil && !suits(attribute.Default, attribute.Type):
			return fmt.Errorf("the default of %s, %v, is not of the type %s", attribute.Name, attribute.Default, attribute.Type)
		}
		seen[attribute.Name], attributes[i].Default = true, asSetting(attribute.Default)
	}
	return nil
}

// suits reports whether a value from JSON can be a default of the type.
func suits(value any, t dsl.Type) bool {
	container, element := t.Container()
	all := func(items []any) bool {
		return !slices.ContainsFunc(items, func(item any) bool { return !suits(item, element) })
	}
	if t == dsl.Any || t == dsl.Symbolic {
		return true
	}
	switch value := value.(type) {
	case float64:
		return t == dsl.Number || t == dsl.Integer && value == math.Floor(value)
	case string:
		return t == dsl.String
	case bool:
		return t == dsl.Bool
	case []any:
		return container == "list" && all(value)
	case map[string]any:
		return container == "map" && all(slices.Collect(maps.Values(value)))
	}
	return false
}

func asSetting(value any) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = asSetting(item)
		}
	case map[string]any:
		object := dsl.NewSettings()
		for _, name := range slices.Sorted(maps.Keys(value)) {
			object.Set(name, asSetting(value[name]))
		}
		return object
	}
	return value
}

func checkDescription(kind string, d *plugins.Description) error {
	switch {
	case d == nil:
		return errors.New("it is missing")
	case kind == "model" && d.Model == nil:
		return errors.New("it has no signature")
	case d.Model != nil:
		if err := checkSignature(d.Model); err != nil {
			return err
		}
	}
	for _, dataset := range append(slices.Collect(maps.Values(d.Parts)), d.Dataset) {
		if dataset != nil && slices.ContainsFunc(dataset.Variables, func(v *plugins.Variable) bool {
			return v == nil || v.Name == "" || len(v.Dims) != len(v.Shape) || len(v.Range) != 0 && len(v.Range) != 2
		}) {
			return errors.New("each variable needs a name, and a length for each dimension")
		}
	}
	return nil
}

func checkSignature(signature *plugins.Signature) error {
	if signature == nil {
		return errors.New("it gave no signature")
	}
	if signature.Derivatives != plugins.NoDerivatives && signature.Derivatives != plugins.FirstDerivatives {
		return fmt.Errorf("a plugin can offer first derivatives, not %q", signature.Derivatives)
	}
	for _, bound := range signature.Bounds {
		if bound.Low >= bound.High {
			return fmt.Errorf("the bounds of %s, %v and %v, leave no room", bound.Name, bound.Low, bound.High)
		}
	}
	return nil
}

func isFinite(value float64) bool { return value-value == 0 }

// checkFinite refuses infinities, and NaN unless it may stand for a gap.
func checkFinite(dataset *plugins.Dataset, allowGaps bool) error {
	if dataset == nil {
		return nil
	}
	for _, v := range dataset.Variables {
		for at, value := range v.Values {
			if !isFinite(value) && !(allowGaps && math.IsNaN(value)) {
				return nonFinite(v, at, dataset)
			}
		}
	}
	return nil
}

func nonFinite(v *plugins.Variable, at int, coordinates *plugins.Dataset) error {
	if len(v.Dims) == 0 {
		return fmt.Errorf("it gave %s = %v", v.Name, v.Values[at])
	}
	return fmt.Errorf("it gave %s = %v at %s", v.Name, v.Values[at], coordinates.Place(v.Dims, v.Shape, at))
}

// checkOver demands a finite variable of the name, over the dimensions in any order.
func checkOver(dataset *plugins.Dataset, name string, dims []string, shape []int, coordinates *plugins.Dataset) error {
	v := dataset.Variable(name)
	if v == nil || v.IsText {
		return fmt.Errorf("it gave no numbers for %s", name)
	}
	fits := len(v.Dims) == len(dims)
	for i, dim := range v.Dims {
		at := slices.Index(dims, dim)
		fits = fits && at >= 0 && shape[at] == v.Shape[i]
	}
	if !fits {
		return fmt.Errorf("it gave %s over %v with the shape %v, not over %v with the shape %v", name, v.Dims, v.Shape, dims, shape)
	}
	for at, value := range v.Values {
		if !isFinite(value) {
			return nonFinite(v, at, coordinates)
		}
	}
	return nil
}
