package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/thalweg/thalweg/dsl"
	"github.com/thalweg/thalweg/examples"
)

// listing is a fenced block of a page.
type listing struct {
	language, text string
	line           int
}

var fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func listingsOf(page string) (listings []listing) {
	text := string(must(os.ReadFile(page)))
	for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
		listings = append(listings, listing{text[at[2]:at[3]], text[at[4]:at[5]], strings.Count(text[:at[4]], "\n") + 1})
	}
	return listings
}

func manual() []string { return append(must(filepath.Glob("../../docs/*.md")), "../../README.md") }

// A listing that needs no other block and no file is validated whole. Of the others, the settings are checked.
func TestSpecsInTheManual(t *testing.T) {
	whole := 0
	for _, page := range manual() {
		for _, l := range listingsOf(page) {
			if l.language != "hcl" {
				continue
			}
			file, diags := hclsyntax.ParseConfig([]byte(l.text), page, hcl.Pos{Line: l.line, Column: 1})
			if diags.HasErrors() {
				t.Error(diags)
				continue
			}
			body := file.Body.(*hclsyntax.Body)
			for _, block := range body.Blocks {
				checkBlock(t, block, body, strings.Contains(l.text, "# ..."))
			}
			if isWhole(body) && !strings.Contains(l.text, "# ...") {
				whole++
				dir, problems := t.TempDir(), &strings.Builder{}
				if err := os.WriteFile(filepath.Join(dir, "main.hcl"), []byte(l.text), 0o666); err != nil || run([]string{"validate", dir}, io.Discard, problems) != 0 {
					t.Errorf("%s:%d: %v %s", page, l.line, err, problems)
				}
			}
		}
	}
	if whole == 0 {
		t.Error("no listing was taken for a whole spec")
	}
}

// schemasOf finds the schemas of a kind of block or, for an inner block that stands alone, those of that name.
func schemasOf(kind string) (schemas []*dsl.Schema, inner []dsl.Nested) {
	for _, schema := range allSchemas() {
		if schema.Kind == kind {
			schemas = append(schemas, schema)
		}
		inner = append(inner, slices.DeleteFunc(slices.Clone(schema.Blocks), func(n dsl.Nested) bool { return n.Name != kind })...)
	}
	return schemas, inner
}

var freeKinds = []string{"variable", "locals", "output", "module"}

func isWhole(body *hclsyntax.Body) bool {
	declared := map[string]bool{}
	for _, block := range body.Blocks {
		if schemas, _ := schemasOf(block.Type); block.Type == "plugin" || block.Type == "module" || schemas == nil && !slices.Contains(freeKinds, block.Type) {
			return false
		} else if block.Type == "locals" {
			for name := range block.Body.Attributes {
				declared["local."+name] = true
			}
		} else if len(block.Labels) > 0 {
			declared[strings.TrimSuffix(block.Type, "iable")+"."+block.Labels[len(block.Labels)-1]] = true
		}
		if block.Type == "data" && block.Body.Attributes["path"] != nil {
			return false
		}
	}
	whole := len(body.Attributes) == 0
	hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			whole = whole && !slices.Contains([]string{"file", "fileset", "templatefile", "mesh"}, node.Name)
		case *hclsyntax.ScopeTraversalExpr:
			root := node.Traversal.RootName()
			if schemas, _ := schemasOf(root); len(node.Traversal) > 1 && (schemas != nil || slices.Contains([]string{"var", "local", "module"}, root)) {
				step, _ := node.Traversal[1].(hcl.TraverseAttr)
				whole = whole && declared[root+"."+step.Name]
			}
		}
		return nil
	})
	return whole
}

func checkBlock(t *testing.T, block *hclsyntax.Block, body *hclsyntax.Body, elided bool) {
	schemas, inner := schemasOf(block.Type)
	var faults []string
	switch at := slices.IndexFunc(schemas, func(s *dsl.Schema) bool { return s.Type == "" || len(block.Labels) == 2 && s.Type == block.Labels[0] }); {
	case at >= 0:
		known := append(slices.Clone(schemas[at].Attributes), dsl.Attribute{Name: "for_each"})
		resources, _ := schemasOf("resources")
		faults = faultsOf(block, known, append(slices.Clone(schemas[at].Blocks), dsl.Nested{Name: "resources", Attributes: resources[0].Attributes}), elided)
	case inner != nil:
		for _, nested := range inner {
			if faults = faultsOf(block, nested.Attributes, nil, elided); faults == nil {
				break
			}
		}
	case !slices.Contains(freeKinds, block.Type) && !isOfPlugin(block, body):
		faults = []string{fmt.Sprintf("there is no such block as %s %q", block.Type, block.Labels)}
	}
	for _, fault := range faults {
		t.Errorf("%s: %s", block.DefRange(), fault)
	}
}

