package view

import (
	"fmt"
	"strings"

	"github.com/thalweg/thalweg/dsl"
)

// Schemas prints Markdown, which is also the reference in the docs.
func (h *human) Schemas(schemas []*dsl.Schema) {
	for _, schema := range schemas {
		fmt.Fprintf(h.out, "## `%s`\n\n%s\n\n", schema.Title(), schema.Doc)
		h.attributes(schema.Attributes)
		for _, nested := range schema.Blocks {
			header := nested.Name
			if nested.Label != "" {
				header += ` "` + strings.ToUpper(nested.Label) + `"`
			}
			fmt.Fprintf(h.out, "Inner block `%s`: %s%s\n\n", header, nested.Doc, choices(nested.Choices))
			h.attributes(nested.Attributes)
		}
	}
}

func (h *human) attributes(attributes []dsl.Attribute) {
	if len(attributes) == 0 {
		return
	}
	fmt.Fprint(h.out, "| setting | type | default | meaning |\n|---|---|---|---|\n")
	for _, a := range attributes {
		fallback := ""
		if a.Required {
			fallback = "required"
		} else if a.Default != nil {
			fallback = "`" + spell(a.Default) + "`"
		}
		fmt.Fprintf(h.out, "| `%s` | %s | %s | %s%s |\n", a.Name, a.Type, fallback, strings.ReplaceAll(a.Doc, "|", `\|`), choices(a.Choices))
	}
	fmt.Fprintln(h.out)
}

func choices(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " One of `" + strings.Join(names, "`, `") + "`."
}
