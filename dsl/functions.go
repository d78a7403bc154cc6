package dsl

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/thalweg/thalweg/dsl/sym"
)

// function evaluates a call. Mathematical functions serve numbers and formulas alike; the rest are Terraform's.
func (s scope) function(call *hclsyntax.FunctionCallExpr) cty.Value {
	if call.Name == "try" || call.Name == "can" {
		return s.attempt(call)
	}
	args, at := s.evalAll(call.Args), call.Range()
	if call.ExpandFinal {
		last := args[len(args)-1]
		if !last.IsKnown() {
			return last
		} else if !isSequence(last) {
			return s.fail(at, "Invalid expansion", "The argument before ... must be a list, not %s.", describe(last))
		}
		args = append(args[:len(args)-1], last.AsValueSlice()...)
	}
	if _, ok := plainFunctions[call.Name]; ok {
		if slices.ContainsFunc(args, func(v cty.Value) bool { return !v.IsKnown() }) {
			return cty.DynamicVal
		}
		plain := *call
		plain.Args, plain.ExpandFinal = literals(args, call.Args), false
		return s.plain(&plain, &hcl.EvalContext{Functions: plainFunctions})
	}
	arity, ok := arityOf(call.Name)
	switch {
	case slices.Contains(geometryFunctions, call.Name) && len(args) > 0:
		return s.geometry(call.Name, args, at)
	case call.Name == "sum" && len(args) == 2 && args[1].Type() == cty.String:
		return s.form(call.Name, args, at)
	case !ok:
		return s.fail(call.NameRange, "Unknown function", "There is no function %q. %s", call.Name, Suggest(call.Name, FunctionNames()))
	case call.Name == "log" && len(args) == 2:
		return s.fail(at, "Wrong number of arguments", "log is the natural logarithm. For another base write log(x) / log(base).")
	case arity >= 0 && len(args) != arity:
		return s.fail(at, "Wrong number of arguments", "%s takes %d, not %d.", call.Name, arity, len(args))
	case arity < 0 && len(args) < 1 || call.Name == "d" && len(args) < 2:
		return s.fail(at, "Wrong number of arguments", "%s needs more than %d.", call.Name, len(args))
	}
	if f, ok := sym.Functions[call.Name]; ok {
		return s.combine(at, f.Build, args...)
	}
	switch call.Name {
	case "dot":
		return s.dot(args[0], args[1], at)
	case "unknown":
		return s.unknown(args, at)
	case "min", "max", "sum", "mean", "median":
		return s.reduce(call.Name, args, at)
	}
	return s.calculus(call, args)
}

var otherArity = map[string]int{"dot": 2, "unknown": 2, "min": -1, "max": -1, "sum": 1, "mean": 1, "median": 1, "try": -1, "can": 1}

func arityOf(name string) (int, bool) {
	if f, ok := sym.Functions[name]; ok {
		return f.Arity, true
	}
	if arity, ok := calculusArity[name]; ok {
		return arity, true
	}
	if slices.Contains(geometryFunctions, name) {
		return -1, true
	}
	arity, ok := otherArity[name]
	return arity, ok
}

// FunctionNames lists the functions that specs may call.
func FunctionNames() []string {
	names := slices.Concat(sortedKeys(plainFunctions), sortedKeys(sym.Functions), sortedKeys(calculusArity), sortedKeys(otherArity), geometryFunctions)
	slices.Sort(names)
	return names
}

func (s scope) attempt(call *hclsyntax.FunctionCallExpr) cty.Value {
	for i, arg := range call.Args {
		if call.Name == "try" && i == len(call.Args)-1 {
			return s.eval(arg)
		}
		quiet := s.quiet()
		value := quiet.eval(arg)
		failed := quiet.sink.HasErrors()
		if call.Name == "can" && (failed || value.IsKnown()) {
			return cty.BoolVal(!failed)
		}
		if !failed {
			return value
		}
	}
	return s.fail(call.Range(), "Wrong number of arguments", "%s needs an argument.", call.Name)
}

