package dsl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// fileArity lists the functions that read files. What they read becomes part of the settings, and so of the key.
var fileArity = map[string]int{"file": 1, "fileexists": 1, "fileset": 2, "templatefile": 2}

func (s scope) fileFunction(name string, args []cty.Value, at hcl.Range) cty.Value {
	if !args[0].IsKnown() || !args[len(args)-1].IsKnown() {
		return cty.DynamicVal
	}
	path, ok := asText(args[0])
	if !ok {
		return s.fail(at, "Invalid path", "%s takes a path, not %s.", name, describe(args[0]))
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(s.dir, path)
	}
	switch name {
	case "fileexists":
		info, err := os.Stat(path)
		return cty.BoolVal(err == nil && info.Mode().IsRegular())
	case "fileset":
		return s.fileset(path, args[1], at)
	}
	// Each file is read once, so that all the rounds of an apply see the same text.
	if _, read := s.spec.texts[path]; !read {
		text, err := readText(path)
		if err == nil {
			err = checkUTF8(path, text)
		}
		if err != nil {
			return s.fail(at, "Cannot read a file", "%s", sentence(err.Error()))
		}
		s.spec.texts[path] = string(text)
	}
	if name == "file" {
		return cty.StringVal(s.spec.texts[path])
	}
	return s.template(path, args[1], at)
}

func (s scope) fileset(dir string, pattern cty.Value, at hcl.Range) cty.Value {
	text, _ := asText(pattern)
	names, err := doublestar.Glob(os.DirFS(dir), text, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if _, absent := os.Stat(dir); errors.Is(absent, fs.ErrNotExist) {
		return s.fail(at, "Cannot list files", "There is no folder %s.", dir)
	} else if err != nil || text == "" {
		return s.fail(at, "Cannot list files", `Write fileset("FOLDER", "*.csv") with a folder that can be read and a valid pattern.`)
	}
	if len(names) == 0 {
		return cty.SetValEmpty(cty.String)
	}
	return cty.SetVal(fromResult(Items(names)).AsValueSlice())
}

func (s scope) template(path string, names cty.Value, at hcl.Range) cty.Value {
	if !isObject(names) {
		return s.fail(at, "Invalid template", "templatefile takes a path and an object of names, not %s.", describe(names))
	}
	leave, ok := s.enter(path, at)
	if !ok {
		return cty.DynamicVal
	}
	defer leave()
	text := []byte(s.spec.texts[path])
	s.spec.Files[path] = &hcl.File{Bytes: text}
	tokens, _ := hclsyntax.LexTemplate(text, path, hcl.InitialPos)
	if s.report(syntaxTraps(text, tokens)) {
		return cty.DynamicVal
	}
	expr, diags := hclsyntax.ParseTemplate(text, path, hcl.InitialPos)
	if s.report(diags) {
		return cty.DynamicVal
	}
	s.names, s.symbols = nil, nil
	for name, value := range names.AsValueMap() {
		s = s.with(name, value)
	}
	return s.eval(expr)
}
