package report

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/runtime"
)

// provenance is what it takes to get the same results again.
type provenance struct {
	Build, Backends string
	Variables       []entry
	Spec            []file
	Inputs          []folded[file]
	Stages          []folded[*runtime.Node]
}

type file struct{ Name, SHA256, ReadBy string }

func provenanceOf(plan *runtime.Plan, nodes []*runtime.Node) (p provenance, err error) {
	if p.Build, err = runtime.Build(); err != nil {
		return p, err
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Spec.Files)) {
		text := plan.Spec.Files[name].Bytes
		if variable, isFlag := strings.CutPrefix(name, "--var "); isFlag {
			p.Variables = append(p.Variables, entry{variable, withoutSecrets(string(text))})
		} else {
			p.Spec = append(p.Spec, file{Name: relative(plan.Spec.Dir, name), SHA256: fmt.Sprintf("%x", sha256.Sum256(text))})
		}
	}
	backends, listed := map[string]bool{}, map[string]bool{}
	var inputs []file
	add := func(f file) {
		if !listed[f.Name+f.SHA256] {
			listed[f.Name+f.SHA256], inputs = true, append(inputs, f)
		}
	}
	for _, node := range nodes {
		backends[node.Result.Backend] = true
		for _, input := range node.Recipe.Inputs {
			add(file{relative(plan.Spec.Dir, input.Path), input.SHA256, node.Address})
		}
		// A download is known by the digest that the spec demands of it.
		if path := node.Settings.Path("path"); len(node.Recipe.Inputs) == 0 && node.Settings.Has("sha256") {
			add(file{withoutSecrets(path), node.Settings.Text("sha256"), node.Address})
		}
	}
	p.Backends = dsl.Listing(slices.Sorted(maps.Keys(backends)))
	p.Inputs, p.Stages = fold(inputs, func(f file) string { return f.ReadBy }), fold(nodes, addressOf)
	return p, nil
}

// relative names a file from the spec's folder, or by the end of its path if it lies
// far from there: a report is handed to others, who need not learn the machine's folders.
func relative(dir, path string) string {
	dir, _ = filepath.Abs(dir)
	absolute, _ := filepath.Abs(path)
	if name, err := filepath.Rel(dir, absolute); err == nil && !strings.HasPrefix(filepath.ToSlash(name), "../../") {
		return filepath.ToSlash(name)
	}
	return "…/" + filepath.Base(filepath.Dir(absolute)) + "/" + filepath.Base(absolute)
}

// withoutSecrets takes from a URL the parts in which passwords and tokens travel. Other text is unchanged.
func withoutSecrets(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return text
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}
