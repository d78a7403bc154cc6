package runtime

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/thalweg/thalweg/dsl"
)

// Matches reports whether an address is the pattern's, or lies within it as an
// instance of a block or a block of a module. Quotes around keys are optional.
func Matches(address, pattern string) bool {
	rest, ok := strings.CutPrefix(strings.ReplaceAll(address, `"`, ""), strings.ReplaceAll(pattern, `"`, ""))
	return ok && (rest == "" || rest[0] == '[' || rest[0] == '.')
}

func matchesAny(address string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(address, pattern) })
}

// Wants reports whether the targets include an address.
func (p *Project) Wants(address string) bool {
	return len(p.Targets) == 0 || matchesAny(address, p.Targets)
}

// Needs lists the nodes whose values an expression read.
func (p *Plan) Needs(reads *dsl.Reads) []*Node {
	var nodes []*Node
	for handle := range reads.All() {
		nodes = append(nodes, p.byAddress[handle.Address])
	}
	return nodes
}

// Awaited names the first few stages that have to run before an expression has a value.
func (p *Plan) Awaited(reads *dsl.Reads) string {
	const most = 4
	var addresses []string
	for handle := range reads.All() {
		if !p.byAddress[handle.Address].Runs() {
			continue
		} else if len(addresses) == most {
			return strings.Join(addresses, ", ") + " and more"
		}
		addresses = append(addresses, handle.Address)
	}
	return strings.Join(addresses, ", ")
}

// selectTargets marks the nodes that the targets need. What only cached stages
// need is wanted too, so that every address of the spec has a result afterwards.
func (p *Plan) selectTargets() hcl.Diagnostics {
	var addresses []string
	var want func(nodes ...*Node)
	seen := map[any]bool{}
	wantRead := func(reads *dsl.Reads) {
		for handle := range reads.Beyond(seen) {
			want(p.byAddress[handle.Address])
		}
	}
	want = func(nodes ...*Node) {
		for _, node := range nodes {
			if !node.Wanted {
				// Of the nodes that share a key, one that is wanted is sure to get the result.
				if node.Wanted = true; !p.byKey[node.Key].Wanted {
					p.byKey[node.Key] = node
				}
				if want(node.Inputs...); len(p.Targets) > 0 {
					wantRead(node.Reads)
				}
			}
		}
	}
	for _, node := range p.Nodes {
		if addresses = append(addresses, node.Address); p.Wants(node.Address) {
			want(node)
		}
	}
	if len(p.Targets)+len(p.Replace) == 0 {
		return nil
	}
	consider := func(address string, reads *dsl.Reads) {
		within := slices.ContainsFunc(p.Targets, func(target string) bool { return Matches(target, address) })
		if addresses = append(addresses, address); within || p.Wants(address) {
			wantRead(reads)
		}
	}
	for _, pending := range p.Pending {
		consider(pending.Address, pending.Reads)
	}
	for _, check := range p.Checks {
		consider(check.Address, check.Reads)
	}
	for _, output := range p.Outputs {
		if consider("output."+output.Name, output.Reads); p.Wants("output." + output.Name) {
			dsl.Walk(output.Value, func(value any) {
				if ref, ok := value.(dsl.Ref); ok {
					want(p.source(ref))
				}
			})
		}
	}
	var diags hcl.Diagnostics
	for _, pattern := range slices.Concat(p.Targets, p.Replace) {
		if !slices.ContainsFunc(addresses, func(address string) bool { return Matches(address, pattern) }) &&
			!slices.ContainsFunc(p.Pending, func(pending dsl.Pending) bool { return Matches(pattern, pending.Address) }) {
			diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Unknown address",
				Detail: fmt.Sprintf("The spec has no %s. %s", pattern, dsl.Suggest(pattern, addresses))})
		}
	}
	for _, pattern := range p.Replace {
		if node := p.byAddress[pattern]; node != nil && !node.IsStage() {
			diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Nothing to replace",
				Detail: pattern + " is a declaration, which does no work. Replace the stage that uses it."})
		}
	}
	return diags
}
