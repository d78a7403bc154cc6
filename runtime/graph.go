package runtime

import (
	"slices"

	"github.com/thalweg/thalweg/dsl"
)

// Vertex is one instance, output or check, with the addresses that it depends on.
type Vertex struct {
	Address string   `json:"address"`
	IsStage bool     `json:"stage"`
	Needs   []string `json:"needs"`
}

// Graph lists what the spec holds, each vertex after those that it needs.
func (p *Plan) Graph() []Vertex {
	var graph []Vertex
	listed := map[string]bool{}
	var add func(address string, isStage bool, reads *dsl.Reads, uses any) string
	add = func(address string, isStage bool, reads *dsl.Reads, uses any) string {
		if listed[address] {
			return address
		}
		listed[address] = true
		needs := []string{}
		for _, node := range p.Needs(reads) {
			needs = append(needs, node.Address)
		}
		dsl.Walk(uses, func(value any) {
			switch value := value.(type) {
			case dsl.Ref:
				needs = append(needs, p.source(value).Address)
			case *dsl.Domain:
				needs = append(needs, add(value.Address, false, &dsl.Reads{}, nil))
			case *dsl.Problem:
				needs = append(needs, add(value.Address, false, &dsl.Reads{}, value.Domain))
			}
		})
		slices.Sort(needs)
		graph = append(graph, Vertex{address, isStage, slices.Compact(needs)})
		return address
	}
	for _, node := range p.Nodes {
		add(node.Address, node.IsStage(), node.Reads, node.Settings)
	}
	for _, pending := range p.Pending {
		add(pending.Address, true, pending.Reads, nil)
	}
	for _, check := range p.Checks {
		add(check.Address, false, check.Reads, nil)
	}
	for _, output := range p.Outputs {
		add("output."+output.Name, false, output.Reads, output.Value)
	}
	return graph
}
