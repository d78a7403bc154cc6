package dsl

import (
	"math"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Limits on a spec, far above what anyone writes by hand or by script.
const (
	maxSourceBytes = 64 << 20
	maxNesting     = 500
	maxOperators   = 20_000
	maxDigits      = 1000
	// maxDepth bounds the expressions in evaluation at once, through all the locals and blocks that they refer to.
	maxDepth     = 100_000
	maxInstances = 1_000_000
	// Beyond censusAbove instances, those of the whole spec are counted before any more are planned.
	censusAbove = 20_000
	// maxIterations bounds the turns of all for expressions together.
	maxIterations = 10_000_000
	// maxValueSize bounds the elements of one value, where 16 bytes of text count as one.
	maxValueSize = 4_000_000
)

// Limits on what is reported, since one slip in a generated spec or a sweep repeats thousands of times.
const (
	maxSyntaxMistakes = 100
	maxFailedMembers  = 5
)

// admits counts more instances in, and reports whether the spec stays within the limit.
func (ev *evaluator) admits(more int) bool {
	before := ev.instances
	if ev.instances += more; !ev.counting && before <= censusAbove && ev.instances > censusAbove && ev.instances <= maxInstances {
		census := &evaluator{Options: ev.Options, resolver: ev.resolver, spec: ev.spec, entered: map[string]bool{}, counting: true}
		root := census.newModule(ev.spec.root, "")
		root.assignVariables(ev.Variables)
		if root.evaluateAll(); census.instances > maxInstances {
			ev.instances = census.instances
		}
	}
	return ev.instances <= maxInstances
}

// count counts the members of a for_each. They stand in for the block's instances, being as many.
func (s scope) count(expr hclsyntax.Expression) cty.Value {
	if s.instances <= maxInstances {
		if members := s.eval(expr); isSequence(members) || isObject(members) {
			s.instances += members.LengthInt()
			return members
		}
	}
	return cty.DynamicVal
}

// bounded refuses a value that has outgrown the limits. Locals that each double the
// one before take little memory, but for ever to go through.
func (s scope) bounded(value cty.Value, at hcl.Range) cty.Value {
	if value.Type() == cty.Number && value.IsKnown() && !value.IsNull() {
		switch number, _ := asNumber(value); {
		case math.IsInf(number, 0) && !value.AsBigFloat().IsInf():
			return s.fail(at, "Number too large", "This is beyond the largest number, 1.8e308.")
		case number == 0:
			return cty.Zero
		}
	}
	// After one refusal the same growth starts again, around the unknown value.
	if room := pick(s.outgrown, maxNesting, maxValueSize); !fits(value, &room, maxNesting) {
		if !s.outgrown {
			s.diags = append(s.diags, mistake(at, "Value too large", "A value may hold at most %d elements, nested at most %d deep.", maxValueSize, maxNesting))
		}
		s.outgrown = true
		return cty.DynamicVal
	}
	return value
}

func fits(value cty.Value, room *int, depth int) bool {
	if *room--; value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
		*room -= len(value.AsString()) / 16
	}
	if isSequence(value) && value.Type().IsSetType() { // going through a set sorts it
		*room -= value.LengthInt()
	} else if isSequence(value) || isObject(value) {
		for _, item := range value.Elements() {
			if depth == 0 || !fits(item, room, depth-1) {
				return false
			}
		}
	}
	return *room >= 0
}
