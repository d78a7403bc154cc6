package dsl

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// choice is one value of a swept setting, with its name in a key.
type choice struct {
	label string
	value cty.Value
}

// choicesOf reads a list of values, or an object whose keys name them.
func choicesOf(values cty.Value) (choices []choice) {
	for key, value := range values.Elements() {
		label, ok := labelOf(value)
		if isObject(values) {
			label = key.AsString()
		} else if !ok {
			label = strconv.Itoa(len(choices))
		}
		choices = append(choices, choice{label, value})
	}
	return choices
}

// labelOf spells a plain value, or a list of them as 32x32.
func labelOf(value cty.Value) (string, bool) {
	if !isSequence(value) {
		return asText(value)
	}
	var parts []string
	for _, item := range value.Elements() {
		part, ok := asText(item)
		if !ok {
			return "", false
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "x"), parts != nil
}

// grid gives every combination of some settings' values. The keys spell the values, so adding one renames no member.
func (s scope) grid(axes cty.Value, at hcl.Range) cty.Value {
	if !isObject(axes) || axes.LengthInt() == 0 {
		return s.fail(at, "Invalid grid", "Write grid({ NAME = [VALUES], ... }).")
	}
	var names []string
	var choices [][]choice
	size := 1
	for name, values := range axes.Elements() {
		if !isSequence(values) && !isObject(values) || values.LengthInt() == 0 {
			return s.fail(at, "Invalid grid", "%s needs a list of at least one value, or an object that names them.", name.AsString())
		} else if size *= values.LengthInt(); size > maxInstances {
			return s.fail(at, "Invalid grid", "A grid may have at most %d members.", maxInstances)
		}
		names, choices = append(names, name.AsString()), append(choices, choicesOf(values))
	}
	members := make(map[string]cty.Value, size)
	for rest := range size {
		labels, member := make([]string, len(names)), map[string]cty.Value{}
		for i, name := range names {
			chosen := choices[i][rest%len(choices[i])]
			labels[i], member[name], rest = name+"="+chosen.label, chosen.value, rest/len(choices[i])
		}
		key := strings.Join(labels, ",")
		if _, repeated := members[key]; repeated {
			return s.fail(at, "Invalid grid", "The member %s appears twice.", key)
		}
		members[key] = cty.ObjectVal(member)
	}
	return cty.ObjectVal(members)
}

// randomDesign draws each value from a hash of the seed, the member and the setting's name.
// So more members, or another setting, leave the earlier draws as they were.
func (s scope) randomDesign(args []cty.Value, at hcl.Range) cty.Value {
	args = append(args, cty.Zero)
	if len(args) < 3 || len(args) > 4 || !isObject(args[1]) || args[1].LengthInt() == 0 {
		return s.fail(at, "Invalid design", "Write random_design(SIZE, { NAME = VALUES, ... }), and a seed after that if you like.")
	}
	size, _ := asNumber(args[0])
	seed, isNumber := asNumber(args[2])
	if size < 1 || size > maxInstances || size != math.Floor(size) || !isNumber {
		return s.fail(at, "Invalid design", "The size is a whole number from 1 to %d, and the seed a number.", maxInstances)
	}
	draws := map[string]func(share float64) cty.Value{}
	for name, values := range args[1].Elements() {
		if draws[name.AsString()] = distributionOf(values); draws[name.AsString()] == nil {
			return s.fail(at, "Invalid design", "%s needs a list of values to choose from, or { uniform = [low, high] }, { log = [low, high] } above zero, "+
				"or { integer = [low, high] }, with low below high.", name.AsString())
		}
	}
	members := make(map[string]cty.Value, int(size))
	for i := range int(size) {
		member := map[string]cty.Value{}
		for name, draw := range draws {
			sum := sha256.Sum256(fmt.Appendln(nil, seed, i, name))
			member[name] = draw(float64(binary.LittleEndian.Uint64(sum[:])>>11) / (1 << 53))
		}
		members[strconv.Itoa(i)] = cty.ObjectVal(member)
	}
	return cty.ObjectVal(members)
}

// distributionOf gives the quantile function that a value describes, or nil.
func distributionOf(value cty.Value) func(share float64) cty.Value {
	if isSequence(value) && value.LengthInt() > 0 {
		items := value.AsValueSlice()
		return func(share float64) cty.Value { return items[int(share*float64(len(items)))] }
	} else if !isObject(value) || value.LengthInt() != 1 {
		return nil
	}
	kind, ends := sortedKeys(value.AsValueMap())[0], value.AsValueSlice()[0]
	if !isSequence(ends) || ends.LengthInt() != 2 {
		return nil
	}
	low, isLow := asNumber(ends.AsValueSlice()[0])
	high, isHigh := asNumber(ends.AsValueSlice()[1])
	// Five digits of the range are enough to read, and hide how processors differ in the last bit.
	rounded := func(number float64) cty.Value {
		digits := 5 + max(0, math.Ceil(math.Log10(math.Abs(number)/(high-low))))
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', int(min(digits, 17)), 64), 64)
		return cty.MustParseNumberVal(formatNumber(min(max(number, low), high)))
	}
	switch {
	case !isLow || !isHigh || low >= high || math.IsInf(high-low, 0):
	case kind == "uniform":
		return func(share float64) cty.Value { return rounded(low + share*(high-low)) }
	case kind == "log" && low > 0:
		return func(share float64) cty.Value {
			return rounded(math.Exp((1-share)*math.Log(low) + share*math.Log(high)))
		}
	case kind == "integer" && low == math.Floor(low) && high == math.Floor(high):
		return func(share float64) cty.Value {
			return cty.NumberFloatVal(min(low+math.Floor(share*(high-low+1)), high))
		}
	}
	return nil
}

func isUnknown(value cty.Value) bool { return !value.IsWhollyKnown() }

func (s scope) design(name string, args []cty.Value, at hcl.Range) cty.Value {
	switch {
	case slices.ContainsFunc(args, isUnknown):
		return cty.DynamicVal
	case name == "grid":
		return s.grid(args[0], at)
	}
	return s.randomDesign(args, at)
}
