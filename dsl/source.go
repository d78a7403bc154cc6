// Package dsl turns HCL text into a checked spec: it loads files, evaluates
// blocks against their schemas, and lowers equations to symbolic expressions.
package dsl

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Kinds of block that have a type label before their name, and those that do not.
var (
	typedKinds = []string{"coupling", "data", "metric", "model", "plot", "solver"}
	plainKinds = []string{"calibrate", "check", "discover", "domain", "export", "module", "operator", "output",
		"pde", "pinn", "plugin", "predict", "surrogate", "train", "variable"}
)

func isKind(name string) bool {
	return slices.Contains(typedKinds, name) || slices.Contains(plainKinds, name)
}

// Spec is a parsed spec with its modules, not yet evaluated.
type Spec struct {
	// Dir is the folder from which relative paths start.
	Dir string
	// Files holds the text of every file read, for quoting in diagnostics.
	Files map[string]*hcl.File
	// Broken is set if some text could not be parsed, so that evaluating would mislead.
	Broken bool
	// Secrets grow as the spec is evaluated.
	Secrets *Secrets
	root    *source
	// texts are the files that functions have read.
	texts map[string]string
	// meshes are the shapes made from them, by the arguments of mesh.
	meshes map[string]*Shape
}

// source is the files of one module.
type source struct {
	dir     string
	blocks  []*hclsyntax.Block
	named   map[string]map[string]*hclsyntax.Block // by kind, then name
	locals  map[string]*hclsyntax.Attribute
	modules map[string]*source
}

type loader struct {
	spec   *Spec
	diags  hcl.Diagnostics
	open   []string // folders being loaded, to catch a module that includes itself
	loaded map[string]*source
}

// Load parses one .hcl file, or all those in a folder.
func Load(path string) (*Spec, hcl.Diagnostics) {
	l := &loader{spec: &Spec{Files: map[string]*hcl.File{}, Secrets: newSecrets(), texts: map[string]string{}, meshes: map[string]*Shape{}}, loaded: map[string]*source{}}
	if l.spec.root = l.load(path, nil); l.spec.root != nil {
		l.spec.Dir = l.spec.root.dir
		if len(l.diags)+len(l.spec.root.blocks)+len(l.spec.root.locals) == 0 { // as a failed copy leaves, which must not pass a gate
			l.diags = hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Empty spec", Detail: "There are no blocks in " + path + "."}}
		}
	}
	return l.spec, l.diags
}

// Addresses lists the spec's own blocks as KIND.NAME, in the order written.
func (s *Spec) Addresses() (addresses []string) {
	if s.root != nil {
		for _, block := range s.root.blocks {
			addresses = append(addresses, block.Type+"."+nameOf(block))
		}
	}
	return addresses
}

// SourceFiles lists a spec's own files: the path itself, or the visible .hcl files in it.
func SourceFiles(path string) ([]string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file or folder %s", path)
	} else if err != nil {
		return nil, err
	}
	if hasExtension(path, ".json") && !info.IsDir() {
		return nil, fmt.Errorf("%s is JSON, and a spec is written in HCL", path)
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		if name := entry.Name(); hasExtension(name, ".hcl") && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			files = append(files, filepath.Join(path, name))
		}
	}
	if files == nil {
		return nil, fmt.Errorf("the folder %s has no .hcl files", path)
	}
	return files, nil
}

