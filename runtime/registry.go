// Package runtime takes a spec to a plan, and a plan to stored results. It knows
// block types only through the contract in package plugins.
package runtime

import (
	"crypto/sha256"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/plugins"
	"github.com/thalweg/thalweg/runtime/store"
)

// Registry holds the types of block that specs may use.
type Registry struct {
	schemas map[string][]*dsl.Schema // by kind
	types   map[*dsl.Schema]plugins.Type
}

// NewRegistry makes a registry of the given types.
func NewRegistry(types ...plugins.Type) (*Registry, error) {
	r := &Registry{map[string][]*dsl.Schema{}, map[*dsl.Schema]plugins.Type{}}
	return r, r.Add(types...)
}

// Add registers more types, passing over those that it already has.
func (r *Registry) Add(types ...plugins.Type) error {
	for _, blockType := range types {
		schema := blockType.Schema()
		if r.types[schema] != nil {
			continue
		}
		if r.Find(schema.Kind, schema.Type) != nil {
			return fmt.Errorf("%s is defined twice", schema.Title())
		}
		r.schemas[schema.Kind], r.types[schema] = append(r.schemas[schema.Kind], schema), blockType
	}
	return nil
}

// Schemas lists the types of one kind.
func (r *Registry) Schemas(kind string) []*dsl.Schema { return r.schemas[kind] }

// Find gives a type, or nil.
func (r *Registry) Find(kind, name string) plugins.Type {
	if i := slices.IndexFunc(r.schemas[kind], func(s *dsl.Schema) bool { return s.Type == name }); i >= 0 {
		return r.types[r.schemas[kind][i]]
	}
	return nil
}

// Build identifies this program's code: its version or revision, or the executable's hash if it was not built from a clean one.
var Build = sync.OnceValues(func() (string, error) {
	settings := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		if info.Main.Sum != "" { // go install of a version, which must share results with every other
			return fmt.Sprintf("%x", sha256.Sum256([]byte(info.Main.Sum))), nil
		}
	}
	if settings["vcs.modified"] == "false" {
		return settings["vcs.revision"], nil
	}
	executable, err := os.Executable()
	if err != nil {
		return "", err
	}
	return store.HashFile(executable)
})
