package dsl

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// ReadBlock evaluates a text that holds one block of the schema's type, with any
// variables and locals, and gives its settings. Each of the variables is name=value.
func ReadBlock(name string, text []byte, schema *Schema, variables []string) (*Settings, error) {
	file, diags := hclsyntax.ParseConfig(text, name, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	root := &source{named: map[string]map[string]*hclsyntax.Block{}, locals: map[string]*hclsyntax.Attribute{}}
	l := &loader{spec: &Spec{Files: map[string]*hcl.File{name: file}, root: root, Secrets: newSecrets(), texts: map[string]string{}, meshes: map[string]*Shape{}}}
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		l.declare(root, block)
	}
	assigned, diags := l.spec.Assign(nil, variables)
	only := &onlyBlock{schema: schema}
	_, problems := l.spec.Evaluate(Options{Variables: assigned}, only)
	if diags = diags.Extend(l.diags).Extend(problems); diags.HasErrors() {
		return nil, diags
	}
	return only.settings, nil
}

// onlyBlock is a Resolver that keeps the settings of the block that it is given.
type onlyBlock struct {
	schema   *Schema
	settings *Settings
}

func (o *onlyBlock) Schemas(string) []*Schema { return []*Schema{o.schema} }

func (o *onlyBlock) Resolve(instance *Instance) (*Handle, error) {
	o.settings = instance.Settings
	return &Handle{Address: instance.Address}, nil
}
