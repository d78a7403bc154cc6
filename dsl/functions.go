package dsl

import (
	"math"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl/sym"
)

// function evaluates a call. Mathematical functions serve numbers and formulas alike; the rest are Terraform's.
func (s scope) function(call *hclsyntax.FunctionCallExpr) cty.Value {
	if call.Name == "try" || call.Name == "can" {
		return s.attempt(call)
	} else if call.Name == "succeeded" && len(call.Args) == 1 {
		return s.succeeded(call.Args[0])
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
	case !ok && s.symbols != nil && len(call.Name) == 1 && otherSpellings[call.Name] == "":
		return s.fail(call.NameRange, "Unknown function", "There is no function %q. A field or parameter is written without arguments; say where a condition holds with on.", call.Name)
	case !ok && otherSpellings[call.Name] != "":
		return s.fail(call.NameRange, "Unknown function", "There is no function %q. Write %s.", call.Name, otherSpellings[call.Name])
	case !ok:
		return s.fail(call.NameRange, "Unknown function", "There is no function %q. %s", call.Name, Suggest(call.Name, FunctionNames()))
	case call.Name == "log" && len(args) == 2:
		return s.fail(at, "Wrong number of arguments", "log is the natural logarithm. For another base write log(x) / log(base).")
	case arity >= 0 && len(args) != arity:
		return s.fail(at, "Wrong number of arguments", "%s takes %d %s, not %d.", call.Name, arity, pick(arity == 1, "argument", "arguments"), len(args))
	case call.Name == "d" && len(args) < 2:
		return s.fail(at, "Wrong number of arguments", "d takes an expression and then coordinates, as in d(u, x).")
	case len(args) < 1:
		return s.fail(at, "Wrong number of arguments", "%s needs at least one argument.", call.Name)
	}
	if fileArity[call.Name] > 0 {
		return s.fileFunction(call.Name, args, at)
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
	case "grid", "random_design":
		return s.design(call.Name, args, at)
	case "argmin", "argmax":
		return s.best(call.Name, args[0], at)
	case "succeeded":
		return s.fail(at, "Invalid expansion", "succeeded takes one object, without dots.")
	}
	return s.calculus(call, args)
}

// otherSpellings maps what other tools call a function to what a spec writes.
var otherSpellings = map[string]string{
	"ln": "log(x)", "arcsin": "asin(x)", "arccos": "acos(x)", "arctan": "atan(x)", "diff": "d(u, x)", "D": "d(u, x)", "dx": "d(u, x)", "dt": "d(u, t)",
	"where": "c ? a : b", "heaviside": "x < 0 ? 0 : 1", "mod": "a % b", "len": "length(list)", "linspace": "range(start, limit, step)",
}

var otherArity = map[string]int{"dot": 2, "unknown": 2, "min": -1, "max": -1, "sum": 1, "mean": 1, "median": 1, "try": -1, "can": 1, "nonsensitive": 1,
	"grid": 1, "random_design": -1, "argmin": 1, "argmax": 1, "succeeded": 1}

func arityOf(name string) (int, bool) {
	if f, ok := sym.Functions[name]; ok {
		return f.Arity, true
	}
	if arity, ok := calculusArity[name]; ok {
		return arity, true
	}
	if arity, ok := fileArity[name]; ok {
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
	names := slices.Concat(sortedKeys(plainFunctions), sortedKeys(sym.Functions), sortedKeys(calculusArity), sortedKeys(otherArity), sortedKeys(fileArity), geometryFunctions)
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
