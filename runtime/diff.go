package runtime

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/thalweg/thalweg/runtime/store"
)

// Difference is one way in which a run differs from an earlier one.
type Difference struct {
	Address string
	// Change is a phrase, such as "steps changed from 5 to 10".
	Change string
}

// Diff compares the settings and values of two runs' stages, then their checks and outputs.
func Diff(results *store.Store, before, after *store.Run) ([]Difference, error) {
	var found []Difference
	note := func(address string, changes ...string) {
		for _, change := range changes {
			found = append(found, Difference{address, change})
		}
	}
	old, now := keysOf(before), keysOf(after)
	for _, address := range unionOfKeys(old, now) {
		switch {
		case old[address] == now[address]:
		case old[address] == "":
			note(address, "has a result only in run "+after.ID)
		case now[address] == "":
			note(address, "has a result only in run "+before.ID)
		default:
			changes, err := compareResults(results, old[address], now[address])
			if err != nil {
				return nil, err
			}
			note(address, changes...)
		}
	}
	was, is := verdictsOf(before), verdictsOf(after)
	for _, address := range unionOfKeys(was, is) {
		if change := compareValues(was, is, address); change != "" {
			note(address, change)
		}
	}
	return found, nil
}

func keysOf(run *store.Run) map[string]string {
	keys := map[string]string{}
	for _, stage := range run.Stages {
		keys[stage.Address] = stage.Key
	}
	return keys
}

// verdictsOf gives a run's checks and outputs by address.
func verdictsOf(run *store.Run) map[string]any {
	verdicts := map[string]any{}
	for _, check := range run.Checks {
		if verdicts[check.Address] = "failed"; check.Passed {
			verdicts[check.Address] = "passed"
		}
	}
	for name, value := range run.Outputs {
		verdicts["output."+name] = value
	}
	return verdicts
}

func compareResults(results *store.Store, oldKey, newKey string) ([]string, error) {
	var both [2]*store.Manifest
	for i, key := range []string{oldKey, newKey} {
		manifest, err := results.Manifest(key)
		if both[i] = manifest; manifest == nil {
			return []string{"differs, but one of its results is no longer in the store"}, err
		}
	}
	changes := changesBetween(&both[0].Recipe, &both[1].Recipe)
	before, after := repeatable(both[0]), repeatable(both[1])
	for _, name := range unionOfKeys(before, after) {
		if change := compareValues(before, after, name); change != "" {
			changes = append(changes, name+" "+change)
		}
	}
	return changes, nil
}

// repeatable is the values of a result that another run would give too.
func repeatable(result *store.Manifest) map[string]any {
	values := maps.Clone(result.Values)
	for _, name := range result.Description.Timed {
		delete(values, name)
	}
	return values
}

// compareValues says how the value of a name moved, or nothing if it did not.
func compareValues(before, after map[string]any, name string) string {
	spell := func(values map[string]any) string {
		if _, ok := values[name]; !ok {
			return "nothing"
		}
		text, _ := json.Marshal(values[name])
		return string(text)
	}
	from, to := spell(before), spell(after)
	if from == to {
		return ""
	}
	change := "went " + fromTo(from, to)
	old, _ := before[name].(float64)
	if now, ok := after[name].(float64); ok && old != 0 {
		change += fmt.Sprintf(" (%+.3g%%)", 100*(now-old)/max(old, -old))
	}
	return change
}