func isOfPlugin(block *hclsyntax.Block, body *hclsyntax.Body) bool {
	return len(block.Labels) == 2 && slices.ContainsFunc(body.Blocks, func(other *hclsyntax.Block) bool {
		return other.Type == "plugin" && strings.HasPrefix(block.Labels[0], other.Labels[0]+"_")
	})
}

func faultsOf(block *hclsyntax.Block, attributes []dsl.Attribute, nested []dsl.Nested, elided bool) (faults []string) {
	for _, attribute := range attributes {
		if attribute.Required && !elided && block.Body.Attributes[attribute.Name] == nil {
			faults = append(faults, attribute.Name+" is missing, and no `# ...` stands for it")
		}
	}
	for name, given := range block.Body.Attributes {
		at := slices.IndexFunc(attributes, func(a dsl.Attribute) bool { return a.Name == name })
		if at < 0 {
			faults = append(faults, "there is no setting "+name)
		} else if value, diags := given.Expr.Value(nil); !diags.HasErrors() && value.Type() == cty.String && attributes[at].Choices != nil && !slices.Contains(attributes[at].Choices, value.AsString()) {
			faults = append(faults, name+" cannot be "+value.AsString())
		}
	}
	for _, inner := range block.Body.Blocks {
		at := slices.IndexFunc(nested, func(n dsl.Nested) bool {
			return n.Name == inner.Type && (n.Choices == nil || len(inner.Labels) == 1 && slices.Contains(n.Choices, inner.Labels[0]))
		})
		if at < 0 {
			faults = append(faults, fmt.Sprintf("there is no inner block %s %q", inner.Type, inner.Labels))
		} else {
			faults = append(faults, faultsOf(inner, nested[at].Attributes, nil, elided)...)
		}
	}
	return faults
}

func TestLinksInTheManual(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	dropped := regexp.MustCompile(`[^\w -]`)
	for _, page := range manual() {
		for _, match := range link.FindAllStringSubmatch(fence.ReplaceAllString(string(must(os.ReadFile(page))), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			text, _ := os.ReadFile(target)
			if err != nil || match[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(string(text), -1), func(title []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2]
			}) {
				t.Errorf("%s has the broken link %s", page, match[0])
			}
		}
	}
}

// The tutorial is followed to the letter. Each spec's listing is added to main.hcl. Each line of a console listing is
// a command, or text that the command before it prints, where "..." stands for anything.
func TestTutorial(t *testing.T) {
	listings := listingsOf("../../docs/tutorial.md")
	t.Chdir(t.TempDir())
	t.Setenv("THALWEG_STORE", "")
	spec, printed := "", &strings.Builder{}
	for _, l := range listings {
		if l.language == "hcl" {
			spec += l.text
			if err := os.WriteFile("main.hcl", []byte(spec), 0o666); err != nil {
				t.Fatal(err)
			}
			continue
		}
		for line := range strings.Lines(l.text) {
			if command, ok := strings.CutPrefix(line, "$ thalweg "); ok {
				printed.Reset()
				if status := run(strings.Fields(command), printed, printed); status == 1 {
					t.Fatalf("%s%s", line, printed)
				}
			} else if want := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), `\.\.\.`, ".*"); !regexp.MustCompile(want).MatchString(printed.String()) {
				t.Errorf("the tutorial shows %q, but the command printed:\n%s", line, printed)
			}
		}
	}
}

// A script applies an example where it lies, or copies it and applies the copy.
func TestEveryExampleIsApplied(t *testing.T) {
	scripts := append(must(filepath.Glob("testdata/*/*.txtar")), must(filepath.Glob("testdata/*/*/*.txtar"))...)
	for _, name := range examples.Names() {
		name = path.Base(name)
		const apply = `exec thalweg (apply|plugin check)`
		inPlace := regexp.MustCompile(apply + ` \$(REPOSITORY/examples|EXAMPLES)/` + name + `\b`)
		copied := regexp.MustCompile(`(?m)^.*(?:thalweg new ` + name + `|cp \$REPOSITORY/examples/` + name + `/.* (\S+))$`)
		if !slices.ContainsFunc(scripts, func(file string) bool {
			script := string(must(os.ReadFile(file)))
			if match := copied.FindStringSubmatch(script); match != nil {
				spec := " " + regexp.QuoteMeta(cmp.Or(match[1], name)) + `\s`
				if match[1] == "main.hcl" {
					spec = `( main.hcl| -|\n)`
				}
				if regexp.MustCompile(apply + spec).MatchString(script) {
					return true
				}
			}
			return inPlace.MatchString(script)
		}) {
			t.Errorf("no script in testdata applies examples/%s", name)
		}
	}
}
