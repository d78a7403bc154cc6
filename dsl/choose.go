package dsl

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Fate is how far a stage has come in this apply.
type Fate int

// A stage is Lost if it, or a stage that it needs, has failed.
const (
	Done Fate = iota
	Awaited
	Lost
)

// best gives the key of the least or greatest number, or metric. The first wins a tie, and null is passed over.
func (s scope) best(name string, scores cty.Value, at hcl.Range) cty.Value {
	if !scores.IsKnown() {
		return scores
	} else if !isObject(scores) && (!isSequence(scores) || scores.Type().IsSetType()) {
		return s.fail(at, "Invalid operand", "%s takes an object or a list of numbers or metrics, not %s.", name, describe(scores))
	}
	winner, least, known := cty.NilVal, 0.0, true
	for key, score := range scores.Elements() {
		if r, ok := unwrap[reference](score); ok && r.variable == "" && slices.Contains(r.handle.ValueNames, "value") {
			score = s.index(score, cty.StringVal("value"), at)
		}
		number, ok := asNumber(score)
		switch number = pick(name == "argmin", number, -number); {
		case !score.IsKnown():
			known = false
		case score.IsNull():
		case !ok:
			return s.fail(at, "Invalid operand", "%s compares numbers or metrics, not %s. Name the score: %[1]s({ for key, member in ... : key => member.loss }).", name, describe(score))
		case winner == cty.NilVal || number < least:
			winner, least = key, number
		}
	}
	if !known {
		return cty.DynamicVal
	} else if winner == cty.NilVal {
		return s.fail(at, "Empty list", "%s needs at least one value.", name)
	}
	return winner
}

// succeeded leaves out the members that failed, or that need a stage that did. It is not known until all have had their turn, nor if all failed.
func (s scope) succeeded(expr hclsyntax.Expression) cty.Value {
	inner := s
	inner.reads = &Reads{}
	defer s.reads.link(inner.reads)
	members := inner.eval(expr)
	if !members.IsKnown() {
		return members
	} else if !isObject(members) {
		return s.fail(expr.Range(), "Invalid operand", "succeeded takes the instances of a block that has for_each, or an object, not %s.", describe(members))
	}
	kept := map[string]cty.Value{}
	for key, member := range members.Elements() {
		if inner.isDone(member, expr.Range()) {
			kept[key.AsString()] = member
		}
	}
	if len(kept) == members.LengthInt() {
		return members
	}
	fates := map[Fate]bool{}
	for handle := range inner.reads.All() {
		if fates[handle.Fate()] = true; fates[Awaited] {
			break
		}
	}
	if fates[Awaited] || !fates[Lost] || len(kept) == 0 {
		return cty.DynamicVal
	}
	return cty.ObjectVal(kept)
}

// isDone reports whether a value is known, and all the stages in it have results. It notes those as read.
func (s scope) isDone(value cty.Value, at hcl.Range) bool {
	done := value.IsKnown()
	if r, ok := unwrap[reference](value); ok {
		handle := pick(r.handle.Whole != nil, r.handle.Whole, r.handle)
		s.reads.handles, done = append(s.reads.handles, handle), handle.Fate() == Done
	} else if child, ok := unwrap[*module](value); ok {
		for _, name := range sortedKeys(child.named["output"]) {
			done = s.isDone(s.index(value, cty.StringVal(name), at), at) && done
		}
	} else if isObject(value) || isSequence(value) {
		for _, item := range value.Elements() {
			done = s.isDone(item, at) && done
		}
	}
	return done
}