func (l *loader) load(path string, from *hcl.Range) *source {
	files, err := SourceFiles(path)
	var first string
	if err == nil {
		first, err = filepath.Abs(files[0])
	}
	if err == nil && slices.Contains(l.open, first) {
		err = fmt.Errorf("%s includes itself", path)
	}
	if err != nil {
		l.spec.Broken = true
		l.diags = append(l.diags, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Cannot read the spec", Detail: sentence(err.Error()), Subject: from})
		return nil
	}
	identity := fmt.Sprint(first, len(files))
	if s := l.loaded[identity]; s != nil {
		return s
	}
	l.open = append(l.open, first)
	defer func() { l.open = l.open[:len(l.open)-1] }()

	s := &source{dir: filepath.Dir(first), named: map[string]map[string]*hclsyntax.Block{},
		locals: map[string]*hclsyntax.Attribute{}, modules: map[string]*source{}}
	l.loaded[identity] = s
	for _, name := range files {
		file, diags := ParseFile(name)
		l.spec.Files[name], l.diags = file, append(l.diags, diags...)
		if diags.HasErrors() {
			l.spec.Broken = true
			continue
		}
		body := file.Body.(*hclsyntax.Body)
		for _, attribute := range sortedAttributes(body) {
			l.fail(attribute.NameRange, "Setting outside a block", "Put %s inside a block; a constant of your own goes in locals { }.", attribute.Name)
		}
		for _, block := range body.Blocks {
			l.declare(s, block)
		}
	}
	return s
}

func (l *loader) fail(at hcl.Range, summary, format string, args ...any) {
	l.diags = append(l.diags, mistake(at, summary, format, args...))
}

func (l *loader) declare(s *source, block *hclsyntax.Block) {
	header := block.Type + ` "NAME"`
	if slices.Contains(typedKinds, block.Type) {
		header = block.Type + ` "TYPE" "NAME"`
	}
	switch {
	case block.Type == "locals":
		l.declareLocals(s, block)
		return
	case !isKind(block.Type):
		l.fail(block.TypeRange, "Unknown kind of block", "There is no kind of block %q. %s", block.Type,
			Suggest(block.Type, slices.Concat(typedKinds, plainKinds, []string{"locals"})))
		return
	case len(block.Labels) != strings.Count(header, " "):
		l.fail(block.DefRange(), "Wrong number of labels", "Write this block as %s { }.", header)
		return
	}
	name := nameOf(block)
	if !hclsyntax.ValidIdentifier(name) {
		l.fail(block.DefRange(), "Invalid name", "%q cannot be referred to: a name starts with a letter and has only letters, digits and underscores.", name)
		return
	}
	if first := s.named[block.Type][name]; first != nil {
		l.fail(block.DefRange(), "Repeated name", "%s.%s is already declared at %s. Names are unique within a kind.", block.Type, name, line(first.DefRange()))
		return
	}
	if s.named[block.Type] == nil {
		s.named[block.Type] = map[string]*hclsyntax.Block{}
	}
	s.named[block.Type][name] = block
	s.blocks = append(s.blocks, block)
	if block.Type == "module" {
		s.modules[name] = l.loadModule(block)
	}
}

func (l *loader) declareLocals(s *source, block *hclsyntax.Block) {
	if len(block.Labels) > 0 || len(block.Body.Blocks) > 0 {
		l.fail(block.DefRange(), "Invalid locals", "Write locals { name = value }, without labels or inner blocks.")
	}
	for _, attribute := range sortedAttributes(block.Body) {
		if first := s.locals[attribute.Name]; first != nil {
			l.fail(attribute.NameRange, "Repeated name", "local.%s is already declared at %s.", attribute.Name, line(first.NameRange))
			continue
		}
		s.locals[attribute.Name] = attribute
	}
}

func (l *loader) loadModule(block *hclsyntax.Block) *source {
	if attribute := block.Body.Attributes["source"]; attribute != nil {
		if value, diags := attribute.Expr.Value(nil); !diags.HasErrors() && value.Type() == cty.String && !value.IsNull() {
			path := value.AsString()
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(block.TypeRange.Filename), path)
			}
			return l.load(path, attribute.Expr.Range().Ptr())
		}
	}
	l.fail(block.DefRange(), "Module without a source", `A module needs source = "./folder", written as a plain string.`)
	return nil
}

func nameOf(block *hclsyntax.Block) string { return block.Labels[len(block.Labels)-1] }

func sortedAttributes(body *hclsyntax.Body) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(body.Attributes), func(a, b *hclsyntax.Attribute) int {
		return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte
	})
}

func sortedKeys[T any](table map[string]T) []string { return slices.Sorted(maps.Keys(table)) }
