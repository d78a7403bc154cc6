package runtime

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// Estimate is what running a stage is expected to take. Zero is unknown.
type Estimate struct {
	// Seconds is the median of like stages that have run.
	Seconds float64 `json:"seconds,omitempty"`
	// Bytes is the least memory that it needs: for its inputs, its result, and the work that it describes.
	Bytes float64 `json:"bytes,omitempty"`
}

// precedentsPerBlock bounds the manifests that an estimate reads, however large a sweep is.
const precedentsPerBlock = 32

var (
	// timeless are the settings that bear little on how long a stage takes.
	timeless = []string{"seed", "fold", "parameters", "rate", "final_rate", "weights", "penalties", "variables", "select", "rename", "units"}
	// counted are those that a description's Work accounts for.
	counted = []string{"steps", "hidden"}
	keyPart = regexp.MustCompile(`\[("(\\.|[^"\\])*"|[^\]]*)\]`)
)

// BlockOf is an address without the keys of instances.
func BlockOf(address string) string {
	if open := strings.IndexByte(address, '['); open < 0 {
		return address
	} else if strings.IndexByte(address, ']') == len(address)-1 {
		return address[:open]
	}
	return keyPart.ReplaceAllString(address, "")
}

// Estimates covers the stages that will run, by address.
func (p *Plan) Estimates() map[string]Estimate {
	estimates, precedents := map[string]Estimate{}, p.precedents()
	for _, node := range p.Nodes {
		if !node.Runs() {
			continue
		}
		read, files, whole := p.inputBytes(node)
		result, _ := resultBytes(node)
		estimate := Estimate{Bytes: read + result + node.Description.Cost.Bytes}
		var times []float64
		if alike := precedents[node.Schema]; alike != nil {
			for _, before := range alike[likeness(p.publicRecipe(node), node.Description)] {
				if ratio := (read + files + 1e5) / (before.Read + 1e5); !whole || ratio < 1.5 && ratio > 1/1.5 {
					times = append(times, before.Seconds*cmp.Or(node.Description.Cost.Work, 1)/cmp.Or(before.Description.Cost.Work, 1))
				}
			}
		}
		if slices.Sort(times); times != nil {
			estimate.Seconds = times[len(times)/2]
		}
		estimates[node.Address] = estimate
	}
	return estimates
}

// precedents gathers the results of this plan, and of the blocks that will run in recent runs, by their type and likeness.
func (p *Plan) precedents() map[*dsl.Schema]map[string][]*store.Manifest {
	found, running := map[*dsl.Schema]map[string][]*store.Manifest{}, map[string]*dsl.Schema{}
	for _, node := range p.Nodes {
		if node.Runs() {
			running[BlockOf(node.Address)] = node.Schema
		}
	}
	if len(running) == 0 {
		return nil
	}
	taken, seen := map[string]int{}, map[string]bool{}
	take := func(address, key string, schema *dsl.Schema, manifest *store.Manifest) {
		if block := BlockOf(address); schema != nil && !seen[key] && taken[block] < precedentsPerBlock {
			if taken[block], seen[key] = taken[block]+1, true; manifest == nil {
				manifest, _ = p.Store.Manifest(key)
			}
			if manifest == nil || manifest.Recipe.Type != schema.Type {
				return
			} else if found[schema] == nil {
				found[schema] = map[string][]*store.Manifest{}
			}
			if like := likeness(&manifest.Recipe, manifest.Description); len(found[schema][like]) < precedentsPerBlock {
				found[schema][like] = append(found[schema][like], manifest)
			}
		}
	}
	for _, node := range p.Nodes {
		if node.Result != nil {
			take(node.Address, node.Key, node.Schema, node.Result)
		}
	}
	recalled := 0
	for run, err := range p.Store.Runs(p.Name) {
		if recalled++; err != nil || recalled > runsRecalled {
			break
		}
		for _, stage := range run.Stages {
			take(stage.Address, stage.Key, running[BlockOf(stage.Address)], nil)
		}
	}
	return found
}

// likeness is the same for stages of one type that differ in nothing that bears on their time, but for their Work and the size of their inputs.
func likeness(recipe *store.Recipe, description *plugins.Description) string {
	var outline func(value any) any
	outline = func(value any) any {
		switch value := value.(type) {
		case *dsl.Settings:
			kept := dsl.NewSettings()
			for _, name := range value.Names() {
				if !slices.Contains(timeless, name) && (description.Cost.Work == 0 || !slices.Contains(counted, name)) {
					kept.Set(name, outline(value.Value(name)))
				}
			}
			return kept
		case []any:
			items := make([]any, len(value))
			for i, item := range value {
				items[i] = outline(item)
			}
			return items
		case dsl.Ref:
			return outline(recipe.Declared[value.Key])
		case *dsl.Problem:
			return []any{value.Domain, value.Fields, len(value.Equations)}
		}
		return value
	}
	text, _ := dsl.Meaning([]any{description.Cost.Work > 0, outline(recipe.Settings)})
	return string(text)
}

// inputBytes is the size of what a stage reads, or of as much of that as is known.
func (p *Plan) inputBytes(node *Node) (results, files float64, whole bool) {
	for _, input := range node.Recipe.Inputs {
		if info, err := os.Stat(input.Path); err == nil {
			files += float64(info.Size())
		}
	}
	seen, whole := map[*Node]bool{}, true
	dsl.Walk(node.Settings, func(value any) {
		if ref, ok := value.(dsl.Ref); ok && !seen[p.source(ref)] {
			size, known := resultBytes(p.source(ref))
			seen[p.source(ref)], results, whole = true, results+size, whole && known
		}
	})
	return results, files, whole
}

func resultBytes(node *Node) (bytes float64, whole bool) {
	if node.Result != nil {
		for _, blob := range node.Result.Blobs {
			bytes += float64(blob.Size)
		}
		return bytes, true
	}
	whole = true
	add := func(dataset *plugins.Dataset) {
		for _, v := range cmp.Or(dataset, &plugins.Dataset{}).Variables {
			bytes, whole = bytes+8*float64(max(v.Size(), 0)), whole && v.Size() != plugins.UnknownLength
		}
	}
	add(node.Description.Dataset)
	for _, part := range node.Description.Parts {
		add(part)
	}
	return bytes, whole
}