func (s scope) unknown(args []cty.Value, at hcl.Range) cty.Value {
	low, isLow := asNumber(args[0])
	high, isHigh := asNumber(args[1])
	if !args[0].IsKnown() || !args[1].IsKnown() {
		return cty.DynamicVal
	}
	if !isLow || !isHigh || low >= high || math.IsInf(high-low, 0) {
		return s.fail(at, "Invalid bounds", "Write unknown(low, high), with two numbers and low below high.")
	}
	return wrap(Unknown{low, high})
}

// reduce serves both min(a, b) and min(list).
func (s scope) reduce(name string, items []cty.Value, at hcl.Range) cty.Value {
	if len(items) == 1 && (isSequence(items[0]) || isObject(items[0])) {
		items = items[0].AsValueSlice()
	}
	if len(items) == 0 && name != "sum" {
		return s.fail(at, "Empty list", "%s needs at least one value.", name)
	}
	if name == "median" && slices.ContainsFunc(items, isFormula) {
		return s.fail(at, "Invalid operand", "median takes numbers, not expressions.")
	}
	return s.combine(at, func(terms ...sym.Expr) sym.Expr {
		switch name {
		case "sum":
			return sym.Sum(terms...)
		case "mean":
			return sym.Div(sym.Sum(terms...), sym.Const(float64(len(terms))))
		case "median":
			numbers := make([]float64, len(terms))
			for i, term := range terms {
				numbers[i], _ = term.Value()
			}
			slices.Sort(numbers)
			return sym.Const((numbers[(len(numbers)-1)/2] + numbers[len(numbers)/2]) / 2)
		}
		pick, best := map[string]func(a, b sym.Expr) sym.Expr{"min": sym.Min, "max": sym.Max}[name], terms[0]
		for _, term := range terms[1:] {
			best = pick(best, term)
		}
		return best
	}, items...)
}

var plainFunctions = map[string]function.Function{
	"chomp": stdlib.ChompFunc, "chunklist": stdlib.ChunklistFunc, "coalesce": stdlib.CoalesceFunc,
	"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
	"contains": stdlib.ContainsFunc, "csvdecode": stdlib.CSVDecodeFunc, "distinct": stdlib.DistinctFunc,
	"element": stdlib.ElementFunc, "flatten": stdlib.FlattenFunc, "format": stdlib.FormatFunc,
	"formatdate": stdlib.FormatDateFunc, "formatlist": stdlib.FormatListFunc, "indent": stdlib.IndentFunc,
	"join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc, "jsonencode": stdlib.JSONEncodeFunc,
	"keys": stdlib.KeysFunc, "lookup": stdlib.LookupFunc, "lower": stdlib.LowerFunc, "merge": stdlib.MergeFunc,
	"parseint": stdlib.ParseIntFunc, "regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc,
	"replace": stdlib.ReplaceFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setproduct": stdlib.SetProductFunc, "setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc,
	"slice": stdlib.SliceFunc, "sort": stdlib.SortFunc, "split": stdlib.SplitFunc, "strrev": stdlib.ReverseFunc,
	"substr": stdlib.SubstrFunc, "timeadd": stdlib.TimeAddFunc, "title": stdlib.TitleFunc, "trim": stdlib.TrimFunc,
	"trimprefix": stdlib.TrimPrefixFunc, "trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc,
	"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"range":       define(rangeOf, true, cty.Number),
	"length":      define(lengthOf, false, cty.DynamicPseudoType),
	"index":       define(indexOf, false, cty.DynamicPseudoType, cty.DynamicPseudoType),
	"one":         define(oneOf, false, cty.List(cty.DynamicPseudoType)),
	"alltrue":     quantifier(cty.False),
	"anytrue":     quantifier(cty.True),
	"startswith":  textTest(strings.HasPrefix),
	"endswith":    textTest(strings.HasSuffix),
	"strcontains": textTest(strings.Contains),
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
	var values []cty.Value
	for i := range int64(max(0, math.Ceil(steps-1e-9))) {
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
