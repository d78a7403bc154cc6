package dsl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Baselines are the recorded runs that checks compare with.
type Baselines interface {
	// Values gives what the run of a name had within a block, such as metric.error
	// or output.skill, by address. It is nil if there is no such run.
	Values(run, block string) (map[string]any, error)
	// Succeeds reports whether the present run is to take a name.
	Succeeds(run string) bool
}

// judge decodes a check, giving the name baseline the values of the run that it compares with.
// What that run lacks is no mistake in the spec: it is returned, as the reason why the check fails.
func (s scope) judge(block *hclsyntax.Block) (inner scope, settings *Settings, complete bool, lacks []string) {
	if block.Body.Attributes["baseline"] == nil {
		settings, complete = s.decode(block, checkSchema)
		return s, settings, complete, nil
	}
	s = s.with("baseline", cty.DynamicVal)
	mistakes := len(*s.sink)
	settings, complete = s.decode(block, checkSchema)
	name := settings.Text("baseline")
	if name == "" || s.Baselines == nil || s.dry || len(*s.sink) > mistakes {
		return s, settings, complete, nil
	}
	past, found, err := s.baseline(name, block)
	if err != nil {
		s.fail(block.Body.Attributes["baseline"].Range(), "Cannot read the baseline", "%s", sentence(err.Error()))
		return s, settings, false, nil
	}
	s = s.with("baseline", past).quiet()
	if settings, complete = s.decode(block, checkSchema); !s.sink.HasErrors() {
		return s, settings, complete, nil
	}
	if s.Baselines.Succeeds(name) { // the first of its name, or the first with this value
		return s, settings, false, nil
	} else if !found {
		return s, settings, true, []string{fmt.Sprintf("There is no run named %q. Make one with apply --name %[1]s.", name)}
	}
	for _, diag := range Tidy(*s.sink) {
		lacks = append(lacks, fmt.Sprintf("In the run %q: %s", name, diag.Detail))
	}
	return s, settings, true, slices.Compact(lacks)
}

// baseline is an object of what a run had for the blocks that a check names as baseline.KIND.NAME.
func (s scope) baseline(run string, check *hclsyntax.Block) (_ cty.Value, found bool, _ error) {
	kinds := map[string]map[string]cty.Value{}
	for _, attribute := range sortedAttributes(check.Body) {
		for _, traversal := range attribute.Expr.Variables() {
			if traversal.RootName() != "baseline" {
				continue
			} else if len(traversal) < 3 {
				return cty.NilVal, false, errors.New("write baseline.KIND.NAME, as in baseline.metric.error.value or baseline.output.skill")
			}
			steps := stepNames(traversal[1:3])
			value, ok, err := s.pastBlock(run, s.prefix+steps[0]+"."+steps[1])
			if found = ok; err != nil {
				return cty.NilVal, false, err
			}
			if kinds[steps[0]] == nil {
				kinds[steps[0]] = map[string]cty.Value{}
			}
			if value != cty.NilVal {
				kinds[steps[0]][steps[1]] = value
			}
		}
	}
	object := map[string]cty.Value{}
	for kind, blocks := range kinds {
		object[kind] = cty.ObjectVal(blocks)
	}
	return cty.ObjectVal(object), found, nil
}

// pastBlock is a block's value in a run, if it had one. It is read once, however many checks use it.
func (s scope) pastBlock(run, block string) (_ cty.Value, found bool, _ error) {
	if value, ok := s.past[[2]string{run, block}]; ok {
		return value, true, nil
	}
	values, err := s.Baselines.Values(run, block)
	if len(values) == 0 {
		return cty.NilVal, values != nil, err
	}
	root := map[string]any{}
	for address, value := range values {
		steps, within := append([]string{""}, addressSteps(strings.TrimPrefix(address, block))...), root
		for _, step := range steps[:len(steps)-1] {
			if _, ok := within[step].(map[string]any); !ok {
				within[step] = map[string]any{}
			}
			within = within[step].(map[string]any)
		}
		within[steps[len(steps)-1]] = value
	}
	s.past[[2]string{run, block}] = fromResult(root[""])
	return s.past[[2]string{run, block}], true, err
}

// addressSteps splits the end of an address, such as ["a"].metric.error[2], into its names and keys.
func addressSteps(rest string) (steps []string) {
	for rest != "" {
		end := strings.IndexAny(rest[1:]+".", pick(rest[0] == '[', "]", ".[")) + 1
		step := rest[1:end]
		if quoted, err := strconv.QuotedPrefix(rest[1:]); err == nil {
			step, _ = strconv.Unquote(quoted)
			end = len(quoted) + 1
		}
		steps, rest = append(steps, step), strings.TrimPrefix(rest[end:], "]")
	}
	return steps
}
