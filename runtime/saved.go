package runtime

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime/store"
)

// Snapshot is what a plan rests on and what it will do, so that a later apply can be held to it.
type Snapshot struct {
	Made  time.Time `json:"made"`
	Build string    `json:"build"`
	// Files has the hash of each file read, by its path from the spec's folder.
	Files map[string]string `json:"files"`
	// Sensitive has the hash of each sensitive variable, with this Salt.
	Sensitive map[string]string `json:"sensitive,omitempty"`
	Salt      string            `json:"salt"`
	// Plugins has the identity of each plugin's code, by address.
	Plugins map[string]string `json:"plugins,omitempty"`
	// Generations are those that --replace starts, by the key of the first.
	Generations map[string]int          `json:"generations,omitempty"`
	Stages      map[string]PlannedStage `json:"stages"`
	Pending     []string                `json:"pending,omitempty"`
}

// PlannedStage is one stage of a snapshot.
type PlannedStage struct {
	Key    string `json:"key"`
	Cached bool   `json:"cached"`
}

// Snapshot sums up the plan.
func (p *Plan) Snapshot() (_ *Snapshot, err error) {
	s := &Snapshot{Made: time.Now().UTC(), Files: map[string]string{}, Plugins: p.providers, Generations: map[string]int{}, Stages: map[string]PlannedStage{}}
	s.Salt = cmp.Or(p.Saved, &Snapshot{Salt: rand.Text()}).Salt
	s.Sensitive = p.hashSecrets(s.Salt)
	for path, text := range p.Spec.Texts() {
		if !strings.HasPrefix(path, "--var ") { // a flag's text, kept for quoting
			s.Files[p.fromSpec(path, s.Salt)] = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		}
	}
	for _, node := range p.Nodes {
		if !node.Wanted {
			continue
		}
		for _, input := range node.Recipe.Inputs {
			s.Files[p.fromSpec(input.Path, s.Salt)] = input.SHA256
		}
		if node.IsStage() {
			s.Stages[node.Address] = PlannedStage{node.Key, node.Result != nil}
		}
		if node.replaces != "" {
			s.Generations[node.replaces] = node.Recipe.Generation
		}
	}
	for _, pending := range p.Pending {
		s.Pending = append(s.Pending, pending.Address)
	}
	s.Build, err = Build()
	return s, err
}

// fromSpec names a file in a way that stays the same when the spec's folder moves, and that gives no sensitive value away.
func (p *Project) fromSpec(path, salt string) string {
	dir, _ := filepath.Abs(p.Spec.Dir)
	path, _ = filepath.Abs(path)
	if relative, err := filepath.Rel(dir, path); err == nil {
		path = relative
	}
	if path = filepath.ToSlash(path); p.Spec.Secrets.Scrub(path) != path {
		return saltedHash(salt, []byte(path))
	}
	return path
}

// Departures says how the plan differs from the saved one that its project is held to. Work done since is no difference.
func (p *Plan) Departures() ([]string, error) {
	saved := p.Saved
	now, err := p.Snapshot()
	if err != nil || now.Build != saved.Build {
		return []string{"Thalweg's build has changed"}, err
	}
	// Stages that have run since may have let pending blocks be evaluated, which then read more files.
	advanced := slices.ContainsFunc(saved.Pending, func(address string) bool { return !slices.Contains(now.Pending, address) })
	found := p.OtherSecrets()
	compare := func(before, after map[string]string, mayAppear func(name string) bool) {
		for _, name := range unionOfKeys(before, after) {
			switch {
			case before[name] == after[name] || before[name] == "" && mayAppear(name):
			case before[name] == "":
				found = append(found, name+" is new")
			case after[name] == "":
				found = append(found, name+" is gone")
			default:
				found = append(found, name+" has changed")
			}
		}
	}
	compare(saved.Files, now.Files, func(name string) bool { return advanced && filepath.Ext(name) != ".hcl" })
	compare(saved.Plugins, now.Plugins, saved.wasPending)
	if found != nil { // which explains the stages
		return found, nil
	}
	for _, address := range unionOfKeys(saved.Stages, now.Stages) {
		switch before, after := saved.Stages[address], now.Stages[address]; {
		case before.Key == "" && (saved.wasPending(address) || advanced && len(p.Targets) > 0):
		case before.Key != after.Key:
			found = append(found, address+" is no longer as planned")
		case before.Cached && !after.Cached:
			found = append(found, address+" is no longer in the store")
		}
	}
	return found, nil
}

// OtherSecrets says which sensitive variables differ from those of the saved plan, which has only their hashes.
func (p *Plan) OtherSecrets() (found []string) {
	now := p.hashSecrets(p.Saved.Salt)
	for _, name := range slices.Sorted(maps.Keys(p.Saved.Sensitive)) {
		if p.Saved.Sensitive[name] != now[name] {
			found = append(found, "var."+name+" has not been given the value that it was planned with")
		}
	}
	return found
}

func (p *Plan) hashSecrets(salt string) map[string]string {
	hashes := map[string]string{}
	for name, value := range p.Spec.Secrets.Variables() {
		hashes[name] = saltedHash(salt+name, []byte(value))
	}
	return hashes
}

func (s *Snapshot) wasPending(address string) bool { return matchesAny(address, s.Pending) }

// vouchFor refuses a file that may have changed since the saved plan. The plan could not hash
// the files of a pending stage, so those must be older than it, unless the spec writes them.
func (p *Plan) vouchFor(node *Node) error {
	if p.Saved == nil || !p.Saved.wasPending(node.Address) {
		return nil
	}
	for _, input := range node.Recipe.Inputs {
		sum, hashed := p.Saved.Files[p.fromSpec(input.Path, p.Saved.Salt)]
		if hashed && sum != input.SHA256 || !hashed && p.destinations[input.Path] == nil && store.ChangedSince(input.Path, p.Saved.Made) {
			return dsl.Errorf("path", "%s was written after the plan was saved. Plan again", input.Path)
		}
	}
	return nil
}

// unionOfKeys lists the keys of either map, in order.
func unionOfKeys[V any](a, b map[string]V) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}
