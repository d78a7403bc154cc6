package runtime

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// runsRecalled is how far back a plan looks for what an address meant before.
const runsRecalled = 20

// Reasons says why each stage that will run is not cached, by address.
func (p *Plan) Reasons() map[string][]string {
	reasons, sought := map[string][]string{}, map[string]*Node{}
	for _, node := range p.Nodes {
		if node.Runs() {
			reasons[node.Address], sought[node.Address] = []string{"new"}, node
		}
	}
	if len(sought) == 0 {
		return reasons
	}
	recalled := 0
	for run, err := range p.Store.Runs(p.Name) {
		if recalled++; err != nil || recalled > runsRecalled || len(sought) == 0 {
			break
		}
		for _, stage := range run.Stages {
			if node := sought[stage.Address]; node != nil {
				reasons[stage.Address] = p.changesSince(stage.Key, node)
				delete(sought, stage.Address)
			}
		}
	}
	for address := range reasons {
		if node := p.byAddress[address]; node.replaces != "" {
			reasons[address] = []string{"asked for by --replace"}
		} else if p.Store.HasCheckpoint(node.Key) {
			reasons[address] = []string{"resumes from its checkpoint"}
		}
	}
	return reasons
}

func (p *Plan) changesSince(key string, node *Node) []string {
	before, _ := p.Store.Manifest(key)
	if before == nil {
		return []string{"its earlier result is no longer in the store"}
	}
	changes := changesBetween(&before.Recipe, p.publicRecipe(node))
	if most := 5; len(changes) > most {
		return append(changes[:most], fmt.Sprintf("and %d more changes", len(changes)-most))
	}
	return changes
}

func changesBetween(before, after *store.Recipe) []string {
	old, now := flattenRecipe(before), flattenRecipe(after)
	var changes []string
	for _, name := range unionOfKeys(old, now) {
		from, had := old[name]
		to, has := now[name]
		switch {
		case from.meaning == to.meaning:
		case !had:
			changes = append(changes, name+" was added"+to.shown(", as "))
		case !has:
			changes = append(changes, name+" was removed"+from.shown(", and was "))
		case to.source != "":
			changes = append(changes, to.source+" changed")
		default:
			changes = append(changes, name+" changed "+fromTo(from.meaning, to.meaning))
		}
	}
	if changes = slices.Compact(changes); len(changes) == 0 {
		return []string{"the order of its settings changed"}
	}
	return changes
}

// longest is how many characters of a value are shown.
const longest = 70

func shorten(text string) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest-3]) + "..."
	}
	return text
}

// fromTo shows two values, and of long ones the part where they begin to differ.
func fromTo(before, after string) string {
	a, b, same := []rune(before), []rune(after), 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if start := same - longest/3; max(len(a), len(b)) > longest && start > 3 {
		before, after = "..."+string(a[start:]), "..."+string(b[start:])
	}
	return "from " + shorten(before) + " to " + shorten(after)
}

// ingredient is one comparable part of a recipe.
type ingredient struct {
	meaning string
	// source is what to name instead of showing the meaning, where that is a hash.
	source string
}

func (i ingredient) shown(lead string) string {
	if i.source != "" || i.meaning == "" {
		return ""
	}
	return lead + shorten(i.meaning)
}

type ingredients map[string]ingredient

func flattenRecipe(recipe *store.Recipe) ingredients {
	build, plugin, _ := strings.Cut(recipe.Code, "+")
	all := ingredients{
		"the build": {build, "Thalweg's build"}, "the plugin": {plugin, "the plugin's code"},
		"the type": {meaning: recipe.Type}, "the file type": {meaning: recipe.Extension},
		"the generation": {fmt.Sprint(recipe.Generation), "its generation (--replace)"},
	}
	for i, input := range recipe.Inputs {
		name := "the file"
		if len(recipe.Inputs) > 1 {
			name += " " + cmp.Or(input.Label, fmt.Sprint(i+1))
		}
		all[name] = ingredient{input.SHA256 + input.Label, "the file " + filepath.Base(input.Path)}
	}
	all.add("", recipe.Settings)
	// A declaration's settings go under the first setting that uses it, so that renaming it changes nothing.
	for declared, found := maps.Clone(recipe.Declared), true; found && len(declared) > 0; {
		found = false
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if key := all[name].meaning; declared[key] != nil {
				all.add(name, declared[key])
				delete(declared, key)
				found = true
			}
		}
	}
	return all
}

func (all ingredients) add(name string, value any) {
	switch value := value.(type) {
	case *dsl.Settings:
		for _, inner := range value.Names() {
			all.add(strings.TrimPrefix(name+"."+inner, "."), value.Value(inner))
		}
	case []any:
		if !slices.ContainsFunc(value, isCompound) {
			all[name] = ingredient{meaning: fmt.Sprint(value)}
			return
		}
		for i, item := range value {
			all.add(dsl.Component(name, i), item)
		}
	case *dsl.Problem:
		all.add(name, dsl.NewSettings("domain", value.Domain, "fields", value.Fields, "parameters", value.Parameters, "derived", value.Derived,
			"equations", dsl.Items(value.Equations), "initial", dsl.Items(value.Initial), "boundary", dsl.Items(value.Boundaries), "units", value.Units,
			"interpolate", value.Interpolate))
	case dsl.Boundary:
		all.add(name, dsl.NewSettings("on", value.On, "at", value.At, "conditions", dsl.Items(value.Conditions)))
	case *dsl.Domain:
		for _, axis := range value.Axes() {
			all.add(name+"."+axis.Name, dsl.NewSettings("range", []float64{axis.Low, axis.High}, "periodic", axis.Periodic, "units", value.Units[axis.Name]))
		}
		all.add(name+".shape", value.Shape)
		if value.Epoch != nil {
			all.add(name+".start", plugins.FormatDate(*value.Epoch))
		}
	case *dsl.Shape:
		meaning, _ := dsl.Meaning(value)
		all[name] = ingredient{string(meaning), name}
	case dsl.Ref:
		all[name] = ingredient{value.Key + value.Variable, "its input " + value.String()}
	case dsl.Path:
	case string:
		if all[name] = (ingredient{meaning: value}); strings.HasPrefix(value, dsl.Hidden) {
			all[name] = ingredient{value, name}
		}
	default:
		all[name] = ingredient{meaning: fmt.Sprint(value)}
	}
}

func isCompound(value any) bool {
	switch value.(type) {
	case float64, string, bool:
		return false
	}
	return true
}
