package dsl

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// plainFunctions are Terraform's functions, which take values and not formulas.
var plainFunctions = map[string]function.Function{
	"chomp": stdlib.ChompFunc, "chunklist": stdlib.ChunklistFunc, "coalesce": stdlib.CoalesceFunc,
	"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
	"contains": stdlib.ContainsFunc, "csvdecode": stdlib.CSVDecodeFunc, "distinct": stdlib.DistinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "format": stdlib.FormatFunc,
	"formatdate": stdlib.FormatDateFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
	"join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"keys": stdlib.KeysFunc, "lookup": stdlib.LookupFunc, "lower": stdlib.LowerFunc, "merge": stdlib.MergeFunc,
	"parseint": stdlib.ParseIntFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
	"reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
	"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
	"substr": stdlib.SubstrFunc, "timeadd": stdlib.TimeAddFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
	"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"range":        define(rangeOf, true, cty.Number),
	"length":       define(lengthOf, false, cty.DynamicPseudoType),
	"index":        define(indexOf, false, cty.DynamicPseudoType, cty.DynamicPseudoType),
	"one":          define(oneOf, false, cty.List(cty.DynamicPseudoType)),
	"replace":      define(replaceIn, false, cty.String, cty.String, cty.String),
	"setproduct":   define(productOf, true, cty.DynamicPseudoType),
	"transpose":    define(transposeOf, false, cty.Map(cty.List(cty.String))),
	"matchkeys":    define(matchKeys, false, cty.List(cty.DynamicPseudoType), cty.List(cty.String), cty.List(cty.String)),
	"basename":     textMap(filepath.Base),
	"dirname":      textMap(filepath.Dir),
	"urlencode":    textMap(url.QueryEscape),
	"base64encode": textMap(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
	"sha256":       textMap(func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }),
	"alltrue":      quantifier(cty.False),
	"anytrue":      quantifier(cty.True),
	"startswith":   textTest(strings.HasPrefix),
	"endswith":     textTest(strings.HasSuffix),
	"strcontains":  textTest(strings.Contains),
}

func define(call func([]cty.Value) (cty.Value, error), variadic bool, types ...cty.Type) function.Function {
	spec := &function.Spec{Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return call(args) }}
	for _, t := range types {
		spec.Params = append(spec.Params, function.Parameter{Name: "value", Type: t})
	}
	if variadic {
		spec.VarParam = &spec.Params[0]
	}
	return function.New(spec)
}

// rangeOf is Terraform's range without its limit of 1,024. Each value is start + i * step, so that rounding does not add up.
func rangeOf(args []cty.Value) (cty.Value, error) {
	if len(args) == 1 {
		args = []cty.Value{cty.Zero, args[0]}
	}
	if len(args) == 2 {
		args = append(args, cty.NumberIntVal(1))
		if args[1].LessThan(args[0]).True() {
			args[2] = cty.NumberIntVal(-1)
		}
	}
	if len(args) > 3 || args[2].Equals(cty.Zero).True() {
		return cty.NilVal, errors.New("write range(limit), range(start, limit) or range(start, limit, step), with a step that is not zero")
	}
	steps, _ := asNumber(args[1].Subtract(args[0]).Divide(args[2]))
	if steps > maxInstances {
		return cty.NilVal, fmt.Errorf("a range may have at most %d values", maxInstances)
	}
	count, start, step := int64(max(0, math.Ceil(steps-1e-9))), args[0].AsBigFloat(), args[2].AsBigFloat()
	values, whole := make([]cty.Value, 0, count), start.IsInt() && step.IsInt()
	for i := range count {
		if whole {
			values, start = append(values, cty.NumberVal(start)), new(big.Float).SetPrec(512).Add(start, step)
			continue
		}
		number, _ := asNumber(args[0].Add(args[2].Multiply(cty.NumberIntVal(i))))
		// Parsed from its shortest text, the number equals the one that a user would type.
		exact, _, _ := big.ParseFloat(formatNumber(number), 10, 512, big.ToNearestEven)
		values = append(values, cty.NumberVal(exact))
	}
	return cty.TupleVal(values), nil
}

func lengthOf(args []cty.Value) (cty.Value, error) {
	if isSequence(args[0]) || isObject(args[0]) {
		return cty.NumberIntVal(int64(args[0].LengthInt())), nil
	}
	if args[0].Type() == cty.String {
		return stdlib.Strlen(args[0])
	}
	return cty.NilVal, fmt.Errorf("%s has no length", describe(args[0]))
}

func indexOf(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	if isSequence(args[0]) {
		if i := slices.IndexFunc(args[0].AsValueSlice(), func(v cty.Value) bool { return v.Equals(args[1]).RawEquals(cty.True) }); i >= 0 {
			return cty.NumberIntVal(int64(i)), nil
		}
	}
	return cty.NilVal, fmt.Errorf("the list does not hold %s", describe(args[1]))
}

func oneOf(args []cty.Value) (cty.Value, error) {
	items := append(args[0].AsValueSlice(), cty.NullVal(cty.DynamicPseudoType))
	if len(items) > 2 {
		return cty.NilVal, errors.New("the list has more than one element")
	}
	return items[0], nil
}

// quantifier gives decisive if the list holds it, and its opposite otherwise.
func quantifier(decisive cty.Value) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		if slices.ContainsFunc(args[0].AsValueSlice(), func(v cty.Value) bool { return v.RawEquals(cty.True) == decisive.True() }) {
			return decisive, nil
		}
		return decisive.Not(), nil
	}, false, cty.List(cty.Bool))
}

func textTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, false, cty.String, cty.String)
}

func textMap(change func(string) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) { return cty.StringVal(change(args[0].AsString())), nil }, false, cty.String)
}

// replaceIn takes a part between slashes as a regular expression.
func replaceIn(args []cty.Value) (cty.Value, error) {
	if part := args[1].AsString(); len(part) > 1 && strings.HasPrefix(part, "/") && strings.HasSuffix(part, "/") {
		return stdlib.RegexReplace(args[0], cty.StringVal(part[1:len(part)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}

func productOf(args []cty.Value) (cty.Value, error) {
	size := 1.0
	for _, arg := range args {
		if isSequence(arg) {
			size *= float64(arg.LengthInt())
		}
	}
	if size > maxInstances {
		return cty.NilVal, fmt.Errorf("a product may have at most %d members", maxInstances)
	}
	return stdlib.SetProduct(args...)
}

// transposeOf swaps the keys and values of a map of lists.
func transposeOf(args []cty.Value) (cty.Value, error) {
	if !args[0].IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	swapped := map[string]any{}
	for key, list := range args[0].Elements() {
		if list.IsNull() {
			continue
		}
		for _, item := range list.AsValueSlice() {
			if text, ok := asText(item); ok {
				keys, _ := swapped[text].([]any)
				swapped[text] = append(keys, key.AsString())
			}
		}
	}
	return fromResult(swapped), nil
}

// matchKeys keeps the values whose keys, at the same positions, are among those sought.
func matchKeys(args []cty.Value) (cty.Value, error) {
	if !cty.TupleVal(args).IsWhollyKnown() {
		return cty.DynamicVal, nil
	}
	values, keys, sought := args[0].AsValueSlice(), args[1].AsValueSlice(), args[2].AsValueSlice()
	if len(values) != len(keys) {
		return cty.NilVal, errors.New("there must be one key for each value")
	}
	var kept []cty.Value
	for i, key := range keys {
		if slices.ContainsFunc(sought, key.RawEquals) {
			kept = append(kept, values[i])
		}
	}
	return cty.TupleVal(kept), nil
}
